"""Exports, as networkx, igraph and a spreadsheet would read them."""

import csv
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path

import igraph
import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynsbm_cli import InputError, export, fit_dpl
from dynsbm_cli.tables.export import graphs

OFFICE = Path(__file__).resolve().parents[2] / "sample_data/office.csv"
ODD = ['<b a="1">R&D</b>', "=1+1", "tab\there 営業", "]]> it's", "bell\x07"]


@pytest.fixture(scope="module")
def run():
    return fit_dpl(OFFICE, K=3)


@pytest.fixture(scope="module")
def ties():
    with OFFICE.open(encoding="utf-8") as file:
        return [(*sorted(row[:2]), row[2]) for row in list(csv.reader(file))[1:]]


@pytest.fixture(scope="module")
def label_at(run):
    return {(r["node"], f"{r['time']:%F}"): r["label"] for r in run.labels.to_pylist()}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(graphs, "_BATCH", 100)


def weeks(start, end):
    days = (date.fromisoformat(end) - date.fromisoformat(start)).days + 1
    assert days % 7 == 0
    return [str(date.fromisoformat(start) + timedelta(day)) for day in range(0, days, 7)]


def test_gexf_holds_every_tie_and_label_at_its_time(tmp_path, run, ties, label_at):
    export(run, OFFICE, out=tmp_path / "a.gexf")
    graph = nx.read_gexf(tmp_path / "a.gexf")
    assert type(graph) is nx.Graph
    assert sorted(ties) == sorted(
        (*sorted(ends), week)
        for *ends, spells in graph.edges(data="spells")
        for spell in spells
        for week in weeks(*spell)
    )
    assert graph.size("weight") == len(ties)
    held = [
        ((node, week), label)
        for node, path in graph.nodes(data="group_label")
        for label, *spell in path
        for week in weeks(*spell)
    ]
    assert len(held) == len(dict(held))  # Gephi refuses periods that overlap
    assert label_at.items() <= dict(held).items()


def test_graphml_has_the_latest_groups(tmp_path, run, ties):
    export(run, OFFICE, out=tmp_path / "a.graphml")
    names = dict(zip(*(run.groups[c].to_pylist() for c in ("label", "name")), strict=True))
    latest = {row["node"]: names[row["label"]] for row in run.nodes.to_pylist()}
    assert dict(nx.read_graphml(tmp_path / "a.graphml").nodes(data="group")) == latest
    graph = igraph.Graph.Read_GraphML(str(tmp_path / "a.graphml"))
    assert dict(zip(graph.vs["label"], graph.vs["group"], strict=True)) == latest
    assert sum(graph.es["weight"]) == len(ties) and not graph.is_directed()
    assert min(graph.es["first"]) == "2024-01-01" and max(graph.es["last"]) == "2024-06-24"


def test_edge_lists_of_nodes_and_of_groups(tmp_path, run, ties, label_at):
    export(run, OFFICE, out=tmp_path / "a.parquet")
    rows = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert len(rows) == len(ties)
    for row in rows:
        for end in ("source", "target"):
            assert row[f"{end}_label"] == label_at[row[end], f"{row['time']:%F}"]
    counted = Counter((*sorted([label_at[a, t], label_at[b, t]]), t) for a, b, t in ties)
    rows = export(run, OFFICE, groups=True).to_pylist()
    assert {(r["source"], r["target"], f"{r['time']:%F}"): r["weight"] for r in rows} == counted

    export(run, OFFICE, groups=True, out=tmp_path / "a.gexf")
    graph = nx.read_gexf(tmp_path / "a.gexf")
    assert counted == {
        (*sorted([int(a), int(b)]), start): count
        for a, b, path in graph.edges(data="ties")
        for count, start, _ in path
    }
    export(run, OFFICE, groups=True, out=tmp_path / "a.graphml")
    graph = igraph.Graph.Read_GraphML(str(tmp_path / "a.graphml"))
    assert graph.vs["members"] == run.groups["members"].to_pylist()


@pytest.mark.parametrize(
    ("times", "options", "spell"),
    [
        ([1, 2], {"directed": True}, (1, 2)),
        ([0.5, 1.0], {"bipartite": True}, (0.5, pytest.approx(1.45, abs=0.0501))),
        (
            [datetime(2024, 1, 1, 9), datetime(2024, 1, 1, 10)],
            {"window": "1h"},
            ("2024-01-01T09:00:00.000", "2024-01-01T10:59:59.999"),
        ),
    ],
)
def test_users_text_stays_text(tmp_path, times, options, spell):
    rows = [(a, b, t) for t in times for a in ODD for b in ODD if a != b]
    edges = pa.table(list(zip(*rows, strict=True)), ["source", "target", "time"])
    nodes = pa.table({"node": ODD, "label": ODD, "<a>": [1.5, None, 2, 2, 2]})
    run = fit_dpl(edges, K=1, **options)
    spelled = {text.replace("\x07", "\\x07") for text in ODD}
    for name, read in (("a.gexf", nx.read_gexf), ("a.graphml", nx.read_graphml)):
        export(run, edges, nodes=nodes, out=tmp_path / name)
        graph = read(tmp_path / name)
        assert len(graph) == len(ODD) * (1 + ("bipartite" in options))
        assert graph.is_directed() == ("directed" in options)
        for key in ("label", "label (given)"):
            assert {text for _, text in graph.nodes(data=key)} == spelled
        assert {value for _, value in graph.nodes(data="<a>")} == {1.5, None, 2}
    assert all(s == [spell] for *_, s in nx.read_gexf(tmp_path / "a.gexf").edges(data="spells"))
    assert len(igraph.Graph.Read_GraphML(str(tmp_path / "a.graphml")).vs) == len(graph)
    export(run, edges, out=tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.gexf"])
def test_it_replaces_only_an_earlier_export(tmp_path, run, name):
    path = tmp_path / name
    for groups in (True, False):
        export(run, OFFICE, out=path, groups=groups)
    if name != "a.gexf":
        with pytest.raises(InputError, match="replace an input"):
            export(run, path, out=path)
    path.write_text("source,target,time\n")
    with pytest.raises(InputError, match="not an export"):
        export(run, OFFICE, out=path)
    assert path.read_text() == "source,target,time\n"


def test_the_command(dynsbm, run, ties):
    run.save(dynsbm.folder / "fit")
    dynsbm("export", "fit", OFFICE)
    assert len(nx.read_gexf(dynsbm.folder / "fit.gexf")) == 120
    assert len(dynsbm("export", "fit", OFFICE, "-o", "-").stdout.splitlines()) == len(ties) + 1
    assert ".graphml" in dynsbm("export", "fit", OFFICE, "-o", "a.xlsx", status=2).stderr
