"""A quick, seeded version of benchmarks/calibration.py."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import calibration as suite
from benchmarks.impact_cases import NO_EVENT, Case


@pytest.mark.parametrize("name", NO_EVENT)
def test_no_event_is_rarely_found(name):
    samples, season = list(map(NO_EVENT[name], range(20))), 7 * (name == "weekend cycle")
    found = [suite.verdicts_of(sample, season=season) for sample in samples]
    assert sum(verdicts.significant.any() for verdicts in found) <= 3
    assert np.concatenate(list(map(suite.effects_covered, samples, found))).mean() >= 0.85
    assert sum(bool(suite.changes_of(sample, season=season)) for sample in samples) <= 2


@pytest.mark.parametrize(
    "case", [Case(inside=0.7), Case(inside=3), Case(inside=0.7, survival=0.3, directed=True)]
)
def test_an_effect_is_found_sized_and_dated(case):
    for sample in map(case, range(5)):
        found = suite.verdicts_of(sample)
        pairs, truth = suite.true_effects(sample, found)
        assert found.significant[pairs[0]]
        assert (found.p_adjusted[pairs[1:]] > 0.01).all()
        assert found.observed[0] - found.counterfactual[0] == pytest.approx(truth[0], rel=0.3)
        assert {change.snapshot for change in suite.changes_of(sample)} == {sample.event}


@pytest.mark.parametrize("volume", [0.3, 0.8, 1.3, 4])
def test_intervals_agree_with_p_values(volume):
    for seed in range(5):
        found = suite.verdicts_of(Case(nodes=100, K=5, degree=4, volume=volume)(seed))
        tested = found.status == "ok"
        effect, p_value = (found.observed - found.counterfactual)[tested], found.p_value[tested]
        for lower, upper in (found.relative_bounds[:, tested], found.effect_bounds[:, tested]):
            assert ((lower > 0) | (upper < 0)).tolist() == (p_value < 0.05).tolist()
        assert ((lower <= effect) & (effect <= upper)).all()
        assert (found.p_adjusted[tested] >= p_value).all()


def test_one_of_465_pairs_can_be_significant():
    found = suite.verdicts_of(Case(nodes=1500, K=30, inside=0.3)(0))
    assert np.flatnonzero(found.significant).tolist() == [0]


@pytest.mark.parametrize("switch", [0, 0.02])
def test_moves_alone_are_found_by_the_switch_rate(switch):
    assert suite.switch_found(
        suite.verdicts_of(Case(800, 4, switch=switch, moved=0.25)(0).fitted())
    )


def test_fewer_ties_are_not_moves():
    sample = Case(2000, 4, degree=4, switch=0.02, volume=0.5)(0).fitted()
    found = suite.verdicts_of(sample)
    assert found.significant[0]
    assert not suite.switch_found(found)
    assert "switch_rate" not in [change.kind for change in suite.changes_of(sample)]


@pytest.mark.parametrize("K", [None, 4, 6])
@pytest.mark.parametrize("kind", ["split", "merge", "birth", "end", ""])
def test_lineage_is_found_whatever_the_fit_does_with_spare_labels(kind, K):
    sample = Case(600, 4, before=15, after=15, lineage=kind)(0)
    changes = suite.changes_of(sample.fitted(K) if K else sample)
    found = {(c.kind, c.snapshot) for c in changes if c.kind in ("split", "merge", "birth", "end")}
    assert found == ({(kind, 15)} if kind else set())


def test_bands_cover_the_truth():
    cases = (replace(Case(200, inside=0.7), survival=survival) for survival in (0, 0.5))
    shares = [suite.bands_covered(case(0), events, 39) for case in cases for events in ((19,),)]
    assert np.mean([list(share.values()) for share in shares]) >= 0.9
