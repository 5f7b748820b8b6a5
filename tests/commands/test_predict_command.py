from datetime import datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

OFFICE = Path(__file__).resolve().parents[2] / "sample_data/office.csv"


@pytest.fixture(scope="module")
def dynsbm(module_dynsbm):
    module_dynsbm("fit-dpl", OFFICE, "--K", 3, "--end", "2024-06-24", "-o", "fit")
    return module_dynsbm


def predictions(dynsbm, *arguments):
    dynsbm("predict", *arguments, "-o", "found")
    return pq.read_table(dynsbm.folder / "found/predictions.parquet").to_pydict()


def test_the_top_ties_come_true_at_about_their_chance(dynsbm):
    found = predictions(dynsbm, "fit", OFFICE, "--end", "2024-06-24", "--top", 400, "--threads", 1)
    rows = (line.replace('"', "").split(",") for line in OFFICE.read_text().splitlines())
    future = {frozenset(row[:2]) for row in rows if row[2] == "2024-06-24"}
    hits = sum(
        frozenset(pair) in future for pair in zip(found["source"], found["target"], strict=True)
    )
    assert hits > 100 and hits == pytest.approx(sum(found["probability"]), rel=0.25)
    assert found["probability"] == sorted(found["probability"], reverse=True)
    assert set(found["time"]) == {datetime(2024, 6, 24)}
    assert found == predictions(dynsbm, "fit", OFFICE, "--end", "2024-06-24", "--top", 400)


def test_new_ties_from_a_history_longer_than_the_run(dynsbm):
    found = predictions(dynsbm, "fit", OFFICE, "--new")
    assert found["tied_before"] == [False] * 1000 and found["time"][0] == datetime(2024, 7, 1)


def test_given_pairs_keep_their_order_and_unknown_ids(dynsbm):
    pairs = "to,from\nAda Abe,Ana Costa\nNobody,Ada Abe\nAna Costa,Ada Abe\nAda Abe,Ada Abe\n"
    (dynsbm.folder / "pairs.csv").write_text(pairs)
    found = predictions(dynsbm, "fit", OFFICE, "--pairs", "pairs.csv")
    there, unknown, back, itself = found["probability"]
    assert 0 < there == back < 1 and unknown is None and itself == 0
    assert found["target"][1] == "Nobody"


def test_a_thergm_is_simulated_fitted_continued_and_predicted_from(dynsbm):
    dynsbm("simulate", "--nodes", 120, "--K", 2, "--coefficients", "-4,0.2,1", "-o", "panel")
    given = ["--labels", "panel/truth.parquet", "--estimate", "cmple"]
    dynsbm("thergm", "panel", *given, "-o", "model")
    estimates = pq.read_table(dynsbm.folder / "model/coefficients.parquet")["estimate"].to_pylist()
    assert estimates[:3] == pytest.approx([-4, 0.2, 1], abs=0.4)
    found = predictions(dynsbm, "model", "panel", "--top", 50)
    assert all(found["tied_before"]) and found["probability"][-1] == pytest.approx(0.7, abs=0.1)
    assert "differs" in dynsbm("predict", "model", "panel", "--end", 5, status=2).stderr
    rows = dynsbm("simulate", "--fitted", "model", "--snapshots", 2, "-o", "-").stdout.split()[1:]
    assert {row.split(",")[2] for row in rows} == {"6", "7"}


def test_one_snapshot_is_too_few(dynsbm):
    assert (
        "two snapshots" in dynsbm("predict", "fit", OFFICE, "--end", "2024-01-08", status=2).stderr
    )
