"""Typical-year weather, whose months come from different years and stand for any year."""

import calendar
from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.readers.stamps import Stamps
from feederfleet.readers.table import Table


def in_one_year(table: Table, stamps: Stamps) -> Stamps:
    """The stamps in one year, if the rows run through the calendar while their years jump."""
    known = ~np.isnat(stamps.day)
    months = stamps.day.astype("datetime64[M]")
    moves = np.diff(months[known].astype(int))
    moves = moves[moves != 0]
    if not (0 < len(moves) < 12 and np.all(moves % 12 == 1) and np.any(moves != 1)):
        return stamps
    month = months.astype(int) % 12
    if np.any(np.diff(month[known]) < 0):
        return stamps
    year = months[known][0].item().year
    year -= calendar.isleap(year)
    moved = np.datetime64(f"{year}-01") + month
    days = moved + (stamps.day - months)
    table.typical_year = True
    table.notes.append(f"Its months come from different years: a typical year, shown as {year}.")
    return replace(stamps, day=np.where(days.astype("M8[M]") == moved, days, np.datetime64("NaT")))


def over_years(weather: pd.DataFrame, first: int, last: int) -> pd.DataFrame:
    """A typical year repeated over these years. 29 February repeats the 28th."""
    index = weather.index
    step = index[1] - index[0]
    daily = step >= pd.Timedelta(hours=23)
    own = index.tz_localize(None) if daily else index.tz_convert(None)
    step = pd.Timedelta(days=1) if daily else step
    start = pd.Timestamp(first - 1, 12, 31) + (own[0] - own[0].normalize()) % step
    times = pd.date_range(start, pd.Timestamp(last + 1, 1, 2), freq=step, name="time")

    def in_the_year(times: pd.DatetimeIndex) -> pd.Index:
        day = np.where((times.month == 2) & (times.day == 29), 28, times.day)
        return (times.month * 32 + day) * 1440 + times.hour * 60 + times.minute

    keys = in_the_year(own)
    repeated = weather.set_axis(keys)[~keys.duplicated()].reindex(in_the_year(times))
    if daily:
        return repeated.set_axis(times.tz_localize(index.tz, True, "shift_forward"))
    return repeated.set_axis(times.tz_localize("UTC").tz_convert(index.tz))
