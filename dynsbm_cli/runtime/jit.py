"""The one way to compile: serial, without the GIL, and cached wherever a cache can be written."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

from dynsbm_cli.runtime import progress

_FAST_MATH = {"contract", "arcp", "nsz"}  # NaN and infinity keep their meaning


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use. It may call kernels of its own top folder only."""
    return _compile(function, "never")


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that is pasted into its callers, for hot loops."""
    return _compile(function, "always")


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that never allocates, so that handing arrays to helpers counts no references."""
    return _compile(function, "never", _nrt=False, forceinline=True)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A bare kernel that stores nothing, so its sum may be reordered to vectorise.

    A loop that also stores is vectorised only where its arrays happen to lie far enough apart,
    and would round its sum differently from run to run.
    """
    return _compile(
        function, "never", _nrt=False, forceinline=True, fastmath={"reassoc", *_FAST_MATH}
    )


def _compile[Function: Callable[..., Any]](
    function: Function, inline: str, **extra: Any
) -> Function:
    root = _cache_root()
    if root:
        folder = Path(__file__).parents[1] / function.__module__.split(".")[1]
        numba.config.CACHE_DIR = str(root / _fingerprint(folder))  # type: ignore[attr-defined]
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": _FAST_MATH,
        "inline": inline,
    }
    options |= extra
    options |= {"cache": bool(root), "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


@cache
def _fingerprint(folder: Path) -> str:
    """Numba misses edits to callees and constants in other files. So a folder's kernels expire
    together, with any file of theirs or any that those import from."""
    sources = [path.read_bytes() for path in sorted(folder.rglob("*.py"))]
    kernels = b"".join(source for source in sources if b"kernel\ndef " in source)
    digest = hashlib.sha256(kernels)
    for module in sorted(
        set(re.findall(rb"^(?:lazy )?from dynsbm_cli\.([\w.]+) ", kernels, re.MULTILINE))
    ):
        path = folder.parent.joinpath(*module.decode().split(".")).with_suffix(".py")
        if path.exists():
            digest.update(path.read_bytes())
    return f"{folder.name}-{digest.hexdigest()[:12]}"


@cache
def _cache_root() -> Path | None:
    """The first writable folder that is the user's own: cached code is executed."""
    spare = Path(tempfile.gettempdir(), f"dynsbm-cache-{os.getuid()}")
    for root in (Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("dynsbm")), spare):
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError:
            continue
        if root.lstat().st_uid == os.getuid():
            return root
    return None


class _AnnounceCompiling(event.Listener):
    def on_start(self, _: event.Event) -> None:
        progress.watcher.compiling()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompiling())
