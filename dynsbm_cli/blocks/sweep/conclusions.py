"""From a node-time's posterior to its belief, and its part in the next M step."""

from numpy import float32, uint64

from dynsbm_cli.blocks.model.beliefs import (
    CERTAIN,
    CONFIDENCE,
    LEAST_LOG_ODDS,
    ODDS_BITS,
    STEPS_PER_NAT,
)
from dynsbm_cli.blocks.sweep.arithmetic import log
from dynsbm_cli.blocks.sweep.arrays import (
    AHEAD,
    CHANGED,
    LOG_LIKELIHOOD,
    SHOWN,
    SURE,
    WHOLE,
    Findings,
    Parameters,
    Work,
)
from dynsbm_cli.blocks.sweep.lanes import look_up
from dynsbm_cli.blocks.sweep.messages import tally
from dynsbm_cli.network.shards import Shard
from dynsbm_cli.runtime.jit import bare_kernel

_STRONG = float32(2)  # nats over chance


@bare_kernel
def conclude(
    shard: Shard,
    model: Parameters,
    work: Work,
    found: Findings,
    place: int,
    s: int,
    zero: uint64,
    lanes: int,
    rests: bool,
) -> None:
    """Choose a node-time's label, and add it to the counts."""
    origin, family, counts = model.rates.cells.origin, model.family, found.counts
    before, t = found.beliefs[place] >> ODDS_BITS, shard.snapshot_of[place]
    was = CONFIDENCE[found.beliefs[place] & CERTAIN] if before >= 0 else float32(0)
    own = best = before
    p = most = work.posterior[s, work.lane_of[before]] if before >= 0 else float32(0)
    for lane in range(lanes if p < 0.5 else 0):
        label = work.label_of[lane]
        allowed = label >= 0 and (before < 0 or family[label] == family[before])
        if allowed and work.posterior[s, lane] > most:
            best, most = label, work.posterior[s, lane]
    if best < 0:
        return
    if before < 0 or not rests:
        own, p = best, most
    cell, c = origin[own] + t, _confidence(work, s, own, lanes)
    if before >= 0:
        ahead = c if best == own else _confidence(work, s, best, lanes)
        ahead *= work.evidence[s, work.lane_of[best]]
        found.sums[AHEAD] += (ahead - was * work.evidence[s, work.lane_of[before]]) / 2
    steps = (log(c / max(float32(1) - c, float32(1e-6))) - LEAST_LOG_ODDS) * STEPS_PER_NAT
    odds = min(max(int(steps + 0.5), 0), CERTAIN)
    found.beliefs[place] = own << ODDS_BITS | odds
    found.sums[CHANGED] += own != before
    moved = s > 0 and found.beliefs[place - 1] >> ODDS_BITS != own
    found.sums[SHOWN] += moved
    counts.arrivals[cell, 0] += moved or not s

    if odds < SURE:
        look_up(model.rates, work, t, lanes)
    outgoing, incoming, log_z = tally(shard, model.rates, work, found, place, s, zero, lanes)
    found.sums[LOG_LIKELIHOOD] -= log_z / 2
    counts.volume[cell, 0] += CONFIDENCE[odds] * outgoing
    counts.volume[cell, -1] += CONFIDENCE[odds] * incoming
    counts.members[cell, 0] += odds >= SURE
    for lane in range(lanes if odds < SURE else 0):
        if work.posterior[s, lane] > 1e-4 and work.label_of[lane] >= 0:
            counts.members[origin[work.label_of[lane]] + t, 0] += work.posterior[s, lane]
    found.probability[place] = min(p, float32(1)) * WHOLE + 0.5
    for lane in range(lanes if len(found.lanes) else 0):
        found.lanes[place, lane] = work.label_of[lane]
        found.posteriors[place, lane] = work.posterior[s, lane]


@bare_kernel
def _confidence(work: Work, s: int, label: int, lanes: int) -> float32:
    """How far the posterior has gone from the prior to a label, or to others that the ties support
    about as strongly: to a neighbour, those mean much the same."""
    own = work.lane_of[label]
    p, prior = work.posterior[s, own], min(work.priors[s, own], float32(0.999))
    alike = max(work.evidence[s, own] / float32(2), _STRONG)
    for lane in range(lanes if p < 0.999 and work.evidence[s, own] > _STRONG else 0):
        p += work.posterior[s, lane] * float32(work.evidence[s, lane] > alike and lane != own)
    return max(p - prior, float32(0)) / (float32(1) - prior)
