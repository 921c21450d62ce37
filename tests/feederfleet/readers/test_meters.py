import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.readers.meter_gaps import fill_meters
from feederfleet.readers.meter_map import read_meter_map
from feederfleet.readers.read import read
from feederfleet.readers.settings import Source

ZONE = "Europe/Berlin"
# Over the hour that autumn repeats.
TIMES = pd.date_range("2024-10-17", "2024-11-01", freq="30min", tz=ZONE, inclusive="left")
KWH = pd.DataFrame(
    np.random.default_rng(0).gamma(2, 0.2, (len(TIMES), 4)).round(3), TIMES, [*"abcd"]
)
WIDE = KWH.tz_localize(None).rename_axis("timestamp").reset_index()
LONG = WIDE.melt("timestamp", var_name="meter_id", value_name="kWh")


def meters(data, **source):
    return read("meters", data, Source(**source), ZONE, alone=True)


def assert_true_kw(reading, names="abcd"):
    assert list(reading.meters) == list(names)
    np.testing.assert_array_equal(reading.meters.index, TIMES)
    np.testing.assert_allclose(reading.meters, 2 * KWH[list(names)])


@pytest.mark.parametrize(
    "text",
    [
        LONG.to_csv(index=False),
        LONG.sort_index(key=lambda row: row % len(TIMES), kind="stable").to_csv(index=False),
        "Zähler,\n\n" + LONG.to_csv(index=False) + "\nTotal,,1\nend of the report\n",
        LONG.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", quoting=1),
        LONG.assign(date=LONG.timestamp.dt.date, timestamp=LONG.timestamp.dt.time).to_csv(),
        WIDE.rename(columns=lambda name: name + " (kWh)" * (len(name) == 1)).to_csv(index=False),
        "Unit: kWh\n" + WIDE.to_csv(index=False),
    ],
    ids=["long", "by time", "titled", "German", "date and time", "wide", "wide, titled"],
)
def test_every_layout_gives_true_kw(text, tmp_path):
    (tmp_path / "meters.csv").write_text(text, "utf-8")
    assert_true_kw(meters(tmp_path / "meters.csv"))


@pytest.mark.parametrize("spelling", ["{} kWh", "{}KWH"])
def test_one_meters_cells_may_repeat_the_unit(spelling):
    assert_true_kw(meters(WIDE.assign(b=WIDE.b.map(spelling.format))))
    in_cells = LONG.kWh.astype(str).mask(LONG.meter_id == "b", LONG.kWh.map(spelling.format))
    assert_true_kw(meters(LONG.assign(kWh=in_cells)))


def test_a_unit_in_one_column_does_not_overrule_that_of_the_others(tmp_path):
    text = WIDE.assign(b=WIDE.b.map("{} kWh".format)).to_csv(index=False)
    (tmp_path / "meters.csv").write_text("Unit: Wh\n" + text)
    with pytest.raises(InputError, match='mix the units "Wh", "kWh"'):
        meters(tmp_path / "meters.csv")


def test_beside_a_column_a_meter_the_weather_is_read_and_a_cost_is_no_meter():
    air_c = np.arange(len(WIDE)) % 9
    reading = meters(WIDE.assign(temperature=air_c, paid="$0.25"), units={"load": "kWh"})
    assert_true_kw(reading)
    np.testing.assert_array_equal(reading.table["temperature"], air_c)


def test_an_hourly_column_among_half_hourly_ones_keeps_its_energy():
    hourly = WIDE.b.rolling(2).sum().shift(-1)[::2]
    reading = meters(WIDE.assign(b=hourly), units={"load": "kWh"})
    np.testing.assert_allclose(reading.meters["b"], hourly.repeat(2))


def test_a_row_for_each_meter_and_day_is_read():
    days = LONG[LONG.timestamp < "2024-10-27"]
    days = days.assign(date=days.timestamp.dt.date, at=days.timestamp.dt.strftime("%H:%M"))
    table = days.pivot(index=["meter_id", "date"], columns="at", values="kWh").reset_index()
    np.testing.assert_allclose(meters(table, units={"load": "kWh"}).meters, 2 * KWH[:480])


def test_readings_without_a_unit_are_refused():
    with pytest.raises(InputError, match=r"states no unit.*units\.load=kWh"):
        meters(WIDE)
    assert_true_kw(meters(WIDE, units={"load": "kWh"}))


@pytest.mark.parametrize("fault", ["words", "register", "clashes", "monthly", "unset clock"])
def test_one_bad_meter_is_named_and_the_others_are_read(fault):
    bad = LONG[LONG.meter_id == "a"].assign(meter_id="bad")
    bad = {
        "words": bad.assign(kWh="ERR"),
        "register": bad.assign(kWh=bad.kWh.cumsum()),
        "clashes": pd.concat([bad, bad.assign(kWh=1.0)]),
        "monthly": bad[::200],
        "unset clock": bad[:50].assign(timestamp=pd.date_range("2000", periods=50, freq="30min")),
    }[fault]
    reading = meters(pd.concat([bad, LONG]))
    assert_true_kw(reading)
    assert '"bad"' in " ".join(reading.notes)


def test_registers_are_refused_until_they_are_declared():
    registers = LONG.assign(kWh=500 + LONG.groupby("meter_id").kWh.cumsum())
    with pytest.raises(InputError, match=r'meter "a".*cumulative'):
        meters(registers)
    np.testing.assert_allclose(meters(registers, cumulative=True).meters, 2 * KWH[1:], atol=1e-9)


def test_an_impossible_reading_is_a_gap():
    reading = meters(LONG.assign(kWh=LONG.kWh.mask(LONG.index == 7, 65535.0)))
    assert np.flatnonzero(reading.meters["a"].isna()).tolist() == [7]


def test_a_large_load_that_seldom_runs_is_kept():
    reading = meters(LONG.assign(kWh=LONG.kWh.mask(LONG.index.isin([7, 90, 400]), 75.0)))
    assert (reading.meters["a"] == 150).sum() == 3


def test_gaps_are_filled_from_the_meters_own_readings_and_counted():
    holed = KWH.copy()
    holed.loc["2024-10-29", "b"] = holed.loc["2024-10-18 12:00", "c"] = np.nan
    filled, [note] = fill_meters(holed)
    # The same clock times, though the clocks changed in that week.
    np.testing.assert_array_equal(filled.loc["2024-10-29", "b"], KWH.loc["2024-10-22", "b"])
    beside = KWH.loc["2024-10-18 11:30":"2024-10-18 12:30":2, "c"]
    assert filled.loc["2024-10-18 12:00", "c"] == pytest.approx(beside.mean())
    pd.testing.assert_frame_equal(filled.where(holed.notna()), holed)
    assert '"b" 48, "c" 1' in note


def test_over_a_week_without_any_reading_is_not_made_up():
    holed = KWH.copy()
    holed.loc["2024-10-19":"2024-10-28"] = np.nan
    pd.testing.assert_frame_equal(fill_meters(holed)[0], holed)


def test_a_map_of_names_alone_may_have_a_title(tmp_path):
    (tmp_path / "map.csv").write_text("Feeder North\n\nMeter ID;Load;Phase\nx;Oak;L2\ny;Elm;ABC\n")
    rows = read_meter_map(tmp_path / "map.csv").rows
    assert rows.to_numpy().tolist() == [["x", "Oak", "b", "line 4"], ["y", "Elm", "", "line 5"]]
