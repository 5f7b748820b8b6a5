"""Groups come and go in updates as in a full fit, and their numbers are theirs for life."""

import numpy as np
import pandas as pd
import pytest

from dynsbm_cli import fit_dpl, score
from dynsbm_cli.updates import refit
from dynsbm_cli.updates.numbers import inherited_numbers


def planted(teams):
    """The log and the truth, from each snapshot's team of each node."""
    rng, edges, truth = np.random.default_rng(0), [], []
    for time, team in enumerate(teams):
        chance = np.where(team[:, None] == team, 0.3, 0.015)
        source, target = np.nonzero(np.triu(rng.random(chance.shape) < chance, 1))
        edges.append(pd.DataFrame({"source": source, "target": target, "time": time}))
        truth.append(pd.DataFrame({"node": range(len(team)), "time": time, "label": team}))
    return pd.concat(edges), pd.concat(truth)


def test_a_split_an_end_and_a_birth_far_into_the_history(monkeypatch):
    monkeypatch.setattr(refit, "_FEW_TIES", 0)
    node = np.arange(150)
    first = np.repeat([0, 1, 2, 3], [60, 30, 30, 30])
    split = np.where(node < 30, 4, first)
    ended = np.where(split == 3, node % 3, split)
    born = np.where(node % 6 == 0, 5, ended)
    log, truth = planted([first] * 42 + [split] * 6 + [ended] * 12 + [born] * 6)
    run, said = fit_dpl(log[log.time < 40]), []
    for night in range(40, 66):
        run = fit_dpl(log[log.time == night], resume=run)
        assert run.info["resumed"]["refitted_from"] != "0"
        said += [line.partition(":")[0] for line in run.summary]
    assert (said.count("New") - said.count("No longer told apart"), said.count("Ended")) == (2, 1)
    assert score(run, truth=truth).info["global_nmi"] > 0.99
    groups = run.groups.to_pandas()
    assert groups.born.tolist() == [0, 0, 0, 0, 42, 60]
    assert groups.ended.dropna().tolist() == [48]


def test_a_first_night_too_thin_to_show_groups():
    log, truth = planted([np.arange(90) % 3] * 8)
    run = fit_dpl(log[log.time == 0][::25], window=1)
    assert run.info["K"] != 3
    run = fit_dpl(log[log.time > 0], resume=run)
    assert score(run, truth=truth[truth.time > 0]).info["global_nmi"] > 0.98


@pytest.mark.parametrize(
    ("fixed", "expected"), [(False, [2, 0, 4, 5]), (True, [2, 0, 1, 3])], ids=["chosen", "given"]
)
def test_a_number_passes_only_to_an_heir(fixed, expected):
    """Group 2 shares one node-time with the old number 1, and group 3 is all new."""
    labels = np.array([0] * 6 + [1] * 9 + [2] * 4 + [3] * 2)
    earlier = np.array([2] * 6 + [0] * 6 + [1] * 4 + [2] * 3 + [-1] * 2)
    assert inherited_numbers(labels, earlier, 4, 4, fixed).tolist() == expected


def test_levels_stay_nested_and_numbered(monkeypatch):
    """Teams of 15 in departments of 60."""
    monkeypatch.setattr(refit, "_FEW_TIES", 0)
    rng, team = np.random.default_rng(0), np.arange(240) // 15
    chance = np.where(team[:, None] // 4 == team // 4, 0.05, 0.003) + 0.25 * (team[:, None] == team)
    time, source, target = np.nonzero(np.triu(rng.random((42, 240, 240)) < chance, 1))
    log = pd.DataFrame({"source": source, "target": target, "time": time})
    for level in (1, 2):
        run = first = fit_dpl(log[log.time < 40], level=level)
        run = fit_dpl(log[log.time >= 40], resume=run)
        assert (run.info["K"], run.info["resumed"]["refitted_from"]) == (first.info["K"], "32")
        labels, before = run.labels.to_pandas(), first.labels.to_pandas()
        assert labels.label.equals(labels[f"level_{level}"])
        nesting = [set(it.filter(like="level_").itertuples(index=False)) for it in (labels, before)]
        assert nesting[0] == nesting[1]
        assert len(nesting[0]) == 16
