import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.forecasting.trips.cleaning import clean
from feederfleet.forecasting.trips.clock import hour_of, is_weekend
from feederfleet.forecasting.trips.log import daily_temperature, temperature_at
from feederfleet.forecasting.trips.synthetic import DRIVERS, WEEKS, synthetic_log

LEGS = ("departure", "arrival", "distance_km")


def test_each_fault_gets_a_count_and_a_reason(table):
    log = clean(
        table(
            [
                ("a", 18, 31, 10),
                ("a", 20, 22, 3),
                ("a", 23, 33, 3),
                ("a", 42, 40, 5),
                ("a", 50, 55, 0),
                ("a", 66, 79, 7),
                ("b", 19, 30, 4),
                ("b", 40, 41, np.nan),
            ]
        )
    )
    assert log.stays.used.tolist() == [10, 7, 4]
    assert log.notes == (
        "Left out 1 session with a missing value.",
        "Left out 1 session with a negative duration.",
        "Left out 1 session with zero or negative energy.",
        "Left out 2 sessions with an overlap with the driver's previous one.",
    )


def test_a_log_with_nothing_usable_says_why(table):
    with pytest.raises(InputError, match=r"no usable session.*2 sessions with zero"):
        clean(table([("a", 18, 31, 0), ("a", 42, 55, 0)]))


@pytest.mark.parametrize("name", ["a", None])
def test_a_days_legs_are_one_absence_even_past_midnight(table, day, name):
    legs = [(7, 8, 20), (17, 18, 20), (24.5, 25, 5), (32, 33, 9), (80, 81, 1)]
    log = clean(table([(name, *leg) for leg in legs], LEGS))
    assert (log.stays.plug_in_h - day(0)).tolist() == [0, 25, 33, 81]
    assert (log.stays.plug_out_h[:-1] - day(0)).tolist() == [7, 32, 80]
    assert log.stays.used.tolist() == [0, 45, 9, 1]
    assert log.stays.plug_out_h[-1] > log.end_h
    assert log.finished().stays.used.tolist() == [45, 9]


def test_clock_times_are_kept_across_a_change_of_the_clocks():
    plug_in = pd.to_datetime(["2021-03-27 18:00", "2021-03-28 18:00"]).tz_localize("Europe/Berlin")
    sessions = {"plug_in": plug_in, "plug_out": plug_in + pd.Timedelta(hours=2), "energy_kwh": 5}
    log = clean(pd.DataFrame({"vehicle": "a"} | sessions))
    assert (log.stays.plug_in_h % 24).tolist() == [18, 18]


def test_anonymous_sessions_all_survive_without_overlaps(habits):
    log = clean(habits.assign(vehicle=pd.NA))
    assert log.stays.used.sum() == pytest.approx(habits.energy_kwh.sum())
    assert (log.stays.plug_out_h[log.trips] < log.stays.plug_in_h[log.trips + 1]).all()
    assert len(log.anonymous) == 12
    assert "name no driver" in log.notes[0]


def test_a_surveyed_day_is_one_trip():
    legs = [("1", 7.5, 8.0, 10), ("1", 23.5, 0.5, 30), ("2", 9.0, 10.0, 5), ("2", 12.0, 11.0, 7)]
    survey = pd.DataFrame(legs, columns=["vehicle", "departure_h", "arrival_h", "distance_km"])
    log = clean(survey)
    trips = zip(log.departure_hour(log.trips), *log.outcomes(log.trips), strict=True)
    assert sorted(trips) == [(7.5, 24.5, 40), (9, 10, 5)]
    assert not log.dated
    assert "1 leg with a negative duration" in log.notes[0]


def test_the_temperature_of_a_day_is_that_of_the_day_before(day):
    times = pd.date_range("2021-03-01", periods=48, freq="h", tz="Asia/Shanghai")
    daily = daily_temperature(pd.Series([0.0] * 24 + [30.0] * 24, times))
    assert temperature_at(daily, day(np.array([0.5, 1.5, 2.5, 3.5]))).tolist() == [0, -1, 2, 0]


def test_the_synthetic_history_has_the_surveys_habits():
    log = synthetic_log()
    departure_h = log.stays.plug_out_h[log.trips]
    arrival, km = log.outcomes(log.trips)
    trips = pd.DataFrame({"departure": hour_of(departure_h), "arrival": arrival, "km": km})
    work = trips[~is_weekend(departure_h)]
    other = trips[is_weekend(departure_h)]
    quartiles = [0.25, 0.5, 0.75]
    assert np.quantile(work.departure, quartiles) == pytest.approx([6.42, 7.17, 7.92], abs=0.1)
    assert np.quantile(work.arrival, quartiles) == pytest.approx([16.75, 18, 19.83], abs=0.1)
    assert np.quantile(other.departure, quartiles) == pytest.approx([8.02, 10, 12.67], abs=0.5)
    assert np.quantile(other.arrival, quartiles) == pytest.approx([13.92, 16.33, 18.75], abs=0.5)
    assert km.sum() / (DRIVERS * WEEKS * 7) == pytest.approx(40)
    assert work.corr("spearman").km[:2].tolist() == pytest.approx([-0.25, 0.3], abs=0.03)
    assert "synthetic" in log.notes[0]
