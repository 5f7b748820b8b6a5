"""Runs as each format wrote them. Later versions must open them whole; never regenerate them."""

import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from dynsbm_cli import InputError, changes, fit_dpl, predict, report, score
from dynsbm_cli.tables.run import load_run

RUNS = Path(__file__).with_name("format_1")
KINDS = "simulate init fit-dpl relabel score impact resample changes thergm predict".split()  # noqa: SIM905
EDGES = RUNS / "simulate/edges.parquet"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_whole_and_has_a_report(kind, version):
    folder = RUNS.with_name(f"format_{version}") / kind
    run = load_run(folder)
    assert (run.info["format_version"], run.info["command"]) == (version, kind)
    stored = [*run.tables.values(), *run.state.values()]
    assert len(stored) == sum(path.suffix != ".json" for path in folder.rglob("*.*"))
    assert f"dynsbm {kind}" in report(folder)


@pytest.mark.parametrize("name", ["fit-dpl", "weighted"])
def test_a_fit_of_format_2_is_updated_from_new_rows(tmp_path, name):
    runs = RUNS.with_name("format_2")
    shutil.copytree(runs / name, tmp_path / "run")
    edges = pq.read_table(runs / "simulate/edges.parquet")
    run = fit_dpl(edges.filter(pc.field("time") >= date(2024, 5, 27)), resume=tmp_path / "run")
    assert run.info["resumed"]["late_ties"] == 0
    assert pc.sum(run.snapshots["ties"]).as_py() == len(edges)
    assert score(run, truth=runs / "simulate").info["global_nmi"] > 0.9
    assert not changes(run, since="1w", alert=True).changes


def test_a_fit_of_format_1_is_updated_once_from_its_whole_history(tmp_path):
    shutil.copytree(RUNS / "fit-dpl", tmp_path / "run")
    before, edges = load_run(RUNS / "fit-dpl"), pq.read_table(EDGES)
    last = edges.filter(pc.field("time") == pc.max(edges["time"]))
    with pytest.raises(InputError, match="whole history this once"):
        fit_dpl(last, resume=tmp_path / "run")
    run = fit_dpl(edges, resume=tmp_path / "run")
    assert set(before.tables) <= set(run.tables)
    keys = ["node", "time", "label"]
    kept = before.labels.select(keys).join(run.labels.select(keys), keys, join_type="inner")
    assert len(kept) > 0.98 * len(before.labels)
    assert not list(tmp_path.glob("run/state/labels.npy"))
    assert fit_dpl(last, resume=tmp_path / "run").labels.equals(run.labels)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", ["fit-dpl", "thergm"])
def test_a_model_still_predicts_and_labels(kind, version):
    runs = RUNS.with_name(f"format_{version}")
    assert len(predict(runs / kind, runs / "simulate", top=5).predictions) == 5
    assert score(runs / kind, truth=runs / "simulate").info["global_nmi"] > 0.9


def test_the_first_tutorial_runs_unchanged(tmp_path):
    (tmp_path / "sample_data").symlink_to(RUNS.parents[1] / "sample_data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["sh", "-e", RUNS / "tutorial.sh"]
    subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / "labels.csv").read_text().startswith("node,time,label,probability")
    effects = load_run(tmp_path / "event").effects
    assert pc.any(effects["significant"]).as_py()
    assert (tmp_path / "event.html").exists()
