"""The survival channel: which ties last, and where a mover's new ones go.

It gives a node-time one emission for having stayed and another for having moved. All groups share
its few rates, or they would come to sort nodes by activity.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from dynsbm_cli.blocks.model.beliefs import CERTAIN, CONFIDENCE, ODDS_BITS
from dynsbm_cli.blocks.model.rates import END_SHARE, OWN, Affinities
from dynsbm_cli.blocks.sweep.arithmetic import exp, log
from dynsbm_cli.blocks.sweep.arrays import LANES, Work
from dynsbm_cli.evaluate.logistic import logit
from dynsbm_cli.network.shards import LASTS, Shard
from dynsbm_cli.runtime.jit import bare_kernel

STAYED, MOVED, ARRIVED = range(3)  # the last had no tie in the snapshot before
ENDS, INSIDE, EXPECTED = range(3)
_ONE, _SLIGHT = float32(1), float32(1e-4)
_NEARLY_ALL = float32(0.9999)  # so that rounding leaves no chance below 0


class SurvivalCounts(NamedTuple):
    fates: np.ndarray  # moved × in the same group × lasted: ties of the snapshot before
    ends: np.ndarray  # the three states × the names above: this snapshot's
    upheavals: np.ndarray  # those who kept their label: how many behaved as movers do, and all


class Survival(NamedTuple):
    """What the kernels are given, work in and add to."""

    log_fates: np.ndarray  # as `fates`: the chance of each, over that for any tie
    tilts: np.ndarray  # for each state: the log-odds that a tie is inside, over the affinities' or,
    # for movers, over chance
    upheaval: float32  # the chance that one who stays behaves as a mover, as after a holiday
    evidence: np.ndarray  # steps × moved × LANES + 1
    counts: SurvivalCounts


def no_survival_counts() -> SurvivalCounts:
    return SurvivalCounts(np.zeros((2, 2, 2)), np.zeros((3, 3)), np.zeros(2))


def survival_of(counts: SurvivalCounts, steps: int) -> Survival:
    """The M step, with scratch for a chain of so many steps."""
    usual = (counts.fates.sum((0, 1)) + 1) / (counts.fates.sum() + 2)
    chances = (counts.fates + 2 * usual) / (counts.fates.sum(2, keepdims=True) + 2)
    ends = counts.ends[:, ENDS]
    tilts = logit(counts.ends[:, INSIDE], ends) - logit(counts.ends[:, EXPECTED], ends)
    upheaval = float32((counts.upheavals[0] + 0.01) / (counts.upheavals[1] + 1))
    evidence = np.zeros((steps, 2, LANES + 1), float32)
    tables = np.log(chances / usual).astype(float32), tilts.astype(float32)
    return Survival(*tables, upheaval, evidence, no_survival_counts())


@bare_kernel
def weigh_survival(
    shard: Shard,
    rates: Affinities,
    work: Work,
    survival: Survival,
    held: int,
    place: int,
    s: int,
    zero: int,
    lanes: int,
) -> float32:
    """Multiply step s of the chain by this channel, and return the log of the factor taken out.

    `held` is the node's label one snapshot earlier, or -1 if it had no tie then.
    """
    log_fates, tilts, upheaval, evidence, _ = survival
    evidence[s] = 0
    ends = float32(0)
    for tie in range(shard.tie_start[place], shard.tie_start[place + 1]):
        weight, label = _revealed(shard, work, tie, zero)
        ends += weight
        evidence[s, MOVED, work.lane_of[label]] += weight
    for lane in range(lanes):
        inside = evidence[s, MOVED, lane]
        share, chance = _inside_shares(rates, work.label_of[lane], shard.snapshot_of[place])
        for moved in (STAYED, MOVED):
            tilt = tilts[moved if held >= 0 else ARRIVED]
            if moved and held >= 0:  # the affinities are mostly those of stayers' new ties
                tilt += log(chance / (_ONE - chance) * (_ONE - share) / share)
            evidence[s, moved, lane] = inside * tilt - ends * log(1 + share * (exp(tilt) - 1))

    if_stayed = if_moved = float32(0)
    for tie in range(
        shard.tie_start[place - 1] if held >= 0 else 0, shard.tie_start[place] * (held >= 0)
    ):
        heard, lasted = work.heard[tie - zero], np.int64(shard.ties[tie] & LASTS > 0)
        if heard >= 0:
            label, c = heard >> ODDS_BITS, CONFIDENCE[heard & CERTAIN]
            apart, together = log_fates[STAYED, 0, lasted], log_fates[STAYED, 1, lasted]
            if_stayed += c * apart
            if_moved += c * log_fates[MOVED, np.int64(label == held), lasted]
            evidence[s, STAYED, work.lane_of[label]] += c * (together - apart)
    peak = float32(-1e30)
    for lane in range(lanes):
        evidence[s, STAYED, lane] += if_stayed
        evidence[s, MOVED, lane] += if_moved
        peak = max(peak, evidence[s, STAYED, lane], evidence[s, MOVED, lane])
    for lane in range(lanes):
        # One who draws the same label again has stayed, so that draw changes its emission.
        calm = exp(max(evidence[s, STAYED, lane] - peak, float32(-30)))
        upset = exp(max(evidence[s, MOVED, lane] - peak, float32(-30)))
        kept = (work.staying[s, lane] + work.moving[s, lane]) * (calm + upheaval * (upset - calm))
        work.moving[s, lane] *= upset
        work.staying[s, lane] = kept - _NEARLY_ALL * work.moving[s, lane]
    return peak


@bare_kernel
def tally_survival(
    shard: Shard,
    rates: Affinities,
    work: Work,
    survival: Survival,
    own: int,
    held: int,
    moved: float32,
    place: int,
    s: int,
    zero: int,
) -> float:
    """Count a node-time, given its chance of having `moved`. Returns its evidence for `own`."""
    fates, ends, upheavals = survival.counts
    share, chance = _inside_shares(rates, own, shard.snapshot_of[place])
    evidence, lane = survival.evidence, work.lane_of[own]
    if held >= 0:
        odds = survival.upheaval * exp(evidence[s, MOVED, lane] - evidence[s, STAYED, lane])
        upset = (float32(1) - moved) * odds / (odds + float32(1) - survival.upheaval)
        upheavals[0] += upset
        upheavals[1] += 1 - moved
        moved += upset
    chances = (1 - moved, 0 + moved) if held >= 0 else (0 * moved, 1 + 0 * moved)
    for tie in range(shard.tie_start[place], shard.tie_start[place + 1]):
        weight, label = _revealed(shard, work, tie, zero)
        for state in (STAYED, MOVED):
            row = state if held >= 0 else ARRIVED
            ends[row, ENDS] += chances[state] * weight
            ends[row, INSIDE] += chances[state] * weight * (label == own)
            ends[row, EXPECTED] += chances[state] * weight * (chance if row == MOVED else share)
    for tie in range(
        shard.tie_start[place - 1] if held >= 0 else 0, shard.tie_start[place] * (held >= 0)
    ):
        heard, lasted = work.heard[tie - zero], np.int64(shard.ties[tie] & LASTS > 0)
        for state in (STAYED, MOVED):
            together = np.int64(heard >> ODDS_BITS == held)
            fates[state, together, lasted] += chances[state] * CONFIDENCE[heard & CERTAIN]
    return chances[STAYED] * evidence[s, STAYED, lane] + chances[MOVED] * evidence[s, MOVED, lane]


@bare_kernel
def _revealed(shard: Shard, work: Work, tie: int, zero: int) -> tuple[float32, int]:
    heard = work.heard[tie - zero]
    weight = shard.weights[tie] if len(shard.weights) else float32(1)
    return weight * CONFIDENCE[heard & CERTAIN] * float32(heard >= 0), heard >> ODDS_BITS


@bare_kernel
def _inside_shares(rates: Affinities, label: int, t: int) -> tuple[float32, float32]:
    """The share of a group's ties that stay inside: as fitted, and by chance."""
    (born, ended, origin), table, _ = rates
    if label < 0 or not born[label] <= t < ended[label]:
        return _SLIGHT, _SLIGHT
    chance = max(table[origin[label] + t, 0, END_SHARE], _SLIGHT)
    return min(max(table[origin[label] + t, 0, OWN] * chance, _SLIGHT), _NEARLY_ALL), chance
