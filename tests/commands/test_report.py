import csv
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.image
import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.report.page import page_of
from dynsbm_cli.tables.run import Run, load_run
from dynsbm_cli.tables.schema import BLOCKS, LABELS

OFFICE = Path(__file__).resolve().parents[2] / "sample_data/office.csv"
MARKUP = ["<b>R&D</b>", "$x^{2$ 営業", "</svg><i>"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def dynsbm(module_dynsbm):
    module_dynsbm("fit-dpl", OFFICE, "-o", "fit")
    return module_dynsbm


@pytest.mark.parametrize(
    ("command", "headings"),
    [
        (["impact", OFFICE, "--labels", "fit", "--at", "2024-05-06"], {"counterfactual", "event"}),
        (["resample", OFFICE, "--labels", "fit", "--J", 40], {"Ties between blocks", "fitted"}),
        (["changes", OFFICE, "--labels", "fit"], {"Changes found", "2024-05-06"}),
        (["predict", "fit", OFFICE], {"Predicted ties"}),
        (["score", "fit", "--edges", OFFICE], {"Scores", "modularity"}),
        (["relabel", "fit"], {"Membership over time", "Top movers"}),
        (["simulate", "--window", "1d", "--event", "split"], {"Membership over time", "event"}),
        (
            ["thergm", OFFICE, "--K", 3, "--end", "2024-01-29", "--estimate", "cmple", "--gof"],
            {"form: edges", "Goodness of fit", "degree", "Latent positions"},
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_every_kind_of_run_has_a_page(dynsbm, command, headings):
    dynsbm(*command, "-o", command[0])
    run = load_run(dynsbm.folder / command[0])
    page = Page(page_of(run, "run"))
    assert headings | set(run.info.get("findings", [])) <= set(page.texts)
    assert all(link.startswith(("#", "data:")) for link in page.links)


def test_the_page_is_repeatable_and_replaces_only_a_report(dynsbm):
    def run_files():
        return {path: path.read_bytes() for path in (dynsbm.folder / "fit").rglob("*.*")}

    before = run_files()
    (dynsbm.folder / "mine.html").write_text("<!doctype html>my own")
    for taken in ("fit/run.json", "fit", "mine.html"):
        assert "not a report" in dynsbm("report", "fit", "-o", taken, status=2).stderr
    printed = dynsbm("report", "fit", "-o", "-").stdout
    (dynsbm.folder / "fit.html").write_text(printed + "an earlier report")
    dynsbm("report", "fit")
    assert (dynsbm.folder / "fit.html").read_text() == printed
    assert {"Number of blocks", "Top movers", "within block 0"} <= set(Page(printed).texts)
    assert run_files() == before


@pytest.mark.parametrize(("K", "T"), [(300, 3), (4, 2000), (1, 1)])
def test_awkward_shapes_stay_small(K, T):
    rng = np.random.default_rng(0)
    time, node = np.indices((T, 600)).reshape(2, -1)
    labels = LABELS(
        node=node, time=time, label=rng.integers(K, size=len(node)), probability=pa.nulls(len(node))
    )
    time, first, second = np.indices((T, K, K)).reshape(3, -1)
    ties = rng.poisson(20, len(time))
    counts = {"ties": ties, "pairs": ties * 0 + 900, "p": ties / 900, "lambda": ties}
    blocks = BLOCKS(time=time, block_from=first, block_to=second, **counts)
    info = {"command": "fit-dpl", "K": K, "options": {}, "files": [], "versions": {"dynsbm": "0"}}
    html = page_of(Run(info, {"labels": labels, "blocks": blocks}), "run")
    assert len(html) < 2_500_000 and "Membership over time" in html


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_charts_show_and_names_stay_text(dynsbm):
    labels = load_run(dynsbm.folder / "fit").tables["labels"].to_pylist()
    with (dynsbm.folder / "teams.csv").open("w", encoding="utf-8") as file:
        rows = ([row["node"], row["time"], MARKUP[row["label"]]] for row in labels)
        csv.writer(file).writerows([["node", "time", "label"], *rows])
    dynsbm("impact", OFFICE, "--labels", "teams.csv", "--at", "2024-05-06", "-o", "<u>teams")
    dynsbm("report", "<u>teams", "-o", "teams.html")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update --user-data-dir=profile
        --window-size=1100,900 --screenshot=teams.png""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, (dynsbm.folder / "teams.html").as_uri()]
    dom = subprocess.run(command, cwd=dynsbm.folder, capture_output=True, timeout=120, check=True)
    page = Page(re.sub(r'<div class="tiles">.*?</header>', "", dom.stdout.decode()))
    assert {*MARKUP, "<u>teams"} <= set(page.texts)
    assert page.tags.count("svg") >= 5 and not {"b", "i", "u", "script"} & set(page.tags)
    red, _, blue = matplotlib.image.imread(dynsbm.folder / "teams.png")[..., :3].T
    assert np.sum(red - blue > 0.1) > 5000  # the counterfactual's orange bands
