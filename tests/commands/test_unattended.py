"""The program under cron and in pipelines, with real signals."""

import csv
import gzip
import io
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

FIT = ("fit-dpl", "edges.csv", "--K", 2)
HOSTILE = "[red]\x1b]0;x\x07\u202e"


def write_edges(folder, nodes=30, rows=900, name=str):
    rng = np.random.default_rng(0)
    source = rng.integers(nodes, size=rows)
    target = (source + 2 * rng.integers(1, nodes // 2, size=rows)) % nodes
    with (folder / "edges.csv").open("w", encoding="utf-8") as file:
        ties = zip(map(name, source), map(name, target), rng.integers(1, 4, rows), strict=True)
        csv.writer(file).writerows([("source", "target", "time"), *ties])


@pytest.fixture(autouse=True)
def edges(tmp_path):
    write_edges(tmp_path)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def whole_run(folder):
    """K, after checking that every file is there and belongs to the same run."""
    info = json.loads((folder / "run.json").read_text())
    for name in info["files"]:
        (np.load if name.endswith(".npy") else pq.read_table)(folder / name)
    assert len(pq.read_table(folder / "sizes.parquet")["label"].unique()) == info["K"]
    return info["K"]


def wait_for(path, process):
    while not path.exists() and process.poll() is None:
        time.sleep(0.0002)


def test_a_run_states_how_it_read_and_keeps_the_users_files(dynsbm, tmp_path):
    result, run = dynsbm(*FIT), tmp_path / "edges.fit-dpl"
    assert "Read 900 rows from edges.csv" in result.stderr
    assert "time = time" in result.stderr
    assert "\x1b" not in result.stderr
    assert result.stdout == ""
    (run / "plots").mkdir()
    for name in ("notes.txt", "plots/one.svg", "state/mine"):
        (run / name).write_text("mine")
    again = dynsbm("init", "edges.csv", "-K", 3, "-o", run, "--quiet", "--json")
    assert again.stderr == ""
    assert json.loads(again.stdout) == json.loads((run / "run.json").read_text())
    files = {str(path.relative_to(run)) for path in run.rglob("*") if path.is_file()}
    own = {"run.json", *json.loads(again.stdout)["files"]}
    assert files - own == {"notes.txt", "plots/one.svg", "state/mine"}
    assert listing(tmp_path) == ["edges.csv", "edges.fit-dpl"]


def test_a_pipe_gives_the_same_labels_on_any_threads_in_any_order(dynsbm, tmp_path):
    head, *rows = (tmp_path / "edges.csv").read_bytes().splitlines(keepends=True)
    expected = dynsbm(*FIT, "-o", "-", "--threads", 1).stdout
    assert expected.startswith("node,time,label,probability\n")
    parquet = io.BytesIO()
    pq.write_table(pa.csv.read_csv(tmp_path / "edges.csv"), parquet)
    elsewhere = {"TZ": "Asia/Tokyo", "LC_ALL": "C"}
    for content in (gzip.compress(b"".join([head, *rows[::-1]])), parquet.getvalue()):
        piped = dynsbm(
            "fit-dpl", "-", "--k", 2, "-o", "-", "--threads", 3, stdin=content, env=elsewhere
        )
        assert piped.stdout == expected
    assert listing(tmp_path) == ["edges.csv"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("absent.csv",), "Cannot read absent.csv"),
        (("edges.csv", "--time", "when"), "no single column 'when'"),
        (("edges.csv", "--K", 31), "only 30 nodes"),
        (("edges.csv", "-o", "-", "--json"), "both need standard output"),
        (("edges.csv", "-o", "edges.csv"), "not a dynsbm run"),
        (("edges.csv", "-o", "."), "not a dynsbm run"),
        # The destination is checked before the input is opened.
        (("absent.csv", "-o", "edges.csv/run"), "Cannot write to"),
        (("-",), "Standard input has no rows"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(dynsbm, tmp_path, arguments, words):
    before = (tmp_path / "edges.csv").read_bytes()
    (line,) = dynsbm("fit-dpl", *arguments, "--quiet", status=2).stderr.splitlines()
    assert words in line
    assert listing(tmp_path) == ["edges.csv"]
    assert (tmp_path / "edges.csv").read_bytes() == before


def test_a_run_is_not_replaced_by_its_own_reader_or_an_older_program(dynsbm, tmp_path):
    info = dynsbm.json(*FIT, "-o", "run")
    for labels in ("run", "run/labels.parquet"):
        assert "replace the input" in dynsbm("relabel", labels, "-o", "run", status=2).stderr
    (tmp_path / "run" / "run.json").write_text(json.dumps(info | {"format_version": 3}))
    assert "upgrade" in dynsbm(*FIT, "-o", "run", status=2).stderr


def test_killed_while_writing_leaves_a_whole_run(dynsbm, tmp_path):
    dynsbm(*FIT, "-o", "run")
    (tmp_path / "run" / "notes.txt").write_text("mine")
    outcomes = []
    for moment in ("state", "labels.parquet", "run.json"):
        process = dynsbm.start("fit-dpl", "edges.csv", "--K", 3, "-o", "run")
        wait_for(tmp_path / "run/.dynsbm-new" / moment, process)
        process.kill()
        process.communicate()
        outcomes.append(process.returncode)
        assert whole_run(tmp_path / "run") in (2, 3)
        assert (tmp_path / "run" / "notes.txt").read_text() == "mine"
    assert -signal.SIGKILL in outcomes
    dynsbm(*FIT, "-o", "run")
    assert listing(tmp_path) == ["edges.csv", "run"]


def test_a_failed_write_leaves_the_old_run(dynsbm, tmp_path):
    dynsbm(*FIT, "-o", "run")
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))}
    result = dynsbm("fit-dpl", "edges.csv", "--K", 3, "-o", "run", "--quiet", status=1, **full)
    assert "have room" in result.stderr
    assert whole_run(tmp_path / "run") == 2
    assert listing(tmp_path) == ["edges.csv", "run"]


def test_runs_at_once_leave_one_of_them(dynsbm, tmp_path):
    processes = [dynsbm.start("fit-dpl", "edges.csv", "--K", K, "-o", "run") for K in (1, 2, 3)]
    for process in processes:
        _, errors = process.communicate()
        assert process.returncode == 0, errors
    assert whole_run(tmp_path / "run") in (1, 2, 3)
    assert listing(tmp_path) == ["edges.csv", "run"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_even_the_compiler_within_a_second(
    dynsbm, tmp_path, tmp_path_factory, number
):
    cold = {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    process = dynsbm.start(*FIT, env=cold, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert b"Compiling" in process.stderr.readline()
    process.send_signal(number)
    assert process.communicate(timeout=1) == (b"", b"")
    assert process.returncode == 128 + number
    assert listing(tmp_path) == ["edges.csv"]


BUSY = """
import hashlib
from dynsbm_cli import __main__
from dynsbm_cli.commands import app

def busy(arguments):
    print("working", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)  # like a kernel: no GIL, and deaf to signals

app.application = busy
__main__.main()
"""


def test_a_signal_does_not_wait_for_a_long_kernel():
    process = subprocess.Popen([sys.executable, "-c", BUSY], stdout=subprocess.PIPE)
    try:
        process.stdout.readline()
        time.sleep(0.1)
        process.terminate()
        assert process.wait(timeout=1) == 128 + signal.SIGTERM
    finally:
        process.kill()


def test_a_closed_pipe_ends_quietly(dynsbm):
    process = dynsbm.start(*FIT, "-o", "-", "--quiet")
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 0


def test_users_text_is_inert_on_a_terminal(dynsbm, tmp_path):
    write_edges(tmp_path, name=lambda node: f"{HOSTILE}{node}")
    screen, terminal = pty.openpty()
    process = dynsbm.start(*FIT, "-o", "-", stdout=terminal, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # the terminal closes with the program
        while piece := os.read(screen, 1 << 16):
            shown += piece
    os.close(screen)
    assert process.wait() == 0
    assert rb"[red]\x1b]0;x\x07\u202e7" in shown
    assert b"\x1b]0" not in shown
    error = dynsbm(*FIT, "--time", "source", status=2).stderr
    assert "\x1b" not in error


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "dynsbm_cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "fit-dpl" in result.stdout
    assert not loaded & {"numpy", "numba", "pyarrow", "scipy"}


def clique(nodes):
    return [(one, other) for one in nodes for other in nodes if one < other]


DEGENERATE = {
    "one snapshot": ([(*pair, 1) for pair in clique(range(6))], 2),
    "one tie": ([(0, 1, 1)], 2),
    "a star": ([(0, leaf, t) for leaf in range(1, 12) for t in (1, 2)], 3),
    "components": (
        [(*pair, t) for n in (0, 4, 8) for pair in clique(range(n, n + 4)) for t in (1, 2)],
        2,
    ),
    "one block": ([(*pair, t) for pair in clique(range(5)) for t in (1, 2)], 1),
    "a bot": (
        [(node, other, 1 + node % 2) for node in range(20) for other in (node + 2, 99)],
        "auto",
    ),
}


@pytest.mark.parametrize("shape", DEGENERATE)
def test_degenerate_networks_give_finite_results(dynsbm, tmp_path, shape):
    rows, K = DEGENERATE[shape]
    content = "u,v,t\n" + "".join(f"{one},{other},{time}\n" for one, other, time in rows)
    summary = dynsbm("fit-dpl", "-", "--K", K, stdin=content.encode()).stderr
    assert "nan" not in summary.lower()
    assert "Warning" not in summary
    labels = pq.read_table(tmp_path / "stdin.fit-dpl" / "labels.parquet")
    assert set(labels["node"].to_pylist()) == {node for row in rows for node in row[:2]}
    assert all(0 < chance <= 1 for chance in labels["probability"].to_pylist())
    for path in (tmp_path / "stdin.fit-dpl").glob("*.parquet"):
        for column in pq.read_table(path).columns:
            assert not pa.types.is_floating(column.type) or np.isfinite(column.drop_null()).all()
