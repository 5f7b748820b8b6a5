"""Writing a report, whole and over nothing but an earlier report."""

import os
import tempfile
from pathlib import Path

from dynsbm_cli.runtime.errors import InputError

PAGE_START = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    '<meta name="generator" content="dynsbm">'
)


def check_page(path: Path) -> None:
    try:
        if path.exists() and not (path.is_file() and _start_of(path) in (b"", PAGE_START.encode())):
            raise InputError(f"{path} exists and is not a report; give --out a new file's name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}); choose another --out.") from None


def write_page(page: str, path: Path) -> None:
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".dynsbm-", dir=path.parent) as folder:
        aside = Path(folder, "page")
        aside.write_text(page, "utf-8", errors="backslashreplace")
        if path.exists():
            aside.chmod(path.stat().st_mode)
        os.replace(aside, path)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(PAGE_START))
