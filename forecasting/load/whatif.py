"""Histories that never happened: other temperatures, and days that the data doesn't reach."""

from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.history import History
from feederfleet.forecasting.load.model import LoadModel
from feederfleet.forecasting.load.response import load_change
from feederfleet.forecasting.load.weather import TEMPERATURES, Weather, days_with
from feederfleet.forecasting.load.workdays import calendar

YEAR_D = 365.2425
# Stand-ins come from no further back, since feeders change.
RECENT_DAYS = 3 * 366
# Easter and the lunar New Year move by about a month.
HOLIDAY_REACH_D = 35


def season_gap_d(days: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(days, others): how far apart in the year they lie."""
    return np.abs((days[:, None] - others + YEAR_D / 2) % YEAR_D - YEAR_D / 2)


def alike_days(days: np.ndarray, candidates: pd.Index, country: str | None = None) -> np.ndarray:
    """For each day, the latest candidate on its weekday that is nearest in the year.

    With a country, holidays stand in for each other and for no other day, since some move.
    """
    latest_first = candidates.to_numpy()[::-1][:RECENT_DAYS]
    unlike = (days[:, None] - latest_first) % 7 != 0
    gap_d = np.maximum(season_gap_d(days, latest_first), 3.5)
    if country:
        own, other = (_break_length(each, country) for each in (days, latest_first))
        unlike = np.where((own[:, None] > 0) & (other > 0), False, unlike)
        mismatch = np.abs(own[:, None] - other) + ((own[:, None] > 0) != (other > 0))
        gap_d += HOLIDAY_REACH_D * mismatch
    return latest_first[np.argmin(gap_d + YEAR_D * unlike, axis=1)]


def _break_length(days: np.ndarray, country: str) -> np.ndarray:
    """In weeks, and 0 for a day that is in no break."""
    return calendar(np.arange(days.min(), days.max() + 1), country)["length"][days].to_numpy()


def stand_in(
    history: History, days: np.ndarray, outside: np.ndarray, model: LoadModel | None, offset: float
) -> History:
    """The history over `days`, `offset` degrees warmer, with a like day for each one `outside` it.

    Load moves with the difference between a day's temperature and that at which it was recorded.
    """
    source = days.copy()
    load = history.load.reindex(days)
    # The history's own last day is left out: it is not over when the next day's bid closes.
    whole = history.days_read(0.9).drop(history.load.index[-1], errors="ignore")
    if outside.any() and len(whole):
        source[outside] = alike_days(days[outside], whole, model.meta["country"] if model else None)
        load = pd.DataFrame(np.where(load.isna(), history.load.reindex(source), load), days)
    weather = _weather_on(history.weather, days, source, offset)
    if model and "response_slopes" in model.arrays:
        recorded = history.weather["temperature"].reindex(source).mean(axis=1).set_axis(days)
        wanted = weather["temperature"].mean(axis=1)
        changed = load + load_change(model.arrays, recorded.fillna(wanted - offset), wanted)
        # Mild weather can end heating, but it can't make a feeder export.
        floor = np.minimum(load.to_numpy(), model.meta["lowest"] / 2)
        load = pd.DataFrame(np.maximum(changed.to_numpy(), floor), days)
    return replace(history, load=load, weather=weather)


def _weather_on(weather: Weather, days: np.ndarray, source: np.ndarray, offset: float) -> Weather:
    """Each day's own weather; else that of its source day; else that of a like day."""
    if not weather:
        return {}
    recorded = days_with(weather)
    taken = np.where(np.isin(days, recorded), days, source)
    lacking = ~np.isin(taken, recorded)
    taken[lacking] = alike_days(days[lacking], recorded)
    return {
        name: table.reindex(taken).set_axis(days) + offset * (name in TEMPERATURES)
        for name, table in weather.items()
    }
