"""Accuracy of `fit-dpl`, through the command line, on planted and real networks."""

import json
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import command_line, dynsbm, print_table, python
from dynsbm_cli.blocks.search.initial import spectral_periods

from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.evaluate.agreement import local_nmi, misclustering, nmi, switch_scores
from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.evaluate.modularity import modularity
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.tasks import workers
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_labels

PLANTED = {"synth8000": 30, "sparse": 8, "fast": 10, "mixed": 12, "churn": 15, "sticky": 10}
REAL = {
    "mit-reality/edges.parquet": (2,),
    "highschool-2013/High-School_data_2013.csv.gz": (9, "--window", "1h"),
    "primary-school/primaryschool.csv.gz": (10, "--window", 3600),
    "college-football-fbs/edges.parquet": (12,),
}


def fit(edges, run, *options):
    return json.loads(dynsbm("fit-dpl", edges, "-o", run, "--json", *options).output)


def scores(run, truth):
    found = json.loads(
        python(GIVEN.shared / "tools/score.py", run / "labels.parquet", truth).output
    )
    return found["global_nmi"], found["switch_f1"] or np.nan


def calibration(run, truth):
    """Among labels of probability 0.9 to 0.99, that probability's mean and the share right."""
    true = pq.read_table(truth).rename_columns({"label": "truth"})
    labels = pq.read_table(run / "labels.parquet")
    rows = labels.join(
        true.cast(true.schema.set(0, labels.field("node")).set(1, labels.field("time"))),
        ["node", "time"],
    )
    probability, label, truth = (np.array(rows[name]) for name in ("probability", "label", "truth"))
    likely = (probability >= 0.9) & (probability <= 0.99)
    return probability[likely].mean(), 1 - misclustering(truth[None, likely], label[None, likely])


def planted_rows(work):
    for case, K in PLANTED.items():
        found, chosen = [], []
        for seed in SEEDS:
            folder = work / case
            python(GIVEN.shared / "tools/planted.py", case, folder, "--seed", seed)
            edges, truth, run = folder / "edges.parquet", folder / "truth.parquet", folder / "run"
            given, auto = fit(edges, run, "--K", K), fit(edges, folder / "auto")
            cost = auto["timings"]["fit"] / given["timings"]["fit"]
            found.append([*scores(run, truth), *calibration(run, truth), cost])
            chosen.append(str(auto["K"]))
        means, least = np.mean(found, 0), np.min(found, 0)
        shown = [f"{value:.3f}" for value in (means[0], least[0], *means[1:4])]
        yield case, K, *shown, ", ".join(chosen), f"{means[4]:.1f}"


def real_rows(work):
    for name, (K, *options) in REAL.items():
        edges, found = GIVEN.shared / "data" / name, []
        for seed in SEEDS:
            fit(edges, work / "run", "--K", K, "--seed", seed, *options)
            found.append(scores(work / "run", edges.parent / "truth.parquet"))
        (mean, f1), least = np.mean(found, 0), np.min(found, 0)[0]
        chosen = fit(edges, work / "run", *options)["K"]
        yield (
            edges.parent.name,
            K,
            f"{mean:.3f}",
            f"{least:.3f}",
            f"{f1:.2f}".replace("nan", ""),
            chosen,
        )


def paper_rows(folder):
    """The paper's comparison. Its methods all start from each snapshot's own spectral labels."""
    network, _ = read_network([folder / "edges.parquet"], ReadOptions())
    truth = np.where(
        network.active(), read_labels(folder / "truth.parquet", network).grouping.labels, -1
    )
    spectral, paper = spectral_periods(network, 30, 1, 0), {"K": 30, "label_memory": False}
    methods = {
        "static CPL": (FitOptions(**paper, chi1=0, chi2=0, relabel=False), spectral),
        "DPL without relabelling": (FitOptions(**paper, relabel=False), spectral),
        "DPL with relabelling": (FitOptions(**paper), spectral),
        "`--no-label-memory`": (FitOptions(**paper), None),
        "default": (FitOptions(30), None),
    }
    found = {name: fit_blocks(network, *method).labels for name, method in methods.items()}
    for name, labels in {"spectral": spectral, **found}.items():
        values = (
            nmi(truth, labels),
            local_nmi(truth, labels),
            *astuple(switch_scores(truth, labels))[:3],
        )
        yield name, *(f"{value:.3f}" for value in values)


def held_out_rows():
    """A tenth of MathOverflow's ties, against the same ties with their far ends shuffled."""
    edges = GIVEN.shared / "data/mathoverflow/sx-mathoverflow.txt.gz"
    network, _ = read_network([edges], ReadOptions(window="1mo"))
    ties, rng = np.array(network.ties()[:3]), np.random.default_rng(SEEDS[0])
    hidden = rng.random(ties.shape[1]) < 0.1
    training = network_of(Ties(*ties[:, ~hidden]), network.N, network.T)
    source, target, t = ties[:, hidden][:, np.argsort(ties[2, hidden])]
    ends = rng.permuted(np.array([source, target]), axis=0)
    shuffled = ends[1][np.lexsort((rng.random(len(t)), t))]
    for name, memory in {"default": True, "`--no-label-memory`": False}.items():
        fitted = fit_blocks(training, FitOptions(15, label_memory=memory))
        counts = fitted.counts.ties * (1 + np.eye(15))
        volume = counts.sum(2) + 1e-9
        by_chance = volume[:, :, None] * volume[:, None] / volume.sum(1)[:, None, None]
        affinity = np.log((counts + 1) / (by_chance + 1))
        real, fake = (
            affinity[t, fitted.labels[t, ends[0]], fitted.labels[t, far]]
            for far in (ends[1], shuffled)
        )
        quality = np.nanmean(modularity(training, fitted.grouping))
        yield name, f"{real.mean():.3f}", f"{auc(real, fake):.3f}", f"{quality:.3f}"


def resume_rows(folder):
    edges, truth = folder / "edges.parquet", folder / "truth.parquet"
    fit(edges, folder / "before", "--K", 30, "--end", 60)
    for name, options in {"full": ("--K", 30), "resumed": ("--resume", folder / "before")}.items():
        seconds = min(fit(edges, folder / name, *options)["timings"]["fit"] for _ in range(3))
        yield name, f"{scores(folder / name, truth)[0]:.4f}", f"{seconds:.2f}"


if __name__ == "__main__":
    GIVEN = command_line(__doc__, first_seed=101, seeds=3)
    SEEDS = range(GIVEN.first_seed, GIVEN.first_seed + GIVEN.seeds)
    with tempfile.TemporaryDirectory() as name, workers(2):
        work = Path(name)
        header = [
            "case",
            "K",
            "NMI",
            "worst NMI",
            "switch F1",
            "stated",
            "right",
            "auto K",
            "its cost",
        ]
        print_table(header, planted_rows(work))
        print_table(["data", "K", "NMI", "worst NMI", "switch F1", "auto K"], real_rows(work))
        header = ["method", "NMI", "local NMI", "switch precision", "recall", "F1"]
        print_table(header, paper_rows(work / "synth8000"))
        print_table(["MathOverflow", "nats per held-out tie", "AUC", "modularity"], held_out_rows())
        print_table(["60th snapshot", "NMI", "fitting, s"], resume_rows(work / "synth8000"))
