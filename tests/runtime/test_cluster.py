"""A real scheduler and two worker processes, on loopback."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import distributed
import pytest

from dynsbm_cli import InputError
from dynsbm_cli.runtime import cluster as on_dask
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.runtime.tasks import workers as open_workers


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path):
    """Its address, a client to watch it with, and the worker processes."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            private = [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            command = [sys.executable, "-m", "dask", *arguments, *private]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, timeout=60))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


@pytest.fixture(scope="module")
def edges(module_dynsbm):
    """Enough ties for several shards."""
    module_dynsbm("simulate", "--nodes", 4000, "--K", 4, "--snapshots", 20, "-o", "planted")
    return module_dynsbm.folder / "planted/edges.parquet"


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_killed_worker_changes_no_table(dynsbm, cluster, edges):
    address, client, workers = cluster
    dynsbm("fit-dpl", edges, "--K", 4, "-o", "here")
    fit = dynsbm.start("fit-dpl", edges, "--K", 4, "-o", "there", "--scheduler", address)
    while fit.poll() is None and tasks_run(client) < 3:
        time.sleep(0.02)
    assert fit.poll() is None
    workers[0].kill()
    _, errors = fit.communicate(timeout=200)
    assert fit.returncode == 0, errors
    assert tables(dynsbm.folder / "there") == tables(dynsbm.folder / "here") != {}


def test_bands_and_clusters_come_out_the_same(dynsbm, cluster):
    address, client, _ = cluster
    dynsbm("simulate", "--nodes", 120, "--K", 2, "--snapshots", 8, "--survival", 0.7, "-o", "small")
    for command in (["resample", "--J", 60], ["thergm", "--estimate", "cmple"]):
        arguments = [*command, "small/edges.parquet", "--labels", "small/truth.parquet"]
        dynsbm(*arguments, "-o", "here")
        dynsbm(*arguments, "-o", "there", "--scheduler", address)
        assert tables(dynsbm.folder / "there") == tables(dynsbm.folder / "here") != {}
    assert tasks_run(client) > 1


def test_local_starts_a_cluster(dynsbm, edges):
    for out, extra in {"here": [], "there": ["--scheduler", "local", "--threads", 2]}.items():
        assert dynsbm("init", edges, "--K", 4, "-o", out, "-q", *extra).stderr == ""
    assert tables(dynsbm.folder / "there") == tables(dynsbm.folder / "here") != {}


def test_an_unreachable_scheduler_is_named(dynsbm, edges):
    address = f"127.0.0.1:{free_port()}"
    result = dynsbm("fit-dpl", edges, "--scheduler", address, "-o", "run", status=2)
    assert f"No Dask scheduler answers at {address}" in result.stderr
    assert not (dynsbm.folder / "run").exists()


def test_paused_workers_give_progress_or_an_error(monkeypatch, cluster):
    def pause(dask_worker):
        """As a worker does by itself when it is short of memory."""
        dask_worker.memory_manager.memory_pause_fraction = 0.0

    address, client, _ = cluster
    monkeypatch.setattr(on_dask, "_WORKER_SECONDS", 1)
    monkeypatch.setattr(on_dask, "_CONNECT_SECONDS", 1)
    with open_workers(1, address):
        results = map_tasks(abs, range(-40, 0))
        assert next(results) == 40
        client.run(pause, workers=list(client.nthreads())[:1])
        time.sleep(0.5)
        assert list(results) == list(range(39, 0, -1))
        results = map_tasks(abs, range(-40, 0))
        next(results)
        client.run(pause)
        time.sleep(0.5)
        with pytest.raises(InputError, match="paused for want of memory"):
            list(results)
