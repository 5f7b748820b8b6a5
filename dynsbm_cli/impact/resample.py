"""Algorithm 4: draw rate paths, draw networks from them, and refit each.

A refit misses its drawn path as the real fit misses the true one, so a draw is the real estimate
times that error. The refits themselves would count the noise twice, once in the path and once in
the network, and would be smoothed twice too.
"""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.impact.assess import Membership, default_membership, members_at, stitch
from dynsbm_cli.impact.design import Design
from dynsbm_cli.impact.fitted import Paths, fit_paths
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.impact.series import PAIR, Survey, survey
from dynsbm_cli.impact.world import World, world_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_LARGEST_ERROR = 50.0  # on the log scale


@dataclass(frozen=True)
class Resampled:
    survey: Survey
    draws: dict[str, np.ndarray]  # by model: J × T × block pairs
    bands: dict[str, np.ndarray]  # by model, 3 × T × block pairs: each rate and its bounds


@dataclass(frozen=True)
class _Source:
    """A model to draw from, and what it was fitted on."""

    paths: Paths
    design: Design
    snapshots: np.ndarray


@dataclass(frozen=True)
class _Replicate:
    world: World
    sources: list[_Source]
    seed: int

    def __call__(self, number: int) -> list[np.ndarray]:
        """For each source, the log of a drawn path over its refit."""
        rng, errors = generator(self.seed, "resample", number), []
        for source in self.sources:
            rates = source.paths.draw(rng)
            drawn = self.world.redraw(rates * source.snapshots[:, None], rng)
            refit = fit_paths(drawn.during(source.snapshots), source.design).estimate()
            errors.append(np.log(rates + 1e-300) - np.log(refit + 1e-300))
        return errors


def resample_rates(
    network: Network, grouping: Grouping, plan: Plan, membership: Membership | None = None
) -> Resampled:
    question, members = plan.question, None
    if question.events:
        membership = membership or default_membership(grouping)
        members = members_at(grouping, question.events[0], membership)
    seen = survey(network, grouping, members)
    pairs = seen.series.take(seen.series.measure == PAIR)
    models = ["impact", "counterfactual"] if question.events else ["fitted"]
    shape = len(models), question.draws, *pairs.counts.shape
    size = 4 * np.prod(shape, dtype=float)
    require_memory(size, f"Keeping {question.draws:,} draws", "lower --J")

    fits = [(plan.design, plan.usable), *((trial.design, trial.before) for trial in plan.trials)]
    sources = [_Source(fit_paths(pairs.during(on), design), design, on) for design, on in fits]
    replicate = _Replicate(world_of(network, seen), sources, question.seed)

    def by_model(paths: list[np.ndarray]) -> list[np.ndarray]:
        return [paths[0], stitch(paths[1:], plan)] if question.events else paths

    draws = np.empty(shape, np.float32)
    for number, errors in enumerate(map_tasks(replicate, range(question.draws), "Resampling")):
        draws[:, number] = by_model(errors)
    estimates = by_model([source.paths.estimate() for source in sources])
    bands = {
        model: _band(errors, estimate, pairs.ceiling, question.alpha)
        for model, errors, estimate in zip(models, draws, estimates, strict=True)
    }
    return Resampled(seen, dict(zip(models, draws, strict=True)), bands)


def _band(draws: np.ndarray, estimate: np.ndarray, ceiling: np.ndarray, alpha: float) -> np.ndarray:
    """Turns the log errors in `draws` into rates, and gives the estimate with their quantiles.

    The errors are centred, since a redrawn network meets its density only roughly.
    """
    lower, upper = np.empty((2, *estimate.shape))
    for t, centre in enumerate(estimate):
        errors = np.nan_to_num(draws[:, t]).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
        draws[:, t] = np.minimum(centre * np.exp(errors - errors.mean(0), dtype=float), ceiling)
        lower[t], upper[t] = np.quantile(
            draws[:, t], [alpha / 2, 1 - alpha / 2], 0, method="weibull"
        )
    return np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])
