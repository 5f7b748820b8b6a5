"""Estimates with their intervals, and the simpler curves: scores and activity."""

from typing import Any

import numpy as np
import pyarrow as pa

from dynsbm_cli.report.charts.plot import Axis, Plot, figure, legend, panels, strips
from dynsbm_cli.report.grouped_run import numbers
from dynsbm_cli.report.markup import Html, exactly, tag
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.report.times import TimeNames

_MOST_EFFECTS, _MOST_TERMS, _MOST_GROUPS = 24, 12, 30
_MEASURES = {
    "p": "ties {}",
    "mix": "ties {}, against the rest of the network",
    "volume": "all ties",
    "rows": "all rows of the log",
    "active": "members with a tie",
    "outside_share": "share of ties that cross groups",
    "switch_rate": "moves between groups",
}
_PARTS = {
    "form": "new ties",
    "persist": "lasting ties",
    "attach": "newcomers' ties",
    "between": "ties to other groups",
}
_MEANINGS = {
    "edges": "the base rate",
    "mutual": "returning a tie",
    "gwesp": "having contacts in common",
    "nodematch": "being alike",
    "absdiff": "being far apart",
}

type Row = dict[str, Any]


def strongest_effects(effects: pa.Table) -> pa.Table:
    """Significant ones first, the largest ahead; then the others, by the strength of evidence."""
    significant = numbers(effects, "significant") > 0
    size, chance = np.abs(numbers(effects, "relative")), numbers(effects, "p_value")
    return effects.take(np.lexsort((np.where(significant, -size, chance), ~significant)))


def effect_chart(effects: pa.Table, names: GroupNames, directed: bool) -> Html | None:
    """`effects` is in the order of `strongest_effects`."""
    rows = [row for row in effects[: 2 * _MOST_EFFECTS].to_pylist() if row["relative"] is not None]
    # A pair's rate against the rest of the network adds something only if it is the clear one.
    plain = {_subject(row): row["significant"] for row in rows if row["measure"] == "p"}
    mixed = {_subject(row): row["significant"] for row in rows if row["measure"] == "mix"}
    hidden = {
        (subject, "p" if mixed[subject] and not plain[subject] else "mix")
        for subject in plain.keys() & mixed.keys()
    }
    rows = [row for row in rows if (_subject(row), row["measure"]) not in hidden][:_MOST_EFFECTS]
    if not rows:
        return None
    several = len({row["event"] for row in rows}) > 1
    ends = _ends(rows, "relative", "relative_lower", "relative_upper")
    significant = np.array([bool(row["significant"]) for row in rows])
    # Vague intervals may run off the chart.
    reach = max(1, *1.5 * ends[0, significant], *ends[0].clip(max=2.5))
    axis, lines = Axis.around(ends.clip(-1, reach), percent=True, steps=3), []
    for row, own, clear in zip(rows, ends.T, significant, strict=True):
        pair = names.pair(row["block_from"], row["block_to"], directed)
        name = _MEASURES.get(row["measure"], row["measure"].replace("_", " ")).format(pair)
        name = exactly(name, 140) + f", from {exactly(row['event'])}" * several
        lines.append((name, _interval(axis, own, clear), f"{own[0]:+.0%}"))
    key = legend({"a clear change": "c5", "could be chance": "grey"})
    caption = "The mean change from what was to be expected without the event, with its interval."
    return figure(
        key, strips(lines, axis), caption=f"{caption} Verdicts allow for all the tests made."
    )


def _subject(row: Row) -> tuple:
    return row["event"], row["block_from"], row["block_to"]


def coefficient_chart(
    coefficients: pa.Table, pooled: pa.Table | None, names: GroupNames
) -> Html | None:
    terms: dict[str, list[Row]] = {}
    overall = [row | {"label": None} for row in pooled.to_pylist()] if pooled else []
    for row in (*overall, *coefficients.to_pylist()):
        if row["estimate"] is not None:
            part = _PARTS.get(row["part"], row["part"])
            meaning = _MEANINGS.get(row["term"].partition("(")[0])
            title = f"{part}: {exactly(row['term'])}" + (f", {meaning}" if meaning else "")
            terms.setdefault(title, []).append(row)
    drawn = []
    for term, rows in list(terms.items())[:_MOST_TERMS]:
        ends = _ends(rows[:_MOST_GROUPS], "estimate", "lower", "upper")
        axis = Axis.around(ends, steps=3)
        lines = (
            (
                "all groups" if row["label"] is None else exactly(names.plain(row["label"])),
                _interval(axis, own, own[1] * own[2] > 0),
                f"{own[0]:.2f}",
            )
            for row, own in zip(rows, ends.T, strict=False)
        )
        drawn.append(tag("div", tag("h4", term), strips(lines, axis)))
    caption = "Each group's estimate, in log-odds, with its interval. Above 0, a tie is likelier."
    if max(map(len, terms.values()), default=0) > _MOST_GROUPS:
        caption += f" The first {_MOST_GROUPS} groups are drawn."
    key = legend({"clearly not 0": "c5", "could be 0": "grey"})
    return (
        figure(key, tag("div", *drawn, class_="panels broad"), caption=caption) if drawn else None
    )


def _ends(rows: list[Row], *columns: str) -> np.ndarray:
    return np.array([[row[column] for row in rows] for column in columns], float)


def _interval(axis: Axis, ends: np.ndarray, clear: bool) -> Plot:
    """`ends` holds the estimate, its lower end and its upper end."""
    plot, style = Plot(axis, Axis(-1, 1)).rules(0, "zero"), "c5" if clear else "grey"
    return plot.segments((ends[1], 0), (ends[2], 0), style).dots(ends[:1], [0], f"large {style}")


def curves(
    table: pa.Table, titles: dict[str, str], times: TimeNames, events: list[int], caption: str
) -> Html:
    """A panel over time for each column in `titles` that has values."""
    drawn = []
    for name in (name for name in titles if table[name].null_count < len(table)):
        x, values = times.place(table["time"]), numbers(table, name)
        plot = Plot(Axis.of_time(times), Axis.around(values), 1000).line(x, values, "c0")
        drawn.append(plot.events(events).panel(titles[name]))
    return panels(drawn, caption)


def k_chart(scores: pa.Table) -> Html:
    K, score, chosen = (numbers(scores, name) for name in ("K", "score", "chosen"))
    plot = Plot(Axis.around(np.append(K, 4)), Axis.around(score)).line(K, score, "c0")
    plot.dots(K[chosen > 0], score[chosen > 0], "large c5")
    return panels(
        [plot.panel("criterion")], "Each number of groups that was tried.", {"chosen": "c5"}
    )
