"""The process: its environment, its signals and its exit status."""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from traceback import walk_stack
from typing import NoReturn

from dynsbm_cli.report.terminal import say
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.machine import BLAS_THREADS
lazy from dynsbm_cli.commands.app import application

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_UNWIND = 0.5


def main() -> NoReturn:
    _fill_closed_streams()
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    sys.meta_path.insert(0, _SkipNeedlessImports())  # type: ignore[arg-type]
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    stop = _Stop()
    try:
        application(sys.argv[1:])(prog_name="dynsbm")
        status = 0
    except SystemExit as exit:
        status = int(exit.code or 0)
    except BaseException as error:
        status = 1 if stop.status else _explain(error)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(stop.status or status)  # tearing down LLVM and Arrow takes longer than many fits


def _fill_closed_streams() -> None:
    """Otherwise the first files opened would take their numbers, and be printed to."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stderr = sys.stderr or open(2, "w")  # noqa: SIM115


def _explain(error: BaseException) -> int:
    if os.environ.get("DYNSBM_TRACEBACK"):
        sys.excepthook(type(error), error, error.__traceback__)
    if isinstance(error, InputError):
        say(f"Error: {error}")
        return 2
    if isinstance(error, MemoryError):
        say("Error: out of memory; use a wider --window, a smaller --K or a larger machine.")
    elif isinstance(error, ConnectionError):
        say(f"Error: {error}; check its scheduler and workers, or leave out --scheduler.")
    elif isinstance(error, OSError):
        say(f"Error: {error}; check that the output folder and TMPDIR are writable and have room.")
    else:
        say(f"Internal error: {error!r}; set DYNSBM_TRACEBACK=1 for details to report.")
    return 1


class _SkipNeedlessImports:
    """Libraries import others only to see if they are there, which costs up to a second."""

    def find_spec(self, name: str, *_: object) -> None:
        # Numba looks for BLAS as it loads; without it, only its np.convolve is slower.
        probing = name == "scipy.linalg" and any(
            frame.f_code.co_name == "_check_blas" for frame, _ in walk_stack(sys._getframe())
        )
        if name == "pandas" or probing:
            raise ModuleNotFoundError(name, name=name)


class _Stop:
    """On a signal, unwind; if a kernel holds the main thread, leave without it."""

    def __init__(self) -> None:
        self.status = 0
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._unwind)
        threading.Thread(target=self._enforce, daemon=True).start()

    def _unwind(self, number: int, _: object) -> None:
        if not self.status:
            self.status = 128 + number
            sys.unraisablehook = lambda _: None  # the interrupt may land in a compiler callback
            raise KeyboardInterrupt

    def _enforce(self) -> None:
        while (number := os.read(self._signals, 1)[0]) not in _STOP_SIGNALS:
            pass
        time.sleep(_SECONDS_TO_UNWIND)
        os._exit(128 + number)


if __name__ == "__main__":
    main()
