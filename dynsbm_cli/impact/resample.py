"""Algorithm 4: draw rate paths, draw networks from them, and refit each."""

from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.counts import count_blocks
from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.simulate import Snapshot, stream_ties
from dynsbm_cli.impact.assess import Membership, default_membership, members_at, stitch
from dynsbm_cli.impact.design import Design
from dynsbm_cli.impact.fitted import Paths, fit_paths
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.impact.series import PAIR, Series, Survey, pair_series, survey
from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.network import Grouping, Network
from dynsbm_cli.network.pooling import degrees
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_DENSEST = 0.95  # no denser block pair can be drawn in time proportional to its ties
_THETA_LEVELS = 64


@dataclass(frozen=True)
class Resampled:
    survey: Survey
    draws: dict[str, np.ndarray]  # by model: J × T × block pairs
    bands: dict[str, np.ndarray]  # by model, 3 × T × block pairs: each rate and its bounds


@dataclass(frozen=True)
class _World:
    """What every redrawn network has in common with the real one."""

    frame: Network  # without ties
    labels: np.ndarray  # T × N
    refit_labels: bool
    degrees: np.ndarray  # N
    pairs: Series
    unit: float
    survival: np.ndarray  # block pairs
    saturation: np.ndarray  # rates, with the density and the chance of a repeat that each gives
    K: int

    def redraw(self, rates: np.ndarray, rng: np.random.Generator) -> Series:
        """The block pairs of a network drawn at `rates` (T × block pairs), after one sweep."""
        frame, K = self.frame, self.K
        density = np.minimum(np.nan_to_num(rates) / self.unit, _DENSEST)
        intensity = np.interp(density, self.saturation[1], self.saturation[0])
        survival = self.pairs.square(self.survival, frame.directed)
        snapshots = (
            Snapshot(labels, self._theta(labels), row, survival)
            for labels, row in zip(
                self._present(), self.pairs.square(intensity, frame.directed), strict=True
            )
        )
        ties = stream_ties(snapshots, rng, frame.directed, frame.first_target)
        drawn = build_network(
            ties, int(frame.tie_counts.sum()), frame.ids, frame.timeline, frame.directed
        )
        drawn = replace(drawn, first_target=frame.first_target, present=frame.present)
        labels = self.labels
        if self.refit_labels and drawn.tie_counts.any():
            fit = fit_blocks(
                drawn, FitOptions(K, iterations=1, relabel=False), start=np.maximum(labels, 0)
            )
            labels = np.where(labels < 0, labels, fit.labels)
        return pair_series(count_blocks(drawn, labels, K), drawn)

    def _present(self) -> np.ndarray:
        present = self.frame.present
        return self.labels if present is None else np.where(present, self.labels, -1)

    def _theta(self, labels: np.ndarray) -> np.ndarray:
        return _relative_degrees(self.degrees, labels, self.frame.first_target)


@dataclass(frozen=True)
class _Source:
    """A model to draw from, and how its networks are refitted."""

    paths: Paths
    design: Design
    refitted_on: np.ndarray  # snapshots


@dataclass(frozen=True)
class _Replicate:
    world: _World
    sources: list[_Source]
    seed: int

    def __call__(self, number: int) -> list[np.ndarray]:
        rng, refits = generator(self.seed, "resample", number), []
        for source in self.sources:
            drawn = self.world.redraw(source.paths.draw(rng), rng).during(source.refitted_on)
            refits.append(fit_paths(drawn, source.design).band(0.5)[0])
        return refits


def resample_rates(
    network: Network, grouping: Grouping, plan: Plan, membership: Membership | None = None
) -> Resampled:
    question, members = plan.question, None
    if question.events:
        members = members_at(
            grouping, question.events[0], membership or default_membership(grouping)
        )
    seen = survey(network, grouping, members)
    pairs = seen.series.take(seen.series.measure == PAIR)
    models = ["impact", "counterfactual"] if question.events else ["fitted"]
    shape = len(models), question.draws, *pairs.counts.shape
    require_memory(
        12 * np.prod(shape, dtype=float), f"Keeping {question.draws:,} draws", "lower --J"
    )

    sources = [_Source(fit_paths(pairs.during(plan.usable), plan.design), plan.design, plan.usable)]
    for trial in plan.trials:
        forecast = fit_paths(pairs.during(trial.before), trial.design)
        sources.append(_Source(forecast, trial.design, np.ones(network.T, bool)))
    world = _world(network, seen, pairs)

    def by_model(paths: list[np.ndarray]) -> list[np.ndarray]:
        return [paths[0], stitch(paths[1:], plan)] if question.events else paths

    draws, replicate = np.empty(shape, np.float32), _Replicate(world, sources, question.seed)
    for number, refits in enumerate(map_tasks(replicate, range(question.draws), "Resampling")):
        draws[:, number] = by_model(refits)
    centres = by_model([source.paths.band(0.5)[0] for source in sources])
    bands = [
        _band(*model, pairs.ceiling, question.alpha) for model in zip(draws, centres, strict=True)
    ]
    return Resampled(
        seen, dict(zip(models, draws, strict=True)), dict(zip(models, bands, strict=True))
    )


def _band(draws: np.ndarray, centre: np.ndarray, ceiling: np.ndarray, alpha: float) -> np.ndarray:
    """Rescales `draws` about `centre`, since a refit smooths what was smoothed already."""
    band = np.stack([centre] * 3)
    for t in range(len(centre)):
        own = np.where(np.isnan(draws[:, t]), centre[t], np.maximum(draws[:, t], 1e-30))
        draws[:, t] = own = np.minimum(own * centre[t] / np.exp(np.log(own).mean(0)), ceiling)
        band[1:, t] = np.quantile(own, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")
    return np.stack([centre, np.minimum(band[1], centre), np.maximum(band[2], centre)])


def _world(network: Network, seen: Survey, pairs: Series) -> _World:
    grouping, labels, unit = seen.grouping, seen.grouping.labels, seen.unit
    totals = degrees(network, range(network.T))
    saturation = _saturation(_relative_degrees(totals, labels[-1], network.first_target))
    repeated = pairs.kept[1:].sum(0) / np.maximum(pairs.counts[:-1].sum(0), 1e-300)
    by_chance = np.interp(np.nan_to_num(pairs.rate) / unit, saturation[1], saturation[2])
    survival = np.clip((repeated - by_chance) / (1 - by_chance + 1e-9), 0, 0.99)
    return _World(
        replace(network, shards=(), attributes={}), labels, grouping.fitted and not seen.frozen,
        totals, pairs, unit, survival, saturation, grouping.K,
    )  # fmt: skip


def _relative_degrees(
    degrees: np.ndarray, labels: np.ndarray, first_target: int | None
) -> np.ndarray:
    """θ, with mean 1 in each block, and on each side of a bipartite network."""
    groups = 2 * (labels + 1) + (np.arange(len(labels)) < (first_target or 0))
    means = np.bincount(groups, degrees)[groups] / np.bincount(groups)[groups]
    return degrees / np.maximum(means, 1e-300)


def _saturation(theta: np.ndarray) -> np.ndarray:
    """Repeated draws make one tie, so hubs' pairs fill up and density lags behind the rate."""
    parts = np.array_split(np.sort(theta), min(len(theta), _THETA_LEVELS))
    levels = np.array([part.mean() for part in parts])
    rates = np.append(0, np.geomspace(1e-5, 10, 120))
    chances = -np.expm1(-np.outer(rates, np.outer(levels, levels)))
    density = chances.mean(1)
    return np.array([rates, density, (chances**2).mean(1) / np.maximum(density, 1e-300)])
