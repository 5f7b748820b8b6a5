"""The one way to compile: serial, without the GIL, and cached wherever a cache can be written."""

from collections.abc import Callable
from typing import Any, cast

import numba

from dynsbm_cli.runtime.compiled import CompiledCode

_FAST_MATH = {"contract", "arcp", "nsz"}  # NaN and infinity keep their meaning


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use."""
    return _compile(function)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that is pasted into its callers, for hot loops."""
    return _compile(function, inline="always")


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that never allocates, so that handing arrays to helpers counts no references."""
    return _compile(function, _nrt=False, forceinline=True)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A bare kernel that only other kernels may call. It compiles faster, with no way in from
    Python and no cache of its own."""
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, _dispatcher(function, **options))


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A bare kernel that stores nothing, so its sum may be reordered to vectorise.

    A loop that also stores is vectorised only where its arrays happen to lie far enough apart,
    and would round its sum differently from run to run.
    """
    return _compile(function, _nrt=False, forceinline=True, fastmath={"reassoc", *_FAST_MATH})


def _dispatcher(function: Callable[..., Any], **extra: Any) -> Any:
    usual: dict[str, Any] = {
        "nogil": True,
        "no_cfunc_wrapper": True,
        "error_model": "numpy",
        "fastmath": _FAST_MATH,
    }
    return numba.njit(**usual | extra)(function)


def _compile[Function: Callable[..., Any]](function: Function, **extra: Any) -> Function:
    dispatcher = _dispatcher(function, **extra)
    dispatcher._cache = CompiledCode(dispatcher)
    return cast(Function, dispatcher)
