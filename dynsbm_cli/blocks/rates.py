"""Smooth paths of rates from counts: Poisson counts, and a random walk on each log rate."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.smoother import filter_paths
from dynsbm_cli.runtime.errors import InputError

_STEP_VARIANCES = np.array([0, *np.logspace(-5, 0.5, 12)])
_SERIES_CONSULTED = 128  # enough to choose one shared variance
_FREE = 1e6  # a step variance that leaves each snapshot to itself


class RatePaths(NamedTuple):
    rates: np.ndarray  # T × series
    step_variance: float
    complexity: float  # the nats that the paths cost to describe


def step_variance_of(chi: float | None) -> float | None:
    """The paper's penalty is χ = 1 / (2σ²)."""
    if chi is not None and not np.isfinite(chi):
        raise InputError(f"A penalty of {chi} is no number; give --chi1 and --chi2 from 0 up.")
    return None if chi is None else 1 / max(2 * chi, 1 / _FREE)


def smooth_rates(
    counts: np.ndarray,
    exposure: np.ndarray,
    windows: np.ndarray,
    step_variance: float | None = None,
    rounds: int = 3,
) -> RatePaths:
    """The most probable rates, where `counts` (T × series) expect rate × `exposure`.

    All series share one variance per window, by default the one with the most evidence.
    """
    pooled = np.maximum(counts.sum(0), 1e-12) / np.maximum(exposure.sum(0), 1e-300)
    flat = exposure * pooled
    gaps = np.diff(windows, prepend=windows[0])[:, None]
    if step_variance is None:
        step_variance = _best_step_variance(counts, flat, gaps) if len(counts) > 1 else 0.0
    complexity = np.log1p(counts.sum(0)).sum() / 2
    if step_variance == 0 or not counts.size:
        return RatePaths(np.broadcast_to(pooled, counts.shape), step_variance, complexity)

    path, steps = np.zeros(counts.shape), step_variance * gaps
    for _ in range(rounds):
        # Newton's method, with a curvature that keeps each step within ±2.
        expected = flat * np.exp(path)
        curvature = (np.maximum(counts, expected) + expected) / 2 + 1e-300
        filtered = filter_paths(path + (counts - expected) / curvature, curvature, steps)
        path = filtered.paths()
    complexity += np.log1p(steps[1:] * filtered.information[:-1]).sum() / 2
    complexity += (np.diff(path, axis=0) ** 2 / steps[1:]).sum() / 2
    return RatePaths(pooled * np.exp(path), step_variance, complexity)


def smooth_shares(
    sizes: np.ndarray, windows: np.ndarray, step_variance: float | None
) -> tuple[np.ndarray, float]:
    """π from the blocks' sizes (T × K), and the variance of its log's steps."""
    sizes = sizes + 0.5 / len(sizes)
    everyone = np.broadcast_to(sizes.sum(1, keepdims=True), sizes.shape)
    shares, step_variance, _ = smooth_rates(sizes, everyone, windows, step_variance)
    return shares / shares.sum(1, keepdims=True), step_variance


def pair_classes(K: int, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the pairs inside blocks and between them, each pair once. They vary differently."""
    inside = np.eye(K, dtype=bool)
    return inside, ~inside if directed else np.triu(~inside)


def _best_step_variance(counts: np.ndarray, flat: np.ndarray, gaps: np.ndarray) -> float:
    some = slice(None, None, counts.shape[1] // _SERIES_CONSULTED + 1)
    counts, flat = counts[:, some], flat[:, some] + 1e-300
    grid = len(_STEP_VARIANCES)
    steps = gaps * np.repeat(_STEP_VARIANCES, counts.shape[1])
    curvature = (counts + flat) / 2
    values = (counts - flat) / curvature
    filtered = filter_paths(np.tile(values, grid), np.tile(curvature, grid), steps)
    return float(_STEP_VARIANCES[filtered.log_evidence().reshape(grid, -1).sum(1).argmax()])
