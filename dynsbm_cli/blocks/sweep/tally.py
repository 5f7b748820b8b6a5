"""From a node's posteriors to its labels and expected counts."""

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.model import (
    CHANCES,
    CHANGED,
    EVIDENCE,
    EXCESS,
    EXCESS_ROOM,
    REDRAWS,
    Model,
    Tally,
)
from dynsbm_cli.blocks.sweep.arrays import (
    FULL_CONFIDENCE,
    GAP,
    IN,
    OUT,
    SQUARE,
    TEMPER,
    Findings,
    Setting,
    Work,
)
from dynsbm_cli.network.shards import Shard
from dynsbm_cli.runtime.jit import bare_kernel, summing_kernel

_CERTAIN = 0.999  # a likelier label is tallied as known, which spares a loop over K for each tie


@bare_kernel
def choose_labels(
    shard: Shard,
    setting: Setting,
    model: Model,
    work: Work,
    found: Findings,
    tally: Tally,
    node: int,
    begin: int,
    end: int,
    before: int,
) -> None:
    """Each visit takes its likeliest label, which holds until the next visit."""
    posterior, K = work.posterior, model.log_affinity.shape[2]
    for visit in range(begin, end):
        s, r = visit - begin + 1, shard.snapshot_of[visit] - setting.first
        best = int(found.labels[r, node])
        if best < 0 or posterior[s, best] <= 0.5:
            best = 0
            for k in range(K):
                best = k if posterior[s, k] > posterior[s, best] else best
        tally.sums[CHANGED] += found.labels[r, node] != best
        until = shard.snapshot_of[visit + 1] if visit + 1 < end else setting.last
        for held in range(r if s > 1 else 0, until - setting.first):
            found.labels[held, node] = before if held < r and before >= 0 else best
        if len(found.confidence):
            found.confidence[r, node] = min(posterior[s, best], 1) * FULL_CONFIDENCE + 0.5
        if len(found.posteriors):
            for k in range(K):
                found.posteriors[visit, k] = min(posterior[s, k], 1)


@bare_kernel
def tally_habits(
    shard: Shard,
    setting: Setting,
    model: Model,
    work: Work,
    found: Findings,
    tally: Tally,
    node: int,
    begin: int,
    end: int,
) -> None:
    """Expected evidence and fresh draws, and how far the evidence strays from its mean."""
    moving, loads, sums = work.moving, work.loads, tally.sums
    snapshots, D, _, width = model.log_affinity.shape
    last_surprise = 0.0
    for visit in range(begin, end):
        s, offset = uint64(visit - begin + 1), shard.snapshot_of[visit] - setting.first
        label, r = found.labels[offset, node], min(offset, snapshots - 1)
        gap = float(loads[s, GAP])
        expected, redrawn = _expectations(work, s)
        sums[EVIDENCE] += loads[s, TEMPER] * expected
        if gap:
            for k in range(width):
                tally.arrivals[k] += moving[s, k]
            # Over a gap, only the windows up to the first fresh draw were chances of one.
            waited = 1.0
            if gap > 1:
                waited = -1 / np.expm1(-setting.hazard) - gap / np.expm1(setting.hazard * gap)
            sums[REDRAWS] += redrawn
            sums[CHANCES] += redrawn * waited + (1 - redrawn) * gap

        load, square = loads[s, OUT] + loads[s, IN], loads[s, SQUARE]
        surprise, variance = np.float64(work.evidence[s, label]), 0.0
        size = max(square, float32(1))
        for way in range(D):
            surprise -= loads[s, way] * model.moments[r, way, label, 0]
            variance += loads[s, way] * model.moments[r, way, label, 1]
        if variance > 0:
            # A surprise that lasts into the next visit counts too, as in a long-run variance.
            surprise /= np.sqrt(size)
            variance /= load * size
            sums[EXCESS] += surprise * (surprise + 2 * last_surprise) - variance * square
            sums[EXCESS_ROOM] += variance * (load**2 - square)
            last_surprise = surprise


@summing_kernel
def _expectations(work: Work, s: uint64) -> tuple[float32, float32]:
    """The expected evidence, and the chance of a fresh draw."""
    expected = redrawn = float32(0)
    for k in range(work.posterior.shape[1]):
        expected += work.posterior[s, k] * work.evidence[s, k]
        redrawn += work.moving[s, k]
    return expected, redrawn


@bare_kernel
def tally_ties(
    shard: Shard,
    setting: Setting,
    work: Work,
    found: Findings,
    tally: Tally,
    node: int,
    begin: int,
    end: int,
) -> None:
    snapshots, D, width = tally.volumes.shape
    ends, posterior = work.ends, work.posterior
    rows, strengths, zero = work.rows, work.strengths, shard.tie_start[begin]
    for visit in range(begin, end):
        s, offset = uint64(visit - begin + 1), shard.snapshot_of[visit] - setting.first
        label, r = found.labels[offset, node], min(offset, snapshots - 1)
        first, last = (
            uint64(shard.tie_start[visit] - zero),
            uint64(shard.tie_start[visit + 1] - zero),
        )
        if label < 0:
            continue
        for way in range(D):
            tally.volumes[r, D - 1 - way, label] += work.loads[s, way]
        if setting.hold or posterior[s, label] > _CERTAIN:
            tally.members[r, label] += 1
            for tie in range(first, last):
                ends[rows[tie], uint64(label)] += strengths[tie]
            continue
        for k in range(width):
            tally.members[r, k] += posterior[s, k]
        for tie in range(first, last):
            row, strength = rows[tie], strengths[tie]
            for k in range(width):
                ends[row, k] += strength * posterior[s, k]
