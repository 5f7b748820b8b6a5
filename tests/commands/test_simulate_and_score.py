import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"


def test_simulate_needs_no_arguments_and_made_the_sample(dynsbm):
    dynsbm("simulate")
    assert len(pq.read_table(dynsbm.folder / "network.simulate/truth.parquet")) == 600 * 24
    dynsbm("simulate", "--event", "jump", "--at", 17, "-o", "made", "--threads", 3)
    made = pq.read_table(dynsbm.folder / "made/truth.parquet")
    assert made.equals(pq.read_table(SAMPLES / "truth.parquet"))


def test_names_dates_and_weights_as_csv(dynsbm):
    options = "--nodes 1000 --snapshots 2 --names --start 2023-01-31 --window 1mo --weight 3 -o -"
    header, *lines = dynsbm("simulate", *options.split()).stdout.splitlines()
    source, target, time, _ = zip(*(line.split(",") for line in lines), strict=True)
    assert header == "source,target,time,weight"
    assert set(map(date.fromisoformat, time)) == {date(2023, 1, 31), date(2023, 2, 28)}
    assert len({*source, *target}) == 1000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--nodes 10", "--degree"),
        ("--preset thergm --survival 0.5", "--survival"),
        ("--form edges", "--coefficients"),
        ("--coefficients 1,x", "--coefficients"),
    ],
)
def test_bad_settings_leave_no_folder(dynsbm, options, cause):
    assert cause in dynsbm("simulate", *options.split(), status=2).stderr
    assert not list(dynsbm.folder.iterdir())


@pytest.fixture
def noisy(tmp_path):
    truth, rng = pq.read_table(SAMPLES / "truth.parquet"), np.random.default_rng(0)
    labels = np.where(rng.random(len(truth)) < 0.1, 7, truth["label"].to_numpy())
    pq.write_table(truth.set_column(2, "label", pa.array(labels)), tmp_path / "noisy.parquet")
    return tmp_path / "noisy.parquet"


def test_scores_equal_the_yardsticks(dynsbm, noisy, shared):
    pytest.importorskip("sklearn")
    truth, edges = SAMPLES / "truth.parquet", SAMPLES / "edges.parquet"
    command = [sys.executable, shared / "tools/score.py", noisy, truth, edges]
    theirs = json.loads(subprocess.check_output(command))
    ours = dynsbm.json("score", noisy, "--truth", truth, "--edges", edges)
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-4)


def test_score_prints_a_table_and_writes_nothing(dynsbm):
    (dynsbm.folder / "found.csv").write_text("node,time,label\na,1,x\nb,1,y\nc,1,y\na,3,y\nb,3,y\n")
    (dynsbm.folder / "chart.csv").write_text("node,time,label\na,0,Sales\nb,1,HR\na,2,HR\n")
    lines = dynsbm("score", "found.csv", "--truth", "chart.csv").stdout.replace('"', "").split()
    assert {"global_nmi,1", "switch_f1,1", "node_times,4", "unscored,1"} <= set(lines)
    assert len(list(dynsbm.folder.iterdir())) == 2


def test_score_needs_something_in_common(dynsbm):
    truth = SAMPLES / "truth.parquet"
    assert "--truth" in dynsbm("score", truth, status=2).stderr
    (dynsbm.folder / "other.csv").write_text("node,label\nnobody,1\n")
    assert "labels none of" in dynsbm("score", truth, "--truth", "other.csv", status=2).stderr
