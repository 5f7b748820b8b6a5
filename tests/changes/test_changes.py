"""`changes` through the library, under its defaults."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.impact_cases import NO_EVENT, Case
from dynsbm_cli import changes
from tests.impact.logs import dated, log_of, teams, thinned


def found(log, labels, **options):
    rows = changes(log, labels=labels, **options).tables["changes"].to_pylist()
    return [(row["time"], row["kind"], row["block_from"], row["block_to"]) for row in rows]


def test_a_shift_is_dated_and_the_other_pairs_do_not_mirror_it():
    log = log_of(Case(inside=0.5))
    assert found(log, teams()) == [(20, "rate", "Sales", "Sales"), (20, "volume", None, None)]
    assert found(log.assign(w=0.001), teams(), weight="w") == found(log, teams())


def test_a_shift_shows_against_swings_of_the_whole_network():
    sample = Case(K=4, swings=0.5, inside=0.5)(0)
    assert found(sample.edges, sample.labels) == [(20, "mix", 0, 0)]


def test_a_dip_is_two_changes_unless_it_is_excluded_or_controlled_for():
    log = log_of(Case())
    log = thinned(log, log.time.isin([12, 13]), 0.6)
    assert [row[0] for row in found(log, teams()) if row[1] == "volume"] == [12, 14]
    assert found(log, teams(), exclude=["12..13"]) == []
    closed = pd.DataFrame({"time": range(1, 31)}).eval("closed = 1 * (12 <= time <= 13)")
    assert found(log, teams(), controls=closed) == []


@pytest.mark.parametrize(("first", "words"), [(True, "rose from zero"), (False, "fell to zero")])
def test_zero_has_no_ratio(first, words):
    log = log_of(Case())
    log = log[((log.time >= 17) == first) | ((log.source + log.target) % 2 == 0)]
    findings = " ".join(changes(log, labels=teams()).info["findings"])
    assert "At 17: " in findings
    assert f"ties between Sales and Support {words}" in findings


def test_a_jump_is_measured_net_of_the_trend():
    findings = changes(log_of(Case(300, trend=0.1, degree=6, volume=0.5)), labels=teams(300)).info[
        "findings"
    ]
    assert len(findings) == 2
    assert re.match(r"At 20: the volume of ties fell (4[6-9]|5[0-4])%", findings[1])


def test_a_wave_of_moves():
    sample = Case(300, K=4, switch=0.02, moved=0.3)(0)
    assert [row[:2] for row in found(sample.edges, sample.labels)] == [
        (20, "switch_rate"),
        (21, "switch_rate"),
    ]


def test_a_split_is_one_change_and_not_its_rates():
    whole, parts = Case(degree=6)(0), Case(K=4, degree=6)(0)
    keep = lambda table, late: table.to_pandas().query(f"(time >= 20) == {late}")  # noqa: E731
    log, labels = (
        pd.concat([keep(one, False), keep(other, True)])
        for one, other in zip(whole[:2], parts[:2], strict=True)
    )
    told = [row for row in found(log, labels) if row[1] != "switch_rate"]
    assert told == [(20, "split", 0, 2), (20, "split", 1, 3)]


def test_weekends_and_gaps_are_no_changes():
    log = log_of(Case(before=26, after=19, weekend=0.2))
    assert found(dated(log[~log.time.isin([10, 31, 32])]), teams(), window="1d") == []


def test_few_false_alarms():
    names = (
        "ties that persist",
        "small counts",
        "each pair's own swings, fading",
        "shared swings, lasting",
    )
    samples = [NO_EVENT[name](seed) for name in names for seed in range(6)]
    assert np.count_nonzero([len(found(sample.edges, sample.labels)) for sample in samples]) <= 2


def test_mit_winter_break(shared):
    folder = shared / "data/mit-reality"
    dates = {
        str(row[0].date()) for row in found(folder / "edges.parquet", folder / "truth.parquet")
    }
    assert {"2004-12-19", "2005-01-02"} <= dates
