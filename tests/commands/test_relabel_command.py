from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"
FOUND = """node,time,cluster
a,2024-01-01,p\nb,2024-01-01,p\nc,2024-01-01,q\nd,2024-01-01,q
a,2024-02-01,q\nb,2024-02-01,q\nc,2024-02-01,p\ne,2024-02-01,r
"""


def labels_in(table):
    return [line.split(",")[2].strip('"') for line in table.splitlines()[1:]]


def test_any_tools_labels_are_aligned_and_then_named(dynsbm):
    assert labels_in(dynsbm("relabel", "-", "-o", "-", stdin=FOUND.encode()).stdout) == [
        *"00110012"
    ]
    (dynsbm.folder / "chart.csv").write_text("node,label\na,Sales\nd,new 1\n")
    named = dynsbm("relabel", "-", "--to", "chart.csv", "-o", "-", stdin=FOUND.encode()).stdout
    assert labels_in(named)[4:] == ["Sales", "Sales", "new 1", "new 2"]


def test_two_labels_at_one_time_are_refused(dynsbm):
    clash = (FOUND + "a,2024-02-01,p\n").encode()
    assert "two labels" in dynsbm("relabel", "-", stdin=clash, status=2).stderr


def test_posteriors_are_used_and_renamed_too(dynsbm):
    dynsbm("fit-dpl", SAMPLES / "office.csv", "--K", 3, "--posteriors", "-o", "fit")
    keys, fitted = [(name, "ascending") for name in ("time", "node", "label")], {}
    for name in ("labels", "posteriors"):
        path = dynsbm.folder / f"fit/{name}.parquet"
        table = fitted[name] = pq.read_table(path).sort_by(keys)
        week = np.unique(table["time"], return_inverse=True)[1]
        rotated = pa.array((table["label"].to_numpy() + week) % 3)
        pq.write_table(table.set_column(2, "label", rotated), path)
    assert dynsbm.json("relabel", "fit")["method"] == "posteriors"
    for name, table in fitted.items():
        restored = pq.read_table(dynsbm.folder / f"fit.relabel/{name}.parquet")
        assert restored.sort_by(keys).to_pydict() == table.to_pydict()
