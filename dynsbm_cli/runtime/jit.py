"""The one way to compile: serial, without the GIL, and cached wherever a cache can be written."""

from collections.abc import Callable
from typing import Any, cast

from dynsbm_cli.runtime.callees import Kernel
from dynsbm_cli.runtime.compiled import CompiledCode

_FAST_MATH = {"contract", "arcp", "nsz"}  # NaN and infinity keep their meaning
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": _FAST_MATH,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use."""
    return _compile(function)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that is pasted into its callers, for hot loops."""
    return _compile(function, inline="always")


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that never allocates, so that handing arrays to helpers counts no references."""
    return _compile(function, _nrt=False, forceinline=True)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A bare kernel that stores nothing, so its sum may be reordered to vectorise.

    A loop that also stores is vectorised only where its arrays happen to lie far enough apart,
    and would round its sum differently from run to run.
    """
    return _compile(function, _nrt=False, forceinline=True, fastmath={"reassoc", *_FAST_MATH})


def _compile[Function: Callable[..., Any]](function: Function, **extra: Any) -> Function:
    dispatcher: Any = Kernel(function, targetoptions=_OPTIONS | extra)
    dispatcher._cache = CompiledCode(dispatcher)
    return cast(Function, dispatcher)
