"""The area under the ROC curve."""

import numpy as np


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive scores above a negative; equal scores count half."""
    ranked = np.sort(negatives)
    beaten = sum(np.searchsorted(ranked, positives, side).sum() for side in ("left", "right"))
    return float(beaten / (2 * len(positives) * len(negatives)))
