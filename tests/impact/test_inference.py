from statistics import NormalDist

import numpy as np
import pytest

from dynsbm_cli.impact.family import adjust, holm
from dynsbm_cli.impact.mixture import Mixture


def test_a_mixtures_tails_and_interval_match_its_components():
    rng = np.random.default_rng(0)
    weights, means, sds = (
        rng.dirichlet(np.ones(6), 50),
        rng.normal(3, 1, (50, 6)),
        rng.lognormal(size=(50, 6)),
    )
    mixture = Mixture(weights, means, sds)

    def below(x):
        cdf = np.vectorize(lambda x, mean, sd: NormalDist(mean, sd).cdf(x))
        return (weights * cdf(np.reshape(x, (-1, 1)), means, sds)).sum(1)

    lower, upper = mixture.interval(0.05)
    assert mixture.p_value() == pytest.approx(2 * below(0))
    assert below(lower) == pytest.approx(0.025, rel=1e-3)
    assert below(upper) == pytest.approx(0.975, abs=3e-5)


def test_holm_steps_down():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_shared_shocks_lighten_the_adjustment_and_few_draws_set_no_floor():
    rng = np.random.default_rng(0)
    p_values = np.array([1e-9, 2e-4, *np.full(463, 0.5)])
    surprises = rng.normal(size=(30, 1)) + 0.1 * rng.normal(size=(30, 465))
    surprises /= np.linalg.norm(surprises, axis=0)
    adjusted = adjust(p_values, surprises, 2000, rng)
    assert adjusted[0] == pytest.approx(465e-9)
    assert 0.02 < adjusted[1] < 0.06 < holm(p_values)[1]
