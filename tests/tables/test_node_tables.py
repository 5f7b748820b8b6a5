"""Labels, attributes, rosters, times on the command line, and reading on from an earlier run."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.network.nodes import node_columns
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.csv_output import csv_blocks
from dynsbm_cli.tables.options import ReadOptions, TextOptions
from dynsbm_cli.tables.reading.earlier import options_from_run
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_label_table, read_labels
from dynsbm_cli.tables.reading.node_tables import read_side_table
from dynsbm_cli.tables.reading.times import locate
from dynsbm_cli.tables.run import Run, load_run, write_run

EDGES = "from,to,date,n\n1,2,2024-01-01,1\n2,3,2024-01-02,1\n1,3,2024-01-04,2\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(content, name="table.csv"):
    Path(name).write_text(content, "utf-8")
    return Path(name)


def network_of(edges=EDGES, **options):
    return read_network([file(edges, "edges.csv")], ReadOptions(**options))[0]


def read_grouping(given, network):
    return read_labels(given, network).grouping


def grid(grouping):
    return np.array([grouping.in_snapshot(t) for t in range(grouping.T)])


def saved(edges, options, **tables):
    network, account = read_network([file(edges, "edges.csv")], options)
    info = {"command": "fit-dpl", "K": 2, "versions": {"dynsbm": "0"}, "input": account}
    write_run(Run(info, tables).with_network(network), Path("run"))
    return load_run(Path("run"))


@pytest.mark.parametrize(
    "content",
    [
        "label,node\nsales,1\nops,2\nhr,x\n",
        "employee;department;floor\n1;sales;4\n2;ops;4\n3;;4\n",
        "1 sales\n2 ops\n",
    ],
)
def test_an_org_chart_serves_as_labels(content):
    grouping = read_grouping(file(content), network_of())
    assert grouping.names.to_pylist() == ["ops", "sales"]
    assert grid(grouping).tolist() == [[1, 0, -1]] * 3
    assert not grouping.fitted


def test_a_dated_label_holds_until_the_next():
    rows = "1,2023-06-01,0\n1,2024-01-03,1\n2,2024-01-02 15:00,0\n2,2024-01-02 09:00,1\n"
    grouping = read_grouping(file("node,time,label\n" + rows), network_of())
    assert grid(grouping).T.tolist() == [[0, 0, 1], [1, 0, 0], [-1, -1, -1]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("node,label\n1,a\n1,b\n", "node '1' two labels"),
        ("node,label\nx,a\n", "labels none of"),
        ("node\n1\n", "add a column 'label'"),
        ("node,label,time\n1,a,3\n", "write both alike"),
    ],
)
def test_refused_labels(content, words):
    with pytest.raises(InputError, match=words):
        read_grouping(file(content), network_of())


def test_bipartite_labels_go_by_side():
    network = network_of(bipartite=True)
    columns = node_columns(network, np.arange(4))
    assert columns["side"].to_pylist() == ["source", "source", "target", "target"]
    sided = read_grouping(file("node,side,label\n2,source,0\n2,target,1\n"), network)
    assert grid(sided)[0].tolist() == [-1, 0, 1, -1]
    assert read_grouping(file("node,label\n2,0\n"), network).in_snapshot(0).tolist() == [
        -1,
        0,
        0,
        -1,
    ]


def test_formulas_are_guarded_in_csv_and_come_back():
    ids = ["=1+1", "@SUM(A1)", "-2+3", "'=x", "@ada", "-3", "+4420", "it's"]
    printed = b"".join(csv_blocks(pa.table({"node": ids, "label": [0] * 8}))).decode()
    guarded = [line.split('"')[1] for line in printed.splitlines()[1:]]
    assert guarded == [f"'{id}" for id in ids[:4]] + ids[4:]
    assert read_label_table(file(printed), TextOptions()).table["node"].to_pylist() == ids


def test_nodes_add_attributes_and_nodes_without_ties():
    network = network_of(nodes=file("id,team,age\n2,red,30\n9,blue,NA\n1,,41.5\n"))
    assert network.ids.to_pylist() == [1, 2, 3, 9]
    assert network.attributes["team"].tolist() == ["", "red", "", "blue"]
    np.testing.assert_array_equal(network.attributes["age"], [41.5, 30, np.nan, np.nan])
    assert network.roster is None


def test_a_roster_says_who_was_there_and_a_tie_overrules_it():
    network = network_of(nodes=file("node,time\n1,2024-01-01\n9,2024-01-01\n1,2024-01-04\n"))
    assert [network.roster.at(t).tolist() for t in range(3)] == [[0, 1, 3], [0, 1, 2, 3], [0, 2]]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("node,team\n1,a\n1,b\n", {}, "two values of team"),
        ("node,team\nx,a\n", {}, "No id in"),
        ("1,5\n2,6\n", {}, "needs a header"),
        ("node\n1\n9\n", {"bipartite": True}, "column 'side'"),
    ],
)
def test_refused_nodes(content, options, words):
    with pytest.raises(InputError, match=words):
        network_of(nodes=file(content), **options)


def test_a_time_names_the_snapshot_that_holds_it_or_the_next():
    timeline = network_of().timeline
    times = ["2024", "2024-01-02 23:59", "2024-01-03", "20240104", "1704153600", "2 Jan 2024"]
    assert [locate(timeline, time) for time in times] == [0, 1, 2, 2, 1, 1]
    for time in ("2023-12-31", "2024-01-05", "7", "soon"):
        with pytest.raises(InputError, match=f"--at {time}"):
            locate(timeline, time)


def test_a_longer_history_falls_on_the_grid_of_the_run():
    first = saved(EDGES, ReadOptions(window="2d", weight="n"))
    run = saved(EDGES, options_from_run(first, ReadOptions()))  # the options outlast a night
    options = options_from_run(run, ReadOptions(window="48h", source="1"))
    longer = file(EDGES + "0,1,2023-12-31,1\nx,1,2024-01-06,1\n")
    network, _ = read_network([longer], options)
    assert (network.timeline.name(0), network.timeline.name(-1)) == ("2023-12-30", "2024-01-05")
    assert network.weight_cap is not None


@pytest.mark.parametrize(
    "given",
    [{"window": "1w"}, {"directed": True}, {"weight": "n"}, {"source": "to"}, {"empty": "zero"}],
)
def test_options_that_contradict_the_run_are_refused(given):
    with pytest.raises(InputError, match="contradicts the run"):
        options_from_run(saved(EDGES, ReadOptions()), ReadOptions(**given))


def test_a_run_says_how_far_its_labels_reach():
    times = pa.array(np.array(["2024-01-01", "2024-01-03", "2024-01-03"], "M8[us]"))
    labels = pa.table({"node": [1, 1, 3], "time": times, "label": [0, 1, 1]})
    run = saved(EDGES, ReadOptions(window="2d", start="2024-01-01"), labels=labels)
    longer = network_of(EDGES + "0,1,2024-01-09,1\n")
    for given in (run, Path("run"), Path("run/labels.parquet")):
        grouping, last = read_labels(given, longer)
        assert grid(grouping).T.tolist() == [[-1] * 4, [0, 0, 1, 1], [-1] * 4, [1] * 4]
        assert (grouping.fitted, last) == (True, 2)
    assert read_labels(labels, longer).last == 1
    assert read_labels(labels.drop_columns("time")[1:], longer).last == 3


def test_a_simulation_gives_its_truth():
    run = Run({"command": "simulate"}, {"truth": pa.table({"node": [1, 2], "label": [5, 3]})})
    grouping = read_grouping(run, network_of())
    assert (grouping.in_snapshot(0).tolist(), grouping.fitted) == ([1, 0, -1], False)


def test_a_side_table_falls_on_the_timeline():
    table = read_side_table(
        file("sales,as of\n1.5,2024-01-02 09:00\nNA,2024-01-03\n3,2024-01-04\n")
    )
    assert table.snapshots(network_of().timeline).tolist() == [1, -1, 2]
    np.testing.assert_array_equal(table.numbers("sales"), [1.5, np.nan, 3])


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_tables_in_memory_read_as_files_do(library):
    module = pytest.importorskip(library)
    frame = getattr(module, "DataFrame", pa.table)
    days = ["2024-01-01", "2024-01-02", "2024-01-04"]
    edges = frame({"from": ["1", " 2", "1"], "to": [2.0, 3.0, 3.0], "date": days})
    nodes = frame({"id": [1, 9]})
    network, account = read_network([edges], ReadOptions(nodes=nodes))
    assert network.ids.to_pylist() == [1, 2, 3, 9]
    assert network.timeline.times == network_of().timeline.times
    assert account["options"]["nodes"] is None
    labels = frame({"node": [3, 1], "label": ["b", "a"]})
    assert read_grouping(labels, network).in_snapshot(0).tolist() == [0, -1, 1, -1]
