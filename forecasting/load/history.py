"""Load and weather by day: what the models learn and forecast from."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import by_day, slots_for, slots_known, step_of
from feederfleet.forecasting.load.features import ago, fill_from_earlier, latest_known
from feederfleet.forecasting.load.weather import Weather


@dataclass(frozen=True)
class History:
    load: pd.DataFrame
    """By consecutive day and slot; NaN where a reading is missing or faulty."""
    known: int
    """How many of a day's slots have ended when the next day's bid closes."""
    weather: Weather

    def between(self, first_day: int, last_day: int) -> "History":
        return replace(self, load=self.load.loc[first_day:last_day])

    def days_read(self, share: float) -> pd.Index:
        """The days with a load in at least this share of their slots."""
        return self.load.index[np.isfinite(self.load.to_numpy()).mean(axis=1) >= share]

    def last_week(self) -> pd.DataFrame:
        """The forecast that needs no model: a week earlier or, failing that, the latest known."""
        filled = fill_from_earlier(self.load.to_numpy())
        week, latest = ago(filled, 7), latest_known(filled, self.known)
        return pd.DataFrame(np.where(np.isnan(week), latest, week), self.load.index)


def history_of(readings: pd.Series, weather: Weather) -> History:
    slots = slots_for(step_of(readings.index))
    return History(by_day(readings, slots), slots_known(readings.index), weather)
