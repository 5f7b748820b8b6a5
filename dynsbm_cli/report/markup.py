"""Pieces of the page. Text is escaped here and nowhere else; `Html` is what already was."""

import html
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pyarrow as pa

from dynsbm_cli.report.terminal import inert

_LONGEST_TEXT = 2000


class Html(str):
    """Markup that is safe to put in the page."""


def tag(name: str, *children: Any, **attributes: str) -> Html:
    spelled = "".join(
        f' {key.strip("_")}="{html.escape(text)}"' for key, text in attributes.items()
    )
    inside = (c if isinstance(c, Html) else html.escape(shown(c)) for c in children)
    return Html(f"<{name}{spelled}>{''.join(inside)}</{name}>")


def shown(value: Any, longest: int = _LONGEST_TEXT) -> str:
    """A table's value as people read it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(":00").removesuffix(" 00:00")
    text = inert(str(value))
    return text if len(text) <= longest else text[: longest - 1] + "…"


def exactly(value: Any, longest: int = 80) -> str:
    """An id, label or time, which must not be rounded."""
    return repr(value) if isinstance(value, float) else shown(value, longest)


def bullets(sentences: Iterable[str]) -> Html:
    return tag("ul", *(tag("li", sentence) for sentence in sentences))


def grid(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Html:
    head = tag("tr", *(tag("th", name) for name in header))
    body = (tag("tr", *map(_cell, row)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scroll")


def _cell(value: Any) -> Html:
    """Browsers would break a date at its hyphens."""
    short = len(shown(value)) <= len("2024-05-06")
    return tag("td", value, class_="word") if short else tag("td", value)


def table_head(table: pa.Table, name: str, total: int) -> Html:
    """`table` is the first of `total` rows."""
    measured = [
        column not in ("time", "event", "until", "label", "node", "source", "target")
        for column in table.column_names
    ]
    rows = [
        [
            shown(v, 200) if rounded else exactly(v)
            for v, rounded in zip(row.values(), measured, strict=True)
        ]
        for row in table.to_pylist()
    ]
    rest = f"The first {len(table)} of {total:,} rows; all are in {name}.parquet."
    header = (column.removeprefix("block_").replace("_", " ") for column in table.column_names)
    return tag("div", grid(header, rows), note(rest) if len(table) < total else "")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def folded(title: str, *parts: Any) -> Html:
    return tag("details", tag("summary", title), *parts)


def section(title: str, *parts: Any) -> Html:
    return tag("section", tag("h2", title), *parts)
