"""Stage 2 for one cluster: the coefficients of each process, or the reason why there are none."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm.cmle import DEGENERATE, fit_cmle
from dynsbm_cli.thergm.ergm.cmple import EXACT_CELLS, ROUGH_PAIRS, bootstrap, designs_of, fit_cmple
from dynsbm_cli.thergm.ergm.logistic import (
    SEPARATED,
    Design,
    Estimates,
    fit_logistic,
    joined,
    logit,
    stack,
)
from dynsbm_cli.thergm.ergm.sampler import Limits, Runaway, State
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.statistics import EDGES
from dynsbm_cli.thergm.ergm.transitions import Transition

LEAST_MEMBERS = 4
TOO_SMALL = f"too small: fewer than {LEAST_MEMBERS} members remain from any step to the next"


def fit_cluster(
    processes: tuple[Process, ...], method: str, seed: int, job: tuple[int, list[Transition]]
) -> Estimates:
    """`method` is `cmle` or `cmple`, and `job` a cluster's number and transitions."""
    cluster, transitions = job
    return joined(
        [
            _fit_process(process, transitions, method, generator(seed, "tergm", cluster, index))
            for index, process in enumerate(processes)
        ]
    )


def _fit_process(
    process: Process, transitions: list[Transition], method: str, rng: np.random.Generator
) -> Estimates:
    states = [State.of(process, step) for step in transitions if len(step.pairs)]
    safe = _plain_rates(process, states)
    if reason := _obstacle(process, states):
        return Estimates.failed(safe, reason)
    exact = method == "cmple" or not process.dependent.any()
    most_pairs = EXACT_CELLS // len(process.columns) if exact else ROUGH_PAIRS
    designs = designs_of(states, most_pairs, rng)
    fit = fit_cmple(states, designs, most_pairs)
    if not fit.ok.any():
        return replace(fit, values=safe)
    if not (process.dependent & (fit.values != 0)).any():
        return fit  # the pairs are independent, so the pseudo-likelihood is the likelihood
    if method == "cmle":
        safe = _independent_fit(process, stack(designs), safe)
        return fit_cmle(states, fit, safe, _most_ties(states), rng)
    try:
        return bootstrap(states, fit, Limits(_most_ties(states), 1e10), rng)
    except Runaway:
        return Estimates.failed(safe, DEGENERATE)


def _counts(states: list[State]) -> tuple[int, int, int, int]:
    """Ties formed, pairs that could form one, ties kept, and ties that could be kept."""
    formed = sum(len(state.formed) for state in states)
    kept = sum(len(state.tied) for state in states) - formed
    old = sum(len(state.before) * state.process.old for state in states)
    return formed, sum(state.untied for state in states), kept, old


def _obstacle(process: Process, states: list[State]) -> str | None:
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


def _plain_rates(process: Process, states: list[State]) -> np.ndarray:
    """Coefficients that give all pairs the cluster's plain rates, through `edges` alone."""
    formed, untied, kept, old = _counts(states)
    forming, lasting = logit(formed, max(untied, 2 * LEAST_MEMBERS**2)), logit(kept, old)
    rates = {"form": forming, "persist": lasting, "cross": logit(formed + kept, untied + old + 1)}
    if any(column.part == "change" and column.kind == EDGES for column in process.columns):
        rates |= {"cross": (forming + lasting) / 2, "change": (forming - lasting) / 2}
    return np.array([rates[c.part] if c.kind == EDGES else 0.0 for c in process.columns])


def _independent_fit(process: Process, design: Design, plain: np.ndarray) -> np.ndarray:
    """The best coefficients that leave pairs independent, which never degenerate."""
    fit = fit_logistic(design._replace(rows=design.rows * ~process.dependent))
    return plain if SEPARATED in fit.status else fit.values


def _most_ties(states: list[State]) -> int:
    """No model that fits forms several times more ties than were ever seen to form."""
    formed, untied, _, _ = _counts(states)
    expected = [formed / max(untied, 1) * state.untied for state in states]
    return int(4 * max(*expected, *(len(state.formed) for state in states))) + 200
