"""The chance of a tie in the next snapshot, learnt from the network's own last transitions.

Two logistic regressions weigh the features: one for pairs that have had a tie, one for the rest.
"""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials, expit, fit_logistic
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.predict.examples import ENOUGH_TIES, Examples, draw_examples, sample_pairs
from dynsbm_cli.predict.features import Covariates, covariates_of
from dynsbm_cli.predict.history import look_up
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_MOST_TRANSITIONS = 6
_DISCOUNT = 0.8  # for each step that a transition lies back
_RIDGE = 10.0
_LEVEL_SCALE = 5.0  # a large feature escapes the ridge
_CHUNK = 1 << 14


@dataclass(frozen=True)
class Predictor:
    covariates: Covariates
    coefficients: np.ndarray  # 2 × features: for pairs never tied, and for those tied before

    def probability(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        starts = range(0, max(len(source), 1), _CHUNK)
        chunks = [(source[at : at + _CHUNK], target[at : at + _CHUNK]) for at in starts]
        return np.concatenate(list(map_tasks(self._of_chunk, chunks, "Scoring", local=True)))

    def _of_chunk(self, pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        past = look_up(self.covariates.history, *pairs)
        features = self.covariates.features(*pairs, past)
        log_odds = _log_odds(features, past.known, self.coefficients)
        return expit(log_odds) * self.covariates.allows(*pairs)


def learn_predictor(network: Network, grouping: Grouping, seed: int = 0) -> Predictor:
    snapshots = _training_snapshots(network)
    covariates = covariates_of(network, grouping)
    samples = [
        draw_examples(network, t, covariates(t - 1), generator(seed, "predict", t))
        for t in track(snapshots, "Learning", len(snapshots))
    ]
    features, known, tied, weight = map(np.concatenate, zip(*samples, strict=True))
    age = np.repeat(np.arange(len(samples)), [len(sample.tied) for sample in samples])
    # Each earlier transition has its own level, lest swings in volume be put down to features.
    design = np.c_[features, _LEVEL_SCALE * (age[:, None] == np.arange(1, len(samples)))]
    weight *= _DISCOUNT**age
    fits = [_regress(design[rows], tied[rows], weight[rows]) for rows in (~known, known)]
    coefficients, now = np.array(fits)[:, : features.shape[1]], covariates(network.T - 1)
    _, sample = sample_pairs(now, int(samples[0].tied.sum()), generator(seed, "predict level"))
    coefficients[:, 0] += _level(sample, coefficients, samples[0].weight @ samples[0].tied)
    return Predictor(now, coefficients)


def _level(sample: Examples, coefficients: np.ndarray, ties: float) -> float:
    """The shift that makes all chances add up to `ties`, since features grow with the history."""
    log_odds = _log_odds(sample.features, sample.known, coefficients)
    low, high = -2.0, 2.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        too_many = sample.weight @ expit(log_odds + middle) > ties
        low, high = (low, middle) if too_many else (middle, high)
    return low


def _log_odds(features: np.ndarray, known: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.where(known, features @ coefficients[1], features @ coefficients[0])


def _training_snapshots(network: Network) -> list[int]:
    """The snapshots to learn from, the latest first; whole ones, if there are any."""
    ties = network.tie_counts
    possible = (ties > 0) & (np.cumsum(ties) > ties)
    whole = possible & network.timeline.testable
    latest = np.flatnonzero(whole if whole.any() else possible)[::-1][:_MOST_TRANSITIONS]
    if not latest.size:
        raise InputError("Prediction needs two snapshots with ties; fit with a shorter --window.")
    return latest[: np.searchsorted(np.cumsum(ties[latest]), ENOUGH_TIES) + 1].tolist()


def _regress(features: np.ndarray, tied: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The coefficients of a weighted ridge regression; column 0 is the constant."""
    centre = np.append(0, features[:, 1:].sum(0) / max(len(features), 1))
    # Half a tie and half a non-tie at the centre keep the constant finite.
    rows = np.vstack([features - centre, np.eye(len(centre))[0]])
    design = Binomials(rows, np.append(weight * tied, 0.5), np.append(weight * ~tied, 0.5))
    values = fit_logistic(design, _RIDGE * (np.arange(len(centre)) > 0))
    values[0] -= values @ centre
    return values
