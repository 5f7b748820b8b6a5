"""Small calibrations, bounded on both sides. The large ones are in benchmarks/calibration.py."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.impact_cases import Case
from dynsbm_cli import impact, resample
from dynsbm_cli.impact.verdicts import holm

LIFELIKE = {"nodes": 150, "K": 6, "before": 30, "survival": 0.6, "swings": 0.1, "own_swings": 0.1}


def effects_of(case, runs):
    found = (
        impact(s.edges, labels=s.labels, at=s.at).effects.to_pandas()
        for s in map(case, range(runs))
    )
    return pd.concat(found, keys=range(runs)).query("status == 'ok'")


def test_false_alarms_and_coverage():
    effects = effects_of(Case(**LIFELIKE), 24)
    assert effects.significant.groupby(level=0).any().sum() <= 3
    mixes = effects.query("measure == 'mix'")
    assert 0.92 < ((mixes.relative_lower < 0) & (mixes.relative_upper > 0)).mean() < 0.985
    for bounds in ("effect", "relative"):
        apart = effects[f"{bounds}_lower"] * effects[f"{bounds}_upper"] > 0
        assert (apart == (effects.p_value < 0.05)).all()


def test_power_and_size():
    fall = effects_of(Case(**LIFELIKE, inside=0.65), 12).query("measure == 'mix' and block_to == 0")
    assert fall.significant.sum() >= 10
    assert fall.relative.mean() == pytest.approx(-0.35, abs=0.04)


def test_bands_cover():
    inside = []
    for sample in map(Case(K=4, own_swings=0.05, memory=1), range(10)):
        bands = resample(sample.edges, labels=sample.labels).tables["bands"].to_pandas()
        truth = sample.p[bands.time - 1, bands.block_from, bands.block_to]
        inside.append((bands.p_lower < truth) & (truth < bands.p_upper))
    assert 0.88 < np.mean(inside) < 0.985


def test_holm_with_weights_and_spans():
    p_values = np.array([[0.04, 0.01], [0.3, 0.5], [0.001, 0.2]])
    adjusted = holm(p_values, np.array([0.5, 0.25, 0.25]))
    assert adjusted == pytest.approx(np.array([[0.06, 0.015], [0.3, 0.5], [0.004, 0.8]]))
