"""`impact` and `resample` through the library, under their defaults."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from benchmarks.impact_cases import Case
from dynsbm_cli import InputError, fit_dpl, impact, resample
from tests.impact.logs import DAY, dated, flagged, in_sales, log_of, row_of, teams, thinned

SALES = "Sales", "Sales"


def said(run):
    return " ".join(run.info["findings"])


def test_an_effect_is_told_tabled_and_drawn(dynsbm):
    pq.write_table(Case(inside=0.6)(0).edges, dynsbm.folder / "edges.parquet")
    pq.write_table(teams(), dynsbm.folder / "teams.parquet")
    given = "edges.parquet", "--labels", "teams.parquet", "--pair", "Sales,Sales"
    done = dynsbm("impact", *given, "--at", 20, "--exclude", "3..4", "-o", "run")
    effects, shifts, bands = (
        pd.read_parquet(dynsbm.folder / f"run/{name}.parquet")
        for name in ("effects", "shifts", "bands")
    )
    first = effects.iloc[0]
    assert f"Ties within Sales fell {-first.relative:.0%} (" in done.stderr
    assert "against a forecast from 17." in done.stderr
    assert (first.event, first.since, first.until) == (20, 20, 31)
    assert first.relative_lower < -0.4 < first.relative_upper
    assert first.effect_lower < first.effect < first.effect_upper < 0
    pairs = effects[effects.significant].dropna(subset="block_to")
    assert pairs[["measure", "block_to"]].to_numpy().tolist() == [["p", "Sales"], ["mix", "Sales"]]
    assert effects.query("measure == 'switch_rate'").status.item() == "constant"

    shift = shifts.iloc[0]
    assert shift.term == "level_shift"
    assert shift.lower < np.log(0.6) < shift.upper < 0
    last = bands[::4].query("time == 22").set_index("model")
    assert last.p_upper["impact"] < last.p_lower["counterfactual"]
    assert last["lambda"]["impact"] == pytest.approx(59 * last.p["impact"])


def test_no_effect_comes_with_what_would_have_been_found():
    case = Case(K=4)
    run = impact(log_of(case), labels=case(0).labels, at=20, model="level")
    assert run.info["significant"] == 0
    assert "would be found 4 times in 5" in said(run)
    assert set(run.tables["shifts"]["term"].to_pylist()) == {"level_shift"}
    fall = row_of(run, "mix", 0, 0)["detectable"]
    for share, found in ((fall / 3, set()), (fall * 1.5, {(0, 0)})):
        sample = Case(K=4, inside=1 - share)(0)
        assert flagged(impact(sample.edges, labels=sample.labels, at=20), "mix") == found


def test_the_rest_of_the_network_is_the_control():
    sample = Case(K=4, swings=0.4, inside=0.7)(0)
    run = impact(sample.edges, labels=sample.labels, at=20)
    assert (flagged(run), flagged(run, "mix")) == (set(), {(0, 0)})


def test_a_named_pair_pays_for_no_others():
    sample = Case(300, K=10, inside=0.85)(0)
    rows = [
        row_of(impact(sample.edges, labels=sample.labels, at=20, pair=pair), "mix", 0, 0)
        for pair in (None, ["0,0"])
    ]
    assert rows[0]["p_adjusted"] > min(30 * rows[0]["p_value"], 0.99)
    assert rows[1]["p_adjusted"] < 3 * rows[1]["p_value"]


def test_fewer_messages_on_the_same_ties_are_an_effect():
    log = log_of(Case())
    run = impact(pd.concat([log, log[(log.time < 20) | ~in_sales(log)]]), labels=teams(), at=20)
    assert (flagged(run), flagged(run, "mix")) == (set(), {SALES})
    assert row_of(run, "rows")["significant"]
    assert row_of(run, "rows")["relative"] == pytest.approx(-0.22, abs=0.03)
    assert not row_of(run, "volume")["significant"]


def test_passing_and_gradual_effects_need_no_horizon():
    log = log_of(Case(after=40))
    row = row_of(impact(thinned(log, log.time.between(20, 22), 0.4), labels=teams(), at=20), "rows")
    assert (row["significant"], row["until"]) == (True, 23)
    assert row["relative"] == pytest.approx(-0.4, abs=0.05)
    sample = Case(K=4, inside=0.4, gradual=True)(0)
    assert flagged(impact(sample.edges, labels=sample.labels, at=20), "mix") == {(0, 0)}


@pytest.mark.parametrize("weekends_off", [False, True])
def test_a_shutdown_is_an_effect_at_its_own_date(weekends_off):
    log = log_of(Case(before=28, after=21))
    log = log[~log.time.between(29, 31) & ((log.time - 1) % 7 < 7 - 2 * weekends_off)]
    run = impact(dated(log), labels=teams(), at="2024-01-29", window="1d")
    row = row_of(run, "rows")
    assert (str(row["event"].date()), str(row["until"].date())) == ("2024-01-29", "2024-02-01")
    assert (row["significant"], row["relative"]) == (True, -1)
    assert "3 empty windows counted as zero" in said(run)
    excluded = impact(
        dated(log), labels=teams(), at="2024-01-29", window="1d", exclude=["2024-01-29..2024-01-31"]
    )
    assert excluded.info["significant"] == 0
    assert "Event at 2024-01-29" in said(excluded)
    assert "windows from 2024-02-01" in said(excluded)


def test_weekends_gaps_holidays_and_a_half_day_are_no_effects():
    log = log_of(Case(before=26, after=19, weekend=0.2))
    log = log[~log.time.isin([10, 31, 32])]
    log = thinned(log, log.time.isin([16, 17, 45]), 0.8)
    hours = np.random.default_rng(0).integers(0, np.where(log.time == 45, 6, 24)).astype("m8[h]")
    run = impact(
        dated(log).assign(time=lambda log: log.time + hours),
        labels=teams(),
        window="1d",
        at="2024-01-27",
    )
    assert (run.info["season"], run.info["significant"]) == (7, 0)
    assert row_of(run, "rows")["detectable"] < 0.25


def test_a_yearly_cycle_is_no_effect():
    log = log_of(Case(60, before=130, after=10))
    log = thinned(log, ((log.time / 52.18 + 0.3) % 1 > 0.8), 0.5)
    options = {"labels": teams(60), "at": "2026-06-29", "window": "1w"}
    assert impact(dated(log, 7 * DAY), **options).info["significant"] == 0
    assert row_of(impact(dated(log, 7 * DAY), season=0, **options), "rows")["relative"] < -0.3


def test_a_control_series_explains_a_fall():
    log, times = log_of(Case()), np.arange(1, 31)
    demand = np.random.default_rng(2).uniform(0.7, 1, 30) * np.where(times < 20, 1, 0.5)
    log = thinned(log, log.time > 0, 1 - demand[log.time - 1])
    assert row_of(impact(log, labels=teams(), at=20), "rows")["significant"]
    controls = pd.DataFrame({"time": times, "orders": 1000 * demand})
    assert impact(log, labels=teams(), at=20, controls=controls).info["significant"] == 0
    with pytest.raises(InputError, match="give --controls for that time"):
        impact(log, labels=teams(), at=20, controls=controls[:19])


def test_hiring_changes_the_volume_but_no_rate():
    log = log_of(Case())
    hired = (log[["source", "target"]] % 6 == 0).any(axis=1)
    run = impact(log[~hired | (log.time >= 20)], labels=teams(), at=20)
    assert row_of(run, "volume")["significant"]
    assert flagged(run) == flagged(run, "mix") == set()


def test_a_team_that_leaves_is_named():
    log = log_of(Case())
    run = impact(log[(log.time < 20) | in_sales(log)], labels=teams(), at=20)
    assert "Nobody is left in Support." in said(run)
    assert row_of(run, "p", "Support", "Support")["status"] == "no_pairs"
    assert row_of(run, "active")["significant"]


def test_movers_are_no_effect_and_labels_that_end_early_go_on():
    sample = Case(160, K=4, switch=0.03)(0)
    assert impact(sample.edges, labels=sample.labels, at=20).info["significant"] == 0
    early = fit_dpl(sample.edges, K=4, end=20)
    assert impact(sample.edges, labels=early, at=20).info["significant"] == 0


def test_a_rise_from_zero_has_no_ratio():
    log = log_of(Case())
    run = impact(
        log[(log.time >= 20) | ((log.source + log.target) % 2 == 0)], labels=teams(), at=20
    )
    row = row_of(run, "p", "Sales", "Support")
    assert (row["significant"], row["relative"], row["relative_upper"]) == (True, None, None)
    assert 0 < row["effect_lower"] < row["effect"] < row["effect_upper"]
    assert "between Sales and Support rose from zero" in said(run)
    assert "-fold" not in said(run)


def test_several_events_with_skip_and_horizon():
    log = log_of(Case(before=14, after=26))
    log = thinned(log, log.time == 15, 0.7)
    log = thinned(log, in_sales(log) & (log.time >= 27), 0.5)
    run = impact(log, labels=teams(), at=[27, 15], skip=1, horizon=8)
    found = run.effects.to_pandas().query("significant and measure == 'p'")
    assert found[["event", "since", "until", "block_to"]].to_numpy().tolist() == [
        [27, 28, 35, "Sales"]
    ]
    assert found.relative.item() == pytest.approx(-0.5, abs=0.06)


@pytest.mark.parametrize("membership", ["before", "after"])
def test_a_redrawn_chart_is_no_effect_on_those_held(membership):
    node = np.arange(120)
    chart = pd.DataFrame(
        {
            "node": [*node, *node],
            "time": np.repeat([1, 20], 120),
            "label": np.append(node, node // 2) % 2,
        }
    )
    run = impact(log_of(Case()), labels=chart, at=20, membership=membership)
    assert (run.info["significant"], row_of(run, "switch_rate")["status"]) == (0, "labels_only")


def test_weights_have_no_unit_and_one_pair_decides_nothing():
    log = log_of(Case())
    plain = (1 + (log.source + log.time) % 3) * np.where(in_sales(log) & (log.time >= 20), 1.5, 1)
    flooded = plain.mask(~log.time.duplicated(keep="last"), 5000)
    runs = [
        impact(log.assign(w=w), weight="w", labels=teams(), at=20)
        for w in (plain, plain / 1000, flooded)
    ]
    assert [flagged(run) for run in runs] == [{SALES}] * 3
    assert runs[1].effects["p_value"].to_pylist() == pytest.approx(
        runs[0].effects["p_value"].to_pylist(), rel=1e-3
    )


@pytest.mark.parametrize("bipartite", [False, True])
def test_one_way_ties_are_told_apart(bipartite):
    log = log_of(Case(directed=True, contrast=2))
    log = thinned(log, (log.time >= 20) & (log.source % 2 < log.target % 2), 0.5)
    options = {"labels": teams(), "directed": True, "bipartite": bipartite}
    assert flagged(impact(log, at=20, **options)) == {("Sales", "Support")}
    _, out, back, _ = resample(log, **options).tables["bands"].to_pylist()[-4:]
    assert out["p_upper"] < back["p_lower"]


def test_among_many_groups_only_pairs_with_ties_have_rows():
    sample = Case(606, K=101, contrast=400, inside=0.1, before=10, after=4)(0)
    run = impact(sample.edges, labels=sample.labels, at=11)
    effects, tied = (
        run.effects.to_pandas(),
        run.tables["blocks"].to_pandas().query("block_from <= block_to"),
    )
    assert (
        len(effects.query("measure == 'p'"))
        == tied.groupby(["block_from", "block_to"]).ngroups
        < 5151
    )
    assert flagged(run, "mix") == {(0, 0)}


def test_draws_give_the_bands_on_any_number_of_threads():
    log = log_of(Case(inside=0.5, before=10, after=4))
    one, two = (resample(log, labels=teams(), at=11, J=39, threads=n).tables for n in (1, 2))
    assert one["draws"].equals(two["draws"])
    assert len(one["draws"]) == 39 * len(one["bands"]) == 39 * 2 * 14 * 4
    own, band = one["draws"]["p"].to_pylist()[: 39 * 14 * 4 : 14 * 4], one["bands"].to_pylist()[0]
    assert (band["p_lower"], band["p_upper"]) == pytest.approx((min(own), max(own)))
    computed = impact(log, labels=teams(), at=11).tables["bands"].to_pandas()
    drawn = impact(log, labels=teams(), at=11, J=2000).tables["bands"].to_pandas()
    assert (drawn.p_upper - drawn.p).to_numpy() == pytest.approx(
        computed.p_upper - computed.p, rel=0.2
    )


@pytest.mark.parametrize("snapshots", [1, 3])
def test_bands_need_no_long_history(snapshots):
    log = log_of(Case(300)).query(f"time <= {snapshots}")
    for row in resample(log, labels=teams(300)).tables["bands"].to_pylist():
        assert row["p"] / 3 < row["p_lower"] < row["p"] < row["p_upper"] < 3 * row["p"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": None}, "--at"),
        ({"at": 99}, "outside the data"),
        ({"at": 4}, "Too few whole snapshots come before 4"),
        ({"alpha": 0.01, "J": 50}, "at least 199 draws"),
        ({"skip": 11}, "shorten --skip"),
        ({"season": 12}, "fit twice"),
        ({"horizon": "2w"}, "number of windows"),
        ({"pair": ["Sales,Legal"]}, "they are Sales, Support"),
        ({"exclude": ["9..3"]}, "ends before it begins"),
        ({"controls": pd.DataFrame({"orders": [1.5]})}, "needs a time column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        impact(log_of(Case(40)), labels=teams(40), **{"at": 20} | options)


@pytest.mark.parametrize(
    ("name", "options", "least", "most"),
    [
        ("flights", {"window": "1d", "at": "2013-02-08"}, -0.6, -0.46),
        ("soccer", {"window": "1mo", "at": "2020-03-01"}, -1, -0.9),
    ],
)
def test_real_events(shared, name, options, least, most):
    row = row_of(impact(shared / f"data/{name}/edges.parquet", K=1, **options), "rows")
    assert row["significant"]
    assert least <= row["relative"] <= most


def test_mit_winter_break(shared):
    folder = shared / "data/mit-reality"
    run = impact(
        folder / "edges.parquet",
        labels=folder / "truth.parquet",
        start="2004-09-12",
        at="2004-12-12",
    )
    assert ("sloan", "sloan") in flagged(run)
