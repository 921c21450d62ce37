from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.trips.cleaning import clean
from feederfleet.forecasting.trips.clock import (
    PARTS,
    SLOTS,
    WAIT_BINS,
    end_at,
    level_with_odds,
    tabulate,
)
from feederfleet.forecasting.trips.effects import fit_effects, with_forecast_effects
from feederfleet.forecasting.trips.monte_carlo import fit_monte_carlo


@pytest.fixture(scope="module")
def evenings(table):
    """Six weeks of drivers who plug in of an evening with a chance by driver and day."""

    def build(chance, drivers=40, kwh=lambda day: 10):
        rng = np.random.default_rng(0)
        return table(
            (
                str(d),
                24 * day + rng.uniform(16, 20),
                24 * day + rng.uniform(30, 32),
                kwh(day) * rng.gamma(9, 1 / 9),
            )
            for d in range(drivers)
            for day in range(42)
            if rng.random() < chance(d, day)
        )

    return build


def effects_of(log, day):
    log = clean(log)
    return fit_effects(fit_monte_carlo(log), log, np.zeros(0), (day(42), day(49)))


def test_factors_multiply_the_odds_of_ending_in_each_hour():
    table, levels = np.zeros((3, SLOTS + 1)), (np.arange(4000) + 0.5) / 4000
    weights = np.ones(WAIT_BINS, np.float32)
    weights[12:-SLOTS] = 1e-12  # uniform over ten hours
    tabulate(weights, 0.0, 0.0, table)
    shared, own = np.array([1, 3, 1, 1, 1.0]), np.ones(PARTS)
    own[1] = 0.5  # from the fifth hour
    ends = [
        end_at(table, 0.0, 0.0, level_with_odds(table, 0.0, 0.0, u, shared, own)) for u in levels
    ]
    count = np.bincount(np.array(ends, int))
    odds = count[:6] / (len(ends) - count.cumsum()[:6])
    assert odds == pytest.approx([1 / 9, 3 / 8, 1 / 7, 1 / 6, 0.5 / 5, 1 / 4], rel=0.01)


def test_the_weekday_that_is_busy_in_the_log_is_busy_in_the_fleet(prepared, fleet, evenings, day):
    log = evenings(lambda d, day: 0.7 if day % 7 == 3 else 0.3)
    drivers = prepared("predicted", log=log)
    plug_in_h = [fleet(drivers, 100, first=49, seed=seed).stays.plug_in_h for seed in range(20)]
    share = np.histogram(np.concatenate(plug_in_h), day(49 + np.arange(6)))[0] / 2000
    assert share == pytest.approx([0.3, 0.3, 0.3, 0.7, 0.3], abs=0.1)


def test_a_driver_keeps_their_own_weekday(evenings, day):
    log = evenings(lambda d, day: 0.95 if day % 7 == d % 5 else 0.15)
    first_seen = log.sort_values("plug_in").vehicle.unique().astype(int)
    factors = effects_of(log, day).driver_factors[0]
    evening = (day(np.arange(5)) + 17).astype(int) // 4 % PARTS
    assert (factors[:, evening].argmax(1) == first_seen % 5).mean() > 0.9


def test_days_are_busy_for_everybody_only_where_they_were(evenings, day):
    busy = np.random.default_rng(1).uniform(0.15, 0.65, 42)
    gap = evenings(lambda d, day: 0.4 * (day != 17), 100)
    for log, shared in ((evenings(lambda d, day: busy[day], 100), True), (gap, False)):
        factors = effects_of(log, day).factors(day(70), day(77), np.random.default_rng(0), 200)
        spread = np.log(factors[:, 0, 18]).std()
        assert spread > 0.25 if shared else spread < 0.15


def test_a_holiday_is_as_the_last_one_was(evenings, day):
    # The log is Chinese: Qingming is days 33 to 35, and Labour Day 61 to 65.
    log = evenings(lambda d, day: 0.6, kwh=lambda day: 20 if 33 <= day <= 35 else 10)
    use = effects_of(log, day).factors(day(55), day(63), np.random.default_rng(0), 1)[0, 1]
    assert use[24 * 7 + 18] / use[18] == pytest.approx(2, rel=0.15)


def test_stays_follow_a_recent_change_that_no_drivers_history_shows(prepared, fleet, evenings, day):
    log = evenings(lambda d, day: 0.9).assign(vehicle=None)
    recent = log.plug_in > log.plug_in.min() + pd.Timedelta(days=29)
    short = np.random.default_rng(0).random(len(log)) < np.where(recent, 0.6, 0.3)
    log.loc[short, "plug_out"] = log.plug_in + pd.Timedelta(minutes=40)
    stays = fleet(prepared("predicted", log=log), 300, first=42).stays
    stays = stays[stays.plug_in_h > day(42)]  # Those under way at the start are the long ones.
    assert (stays.plug_out_h - stays.plug_in_h < 1).mean() == pytest.approx(0.6, abs=0.08)


def test_the_seasons_level_is_not_undone_by_the_drivers_own_effects(table, day):
    rng = np.random.default_rng(0)
    log = clean(
        table(
            (str(d), 24 * n + rng.uniform(16, 20), 24 * n + 31, kwh * rng.gamma(9, 1 / 9))
            for d in range(20)
            for n in range(200)
            for kwh in [(5 + d) * (1.5 if n >= 140 else 1)]
        )
    )
    log = replace(log, zone="UTC")  # without holidays
    evening = (day(np.arange(7))[:, None] + np.arange(16, 20)).astype(int).ravel()
    use = []
    for first in (42, 189):
        effects = fit_effects(fit_monte_carlo(log), log, np.zeros(0), (day(first), day(first + 7)))
        shared = np.exp(effects.by_hour_of_week[1, evening % 168])
        use.append(np.mean(shared * effects.driver_factors[1][:, evening // 4 % PARTS]))
    assert use[1] / use[0] == pytest.approx(1.5, rel=0.05)


def test_futures_are_less_sure_of_a_level_that_few_drivers_show(evenings, day):
    def spread(drivers):
        effects = effects_of(evenings(lambda d, day: 0.4, drivers), day)
        factors = effects.factors(day(42), day(49), np.random.default_rng(0), 400)
        return np.log(factors[:, 0]).mean(1).std()

    # The standard error of a week's mean: about 1 / √(its arrivals), which are 28 and 560.
    assert 0.1 < spread(10) < 0.3
    assert spread(200) < 0.07


def test_a_long_run_does_not_take_its_level_from_the_logs_last_week(evenings, day):
    log = clean(evenings(lambda d, day: 0.9, kwh=lambda day: 20 if day >= 34 else 10))
    log = replace(log, zone="UTC")  # without holidays
    week, year = (
        fit_effects(fit_monte_carlo(log), log, np.zeros(0), (log.end_h, log.end_h + 24 * days))
        for days in (7, 365)
    )
    mean_kwh = log.stays.used.mean()
    assert mean_kwh * np.exp(week.by_hour_of_week[1, 18]) == pytest.approx(20, rel=0.1)
    assert np.exp(year.by_hour_of_week[1, 18]) == pytest.approx(1, abs=0.1)


def test_a_gap_of_many_quiet_days_does_not_lower_the_level(evenings, day):
    log = evenings(lambda d, day: 0.5 * (day < 30 or day > 38), drivers=12)
    weights = fit_monte_carlo(clean(evenings(lambda d, day: 0.5, drivers=12)))
    log = clean(log)
    effects = fit_effects(weights, log, np.zeros(0), (log.end_h, log.end_h + 168))
    assert effects.by_hour_of_week[0].mean() > -0.2


def test_drawn_stays_keep_the_logs_lengths_and_their_link_to_the_energy(prepared, fleet, evenings):
    log = evenings(lambda d, day: 0.9).assign(vehicle=None)
    # The lengths lie early in the bin from half an hour to an hour.
    short = log.energy_kwh < log.energy_kwh.quantile(0.4)
    minutes = np.random.default_rng(0).triangular(30, 30, 60, len(log))
    log["plug_out"] = log.plug_out.mask(short, log.plug_in + pd.to_timedelta(minutes, unit="min"))
    stays = fleet(prepared("predicted", log=log), 300, first=42).stays
    length_h = stays.plug_out_h - stays.plug_in_h
    assert 60 * length_h[length_h < 1].mean() == pytest.approx(40, abs=1.5)
    assert stays.used[length_h < 1].mean() == pytest.approx(log.energy_kwh[short].mean(), rel=0.06)


def test_no_drawn_session_needs_more_power_than_the_logs_chargers_have(prepared, fleet, evenings):
    log = evenings(lambda d, day: 0.9)
    short = np.random.default_rng(0).random(len(log)) < 0.3
    full = log.plug_in + pd.to_timedelta(log.energy_kwh / 7.2, unit="h")
    log["plug_out"] = log.plug_out.mask(short, full)
    stays = fleet(prepared("predicted", log=log), 300, first=42).stays
    assert (stays.used / (stays.plug_out_h - stays.plug_in_h)).max() == pytest.approx(7.2, rel=0.01)


def test_a_large_logs_forecast_effects_are_cached_by_content(evenings, day, tmp_path, monkeypatch):
    def bias(log):
        weights = with_forecast_effects(start, log, np.zeros(0), (day(42), day(49)))
        return weights.forecast[-1].tolist()

    log = clean(evenings(lambda d, day: 0.5))
    start = fit_monte_carlo(log)
    shorter = replace(log, stays=replace(log.stays, plug_out_h=log.stays.plug_out_h - 3))
    fitted = [bias(log), bias(shorter)]
    monkeypatch.setenv("FEEDERFLEET_CACHE", str(tmp_path))
    monkeypatch.setattr("feederfleet.forecasting.trips.effects.CACHED_STAYS", 0)
    assert [bias(each) for each in (log, shorter, log, shorter)] == 2 * fitted
    assert len(list(tmp_path.iterdir())) == 2
