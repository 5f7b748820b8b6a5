import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest


@pytest.fixture(scope="module")
def planted(module_dynsbm):
    """Enough ties for several shards, and a fit of them."""
    shape = ["--nodes", 2000, "--K", 3, "--snapshots", 20, "--sizes", "uneven", "--event", "volume"]
    module_dynsbm("simulate", *shape, "--at", 12, "-o", "planted")
    module_dynsbm("fit-dpl", "planted/edges.parquet", "--K", 3, "--posteriors", "-o", "run")
    return module_dynsbm.folder


def table(run, name):
    return pq.read_table(run / f"{name}.parquet")


def columns(run, name):
    return {key: np.array(values) for key, values in table(run, name).to_pydict().items()}


def nmi(dynsbm, run, truth):
    return dynsbm.json("score", run, "--truth", truth)["global_nmi"]


def test_the_tables_agree_with_each_other(planted):
    run = planted / "run"
    labels, blocks, sizes = (columns(run, name) for name in ("labels", "blocks", "sizes"))
    snapshots, flows = columns(run, "snapshots"), columns(run, "transitions")
    assert len(labels["node"]) == snapshots["active"].sum() == sizes["active"].sum()
    once = blocks["block_from"] <= blocks["block_to"]
    assert blocks["ties"][once].sum() == table(planted / "planted", "edges").num_rows
    assert blocks["p"] == pytest.approx(blocks["ties"] / blocks["pairs"], rel=0.2)
    others = sizes["nodes"].reshape(20, 1, 3) - np.eye(3)
    assert blocks["lambda"] == pytest.approx(blocks["p"] * others.ravel())
    assert sizes["pi"].reshape(20, 3).sum(1) == pytest.approx(np.ones(20))
    moved = flows["nodes"][flows["block_from"] != flows["block_to"]].sum()
    assert moved == columns(run, "nodes")["moves"].sum() > 0
    assert columns(run, "nodes")["theta"].mean() == pytest.approx(1)
    by_node_time = table(run, "posteriors").group_by(["node", "time"])
    sums = by_node_time.aggregate([("probability", "sum"), ("probability", "max")])
    sums = sums.sort_by([("time", "ascending"), ("node", "ascending")])
    assert np.allclose(sums["probability_sum"], 1, atol=1e-3)
    stated = labels["probability"][np.lexsort((labels["node"], labels["time"]))]
    assert np.allclose(sums["probability_max"], stated, atol=1e-4)


def test_a_change_of_volume_shows_unless_chi2_forbids_it(dynsbm, planted):
    def fall(run):
        path = columns(run, "blocks")["p"].reshape(20, 9)[:, 0]
        return path[-1] / path[0]

    dynsbm("fit-dpl", planted / "planted/edges.parquet", "--K", 3, "--chi2", 1e12, "-o", "flat")
    assert fall(planted / "run") == pytest.approx(0.8, abs=0.05)
    assert fall(dynsbm.folder / "flat") == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("threads", [1, 3])
def test_row_order_and_threads_change_nothing(dynsbm, planted, threads):
    edges = table(planted / "planted", "edges")
    shuffled = edges.take(np.random.default_rng(threads).permutation(edges.num_rows))
    pq.write_table(shuffled, dynsbm.folder / "e.parquet", row_group_size=50_000)
    dynsbm("fit-dpl", "e.parquet", "--K", 3, "--threads", threads)
    for name in ("labels", "blocks", "sizes", "nodes", "transitions"):
        assert table(dynsbm.folder / "e.fit-dpl", name) == table(planted / "run", name)


def test_init_starts_a_fit_and_a_limit_is_not_called_convergence(dynsbm, planted):
    edges, truth = planted / "planted/edges.parquet", planted / "planted/truth.parquet"
    dynsbm("init", edges, "--K", 3, "-o", "start")
    assert nmi(dynsbm, "start", truth) > 0.85
    cut = dynsbm("fit-dpl", edges, "--init", "start", "--iterations", 1, "-o", "cut")
    assert "Not converged after 1 sweep" in cut.stderr
    assert dynsbm.json("fit-dpl", edges, "--init", "start", "-o", "run")["fit"]["converged"]
    assert nmi(dynsbm, "run", truth) > 0.97


def test_no_structure_is_said_plainly(dynsbm):
    dynsbm("simulate", "--contrast", 1, "-o", "noise")
    assert "No block structure" in dynsbm("fit-dpl", "noise/edges.parquet").stderr
    scores = columns(dynsbm.folder / "edges.fit-dpl", "k_scores")
    assert scores["K"][scores["chosen"]].tolist() == [1]


def test_one_line_serves_every_night(dynsbm, planted):
    """Nights bring new snapshots, the rest of a half-filled one, late rows and new nodes."""
    edges, run = table(planted / "planted", "edges"), dynsbm.folder / "run"
    time, row = np.array(edges["time"]), np.arange(edges.num_rows)
    known = (np.array(edges["source"]) != 7) & (np.array(edges["target"]) != 7)
    late = (time == 15) & (row % 50 == 0)
    nights = [time == 1, time <= 5, (time <= 17) | ((time == 18) & (row % 2 == 0)), time <= 19]
    nights = [*(night & ~late & (known | (time > 18)) for night in nights), known | (time > 18)]
    before = None
    for number, night in enumerate(nights):
        pq.write_table(edges.filter(night), dynsbm.folder / "log.parquet")
        summary = dynsbm("fit-dpl", "log.parquet", "--K", 3, "--resume", "run").stderr
        now = table(run, "labels")
        if before:
            both = before.join(now, ["node", "time"], right_suffix="_now", join_type="inner")
            revised = pc.sum(pc.not_equal(both["label"], both["label_now"])).as_py()
            assert f"{revised:,} of {both.num_rows:,} past labels" in summary
            assert revised < both.num_rows * (0.01 if number > 2 else 0.15)
        before = now
    truth = planted / "planted/truth.parquet"
    assert nmi(dynsbm, run, truth) > nmi(dynsbm, planted / "run", truth) - 0.005
    assert 7 in now["node"].to_pylist()


@pytest.mark.parametrize(
    "option", [["--K", 4], ["--window", 2], ["--directed"], ["--no-label-memory"], ["--chi2", 5]]
)
def test_resume_refuses_a_contradiction(dynsbm, planted, option):
    arguments = [planted / "planted/edges.parquet", "--resume", planted / "run", "-o", "new"]
    assert "contradicts the run" in dynsbm("fit-dpl", *arguments, *option, status=2).stderr
    assert not (dynsbm.folder / "new").exists()


def test_a_bipartite_run_resumes_with_shared_ids(dynsbm):
    dynsbm("simulate", "--bipartite", "--K", 3, "-o", "planted")
    edges = table(dynsbm.folder / "planted", "edges")
    targets = pc.subtract(edges["target"], pa.scalar(300, edges["target"].type))
    pq.write_table(edges.set_column(1, "target", targets), dynsbm.folder / "e.parquet")
    dynsbm("fit-dpl", "e.parquet", "--bipartite", "--K", 3, "--end", 24, "-o", "run")
    resumed = dynsbm.json("fit-dpl", "e.parquet", "--resume", "run")["resumed"]
    assert resumed["revised"] < resumed["past_labels"] / 200
    assert table(dynsbm.folder / "run", "nodes").num_rows == 600


@pytest.mark.parametrize(
    ("edges", "options", "least"),
    [
        ("mit-reality/edges.parquet", [], 0.94),
        ("soccer/edges.parquet", ["--window", "1y"], 0.95),
        ("bay-bikes/edges.parquet", ["--window", "1w", "--weight", "weight"], 0.96),
        ("highschool-2013/High-School_data_2013.csv.gz", ["--K", 9, "--window", "1h"], 0.98),
        ("highschool-2013/High-School_data_2013.csv.gz", ["--window", "1h"], 0.98),
        ("primary-school/primaryschool.csv.gz", ["--window", 3600], 0.93),
        ("college-football-fbs/edges.parquet", ["--K", 12], 0.92),
    ],
)
def test_real_groups_are_found(dynsbm, shared, edges, options, least):
    edges = shared / "data" / edges
    dynsbm("fit-dpl", edges, *options, "-o", "run")
    assert nmi(dynsbm, "run", edges.parent / "truth.parquet") > least
    assert json.loads((dynsbm.folder / "run/run.json").read_text())["fit"]["converged"]


def test_a_stray_date_makes_no_moves(dynsbm):
    rows = dynsbm(
        "simulate", "--nodes", 200, "--K", 2, "--switch-rate", 0, "--window", "1w", "-o", "-"
    )
    log = rows.stdout + "".join(f"{node},{node + 1},1979-12-31\n" for node in range(0, 20, 2))
    summary = dynsbm("fit-dpl", "-", "--K", 2, "--window", "1w", "-o", "run", stdin=log.encode())
    assert "1 stray snapshot" in summary.stderr
    assert columns(dynsbm.folder / "run", "nodes")["moves"].sum() == 0


def test_a_run_given_as_labels_brings_its_windows(dynsbm, planted):
    edges = planted / "planted/edges.parquet"
    dynsbm("fit-dpl", edges, "--K", 3, "--window", 2, "-o", "wide")
    dynsbm("changes", edges, "--labels", "wide", "-o", "changes")
    assert table(dynsbm.folder / "changes", "snapshots") == table(
        dynsbm.folder / "wide", "snapshots"
    )
    assert table(dynsbm.folder / "changes", "snapshots").num_rows == 10


def test_a_penalty_must_be_a_number(dynsbm, planted):
    edges = planted / "planted/edges.parquet"
    assert "--chi2" in dynsbm("fit-dpl", edges, "--K", 3, "--chi2", "nan", status=2).stderr
