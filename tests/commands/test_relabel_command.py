from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dynsbm_cli import fit_dpl, relabel, score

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


def test_posteriors_are_used_and_renamed_too():
    fit = fit_dpl(SAMPLES / "office.csv", K=3, posteriors=True)
    keys, rotated = [(name, "ascending") for name in ("time", "node", "label")], {}
    for name in ("labels", "posteriors"):
        table = fit.tables[name]
        week = np.unique(table["time"], return_inverse=True)[1]
        rotated[name] = table.set_column(2, "label", [(table["label"].to_numpy() + week) % 3])
    run = relabel(replace(fit, tables=dict(fit.tables) | rotated))
    assert run.info["method"] == "posteriors"
    for name in rotated:
        restored = run.tables[name].sort_by(keys)
        given = fit.tables[name].select(restored.column_names).sort_by(keys)
        assert restored.to_pydict() == given.to_pydict()


def test_thousands_of_groups_numbered_anew_in_each_snapshot():
    rng, K = np.random.default_rng(0), 5000
    time, node = np.indices((3, 4 * K)).reshape(2, -1)
    label = np.array([rng.permutation(K) for _ in range(3)])[time, node // 4]
    run = relabel(pa.table({"node": node, "time": time, "label": label}))
    assert (run.info["K"], run.info["switch_rate"]) == (K, 0)
    truth = pa.table({"node": node[: 4 * K], "label": node[: 4 * K] // 4})
    assert score(run, truth=truth).info["misclustering"] == 0
