import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.forecasting.load import base_load
from feederfleet.forecasting.load.base_load import peak_time, prepare_base_load
from feederfleet.forecasting.load.days import dates
from feederfleet.forecasting.load.settings import LoadSettings
from feederfleet.forecasting.load.whatif import alike_days

DAY = pd.Timedelta(days=1)


def error_percent(table):
    return 100 * (table["forecast"] / table["actual"] - 1).abs().mean()


def test_a_run_inside_the_file_is_its_measured_load_with_a_close_forecast(feeder, week):
    load, weather = feeder()
    table, notes = week(load, weather)
    assert table["actual"].to_numpy() == pytest.approx(load["load"][table.index])
    assert table["temperature"].to_numpy() == pytest.approx(weather["temperature"][table.index])
    assert table["peak"].iloc[0] == load["load"][:"2023-02-26 11:00"].max()
    assert error_percent(table) < 0.6 * error_percent(week(load, model="measured")[0])
    assert "recorded weather, not a weather forecast" in notes


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "measured"}, {"preset": "paper"}, {"temperature_offset": 15}],
    ids=str,
)
@pytest.mark.parametrize("factor", [0, 0.5, 3])
def test_no_forecast_changes_with_load_after_its_bid_closes(feeder, week, settings, factor):
    load, weather = feeder()
    # Hindsight would call this a surge or a lasting rise, by what follows the close.
    load.loc["2023-03-03 09:00":"2023-03-03 11:00", "load"] *= 3
    changed = load.copy()
    changed.loc["2023-03-03 12:00":, "load"] *= factor
    one, other = (week(table, weather, **settings)[0]["forecast"] for table in (load, changed))
    assert one[:"2023-03-04"].equals(other[:"2023-03-04"])


def test_the_last_reading_before_the_close_is_used_unless_it_was_filled_in(feeder, week):
    load, weather = feeder()
    changed = load.copy()
    changed.loc["2023-03-03 11:00", "load"] += 20
    assert not week(load, weather)[0]["forecast"].equals(week(changed, weather)[0]["forecast"])
    load.loc["2023-03-03 11:00", "filled"] = changed.loc["2023-03-03 11:00", "filled"] = True
    assert week(load, weather)[0]["forecast"].equals(week(changed, weather)[0]["forecast"])


def test_a_reading_that_runs_across_noon_is_not_known_at_noon(feeder, week):
    load = feeder()[0].tz_convert("Asia/Kolkata")
    changed = load.copy()
    changed.loc["2023-03-03 11:30", "load"] += 20
    one, other = (week(table, zone="Asia/Kolkata")[0]["forecast"] for table in (load, changed))
    assert one[:"2023-03-04"].equals(other[:"2023-03-04"])


def test_faults_in_the_history_change_neither_the_scale_nor_the_model(feeder, week):
    load, weather = feeder()
    load.loc["2023-02-01 10:00":"2023-02-01 20:00", "load"] *= 3
    table, notes = week(load, weather)
    load.loc["2023-02-01 10:00":"2023-02-01 20:00", "load"] = np.nan
    assert table.equals(week(load, weather)[0])
    assert "surges or load transfers, 11 readings on 2023-02-01" in notes


@pytest.mark.parametrize("model", ["sa-bp", "measured"])
def test_faults_inside_the_run_are_replaced_and_reported(feeder, week, model):
    load, weather = feeder()
    true = load["load"].copy()
    load.loc["2023-03-02 08:00":"2023-03-02 19:00", "load"] = 0
    table, notes = week(load, weather, model=model)
    assert table["actual"].to_numpy() == pytest.approx(true[table.index], rel=0.25)
    assert "inside the run is replaced by its forecast: outages read as zero, 12 " in notes
    assert week(load, model="measured", clean=False)[0]["actual"].min() == 0


@pytest.mark.parametrize("model", ["sa-bp", "measured"])
def test_a_file_with_only_the_runs_days_is_replayed(feeder, week, model):
    load = feeder()[0].loc["2023-03-01":"2023-03-07"]
    table, notes = week(load, model=model)
    assert table["actual"].to_numpy() == pytest.approx(load["load"])
    assert table["forecast"]["2023-03-03"].to_numpy()[12:] == pytest.approx(load["load"][12:24])
    assert "standard household day" in notes
    assert ("needs 14 days" in notes) == (model == "sa-bp")


def test_bus_columns_are_replayed_and_their_forecasts_sum_to_the_total(feeder, week):
    load = feeder()[0]
    load = load.assign(bus_3=50.0, bus_7=load["load"] - 50)
    table, _ = week(load, model="measured", growth=0.5)
    assert table["bus_3"].to_numpy() == pytest.approx(75)
    for total, prefix in (("actual", "bus_"), ("forecast", "forecast_bus_")):
        assert (table[prefix + "3"] + table[prefix + "7"]).to_numpy() == pytest.approx(table[total])


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"start": "2022-12-30"}, "2023-01-02 to 2023-03-12.*2022-12-30 to 2023-01-05"),
        ({"start": "2023-03-10", "model": "measured"}, "2023-03-12.*2023-03-10 to 2023-03-16"),
        ({"days": 100}, "2023-03-12.*2023-03-01 to 2023-06-08"),
        ({"temperature_offset": -5}, "temperature_offset.*base_load.weather"),
        ({"preset": "paper"}, "paper.*weather file"),
    ],
)
def test_a_run_that_the_data_cannot_serve_is_refused(feeder, week, run, message):
    with pytest.raises(InputError, match=message):
        week(feeder()[0], **run)


def test_a_long_gap_is_an_error_only_inside_the_run(feeder, week):
    load, _ = feeder()
    load.loc["2023-02-28", "load"] = np.nan
    assert "2023-02-28" not in week(load, model="measured")[1]
    with pytest.raises(InputError, match="24 readings inside the run, on 2023-02-28"):
        week(load, start="2023-02-27", model="measured")


def test_a_cold_snap_adds_what_the_data_show_and_is_flagged(feeder, week):
    load, weather = feeder()
    usual, usual_notes = week(load, weather)
    cold, notes = week(load, weather, temperature_offset=-15)
    assert (cold["temperature"] - usual["temperature"]).to_numpy() == pytest.approx(-15)
    assert (cold["actual"] - usual["actual"]).mean() == pytest.approx(4 * 15, rel=0.2)
    assert "outside the training range" in notes
    assert "outside the training range" not in usual_notes


def test_days_beyond_the_file_are_modelled_with_a_seeded_error(feeder, week):
    load, weather = feeder()
    (one, notes), (other, _) = (week(load, weather, "2023-03-10", seed=n) for n in (1, 2))
    assert one["actual"][:"2023-03-12"].to_numpy() == pytest.approx(load["load"]["2023-03-10":])
    assert one["forecast"].equals(other["forecast"])
    assert (one["actual"] != other["actual"])["2023-03-13":].mean() > 0.5
    assert 0.5 < error_percent(one["2023-03-13":]) < 4
    assert "2023-03-13 to 2023-03-16 is modelled" in notes
    assert "lacks that season" in week(load, weather, "2024-07-01")[1]


def test_days_beyond_the_load_follow_the_weather_given_for_them(feeder, week):
    load, weather = feeder(100)
    table, _ = week(load[:"2023-03-12"], weather, "2023-03-24")
    assert table["forecast"].to_numpy() == pytest.approx(load["load"][table.index], rel=0.07)


def test_beyond_the_file_a_holiday_that_moves_takes_its_low_load_along():
    year = np.arange(np.datetime64("2023-01-01"), np.datetime64("2024-01-01")).astype(int)
    easter_monday, a_year_after_the_last = np.array(["2024-04-01", "2024-04-08"], "M8[D]")
    days = np.array([easter_monday, a_year_after_the_last]).astype(int)
    easter, ordinary = dates(alike_days(days, pd.Index(year), "DE"))
    assert pd.Timestamp("2023-04-07") <= easter <= pd.Timestamp("2023-04-10")
    assert f"{ordinary:%F}" in ("2023-04-03", "2023-04-17")


def test_weather_that_misses_the_run_is_noted_and_one_that_misses_the_load_refused(feeder, week):
    load, weather = feeder()
    assert "weather lacks 2023-03-05 to 2023-03-07" in week(load, weather[:"2023-03-04"])[1]
    with pytest.raises(InputError, match=r"weather covers 2024-01-02 .* 2023-01-02 to"):
        week(load, weather.shift(365, freq="D"))


def test_daily_weather_holds_for_its_own_day_and_gives_no_sun_at_night(feeder, week):
    load, weather = feeder()
    daily = weather.resample("D").mean().assign(irradiance=100.0)
    table, _ = week(load, daily, model="measured")
    assert table["temperature"]["2023-03-02"].to_numpy() == pytest.approx(daily.iloc[59, 0])
    assert "irradiance" not in table


@pytest.mark.parametrize("step", ["min", "20min", "3h", "D"])
def test_any_step_is_forecast_across_a_clock_change(feeder, week, step):
    table, _ = week(*feeder(90, step), start="2023-03-24")
    assert error_percent(table) < 5


def test_a_constant_load_is_forecast_as_it_is(feeder, week):
    load, weather = feeder()
    table, _ = week(load.assign(load=80.0), weather, "2023-03-10", temperature_offset=-5)
    assert table[["actual", "forecast"]].to_numpy() == pytest.approx(80)


def test_what_ifs_seeds_and_time_zones_never_refit(feeder, week, monkeypatch):
    load, weather = feeder()
    usual, _ = week(load, weather)
    week(None)
    monkeypatch.setattr(base_load, "fit_model", None)
    table, _ = week(load, weather, growth=0.2, peak=500, node_variation=0.3, seed=9)
    assert table["actual"].to_numpy() == pytest.approx(1.2 * usual["actual"])
    assert table["peak"].iloc[0] == 500
    week(load, weather, temperature_offset=3)
    week(None, start="2031-07-01", zone="Asia/Shanghai", country="CN")


def test_the_synthetic_load_peaks_on_winter_evenings_and_says_what_it_is(week):
    time, peak = peak_time(None, "Europe/Berlin")
    winter, notes = week(None, start="2026-01-12")
    assert time.month in (12, 1, 2)
    assert 17 <= time.hour <= 19
    assert week(None, start=f"{time:%F}")[0]["actual"].max() == pytest.approx(peak)
    assert winter["actual"].mean() > 1.3 * week(None, start="1999-07-05")[0]["actual"].mean()
    assert 0.5 < error_percent(winter) < 5
    assert winter["irradiance"].between_time("20:00", "05:00").max() == 0
    assert "synthetic" in notes
    assert "copied from" in week(None, start="2026-01-12", model="measured")[1]


def test_clock_changes_keep_the_clock_times(week):
    for start, steps in (("2026-03-29", 92), ("2026-10-25", 100)):
        table, _ = week(None, start=start, days=1)
        assert len(table) == steps
        assert table["forecast"].idxmax().hour in (18, 19)


def test_a_day_is_the_same_in_any_period_and_after_pickling():
    start = pd.Timestamp("2026-01-12", tz="UTC")
    base = prepare_base_load(None, None, LoadSettings(), timezone="UTC", before=start)
    day = (start, start + DAY)
    long, _ = base.period(start - 60 * DAY, start + 9 * DAY, 1, required=day)
    short, _ = pickle.loads(pickle.dumps(base)).period(*day, 1, required=day)
    assert short.to_numpy() == pytest.approx(long.loc[short.index].to_numpy(), rel=1e-5)


def test_a_run_imports_neither_torch_nor_scikit_learn(week):
    week(None)
    script = """
import sys, pandas as pd
from feederfleet.forecasting.load.base_load import LoadSettings, prepare_base_load
day = pd.date_range("2026-01-12", periods=2, tz="UTC")
base = prepare_base_load(None, None, LoadSettings(), timezone="UTC", before=day[0])
base.period(*day, 1, required=tuple(day))
sys.exit(bool({"torch", "sklearn", "scipy", "holidays"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
