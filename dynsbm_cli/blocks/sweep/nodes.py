"""The E step for one shard: each node's labels over time, given its neighbours' beliefs."""

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.model.beliefs import ODDS_BITS
from dynsbm_cli.blocks.sweep.arithmetic import exp
from dynsbm_cli.blocks.sweep.arrays import (
    ALIVE,
    CHANCES,
    LOG_LIKELIHOOD,
    MOVES,
    SHARES,
    Findings,
    Parameters,
    Work,
)
from dynsbm_cli.blocks.sweep.chain import forward_backward, row_sum
from dynsbm_cli.blocks.sweep.conclusions import conclude
from dynsbm_cli.blocks.sweep.lanes import choose_lanes, look_up
from dynsbm_cli.blocks.sweep.messages import hear
from dynsbm_cli.blocks.sweep.survival import Survival, tally_survival, weigh_survival
from dynsbm_cli.network.shards import FLAG_BITS, Shard
from dynsbm_cli.runtime.jit import bare_kernel

_MIXER = 0x2545F4914F6CDD1D  # multiplying by it scatters node numbers


@bare_kernel
def sweep_nodes(
    shard: Shard,
    first: int,
    beliefs: np.ndarray,
    earlier: np.ndarray,
    model: Parameters,
    survival: Survival | None,
    work: Work,
    found: Findings,
) -> None:
    """All nodes hear the last sweep's `beliefs`, to which the rates are normalised: fresh ones
    would let a faint lead snowball. Those were formed from the shard's `earlier` ones, if any."""
    _, node_start, snapshot_of, tie_start, ties, _ = shard
    own, rates, stay_once = found.beliefs, model.rates, np.exp(-model.hazard)
    for node in range(len(node_start) - 1):
        begin, end = node_start[node], node_start[node + 1]
        zero = tie_start[begin]
        # In a loop of their own, the cache misses on the neighbours' beliefs overlap.
        for tie in range(uint64(zero), uint64(tie_start[end])):
            work.heard[tie - uint64(zero)] = beliefs[uint64(ties[tie] >> FLAG_BITS)]
        lanes = choose_lanes(shard, model, work, own, begin, end)
        if lanes == 1:
            continue

        peaks = 0.0
        for place in range(begin, end):
            s, t = place - begin, snapshot_of[place]
            look_up(rates, work, t, lanes)
            echo = earlier[place] if len(earlier) else -1
            hear(shard, rates, work, echo, place, s, uint64(zero), lanes)
            gap = model.elapsed[t] - model.elapsed[snapshot_of[place - 1]] if s else 0
            stay = stay_once if gap == 1 else np.exp(-model.hazard * gap) if gap else 0.0
            peaks += float(_emit(work, s, float32(stay), lanes))
            if s:  # no label has the lane past the last, whose share is 0
                share = work.step[SHARES, work.lane_of[own[place - 1] >> ODDS_BITS]]
                found.sums[CHANCES] += (1 - stay) * (1 - share)
            if survival is not None:
                held = _held(shard, own, place, s)
                peak = weigh_survival(shard, rates, work, survival, held, place, s, zero, lanes)
                peaks += float(peak)
        chain = work.staying, work.moving, work.posterior, work.spare
        log_likelihood, moves = forward_backward(*chain, end - begin, lanes)
        found.sums[MOVES] += moves
        found.sums[LOG_LIKELIHOOD] += log_likelihood + peaks

        rests = model.resting > 0 and ((first + begin + model.resting) * _MIXER >> 40) % 3 == 0
        for place in range(begin, end):
            s = place - begin
            conclude(shard, model, work, found, place, s, uint64(zero), lanes, rests)
            if survival is not None and own[place] >= 0:
                label, held = own[place] >> ODDS_BITS, _held(shard, own, place, s)
                moved = min(row_sum(work.moving, s, lanes), float32(1))
                both = tally_survival(
                    shard, rates, work, survival, label, held, moved, place, s, zero
                )
                found.sums[LOG_LIKELIHOOD] -= both / 2


@bare_kernel
def _emit(work: Work, s: int, stay: float32, lanes: int) -> float32:
    """Step s of the chain, from its evidence. Returns the log of the factor taken out."""
    evidence, step = work.evidence, work.step
    whole = np.int32(-(2**30))  # rounded, the peak serves as well, and its search vectorises
    for lane in range(lanes):
        whole = max(whole, np.int32(evidence[s, lane] if step[ALIVE, lane] else float32(-1e9)))
    peak = float32(whole)
    for lane in range(lanes):
        likelihood = step[ALIVE, lane] * exp(evidence[s, lane] - peak)
        work.priors[s, lane] = step[SHARES, lane]
        work.staying[s, lane] = stay * likelihood
        work.moving[s, lane] = (float32(1) - stay) * step[SHARES, lane] * likelihood
    return peak


@bare_kernel
def _held(shard: Shard, own: np.ndarray, place: int, s: int) -> int:
    """The node's label in the snapshot just before, or -1 if it had no tie there."""
    follows = s > 0 and shard.snapshot_of[place - 1] + 1 == shard.snapshot_of[place]
    return own[place - 1] >> ODDS_BITS if follows else -1
