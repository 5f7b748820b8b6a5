"""From a network, its groups and a plan to the verdicts on each event."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.paths.pairs import PairCounts
from dynsbm_cli.impact.bands import Bands, fit_bands
from dynsbm_cli.impact.family import LABELS_ONLY, run_tests
from dynsbm_cli.impact.measures import SWITCH_RATE, held_grouping, measure
from dynsbm_cli.impact.plan import Event, Plan
from dynsbm_cli.impact.verdicts import Verdicts, judge
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network


@dataclass(frozen=True, eq=False)
class Impact:
    grouping: Grouping  # that the pairs refer to
    counts: PairCounts
    named: np.ndarray  # pairs
    verdicts: list[Verdicts]
    placebo: Verdicts | None
    bands: Bands


def assess(network: Network, grouping: Grouping, plan: Plan, named: np.ndarray) -> Impact:
    """`named` is 2 × pairs: the groups of the pairs that were named in advance."""
    question = plan.question
    held = held_grouping(grouping, plan)
    measures = measure(network, grouping, held, plan.calendar)
    counts = measures.rates.counts
    pairs = counts.find(*(named if network.directed else np.sort(named, axis=0)))
    pairs = pairs[pairs >= 0]

    def verdicts(event: Event, events: int) -> Verdicts:
        family = run_tests(measures, event, grouping.fitted, question.alpha)
        found = judge(event, family, pairs, question.alpha, events)
        if held is grouping or found.significant[found.pair >= 0].any():
            return found
        # A redrawn chart is no effect, unless ties changed too.
        family = [
            tests.withdrawn(LABELS_ONLY) if tests.measure == SWITCH_RATE else tests
            for tests in family
        ]
        return judge(event, family, pairs, question.alpha, events)

    real = [verdicts(event, len(question.events)) for event in plan.events]
    placebo = verdicts(false, 1) if (false := plan.placebo) else None
    return Impact(held, counts, pairs, real, placebo, fit_bands(measures.rates, plan))
