from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import dynsbm_cli as api
from dynsbm_cli import report

OFFICE = Path(__file__).resolve().parents[2] / "sample_data/office.csv"
MARKUP = ["<b>R&D</b>", "$x^{2$ 営業", "</svg><script>", '"><img src=x>', "W" * 300]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.attributes = set(), [], set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def fit():
    return api.fit_dpl(OFFICE)


KINDS = {
    "impact": (
        lambda fit: api.impact(OFFICE, labels=fit, at="2024-05-06"),
        {"What the event did", "expected without the event", "a clear change", "event"},
    ),
    "resample": (lambda fit: api.resample(OFFICE, labels=fit, J=40), {"Ties between groups"}),
    "changes": (lambda fit: api.changes(OFFICE, labels=fit), {"Changes found", "2024-05-06"}),
    "predict": (lambda fit: api.predict(fit, OFFICE), {"Predicted ties"}),
    "score": (lambda fit: api.score(fit, edges=OFFICE), {"Scores", "modularity"}),
    "relabel": (lambda fit: api.relabel(fit), {"Membership over time", "Top movers"}),
    "simulate": (lambda _: api.simulate(window="1d", event="split"), {"Membership over time"}),
    "thergm": (
        lambda _: api.thergm(OFFICE, K=3, end="2024-01-29", estimate="cmple", gof=True),
        {
            "new ties: edges, the base rate",
            "all groups",
            "Goodness of fit",
            "degree",
            "Latent positions",
        },
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run_has_a_page(fit, kind):
    make, headings = KINDS[kind]
    page = Page(report(run := make(fit)))
    assert headings | set(run.info.get("findings", [])) <= set(page.texts)
    assert not {"href", "src"} & page.attributes and "script" not in page.tags


@pytest.mark.parametrize("kind", ["impact", "resample", "changes", "thergm"])
def test_a_question_on_a_fit_keeps_its_names(fit, kind):
    options = {"impact": {"at": "2024-05-06"}, "thergm": {"estimate": "cmple"}}.get(kind, {})
    run = getattr(api, kind)(OFFICE, labels=fit, start="2024-02-05", **options)
    assert run.groups["name"] == fit.groups["name"]


def test_a_small_fit_opens_with_findings_then_a_map_then_every_member(fit):
    texts = Page(report(fit)).texts
    findings, map_, cards = map(texts.index, ["Findings", "Map", "The groups"])
    assert findings < map_ < cards
    everyone, names = fit.nodes["node"].to_pylist(), fit.groups["name"].to_pylist()
    assert {*everyone, *names} <= set(texts[map_:cards])
    assert {*everyone, *names} <= set(texts[cards : texts.index("Membership over time")])


def test_the_page_is_repeatable_and_replaces_only_a_report(dynsbm, fit):
    def run_files():
        return {path: path.read_bytes() for path in (dynsbm.folder / "fit").rglob("*.*")}

    fit.save(dynsbm.folder / "fit")
    before = run_files()
    (dynsbm.folder / "mine.html").write_text("<!doctype html>my own")
    for taken in ("fit/run.json", "fit", "mine.html"):
        assert "not a report" in dynsbm("report", "fit", "-o", taken, status=2).stderr
    printed = dynsbm("report", "fit", "-o", "-").stdout
    (dynsbm.folder / "fit.html").write_text(printed + "an earlier report")
    dynsbm("report", "fit")
    assert (dynsbm.folder / "fit.html").read_text() == printed
    assert run_files() == before


@pytest.mark.parametrize(("K", "T", "N"), [(5000, 3, 20_000), (4, 1000, 40), (1, 1, 5)])
def test_awkward_shapes_stay_small(planted, K, T, N):
    grid = np.random.default_rng(0).permuted(np.tile(np.arange(N) % K, (T, 1)), axis=1)
    html = report(planted(grid, ids=[f"{'名' * 90}{n:05}" for n in range(N)]))
    assert len(html.encode()) < 2_000_000 and "The groups" in html


def test_levels_show_in_a_legible_page(planted, faults):
    grid = np.tile(np.arange(600) // 12, (4, 1))
    page = report(planted(grid, parents=np.arange(50) // 10))
    assert {"Levels", "fit-dpl --level 2", "120 members"} <= set(Page(page).texts)
    assert not faults(page)


def test_users_text_stays_text_and_fits(planted, faults):
    ids = [f"{text}{n}" for text in MARKUP for n in range(8)]
    grid = np.tile(np.arange(40) // 8, (9, 1))
    grid[4:, ::8] = np.roll(grid[0, ::8], 1)
    page = report(planted(grid, ids, names=sorted(MARKUP)))
    assert {*MARKUP[:-1], *ids[:-8]} <= set(Page(page).texts)
    assert not {"img", "script"} & Page(page).tags
    assert not faults(page)


def test_an_impact_is_legible_and_the_check_can_fail(fit, faults):
    page = report(KINDS["impact"][0](fit))
    assert not faults(page)
    assert faults(page.replace("line-height: 14px", "line-height: 4px"))
