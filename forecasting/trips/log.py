"""A cleaned log: every driver's stays at the charger, whatever kind of file they came from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.forecasting.trips.clock import WEEK_H, hour_of
from feederfleet.forecasting.trips.stays import Stays


@dataclass(frozen=True)
class Log:
    stays: Stays  # its vehicles are the drivers, numbered as they first appear
    recorded: np.ndarray  # False for the stays assumed before and after a driver's legs
    anonymous: np.ndarray  # by driver: a chain of unrelated trips, whose past says nothing
    unit: Literal["km", "kwh"]
    start_h: float
    end_h: float
    dated: bool = True  # False where the dates are made up, and any date of a run will do
    notes: tuple[str, ...] = ()
    zone: str = "UTC"  # its country's public holidays are the drivers'

    def only(self, rows: np.ndarray) -> "Log":
        return replace(self, stays=self.stays[rows], recorded=self.recorded[rows])

    def before(self, time_h: float) -> "Log":
        """The stays that had begun by then."""
        return replace(self.only(self.stays.plug_in_h < time_h), end_h=min(self.end_h, time_h))

    def finished(self) -> "Log":
        """The stays that a model may learn from: recorded, and over by the log's end."""
        return self.only(self.recorded & (self.stays.plug_out_h <= self.end_h))

    @property
    def trips(self) -> np.ndarray:
        """The rows that are followed by a trip, which ends in the next row."""
        return np.flatnonzero(self.stays.vehicle[:-1] == self.stays.vehicle[1:])

    def outcomes(self, trips: np.ndarray) -> np.ndarray:
        """(2, trips): the clock hour of arrival, and the use."""
        return np.array([hour_of(self.stays.plug_in_h[trips + 1]), self.stays.used[trips + 1]])

    def completed_h(self, trips: np.ndarray) -> np.ndarray:
        """When a trip is on record: a charging log gives its use only after the next stay."""
        return self.stays.plug_out_h[trips + 1]

    def departure_hour(self, trips: np.ndarray) -> np.ndarray:
        return hour_of(self.stays.plug_out_h[trips])

    def require_trips(self, count: int, model: str) -> None:
        if len(self.trips) < count:
            when = f" before {date_of(self.end_h)}" if self.dated else ""
            raise InputError(
                f"The trip log has {counted(len(self.trips), 'usable trip')}{when}, and {model} "
                f"needs {count}. A trip runs from one stay of a driver to the next. Give a longer "
                "log, or start later in it. A run needs no model with "
                'fleet.trips = "replay" and market.foresight = "perfect".',
                *self.notes,
            )

    @cached_property
    def top_rate(self) -> float:
        """The most use for an hour of stay, faulty rows aside: in a charging log, the top kW."""
        stays = self.finished().stays
        rate = stays.used / np.maximum(stays.plug_out_h - stays.plug_in_h, 1e-3)
        return float(np.quantile(rate, 0.999)) if len(stays) else np.inf

    @cached_property
    def _keys(self) -> np.ndarray:
        # Complex numbers sort by their real part and then their imaginary part.
        return self.stays.vehicle + 1j * self.stays.plug_in_h

    def row_after(self, driver: np.ndarray, time_h: np.ndarray) -> np.ndarray:
        """The row after the last of the driver's stays to have begun by time_h."""
        return np.searchsorted(self._keys, driver + 1j * time_h, side="right")

    def active(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The drivers, and from when until when each is active."""
        driver, first, count = np.unique(self.stays.vehicle, return_index=True, return_counts=True)
        seen_h = self.stays.plug_in_h[first], self.stays.plug_out_h[first + count - 1]
        return driver, *active_span(*seen_h, self.start_h, self.end_h)


def active_span(
    first_h: np.ndarray, last_h: np.ndarray, start_h: float, end_h: float
) -> tuple[np.ndarray, np.ndarray]:
    """From first to last seen; but who is seen within a week of the log's edge was there at it."""
    return (
        np.where(first_h < start_h + WEEK_H, start_h, first_h),
        np.where(last_h > end_h - WEEK_H, end_h, last_h),
    )


def wall_hours(times: pd.Series | pd.DatetimeIndex | list[pd.Timestamp]) -> np.ndarray:
    local = pd.DatetimeIndex(times).tz_localize(None)
    return ((local - pd.Timestamp(0)) / pd.Timedelta(hours=1)).to_numpy(float)


def date_of(time_h: float) -> str:
    return str(np.datetime64(int(time_h // 24), "D"))


def daily_temperature(temperature: pd.Series | None) -> np.ndarray:
    """By day since 1970, the mean of the day before in tens of °C from 10 °C; 0 if unknown."""
    if temperature is None:
        return np.zeros(0)
    known = temperature.dropna()
    day = np.maximum(wall_hours(known.index) // 24 + 1, 0).astype(int)
    # The limits keep a faulty reading from reaching the networks as something never seen.
    scaled = (known.to_numpy(float).clip(-35, 45) - 10) / 10
    return np.bincount(day, scaled) / np.maximum(np.bincount(day), 1)


def temperature_at(temperature: np.ndarray, time_h: np.ndarray) -> np.ndarray:
    return np.pad(temperature, 1).take((time_h // 24).astype(int) + 1, mode="clip")
