"""Replacing a run folder so that it is always whole, and nothing of the user's is lost."""

import ctypes
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dynsbm_cli.runtime.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "run.json"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The contents of run.json, or None if `folder` is not a run."""
    try:
        info = json.loads((folder / MANIFEST).read_bytes())
        version, _ = int(info["format_version"]), info["versions"]["dynsbm"]
    except OSError, ValueError, KeyError, TypeError:
        return None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is a run in format {version}, and this version of dynsbm knows formats up "
            f"to {FORMAT_VERSION}; upgrade dynsbm."
        )
    return info if {"command", "files"} <= info.keys() else None


def check_destination(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a run can be written to `folder` without harm."""
    real = Path(os.path.realpath(folder))
    try:
        replaced = {real} | {real / name for name in _run_files(folder)}
        if real.exists():
            tempfile.TemporaryFile(dir=real).close()
        parent = next(parent for parent in (*real.parents, real) if parent.exists())
        tempfile.TemporaryFile(dir=parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}); choose another --out."
        ) from None
    for path in inputs:
        if Path(os.path.realpath(path)) in replaced:
            raise InputError(
                f"Writing to {folder} would replace the input {path}; choose another --out."
            )
    if real == Path.cwd() or os.path.ismount(real):
        raise InputError(
            f"A run replaces its folder whole, and {folder} is the working folder or a mount "
            f"point; name a folder inside it, as in --out {folder / 'run'}."
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which then takes the place of `folder` in one step."""
    folder = Path(os.path.realpath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    aside, parked, lock = (
        folder.with_name(f".{folder.name}.{end}") for end in ("new", "old", "lock")
    )
    with _locked(lock):
        if parked.exists() and not folder.exists():
            parked.rename(folder)
        for leftover in (aside, parked):  # of a run that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        try:
            aside.mkdir()
            if folder.exists():
                shutil.copymode(folder, aside)
            yield aside
            _flush(aside)
            if folder.exists():
                _carry_over(folder, aside, {folder / name for name in _run_files(folder)})
                _exchange(aside, folder, parked)
            else:
                aside.rename(folder)
        finally:
            shutil.rmtree(aside, ignore_errors=True)


def _run_files(folder: Path) -> list[str]:
    """The files that an earlier run put in `folder`."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return []
    if info := read_manifest(folder):
        return [MANIFEST, *info["files"]]
    raise InputError(f"{folder} exists and is not a dynsbm run; choose another --out.")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A lock that ends with the process and leaves no file behind."""
    while True:
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:  # else its last holder removed it: start again
                try:
                    yield
                finally:
                    path.unlink()
                return


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _carry_over(old: Path, new: Path, replaced: set[Path]) -> None:
    """Link whatever the user added to `old` into `new`."""
    for path in set(old.iterdir()) - replaced:
        twin = new / path.name
        if path.is_dir() and not path.is_symlink() and not twin.is_file():
            twin.mkdir(exist_ok=True)
            _carry_over(path, twin, replaced)
            shutil.copystat(path, twin)
        elif twin.exists():
            raise InputError(
                f"The run would replace your own {path}; move it or choose another --out."
            )
        else:
            try:
                os.link(path, twin, follow_symlinks=False)
            except OSError:  # not every file system has hard links
                shutil.copy2(path, twin, follow_symlinks=False)


def _exchange(new: Path, old: Path, parked: Path) -> None:
    """Swap two folders: atomically on Linux and macOS, where the file system can."""
    libc, first, second = ctypes.CDLL(None), bytes(new), bytes(old)
    working_folder, swap = -100, 2
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(working_folder, first, working_folder, second, swap)
    else:
        failed = not hasattr(libc, "renamex_np") or libc.renamex_np(first, second, swap)
    if failed:
        try:
            old.rename(parked)
            new.rename(old)
        finally:
            if parked.exists():
                parked.rename(new if old.exists() else old)
