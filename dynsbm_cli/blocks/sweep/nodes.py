"""One shard's part of a sweep. For each node: weigh its ties, smooth its chain, and tally it."""

import numpy as np

from dynsbm_cli.blocks.model import LOG_LIKELIHOOD, Model, Tally
from dynsbm_cli.blocks.sweep.arrays import Findings, Setting, Work
from dynsbm_cli.blocks.sweep.chain import forward_backward
from dynsbm_cli.blocks.sweep.evidence import add_evidence, hear_ties, link_visits
from dynsbm_cli.blocks.sweep.tally import choose_labels, tally_habits, tally_ties
from dynsbm_cli.network.shards import Shard
from dynsbm_cli.runtime.jit import bare_kernel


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
        while begin < end and shard.snapshot_of[begin] < setting.first:
            begin += 1
        while begin < end and shard.snapshot_of[end - 1] >= setting.last:
            end -= 1
        if begin == end:
            continue
        before = labels[0, shard.first_node + node] if lead else -1
        after = labels[lead + R, shard.first_node + node] if lead + R < len(labels) else -1
        informed = hear_ties(shard, setting, labels, model, work, begin, end, before)
        if not setting.hold:
            if not informed and max(before, after, found.labels[0, node]) < 0:
                continue
            add_evidence(shard, work, begin, end)
            steps, peaks = link_visits(shard, setting, model, work, begin, end, before, after)
            smoothed = forward_backward(
                work.staying, work.moving, steps, work.posterior, work.spare
            )
            tally.sums[LOG_LIKELIHOOD] += peaks + smoothed
            choose_labels(shard, setting, model, work, found, tally, node, begin, end, before)
            tally_habits(shard, setting, model, work, found, tally, node, begin, end)
        tally_ties(shard, setting, work, found, tally, node, begin, end)
