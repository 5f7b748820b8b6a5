"""Each step's pairs as rows of change statistics, for a logistic regression."""

from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.pairs import among, sample_below, without
from dynsbm_cli.thergm.ergm.sampler import Configuration
from dynsbm_cli.thergm.ergm.statistics import SILENT

EXACT_CELLS = 20_000_000  # up to so many pairs × steps × coefficients, no pair is left out
ROUGH_PAIRS = 20_000  # enough for a start, or for one bootstrap replicate
_UNTIED_PER_TIE = 8


def exact_pairs(states: list[Configuration]) -> int:
    return EXACT_CELLS // max(len(states[0].process.columns), 1)


def designs_of(
    states: list[Configuration], most_pairs: int, rng: np.random.Generator
) -> list[Binomials]:
    """Beyond `most_pairs`, a sample stands for the untied pairs."""
    jobs = list(zip(states, rng.spawn(len(states)), strict=True))
    share = 0 if states[0].process.uniform else sampled_share(states, most_pairs)
    return list(map_tasks(partial(_design, share), jobs, local=True))


def sampled_share(states: list[Configuration], most_pairs: int) -> float:
    """The share of untied pairs that are looked at, or 1 where a few tell all."""
    if states[0].process.uniform:
        return 1
    wanted = max(most_pairs, _UNTIED_PER_TIE * sum(len(state.formed) for state in states))
    return min(wanted / max(sum(state.untied for state in states), 1), 1)


def _design(share: float, job: tuple[Configuration, np.random.Generator]) -> Binomials:
    """Pairs are left out if nobody saw them, or if a constraint settles them."""
    state, rng = job
    process, unseen = state.process, state.transition.unobserved
    ties = without(without(state.tied, state.transition.given), unseen)
    chosen, weights = [ties], [np.zeros(len(ties))]
    for size, listed, numbers, old, slots, (count,) in state.strata(0):
        if not size:
            continue
        wanted = size if old else int(share * size) + _UNTIED_PER_TIE * (count + 30)
        picked = without(sample_below(size, wanted, rng), slots[:count])
        picked = without(numbers[picked] if listed else without(picked, numbers), unseen)
        hidden = among(without(unseen, state.tied), numbers) == listed
        untied = size - count - (0 if listed else len(numbers)) - hidden.sum()
        chosen.append(picked)
        weights.append(np.full(len(picked), untied / max(len(picked), 1)))
    pairs = np.concatenate(chosen)
    order = np.argsort(pairs, kind="stable")
    rows, tied = state.change_statistics(pairs[order]), 1.0 * (order < len(ties))
    settled = rows[:, process.constraints] != 0
    if (clash := (tied @ settled > 0) & (process.kinds[process.constraints] != SILENT)).any():
        column = process.columns[np.flatnonzero(process.constraints)[clash.argmax()]]
        raise InputError(
            f"The edge list has ties that {column.name} rules out; remove those ties, or allow "
            "their pairs."
        )
    kept = ~settled.any(1)
    return _merged(rows[kept], tied[kept], np.concatenate(weights)[order][kept])


def _merged(rows: np.ndarray, tied: np.ndarray, untied: np.ndarray) -> Binomials:
    """With each distinct row once."""
    if not len(rows):
        return Binomials(rows, tied, untied)
    scales = np.array([np.abs(column).max(initial=1e-300) for column in rows.T])
    keys = rows @ (np.cos(np.arange(1, len(scales) + 1)) / scales)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    tied, untied = (np.add.reduceat(counts[order], starts) for counts in (tied, untied))
    return Binomials(rows[order[starts]], tied, untied)


def stack(designs: list[Binomials], free: np.ndarray, given: np.ndarray) -> Binomials:
    """One regression on the `free` columns. `given` holds coefficients that add to theirs, for all
    steps or for each."""
    steps = zip(designs, np.broadcast_to(given, (len(designs), len(free))), strict=True)
    rows = np.vstack([np.column_stack([one.rows[:, free], one.rows @ own]) for one, own in steps])
    tied, untied = (np.concatenate([one[at] for one in designs]) for at in (1, 2))
    rows, tied, untied, _ = _merged(rows, tied, untied)
    return Binomials(rows[:, :-1], tied, untied, rows[:, -1])
