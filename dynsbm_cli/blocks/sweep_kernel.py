"""One shard's part of a sweep. For each node: weigh its ties, smooth its chain, and tally it.

Row s of the work arrays is the node's s-th visit in the range, from 1. Row 0 and the row after
the last stand for its labels outside the range. Indices are unsigned where that spares a check.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.chain import forward_backward
from dynsbm_cli.blocks.model import (
    CHANCES,
    CHANGED,
    EVIDENCE,
    EXCESS,
    EXCESS_ROOM,
    LOG_LIKELIHOOD,
    REDRAWS,
    Model,
    Tally,
)
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, Shard
from dynsbm_cli.runtime.jit import bare_kernel, inline_kernel, summing_kernel

FULL_CONFIDENCE = 65535  # probabilities are kept in 16 bits
_CERTAIN = 0.999  # a likelier label is tallied as known, which spares a loop over K for each tie
_OUT, _IN, _SQUARE, _TEMPER, _GAP = range(5)  # the columns of `Work.loads`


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


@bare_kernel
def sweep_nodes(
    shard: Shard,
    setting: Setting,
    labels: np.ndarray,
    model: Model,
    work: Work,
    found: Findings,
    tally: Tally,
) -> None:
    """`labels` has the range's rows and, where they exist, one before and one after."""
    lead, R = min(setting.first, 1), setting.last - setting.first
    for node in range(len(shard.node_start) - 1):
        begin, end = shard.node_start[node], shard.node_start[node + 1]
        while begin < end and shard.visit_time[begin] < setting.first:
            begin += 1
        while begin < end and shard.visit_time[end - 1] >= setting.last:
            end -= 1
        if begin == end:
            continue
        before = labels[0, shard.first_node + node] if lead else -1
        after = labels[lead + R, shard.first_node + node] if lead + R < len(labels) else -1
        informed = _hear_ties(shard, setting, labels, model, work, begin, end, before)
        if not setting.hold:
            if not informed and max(before, after, found.labels[0, node]) < 0:
                continue
            _add_evidence(shard, work, begin, end)
            steps, peaks = _link_visits(shard, setting, model, work, begin, end, before, after)
            smoothed = forward_backward(
                work.staying, work.moving, steps, work.posterior, work.spare
            )
            tally.sums[LOG_LIKELIHOOD] += peaks + smoothed
            _choose_labels(shard, setting, model, work, found, tally, node, begin, end)
            _tally_habits(shard, setting, model, work, found, tally, node, begin, end)
        _tally_ties(shard, setting, work, found, tally, node, begin, end)


@bare_kernel
def _hear_ties(
    shard: Shard,
    setting: Setting,
    labels: np.ndarray,
    model: Model,
    work: Work,
    begin: int,
    end: int,
    before: int,
) -> bool:
    """Note each tie's strength and its other end's block. Returns whether any is known."""
    _, _, visit_time, visit_start, ties, weights = shard
    snapshots, D, K, _ = model.log_affinity.shape
    zero, per_new = uint64(visit_start[begin]), float32(1 / setting.weight_unit)
    # In a loop of their own, the cache misses on the neighbours' labels overlap.
    for visit in range(begin, end):
        row = uint64(visit_time[visit] - setting.first + (setting.first > 0))
        for tie in range(uint64(visit_start[visit]), uint64(visit_start[visit + 1])):
            work.blocks[tie - zero] = labels[row, uint64(ties[tie] >> FLAG_BITS)]
    informed = False
    for visit in range(begin, end):
        table = min(visit_time[visit] - setting.first, snapshots - 1) * D * K
        # Where the node's past is unknown, its kept ties have not been heard yet.
        unheard = visit == begin and before < 0
        per_kept = per_new if unheard else float32(setting.freshness) * per_new
        load = load_in = square = float32(0)
        for tie in range(uint64(visit_start[visit]), uint64(visit_start[visit + 1])):
            word, block = ties[tie], work.blocks[tie - zero]
            strength = float32(block >= 0) * (per_kept if word & KEPT else per_new)
            if len(weights):
                strength *= min(weights[tie], float32(setting.weight_cap))
            incoming = word & INCOMING > 0
            work.rows[tie - zero] = table + incoming * K + max(block, 0)
            work.strengths[tie - zero] = strength
            load, load_in = load + strength, load_in + strength * float32(incoming)
            square += strength * strength
        s = visit - begin + 1
        work.loads[s, _OUT], work.loads[s, _IN] = load - load_in, load_in
        work.loads[s, _SQUARE] = square
        work.loads[s, _TEMPER] = 1 / (1 + setting.dispersion * (load**2 - square) / max(square, 1))
        informed |= square > 0
    return informed


@bare_kernel
def _add_evidence(shard: Shard, work: Work, begin: int, end: int) -> None:
    """The log pseudo-likelihood of each label, relative to ties made by chance."""
    table, evidence, width, one = work.table, work.evidence, work.table.shape[1], uint64(1)
    rows, strengths, zero = work.rows, work.strengths, shard.visit_start[begin]
    for visit in range(begin, end):
        s = uint64(visit - begin + 1)
        first, last = (
            uint64(shard.visit_start[visit] - zero),
            uint64(shard.visit_start[visit + 1] - zero),
        )
        for k in range(width):
            evidence[s, k] = 0
        # Four ties at a time, since setting up the short loop costs more than running it.
        for a in range(first, last, uint64(4)):
            b = min(a + one, last - one)
            c = min(b + one, last - one)
            d = min(c + one, last - one)
            p, q, u, v = rows[a], rows[b], rows[c], rows[d]
            w, x = strengths[a], strengths[b] * float32(b > a)
            y, z = strengths[c] * float32(c > b), strengths[d] * float32(d > c)
            for k in range(width):
                evidence[s, k] += (
                    w * table[p, k] + x * table[q, k] + y * table[u, k] + z * table[v, k]
                )


@bare_kernel
def _link_visits(
    shard: Shard,
    setting: Setting,
    model: Model,
    work: Work,
    begin: int,
    end: int,
    before: int,
    after: int,
) -> tuple[int, float]:
    """Fill the chain's emissions. Returns its length and the log of the factors taken out."""
    evidence, staying, moving, windows = work.evidence, work.staying, work.moving, setting.windows
    snapshots, _, K, width = model.log_affinity.shape
    stay_once, peaks = np.exp(-setting.hazard), 0.0
    for k in range(width):
        moving[0, k] = k == max(before, 0)
    last = windows[setting.first - 1] if before >= 0 else -1
    for visit in range(begin, end):
        s, t = uint64(visit - begin + 1), shard.visit_time[visit]
        gap = windows[t] - last if last >= 0 and stay_once > 0 else 0
        stay = float32(stay_once if gap == 1 else np.exp(-setting.hazard * gap) if gap else 0)
        work.loads[s, _GAP], last = gap, windows[t]
        # Rounded, the peak serves as well, and a maximum of integers vectorises.
        whole, temper = np.int32(-(2**31)), work.loads[s, _TEMPER]
        for k in range(width):
            whole = max(whole, np.int32(evidence[s, k]))
        peak = float32(whole) + float32(1)
        peaks += temper * peak
        for k in range(width):
            staying[s, k] = _exp(temper * (evidence[s, k] - peak))
        if gap:
            for k in range(width):
                moving[s, k] = (float32(1) - stay) * model.arrivals[k] * staying[s, k]
        else:
            r = uint64(min(t - setting.first, snapshots - 1))
            for k in range(width):
                moving[s, k] = model.shares[r, k] * staying[s, k]
        for k in range(width):
            staying[s, k] *= stay
    steps = end - begin + 1
    if after >= 0:
        stay = float32(np.exp(-setting.hazard * (windows[setting.last] - last)))
        for k in range(width):
            staying[steps, k] = stay * (k == after)
            moving[steps, k] = (1 - stay) / K * (k == after)
    return steps + (after >= 0), peaks


@inline_kernel
def _exp(x: float32) -> float32:
    """exp of x held within [-30, 0], in plain arithmetic: the library's is not vectorised."""
    y = min(max(x, float32(-30)), float32(0)) * float32(1 / 64)
    power = float32(1 / 6) + y * (float32(1 / 24) + y * float32(1 / 120))
    power = float32(1) + y * (float32(1) + y * (float32(1 / 2) + y * power))
    for _ in range(6):
        power *= power
    return power


@bare_kernel
def _choose_labels(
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
    """Each visit takes its likeliest label, which holds until the next visit."""
    posterior, K = work.posterior, model.log_affinity.shape[2]
    for visit in range(begin, end):
        s, r = visit - begin + 1, shard.visit_time[visit] - setting.first
        best = np.int64(found.labels[r, node])
        if best < 0 or posterior[s, best] <= 0.5:
            best = 0
            for k in range(K):
                best = k if posterior[s, k] > posterior[s, best] else best
        tally.sums[CHANGED] += found.labels[r, node] != best
        until = shard.visit_time[visit + 1] if visit + 1 < end else setting.last
        for held in range(r if s > 1 else 0, until - setting.first):
            found.labels[held, node] = best
        if len(found.confidence):
            found.confidence[r, node] = min(posterior[s, best], 1) * FULL_CONFIDENCE + 0.5
        if len(found.posteriors):
            for k in range(K):
                found.posteriors[visit, k] = min(posterior[s, k], 1)


@bare_kernel
def _tally_habits(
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
        s, offset = uint64(visit - begin + 1), shard.visit_time[visit] - setting.first
        label, r = found.labels[offset, node], min(offset, snapshots - 1)
        gap = float(loads[s, _GAP])
        expected, redrawn, same = _expectations(work, s)
        sums[EVIDENCE] += loads[s, _TEMPER] * expected
        if gap:
            for k in range(width):
                tally.arrivals[k] += moving[s, k]
            tally.moves[r] += redrawn - same
            # Over a gap, only the windows up to the first fresh draw were chances of one.
            waited = 1.0
            if gap > 1:
                waited = -1 / np.expm1(-setting.hazard) - gap / np.expm1(setting.hazard * gap)
            sums[REDRAWS] += redrawn
            sums[CHANCES] += redrawn * waited + (1 - redrawn) * gap

        load, square = loads[s, _OUT] + loads[s, _IN], loads[s, _SQUARE]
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
def _expectations(work: Work, s: int) -> tuple[float32, float32, float32]:
    """The expected evidence, and the chances of a fresh draw and of one of the same label."""
    expected = redrawn = same = float32(0)
    for k in range(work.posterior.shape[1]):
        expected += work.posterior[s, k] * work.evidence[s, k]
        redrawn += work.moving[s, k]
        same += work.moving[s, k] * work.posterior[s - uint64(1), k]
    return expected, redrawn, same


@bare_kernel
def _tally_ties(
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
    rows, strengths, zero = work.rows, work.strengths, shard.visit_start[begin]
    for visit in range(begin, end):
        s, offset = uint64(visit - begin + 1), shard.visit_time[visit] - setting.first
        label, r = found.labels[offset, node], min(offset, snapshots - 1)
        first, last = (
            uint64(shard.visit_start[visit] - zero),
            uint64(shard.visit_start[visit + 1] - zero),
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
