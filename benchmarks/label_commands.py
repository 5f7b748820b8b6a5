"""CPU seconds and peak memory of `score`, `relabel`, `predict` and `simulate`."""

import tempfile
from pathlib import Path

from common import command_line, dynsbm, print_table, python

# The shape to plant, its nodes, and what `simulate` draws of that size.
CASES = {
    "300,000 passing nodes, 1,000 snapshots": ("passing-long", 300_000, 5, 1000, 0.003),
    "300 groups": ("many", 12_500, 300, 12, 1),
    "5,000 groups": ("many", 208_000, 5000, 12, 1),
}


def measure(shared, folder, shape, nodes, K, snapshots, active):
    python(shared / "tools/planted_shapes.py", shape, folder, "--seed", 1, "--nodes", nodes)
    edges, truth, fit = (folder / name for name in ("edges.parquet", "truth.parquet", "fit"))
    dynsbm("fit-dpl", edges, "-o", fit)
    drawn = ["--nodes", nodes, "--K", K, "--snapshots", snapshots, "--active", active]
    for arguments in (
        ["score", fit, "--truth", truth, "--edges", edges],
        ["relabel", fit, "--to", truth],
        ["predict", fit, edges],
        ["simulate", *drawn, "--degree", 8, "--contrast", 2 * K],
    ):
        cost = min(dynsbm(*arguments, "-o", folder / "out") for _ in range(2))
        yield f"{cost.cpu:.1f} s, {cost.megabytes:,.0f} MB"


if __name__ == "__main__":
    shared = command_line(__doc__).shared
    with tempfile.TemporaryDirectory() as folder:
        rows = ((name, *measure(shared, Path(folder), *case)) for name, case in CASES.items())
        print_table(["network", "`score`", "`relabel`", "`predict`", "`simulate`"], rows)
