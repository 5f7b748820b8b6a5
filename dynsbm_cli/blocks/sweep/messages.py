"""Belief propagation along ties.

A neighbour's belief is read as: with confidence c its label is revealed, and otherwise it is
anyone. Its message to label k is 1 - c + c · affinity(k, its label), raised to the tie's weight.
"""

import numpy as np
from numpy import float32, uint64

from dynsbm_cli.blocks.model.beliefs import CERTAIN, CONFIDENCE, ODDS_BITS
from dynsbm_cli.blocks.model.rates import (
    BACKGROUND,
    END_SHARE,
    LOG_OPENNESS,
    LOG_RATIO,
    NODE_SHARE,
    OPENNESS,
    OWN,
    Affinities,
    Partners,
)
from dynsbm_cli.blocks.sweep.arithmetic import exp, log
from dynsbm_cli.blocks.sweep.arrays import (
    AFFINITIES,
    BACKGROUNDS,
    LOG_BACKGROUNDS,
    SURE,
    Findings,
    Work,
)
from dynsbm_cli.blocks.sweep.chain import row_sum
from dynsbm_cli.network.shards import INCOMING, Shard
from dynsbm_cli.runtime.jit import bare_kernel

_ONE = float32(1)


@bare_kernel
def hear(
    shard: Shard,
    rates: Affinities,
    work: Work,
    belief: int,
    place: int,
    s: int,
    zero: uint64,
    lanes: int,
) -> None:
    """Fill step s of `evidence` from the ties of a node-time, which so far had `belief`."""
    _, _, snapshot_of, tie_start, ties, weights = shard
    (_, _, origin), table, partners = rates
    evidence, step, t, ways = work.evidence, work.step, snapshot_of[place], table.shape[1]
    for lane in range(lanes):
        evidence[s, lane] = 0
    ends = incoming = common = float32(0)
    for tie in range(uint64(tie_start[place]), uint64(tie_start[place + 1])):
        heard, way = work.heard[tie - zero], uint64(ties[tie] & INCOMING > 0)
        if heard < 0:
            continue
        label, weight = heard >> ODDS_BITS, weights[tie] if len(weights) else _ONE
        if heard & CERTAIN >= SURE:  # only the labels that favour this one differ from background
            lane, side = work.lane_of[uint64(label)], uint64(label * ways + ways - 1) - way
            ends, incoming = ends + weight, incoming + weight * float32(way)
            cell = uint64(origin[uint64(label)] + t)
            common += weight * table[cell, way, LOG_OPENNESS]
            evidence[s, lane] += weight * table[cell, way, LOG_RATIO]
            for pair in range(partners.start[side], partners.start[side + uint64(1)]):
                lane = work.lane_of[uint64(partners.label[pair])]
                evidence[s, lane] += weight * partners.log_ratio[pair]
            continue

        _affinities(rates, work, label, t, way, lanes)
        c, share = CONFIDENCE[heard & CERTAIN], table[uint64(origin[label] + t), way, END_SHARE]
        if (
            belief >= 0 and work.lane_of[belief >> ODDS_BITS] < lanes
        ):  # each end's belief holds the other's message: take them out in turn
            own = belief >> ODDS_BITS
            affinity = step[AFFINITIES, work.lane_of[own]]
            own_share = table[uint64(origin[own] + t), uint64(ways - 1) - way, END_SHARE]
            own_c = _cavity(CONFIDENCE[belief & CERTAIN], own_share, c, affinity, weight)
            c = _cavity(c, share, own_c, affinity, weight)
        work.revealed[tie - zero] = c
        for other in range(lanes):
            evidence[s, other] += weight * log(_ONE - c + c * step[AFFINITIES, other])
    for lane in range(lanes):
        out, back = step[LOG_BACKGROUNDS, lane], step[LOG_BACKGROUNDS + 1, lane]
        evidence[s, lane] += common + (ends - incoming) * out + incoming * back


@bare_kernel
def _affinities(rates: Affinities, work: Work, label: int, t: int, way: uint64, lanes: int) -> None:
    """Each lane's affinity with a neighbour's label."""
    (_, _, origin), table, partners = rates
    step, ways, cell = work.step, table.shape[1], uint64(origin[uint64(label)] + t)
    openness = table[cell, way, OPENNESS]
    for lane in range(lanes):
        step[AFFINITIES, lane] = step[way + uint64(BACKGROUNDS), lane] * openness
    step[AFFINITIES, work.lane_of[uint64(label)]] = table[cell, way, OWN]
    side = uint64(label * ways + ways - 1) - way
    for pair in range(partners.start[side], partners.start[side + uint64(1)]):
        step[AFFINITIES, work.lane_of[uint64(partners.label[pair])]] *= partners.ratio[pair]


@bare_kernel
def _cavity(
    c: float32, share: float32, other_c: float32, affinity: float32, weight: float32
) -> float32:
    """The confidence in a label of that share, with the other end's message taken out."""
    message = max(_ONE + other_c * (affinity - _ONE), float32(1e-6))
    to_rest = max((_ONE - share * message) / (_ONE - share), float32(1e-3))
    odds = message / to_rest if weight == _ONE else exp(weight * log(message / to_rest))
    p = c + (_ONE - c) * share
    return max((p / (p + (_ONE - p) * odds) - share) / (_ONE - share), -share)


@bare_kernel
def tally(
    shard: Shard,
    rates: Affinities,
    work: Work,
    found: Findings,
    place: int,
    s: int,
    zero: uint64,
    lanes: int,
) -> tuple[float32, float32, float32]:
    """Count a node-time's ties, as far as both ends' labels are revealed.

    Returns its ends of each way, and the sum of its ties' log Z, which both ends have counted.
    """
    _, _, snapshot_of, tie_start, ties, weights = shard
    (_, _, origin), table, partners = rates
    own, sure = found.beliefs[place] >> ODDS_BITS, found.beliefs[place] & CERTAIN >= SURE
    t, ways, step, own_lane = snapshot_of[place], table.shape[1], work.step, work.lane_of[own]
    cell = uint64(origin[own] + t)
    ends = incoming = log_z = seen = seen_in = inside = inside_in = float32(0)
    for tie in range(uint64(tie_start[place]), uint64(tie_start[place + 1])):
        heard, way = work.heard[tie - zero], uint64(ties[tie] & INCOMING > 0)
        if heard < 0:
            continue
        label, weight = heard >> ODDS_BITS, weights[tie] if len(weights) else _ONE
        ends, incoming = ends + weight, incoming + weight * float32(way)
        pair = _pair_of(partners, uint64(label * ways + ways - 1) - way, own)
        if not sure or heard & CERTAIN < SURE:
            affinity = table[cell, way, BACKGROUND] * table[origin[label] + t, way, OPENNESS]
            affinity *= partners.ratio[pair] if pair >= 0 else _ONE
            affinity = table[cell, way, OWN] if label == own else affinity
            both = c = work.revealed[tie - zero] if heard & CERTAIN < SURE else _ONE
            if not sure:  # dividing the posterior by the message leaves the cavity, over Z
                _affinities(rates, work, label, t, way, lanes)
                for lane in range(lanes):
                    message = log(_ONE - c + c * step[AFFINITIES, lane])
                    step[AFFINITIES, lane] = work.posterior[s, lane] * exp(-weight * message)
                total, prior = row_sum(step, AFFINITIES, lanes), table[cell, 0, NODE_SHARE]
                log_z -= log(total)
                both *= max((step[AFFINITIES, own_lane] / total - prior) / (_ONE - prior), -prior)
            weight *= both * affinity / max(_ONE - both + both * affinity, float32(0.1))
        seen, seen_in = seen + weight, seen_in + weight * float32(way)
        same = weight * float32(label == own)
        inside, inside_in = inside + same, inside_in + same * float32(way)
        if pair >= 0:
            found.pairs[pair] += weight
    for back in range(ways):
        found.revealed[cell, back] += seen_in if back else seen - seen_in
        found.counts.inside[cell, back] += inside_in if back else inside - inside_in
    return ends - incoming, incoming, work.evidence[s, own_lane] if sure else log_z


@bare_kernel
def _pair_of(partners: Partners, side: np.uint64, label: int) -> int:
    found = -1
    for pair in range(partners.start[side], partners.start[side + uint64(1)]):
        found = pair if partners.label[pair] == label else found
    return found
