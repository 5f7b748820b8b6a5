import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.blocks.paths.rates import rate_paths
from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.tables.results.groups import group_state, group_tables
from dynsbm_cli.tables.results.paths import path_tables
from dynsbm_cli.tables.run import Run, in_memory


def planted_run(grid, ids=None, names=None, parents=None, bridges=()):
    """The run of T × N true labels. Nine ties in ten stay in their group, but for the bridges'."""
    rng, (T, N), parts = np.random.default_rng(0), grid.shape, []
    for t, labels in enumerate(grid):
        source, order = np.arange(N).repeat(4), np.argsort(labels, kind="stable")
        low, high = (np.searchsorted(labels[order], labels[source], s) for s in ("left", "right"))
        anywhere = (rng.random(len(source)) < 0.1) | np.isin(source, bridges)
        target = np.where(
            anywhere, rng.integers(N, size=len(source)), order[rng.integers(low, high)]
        )
        parts.append(Ties(*(c.astype(np.int32) for c in (source, target, np.full(len(source), t)))))
    ids = pa.array(np.arange(N) if ids is None else ids)
    network = build_network(parts, 4 * N * T, ids, Timeline.steps(T))
    grids = [grid] if parents is None else [grid, parents[grid]]
    levels = [Grouping.of_grid(g, pa.array(names or range(g.max() + 1)), True) for g in grids]
    tables = group_tables(network, levels[0], levels=levels)
    tables |= path_tables(network.timeline.times, levels[0].names, rate_paths(network, levels[0]))
    info = {"command": "fit-dpl", "options": {}, "versions": {"dynsbm": "0"}}
    return in_memory(Run(info, tables, group_state(network, levels)).with_network(network))


def layout_faults(page, folder):
    """What Chromium finds wrong with the page's text, on a telephone, a tablet and a desktop."""
    frames = "".join(
        f'<iframe style="width:{width}px;border:0" srcdoc="{html.escape(page)}"></iframe>'
        for width in (375, 840, 1280)
    )
    script = Path(__file__).with_name("measure.js").read_text()
    (folder / "frames.html").write_text(
        f"<meta charset=utf-8><script>{script}</script>{frames}", "utf-8"
    )
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update --user-data-dir=profile
        --hide-scrollbars""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, (folder / "frames.html").as_uri()]
    dom = subprocess.run(command, cwd=folder, capture_output=True, timeout=300, check=True).stdout
    screens = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom.decode(), re.S)[1]))
    assert all(screen["texts"] for screen in screens)
    return [fault for screen in screens for fault in screen["faults"]]


@pytest.fixture(scope="session")
def planted():
    return planted_run


@pytest.fixture
def faults(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    return lambda page: layout_faults(page, tmp_path)
