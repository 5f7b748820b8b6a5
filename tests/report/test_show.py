"""The sentences on a run's groups, and `show`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli import InputError, fit_dpl, show

TESTS = Path(__file__).resolve().parents[1]
NAMES = ["audit", "legal", "ops", "sales"]


@pytest.fixture(scope="module")
def run(planted):
    """Half of audit founds sales at time 5; six of ops join legal at time 9; P119 is a bridge."""
    grid = np.tile(np.arange(120) // 40, (12, 1))
    grid[4:, :18], grid[8:, 80:86] = 3, 1
    return planted(grid, [f"P{n:03}" for n in range(120)], NAMES, bridges=[119])


def block(text, title):
    """The rows under a heading, split into words."""
    [found] = [part for part in text.split("\n\n") if part.startswith(title)]
    return [line.split() for line in found.splitlines()[2:]]


def test_the_overview_tells_what_was_planted(run):
    text = show(run)
    assert text.startswith(
        "There are 4 groups: legal (46 members), ops (34 members), audit (22 members) and "
        "sales (18 members).\n"
    )
    assert [line for line in text.splitlines() if line.startswith("At time")] == [
        "At time 5, sales split off from audit, with 18 members.",
        "At time 9, 6 members went from ops to legal.",
    ]
    assert "24 of 120 members changed group" in text
    assert [row[0] for row in block(text, "Bridges")] == ["P119"]


def test_steady_moves_are_no_wave(planted):
    rng, grid = np.random.default_rng(0), np.tile(np.arange(600) % 3, (30, 1))
    for t in range(1, 30):
        grid[t] = np.where(rng.random(600) < 0.1, rng.integers(3, size=600), grid[t - 1])
    text = show(planted(grid))
    assert "At time" not in text and "peaked" not in text and "Bridges" not in text


def test_a_group_and_a_member(run):
    text = show(run, group="legal")
    moved = [f"P{n:03}" for n in range(80, 86)]
    assert sorted(row[:3] for row in block(text, "Arrivals")) == [["9", p, "ops"] for p in moved]
    members = sorted(row[0] for row in block(text, "Members"))
    assert members == [f"P{n:03}" for n in range(40, 86)]
    assert block(text, "Closest")[0][0] == "ops" and "Leavers" not in text
    assert len(block(show(run, group="ops"), "Leavers")) == 6
    assert block(show(run, node=" P080"), "Moves") == [["9", "ops", "legal", "100%"]]
    assert "Never changed group" in show(run, node="P119") and "bridge" in show(run, node="P119")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("chloe jones", "Chloé Jones"), ("Chlóe Jnoes", "Chloé Jones"), ("Okafor", "Ada Okafor")],
)
def test_a_misspelt_id_gets_the_nearest(planted, typed, meant):
    ids = sorted([f"Carl Jonas {n}" for n in range(3000)] + ["Chloé Jones", "Ada Okafor"])
    with pytest.raises(InputError, match=f"the nearest are '{meant}'"):
        show(planted(np.zeros((1, len(ids)), int), ids), node=typed)


def test_sides_and_personal_names():
    rows = [(a, b, t) for t in (1, 2) for a in range(8) for b in range(8) if a // 4 == b // 4]
    edges = pa.table(list(zip(*rows, strict=True)), ["source", "target", "time"])
    people = pa.table({"node": range(8), "name": [f"Name\x1b{n}" for n in range(8)]})
    run = fit_dpl(edges, K=2, bipartite=True, nodes=people)
    text = show(run, node="Name\x1b3")
    assert text == show(run, node=3) and "\x1b" not in text
    assert "Name\\x1b3 (3) (source)" in text and "Name\\x1b3 (3) (target)" in text
    assert len(block(show(run, group=0), "Members")) == 8


@pytest.mark.parametrize("kind", ["fit-dpl", "simulate"])
def test_the_command_on_a_run_of_format_1(dynsbm, kind):
    folder = TESTS / "format_1" / kind
    assert block(dynsbm("show", folder, "--group", 1).stdout, "Arrivals")
    assert "'group 1'" in dynsbm("show", folder, "--group", "gruop 1", status=2).stderr
