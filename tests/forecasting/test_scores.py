import numpy as np
import pytest
from scipy import stats

from feederfleet.forecasting.scores import mean_interval, score


def test_scores_match_a_worked_example():
    expected = {"mae": 1, "rmse": (5 / 3) ** 0.5, "mape": 100 * (1 / 2 + 2 / 6) / 3, "r2": 3 / 8}
    assert score([2, 4, 6, np.nan], [3, 4, 4, 9]) == pytest.approx(expected)


def test_scores_without_meaning_are_nan():
    scores = score([0, 0], [1, -1])
    assert scores["mae"] == 1
    assert np.isnan([scores["mape"], scores["r2"]]).all()


def test_the_interval_of_a_mean_is_students():
    values = np.random.default_rng(0).normal(size=20)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert mean_interval(values, 0.9) == pytest.approx((values.mean(), *expected))
    assert np.isnan(mean_interval([3.0])[1:]).all()
