import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.trips import clock
from feederfleet.forecasting.trips.conditional import crps


def minutes_by_calendar(since_h, days):
    """The middle of every minute of a wait, with its bin of length and its slot by pandas."""
    waited_h = (np.arange(days * 1440) + 0.5) / 60
    shifted = pd.to_datetime(since_h + waited_h - 4, unit="h")
    slot = 2 * shifted.hour + shifted.minute // 30 + 48 * (shifted.dayofweek >= 5)
    return since_h + waited_h, np.digitize(waited_h, clock.EDGES_H) - 1, slot.to_numpy()


@pytest.mark.parametrize("begins", [0.75, 4.9, 5.125, 6.5])
def test_exposure_counts_the_calendars_minutes(day, begins):
    since_h = round(day(begins) * 60) / 60
    _, length, slot = minutes_by_calendar(since_h, 28)
    counted = np.zeros((clock.LENGTHS - 1, clock.SLOTS))
    np.add.at(counted, (length, slot), 1 / 30)
    assert clock.exposure(np.array([since_h]))[0, :-1] == pytest.approx(counted, abs=1e-4)


@pytest.mark.parametrize(("begins", "waited_h"), [(0.75, 0), (4.9, 0), (4.9, 30), (6.5, 2)])
def test_quantiles_of_a_wait_match_summing_its_density(day, begins, waited_h):
    rng, since_h = np.random.default_rng(0), round(day(begins) * 60) / 60
    weights = rng.uniform(0.1, 1, clock.WAIT_BINS).astype(np.float32)
    weights[: clock.LENGTHS] *= np.exp(-clock.EDGES_H[1:] / 50)
    time_h, length, slot = minutes_by_calendar(since_h, 28)
    density = weights[length] * weights[clock.LENGTHS + slot] * (time_h > since_h + waited_h)
    table = np.zeros((3, clock.SLOTS + 1))
    clock.tabulate(weights, since_h, since_h + waited_h, table)
    for level in (0.001, 0.03, 0.5, 0.97):
        summed = time_h[np.searchsorted(density.cumsum(dtype=float) / density.sum(), level)]
        found = clock.end_at(table, since_h, since_h + waited_h, level)
        assert found == pytest.approx(summed, abs=0.02)


def test_crps_of_a_normal_forecast_is_the_closed_form_even_with_few_draws():
    draws = np.random.default_rng(0).standard_normal((40_000, 6))
    draws[:, 0] = np.nan
    closed_form = (np.sqrt(2) - 1) / np.sqrt(np.pi)
    assert crps(draws, np.zeros(len(draws))).mean() == pytest.approx(closed_form, rel=0.02)
