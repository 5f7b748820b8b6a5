"""From a node's ties to the emissions of its chain."""

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.model import Model
from dynsbm_cli.blocks.sweep.arrays import GAP, IN, OUT, SQUARE, TEMPER, Setting, Work
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, Shard
from dynsbm_cli.runtime.jit import bare_kernel, inline_kernel


@bare_kernel
def hear_ties(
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
    _, _, snapshot_of, tie_start, ties, weights = shard
    snapshots, D, K, _ = model.log_affinity.shape
    zero, per_new = uint64(tie_start[begin]), float32(1 / setting.weight_unit)
    # In a loop of their own, the cache misses on the neighbours' labels overlap.
    for visit in range(begin, end):
        row = uint64(snapshot_of[visit] - setting.first + (setting.first > 0))
        for tie in range(uint64(tie_start[visit]), uint64(tie_start[visit + 1])):
            work.blocks[tie - zero] = labels[row, uint64(ties[tie] >> FLAG_BITS)]
    informed = False
    for visit in range(begin, end):
        table = min(snapshot_of[visit] - setting.first, snapshots - 1) * D * K
        # Where the node's past is unknown, its kept ties have not been heard yet.
        unheard = visit == begin and before < 0
        per_kept = per_new if unheard else float32(setting.freshness) * per_new
        load = load_in = square = float32(0)
        for tie in range(uint64(tie_start[visit]), uint64(tie_start[visit + 1])):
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
        work.loads[s, OUT], work.loads[s, IN] = load - load_in, load_in
        work.loads[s, SQUARE] = square
        companions = (load**2 - square) / max(float(square), 1.0)
        work.loads[s, TEMPER] = 1 / (1 + setting.dispersion * companions)
        informed |= bool(square > 0)
    return informed


@bare_kernel
def add_evidence(shard: Shard, work: Work, begin: int, end: int) -> None:
    """The log pseudo-likelihood of each label, relative to ties made by chance."""
    table, evidence, width, one = work.table, work.evidence, work.table.shape[1], uint64(1)
    rows, strengths, zero = work.rows, work.strengths, shard.tie_start[begin]
    for visit in range(begin, end):
        s = uint64(visit - begin + 1)
        first, last = (
            uint64(shard.tie_start[visit] - zero),
            uint64(shard.tie_start[visit + 1] - zero),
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
def link_visits(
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
        s, t = uint64(visit - begin + 1), shard.snapshot_of[visit]
        gap = windows[t] - last if last >= 0 and stay_once > 0 else 0
        stay = float32(stay_once if gap == 1 else np.exp(-setting.hazard * gap) if gap else 0)
        work.loads[s, GAP], last = gap, windows[t]
        # Rounded, the peak serves as well, and a maximum of integers vectorises.
        whole, temper = np.int32(-(2**31)), work.loads[s, TEMPER]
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
