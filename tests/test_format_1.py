"""Runs as format 1 wrote them. Every later version must open them whole; never regenerate them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from dynsbm_cli import InputError, fit_dpl
from dynsbm_cli.tables.run import load_run

RUNS = Path(__file__).with_name("format_1")
KINDS = "simulate init fit-dpl relabel score impact resample changes thergm predict".split()  # noqa: SIM905
EDGES = RUNS / "simulate/edges.parquet"


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_whole_and_has_a_report(dynsbm, kind):
    run = load_run(RUNS / kind)
    assert (run.info["format_version"], run.info["command"]) == (1, kind)
    stored = [*run.tables.values(), *run.state.values()]
    assert len(stored) == len(list((RUNS / kind).rglob("*.*"))) - 1
    dynsbm("report", RUNS / kind, "-o", "page.html")
    assert f"dynsbm {kind}" in (dynsbm.folder / "page.html").read_text()


def test_a_fit_is_updated_once_from_its_whole_history(tmp_path):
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


@pytest.mark.parametrize("kind", ["fit-dpl", "thergm"])
def test_a_model_still_predicts_and_labels(dynsbm, kind):
    assert (
        len(dynsbm("predict", RUNS / kind, EDGES, "--top", 5, "-o", "-").stdout.splitlines()) == 6
    )
    truth = RUNS / "simulate/truth.parquet"
    assert dynsbm.json("score", RUNS / kind, "--truth", truth)["global_nmi"] > 0.9


def test_the_first_tutorial_runs_unchanged(tmp_path):
    (tmp_path / "sample_data").symlink_to(RUNS.parents[1] / "sample_data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["sh", "-e", RUNS / "tutorial.sh"]
    subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / "labels.csv").read_text().startswith("node,time,label,probability")
    effects = load_run(tmp_path / "event").effects
    assert pc.any(effects["significant"]).as_py()
    assert (tmp_path / "event.html").exists()
