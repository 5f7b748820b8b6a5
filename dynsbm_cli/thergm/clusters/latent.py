"""Stage 1's working model: a dynamic latent space with clusters, fitted by variational EM.

The log-odds of a tie are covariates · effects - distance. Labels follow a Markov chain. Given label
k, a node's first position is N(μ_k, σ_k² I) and each later one N(λ μ_k + (1 - λ) previous, σ_k² I).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import logit
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.thergm.clusters.histories import LOST, Histories, likelihoods, smooth
from dynsbm_cli.thergm.clusters.placing import OPTIONS, Placed, Space, Strata, choose_options, place
from dynsbm_cli.thergm.ergm.statistics import TermArrays

MOST_DIMENSIONS = 8
_SWEEPS, _WARM_SWEEPS = 14, 3  # labels are held while the positions warm up
_PULL = 0.6, 0.95  # lasting ties would drive λ to 0, and labels would then mean nothing
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class LatentFit:
    space: Space
    node: np.ndarray  # of each node-time
    time: np.ndarray
    covariates: TermArrays


def fit_latent(
    histories: Histories,
    labels: np.ndarray,
    K: int,
    covariates: TermArrays,
    rng: np.random.Generator,
) -> LatentFit:
    """Start from each node-time's label. The first covariate is the constant."""
    space, shuffled = (
        _start(histories, labels, K, len(covariates.kinds), rng),
        rng.permutation(len(histories)),
    )
    redraw = 0.1
    for sweep in track(range(_SWEEPS), "Latent space", _SWEEPS):
        strata = _strata(histories, space.labels, K, shuffled)
        shares = (np.bincount(space.labels, minlength=K) + 1) / (len(histories) + K)
        task = partial(
            _sweep, histories, strata, covariates, space, redraw, shares, sweep < _WARM_SWEEPS
        )
        *columns, moments = map(np.concatenate, zip(*histories.map(task, K), strict=True))
        labels, positions, variances, fresh = columns
        if sweep >= _WARM_SWEEPS:
            redraw = min((fresh @ (histories.gap > 0) + 0.5) / (histories.gap.sum() + 1), 0.7)
        space = space._replace(labels=labels, positions=positions, variances=variances)
        space = _fit_mixture(space, histories.gap > 0)._replace(
            effects=space.effects + _effect_step(moments.sum(0))
        )
    return LatentFit(space, histories.node, histories.time, covariates)


def _start(
    histories: Histories, labels: np.ndarray, K: int, effects: int, rng: np.random.Generator
) -> Space:
    """Centres whose distances mimic the rates between clusters; nodes lean to their neighbours."""
    dimensions = int(np.clip(K - 1, 2, MOST_DIMENSIONS))
    there = histories.links.history != LOST
    own, other = histories.link_owner[there], histories.links.other[there]
    ends = np.bincount(labels[own].astype(int) * K + labels[other], minlength=K * K).reshape(K, K)
    sizes = np.bincount(histories.time * K + labels, minlength=histories.T * K).reshape(-1, K)
    pairs = (sizes.T @ sizes.astype(float) - np.diag(sizes.sum(0))) * (1 + histories.directed)
    width = 1.0  # the usual distance inside a cluster
    intercept = float(logit(np.trace(ends), np.trace(pairs))) + width
    usual = (ends.sum() - np.trace(ends) + 0.5) / (pairs.sum() - np.trace(pairs) + 1)
    distances = np.maximum(intercept - np.log((ends + 1) / (pairs + 1 / usual)), 1.1 * width)
    centres = _scale((distances**2 - width**2) * (1 - np.eye(K)), dimensions)

    degrees = np.bincount(own, minlength=len(histories))[:, None]
    around = np.transpose(
        [np.bincount(own, axis[labels[other]], len(histories)) for axis in centres.T]
    )
    spread = width**2 / (4 * dimensions)
    positions = 0.8 * centres[labels] + 0.2 * around / degrees
    positions += rng.normal(0, np.sqrt(spread), positions.shape)
    return Space(
        labels=labels,
        positions=np.ascontiguousarray(positions),
        variances=np.full(len(histories), spread),
        centres=centres,
        spreads=np.full(K, 2 * spread),
        pull=0.8,
        effects=np.append(intercept, np.zeros(effects - 1)),
    )


def _scale(squares: np.ndarray, dimensions: int) -> np.ndarray:
    """Classical scaling, stretched to make up for the dimensions that are dropped."""
    centred = squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    points = np.zeros((len(squares), dimensions))
    kept = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :dimensions]
    points[:, : kept.shape[1]] = kept
    if len(squares) > dimensions + 1:
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
        points *= np.sqrt(np.maximum(-np.diag(centred) / 2, 0))[:, None]
    return points


def _strata(histories: Histories, labels: np.ndarray, K: int, shuffled: np.ndarray) -> Strata:
    cells = histories.time * K + labels
    order = shuffled[np.argsort(cells[shuffled], kind="stable")]
    bounds = np.append(0, np.cumsum(np.bincount(cells, minlength=histories.T * K)))
    return Strata(
        histories.node, histories.time, histories.gap, 1 + histories.directed, order, bounds
    )


def _sweep(
    histories: Histories,
    strata: Strata,
    covariates: TermArrays,
    space: Space,
    redraw: float,
    shares: np.ndarray,
    hold_labels: bool,
    run: slice,
) -> tuple[np.ndarray, ...]:
    """Each node-time's label, position, variance and chance of a fresh draw; moments."""
    (K, dimensions), effects, count = space.centres.shape, len(space.effects), run.stop - run.start
    out = Placed(
        clusters=np.full((count, OPTIONS), -1),
        evidence=np.full((count, OPTIONS), -np.inf),
        positions=np.empty((count, OPTIONS, dimensions)),
        variances=np.empty((count, OPTIONS)),
        moments=np.zeros((effects + 1, effects)),
    )
    choose_options(
        histories.links, histories.gap, space.labels, run.start, np.empty(K), out.clusters
    )
    if hold_labels:
        out.clusters[:, 1:] = -1
    scratch = np.empty((2, max(dimensions, effects)))
    place(strata, histories.links, covariates, space, run.start, scratch, out)

    rows, gap = np.arange(count), histories.gap[run, None]
    emission = np.full((count, K + 1), 1e-20)  # the last column takes the missing options
    emission[rows[:, None], out.clusters] = likelihoods(out.evidence)
    stay = np.where(gap > 0, (1 - redraw) ** gap, 0)
    staying, moving = stay * emission[:, :K], (1 - stay) * shares * emission[:, :K]
    posterior, fresh = smooth(staying.astype(np.float32), moving.astype(np.float32))
    chances = np.where(out.clusters < 0, -1, posterior[rows[:, None], out.clusters])
    best = rows, chances.argmax(1)
    chosen = out.clusters[best].astype(np.int16), out.positions[best], out.variances[best]
    return *chosen, fresh.sum(1), out.moments[None]


def _fit_mixture(space: Space, later: np.ndarray) -> Space:
    """The M step for λ, the centres and their spreads."""
    labels, positions, K = space.labels, space.positions, len(space.centres)
    previous = np.roll(positions, 1, axis=0) * later[:, None]
    towards = (space.centres[labels] - previous) * later[:, None]
    slope = (towards * (positions - previous)).sum() / max((towards**2).sum(), 1e-300)
    pull = float(np.clip(slope, *_PULL))

    share = np.where(later, pull, 1)
    target = positions - (1 - pull) * previous
    sums = np.transpose([np.bincount(labels, share * axis, K) for axis in target.T])
    centres = (sums + 1e-3 * space.centres) / (np.bincount(labels, share**2, K) + 1e-3)[:, None]
    squares = ((target - share[:, None] * centres[labels]) ** 2).mean(1) + space.variances
    spreads = (np.bincount(labels, squares, K) + 10 * squares.mean()) / (
        np.bincount(labels, None, K) + 10
    )
    return space._replace(
        centres=np.ascontiguousarray(centres), spreads=np.maximum(spreads, _LEAST_SPREAD), pull=pull
    )


def _effect_step(moments: np.ndarray) -> np.ndarray:
    """Newton's step, shortened so that the log-odds of a usual pair change by at most 1."""
    information, score = moments[:-1], moments[-1]
    scale = 1 / np.sqrt(np.diag(information) + 1e-300) * (np.diag(information) > 0)
    step = scale * (np.linalg.pinv(information * np.outer(scale, scale), 1e-9) @ (scale * score))
    return step / max(np.sqrt(max(step @ score, 0) / max(information[0, 0], 1e-300)), 1)
