"""Which labels a node weighs: its present ones, and those that rival them in some snapshot."""

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.model.beliefs import CERTAIN, CONFIDENCE, ODDS_BITS
from dynsbm_cli.blocks.model.rates import (
    BACKGROUND,
    LOG_BACKGROUND,
    LOG_RATIO,
    NODE_SHARE,
    Affinities,
)
from dynsbm_cli.blocks.sweep.arrays import (
    ALIVE,
    BACKGROUNDS,
    LANES,
    LOG_BACKGROUNDS,
    SHARES,
    Parameters,
    Work,
)
from dynsbm_cli.blocks.sweep.chain import row_sum
from dynsbm_cli.network.shards import INCOMING, Shard
from dynsbm_cli.runtime.jit import bare_kernel

_HOPELESS = 7  # nats behind: a thousand to one
_HELD = float32(1e9)  # the lead of a label that the node holds


@bare_kernel
def choose_lanes(
    shard: Shard, model: Parameters, work: Work, own: np.ndarray, begin: int, end: int
) -> int:
    """Fill `lane_of` and `label_of` for the node-times from `begin` to `end`. Returns the lanes."""
    _, _, snapshot_of, tie_start, ties, weights = shard
    (born, ended, origin), table, partners = model.rates
    support, supported, label_of = work.support, work.supported, work.label_of
    ways, zero, used = table.shape[1], uint64(tie_start[begin]), 0
    for lane in range(LANES):
        if label_of[lane] < 0:
            break
        work.lane_of[label_of[lane]], label_of[lane] = LANES, -1
    # A label may trail in each snapshot by what a whole spell, or a cheap move, could make up.
    move = np.log(len(origin)) + max(-np.log(model.hazard), 0)
    margin = float32(max(_HOPELESS / max(end - begin, 1), _HOPELESS - move))

    # Among few groups, the background may be a label's closest tie, so no neighbour need favour it.
    if len(origin) < 8 and begin < end:
        for every in range(len(origin)):
            used = _admit(work, used, np.int32(every), _HELD)
        return _rounded(used)

    for place in range(begin, end):
        t, held, listed, ends = snapshot_of[place], np.int32(own[place] >> ODDS_BITS), 0, float32(0)
        for tie in range(uint64(tie_start[place]), uint64(tie_start[place + 1])):
            heard, way = work.heard[tie - zero], uint64(ties[tie] & INCOMING > 0)
            if heard >= 0:
                label, weight = uint64(heard >> ODDS_BITS), CONFIDENCE[uint64(heard & CERTAIN)]
                weight *= weights[tie] if len(weights) else float32(1)
                ends += weight
                gain = weight * table[uint64(origin[label] + t), way, LOG_RATIO]
                listed = _support(work, listed, label, gain)
                side = uint64(label * uint64(ways) + uint64(ways - 1) - way)
                for pair in range(partners.start[side], partners.start[side + uint64(1)]):
                    partner = uint64(partners.label[pair])
                    if born[partner] <= t < ended[partner]:
                        listed = _support(work, listed, partner, weight * partners.log_ratio[pair])
        bar = float32(-1e6)
        if held >= 0:
            used = _admit(work, used, held, _HELD)
            bar = support[held] + ends * table[origin[held] + t, 0, LOG_BACKGROUND] - margin
        for item in range(uint64(listed)):
            label = uint64(supported[item])
            lead = support[label] + ends * table[uint64(origin[label] + t), 0, LOG_BACKGROUND] - bar
            support[label] = 0
            if lead > 0:
                used = _admit(work, used, supported[item], float32(lead))
    return _rounded(used)


@bare_kernel
def _rounded(used: int) -> int:
    """With one more for all other labels. Many lanes are quicker in whole vectors."""
    return used + 1 if used < 4 else used // 8 * 8 + 8


@bare_kernel
def _support(work: Work, listed: int, label: uint64, gain: float32) -> int:
    work.supported[uint64(listed)] = label
    fresh = work.support[label] == 0
    work.support[label] += max(gain, float32(1e-6))
    return listed + fresh


@bare_kernel
def _admit(work: Work, used: int, label: int | np.int32, lead: float32) -> int:
    """Give a label a lane, if need be that of the label with the least lead."""
    lane: int = work.lane_of[label] + 0
    if lane < LANES:
        work.leads[lane] = max(work.leads[lane], lead)
        return used
    lane = used
    if used == LANES - 1:
        lane = 0
        for other in range(used):
            lane = other if work.leads[other] < work.leads[lane] else lane
        if work.leads[lane] >= lead:
            return used
        work.lane_of[work.label_of[lane]] = LANES
    work.lane_of[label], work.label_of[lane], work.leads[lane] = lane, label, lead
    return max(used, lane + 1)


@bare_kernel
def look_up(rates: Affinities, work: Work, t: int, lanes: int) -> None:
    """Copy the lanes' rates at snapshot t. The last lane may stand for all other labels."""
    (born, ended, origin), table, _ = rates
    step, ways = work.step, table.shape[1]
    for lane in range(uint64(lanes)):
        label = uint64(work.label_of[lane if work.label_of[lane] >= 0 else uint64(0)])
        when = min(max(t, born[label]), ended[label] - 1)
        cell, alive = uint64(origin[label] + when), float32(when == t and work.label_of[lane] >= 0)
        step[ALIVE, lane], step[SHARES, lane] = alive, alive * table[cell, 0, NODE_SHARE]
        step[BACKGROUNDS, lane] = table[cell, 0, BACKGROUND]
        step[LOG_BACKGROUNDS, lane] = table[cell, 0, LOG_BACKGROUND]
        if ways > 1:
            step[BACKGROUNDS + 1, lane] = table[cell, 1, BACKGROUND]
            step[LOG_BACKGROUNDS + 1, lane] = table[cell, 1, LOG_BACKGROUND]
    step[SHARES, lanes - 1] = max(float32(1) - row_sum(step, SHARES, lanes), float32(1e-9))
    step[ALIVE, lanes - 1] = 1
    for way in range(ways):  # labels that no tie supports do no better than chance
        step[BACKGROUNDS + way, lanes - 1] = min(step[BACKGROUNDS + way, lanes - 1], 1)
        step[LOG_BACKGROUNDS + way, lanes - 1] = min(step[LOG_BACKGROUNDS + way, lanes - 1], 0)
