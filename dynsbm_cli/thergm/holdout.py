"""Link prediction one step ahead, with both stages fitted again without the last snapshot."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm.pairs import among, sample_below, without
from dynsbm_cli.thergm.ergm.transitions import Snapshot, snapshots_of, split_step
from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm, fitted_steps
from dynsbm_cli.thergm.predict import score_pairs

_UNTIED_PAIRS = 500_000  # beyond so many, a sample stands for them


def held_out_auc(
    network: Network, options: ThergmOptions, given: Grouping | None = None
) -> dict[str, float]:
    """The AUC of THERGM and of two plain rules. Empty if the panel is too short to tell."""
    last = int(fitted_steps(network)[-1])
    if last < 2 or not network.tie_counts[:last].any():
        return {}
    given = given and replace(given, labels=given.labels[:last])
    fit = fit_thergm(before(network, last), options, given)
    known = fit.snapshots[-1]
    coming = snapshots_of(network, np.zeros((network.T, network.N), np.int16))[last]
    (step,) = split_step(
        Snapshot(np.minimum(known.labels, 0), *known[1:]), coming, 1, network.directed
    )
    sample = sample_below(len(step.pairs), _UNTIED_PAIRS, generator(options.seed, "held out"))
    pairs = np.append(step.after, without(sample, step.after))
    if not 0 < len(step.after) < len(pairs):
        return {}
    i, j = step.nodes(pairs)
    scores = {
        "thergm": score_pairs(fit.model, known, i, j),
        "same_cluster": known.labels[i] == known.labels[j],
        "same_ties": among(pairs, step.before),
    }
    return {name: auc(*np.split(score, [len(step.after)])) for name, score in scores.items()}


def before(network: Network, T: int) -> Network:
    """The first T snapshots, with all the nodes."""
    ties, timeline = network.ties(), network.timeline
    early = Ties(*(column[ties.snapshot < T] for column in ties[:3]))
    timeline = replace(timeline, windows=timeline.windows[:T], status=timeline.status[:T])
    built = build_network([early], len(early.source), network.ids, timeline, network.directed)
    present = None if network.present is None else network.present[:T]
    return replace(built, present=present, attributes=network.attributes)
