"""P-values adjusted so that the chance of any false alarm in a family of tests is alpha."""

import math

import numpy as np

_MOST_TRUST = 0.5  # shocks shared from step to step need not be shared over a whole forecast
_CELLS_AT_ONCE = 1 << 20


def adjust(
    p_values: np.ndarray, surprises: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Holm's method, sharpened by joint draws where series share shocks.

    `surprises` is T × tests, with columns of length 1 or 0.
    """
    adjusted = holm(p_values)
    trust = _trust(surprises)
    if trust:
        least = np.sort(_least_p_values(surprises * np.sqrt(trust), draws, rng))
        beaten = np.searchsorted(least, p_values, "right")
        adjusted = np.minimum(adjusted, (beaten + np.sqrt(beaten) + 1) / (draws + 1))
    return np.maximum(adjusted, p_values)


def holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _trust(surprises: np.ndarray) -> float:
    """The share of the sample correlations that is not noise, after Ledoit and Wolf."""
    T, tests = np.count_nonzero(surprises.any(1)), surprises.shape[1]
    gram = surprises.T @ surprises if tests < len(surprises) else surprises @ surprises.T
    correlated = (gram**2).sum() - ((surprises**2).sum(0) ** 2).sum()
    by_chance = tests * (tests - 1) / max(T - 2, 1)
    return _MOST_TRUST * (1 - by_chance / correlated) if correlated > by_chance > 0 else 0.0


def _least_p_values(loadings: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    """The smallest p-value in each draw of all the tests with no effect."""
    own = np.sqrt(1 - (loadings**2).sum(0))
    largest = []
    for lot in np.array_split(np.arange(draws), draws * sum(loadings.shape) // _CELLS_AT_ONCE + 1):
        scores = rng.standard_normal((len(lot), len(loadings))) @ loadings
        scores += own * rng.standard_normal(scores.shape)
        largest += np.abs(scores).max(1).tolist()
    return np.array([math.erfc(score / math.sqrt(2)) for score in largest])
