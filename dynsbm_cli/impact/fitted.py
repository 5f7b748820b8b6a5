"""Posterior paths of many series, fitted in lots; a series with no fit is NaN."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.impact.design import Design
from dynsbm_cli.impact.paths import path_model
from dynsbm_cli.impact.posterior import Posterior, infer
from dynsbm_cli.impact.series import Series


@dataclass(frozen=True)
class Paths:
    T: int
    ceiling: np.ndarray  # series
    lots: list[tuple[np.ndarray, Posterior]]

    def band(self, alpha: float) -> np.ndarray:
        """3 × T × series: each rate, and its lower and upper bound."""
        band = np.full((3, self.T, len(self.ceiling)), np.nan)
        for lot, posterior in self.lots:
            band[..., lot] = posterior.band(alpha)
        return np.minimum(band, self.ceiling)

    def estimate(self) -> np.ndarray:
        return self.band(0.5)[0]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        rates = np.full((self.T, len(self.ceiling)), np.nan)
        for lot, posterior in self.lots:
            rates[:, lot] = posterior.draw(rng)
        return np.minimum(rates, self.ceiling)


def fit_paths(series: Series, design: Design, readings: np.ndarray | None = None) -> Paths:
    """`readings` (n × columns) are sums of coefficients for the posteriors to keep."""
    read = None if readings is None else lambda fit, _: fit.combine(readings)
    lots = series.parts(series.seen.sum(0) > 0)
    fits = [(lot, infer(path_model(series.take(lot), design), read)) for lot in lots]
    return Paths(len(series.counts), series.ceiling, fits)
