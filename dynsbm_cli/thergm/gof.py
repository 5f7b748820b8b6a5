"""Goodness of fit: simulated against observed snapshots, for THERGM and its working model."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.census import census, choose_origins
from dynsbm_cli.thergm.ergm.sampler import Runaway
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.fit import ThergmFit, ThergmOptions
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.simulate import draw_step
from dynsbm_cli.thergm.stage_one import Draws, working_draws
from dynsbm_cli.thergm.step import NO_TIES, Step, among_nodes

_STEPS = 6  # spread evenly over the panel
_DRAWS, _DRAWN_TIES = (20, 50), 4_000_000  # large networks get fewer draws

type Census = dict[str, np.ndarray]


@dataclass(frozen=True)
class Comparison:
    """Shares of nodes, ties or pairs with each value, over the snapshots compared."""

    model: str
    statistic: str
    observed: np.ndarray
    simulated: np.ndarray  # draws × values

    @property
    def distance(self) -> float:
        """Total variation between the observed shares and the mean simulated ones."""
        return float(np.abs(self.observed - self.simulated.mean(0)).sum() / 2)


class _Redraw(NamedTuple):
    """A step to be drawn again."""

    t: int
    step: Step
    model: Model  # at the step's own level of volume
    origins: np.ndarray  # the nodes that distances are measured from

    def census(self, ties: np.ndarray) -> Census:
        """Pairs that nobody saw are left out."""
        step = self.step
        seen = Snapshot(step.labels, *ties[:, ~step.among(ties, step.unobserved)])
        sources = None if step.population.first_target is None else int((step.modes == 0).sum())
        return census(seen, step.directed, self.origins, sources)


def goodness_of_fit(network: Network, options: ThergmOptions, fit: ThergmFit) -> list[Comparison]:
    """THERGM is left out if it fills the network with ties."""
    times = np.array(list(fit.steps))
    times = times[np.unique(np.linspace(0, len(times) - 1, _STEPS).round().astype(int))]
    count = int(np.clip(_DRAWN_TIES / max(network.tie_counts[times].sum(), 1), *_DRAWS))
    trials = [_trial(fit, int(t), options.seed) for t in times]
    observed = [trial.census(trial.step.after) for trial in trials]

    drawn, jobs = {}, [(trial, draw) for trial in trials for draw in range(count)]
    with suppress(Runaway):
        task = partial(_simulated_census, options.seed)
        drawn["thergm"] = list(map_tasks(task, jobs, "Simulating", local=True))
    working = fit.observed, fit.found, options.working_model, fit.model.processes
    if draws := working_draws(network, *working, count, options.seed):
        alone = map_tasks(partial(_working_censuses, draws), trials, "Working model", local=True)
        drawn[options.working_model] = [one for step in alone for one in step]
    return [
        Comparison(model, statistic, shares[0], shares[1:])
        for model, censuses in drawn.items()
        for statistic, shares in _shares(
            [observed, *(censuses[d::count] for d in range(count))]
        ).items()
    ]


def _trial(fit: ThergmFit, t: int, seed: int) -> _Redraw:
    step = fit.steps[t]
    levels = [own.levels[own.periods == step.period].sum(0) for own in fit.inside]
    model = replace(fit.model, coefficients=fit.model.coefficients + levels)
    origins = choose_origins(Snapshot(step.labels, *step.after), generator(seed, "origins", t))
    return _Redraw(t, step, model, origins)


def _simulated_census(seed: int, job: tuple[_Redraw, int]) -> Census:
    trial, draw = job
    step = replace(trial.step, unobserved=NO_TIES)
    return trial.census(draw_step(trial.model, step, generator(seed, "gof", trial.t, draw)))


def _working_censuses(draws: Draws, trial: _Redraw) -> list[Census]:
    nodes = trial.step.nodes
    return [trial.census(among_nodes(np.array(drawn[1:]), nodes)) for drawn in draws(trial.t)]


def _shares(panels: list[list[Census]]) -> dict[str, np.ndarray]:
    """For each statistic, a row for each panel: its snapshots' counts, added and normalised."""
    shares = {}
    for statistic in panels[0][0]:
        width = max(len(one[statistic]) for panel in panels for one in panel)
        counts = np.zeros((len(panels), width))
        for row, panel in zip(counts, panels, strict=True):
            for one in panel:
                row[: len(one[statistic])] += one[statistic]
        shares[statistic] = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    return shares
