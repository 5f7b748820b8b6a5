"""One event's verdict on every series: which can be tested, and what the tests say."""

from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.impact.effects import compare
from dynsbm_cli.impact.family import adjust
from dynsbm_cli.impact.fitted import Paths
from dynsbm_cli.impact.plan import Question, Trial
from dynsbm_cli.impact.series import PAIR, SWITCH_RATE, VOLUME, Series, Survey, volume_doubt
from dynsbm_cli.runtime.seeds import generator

OK, AT_EVENT, CONSTANT, LABELS_ONLY = "ok", "at_event", "constant", "labels_only"
TOO_FEW_TIES, TOO_FEW_MOVES = "too_few_ties", "too_few_moves"
NO_PAIRS, TOO_SHORT = "no_pairs", "too_short"

_UNSEEN_STEP, _UNSEEN_MOST = 0.1, 2.0  # variances of a walk that too few ties would hide
_FEWEST_SEEN = 4  # snapshots before the event, for any one series
_SUDDEN = (1, 3)  # the snapshots in which people may have moved at an event


@dataclass(frozen=True)
class Verdicts:
    """Arrays have one value for each series, NaN where it was not tested."""

    trial: Trial
    survey: Survey
    paths: Paths  # of the counterfactual
    status: np.ndarray
    observed: np.ndarray
    counterfactual: np.ndarray
    effect_bounds: np.ndarray  # 2 × series
    relative_bounds: np.ndarray  # 2 × series
    p_value: np.ndarray
    p_adjusted: np.ndarray
    significant: np.ndarray

    @property
    def relative(self) -> np.ndarray:
        ratio = self.observed / np.maximum(self.counterfactual, 1e-300)
        return np.where(self.status == CONSTANT, 0, ratio - 1)

    @property
    def headcount(self) -> np.ndarray:
        """K: the relative change in each block's active members, from just before the event."""
        active = self.survey.blocks.active
        after = active[self.trial.after]
        before = active[self.trial.before][-max(len(after), 7) :].mean(0)
        return after.mean(0) / np.where(before > 0, before, np.nan) - 1


def judge(survey: Survey, trial: Trial, question: Question, families: int = 1) -> Verdicts:
    """Alpha is shared out among `families` events."""
    before, after = _periods(survey, trial)
    status, doubt = _status(before, after), _doubt(before, after, survey.grouping.fitted)

    counterfactual, p_value, p_adjusted = np.full((3, len(status)), np.nan)
    effect, relative = np.full((2, 2, len(status)), np.nan)
    surprises, lots = np.zeros((trial.first, len(status))), []
    for lot in before.parts(~np.isin(status, [NO_PAIRS, TOO_SHORT])):
        found = compare(before.take(lot), after.take(lot), trial.design, question.alpha, doubt[lot])
        counterfactual[lot], p_value[lot] = found.counterfactual, found.p_value
        effect[:, lot], relative[:, lot] = found.effect_bounds, found.relative_bounds
        surprises[: len(found.posterior.surprises), lot] = found.posterior.surprises
        lots.append((lot, found.posterior))

    tested, constant = status == OK, status == CONSTANT
    rng = generator(question.seed, "family", trial.first)
    adjusted = adjust(p_value[tested], surprises[:, tested], question.draws, rng)
    p_adjusted[tested] = np.minimum(families * adjusted, 1)
    if survey.frozen and not (p_adjusted[before.measure == PAIR] < question.alpha).any():
        status[tested & (before.measure == SWITCH_RATE)] = LABELS_ONLY
    for values in (counterfactual, effect, relative, p_value, p_adjusted):
        values[..., status != OK] = np.nan
    counterfactual[constant], p_value[constant], p_adjusted[constant] = after.rate[constant], 1, 1
    effect[:, constant] = relative[:, constant] = 0

    significant, count = p_adjusted < question.alpha, len(survey.series)
    status[count:] = AT_EVENT
    # Of the switch rate's periods, the first that is significant is shown, or else the whole one.
    shown = np.append(np.arange(count - 1), count - 1 + significant[count - 1 :].argmax())
    results = status, after.rate, counterfactual, effect, relative, p_value, p_adjusted, significant
    paths = Paths(len(trial.before), before.ceiling, lots)
    return Verdicts(trial, survey, paths, *(values[..., shown] for values in results))


def _periods(survey: Survey, trial: Trial) -> tuple[Series, Series]:
    """The series before and after, and then the switch rate again, judged at the event alone.

    People move once and then stay, which a mean over a long period would dilute.
    """
    rest, moves = (survey.series.take(part) for part in (np.s_[:-1], np.s_[-1:]))
    calm = trial.before.copy()
    if survey.grouping.fitted:
        calm[trial.first - 1] = False  # a fit dates some of the event's moves a step early
    before = rest.during(trial.before) + moves.during(calm)
    after = survey.series.during(trial.after)
    for length in _SUDDEN:
        if length < trial.after.sum():
            before += moves.during(calm)
            after += moves.during(trial.after & (trial.after.cumsum() <= length))
    return before, after


def _status(before: Series, after: Series) -> np.ndarray:
    sums = {name: vars(before)[name] + vars(after)[name] for name in ("counts", "kept", "exposure")}
    both = replace(before, **sums)
    pair, seen = both.measure == PAIR, before.seen.sum(0)
    reasons = {
        NO_PAIRS: pair & ((seen == 0) | ~after.seen.any(0)),
        TOO_SHORT: (seen < _FEWEST_SEEN) | ~after.seen.any(0),
        TOO_FEW_TIES: both.scant & (pair | (both.measure == VOLUME)),
        CONSTANT: both.constant,
        TOO_FEW_MOVES: both.scant & (both.measure == SWITCH_RATE),
    }
    return np.select(list(reasons.values()), list(reasons), OK)


def _doubt(before: Series, after: Series, fitted: bool) -> np.ndarray:
    """Variance of each log ratio that the series' own past cannot show."""
    volume = before.measure == VOLUME
    following = volume_doubt(after.rate[volume] / np.maximum(before.rate[volume], 1e-300))
    snapshots = before.seen.sum(0) + after.seen.sum(0)
    unseen_walk = np.minimum(_UNSEEN_STEP * snapshots / 3, _UNSEEN_MOST)
    blurred = fitted & (before.measure == SWITCH_RATE)
    return following * ((before.scant | blurred) & ~volume) + unseen_walk * before.scant
