"""What a sweep's kernels pass between them.

Row s of the work arrays is the node's s-th visit in the range, from 1. Row 0 and the row after
the last stand for its labels outside the range. Indices are unsigned where that spares a check.
"""

from typing import NamedTuple

import numpy as np

FULL_CONFIDENCE = 65535  # probabilities are kept in 16 bits
OUT, IN, SQUARE, TEMPER, GAP = range(5)  # the columns of `Work.loads`


class Setting(NamedTuple):
    first: int
    last: int  # exclusive
    windows: np.ndarray
    weight_cap: float
    hold: bool  # only tally the labels
    hazard: float
    freshness: float
    dispersion: float
    weight_unit: float


class Work(NamedTuple):
    table: np.ndarray  # the model's log affinities, with all but the last axis flattened
    ends: np.ndarray  # the tally's, likewise
    blocks: np.ndarray  # of each of the node's ties, the other end's block
    rows: np.ndarray  # its row in the table
    strengths: np.ndarray  # and how much it counts
    loads: np.ndarray
    evidence: np.ndarray
    staying: np.ndarray
    moving: np.ndarray
    posterior: np.ndarray
    spare: np.ndarray


class Findings(NamedTuple):
    labels: np.ndarray  # R × the shard's nodes
    confidence: np.ndarray  # the same, or no rows
    posteriors: np.ndarray  # visits × K, or no rows
