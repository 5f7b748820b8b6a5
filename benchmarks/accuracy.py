"""Accuracy of `fit_dpl` on planted and real networks, given nothing but the window.

`--parts` picks from: planted, shapes, real and paper.
"""

import random
import runpy
import tempfile
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from common import command_line, print_table, python

from dynsbm_cli import export, fit_dpl, init
from dynsbm_cli.evaluate.agreement import misclustering

PLANTED = {"synth8000": 30, "sparse": 8, "fast": 10, "mixed": 12, "churn": 15, "sticky": 10}
SHAPES = "many", "many-faint", "lifecycle", "passing", "passing-long", "meetings", "threshold"
REAL = {
    "mit-reality": ("edges.parquet", {}),
    "highschool-2013": ("High-School_data_2013.csv.gz", {"window": "1h"}),
    "primary-school": ("primaryschool.csv.gz", {"window": "3600"}),
    "college-football-fbs": ("edges.parquet", {}),
    "soccer": ("edges.parquet", {"window": "1y"}),
    "bay-bikes": ("edges.parquet", {"window": "1w"}),
    "bay-bikes, `--weight`": ("edges.parquet", {"window": "1w", "weight": "weight"}),
    "alliances": ("edges.parquet", {}),
    "pubmed": ("edges.parquet", {}),
    "dblp": ("edges.parquet", {}),
}


def scores(labels, truth, column="label"):
    """Global NMI and switch F1, by the yardsticks' own scorer."""
    labels.assign(label=labels[column]).to_parquet(WORK / "labels.parquet")
    found = SCORE(WORK / "labels.parquet", truth)
    return found["global_nmi"], found["switch_f1"] or np.nan


def best_level(labels, truth):
    levels = list(labels.filter(like="level_")) or ["label"]
    return max(scores(labels, truth, level)[0] for level in levels)


def calibration(labels, truth):
    """The labels' mean probability, and the share of them that is right."""
    rows = labels.merge(pd.read_parquet(truth), on=["node", "time"], suffixes=("", "_true"))
    wrong = misclustering(rows.label_true.to_numpy(), rows.label.to_numpy())
    return rows.probability.mean(), 1 - wrong


def drawn(script, case):
    for seed in SEEDS:
        python(GIVEN.shared / "tools" / script, case, WORK / case, "--seed", seed)
        yield WORK / case / "edges.parquet", WORK / case / "truth.parquet"


def summary(edges, truth):
    labels = fit_dpl(edges).labels.to_pandas()
    K = labels.label.nunique(), pd.read_parquet(truth).label.nunique()
    return *K, *scores(labels, truth), *calibration(labels, truth)


def cells(found):
    (K, true_K, *means), worst = np.mean(found, 0), np.min(found, 0)[2]
    values = means[0], worst, *means[1:]
    return f"{K:.0f} of {true_K:.0f}", *(f"{value:.3f}".replace("nan", "") for value in values)


HEADER = ["case", "groups", "NMI", "worst", "switch F1", "stated", "right"]


def planted():
    def row(case, K):
        found = [
            (*summary(edges, truth), scores(fit_dpl(edges, K=K).labels.to_pandas(), truth)[0])
            for edges, truth in drawn("planted.py", case)
        ]
        return case, *cells(found)

    print_table([*HEADER, "NMI, K given"], (row(*item) for item in PLANTED.items()))


def shapes():
    def rows():
        for case in (*SHAPES, "roles"):
            yield case, *cells([summary(*files) for files in drawn("planted_shapes.py", case)])

    def nested(edges, truth):
        labels, parents = fit_dpl(edges).labels.to_pandas(), WORK / "parents.parquet"
        known = pq.read_table(truth).drop("label").rename_columns({"parent": "label"})
        pq.write_table(known, parents)
        return best_level(labels, truth), best_level(labels, parents)

    print_table(HEADER, rows())
    found = [nested(*files) for files in drawn("planted_shapes.py", "nested")]
    lines = {"mean": np.mean(found, 0), "worst": np.min(found, 0)}
    print_table(["nested", "teams", "departments"], ([k, *v.round(3)] for k, v in lines.items()))


def pooled_peers(run, edges, truth):
    """One static partition of all snapshots, in which a pair weighs its number of ties."""
    ties, labels = export(run, edges).to_pandas(), run.labels.to_pandas()
    pairs = ties.groupby(["source", "target"]).size().reset_index()
    graph = igraph.Graph.TupleList(pairs.itertuples(index=False), weights=True)
    random.seed(SEEDS[0])
    for found in (
        graph.community_infomap("weight"),
        graph.community_leiden("modularity", "weight", n_iterations=-1),
    ):
        group = dict(zip(graph.vs["name"], found.membership, strict=True))
        yield scores(labels.assign(label=labels.node.map(group)), truth)[0]


def real():
    def rows():
        for name, (file, options) in REAL.items():
            edges = GIVEN.shared / "data" / name.partition(",")[0] / file
            truth, runs = edges.with_name("truth.parquet"), []
            for seed in range(GIVEN.seeds):
                runs.append(fit_dpl(edges, seed=seed, **options))
            labels = [run.labels.to_pandas() for run in runs]
            (nmi, f1), *others = (scores(each, truth) for each in labels)
            worst = min(nmi, *(other[0] for other in others))
            values = nmi, worst, best_level(labels[0], truth), f1
            values += tuple(pooled_peers(runs[0], edges, truth))
            yield name, runs[0].info["K"], *(f"{x:.3f}".replace("nan", "") for x in values)

    header = ["data", "groups", "NMI", "worst seed", "best level", "switch F1", "Infomap", "Leiden"]
    print_table(header, rows())


def paper():
    edges, truth = next(drawn("planted.py", "synth8000"))
    runs = {
        "`--no-label-memory`": fit_dpl(edges, K=30, label_memory=False),
        "the same, with `--init`": fit_dpl(edges, label_memory=False, init=init(edges, K=30)),
        "default": fit_dpl(edges, K=30),
    }
    found = {name: scores(run.labels.to_pandas(), truth) for name, run in runs.items()}
    rows = ([name, *(f"{x:.3f}" for x in values)] for name, values in found.items())
    print_table(["method", "NMI", "switch F1"], rows)


if __name__ == "__main__":
    GIVEN = command_line(__doc__, parts="planted,shapes,real,paper", first_seed=101, seeds=3)
    SEEDS = range(GIVEN.first_seed, GIVEN.first_seed + GIVEN.seeds)
    SCORE = runpy.run_path(str(GIVEN.shared / "tools/score.py"))["score"]
    with tempfile.TemporaryDirectory() as name:
        WORK = Path(name)
        for part in GIVEN.parts.split(","):
            {each.__name__: each for each in (planted, shapes, real, paper)}[part]()
