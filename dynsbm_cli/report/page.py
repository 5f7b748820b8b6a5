"""The HTML page of a run. What it shows follows from the tables that the run holds."""

from collections.abc import Iterator
from functools import cached_property
from importlib.resources import files
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.report.charts import estimates
from dynsbm_cli.report.charts.cards import card_section
from dynsbm_cli.report.charts.groups import DrawnGroups
from dynsbm_cli.report.charts.membership import bridge_section, history_section, mover_section
from dynsbm_cli.report.charts.model_checks import fit_chart, position_chart
from dynsbm_cli.report.charts.overview import level_section, map_section, tie_shares
from dynsbm_cli.report.charts.rates import busiest_pairs, pairs_in, rate_paths
from dynsbm_cli.report.findings import describe_groups
from dynsbm_cli.report.grouped_run import GroupedRun, has_groups
from dynsbm_cli.report.markup import Html, bullets, exactly, folded, grid, section, table_head, tag
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.report.reading import describe_input
from dynsbm_cli.report.times import TimeNames
from dynsbm_cli.tables.run import Run
from dynsbm_cli.tables.single_file import PAGE_START

_MOST_FINDINGS = 40
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_ON_GROUPS = (
    map_section,
    card_section,
    level_section,
    bridge_section,
    history_section,
    mover_section,
)
_LISTED = {
    "scores": "Scores",
    "changes": "Changes found",
    "auc": "Prediction of the last snapshot",
    "predictions": "Predicted ties",
}
_FOLDED = {"shifts": "Level shifts and drifts, in log rates", "placebo": "The placebo's tests"}


def page_of(run: Run, name: str) -> str:
    page = _Page(run)
    parts = [*page.findings(), *page.results(), *page.structure(), *page.background()]
    header = tag("header", tag("p", f"dynsbm {run.info['command']}"), tag("h1", name), page.tiles())
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return (
        f'{PAGE_START}<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', name)}{tag('style', Html(style))}</head>"
        f"{tag('body', header, tag('main', *parts))}</html>\n"
    )


class _Page:
    def __init__(self, run: Run) -> None:
        self.run, self.info, self.tables = run, run.info, run.tables
        self.grouped = GroupedRun(run) if has_groups(run) else None
        self.names = self.grouped.names if self.grouped else GroupNames()
        self.drawn = self.grouped and DrawnGroups(self.grouped, self.events)

    def tiles(self) -> Html:
        read, grouped = self.info.get("input", {}), self.grouped
        counts = {
            "members": read.get("nodes") or (grouped and len(grouped.nodes)),
            "groups": grouped and grouped.K,
            "ties": read.get("rows", {}).get("used"),
            "snapshots": len(self.times),
        }
        tiles = (
            tag("div", tag("b", f"{count:,}"), noun[: -1 if count == 1 else None])
            for noun, count in counts.items()
            if count
        )
        return tag("div", *tiles, class_="tiles")

    def findings(self) -> Iterator[Html]:
        findings = list(self.info.get("findings", []))[:_MOST_FINDINGS]
        if self.grouped and "sizes" not in self.tables:
            findings += describe_groups(self.grouped)
        if findings:
            yield section("Findings", bullets(findings))

    def results(self) -> Iterator[Html]:
        if self.effects:
            directed = bool(self.grouped and self.grouped.directed)
            chart = estimates.effect_chart(self.effects, self.names, directed)
            tables = [folded("The effects in numbers", self._head(self.effects, "effects", 60))]
            for name in filter(self.tables.get, _FOLDED):
                rows = self._head(self.tables[name].sort_by("p_value"), name)
                tables.append(folded(_FOLDED[name], rows))
            yield section("What the event did", chart, self._paths(), *tables)
        if coefficients := self.tables.get("coefficients"):
            chart = estimates.coefficient_chart(coefficients, self.tables.get("pooled"), self.names)
            rows = self._head(coefficients, "coefficients", 200)
            table = folded("Estimates and their status", rows) if chart else rows
            yield section("How ties form", chart, table)
        if gof := self.tables.get("gof"):
            yield section("Goodness of fit", fit_chart(gof))
        for name, title in _LISTED.items():
            if listed := self.tables.get(name):
                yield section(title, self._head(listed, name))

    def structure(self) -> Iterator[Html]:
        if self.drawn:
            yield from filter(None, (part(self.drawn) for part in _ON_GROUPS))
            charts = tie_shares(self.drawn), None if self.effects else self._paths()
            if any(charts):
                yield section("Ties between groups", *charts)
        if positions := self.tables.get("positions"):
            yield section("Latent positions", position_chart(positions))

    def background(self) -> Iterator[Html]:
        if scores := self.tables.get("snapshot_scores"):
            titles = {"nmi": "NMI with the truth", "modularity": "modularity"}
            chart = estimates.curves(scores, titles, self.times, [], "Each snapshot on its own.")
            yield section("Scores over time", chart)
        if "input" in self.info:
            titles = {"ties": "ties", "active": "members with a tie"}
            caption = (
                "A tie is a pair who dealt with each other in one window of time. In all charts, "
                "windows with no ties take no room."
            )
            chart = estimates.curves(
                self.tables["snapshots"], titles, self.times, self.events, caption
            )
            yield section("The data", bullets(describe_input(self.info["input"])), chart)
        if "k_scores" in self.tables:
            yield folded(
                "How the number of groups was chosen", estimates.k_chart(self.tables["k_scores"])
            )
        options = {
            name: value
            for name, value in self.info["options"].items()
            if value is not None and value is not False
        }
        facts = options | {"files": self.info["files"], "version": self.info["versions"]["dynsbm"]}
        rows = ([name, _listed(value)] for name, value in facts.items())
        yield folded("Options and files of this run", grid([], rows))

    @cached_property
    def times(self) -> TimeNames:
        if self.grouped:
            return self.grouped.times
        table = self.tables.get("snapshots") or self.tables["snapshot_scores"]
        return TimeNames(pc.unique(table["time"]).sort())

    @cached_property
    def events(self) -> list[int]:
        """The first snapshot that each event or change affects."""
        planted = pa.array([str(event) for event in self.info.get("events", [])], pa.string())
        marks = [planted.cast(self.times.times.type)] if len(planted) else []
        marks += [
            pc.unique(self.tables[name][column])
            for name, column in (("effects", "event"), ("changes", "time"))
            if self.tables.get(name)
        ]
        return sorted({int(t) for mark in marks for t in self.times.place(mark)})

    @cached_property
    def effects(self) -> pa.Table | None:
        effects = self.tables.get("effects")
        return effects and estimates.strongest_effects(effects)

    def _paths(self) -> Html | None:
        """The pairs that changed, and then the busiest."""
        if not (self.grouped and self.drawn) or len(self.times) < 2:
            return None
        pairs = []
        for table in (self.effects, self.tables.get("changes")):
            if table and "significant" in table.column_names:
                table = table.filter(pc.field("significant"))
            pairs += pairs_in(self.grouped, table) if table else []
        pairs += busiest_pairs(self.grouped, self.drawn.ties)
        return rate_paths(self.grouped, pairs, self.events)

    def _head(self, table: pa.Table, name: str, most: int = 25) -> Html:
        """With groups' names in place of their labels."""
        head = table.slice(0, most)
        for column in {"label", "block_from", "block_to"} & set(head.column_names):
            labels = head[column].to_pylist()
            named = [None if label is None else self.names.plain(label) for label in labels]
            head = head.set_column(head.column_names.index(column), column, pa.array(named))
        return table_head(head, name, len(table))


def _listed(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else exactly(value, 500)
