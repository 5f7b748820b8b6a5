"""Smooth paths of P and π: Poisson counts, and a random walk on each log rate."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.paths.kalman import VAGUE, Variances, filter_paths, smooth_paths
from dynsbm_cli.blocks.paths.pairs import FEW_GROUPS, PairCounts, count_pairs
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError

_STEP_VARIANCES = np.array([0, *np.logspace(-5, 0.5, 12)])
_SERIES_CONSULTED = 128  # enough to choose one shared variance
_NEWTON_STEPS = 8
_BATCH = 1 << 16  # cells smoothed at once, which stay in the processor's cache


@dataclass(frozen=True, eq=False)
class RatePaths:
    counts: PairCounts  # the cells that tables list
    p: np.ndarray  # of each cell: ties per possible tie
    pi: np.ndarray  # T × K: the groups' shares
    penalties: dict[str, float]  # chi1, chi2_inside and chi2_between; infinite for a constant path


def rate_paths(
    network: Network, grouping: Grouping, chi1: float | None = None, chi2: float | None = None
) -> RatePaths:
    """`chi1` and `chi2` penalise steps of log π and of the log rates. None learns them."""
    return smooth_counts(count_pairs(network, grouping), network.timeline.elapsed, chi1, chi2)


def smooth_counts(
    counts: PairCounts, windows: np.ndarray, chi1: float | None = None, chi2: float | None = None
) -> RatePaths:
    """`windows` places the snapshots in time."""
    counts, gaps = counts.listed(), np.diff(windows, prepend=windows[0])[:, None]
    totals, inside = counts.totals, counts.block_from == counts.block_to
    p = (totals / np.maximum(counts.possible_totals(), 1))[counts.pair]
    # Among many groups, a path for every thin pair would cost snapshots × K².
    varying = totals >= counts.T if counts.K > FEW_GROUPS else totals > 0
    pi, variance = _smooth_shares(counts.members.sizes, gaps, step_variance(chi1))
    variances = [variance] + [
        _smooth_pairs(counts, np.flatnonzero(varying & kind), gaps, step_variance(chi2), p)
        for kind in (inside, ~inside)
    ]
    if chi2 == 0:
        ends = counts.block_from[counts.pair], counts.block_to[counts.pair]
        p = counts.ties / np.maximum(counts.possible(*ends, counts.snapshot), 1)
    if counts.ties.dtype.kind != "f":
        np.minimum(p, 1, out=p)
    learnt = (1 / (2 * variance) if variance else np.inf for variance in variances)
    chi = [
        own if given is None else given
        for own, given in zip(learnt, (chi1, chi2, chi2), strict=True)
    ]
    names = "chi1", "chi2_inside", "chi2_between"
    return RatePaths(counts, p, pi, dict(zip(names, chi, strict=True)))


def step_variance(chi: float | None) -> float | None:
    """The paper's penalty is χ = 1 / (2σ²)."""
    if chi is not None and not 0 <= chi < np.inf:
        raise InputError(f"A penalty of {chi} is no use; give --chi1 and --chi2 from 0 up.")
    return None if chi is None else 1 / max(2 * chi, 1 / VAGUE)


def smooth_rates(
    counts: np.ndarray, exposure: np.ndarray, steps: np.ndarray, rounds: int = _NEWTON_STEPS
) -> np.ndarray:
    """The most probable rates, where `counts` (T × series) expect rate × `exposure`."""
    pooled = _pooled(counts, exposure)
    flat, path = exposure * pooled, np.zeros(counts.shape)
    for _ in range(rounds * bool(steps.any())):
        values, noise = _linearised(counts, flat, path)
        variances = _walks(noise, steps)
        path = smooth_paths(filter_paths(values, variances), variances).level[..., 0].T
    return pooled * np.exp(path)


def best_step_variance(counts: np.ndarray, exposure: np.ndarray, gaps: np.ndarray) -> float:
    """The variance per window, shared by all series, that has the most evidence."""
    values, noise = _linearised(counts, exposure * _pooled(counts, exposure), np.zeros(1))
    evidence = []
    for variance in _STEP_VARIANCES:
        innovations, gains, *_ = filter_paths(values, _walks(noise, gaps * variance))
        seen = noise > 0
        precision = gains[..., 0][seen]
        evidence.append((np.log(precision) - precision * innovations[..., 0][seen] ** 2).sum())
    return float(_STEP_VARIANCES[np.argmax(evidence)])


def _pooled(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return np.maximum(counts.sum(0), 1e-12) / np.maximum(exposure.sum(0), 1)


def _linearised(
    counts: np.ndarray, flat: np.ndarray, path: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's working values and their noise, by series. The curvature keeps steps within ±2."""
    expected = flat * np.exp(path)
    noise = 2 / (np.maximum(counts, expected) + expected + 1e-12)
    return (path + (counts - expected) * noise).T[..., None], (noise * (flat > 0)).T


def _walks(noise: np.ndarray, steps: np.ndarray) -> Variances:
    return Variances(noise, steps.T, np.zeros(1), np.zeros(1))


def _smooth_pairs(
    counts: PairCounts, pairs: np.ndarray, gaps: np.ndarray, variance: float | None, p: np.ndarray
) -> float:
    """Put the paths of `pairs` into `p`, and return their step variance."""

    def series(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return counts.paths(some), counts.possible(counts.block_from[some], counts.block_to[some])

    if variance is None:
        variance = best_step_variance(*series(pairs[:: len(pairs) // _SERIES_CONSULTED + 1]), gaps)
    if variance:
        for some in np.array_split(pairs, len(pairs) * counts.T // _BATCH + 1):
            cells, column = counts.cells_of(some)
            p[cells] = smooth_rates(*series(some), gaps * variance)[counts.snapshot[cells], column]
    return variance


def _smooth_shares(
    sizes: np.ndarray, gaps: np.ndarray, variance: float | None
) -> tuple[np.ndarray, float]:
    """π, which is 0 while a group has no members, and the variance of its log's steps."""
    everyone = sizes.sum(1, keepdims=True) * (sizes > 0)
    if variance is None:
        some = np.s_[:, :: sizes.shape[1] // _SERIES_CONSULTED + 1]
        variance = best_step_variance(sizes[some], everyone[some], gaps)
    shares = smooth_rates(sizes, everyone, gaps * variance) * (sizes > 0)
    return shares / np.maximum(shares.sum(1, keepdims=True), 1e-300), variance
