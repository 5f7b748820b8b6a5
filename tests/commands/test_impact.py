"""`impact`, `resample` and `changes`, as a user runs them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.impact_cases import Case

DAY = np.timedelta64(1, "D")
MONDAY = np.datetime64("2024-01-01")
GIVEN = "edges.parquet", "--labels", "teams.csv"


def write(folder, case, time=lambda t: t + 1, keep=None, weight=None, team=None):
    """Even nodes are in Sales, and odd ones in Support."""
    source, target, times = (column.to_numpy() for column in case(0).edges.columns)
    snapshot = times - 1
    columns = {"source": source, "target": target, "time": time(snapshot)}
    if weight:
        columns["weight"] = weight(source, target, snapshot)
    table = pa.table(columns)
    pq.write_table(
        table.filter(keep(source, target, snapshot)) if keep else table, folder / "edges.parquet"
    )
    team = team or (lambda node: ("Sales", "Support")[node % 2])
    rows = (f"{node},{team(node)}\n" for node in range(case.nodes))
    (folder / "teams.csv").write_text("node,label\n" + "".join(rows))


def rows(dynsbm, table, run="run"):
    return pq.read_table(dynsbm.folder / run / f"{table}.parquet").to_pylist()


def flagged(dynsbm, run="run"):
    effects = rows(dynsbm, "effects", run)
    return {
        (row["block_from"], row["block_to"])
        for row in effects
        if row["significant"] and row["measure"] == "p"
    }


def test_an_effect_is_told_tabled_and_drawn(dynsbm):
    write(dynsbm.folder, Case(300, inside=0.6))
    done = dynsbm("impact", *GIVEN, "--at", 20, "-o", "run", "--json")
    info, effects = json.loads(done.stdout), rows(dynsbm, "effects")
    assert info["events"] == [20]
    assert info["findings"][1].startswith(f"Ties within Sales fell {-effects[0]['relative']:.0%} (")
    assert info["findings"][1] in done.stderr
    assert info["placebo_significant"] == 0
    assert flagged(dynsbm) == {("Sales", "Sales")}
    assert [row["measure"] for row in effects] == [*"ppp", "volume", "active", "switch_rate"]
    assert [(row["status"], row["p_value"]) for row in effects[-2:]] == [("constant", 1)] * 2

    shift = next(row for row in rows(dynsbm, "shifts") if row["term"] == "level_shift")
    assert shift["lower"] < np.log(0.61) < shift["upper"] < 0
    last = {row["model"]: row for row in rows(dynsbm, "bands")[::4] if row["time"] == 22}
    assert last["impact"]["p_upper"] < last["counterfactual"]["p_lower"]
    assert last["impact"]["lambda"] == pytest.approx(149 * last["impact"]["p"])


def test_nothing_found_says_what_cannot_be_ruled_out(dynsbm):
    write(dynsbm.folder, Case(300), team=lambda node: "Desk" if node < 2 else "Floor")
    done = dynsbm("impact", *GIVEN, "--at", 20, "--model", "level", "-o", "run")
    assert "cannot be ruled out" in done.stderr
    desk = rows(dynsbm, "effects")[0]
    assert (desk["status"], desk["p_value"], desk["significant"]) == ("too_few_ties", None, False)
    assert {row["term"] for row in rows(dynsbm, "shifts")} == {"level_shift"}


def test_weekends_gaps_and_a_half_day_are_no_effects(dynsbm):
    rng = np.random.default_rng(0)

    def time(t):
        hours = rng.integers(0, np.where(t == 44, 6, 24)).astype("m8[h]")
        return (MONDAY + t * DAY + hours).astype("M8[s]")

    def keep(source, _, t):
        return ~np.isin(t, [9, 30, 31]) & ((t < 44) | (source % 4 == 0))

    write(dynsbm.folder, Case(300, before=26, after=19, weekend=0.2), time, keep)
    info = dynsbm.json("impact", *GIVEN, "--window", "1d", "--at", "2024-01-27", "-o", "run")
    assert (info["season"], info["significant"]) == (7, 0)
    assert rows(dynsbm, "effects")[0]["effect_upper"] < 0.2 * rows(dynsbm, "effects")[0]["observed"]
    assert dynsbm.json("changes", *GIVEN, "--window", "1d", "-o", "dates")["changes"] == 0


def test_several_events_with_skip_and_horizon(dynsbm):
    def keep(source, target, t):
        return (source + target) % 4 // 2 * ((source % 2 == 0) & (target % 2 == 0) & (t >= 26)) + (
            t == 14
        ) * (source % 3) == 0

    write(dynsbm.folder, Case(300, before=14, after=26), keep=keep)
    dynsbm("impact", *GIVEN, "--at", 27, "--at", 15, "--skip", 1, "--horizon", 8, "-o", "run")
    found = [row for row in rows(dynsbm, "effects") if row["significant"]]
    assert [(row["event"], row["block_from"]) for row in found] == [(27, "Sales"), (27, None)]
    assert found[0]["relative"] == pytest.approx(-0.5, abs=0.06)


def test_a_redrawn_chart_is_no_effect_by_default(dynsbm):
    write(dynsbm.folder, Case(300))
    chart = [
        f"{node},{t},{(node if t == 1 else node // 2) % 2}\n"
        for t in (1, 20)
        for node in range(300)
    ]
    (dynsbm.folder / "teams.csv").write_text("node,time,label\n" + "".join(chart))
    for membership in ((), ("--membership", "after")):
        assert dynsbm.json("impact", *GIVEN, "--at", 20, *membership)["significant"] == 0
    dynsbm("impact", *GIVEN, "--at", 20, "--membership", "current", "-o", "run")
    assert [row["significant"] for row in rows(dynsbm, "effects")] == [True] * 3 + [False] * 2 + [
        True
    ]


def test_weights_have_no_unit_and_one_pair_narrows_nothing(dynsbm):
    def plain(source, target, t):
        return (1 + (source + t) % 3) * np.where((t >= 19) & (source % 2 + target % 2 == 0), 1.5, 1)

    def flooded(source, target, t):
        first = np.zeros(len(t), bool)
        first[
            np.unique(np.where(source % 2 + target % 2 == 2, t, -1), return_index=True)[1][1:]
        ] = True
        return np.where(first, 5000, plain(source, target, t))

    weights = {"plain": plain, "scaled": lambda *tie: plain(*tie) / 1000, "flooded": flooded}
    for run, weight in weights.items():
        write(dynsbm.folder, Case(300), weight=weight)
        dynsbm("impact", *GIVEN, "--weight", "weight", "--at", 20, "-o", run)
        assert flagged(dynsbm, run) == {("Sales", "Sales")}
    p_values = {run: [row["p_value"] for row in rows(dynsbm, "effects", run)] for run in weights}
    assert p_values["scaled"] == pytest.approx(p_values["plain"], rel=1e-3)
    widths = {
        run: np.mean([r["p_upper"] / r["p_lower"] - 1 for r in rows(dynsbm, "bands", run)[3::4]])
        for run in weights
    }
    assert widths["flooded"] == pytest.approx(widths["plain"], rel=0.1)

    dynsbm("changes", *GIVEN, "--weight", "weight", "-o", "dates")
    assert {row["time"] for row in rows(dynsbm, "changes", "dates")} == {20}


@pytest.mark.parametrize("option", ["--directed", "--bipartite"])
def test_one_way_ties_are_told_apart(dynsbm, option):
    def keep(source, target, t):
        return (t < 19) | (source % 2 == 1) | (target % 2 == 0) | (source % 4 == 0)

    write(dynsbm.folder, Case(300, directed=True, contrast=2), keep=keep)
    labels = GIVEN if option == "--directed" else (*GIVEN, "--directed")
    dynsbm("impact", *labels, option, "--at", 20, "-o", "run")
    assert flagged(dynsbm) == {("Sales", "Support")}
    dynsbm("changes", *labels, option, "-o", "dates")
    rates = [row for row in rows(dynsbm, "changes", "dates") if row["kind"] == "rate"]
    assert [(row["time"], row["block_from"], row["block_to"]) for row in rates] == [
        (20, "Sales", "Support")
    ]
    dynsbm("resample", *labels, option, "--J", 39, "-o", "bands")
    _, out, back, _ = rows(dynsbm, "bands", "bands")[-4:]
    assert out["p_upper"] < back["p_lower"]


def test_resample_refits_and_ignores_the_thread_count(dynsbm):
    write(dynsbm.folder, Case(200, inside=0.5, before=10, after=4))
    for threads in (1, 2):
        dynsbm(
            "resample",
            "edges.parquet",
            "--K",
            2,
            "--at",
            11,
            "--J",
            39,
            "--threads",
            threads,
            "-o",
            threads,
        )
    draws, bands = (rows(dynsbm, table, "1") for table in ("draws", "bands"))
    assert draws == rows(dynsbm, "draws", "2")
    assert len(draws) == 39 * len(bands) == 39 * 2 * 14 * 4
    own = [row["p"] for row in draws[: len(draws) // 2 : 14 * 4]]
    assert (bands[0]["p_lower"], bands[0]["p_upper"]) == pytest.approx((min(own), max(own)))


def test_bands_need_no_long_history(dynsbm):
    write(dynsbm.folder, Case(300, before=2, after=1))
    dynsbm("resample", *GIVEN, "--J", 39, "-o", "run")
    for row in rows(dynsbm, "bands"):
        assert row["model"] == "fitted"
        assert row["p"] / 2 < row["p_lower"] < row["p"] < row["p_upper"] < 2 * row["p"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("impact", "--at"),
        ("impact --at 99", "outside the data"),
        ("impact --at 4", "Too few whole snapshots come before 4"),
        ("impact --at 20 --alpha 0.01 --J 50", "at least 199 draws"),
        ("resample --J 10", "at least 39 draws"),
        ("impact --at 20 --skip 11", "shorten --skip"),
        ("impact --at 20 --season 12", "fit twice"),
        ("impact --at 20 --horizon 2w", "number of windows"),
        ("changes --alpha nan", "no error rate"),
    ],
)
def test_refusals(dynsbm, arguments, message):
    write(dynsbm.folder, Case(40))
    assert message in dynsbm(*arguments.split(), *GIVEN, status=2).stderr


def test_mit_winter_break(dynsbm, shared):
    folder = shared / "data/mit-reality"
    data = folder / "edges.parquet", "--labels", folder / "truth.parquet"
    dynsbm(
        "impact",
        *data,
        "--start",
        "2004-09-12",
        "--at",
        "2004-12-12",
        "--horizon",
        "6w",
        "-o",
        "run",
    )
    assert ("sloan", "sloan") in flagged(dynsbm)
    dynsbm("changes", *data, "-o", "dates")
    assert "2004-12-19" in {str(row["time"].date()) for row in rows(dynsbm, "changes", "dates")}
