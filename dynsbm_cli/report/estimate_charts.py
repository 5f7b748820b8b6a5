"""Estimates with their intervals, and the simpler curves: fit, scores and activity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dynsbm_cli.report.canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    TimeAxis,
    embed,
    legend,
    numbers,
    pair_name,
    panels,
    short,
)
from dynsbm_cli.report.markup import Html, exactly

_MOST_EFFECTS, _MOST_TERMS, _MOST_CLUSTERS = 24, 12, 30

Row = dict[str, Any]


def strongest_effects(effects: pa.Table) -> pa.Table:
    """Significant ones first, the largest ahead; then the others, by the strength of evidence."""
    significant = numbers(effects, "significant") > 0
    size, chance = np.abs(numbers(effects, "relative")), numbers(effects, "p_value")
    return effects.take(np.lexsort((np.where(significant, -size, chance), ~significant)))


def effect_chart(effects: pa.Table, directed: bool) -> Html | None:
    """`effects` is in the order of `strongest_effects`."""
    rows = effects.slice(0, _MOST_EFFECTS).to_pylist()
    rows = [row for row in rows if row["relative"] is not None]
    if not rows:
        return None
    several = len({row["event"] for row in rows}) > 1
    names = [_measure(row, directed) + f", {exactly(row['event'])}" * several for row in rows]
    columns = ("relative", "relative_lower", "relative_upper")
    shares = np.array([[row[name] for row in rows] for name in columns], float)
    significant = np.array([bool(row["significant"]) for row in rows])
    reach = 1.1 * np.nanmax(
        [1, *shares[0, significant] * 1.5, *shares[0].clip(max=2.5)]
    )  # vague intervals may run off
    figure, [ax] = panels(1, height=0.3 + 0.21 * len(rows))
    _forest(ax, names, np.minimum(shares, 2 * reach), np.where(significant, RED, GREY).tolist())
    ax.set_xlim(*np.clip(ax.get_xlim(), -1.05, reach))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return embed(
        figure,
        "Mean change against the counterfactual, with its interval. "
        "Red is significant after adjusting for all tests.",
    )


def _measure(row: Row, directed: bool) -> str:
    if row["measure"] == "p":
        return pair_name(row["block_from"], row["block_to"], directed)
    return {"volume": "all ties", "active": "active nodes"}.get(
        row["measure"], row["measure"].replace("_", " ")
    )


def coefficient_chart(coefficients: pa.Table) -> Html | None:
    terms: dict[str, list[Row]] = {}
    for row in coefficients.to_pylist():
        if row["estimate"] is not None:
            terms.setdefault(f"{row['part']}: {short(row['term'], 36)}", []).append(row)
    if not terms:
        return None
    shown = {term: rows[:_MOST_CLUSTERS] for term, rows in list(terms.items())[:_MOST_TERMS]}
    figure, axes = panels(len(shown), height=0.75 + 0.16 * max(map(len, shown.values())))
    for ax, (term, rows) in zip(axes, shown.items(), strict=True):
        ends = np.array(
            [[row[name] for row in rows] for name in ("estimate", "lower", "upper")], float
        )
        _forest(ax, [short(row["label"], 14) for row in rows], ends, [BLUE] * len(rows))
        ax.set_title(term)
    cut = f" The first {_MOST_CLUSTERS} clusters are drawn." * (
        max(map(len, terms.values())) > _MOST_CLUSTERS
    )
    return embed(figure, f"Each cluster's estimate, in log-odds, with its interval.{cut}")


def _forest(ax: Axes, names: Sequence[str], ends: np.ndarray, tints: Sequence[str]) -> None:
    """`ends` holds the estimates, the lower ends and the upper ends."""
    places = np.arange(len(names))
    ax.axvline(0, color=INK, linewidth=0.6)
    ax.hlines(places, ends[1], ends[2], colors=tints, linewidth=2)
    ax.scatter(ends[0], places, c=tints, s=22, zorder=3)
    ax.set_yticks(places, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def curves(table: pa.Table, titles: dict[str, str], axis: TimeAxis, caption: str) -> Html:
    """A panel over time for each column in `titles` that has values."""
    filled = [name for name in titles if table[name].null_count < len(table)]
    figure, axes = panels(len(filled), 2, 1.8)
    for ax, name in zip(axes, filled, strict=True):
        values = numbers(table, name)
        ax.plot(axis.place(table["time"]), values, ".-" if len(values) < 80 else "-", color=BLUE)
        ax.set_ylim(min(np.nanmin(values), 0) * 1.1, max(np.nanmax(values), 0) * 1.1 or 1)
        ax.set_title(titles[name])
        axis.draw(ax, 4)
    return embed(figure, caption)


def k_chart(scores: pa.Table) -> Html:
    K, score, chosen = (numbers(scores, name) for name in ("K", "score", "chosen"))
    figure, [ax] = panels(1, height=2.2)
    ax.plot(K, score, ".-", color=BLUE)
    ax.plot(K[chosen > 0], score[chosen > 0], "o", color=RED, label="chosen")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="K", ylabel="criterion")
    legend(figure)
    return embed(figure, "The criterion for each number of blocks that was tried.")
