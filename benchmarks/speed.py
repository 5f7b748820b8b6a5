"""Whole-process time and peak memory of every command, with a warm compile cache.

`--parts` picks from: peers, commands, events, shapes, large (about a quarter of an hour) and huge
(as long, and 30 GB of disk). Without the yardsticks' folder, only commands, shapes and huge run.
"""

import json
import os
import tempfile
from pathlib import Path

from common import command_line, dynsbm, print_table, python

SMALL = ("--nodes", 600, "--K", 4, "--snapshots", 24, "--event", "jump", "--at", 17)
LARGE = ("--nodes", 20_000, "--K", 10, "--snapshots", 24, "--degree", 20, *SMALL[6:])
SHAPES = {
    "usual: 20,000 nodes, 20 snapshots": (10, "--nodes", 20_000, "--snapshots", 20),
    "10 times the nodes": (10, "--nodes", 200_000, "--snapshots", 20),
    "10 times the snapshots": (10, "--nodes", 20_000, "--snapshots", 200),
    "10 times the degree": (10, "--nodes", 20_000, "--snapshots", 20, "--degree", 120),
    "2,000 snapshots": (10, "--nodes", 1000, "--snapshots", 2000),
    "K = 300": (300, "--nodes", 30_000, "--snapshots", 10, "--degree", 20, "--contrast", 200),
    "2% active": (10, "--nodes", 100_000, "--snapshots", 100, "--active", 0.02, "--degree", 20),
    "a hub with a million ties": (10, "--nodes", 100_000, "--snapshots", 10),
}
# Arrow is kept out of this process, whose peak memory its children would inherit.
WRITE_CSV = """
import sys, pyarrow.csv, pyarrow.parquet
pyarrow.csv.write_csv(pyarrow.parquet.read_table(sys.argv[1]), sys.argv[2])
"""
ADD_HUB = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
edges = pq.read_table(sys.argv[1])
time, node = np.divmod(np.arange(1_000_000), 100_000)
hub = pa.table([np.full(len(node), 100_000), node, time + 1], schema=edges.schema)
pq.write_table(pa.concat_tables([edges, hub]), sys.argv[1])
"""
SHUFFLE_AS_TEXT = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq
edges, names = pq.read_table(sys.argv[1]), pa.array([f"user{n:07}" for n in range(1_000_000)])
source, target, time = (column.to_numpy() for column in edges.columns)
schema = pa.schema({"source": pa.string(), "target": pa.string(), "time": pa.int32()})
with pyarrow.csv.CSVWriter(sys.argv[2], schema) as writer:
    for rows in np.array_split(np.random.default_rng(0).permutation(len(time)), 100):
        columns = [names.take(source[rows]), names.take(target[rows]), time[rows]]
        writer.write_table(pa.table(columns, schema=schema))
"""


def best(job, *arguments, repeats=None):
    """The quickest of some runs; a first, short one may have compiled."""
    costs = [job(*arguments)]
    while len(costs) < (repeats or GIVEN.repeats) and costs[-1].wall < 60:
        costs.append(job(*arguments))
    return min(costs)


def shown(cost):
    return f"{cost.wall:.2f} s, {cost.megabytes:,.0f} MB"


def beside_networkit(edges, ours, repeats=None):
    peers = GIVEN.shared / "tools/peers.py"
    if not peers.exists():
        return "", ""
    options = "--K", 1, "--threads", 2
    cost = best(python, peers, "networkit-plm", edges, WORK / "peer", *options, repeats=repeats)
    return shown(cost), f"{cost.wall / ours.wall:.1f}"


def fit(edges, K, *options, threads=2):
    return dynsbm("fit-dpl", edges, "--K", K, "-o", WORK / "run", "--threads", threads, *options)


def planted(case):
    python(GIVEN.shared / "tools/planted.py", case, WORK / case, "--seed", 101)
    return WORK / case / "edges.parquet"


def simulated(name, *options):
    dynsbm("simulate", *options, "-o", WORK / name)
    return WORK / name / "edges.parquet"


def as_csv(edges):
    python("-c", WRITE_CSV, edges, edges.parent.with_suffix(".csv"))
    return edges.parent.with_suffix(".csv")


def nmi(edges):
    truth = edges.with_name("truth.parquet")
    scores = json.loads(dynsbm("score", WORK / "run", "--truth", truth, "--json").output)
    return f"{scores['global_nmi']:.3f}"


def peers():
    def rows():
        for case, K in {"synth8000": 30, "sparse": 8, "fast": 10, "churn": 15}.items():
            ours = best(fit, edges := planted(case), K)
            yield case, shown(ours), *beside_networkit(edges, ours)

    print_table(["case", "`fit-dpl`", "NetworKit PLM", "ratio"], rows())
    help_ = best(python, "-m", "dynsbm_cli", "--help")
    os.environ["NUMBA_CACHE_DIR"] = str(WORK / "cold")
    cold = fit(WORK / "synth8000/edges.parquet", 30)
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(["`--help`", "first run on synth8000, compiling"], [[shown(help_), shown(cold)]])


def commands():
    inputs = {"small": (4, simulated("small", *SMALL)), "large": (10, simulated("large", *LARGE))}
    panels = {
        size: (K, simulated(f"{size}-panel", "--preset", "thergm", "--nodes", 100 * K, "--K", K))
        for size, K in {"small": 3, "large": 20}.items()
    }
    costs = {}
    for size, (K, edges) in inputs.items():
        run, out = WORK / f"{size}-run", ("-o", WORK / "out", "--threads", 2)
        dynsbm("fit-dpl", edges, "--K", K, "-o", run)
        clusters, panel = panels[size]
        for file, panel_file in ((edges, panel), (as_csv(edges), as_csv(panel))):
            lines = {
                "init": (file, "--K", K, *out),
                "fit-dpl": (file, "--K", K, *out),
                "impact": (file, "--K", K, "--at", 17, *out),
                "resample": (file, "--K", K, "--J", 40, *out),
                "changes": (file, "--K", K, *out),
                "thergm": (panel_file, "--K", clusters, *out),
                "predict": (run, file, *out),
                "score": (run, "--edges", file, *out),
            }
            for command, arguments in lines.items():
                costs.setdefault(command, []).append(best(dynsbm, command, *arguments))
        others = {
            "relabel": (run, *out),
            "show": (run, "--group", 0),
            "export": (run, edges, "-o", WORK / "network.gexf"),
            "report": (run, "-o", WORK / "page.html"),
            "simulate": (*(SMALL if size == "small" else LARGE), *out),
        }
        for command, arguments in others.items():
            costs.setdefault(command, []).extend([best(dynsbm, command, *arguments), None])
    rows = [[name, *(shown(cost) if cost else "" for cost in row)] for name, row in costs.items()]
    peer = [
        beside_networkit(edges, costs["fit-dpl"][2 * n])
        for n, (_, edges) in enumerate(inputs.values())
    ]
    rows.append(["NetworKit PLM; ratio to fit-dpl", "; ".join(peer[0]), "", "; ".join(peer[1]), ""])
    print_table(["command", "small, Parquet", "small, CSV", "large, Parquet", "large, CSV"], rows)
    if GIVEN.shared.exists():
        script = Path(__file__).with_name("thergm_speed.py")
        print(python(script, "--shared", GIVEN.shared, "--most-clusters", 0).output.decode())


def events():
    """`impact` and `resample` beside the fit that they start with."""

    def rows():
        for case, K in {"jump": 2, "synth8000": 30}.items():
            edges = planted(case)
            asked = edges, "--K", K, "--at", 20, "-o", WORK / "out", "--threads", 2
            costs = [best(fit, edges, K), best(dynsbm, "impact", *asked)]
            bands = [dynsbm("resample", *asked, "--J", J) for J in (40, 200) if K == 2]
            yield f"{case}, K = {K}", *map(shown, costs), "; ".join(map(shown, bands))

    print_table(["case", "`fit-dpl`", "`impact`", "`resample`, J = 40; 200"], rows())


def shapes():
    def rows():
        for name, (K, *options) in SHAPES.items():
            edges = simulated("shape", "--K", K, *options)
            if "hub" in name:
                python("-c", ADD_HUB, edges)
            ours = best(fit, edges, K)
            ties = json.loads((WORK / "run/run.json").read_text())["input"]["rows"]["used"]
            yield (
                name,
                f"{ties / 1e6:.1f}",
                shown(ours),
                nmi(edges),
                *beside_networkit(edges, ours, 1),
            )

    print_table(["shape", "ties, millions", "`fit-dpl`", "NMI", "NetworKit PLM", "ratio"], rows())


def large():
    edges = planted("large")
    python("-c", SHUFFLE_AS_TEXT, edges, WORK / "shuffled.csv")
    others = fit(WORK / "shuffled.csv", 30), fit(edges, 30, "--scheduler", "local")
    print_table(["shuffled CSV, text ids", "`--scheduler local`"], [map(shown, others)])
    one, two = fit(edges, 30, threads=1), best(fit, edges, 30, repeats=2)
    row = shown(two), nmi(edges), shown(one), *beside_networkit(edges, two, 1)
    print_table(["2 threads", "NMI", "1 thread", "NetworKit PLM", "ratio"], [row])


def huge():
    size = "--nodes", 10_000_000, "--K", 30, "--snapshots", 10, "--degree", 10
    drawing = dynsbm("simulate", *size, "-o", WORK / "huge")
    ours = fit(WORK / "huge/edges.parquet", 30)
    print_table(
        ["`simulate`", "`fit-dpl`", "NMI"],
        [[shown(drawing), shown(ours), nmi(WORK / "huge/edges.parquet")]],
    )


if __name__ == "__main__":
    GIVEN = command_line(__doc__, parts="peers,commands,events,shapes", repeats=3)
    with tempfile.TemporaryDirectory() as name:
        WORK = Path(name)
        parts = {part.__name__: part for part in (peers, commands, events, shapes, large, huge)}
        for asked in GIVEN.parts.split(","):
            if GIVEN.shared.exists() or parts[asked] not in (peers, events, large):
                parts[asked]()
