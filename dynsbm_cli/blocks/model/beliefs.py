"""A node-time's belief is one word: its likeliest label, and the log-odds of its *confidence* c.

The posterior is taken to be that label with weight c, and the prior with weight 1 - c.
"""

import numpy as np

ODDS_BITS = 9
CERTAIN = (1 << ODDS_BITS) - 1
NO_LABEL = -1
UNLABELLED = NO_LABEL << ODDS_BITS

LEAST_LOG_ODDS, STEPS_PER_NAT = -6, 32
CONFIDENCE = np.float32(1) / (
    1 + np.exp(-LEAST_LOG_ODDS - np.arange(CERTAIN + 1, dtype=np.float32) / STEPS_PER_NAT)
)
CONFIDENCE[0] = 0


def certain(labels: np.ndarray) -> np.ndarray:
    return labels.astype(np.int32, copy=False) << ODDS_BITS | CERTAIN


def guessed(labels: np.ndarray) -> np.ndarray:
    return labels.astype(np.int32) << ODDS_BITS


def labels_of(beliefs: np.ndarray) -> np.ndarray:
    return beliefs >> ODDS_BITS


def confidences_of(beliefs: np.ndarray) -> np.ndarray:
    return CONFIDENCE[beliefs & CERTAIN]


def renamed(beliefs: np.ndarray, names: np.ndarray) -> np.ndarray:
    """With label k called `names[k]`."""
    words = np.append(names, NO_LABEL).astype(np.int32) << ODDS_BITS
    return words[labels_of(beliefs)] | beliefs & CERTAIN
