"""Causal impact: each event's verdicts, the placebo, the bands, and the shifts and drifts."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dynsbm_cli.impact.fitted import Paths, fit_paths
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.impact.series import Survey, survey
from dynsbm_cli.impact.verdicts import Verdicts, judge
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.memory import require_memory

Membership = Literal["before", "after", "current"]

_BYTES_PER_GRID, _BYTES_PER_SNAPSHOT = 4000, 120  # for each series of each fit


class Shift(NamedTuple):
    """A term of the impact model, on the log scale; one value for each series."""

    event: int
    term: str
    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray


@dataclass(frozen=True)
class Impact:
    plan: Plan
    membership: Membership
    verdicts: list[Verdicts]
    placebo: Verdicts | None
    bands: dict[str, np.ndarray]  # by model, 3 × T × series: each rate and its bounds
    shifts: list[Shift]

    @property
    def survey(self) -> Survey:
        """That of the bands and shifts."""
        return self.verdicts[0].survey


def assess(
    network: Network,
    grouping: Grouping,
    plan: Plan,
    membership: Membership | None = None,
) -> Impact:
    question, trials = plan.question, plan.trials
    membership = membership or default_membership(grouping)
    rates = grouping.K**2 / (1 if network.directed else 2)
    size = rates * (len(trials) + 2) * (_BYTES_PER_GRID + _BYTES_PER_SNAPSHOT * network.T)
    require_memory(
        size, f"Testing {rates:,.0f} block pairs", "use fewer blocks or a wider --window"
    )
    verdicts: list[Verdicts] = []
    for trial in trials:
        members = members_at(grouping, trial.first, membership)
        same = verdicts and members is None
        seen = verdicts[0].survey if same else survey(network, grouping, members)
        verdicts.append(judge(seen, trial, question, len(trials)))

    first = verdicts[0].survey
    placebo = judge(first, false, question) if (false := plan.placebo) else None
    terms = _terms(plan)
    paths = fit_paths(first.series.during(plan.usable), plan.design, np.array(list(terms.values())))
    # The picture keeps to one grouping, though each event is judged on its own.
    forecasts = [
        found.paths
        if found.survey is first
        else fit_paths(first.series.during(found.trial.before), found.trial.design)
        for found in verdicts
    ]
    count = len(first.series)
    bands = {
        "impact": paths.band(question.alpha),
        "counterfactual": stitch(
            [part.band(question.alpha)[..., :count] for part in forecasts], plan
        ),
    }
    shifts = [_shift(paths, n, *key, question.alpha) for n, key in enumerate(terms)]
    return Impact(plan, membership, verdicts, placebo, bands, shifts)


def default_membership(grouping: Grouping) -> Membership:
    return "current" if grouping.fitted else "before"


def members_at(grouping: Grouping, event: int, membership: Membership) -> np.ndarray | None:
    """Everyone's label just before the event or from it on; None if no label changes."""
    labels = grouping.labels
    if membership == "current":
        return None
    held = labels[event - 1 if membership == "before" else event]
    for row in (*labels[:event][::-1], *labels[event:]):
        held = np.where(held < 0, row, held)  # those with no label then take their nearest
    members = np.where(labels < 0, labels, held)
    return None if np.array_equal(members, labels) else members


def stitch(counterfactuals: list[np.ndarray], plan: Plan) -> np.ndarray:
    """One path (… × T × series) that follows each event's counterfactual from that event on."""
    path = counterfactuals[0].copy()
    for first, later in zip(plan.question.events[1:], counterfactuals[1:], strict=True):
        path[..., first:, :] = later[..., first:, :]
    return path


def _terms(plan: Plan) -> dict[tuple[int, str], np.ndarray]:
    """Each reported term as weights on the impact model's coefficients."""
    readings, terms = plan.design.readings, {}
    for event in plan.question.events:
        if ("level", event) in readings:
            terms[event, "level_shift"] = readings["level", event]
        if ("drift", event) in readings:
            terms[event, "drift_before"] = plan.design.drift_before(event)
            terms[event, "drift_after"] = terms[event, "drift_before"] + readings["drift", event]
            terms[event, "drift_change"] = readings["drift", event]
    return terms


def _shift(paths: Paths, reading: int, event: int, term: str, alpha: float) -> Shift:
    values = np.full((4, len(paths.ceiling)), np.nan)
    for lot, posterior in paths.lots:
        mixture = posterior.mixture(*(array[..., reading] for array in posterior.readings))
        values[:, lot] = mixture.mean, *mixture.interval(alpha), mixture.p_value()
    return Shift(event, term, *values)
