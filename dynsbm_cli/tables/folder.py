"""Replacing the run in a folder so that it is always whole, and nothing of the user's is lost.

The folder itself stays, since it may be a mount point. A run is written to a folder inside it,
with run.json last. From then on the run counts as written: its files are moved into place, by
the next writer if this one is killed.
"""

import fcntl
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dynsbm_cli.runtime.errors import InputError

FORMAT_VERSION = 2
MANIFEST = "run.json"
_WORKINGS = _LOCK, _NEW, _OLD, _LIVE, _SPARE = tuple(
    f".dynsbm-{name}" for name in ("lock", "new", "old", "live", "spare")
)


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The contents of run.json, or None if `folder` is not a run."""
    try:
        info = json.loads((folder / MANIFEST).read_bytes())
        version, _ = int(info["format_version"]), info["versions"]["dynsbm"]
        inside = all(map(_is_own_name, info["files"]))
    except OSError, ValueError, KeyError, TypeError:
        return None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is a run in format {version}, and this version of dynsbm knows formats up "
            f"to {FORMAT_VERSION}; upgrade dynsbm."
        )
    return info if inside and "command" in info else None


def _is_own_name(name: str) -> bool:
    """Whatever run.json lists is deleted with the run, so it must lie in the run."""
    return Path(name).parent in (Path(), Path("state")) and not Path(name).name.startswith(".")


def is_vacant(folder: Path) -> bool:
    """Whether nothing is there but what a killed writer, or a fresh volume, brings."""
    if not folder.is_dir():
        return not folder.exists()
    return {path.name for path in folder.iterdir()} <= {*_WORKINGS, "lost+found"}


def not_a_run(folder: object, remedy: str) -> InputError:
    damaged = isinstance(folder, Path) and (folder / "state").is_dir()
    cause = f", or its {MANIFEST} is damaged" if damaged else ""
    return InputError(f"{folder} is not a dynsbm run{cause}; {remedy}.")


def check_destination(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a run can be written to `folder` without harm."""
    real = Path(os.path.realpath(folder))
    wait_for_writer(folder)
    try:
        replaced = {real} | {real / name for name in _run_files(folder)}
        tempfile.TemporaryFile(dir=next(at for at in (real, *real.parents) if at.exists())).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}); choose another --out."
        ) from None
    for path in inputs:
        if Path(os.path.realpath(path)) in replaced:
            raise InputError(
                f"Writing to {folder} would replace the input {path}; choose another --out."
            )


def _run_files(folder: Path) -> list[str]:
    """The files that an earlier run put in `folder`."""
    if is_vacant(folder):
        return []
    if info := read_manifest(folder / _NEW) or read_manifest(folder):
        return [MANIFEST, *info["files"]]
    raise not_a_run(folder, "choose another --out")


class _Held(threading.local):
    folders: frozenset[Path] = frozenset()


_held = _Held()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The lock ends with the process, and leaves nothing behind."""
    folder, before = Path(os.path.realpath(folder)), _held.folders
    while folder not in before:
        made = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = (folder / _LOCK).open("a")
        except FileNotFoundError:  # its maker has just failed, and removed it
            continue
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_nlink:  # its last holder removed it
                continue
            _held.folders = before | {folder}
            try:
                _settle(folder)
                yield
                return
            finally:
                _held.folders = before
                (folder / _LOCK).unlink()
                if made:
                    with suppress(OSError):  # unless it now holds a run
                        folder.rmdir()
    yield


def wait_for_writer(folder: Path) -> None:
    """Let a run that is being moved into place arrive, or finish the move of a killed writer."""
    if (folder / _NEW / MANIFEST).exists():
        with suppress(OSError), locked(folder):
            pass


@contextmanager
def aside(folder: Path) -> Iterator[Path]:
    """Yield an empty folder in which to write a run, which `commit` then puts in place."""
    with locked(folder):
        try:
            (folder / _NEW / "state").mkdir(parents=True)
            yield folder / _NEW
        finally:
            _settle(folder)


def commit(folder: Path, manifest: str) -> None:
    """Files that `manifest` lists, and that were not written aside, are kept from the old run."""
    new, own = folder / _NEW, _run_files(folder)
    for name in _names_in(new):
        if name not in own and os.path.lexists(folder / name):
            raise InputError(
                f"The run would replace your own {folder / name}; move it or choose another --out."
            )
    (new / _SPARE).write_text(manifest)
    _flush(*new.rglob("*"))
    (new / _SPARE).rename(new / MANIFEST)
    _flush(new, folder)
    _settle(folder)


def _settle(folder: Path) -> None:
    """Put a run that is whole in place, and clear away any other."""
    new = folder / _NEW
    if info := read_manifest(new):
        arriving = sorted(_names_in(new), key=MANIFEST.__eq__)
        old = read_manifest(folder / _OLD) or read_manifest(folder) or info
        leaving = sorted(set(old["files"]) - set(info["files"]))
        (folder / "state").mkdir(exist_ok=True)
        with suppress(OSError):  # not every file system has links
            _switch_at_once(folder, [*leaving, *arriving])
        for name in leaving:
            (folder / name).unlink(missing_ok=True)
        for name in arriving:
            (new / name).replace(folder / name)
        _flush(folder / "state", folder)
        with suppress(OSError):
            (folder / "state").rmdir()
    for name in (_LIVE, _SPARE):
        (folder / name).unlink(missing_ok=True)
    for name in (_NEW, _OLD):
        shutil.rmtree(folder / name, ignore_errors=True)


def _switch_at_once(folder: Path, names: list[str]) -> None:
    """Files move one at a time. So that no reader ever finds some of each run, all first become
    links through one link, which is then turned from the old files to the new."""

    def link(name: str, target: str) -> None:
        (folder / _SPARE).unlink(missing_ok=True)
        (folder / _SPARE).symlink_to("../" * name.count("/") + target)
        (folder / _SPARE).replace(folder / name)

    if not (folder / _LIVE).is_symlink():
        (folder / _OLD / "state").mkdir(parents=True, exist_ok=True)
        for name in names:
            with suppress(FileNotFoundError, FileExistsError):
                os.link(folder / name, folder / _OLD / name)
        link(_LIVE, _OLD)
    for name in names:
        link(name, f"{_LIVE}/{name}")
    link(_LIVE, _NEW)


def _names_in(folder: Path) -> list[str]:
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
