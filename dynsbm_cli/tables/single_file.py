"""Writing a report or an export: whole, and over nothing but an earlier one."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dynsbm_cli.runtime.errors import InputError

PAGE_START = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    '<meta name="generator" content="dynsbm">'
)


def check_file(
    path: Path, kind: str, is_earlier: Callable[[Path], bool], inputs: Iterable[Path] = ()
) -> None:
    """Raise unless `path` is free, empty, or an earlier file of this `kind` and no input."""
    try:
        if path.exists() and not (path.is_file() and (not path.stat().st_size or is_earlier(path))):
            raise InputError(f"{path} exists and is not {kind}; give --out a new file's name.")
        if path.exists() and any(read.exists() and path.samefile(read) for read in inputs):
            raise InputError(f"Writing to {path} would replace an input; choose another --out.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}); choose another --out.") from None


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a free path, whose file then takes the place of `path` in one step."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".dynsbm-", dir=path.parent) as folder:
        yield (aside := Path(folder, "new"))
        if path.exists():
            aside.chmod(path.stat().st_mode)
        os.replace(aside, path)


def begins_with(path: Path, start: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start.encode()


def check_page(path: Path) -> None:
    check_file(path, "a report", lambda page: begins_with(page, PAGE_START))


def write_page(page: str, path: Path) -> None:
    with replacing_file(path) as aside:
        aside.write_text(page, "utf-8", errors="backslashreplace")
