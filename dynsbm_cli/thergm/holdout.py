"""Link prediction one step ahead, with both stages fitted again without the last snapshot."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.network import parts
from dynsbm_cli.network.covariates import Stays
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm.pairs import among, sample_below, without
from dynsbm_cli.thergm.fit import ThergmFit, ThergmOptions, fit_thergm
from dynsbm_cli.thergm.predict import score_pairs
from dynsbm_cli.thergm.step import Step, among_nodes

_UNTIED_PAIRS = 500_000  # beyond so many, a sample stands for them


def held_out_auc(
    network: Network, options: ThergmOptions, whole: ThergmFit, given: Grouping | None = None
) -> dict[str, float]:
    """The AUC of THERGM and of two plain rules. Empty if the panel is too short to tell."""
    last, population = max(whole.steps), whole.model.population
    if last < 2 or not network.tie_counts[:last].any():
        return {}
    if roster := network.roster:
        node, first, end = (column[roster.first < last] for column in roster)
        roster = Stays(node, first, np.minimum(end, last))
    earlier = replace(parts.until(network, last), roster=roster)
    fit = fit_thergm(earlier, options, given, population.dyads)
    known = fit.observed.snapshot(last - 1, silent=True)
    coming, period = whole.observed.snapshot(last, silent=True), whole.steps[last].period
    everyone = np.minimum(np.minimum(known.labels, coming.labels), 0)
    step = Step.to(everyone, known._replace(labels=everyone), population, 1, period)
    step = replace(step, after=among_nodes(np.array(coming[1:]), step.nodes)).with_gaps(
        fit.model.period
    )
    if not (transition := step.transitions().get(0)):
        return {}
    sample = sample_below(len(transition.pairs), _UNTIED_PAIRS, generator(options.seed, "held out"))
    untied = without(without(sample, transition.after), transition.unobserved)
    if not (len(transition.after) and len(untied)):
        return {}
    pairs = np.append(transition.after, untied)
    i, j = transition.nodes(pairs)
    scores = {
        "thergm": score_pairs(replace(fit.model, period=period - 1), known, i, j),
        "same_cluster": known.labels[i] == known.labels[j],
        "same_ties": among(pairs, transition.before),
    }
    return {name: auc(*np.split(score, [len(transition.after)])) for name, score in scores.items()}
