"""A run folder is whole after a kill at any step of its replacement."""

import json
import os
import shutil
import threading
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynsbm_cli import InputError, Run, load


def run_number(n):
    """Each has a table that the other lacks."""
    info = {"command": "fit-dpl", "K": n, "versions": {"dynsbm": "0"}}
    table = pa.table({"n": [n] * 1000})
    return Run(info, {"labels": table, f"only{n}": table}, {"windows": np.array([n])})


def number_in(folder):
    """As another program would read it."""
    info = json.loads((folder / "run.json").read_text())
    tables = [path for path in folder.glob("*.parquet") if path.exists()]
    assert {path.name for path in tables} == {"labels.parquet", f"only{info['K']}.parquet"}
    assert {pq.read_table(path)["n"][0].as_py() for path in tables} == {info["K"]}
    assert np.load(folder / "state/windows.npy") == [info["K"]]
    return info["K"]


def killed_at(step, work):
    """Whether `work` was still going at its `step`th change of the file system."""
    if not (child := os.fork()):
        steps = count()

        def fatal(change):
            return lambda *a, **k: os._exit(9) if next(steps) == step else change(*a, **k)

        try:
            for name in ("replace", "rename", "link", "symlink", "unlink", "rmdir", "mkdir"):
                setattr(os, name, fatal(getattr(os, name)))
            work()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


def no_links(*_):
    raise PermissionError


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("links", [True, False])
def test_a_kill_at_any_step_leaves_a_whole_run(monkeypatch, tmp_path, links):
    if not links:
        monkeypatch.setattr(os, "symlink", no_links)
    folder, found = tmp_path / "run", []
    for step in count():
        shutil.rmtree(folder, ignore_errors=True)
        run_number(1).save(folder)
        (folder / "notes.txt").write_text("mine")
        inode = folder.stat().st_ino
        if not killed_at(step, lambda: run_number(2).save(folder)):
            break
        if links:
            number_in(folder)
        found.append(load(folder).info["K"])
        assert number_in(folder) == found[-1]
        run_number(3).save(folder)
        names = {"labels.parquet", "only3.parquet", "run.json", "state", "notes.txt"}
        assert {path.name for path in folder.iterdir()} == names
        assert folder.stat().st_ino == inode  # as a mount point needs
    assert found == sorted(found)
    assert set(found) == {1, 2}
    assert not any(path.is_symlink() for path in folder.rglob("*"))


def test_a_reader_never_meets_half_a_run(tmp_path):
    run_number(0).save(tmp_path)
    writer = threading.Thread(target=lambda: [run_number(n).save(tmp_path) for n in range(60)])
    writer.start()
    while writer.is_alive():
        run = load(tmp_path)
        assert run.labels["n"][0].as_py() == run.state["windows"][0] == run.info["K"]
    assert number_in(tmp_path) == 59


def test_a_changed_file_is_not_believed(tmp_path):
    run_number(1).save(tmp_path)
    np.save(tmp_path / "state/windows.npy", [2])
    with pytest.raises(InputError, match=r"damaged: .*windows\.npy"):
        load(tmp_path).state["windows"]


def test_nothing_of_the_users_is_replaced_or_deleted(tmp_path):
    folder = tmp_path / "run"
    run_number(1).save(folder)
    (folder / "only2.parquet").write_text("mine")
    with pytest.raises(InputError, match="your own"):
        run_number(2).save(folder)
    (tmp_path / "thesis.txt").write_text("mine")
    info = load(folder).info
    (folder / "run.json").write_text(json.dumps(info | {"files": ["../thesis.txt"]}))
    with pytest.raises(InputError, match="damaged"):
        run_number(3).save(folder)
    assert (folder / "only2.parquet").read_text() == (tmp_path / "thesis.txt").read_text()
