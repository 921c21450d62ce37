import pickle
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.forecasting.trips.settings import TripModelSettings

WAYS = ["predicted", "replay", "monte-carlo"]


def assert_same(one, other):
    np.testing.assert_array_equal(astuple(one), astuple(other))


def daily_use(itineraries):
    first_h, last_h = itineraries.period.required
    stays = itineraries.stays
    recorded = (stays.plug_in_h >= first_h) & (stays.plug_in_h < last_h)
    return stays.used[recorded].sum() / len(itineraries.entry) / ((last_h - first_h) / 24)


@pytest.mark.parametrize("trips", WAYS)
def test_a_vehicle_is_the_same_in_every_fleet_and_after_pickling(prepared, fleet, trips):
    drivers = prepared(trips)
    large = fleet(drivers, 900)
    for size in (0, 1, 130):
        assert_same(fleet(drivers, size).stays, large.first(size).stays)
    assert_same(fleet(pickle.loads(pickle.dumps(drivers)), 900).stays, large.stays)
    assert_same(fleet(prepared(trips, None), 900).stays, large.stays)
    assert not np.array_equal(fleet(drivers, 900, seed=2).stays.used, large.stays.used)


@pytest.mark.parametrize("trips", WAYS)
@pytest.mark.parametrize("days", [1, 25, 120])
def test_stays_are_ordered_and_the_fleet_is_settled_throughout(prepared, fleet, trips, days):
    itineraries = fleet(prepared(trips), 200, days=days, any_year=days > 25)
    stays, period = itineraries.stays, itineraries.period
    same = np.diff(stays.vehicle) == 0
    assert (np.diff(stays.vehicle) >= 0).all()
    assert (stays.plug_in_h < stays.plug_out_h).all()
    assert (stays.plug_out_h[:-1] <= stays.plug_in_h[1:])[same].all()
    assert (stays.plug_out_h > period.start_h).all()
    assert (stays.plug_in_h < period.end_h).all()
    # Nine drivers in ten are home at any midnight.
    midnights = np.arange(period.start_h, period.end_h, 24)[:, None]
    home = ((stays.plug_in_h <= midnights) & (midnights < stays.plug_out_h)).sum(1) / 200
    assert home.min() > 0.7
    assert home.mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("trips", WAYS)
def test_a_fleet_uses_as_much_as_its_drivers_did(prepared, fleet, habits, trips):
    logged = habits.energy_kwh.sum() / 12 / 70
    assert daily_use(fleet(prepared(trips), 600)) == pytest.approx(logged, rel=0.08)


@pytest.mark.parametrize("trips", WAYS)
def test_the_synthetic_fleet_drives_40_km_a_day_on_any_date(prepared, fleet, trips):
    drivers = prepared(trips, None, log=None, settings=TripModelSettings())
    assert (drivers.unit, drivers.synthetic) == ("km", True)
    assert daily_use(fleet(drivers, 1000, first=3000)) == pytest.approx(40, rel=0.07)


def test_predicted_vehicles_differ_as_drivers_do_and_monte_carlo_ones_do_not(prepared, fleet):
    def spread_kwh(trips):
        stays = fleet(prepared(trips), 100, days=30).stays
        return pd.Series(stays.used).groupby(stays.vehicle).mean().std()

    assert spread_kwh("predicted") == pytest.approx(np.std(4 + 2 * np.arange(12)), rel=0.25)
    assert spread_kwh("monte-carlo") < 2


def test_a_replay_begins_with_the_logs_own_dates(prepared, fleet, habits, day):
    itineraries = fleet(prepared("replay"), 12)
    start = pd.Timestamp("2021-03-01", tz="Asia/Shanghai") + pd.Timedelta(days=42)
    real = habits[(habits.plug_out > start) & (habits.plug_in < start + pd.Timedelta(days=12))]
    assert sorted(itineraries.stays.used) == sorted(real.energy_kwh)


def test_copies_take_held_out_weeks_first_and_never_move_in_lockstep(prepared, fleet, habits):
    drivers = prepared("replay")
    trained_on = habits.energy_kwh[habits.plug_out < "2021-04-12 00:00+08:00"]
    few, many = fleet(drivers, 36), fleet(drivers, 500)
    assert not np.isin(few.stays.used, trained_on).any()
    assert len(few.notes) == 1
    assert "12 drivers" in few.notes[0]
    assert "too few held-out weeks" in many.notes[1]
    assert "repeat another's weeks" in many.notes[2]
    assert not pd.DataFrame({"at": many.stays.plug_in_h, "kwh": many.stays.used}).duplicated().any()


def test_a_replay_to_the_logs_last_day_still_has_a_look_ahead(prepared, fleet, day):
    stays = fleet(prepared("replay"), 12, first=64, days=7).stays
    assert (stays.plug_in_h > day(71)).sum() > 12


def test_drivers_who_have_left_or_not_yet_come_are_no_model(prepared, fleet, habits, table):
    idle = table([("gone", 18, 30, 99), ("gone", 42, 54, 99), ("late", 24 * 68, 24 * 68 + 5, 99)])
    drivers = prepared("replay", None, log=pd.concat([habits, idle]), before_h=None)
    assert fleet(drivers, 200, first=20).stays.used.max() < 99


def test_vehicles_come_from_the_matching_season(prepared, fleet, table):
    log = table(("a", 24 * d + 18, 24 * d + 30, 5 if d < 180 else 20) for d in range(360))
    for trips in ("replay", "monte-carlo"):
        more = [log.assign(vehicle=name) for name in "bcd"]
        drivers = prepared(trips, None, log=pd.concat([log, *more]), before_h=None)
        for first, kwh in ((90 + 3 * 365, 5), (270 - 365, 20)):
            assert set(fleet(drivers, 50, first=first, any_year=True).stays.used) == {kwh}


def test_replay_outside_the_log_gives_both_ranges(prepared, fleet):
    with pytest.raises(InputError, match=r"2021-05-08 to 2021-05-14.*2021-03-01 to 2021-05-10"):
        fleet(prepared("replay"), 5, first=68)


def test_a_log_of_two_sessions_replays_but_trains_nothing(prepared, fleet, table, day):
    log = table([("a", 18.25, 31, 10), ("a", 42, 55, 7)])
    stays = fleet(prepared("replay", None, log=log, before_h=day(-3)), 1, first=0, days=2).stays
    assert (stays.plug_in_h - day(0)).tolist() == [18.25, 42]
    with pytest.raises(InputError, match=r"1 usable trip .* the LSTM needs 50"):
        prepared("predicted", log=log)
    with pytest.raises(InputError, match="Monte Carlo needs 10"):
        prepared("monte-carlo", None, log=log)


def test_workplace_charging_stays_by_day_and_off_weekends(prepared, fleet, table):
    rng = np.random.default_rng(0)
    log = table(
        (str(d), 24 * day + rng.normal(8.5, 0.5), 24 * day + rng.normal(17, 0.7), rng.gamma(9))
        for d in range(10)
        for day in range(42)
        if day % 7 < 5
    )
    drivers = prepared("predicted", log=log)
    stays = fleet(drivers, 200).stays
    assert np.median(stays.plug_in_h % 24) == pytest.approx(8.5, abs=0.2)
    assert np.median(stays.plug_out_h - stays.plug_in_h) == pytest.approx(8.5, abs=0.3)
    assert (pd.to_datetime(stays.plug_in_h, unit="h").dayofweek >= 5).mean() < 0.01
    by_seed = [daily_use(fleet(drivers, 20, seed=seed)) for seed in range(20)]
    assert np.mean(by_seed) == pytest.approx(9 * 5 / 7, rel=0.08)


def test_cold_days_use_more_where_the_log_shows_it(prepared, fleet, table):
    rng = np.random.default_rng(0)
    celsius = np.concatenate([rng.choice([-10.0, 20.0], 42), np.repeat([-10.0, 20.0], 14)])
    days = pd.date_range("2021-03-01", periods=70, tz="Asia/Shanghai")
    log = table(
        (str(d), 24 * day + 18, 24 * day + 31, rng.normal(16 if celsius[day - 2] < 0 else 8))
        for d in range(12)
        for day in range(2, 42)
    )
    drivers = prepared("predicted", log=log, temperature=pd.Series(celsius, days))
    assert daily_use(fleet(drivers, 100, first=46)) > 1.5 * daily_use(fleet(drivers, 100, first=60))


def test_a_cached_model_needs_neither_torch_nor_scikit_learn(prepared):
    prepared("predicted", log=None, settings=TripModelSettings())
    script = """
import sys
from feederfleet.forecasting.trips.drivers import prepare_drivers
from feederfleet.forecasting.trips.settings import TripModelSettings
drivers = prepare_drivers(None, TripModelSettings(), trips="predicted", forecast="lstm", before_h=0)
drivers.outlook(drivers.fleet(3, 0, 99, 1, required=(0, 99)), 1).draw(12, 60, 2)
print({"torch", "sklearn", "statsmodels"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("trips", ["predicted", "monte-carlo"])
def test_a_log_without_any_variation_is_drawn_as_it_was(prepared, fleet, table, trips):
    log = table((name, 24 * d + 18, 24 * d + 31, 10) for name in "abcd" for d in range(42))
    itineraries = fleet(prepared(trips, None, log=log), 100)
    assert daily_use(itineraries) == pytest.approx(10, rel=0.05)
    assert np.quantile(itineraries.stays.plug_in_h % 24, [0.05, 0.95]) == pytest.approx(18, abs=0.5)
