import numpy as np
import pytest
from scipy.optimize import minimize

from dynsbm_cli.evaluate.logistic import Binomials, fit_logistic


@pytest.mark.parametrize("ridge", [1e-9, np.array([0, 10, 10])])
def test_the_maximum_is_that_of_a_general_optimiser(ridge):
    rng = np.random.default_rng(0)
    rows, offset = np.c_[np.ones(200), rng.normal(size=(200, 2))], rng.normal(size=200)
    tied = rng.binomial(5, 1 / (1 + np.exp(1 - rows[:, 1] - offset)))

    def loss(values):
        log_odds = rows @ values + offset
        return (5 * np.logaddexp(0, log_odds) - tied * log_odds).sum() + (
            ridge * values
        ) @ values / 2

    found = fit_logistic(Binomials(rows, tied, 5 - tied, offset), ridge)
    np.testing.assert_allclose(found, minimize(loss, np.zeros(3)).x, atol=1e-5)
