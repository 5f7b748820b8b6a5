"""Whole panels for `simulate`: from a scenario's sizes and given coefficients, or from a fit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import log

import numpy as np

from dynsbm_cli.blocks.scenario import Scenario, check_scenario
from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.simulate import draw_panel, first_snapshot, given_model

USUAL_PANEL = Scenario(nodes=300, K=3, snapshots=5, degree=14, contrast=5, switch_rate=0.03)

type Panel = tuple[np.ndarray, list[Ties]]
"""The T × N labels, and each snapshot's ties."""


def usual_coefficients(scenario: Scenario, formulas: Mapping[str, str]) -> list[float]:
    """For the default terms: few chance ties, some closing of triangles, and 90% that last."""
    check_scenario(scenario)
    if formulas != choose_formulas():
        raise InputError("These terms need --coefficients, one for each, as in -5,0.4,2.2.")
    return [log(0.5 * scenario.K / scenario.nodes), 0.4, log(9)]


def given_panel(
    scenario: Scenario, formulas: Mapping[str, str], coefficients: Sequence[float], seed: int
) -> Panel:
    """Degree and contrast set the first snapshot; a joiner makes as many ties as members have."""
    N, K, rng = scenario.nodes, scenario.K, generator(seed, "panel")
    check_scenario(scenario)
    between = scenario.degree / (N / K * (scenario.contrast + K - 1))
    inside = between * scenario.contrast
    if max(inside, between) >= 1:
        raise InputError("Clusters this small cannot hold so many ties; lower --degree or --K.")
    rates = {"move": scenario.switch_rate, "attach": inside * N / K, "between": between}
    model = given_model(
        N // K, K, formulas, coefficients, population=Population(scenario.directed), **rates
    )
    first = first_snapshot(model, N, inside, rng)
    return _collect(draw_panel(model, first, scenario.snapshots, rng), scenario.snapshots)


def continued_panel(model: Model, last: Snapshot, T: int, seed: int) -> Panel:
    """T snapshots that follow `last`."""
    degree = max(len(last.source) / len(last.labels), 1)
    check_scenario(Scenario(nodes=len(last.labels), K=1, snapshots=T, degree=degree))
    snapshots: Iterator[Snapshot] = draw_panel(model, last, T + 1, generator(seed, "panel"))
    next(snapshots)
    return _collect(snapshots, T)


def _collect(snapshots: Iterable[Snapshot], T: int) -> Panel:
    drawn = list(track(snapshots, "Drawing", T))
    ties = [Ties(i, j, np.full(len(i), t, np.int32)) for t, (_, i, j) in enumerate(drawn)]
    return np.array([snapshot.labels for snapshot in drawn]), ties
