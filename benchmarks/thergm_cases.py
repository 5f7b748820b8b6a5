"""Panels with known answers, for THERGM's benchmarks and tests."""

import argparse
import json
import re
import runpy
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dynsbm_cli import thergm
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties

SCENARIOS = [(pace, contrast) for contrast in ("easy", "hard") for pace in ("slow", "quick")]


def fit_statnet_panel(folder, **options):
    """Our estimates and standard errors."""
    directed = json.loads((folder / "panel.json").read_text())["directed"]
    run = thergm(
        folder / "edges.csv", K=1, directed=directed, nodes=folder / "nodes.csv", **options
    )
    return (run.coefficients[name].to_numpy() for name in ("estimate", "std_error"))


def statnet_fit(path):
    """statnet's answer, with its formula split into parts."""
    answer = json.loads(path.read_text())
    parts = re.findall(r"([A-Z][a-z]+)\((~.*?)\)(?=\+[A-Z]|$)", answer["formula"])
    return answer | {"formulas": {part.lower(): text for part, text in parts}}


@cache
def _planter(shared):
    return runpy.run_path(str(shared / "tools" / "planted_thergm.py"))["write"]


def planted_tables(shared, pace, contrast, seed, size=100, gwesp=0.4):
    """The ties, the true labels and the true parameters."""
    settings = {"size": size, "blocks": 3, "steps": 5, "seed": seed, "gwesp": gwesp}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _planter(shared)(argparse.Namespace(out=folder, pace=pace, contrast=contrast, **settings))
        edges, labels = (pq.read_table(folder / f"{own}.parquet") for own in ("edges", "truth"))
        return edges, labels, json.loads((folder / "truth.json").read_text())


def planted(*arguments, **settings):
    """The same as a network and a grouping."""
    edges, labels, truth = planted_tables(*arguments, **settings)
    labels = labels["label"].to_numpy().reshape(5, -1)
    source, target, time = (column.to_numpy() for column in edges.columns)
    network = network_of(Ties(source, target, time - 1), labels.shape[1], 5)
    return network, grouping_of(labels), truth


def grouping_of(labels):
    return Grouping.of_grid(labels.astype(np.int16), pa.array(np.arange(labels.max() + 1)), False)


def panel_network(snapshots, directed=False, **more):
    """The network and grouping of simulated snapshots."""
    labels, source, target = zip(*snapshots, strict=True)
    time = np.repeat(np.arange(len(labels)), list(map(len, source)))
    ties = Ties(np.concatenate(source), np.concatenate(target), time)
    network = network_of(ties, len(labels[0]), len(labels), directed)
    return replace(network, **more), grouping_of(np.array(labels))
