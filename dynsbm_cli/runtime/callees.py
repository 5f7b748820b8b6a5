"""Kernels as other kernels call them.

Numba gives every function a wrapper for Python, optimises it and makes its machine code, and then
does the last two again inside each caller. A callee needs none of the three on its own.
"""

from functools import cached_property
from typing import Any

from numba import _dynfunc, types  # type: ignore[attr-defined]
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class Kernel(CPUDispatcher):
    """Called from Python. To other kernels it shows a twin."""

    @cached_property
    def _twin(self: Any) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return CPUDispatcher(self.py_func, targetoptions=options, pipeline_class=_Callee)

    @property
    def _numba_type_(self: Any) -> types.Dispatcher:
        return types.Dispatcher(self._twin)


class _Callee(Compiler):
    def compile_extra(self, func: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _ForLinking(context.codegen(), func.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(func)
        # Callers look a callee up by its entry point, and never enter it.
        entry = _dynfunc.make_function(
            result.fndesc.lookup_module(), "", "", 0, result.environment, ()
        )
        context.insert_user_function(entry, result.fndesc, [result.library])
        return result._replace(entry_point=entry)


class _ForLinking(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
