"""The cache of compiled kernels.

Numba's own misses edits to callees and constants, aborts on a damaged file, loses entries when two
processes write, and loads the whole compiler just to read. Here each file is named after all that
its code depends on, and carries a checksum.
"""

import hashlib
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from dynsbm_cli.runtime import progress

_PACKAGE = __name__.partition(".")[0]
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


class CompiledCode(NullCache):
    """One kernel's entries, as its dispatcher asks for them."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel: Any = kernel

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        name = self._file_name(sig)
        for folder in _folders():
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            if content[:4] == _checksum(content[4:]):
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *pickle.loads(content[4:]))
        progress.watcher.compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        content = dumps(cres._reduce())
        for folder in _folders():
            with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as aside:
                Path(aside, "code").write_bytes(_checksum(content) + content)
                Path(aside, "code").replace(folder / self._file_name(sig))
                return

    def _file_name(self, sig: Any) -> str:
        machine = self._kernel.targetctx.codegen().magic_tuple()
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        versions = sys.version, numba.__version__, np.__version__
        facts = fingerprint(self._kernel), list(map(_layout, sig)), machine, settings, versions
        return f"{self._kernel.__name__}-{_digest(facts)}.nbc"


@cache
def fingerprint(kernel: Dispatcher) -> str:
    """Of the kernel's code and options, and of every global that it or its callees use."""
    return _digest(list(_parts(kernel, set())))


def _parts(value: Any, seen: set[Dispatcher], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """What `value` brings to compiled code. `names` are those that its user mentions."""
    if isinstance(value, Dispatcher):
        function = value.py_func
        yield function.__module__, function.__qualname__
        if value not in seen:
            seen.add(value)
            yield from _parts([*sorted(value.targetoptions.items()), function.__defaults__], seen)
            yield from _parts([cell.cell_contents for cell in function.__closure__ or ()], seen)
            yield from _parts(function.__code__, seen)
            yield from _parts(sys.modules[function.__module__], seen, _names(function.__code__))
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_exceptiontable
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, ModuleType):
        # `getattr` also settles a lazy import, which Numba could not compile.
        used = [getattr(value, name) for name in names if name in vars(value)]
        own = (item for item in used if not isinstance(item, ModuleType) or _is_own(item.__name__))
        yield from (part for item in own if item is not value for part in _parts(item, seen, names))
    elif isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=repr)
        yield [list(_parts(item, seen)) for item in items]
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif not callable(value):
        yield repr(value)
    elif _is_own(getattr(value, "__module__", "")):  # a tuple's class, or an extension of Numba
        yield Path(sys.modules[value.__module__].__file__ or "").read_bytes()
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sum(inner, code.co_names)


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


def _layout(kind: Any) -> Any:
    """An argument's type, with the order of a named tuple's fields and a kernel's own code."""
    if isinstance(kind, numba.types.Dispatcher):
        return fingerprint(kind.dispatcher)
    if isinstance(kind, numba.types.BaseTuple):
        owner, members = getattr(kind, "instance_class", tuple), [*map(_layout, kind.types)]  # type: ignore[attr-defined]
        return owner.__module__, owner.__name__, getattr(kind, "fields", ()), members
    return str(kind)


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@cache
def _folders() -> list[Path]:
    """In order of choice. Cached code is executed, so no other user may be able to write there."""
    places = (
        lambda: Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path(), "dynsbm"),
        lambda: Path(tempfile.gettempdir(), f"dynsbm-cache-{os.getuid()}"),
    )
    folders = []
    for place in places:
        with suppress(OSError, RuntimeError):  # no home, or no folder for temporary files
            folder = place()
            if folder.parts[0] == "~":
                continue
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            found = folder.lstat(), folder.stat()
            if all(it.st_uid in (0, os.getuid()) for it in found) and not found[1].st_mode & 0o022:
                folders.append(folder)
                if os.access(folder, os.W_OK):
                    break
    return folders
