"""The HTML page of a run. What it shows follows from the tables that the run holds."""

from collections.abc import Iterator
from functools import cached_property
from importlib.resources import files
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.evaluate.membership import Membership, membership_of
from dynsbm_cli.report import estimate_charts as estimates
from dynsbm_cli.report import membership_charts as members
from dynsbm_cli.report.canvas import TimeAxis, drawing
from dynsbm_cli.report.fit_charts import fit_chart, position_chart
from dynsbm_cli.report.markup import Html, bullets, exactly, folded, grid, section, table_head, tag
from dynsbm_cli.report.rate_charts import Pair, Rates, heat_maps, rate_paths
from dynsbm_cli.report.reading import describe_input
from dynsbm_cli.tables.reading.label_grid import LabelGrid, distinct, grid_of
from dynsbm_cli.tables.run import Run
from dynsbm_cli.tables.single_file import PAGE_START

_MOST_FINDINGS = 40
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LISTED = {
    "scores": "Scores",
    "changes": "Changes found",
    "auc": "Prediction of the last snapshot",
    "predictions": "Predicted ties",
}
_FOLDED = {"shifts": "Level shifts and drifts, in log rates", "placebo": "The placebo's tests"}


def page_of(run: Run, name: str) -> str:
    page = _Page(run)
    with drawing():
        parts = [*page.results(), *page.blocks(), *page.background()]
    header = tag("header", tag("p", f"dynsbm {run.info['command']}"), tag("h1", name), page.tiles())
    style = files(__package__).joinpath("page.css").read_text()
    return (
        f'{PAGE_START}<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', name)}{tag('style', Html(style))}</head>"
        f"{tag('body', header, tag('main', *parts))}</html>\n"
    )


class _Page:
    def __init__(self, run: Run) -> None:
        self.run, self.info, self.tables = run, run.info, run.tables
        self.directed = bool(self.info.get("input", {}).get("directed"))

    def tiles(self) -> Html:
        read, frame = self.info.get("input", {}), self.labels and self.labels.frame
        counts = {
            "nodes": read.get("nodes") or (frame and frame.N),
            "snapshots": len(self.axis.times),
            "ties": read.get("rows", {}).get("used"),
            "blocks": self.info["K"],
        }
        tiles = (
            tag("div", tag("b", f"{count:,}"), noun[: -1 if count == 1 else None])
            for noun, count in counts.items()
            if count
        )
        return tag("div", *tiles, class_="tiles")

    def results(self) -> Iterator[Html]:
        findings = list(self.info.get("findings", []))[:_MOST_FINDINGS]
        if self.labels and "sizes" not in self.tables:
            findings += members.describe_membership(self.labels, self.membership, self.axis)
        if findings:
            yield section("Findings", bullets(findings))
        if self.effects:
            chart = estimates.effect_chart(self.effects, self.directed)
            tables = [folded("The effects in numbers", table_head(self.effects, "effects", 60))]
            for name in filter(self.tables.get, _FOLDED):
                rows = table_head(self.tables[name].sort_by("p_value"), name)
                tables.append(folded(_FOLDED[name], rows))
            yield section("Impact against the counterfactual", self._paths(), chart, *tables)
        if coefficients := self.tables.get("coefficients"):
            chart = estimates.coefficient_chart(coefficients)
            rows = table_head(coefficients, "coefficients", 200)
            yield section(
                "How ties form",
                chart,
                folded("Estimates and their status", rows) if chart else rows,
            )
        if gof := self.tables.get("gof"):
            yield section("Goodness of fit", fit_chart(gof))
        for name, title in _LISTED.items():
            if table := self.tables.get(name):
                yield section(title, table_head(table, name))

    def blocks(self) -> Iterator[Html]:
        if self.labels:
            drawn = (
                self.labels,
                self.membership,
                members.Lanes(self.labels, self.membership),
                self.axis,
            )
            yield section("Membership over time", members.river(*drawn))
            if len(self.membership.moves.node):
                yield section("Top movers", members.movers(*drawn))
        if positions := self.tables.get("positions"):
            yield section("Latent positions", position_chart(positions))
        rates = self.rates or next(iter(self.bands.values()), None)
        if rates:
            paths = None if self.effects else self._paths()
            yield section("Ties between blocks", heat_maps(rates, self.axis), paths)
        if "k_scores" in self.tables:
            yield section("Number of blocks", estimates.k_chart(self.tables["k_scores"]))

    def background(self) -> Iterator[Html]:
        if scores := self.tables.get("snapshot_scores"):
            titles = {"nmi": "NMI with the truth", "modularity": "modularity"}
            yield section(
                "Scores over time",
                estimates.curves(scores, titles, self.axis, "Each snapshot on its own."),
            )
        if snapshots := self.tables.get("snapshots"):
            titles = {"ties": "ties", "active": "nodes with a tie"}
            caption = "In all charts snapshots stand side by side; empty windows take no room."
            chart = estimates.curves(snapshots, titles, self.axis, caption)
            yield section("The data", bullets(describe_input(self.info["input"])), chart)
        options = {
            name: value
            for name, value in self.info["options"].items()
            if value is not None and value is not False
        }
        facts = options | {"files": self.info["files"], "version": self.info["versions"]["dynsbm"]}
        rows = ([name, _listed(value)] for name, value in facts.items())
        yield folded("Options and files of this run", grid([], rows))

    @cached_property
    def labels(self) -> LabelGrid | None:
        table = self.tables.get("labels") or self.tables.get("truth")
        kept = table and [name for name in table.column_names if name != "probability"]
        return grid_of(table.select(kept), "The run", self.run) if table else None

    @cached_property
    def membership(self) -> Membership:
        assert self.labels
        return membership_of(self.labels.labels)

    @cached_property
    def axis(self) -> TimeAxis:
        if self.labels:
            times = self.labels.frame.timeline.times
        else:
            times = distinct(
                (self.tables.get("snapshots") or self.tables["snapshot_scores"])["time"]
            )
        events = pa.array([str(event) for event in self.info.get("events", [])], pa.string())
        marks = [events.cast(times.type)]
        marks += [
            self.tables[name][column]
            for name, column in (("effects", "event"), ("changes", "time"))
            if name in self.tables
        ]
        return TimeAxis(times, sorted({t for mark in marks for t in TimeAxis(times).place(mark)}))

    @cached_property
    def effects(self) -> pa.Table | None:
        effects = self.tables.get("effects")
        return effects and estimates.strongest_effects(effects)

    @cached_property
    def rates(self) -> Rates | None:
        return Rates(self.tables["blocks"], self.axis) if "blocks" in self.tables else None

    @cached_property
    def bands(self) -> dict[str, Rates]:
        if not (table := self.tables.get("bands")):
            return {}
        names = (self.rates or Rates(table, self.axis)).names
        return {
            model: Rates(table.filter(pc.field("model") == model), self.axis, names)
            for model in distinct(table["model"]).to_pylist()
        }

    def _paths(self) -> Html | None:
        rates = self.rates or next(iter(self.bands.values()), None)
        if not rates or rates.T < 2:
            return None
        first: list[Pair] = []
        for table in (self.effects, self.tables.get("changes")):
            if table and "significant" in table.column_names:
                table = table.filter(pc.field("significant"))
            first += rates.pairs_in(table) if table else []
        return rate_paths(self.rates, self.bands, first, self.axis, self.directed)


def _listed(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else exactly(value, 500)
