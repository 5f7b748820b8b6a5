"""A THERGM fit in plain sentences, and its scalars for run.json."""

from collections import defaultdict
from typing import Any

import numpy as np

from dynsbm_cli.evaluate.logistic import expit
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.report.terminal import counted
from dynsbm_cli.thergm.ergm.estimates import FIXED, OK
from dynsbm_cli.thergm.fit import ThergmFit
lazy from dynsbm_cli.thergm.gof import Comparison

_MOST_PROBLEMS, _MOST_NAMED = 5, 2
_LEVEL = 0.05


def describe_fit(fit: ThergmFit, groups: GroupNames) -> list[str]:
    names = [groups[label] for label in fit.grouping.names.to_pylist()]
    lines = _groups(fit), _presence(fit), *_terms(fit, names), _swings(fit), _likelihood(fit)
    return [*filter(None, lines), *_problems(fit, names)]


def _groups(fit: ThergmFit) -> str:
    steps = counted(len(fit.steps), "step")
    if fit.model.K == 1:
        return f"One model for the whole network, fitted over {steps}."
    was, now = np.hstack([(step.was, step.labels) for step in fit.steps.values()])
    moving = ((was >= 0) & (was != now)).sum() / max((was >= 0).sum(), 1)
    sizes = np.bincount(now, minlength=fit.model.K) / len(fit.steps)
    return (
        f"{fit.model.K:,} groups of {sizes.min():,.0f} to {sizes.max():,.0f} members, fitted over "
        f"{steps}; {moving:.1%} of nodes change group at a step."
    )


def _presence(fit: ThergmFit) -> str | None:
    unlisted, labelled = fit.observed.unlisted, fit.model.population.labelled
    count = (unlisted if labelled is None else unlisted & labelled).sum()
    seen = np.mean([unlisted[step.nodes].sum() for step in fit.steps.values()])
    if count - seen < max(1, 0.005 * len(unlisted)):
        return None
    return (
        f"Nodes count only in snapshots where they have a tie, {seen:,.0f} of {count:,} on "
        "average; those that --nodes lists count throughout."
    )


def _terms(fit: ThergmFit, names: list[str]) -> list[str]:
    overall = fit.pooled.estimates if fit.pooled else fit.inside[0].estimates
    intervals, lines = overall.intervals(), []
    for column in np.flatnonzero(overall.ok):
        (part, term), value = fit.terms[column], overall.values[column]
        digits = f".{3 + (abs(value) >= 10)}g"
        low, high = intervals[:, column]
        text = f"{value:{digits}} (95% interval {low:{digits}} to {high:{digits}})"
        if abs((centre := overall.spread.centres[column]) - value) > overall.std_errors[column]:
            text += f", or {centre:{digits}} with a level for each step"
        if fit.pooled:
            text += _comparison(fit, int(column), names)
        if term == "edges" and [other for other, _ in fit.terms if other == part] == ["persist"]:
            text += f"; {expit(value):.0%} of ties last a step"
        lines.append(f"{part.capitalize()} {term}: {text}.")
    return lines


def _comparison(fit: ThergmFit, column: int, names: list[str]) -> str:
    assert fit.pooled
    own = [k for k, one in enumerate(fit.inside) if one.estimates.status[column] == OK]
    if len(own) == 1:
        return f" in {names[own[0]]} alone"
    if (p := fit.pooled.p_differ[column]) >= _LEVEL:
        return f" over {len(own):,} groups, with no clear difference between them"
    values = {k: fit.inside[k].estimates.values[column] for k in own}
    low, high = (
        f"{values[k]:.3g} in {names[k]}"
        for k in (pick(own, key=values.__getitem__) for pick in (min, max))
    )
    chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    return f" over {len(own):,} groups, which differ ({chance}), from {low} to {high}"


def _swings(fit: ThergmFit) -> str | None:
    swings = np.array([one.swings for one in fit.inside])
    found = [
        f"{np.median(own[own > 0]):.2g} in {' '.join(term)}"
        for term, own in zip(fit.terms, swings.T, strict=False)
        if own.any()
    ]
    if not found:
        return None
    where = f" in {counted(int(swings.any(1).sum()), 'group')}" if fit.model.K > 1 else ""
    fitted = any(one.levels.any() for one in fit.inside)
    return (
        f"Volume swings from step to step{where} (standard deviation {', '.join(found)}); "
        f"the {'estimates and ' * fitted}intervals allow for that."
    )


def _likelihood(fit: ThergmFit) -> str | None:
    own = fit.likelihood
    if tapered := sum(one.tapered for one in fit.inside):
        where = f" in {counted(tapered, 'group')}" * (fit.model.K > 1)
        return (
            f"Simulations drifted between sparse and dense networks{where}, so the fit is tapered "
            "towards each step's number of ties, and has no likelihood."
        )
    if np.isnan(own.log) or not own.pairs:
        return None
    noise = f" (Monte Carlo error {own.mc_error:.2g}, and twice that in AIC and BIC)"
    return (
        f"Log-likelihood {own.log:,.1f}, AIC {own.aic:,.1f}, BIC {own.bic:,.1f}"
        f"{noise if own.mc_error else ''}."
    )


def _problems(fit: ThergmFit, names: list[str]) -> list[str]:
    reasons = defaultdict(list)
    for name, one in zip(names, fit.inside, strict=True):
        statuses = one.estimates.status
        for status in dict.fromkeys(own for own in statuses if own not in (OK, FIXED)):
            failed = (" ".join(fit.terms[at]) for at, own in enumerate(statuses) if own == status)
            reasons[", ".join(failed), status].append(name)
    lines = []
    for (terms, status), groups in sorted(reasons.items(), key=lambda item: -len(item[1])):
        where = counted(len(groups), "group") if len(groups) > _MOST_NAMED else " and ".join(groups)
        lines.append(f"No estimate of {terms}{f' in {where}' * (fit.model.K > 1)} ({status}).")
    more = ["The status column of coefficients.parquet has further reasons."]
    return lines[:_MOST_PROBLEMS] + more * (len(lines) > _MOST_PROBLEMS)


def describe_checks(comparisons: list[Comparison], aucs: dict[str, float]) -> list[str]:
    lines = [
        f"Misfit of {statistic.replace('_', ' ')} (total variation): "
        + ", ".join(f"{model} {distance:.3f}" for model, distance in by_model.items())
        + "."
        for statistic, by_model in misfits(comparisons).items()
    ]
    if not any(comparison.model == "thergm" for comparison in comparisons):
        lines.append("THERGM has no goodness of fit: its simulated networks fill up with ties.")
    if not aucs:
        return [*lines, "No AUC: it needs three whole snapshots, and ties in the last."]
    return [
        *lines,
        f"AUC on the held-out last snapshot: {aucs['thergm']:.3f}, against "
        f"{aucs['same_cluster']:.3f} for sharing a group and {aucs['same_ties']:.3f} for the "
        "same ties as before.",
    ]


def misfits(comparisons: list[Comparison]) -> dict[str, dict[str, float]]:
    distances: dict[str, dict[str, float]] = {}
    for comparison in comparisons:
        distances.setdefault(comparison.statistic, {})[comparison.model] = comparison.distance
    return distances


def fitted_scalars(fit: ThergmFit) -> dict[str, Any]:
    likelihood = fit.likelihood
    scalars: dict[str, Any] = {
        "steps": len(fit.steps),
        "clusters_with_all_estimates": sum(
            {*one.estimates.status} <= {OK, FIXED} for one in fit.inside
        ),
        "log_likelihood": likelihood.log,
        **{name: getattr(likelihood, name) for name in ("mc_error", "aic", "bic")},
    }
    if latent := fit.found.latent:
        space = latent.space
        scalars["latent"] = {
            "lambda": space.pull,
            "effects": space.effects,
            "sigma": space.spreads**0.5,
        }
    return scalars
