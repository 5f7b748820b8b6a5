"""Groups, moves, causal impact and tie formation in networks that change over time."""

import sys
from types import ModuleType

lazy from dynsbm_cli.api.changes import changes
lazy from dynsbm_cli.api.export import export
lazy from dynsbm_cli.api.fit_dpl import fit_dpl
lazy from dynsbm_cli.api.impact import impact
lazy from dynsbm_cli.api.init import init
lazy from dynsbm_cli.api.predict import predict
lazy from dynsbm_cli.api.relabel import relabel
lazy from dynsbm_cli.api.report import report
lazy from dynsbm_cli.api.resample import resample
lazy from dynsbm_cli.api.score import score
lazy from dynsbm_cli.api.show import show
lazy from dynsbm_cli.api.simulate import simulate
lazy from dynsbm_cli.api.thergm import thergm
lazy from dynsbm_cli.runtime.errors import InputError
lazy from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.tables.run import load_run as load

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Run",
    "changes",
    "export",
    "fit_dpl",
    "impact",
    "init",
    "load",
    "predict",
    "relabel",
    "report",
    "resample",
    "score",
    "show",
    "simulate",
    "thergm",
]


class _Package(ModuleType):
    """Importing the folder `impact` would otherwise put it in the place of the function."""

    def __setattr__(self, name: str, value: object) -> None:
        if name not in __all__ or not isinstance(value, ModuleType):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
