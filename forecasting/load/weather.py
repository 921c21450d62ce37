"""Weather, cleaned and laid out by day."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import DAY, by_day, slots_for, step_of

# A row a day for each quantity, with a column a slot or, for daily values, one column.
Weather = dict[str, pd.DataFrame]

TEMPERATURES = ("temperature", "temperature_max", "temperature_min")
POSSIBLE = {
    **dict.fromkeys(TEMPERATURES, (-65, 55)),
    "humidity": (0, 105),
    "rain": (0, 2000),
    "irradiance": (-20, 1600),
}
HELD_DAYS = 3


def read_weather(
    load: pd.DataFrame, weather: pd.DataFrame | None, slots: int
) -> tuple[Weather, list[str]]:
    """The weather of the weather table and of the load table's own columns, with notes."""
    columns = {
        name: table[name]
        for table in (load, weather)
        if table is not None
        for name in POSSIBLE
        if name in table and table[name].notna().any()
    }
    found: Weather = {}
    notes = []
    for name, series in columns.items():
        step = step_of(series.index)
        faulty = _impossible(name, series, step)
        # The last reading before a gap may be the night's, so sunshine repeats the day before.
        by_the_day = name == "irradiance" and step < DAY
        source = "that of the day before" if by_the_day else "the one before"
        if faulty.any():
            first = series[faulty]
            notes.append(
                f"Replaced {len(first):,} impossible {name} readings by {source}; "
                f"the first is {first.iloc[0]:g} on {first.index[0]:%Y-%m-%d}."
            )
        held = series.mask(faulty).ffill(limit=HELD_DAYS * (DAY // step))
        if held.isna().all():
            continue
        if gaps := int((series.isna() & held.notna()).sum()):
            notes.append(f"Filled {gaps:,} missing {name} readings with {source}.")
        table = by_day(series.mask(faulty) if by_the_day else held, slots_for(step))
        if by_the_day:
            table = table.ffill(limit=HELD_DAYS).fillna(table.bfill(limit=1).iloc[:1])
        # Filling along the day covers the hour that the clocks skip, and a file's ragged ends.
        table = table.ffill(axis=1).bfill(axis=1)
        if name == "temperature" and table.shape[1] > 1:
            found["temperature_max"] = table.max(axis=1).to_frame()
            found["temperature_min"] = table.min(axis=1).to_frame()
        if table.shape[1] == 1 or name not in ("temperature", "irradiance"):
            found[name] = table.mean(axis=1).to_frame()
        else:
            found[name] = _resized(table, slots)
    extremes = [found[name] for name in TEMPERATURES[1:] if name in found]
    if extremes:
        middle = pd.concat(extremes, axis=1).mean(axis=1).to_frame()
        found.setdefault("temperature", middle)
    return found, notes


def daily_means(weather: Weather, names: list[str], days: np.ndarray | pd.Index) -> pd.DataFrame:
    return pd.DataFrame({name: weather[name].reindex(days).mean(axis=1) for name in names}, days)


def lagged(temperature: pd.DataFrame) -> pd.Series:
    """By day, as a building feels it: four days' means, each with half the next one's weight."""
    daily = temperature.mean(axis=1).ffill().bfill()
    return sum(daily.shift(days).bfill() / 2**days for days in range(4)) / 1.875


def days_with(weather: Weather) -> pd.Index:
    """The days that have a temperature or, in a file without any, the first quantity."""
    table = weather.get("temperature", next(iter(weather.values())))
    return table.index[~np.isnan(table.to_numpy()).any(axis=1)]


def _impossible(name: str, series: pd.Series, step: pd.Timedelta) -> pd.Series:
    low, high = POSSIBLE[name]
    faulty = (series < low) | (series > high)
    if name in TEMPERATURES:
        # Cold fronts arrive faster than heat does.
        leap = series - series.mask(faulty).rolling(5, min_periods=1).median().shift()
        faulty |= (leap > 22) | (leap < (-32 if step > DAY / 8 else -22))
    return faulty


def _resized(table: pd.DataFrame, slots: int) -> pd.DataFrame:
    """The same days in `slots` columns, keeping each day's mean."""
    common = np.lcm(table.shape[1], slots)
    fine = np.repeat(table.to_numpy(), common // table.shape[1], axis=1)
    return pd.DataFrame(fine.reshape(len(table), slots, -1).mean(axis=2), table.index)
