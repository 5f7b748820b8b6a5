import numpy as np
import pytest

from dynsbm_cli.blocks.scenario import PRESETS, Scenario, plant
from dynsbm_cli.runtime.errors import InputError


def drawn(**settings):
    """Labels, the ties' columns, and the blocks at their two ends."""
    labels, batches = plant(Scenario(**{"nodes": 3000, "snapshots": 6} | settings), 0)
    columns = [np.concatenate(c) for c in zip(*batches, strict=True) if c[0] is not None]
    return labels, columns, labels[columns[2], columns[0]], labels[columns[2], columns[1]]


@pytest.mark.parametrize(
    "settings", [{}, {"bipartite": True}, {"directed": True}, {"active": 0.5}, {"survival": 0.7}]
)
def test_degree_contrast_and_switch_rate_are_as_asked(settings):
    labels, (source, target, _), first, second = drawn(hubs="none", switch_rate=0.1, **settings)
    ends = 1 if settings.get("directed") else 2
    assert ends * len(source) / labels.size / settings.get("active", 1) == pytest.approx(
        12, rel=0.04
    )
    assert np.mean(first == second) == pytest.approx(10 / 13, abs=0.02)
    assert np.mean(labels[1:] != labels[:-1]) == pytest.approx(0.1, abs=0.01)
    assert (source.max() < target.min()) == settings.get("bipartite", False)


@pytest.mark.parametrize(
    ("event", "change"), [("jump", [-3, 3, 0]), ("drift", [-1, 1, 0]), ("volume", [-1.85] * 3)]
)
def test_events_change_the_neighbours_inside_blocks(event, change):
    settings = {"nodes": 8000, "event": event, "at": 4, "hubs": "none", "switch_rate": 0}
    _, (*_, snapshot), first, second = drawn(**settings)
    before, after = (
        np.bincount(first[(first == second) & part]) for part in (snapshot < 3, snapshot >= 3)
    )
    assert (after - before)[:3] * 2 / 3 / 2000 == pytest.approx(change, abs=0.25)


def test_events_that_move_people():
    blocks = {
        event: [len(set(row)) for row in drawn(event=event, at=3)[0]]
        for event in ("split", "merge")
    }
    assert blocks == {"split": [4, 4, 5, 5, 5, 5], "merge": [4, 4, 3, 3, 3, 3]}
    labels = drawn(event="move", at=3, effect=0.3, switch_rate=0)[0]
    assert np.mean(labels[1:] != labels[:-1], axis=1) == pytest.approx([0, 0.3, 0, 0, 0], abs=0.03)


def test_weights_and_direction_can_carry_the_blocks_alone():
    _, (*_, weight), first, second = drawn(contrast=1, weight=5)
    assert weight[first == second].mean() == pytest.approx(5, rel=0.02)
    assert weight[first != second].max() == 1
    *_, first, second = drawn(directed=True, pattern="cycle")
    assert np.mean(second == (first + 1) % 4) > 0.7


def test_the_presets_follow_the_paper():
    labels, _ = plant(PRESETS["synth8000"], 0)
    assert labels.shape == (60, 8000) and np.array_equal(labels, labels[::-1])
    assert np.bincount(plant(PRESETS["synth8000-jump"], 0)[0][0]).tolist() == [5600, 2400]


@pytest.mark.parametrize(
    "bad",
    [{"K": 601}, {"degree": np.nan}, {"survival": 2}, {"event": "jump", "at": 25}, {"at": 3}],
)
def test_impossible_settings_are_named(bad):
    with pytest.raises(InputError, match=f"--{list(bad)[-1]}"):
        plant(Scenario(**bad), 0)
