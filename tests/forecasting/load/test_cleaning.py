import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.load.base_load import peak_time
from feederfleet.forecasting.load.cleaning import find_faults
from feederfleet.forecasting.load.weather import read_weather

FAULTS = {
    "outage": (slice("2023-02-06 09:00", "2023-02-07 14:00"), 0, "outages read as zero"),
    "long outage": (slice("2023-01-20", "2023-03-01"), 0, "outages read as zero"),
    "negative": (slice("2023-02-06 03:00", "2023-02-06 03:59"), -0.05, "negative glitches"),
    "dropout": (slice("2023-02-06 15:00", "2023-02-06 19:00"), 0.2, "sudden drops"),
    "spike": (slice("2023-02-06 18:00", "2023-02-06 18:00"), 4, "surges or load transfers"),
    "transfer": (slice("2023-02-06 10:00", "2023-02-10 13:00"), 1.8, "surges or load transfers"),
}


def cold_snap(load):
    days = (load.index - pd.Timestamp("2023-02-08 18:00", tz=load.index.tz)) / pd.Timedelta(days=1)
    return load * (1 + 0.7 * np.exp(-(days.to_numpy() ** 2)))


@pytest.mark.parametrize("step", ["5min", "h"])
@pytest.mark.parametrize("hindsight", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_and_nothing_else(feeder, fault, hindsight, step):
    when, factor, kind = FAULTS[fault]
    load = feeder(step=step)[0]["load"]
    load.loc[when] *= factor
    found = find_faults(load, hindsight=hindsight).dropna()
    assert list(found.index) == list(load.loc[when].index)
    assert set(found) == {kind}


def test_a_cold_snaps_peak_is_kept_even_beside_a_spike(feeder):
    load = feeder(step="15min")[0]
    load["load"] = cold_snap(load["load"])
    true_peak = load["load"].idxmax(), load["load"].max()
    load.loc["2023-02-08 11:00", "load"] *= 3
    assert peak_time(load, "Europe/Berlin") == true_peak


def test_a_surge_on_a_files_first_day_does_not_set_the_peak(feeder):
    load = feeder()[0]
    true_peak = load["load"].max()
    load.iloc[:5, 0] *= 4
    assert peak_time(load, "UTC")[1] == true_peak
    assert peak_time(load, "UTC", clean=False)[1] == load["load"].max()


def test_a_lasting_rise_is_believed(feeder):
    load = feeder()[0]["load"]
    load.loc["2023-02-06 12:00":] *= 1.8
    assert find_faults(load, hindsight=True).isna().all()


@pytest.mark.parametrize("hindsight", [False, True])
def test_net_load_under_passing_clouds_is_not_faulty(feeder, hindsight):
    load = feeder(step="15min")[0]["load"]
    sun = np.maximum(-np.cos(np.pi * load.index.hour / 12) - 0.3, 0)
    clear = np.random.default_rng(0).uniform(0.2, 1, len(load))
    load -= np.linspace(200, 600, len(load)) * sun * clear
    assert load.min() < -100
    assert find_faults(load, hindsight=hindsight).notna().mean() < 0.001


@pytest.mark.parametrize("seed", range(5))
def test_without_hindsight_later_readings_change_no_verdict(feeder, seed):
    rng = np.random.default_rng(seed)
    load = feeder(step="30min")[0]["load"]
    for first in rng.integers(len(load), size=30):
        load.iloc[first : first + rng.integers(1, 40)] *= rng.choice([0, -1, 0.3, 2, np.nan])
    whole = find_faults(load, hindsight=False)
    for cut in rng.integers(100, len(load), size=3):
        assert find_faults(load[:cut], hindsight=False).equals(whole[:cut])


def test_impossible_temperatures_are_replaced_and_reported(feeder):
    load = feeder()[0]
    days = pd.date_range("2023-01-02", periods=8, tz="UTC").tz_convert("America/New_York")
    weather = pd.DataFrame({"temperature": [20, 21, 54.9, 22, -999, 20, -4, np.nan]}, days)
    found, notes = read_weather(load, weather, 24)
    assert found["temperature"][0].tolist() == [20, 21, 21, 22, 22, 20, -4, -4]
    assert found["temperature"].index[0] == np.datetime64("2023-01-02").astype(int)
    assert "2 impossible temperature readings" in notes[0]
    assert "1 missing" in notes[1]


def test_the_real_substations_peak_is_its_cold_snap_not_its_surges(real_data):
    table = pd.read_csv(real_data / "load/substation-load.csv", index_col=0, parse_dates=True)
    time, peak = peak_time(table.tz_localize("UTC").set_axis(["load"], axis=1), "UTC")
    assert (f"{time:%F}", peak) == ("2018-03-01", 5.92)
