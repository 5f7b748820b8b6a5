"""Stage 2 for one cluster: the coefficients of each process, or the reason why there are none."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials, logit
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm import design
from dynsbm_cli.thergm.ergm.cmle import DEGENERATE, fit_cmle
from dynsbm_cli.thergm.ergm.cmple import fit_cmple, with_dependence, with_levels
from dynsbm_cli.thergm.ergm.estimates import FIXED, SEPARATED, Estimates, joined, regress
from dynsbm_cli.thergm.ergm.likelihood import NOTHING_TO_EXPLAIN, Likelihood, log_likelihood
from dynsbm_cli.thergm.ergm.sampler import Configuration, Limits, Runaway, decided, silent_degrees
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.swings import Maximum
from dynsbm_cli.thergm.ergm.transitions import Transition

LEAST_MEMBERS = 4
TOO_SMALL = f"too small: fewer than {LEAST_MEMBERS} members remain from any step to the next"
ONLY_TIES = "no data: each tie is all that shows a node to be there; list the nodes in --nodes"

_NEGLIGIBLE = 0.1  # a bias, in standard errors


@dataclass(frozen=True)
class Estimator:
    method: str  # "cmle" or "cmple"
    as_statnet: bool  # estimates are those of one `edges` for all steps, even where volume swings
    seed: int


@dataclass(frozen=True)
class ClusterFit:
    estimates: Estimates
    periods: np.ndarray  # of the steps that it has
    levels: np.ndarray  # steps × columns: what each adds to the estimates
    swings: np.ndarray  # for each column, the standard deviation of levels that clearly differ
    influences: np.ndarray  # steps × columns: how far each step pulls the estimates
    likelihood: Likelihood
    tapered: bool


def fit_cluster(
    processes: tuple[Process, ...], estimator: Estimator, job: tuple[int, list[Transition]]
) -> ClusterFit:
    """`job` is a cluster's number and transitions."""
    cluster, transitions = job
    fits = [
        _fit_process(
            process, transitions, estimator, generator(estimator.seed, "tergm", cluster, at)
        )
        for at, process in enumerate(processes)
    ]
    return ClusterFit(
        joined([fit.estimates for fit in fits]),
        fits[0].periods,
        np.hstack([fit.levels for fit in fits]),
        np.hstack([fit.swings for fit in fits]),
        np.hstack([fit.influences for fit in fits]),
        sum((fit.likelihood for fit in fits), NOTHING_TO_EXPLAIN),
        any(fit.tapered for fit in fits),
    )


def _fit_process(
    asked: Process, transitions: list[Transition], estimator: Estimator, rng: np.random.Generator
) -> ClusterFit:
    process = asked.without_silence() if _silence_matters(asked, transitions) else asked
    states = [Configuration.of(process, step) for step in transitions]
    safe, levels = _plain_rates(process, states), np.zeros((len(states), len(process.columns)))
    if reason := _obstacle(process, states):
        fit = widest = Maximum(Estimates.failed(safe, reason), levels)
        likelihood = NOTHING_TO_EXPLAIN
    else:
        fit, widest, likelihood = _estimate(states, safe, estimator, rng)
    count, swings, influences = len(asked.columns), np.zeros(len(safe)), np.zeros_like(levels)
    if widest.last:
        influences[:, widest.fitted] = widest.last.profiled.scores @ widest.last.covariance
    if widest.swings and (widest.swings.clear or widest.levels.any()):
        swings[widest.fitted] = np.sqrt(widest.swings.variances)
    estimates = replace(fit.estimates, spread=widest.estimates.spread).marked(~process.free, FIXED)
    periods = np.array([step.period for step in transitions], int)
    return ClusterFit(
        estimates.first(count),
        periods,
        fit.levels[:, :count],
        swings[:count],
        influences[:, :count],
        likelihood,
        fit.tapered,
    )


def _estimate(
    states: list[Configuration], safe: np.ndarray, estimator: Estimator, rng: np.random.Generator
) -> tuple[Maximum, Maximum, Likelihood]:
    """The fit that gives the estimates, the one that gives the intervals, and the likelihood."""
    process, ties = states[0].process, _most_ties(states)
    simulates = estimator.method == "cmle" and process.dependent.any()
    # A sample of pairs will do for a start, unless it missed the few that a term is about.
    for most_pairs in [design.ROUGH_PAIRS] * bool(simulates) + [design.exact_pairs(states)]:
        designs, share = (
            design.designs_of(states, most_pairs, rng),
            design.sampled_share(states, most_pairs),
        )
        steady = fit_cmple(process, designs, share)
        if share == 1 or steady.estimates.ok[process.free].all():
            break
    if not any(one.tied.any() for one in designs):
        steady = Maximum(Estimates.failed(safe, ONLY_TIES), steady.levels)
    if process.free.any() and not steady.estimates.ok.any():
        steady = replace(steady, estimates=replace(steady.estimates, values=safe))
        return steady, steady, Likelihood()

    starts = [steady]
    if steady.swings and steady.swings.clear:
        starts = [steady] * estimator.as_statnet + [with_levels(process, designs, steady)]
    finish = partial(_allow_for_dependence, states, designs, safe, estimator.method, rng)
    finished = list(map(finish, starts))
    finished = [one for one in finished if one.estimates.ok.any()] or finished
    fit, widest = finished[0], finished[-1]
    if (fit.estimates.ok > widest.estimates.ok).any():
        widest = fit
    failed = process.free.any() and not fit.estimates.ok.any()
    if failed or fit.tapered or (process.dependent.any() and not simulates):
        return fit, widest, Likelihood()
    return fit, widest, log_likelihood(states, fit, ties, rng)


def _allow_for_dependence(
    states: list[Configuration],
    designs: list[Binomials],
    safe: np.ndarray,
    method: str,
    rng: np.random.Generator,
    start: Maximum,
) -> Maximum:
    """From the regression to the fit asked for."""
    process, ties = states[0].process, _most_ties(states)
    if not (start.swings and (process.dependent & (start.estimates.values != 0)).any()):
        return start  # the pairs are independent, so the pseudo-likelihood is the likelihood
    if method == "cmle":
        return fit_cmle(states, start, _independent_fit(process, designs, safe), ties, rng)
    try:
        return with_dependence(states, start, Limits(ties, 1e10), rng)
    except Runaway:
        return Maximum(Estimates.failed(safe, DEGENERATE), np.zeros_like(start.levels))


def _silence_matters(process: Process, transitions: list[Transition]) -> bool:
    """Whether to condition on the attested members' having a tie. Ignoring that shifts the score of
    `edges` by about the number of those whose one tie is this process's."""
    sole = ties = pairs = 0
    for step in transitions:
        own = decided(process, step)
        sole += ((silent_degrees(process, step) >= 0) & (step.pairs.degrees(own) == 1)).sum()
        ties += len(own)
        pairs += process.old * len(step.before) + process.new * (len(step.pairs) - len(step.before))
    return sole > _NEGLIGIBLE * np.sqrt(ties * (1 - ties / max(pairs, 1)))


def _counts(states: list[Configuration]) -> tuple[int, int, int, int]:
    """Ties formed, pairs that could form one, ties kept, and ties that could be kept."""
    formed = sum(len(state.formed) for state in states)
    kept = sum(len(state.tied) for state in states) - formed
    old = sum(len(state.before) * state.process.old for state in states)
    return formed, sum(state.untied for state in states), kept, old


def _obstacle(process: Process, states: list[Configuration]) -> str | None:
    if max((state.pairs.n for state in states), default=0) < LEAST_MEMBERS:
        return TOO_SMALL
    formed, untied, kept, old = _counts(states)
    if not untied + old:
        return "complete: every pair was tied already" if process.new else "empty: no ties to keep"
    if not formed + kept:
        return "empty: no tie " + ("formed" if process.new else "lasted")
    if formed + kept == untied + old:
        return "complete: " + ("every pair became tied" if process.new else "every tie lasted")
    return None


def _plain_rates(process: Process, states: list[Configuration]) -> np.ndarray:
    """Coefficients that give all pairs the cluster's plain rates, through `edges` alone."""
    formed, untied, kept, old = _counts(states)
    forming, lasting = logit(formed, max(untied, 2 * LEAST_MEMBERS**2)), logit(kept, old)
    rates = {"form": forming, "persist": lasting, "cross": logit(formed + kept, untied + old + 1)}
    if any((column.part, column.name) == ("change", "edges") for column in process.columns):
        rates |= {"cross": (forming + lasting) / 2, "change": (forming - lasting) / 2}
    return process.offsets + [rates[c.part] if c.name == "edges" else 0 for c in process.columns]


def _independent_fit(process: Process, designs: list[Binomials], plain: np.ndarray) -> np.ndarray:
    """The best coefficients that leave pairs independent, which never degenerate."""
    free, values = process.free & ~process.dependent, process.offsets.copy()
    fit = regress(design.stack(designs, free, values))
    values[free] = fit.values
    return plain if SEPARATED in fit.status else values


def _most_ties(states: list[Configuration]) -> int:
    """No model that fits forms several times more ties than were ever seen to form."""
    formed, untied, _, _ = _counts(states)
    expected = [formed / max(untied, 1) * state.untied for state in states]
    return int(4 * max(*expected, *(len(state.formed) for state in states))) + 200
