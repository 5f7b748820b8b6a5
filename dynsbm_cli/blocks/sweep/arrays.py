"""What the sweep's kernels are given, work in, and return.

A node weighs at most `LANES` labels, its *lanes*, so a sweep's cost does not grow with K.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.beliefs import LEAST_LOG_ODDS, STEPS_PER_NAT
from dynsbm_cli.blocks.model.rates import Affinities
from dynsbm_cli.blocks.model.statistics import CellCounts

LANES = 32
SURE = (6 - LEAST_LOG_ODDS) * STEPS_PER_NAT  # from odds of 400 to 1, a label is taken as true
WHOLE = 2**16 - 1

# AHEAD is half of the evidence that the new beliefs have over the old. MOVES are expected under
# the posterior, CHANCES under the prior, and SHOWN by the labels.
LOG_LIKELIHOOD, AHEAD, MOVES, CHANCES, SHOWN, CHANGED = range(6)


class Parameters(NamedTuple):
    rates: Affinities
    hazard: float  # fresh draws of a label per window; infinite without label memory
    elapsed: np.ndarray  # T: windows since the first snapshot
    family: np.ndarray  # K int32: a label changes only to another of its family
    resting: int  # if not 0, it picks a third of the nodes, which keep their labels


class Work(NamedTuple):
    """Scratch for one node at a time."""

    heard: np.ndarray  # for each tie: the other end's belief
    revealed: np.ndarray  # and the weight of that belief's label, with this node's say taken out
    support: np.ndarray  # K: the evidence for each label from one node-time's ties
    supported: np.ndarray  # the labels that have some
    lane_of: np.ndarray  # K + 1: each label's lane, or LANES for none
    label_of: np.ndarray  # LANES: each lane's label; -1 stands for all others, or pads
    leads: np.ndarray  # LANES: the most by which each has beaten the label held
    step: np.ndarray  # the rows named below × LANES + 1, for the step in hand
    evidence: np.ndarray  # steps × LANES + 1: the ties' log-likelihood, over chance
    staying: np.ndarray  # steps × LANES, as are the rest: see `forward_backward`
    moving: np.ndarray
    posterior: np.ndarray
    priors: np.ndarray
    spare: np.ndarray


# The first two have a row for each way.
BACKGROUNDS, LOG_BACKGROUNDS, SHARES, ALIVE, AFFINITIES = 0, 2, 4, 5, 6


class Findings(NamedTuple):
    """For one shard."""

    beliefs: np.ndarray
    counts: CellCounts
    revealed: np.ndarray  # cells × ways: the ends among which `inside` and `pairs` were counted
    pairs: np.ndarray  # ends of each pair in `Partners`
    sums: np.ndarray  # by the names above
    probability: np.ndarray  # uint16: of each node-time's label, out of WHOLE
    lanes: np.ndarray  # if asked for, node-times × LANES: labels
    posteriors: np.ndarray  # and their probabilities


def work_for(K: int, steps: int, ties: int) -> Work:
    return Work(
        np.empty(ties, np.int32),
        np.empty(ties, np.float32),
        np.zeros(K, np.float32),
        np.empty(K + 1, np.int32),
        np.full(K + 1, LANES, np.uint8),
        np.full(LANES, -1, np.int32),
        np.zeros(LANES, np.float32),
        np.zeros((AFFINITIES + 1, LANES + 1), np.float32),
        np.zeros((steps, LANES + 1), np.float32),
        *np.zeros((5, steps + 1, LANES), np.float32),
    )
