"""A THERGM fit in plain sentences, and its scalars for run.json."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from dynsbm_cli.report.terminal import counted
from dynsbm_cli.thergm.ergm.logistic import expit

if TYPE_CHECKING:
    from dynsbm_cli.thergm.fit import ThergmFit
    from dynsbm_cli.thergm.gof import Comparison

_MOST_PROBLEMS = 5


def describe_fit(fit: ThergmFit) -> list[str]:
    inside = range(fit.model.coefficients.shape[1])
    return [_clusters(fit), *filter(None, (_term(fit, c) for c in inside)), *_problems(fit, inside)]


def _clusters(fit: ThergmFit) -> str:
    steps = counted(len(fit.steps), "step")
    if fit.model.K == 1:
        return f"One model for the whole network, fitted over {steps}."
    labels = np.array([snapshot.labels for snapshot in fit.snapshots])
    before, after = labels[fit.steps - 1], labels[fit.steps]
    both = (before >= 0) & (after >= 0)
    moving = (both & (before != after)).sum() / max(both.sum(), 1)
    sizes = np.bincount(labels[labels >= 0], minlength=fit.model.K) / len(labels)
    return (
        f"{fit.model.K} clusters of {sizes.min():,.0f} to {sizes.max():,.0f} members, fitted over "
        f"{steps}; {moving:.1%} of nodes change cluster at a step."
    )


def _term(fit: ThergmFit, column: int) -> str | None:
    part, name = fit.terms[column]
    found = [(e.values[column], e.interval_errors[column]) for e in fit.estimates if e.ok[column]]
    if not found:
        return None
    values, errors = np.array(found).T
    if fit.model.K == 1:
        low, high = values[0] + np.array([-1.96, 1.96]) * errors[0]
        digits = f".{3 + (abs(values[0]) >= 10)}g"
        text = f"{values[0]:{digits}} (95% interval {low:{digits}} to {high:{digits}})"
    else:
        above, below = ((sign * values > 1.96 * errors).sum() for sign in (1, -1))
        text = (
            f"median {np.median(values):.3g} over {counted(len(values), 'cluster')}, "
            f"clearly positive in {above} and clearly negative in {below}"
        )
    if name == "edges" and [other for other, _ in fit.terms if other == part] == ["persist"]:
        text += f"; {expit(np.median(values)):.0%} of ties last a step"
    return f"{part.capitalize()} {name}: {text}."


def _problems(fit: ThergmFit, inside: range) -> list[str]:
    reasons: Counter[tuple[str, str]] = Counter()
    for estimates in fit.estimates:
        for status in dict.fromkeys(estimates.status[c] for c in inside if not estimates.ok[c]):
            terms = [" ".join(fit.terms[c]) for c in inside if estimates.status[c] == status]
            reasons[", ".join(terms), status] += 1
    lines = [
        f"No estimate of {terms} in {counted(count, 'cluster')} ({status})."
        for (terms, status), count in reasons.most_common()
    ]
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
        f"{aucs['same_cluster']:.3f} for sharing a cluster and {aucs['same_ties']:.3f} for the "
        "same ties as before.",
    ]


def misfits(comparisons: list[Comparison]) -> dict[str, dict[str, float]]:
    distances: dict[str, dict[str, float]] = {}
    for comparison in comparisons:
        distances.setdefault(comparison.statistic, {})[comparison.model] = comparison.distance
    return distances


def fitted_scalars(fit: ThergmFit) -> dict[str, Any]:
    inside = fit.model.coefficients.shape[1]
    scalars: dict[str, Any] = {
        "steps": len(fit.steps),
        "clusters_with_all_estimates": sum(e.ok[:inside].all() for e in fit.estimates),
    }
    if fit.clusters and (latent := fit.clusters.latent):
        space = latent.space
        scalars["latent"] = {
            "lambda": space.pull,
            "effects": space.effects,
            "sigma": space.spreads**0.5,
        }
    return scalars
