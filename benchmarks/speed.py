"""Whole-process time and peak memory of every command, with a warm compile cache.

`--parts` picks from: peers, shapes, commands, scale, events, large (about a quarter of an hour) and
huge (as long, and 30 GB of disk). Only commands, shapes and huge run without the yardsticks.
"""

import json
import os
import tempfile
from pathlib import Path

from common import command_line, dynsbm, print_table, python

SMALL = ("--nodes", 600, "--K", 4, "--snapshots", 24, "--event", "jump", "--at", 17)
LARGE = ("--nodes", 20_000, "--K", 10, "--snapshots", 24, "--degree", 20, *SMALL[6:])
SHAPES = {
    "small: 600 nodes, 24 snapshots": (4, "--nodes", 600, "--snapshots", 24),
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


def fit(edges, *options, threads=2):
    return dynsbm("fit-dpl", edges, "-o", WORK / "run", "--threads", threads, *options)


def planted(case, nodes=None, script="planted_shapes.py"):
    size, folder = ("--nodes", nodes) * bool(nodes), WORK / f"{case}{nodes or ''}"
    if not folder.exists():
        python(GIVEN.shared / "tools" / script, case, folder, "--seed", 101, *size)
    return folder / "edges.parquet"


def papers(case):
    return planted(case, script="planted.py")


def simulated(name, *options):
    dynsbm("simulate", *options, "-o", WORK / name)
    return WORK / name / "edges.parquet"


def nmi(edges):
    truth = edges.with_name("truth.parquet")
    scores = json.loads(dynsbm("score", WORK / "run", "--truth", truth, "--json").output)
    return f"{scores['global_nmi']:.3f}"


def peers():
    def rows():
        cases = {case: papers(case) for case in ("synth8000", "sparse", "fast", "churn")}
        cases |= {case: planted(case) for case in ("many", "passing-long")}
        for case, edges in (cases | {"many, 200,000 nodes": planted("many", 200_000)}).items():
            ours = best(fit, edges)
            yield case, shown(ours), nmi(edges), *beside_networkit(edges, ours)

    print_table(["case", "`fit-dpl`", "NMI", "NetworKit PLM", "ratio"], rows())
    help_ = best(python, "-m", "dynsbm_cli", "--help")
    os.environ["NUMBA_CACHE_DIR"] = str(WORK / "cold")
    cold = fit(papers("synth8000"))
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(["`--help`", "first run on synth8000, compiling"], [[shown(help_), shown(cold)]])


def every_command(inputs, repeats):
    """`inputs` has an edge list and the date of an event for each name."""
    costs, run, out = {}, WORK / "run", ("-o", WORK / "out", "--threads", 2)
    for edges, at in inputs.values():
        costs.setdefault("fit-dpl", []).append(best(fit, edges, repeats=repeats))
        info, truth = json.loads((run / "run.json").read_text()), edges.with_name("truth.parquet")
        size = "--nodes", info["input"]["nodes"], "--K", info["K"], "--contrast", 2 * info["K"]
        for command, arguments in {
            "init": (edges, "--K", info["K"], *out),
            "impact": (edges, "--labels", run, "--at", at, *out),
            "resample": (edges, "--labels", run, "--J", 40, *out),
            "changes": (edges, "--labels", run, *out),
            "predict": (run, edges, *out),
            "score": (run, "--truth", truth, "--edges", edges, *out),
            "relabel": (run, "--to", truth, *out),
            "show": (run, "--group", 0),
            "export": (run, edges, "-o", WORK / "network.gexf"),
            "report": (run, "-o", WORK / "page.html"),
            "simulate": (*size, "--snapshots", 12, "--degree", 8, *out),
        }.items():
            costs.setdefault(command, []).append(best(dynsbm, command, *arguments, repeats=repeats))
    print_table(["command", *inputs], ([name, *map(shown, row)] for name, row in costs.items()))


def commands():
    inputs = {"small": simulated("small", *SMALL), "large": simulated("large", *LARGE)}
    every_command({name: (edges, 17) for name, edges in inputs.items()}, GIVEN.repeats)


def scale():
    inputs = {
        "passing-long": (planted("passing-long"), 700),
        "300 groups": (planted("many", 12_500), 9),
        "5,000 groups": (planted("many", 208_000), 9),
    }
    every_command(inputs, 1)


def events():
    """`impact` and `resample` beside the fit that they start with."""

    def rows():
        cases = {"jump": (papers("jump"), 20), "1,000 groups": (planted("many", 42_000), 9)}
        for case, (edges, at) in cases.items():
            asked = edges, "--at", at, "-o", WORK / "out", "--threads", 2
            costs = [best(dynsbm, command, *asked) for command in ("impact", "resample")]
            yield case, *map(shown, [best(fit, edges), *costs])

    print_table(["case", "`fit-dpl`", "`impact`", "`resample`, J = 200"], rows())


def shapes():
    def rows():
        for name, (K, *options) in SHAPES.items():
            edges = simulated("shape", "--K", K, *options)
            if "hub" in name:
                python("-c", ADD_HUB, edges)
            ours = best(fit, edges)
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
    edges = papers("large")
    python("-c", SHUFFLE_AS_TEXT, edges, WORK / "shuffled.csv")
    others = fit(WORK / "shuffled.csv"), fit(edges, "--scheduler", "local")
    print_table(["shuffled CSV, text ids", "`--scheduler local`"], [map(shown, others)])
    one, two = fit(edges, threads=1), fit(edges)
    row = shown(two), nmi(edges), shown(one), *beside_networkit(edges, two, 1)
    print_table(["2 threads", "NMI", "1 thread", "NetworKit PLM", "ratio"], [row])
    cost = fit(edges := planted("many", 2_000_000))
    print_table(["many, 2 million nodes", "NMI"], [[shown(cost), nmi(edges)]])


def huge():
    size = "--nodes", 10_000_000, "--K", 30, "--snapshots", 10, "--degree", 10
    drawing = dynsbm("simulate", *size, "-o", WORK / "huge")
    ours = fit(WORK / "huge/edges.parquet")
    print_table(
        ["`simulate`", "`fit-dpl`", "NMI"],
        [[shown(drawing), shown(ours), nmi(WORK / "huge/edges.parquet")]],
    )


if __name__ == "__main__":
    GIVEN = command_line(__doc__, parts="peers,shapes,commands,scale,events", repeats=3)
    with tempfile.TemporaryDirectory() as name:
        WORK = Path(name)
        parts = {
            part.__name__: part for part in (peers, shapes, commands, scale, events, large, huge)
        }
        for asked in GIVEN.parts.split(","):
            if GIVEN.shared.exists() or parts[asked] in (shapes, commands, huge):
                parts[asked]()
