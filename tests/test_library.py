"""The functions, as a notebook calls them."""

import os
import pickle
import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dynsbm_cli
from dynsbm_cli import InputError, Run, fit_dpl, impact, load, simulate
from dynsbm_cli.commands.app import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
OFFICE = ROOT / "sample_data/office.csv"


def assert_same_tables(run, other):
    assert run.tables.keys() == other.tables.keys()
    for name in run.tables:
        assert run.tables[name].equals(other.tables[name]), name


@pytest.fixture(scope="module")
def planted():
    return simulate(nodes=60, K=2, snapshots=14, survival=0.6)


@pytest.fixture(scope="module")
def fitted(planted):
    return fit_dpl(planted.edges, K=2)


def test_the_examples_of_its_page_run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("sample_data").symlink_to(ROOT / "sample_data")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert "<svg" in Path("groups.html").read_text()


def test_every_command_is_a_function():
    for name in COMMANDS:
        assert name.replace("-", "_") in dynsbm_cli.__all__
        assert callable(getattr(dynsbm_cli, name.replace("-", "_")))


CALLS = {
    "simulate": ([], {"nodes": 60}),
    "init": (["planted"], {"K": 2}),
    "fit-dpl": (["planted"], {}),
    "impact": (["planted"], {"labels": "fitted", "at": 11}),
    "resample": (["planted"], {"labels": "fitted", "J": 40}),
    "changes": (["planted"], {"labels": "fitted"}),
    "thergm": (["planted"], {"labels": "fitted", "estimate": "cmple"}),
    "predict": (["fitted", "planted"], {"top": 5}),
    "relabel": (["fitted"], {"to": "planted"}),
    "score": (["fitted"], {"truth": "planted", "edges": "planted"}),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_function_gives_its_commands_tables(dynsbm, tmp_path, capfd, planted, fitted, name):
    arguments, options = CALLS[name]
    runs = {"planted": planted, "fitted": fitted}
    for folder, run in runs.items():
        run.save(tmp_path / folder)
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    dynsbm(name, *arguments, *flags, "-o", "run")
    function = getattr(dynsbm_cli, name.replace("-", "_"))
    found = function(*map(runs.get, arguments), **{k: runs.get(v, v) for k, v in options.items()})
    assert_same_tables(found, load(tmp_path / "run"))
    assert capfd.readouterr() == ("", "")


def test_any_table_and_any_way_to_write_a_time():
    run = fit_dpl(OFFICE, K=3)
    frame = pd.read_csv(OFFICE, parse_dates=["time"])
    halves = [frame[:5000], pa.table(frame[5000:])]
    for table in (frame, pl.read_csv(OFFICE), halves):
        assert_same_tables(
            fit_dpl(table, K="3", window=timedelta(weeks=1), start=date(2024, 1, 1)), run
        )
    typed = impact(OFFICE, labels=run, at=["2024-05-06"])
    assert_same_tables(impact(frame, labels=run, at=pd.Timestamp(2024, 5, 6)), typed)
    assert impact(frame, labels=run.labels.to_pandas(), at=date(2024, 5, 6)).effects


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"edges": None}, "EDGES takes a path"),
        ({"edges": {"source": [1]}}, "not a dict"),
        ({"edges": []}, "EDGES takes a path"),
        ({"edges": pd.DataFrame()}, "no rows"),
        ({"K": 0}, "--K '0'"),
        ({"K": {2}}, "--K takes"),
        ({"seed": 1.5}, "--seed takes a whole number"),
        ({"threads": 0}, "out of range"),
        ({"chi1": float("nan")}, "out of range"),
        ({"empty": "none"}, "missing or zero"),
        ({"directed": "no"}, "True or False"),
        ({"resume": pd.DataFrame()}, "not a dynsbm run"),
    ],
)
def test_bad_input_raises_input_error(options, words):
    with pytest.raises(InputError, match=words):
        fit_dpl(**{"edges": OFFICE} | options)


def test_a_run_is_kept_whole_and_shown_as_text(tmp_path, fitted):
    fitted.save(tmp_path / "run")
    loaded = load(tmp_path / "run")
    assert_same_tables(loaded, fitted)
    assert_same_tables(pickle.loads(pickle.dumps(loaded)), fitted)
    assert loaded.summary == fitted.summary != []
    assert "labels" in dir(fitted)
    assert not hasattr(fitted, "effects")
    hostile = Run({"command": "fit-dpl", "summary": ["<script>\x1b[2J"]}, {})
    assert "&lt;script&gt;\\x1b" in hostile._repr_html_()
    assert "\x1b" not in repr(hostile)


NOTEBOOK = """
import logging, os, signal, sys, threading, time, warnings
import numba, numpy, pyarrow, scipy.linalg, threadpoolctl

def settings():
    return (
        dict(os.environ), [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)],
        pyarrow.cpu_count(), pyarrow.io_thread_count(), numba.config.CACHE_DIR,
        [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        numpy.geterr(), "matplotlib" in sys.modules,
        logging.root.manager.disable, list(sys.meta_path), threading.active_count(),
    )

threadpoolctl.threadpool_limits(3)
before = settings()
from dynsbm_cli import fit_dpl, report
report(fit_dpl(sys.argv[1], threads=2))
time.sleep(0.1)
assert settings() == before
"""


def test_the_callers_process_is_left_alone(tmp_path):
    env = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    command = [sys.executable, "-c", NOTEBOOK, OFFICE]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())
