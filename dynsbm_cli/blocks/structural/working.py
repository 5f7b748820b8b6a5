"""Counts as Gaussian observations of log rates: a generalised linear model's working values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynsbm_cli.blocks.paths.kalman import FADING, VAGUE, Variances
from dynsbm_cli.blocks.structural.design import Design
from dynsbm_cli.blocks.structural.regression import regress
from dynsbm_cli.blocks.structural.series import Series, ratio

_ROUNDS = 3
_PILOT_WALK = 0.05  # as a share of the noise: loose enough to follow a path, but not its noise
_SOFTENING = 2.0  # counts well below this enter linearly, and those above by their logarithm


@dataclass(frozen=True, eq=False)
class Working:
    """Arrays are series × periods, or series × 1."""

    series: Series
    design: Design
    breaks: np.ndarray  # where the level is freed from its past
    fading: float  # what is left of the slow noise one window later
    values: np.ndarray  # log rates, less `centre`
    centre: np.ndarray
    expected: np.ndarray  # the counts of a rough fit
    seen: np.ndarray
    typical: np.ndarray  # the mean count
    dispersion: np.ndarray  # the variance of counts over Poisson's

    def noise(self, expected: np.ndarray) -> np.ndarray:
        """The variance of a log count, up to a scale: Poisson's, and a constant excess."""
        excess = np.maximum(self.dispersion - 1, 0) / self.typical
        return np.minimum(self.dispersion, 1) / np.maximum(expected, 1e-3 * self.typical) + excess

    @property
    def lasting(self) -> np.ndarray:
        """A variance for any shift of the log rate. Counts that vary less than Poisson's are of
        ties that last, and one or two of those may end at any time."""
        return (2 * np.maximum(1 - self.dispersion, 0) ** 2 / (self.typical + 1)) ** 2

    @cached_property
    def heavy_tails(self) -> float:
        """The variance of a period's log variance that would explain the batch's kurtosis."""
        noise = self._seen_noise
        errors = np.log((self.series.counts + _SOFTENING) / (self.expected + _SOFTENING))
        squares = ratio(errors**2 * (1 + _SOFTENING / self.expected) ** 2, noise)
        # Small counts have tails of their own, which tests allow for.
        plenty = self.seen & (self.expected > _SOFTENING)
        squares = ratio(squares, ratio((squares * plenty).sum(1), plenty.sum(1))[:, None])[plenty]
        n = max(squares.size, 1)
        kurtosis = (squares**2).sum() / n - np.sqrt(24 / n)  # less its standard error
        return float(np.log(max(kurtosis / 3, 1)))

    def variances(self, slow_share: np.ndarray | float, walk: np.ndarray | float) -> Variances:
        """`walk` is a step's variance as a share of the typical noise."""
        gaps = np.diff(self.design.windows, prepend=self.design.windows[0])
        steps = walk * self.dispersion / self.typical * gaps + self.series.turnover
        return Variances(
            self._seen_noise, steps + VAGUE * self.breaks, np.ravel(slow_share), self.fading**gaps
        )

    @cached_property
    def _seen_noise(self) -> np.ndarray:
        return self.noise(self.expected) * self.seen

    @cached_property
    def columns(self) -> np.ndarray:
        """Series × periods × (1 + regressors)."""
        columns = np.empty((*self.values.shape, 1 + self.design.columns.shape[1]))
        columns[..., 0], columns[..., 1:] = self.values, self.design.columns
        return columns


def linearise(
    series: Series, design: Design, breaks: np.ndarray | None = None, fading: float = FADING
) -> Working:
    fitted = series.during(design.seen)
    counts, exposure = fitted.counts, fitted.exposure
    seen = exposure > 0
    breaks = np.zeros(seen.shape, bool) if breaks is None else breaks
    centre = np.log(ratio(counts.sum(1) + 0.5, exposure.sum(1)) + 1e-300)[:, None]
    path = np.zeros(seen.shape)
    for remaining in range(_ROUNDS, -1, -1):
        expected = exposure * np.exp(centre + path)
        total, n = (
            np.maximum((counts * seen).sum(1, keepdims=True), 0.5),
            seen.sum(1, keepdims=True),
        )
        correction = total / np.maximum((expected * seen).sum(1, keepdims=True), 1e-300)
        expected, typical = np.maximum(expected * correction, 1e-9), total / n.clip(1)
        soft = expected + _SOFTENING
        errors = np.log((counts + _SOFTENING) / soft) * soft / expected
        # Centred, so that the path is the log of the mean and not the mean of the log.
        errors -= (errors * expected * seen).sum(1, keepdims=True) / total
        squares = (errors**2 * expected * seen).sum(1, keepdims=True)
        dispersion = np.maximum(squares / (n - 1).clip(1), 1 / (1 + typical))
        values = (path + np.log(correction).clip(-30, 30) + errors) * (exposure > 0)
        working = Working(
            series, design, breaks, fading, values, centre, expected, seen, typical, dispersion
        )
        if not remaining:
            break
        pilot = regress(working.columns, working.variances(0.0, _PILOT_WALK))
        path = pilot.path()[0].clip(-20, 20)
    return working
