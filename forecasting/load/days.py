"""Series laid out as a row a day and a column a slot of the local clock.

Days are numbered from 1970-01-01, so that `reindex` takes any range of them.
"""

import numpy as np
import pandas as pd

from feederfleet.errors import InputError

DAY = pd.Timedelta(days=1)
BID_CLOSE = pd.Timedelta(hours=12)
# Finer readings are forecast as their quarter-hour means.
MOST_SLOTS = 96


def step_of(times: pd.DatetimeIndex) -> pd.Timedelta:
    if len(times) < 2:
        raise InputError("base_load: a file needs at least two rows. Give a longer one.")
    step = pd.Timedelta(int(np.median(np.diff(times.asi8))), times.unit)
    if step > DAY:
        raise InputError(f"base_load: readings are {step} apart. Give at least one a day.")
    return step


def slots_for(step: pd.Timedelta) -> int:
    return min(DAY // step, MOST_SLOTS)


def slots_known(times: pd.DatetimeIndex) -> int:
    """How many of a day's slots hold only readings that have ended when the bid closes."""
    step = step_of(times)
    clock = times.tz_localize(None)
    open_at_close = np.asarray(clock - clock.normalize() + step > BID_CLOSE)
    slots = slots_for(step)
    return int(locate(times, slots)[1][open_at_close].min(initial=slots // 2))


def day_of(time: pd.Timestamp) -> int:
    return (time.tz_localize(None) - pd.Timestamp(0)) // DAY


def close_for(day: int, zone: object) -> pd.Timestamp:
    """When the bid for a day closes."""
    return (pd.Timestamp(0) + (day - 1) * DAY + BID_CLOSE).tz_localize(zone)


def locate(times: pd.DatetimeIndex, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """The day and slot of each time, by its local clock."""
    seconds = times.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
    # A daily reading belongs to the day that holds most of it, whichever zone stamped it.
    return np.divmod((seconds + 43_200 * (slots == 1)) * slots // 86_400, slots)


def by_day(series: pd.Series, slots: int) -> pd.DataFrame:
    """The mean in each slot, or NaN. The two passes of a doubled clock hour are averaged."""
    day, slot = locate(series.index, slots)
    days = np.arange(day.min(), day.max() + 1)
    values = series.to_numpy(float)
    seen = np.isfinite(values)
    cell = ((day - days[0]) * slots + slot)[seen]
    counts = np.bincount(cell, minlength=len(days) * slots)
    sums = np.bincount(cell, values[seen], len(counts))
    return pd.DataFrame((sums / np.where(counts, counts, np.nan)).reshape(-1, slots), days)


def at_times(table: pd.DataFrame, times: pd.DatetimeIndex) -> np.ndarray:
    """The table's value at each time, or NaN where it lacks the day."""
    day, slot = locate(times, table.shape[1])
    days = np.arange(day.min(), day.max() + 1)
    return table.reindex(days).to_numpy()[day - days[0], slot]


def dates(days: np.ndarray | pd.Index) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(days).astype("datetime64[D]"))


def span(times: pd.DatetimeIndex) -> str:
    """The first and last date, in words."""
    first, last = f"{times.min():%Y-%m-%d}", f"{times.max():%Y-%m-%d}"
    return first if first == last else f"{first} to {last}"
