"""Runs as format 1 wrote them. Every later version must open them whole; never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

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


def test_a_fit_resumes_from_where_it_ended(dynsbm):
    shutil.copytree(RUNS / "fit-dpl", dynsbm.folder / "run")
    summary = dynsbm("fit-dpl", EDGES, "--resume", "run").stderr
    resumed = json.loads((dynsbm.folder / "run/run.json").read_text())["resumed"]
    assert "Resumed, refitting from 2024-" in summary
    assert "refitting from 2024-01-01:" not in summary  # the first snapshot
    assert resumed["revised"] < resumed["past_labels"] / 50


@pytest.mark.parametrize("kind", ["fit-dpl", "thergm"])
def test_a_model_still_predicts_and_labels(dynsbm, kind):
    assert (
        len(dynsbm("predict", RUNS / kind, EDGES, "--top", 5, "-o", "-").stdout.splitlines()) == 6
    )
    truth = RUNS / "simulate/truth.parquet"
    assert dynsbm.json("score", RUNS / kind, "--truth", truth)["global_nmi"] > 0.9
