"""A user's trip forecaster, behind the interface of the built-in trip model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.agents.strategies.trip_forecasts import Outlook
from feederfleet.agents.vehicles.itineraries import Driving
from feederfleet.errors import InputError
from feederfleet.forecasting.protocols import checked
from feederfleet.forecasting.trips.log import wall_hours
from feederfleet.forecasting.trips.stays import LEVELS, Drawn, Expected, Stays

_COLUMNS = ("vehicle", "plug_in", "plug_out", "energy_kwh")


class OwnOutlook:
    """Shows the forecaster only what had happened when it is asked."""

    def __init__(
        self, forecaster: Any, driving: Driving, stays: Stays, built_in: Callable[[], Outlook]
    ) -> None:
        self._forecaster, self._clock, self._stays = forecaster, driving.clock, stays
        self._find_built_in, vehicles = built_in, driving.fleet.vehicles
        per_unit = vehicles["kwh_per_km" if driving.unit == "km" else "efficiency"]
        self._grid_kwh_per_unit = per_unit / vehicles["efficiency"]
        self._in_time = np.argsort(stays.plug_in_h, kind="stable")

    def expected(self) -> Expected:
        if not hasattr(self._forecaster, "stay_hours"):
            return self._built_in.expected()
        stays, stay_h = self._stays, np.empty((len(self._stays), len(LEVELS)))
        step = np.floor(stays.plug_in_h[self._in_time] / self._clock.step_h + 1e-6)
        for rows in np.split(self._in_time, np.flatnonzero(np.diff(step)) + 1):
            if len(rows):
                stay_h[rows] = self._stay_h(stays.plug_in_h[rows[0]] - 1e-6, stays[rows])
        return Expected(stay_h, np.zeros(len(stays)))

    def draw(self, now_h: float, until_h: float, count: int) -> Drawn:
        if hasattr(self._forecaster, "stays"):
            start, end = self._stamps(np.array([now_h, until_h]))
            future, stays = self._futures(
                self._forecaster.stays(self._history(now_h), start, end), count
            )
        else:
            drawn = self._built_in.draw(now_h, until_h, count)
            future, stays = drawn.scenario, drawn.stays
        if hasattr(self._forecaster, "stay_hours") and len(stays):
            stay_h = self._stay_h(now_h, stays)
        else:
            stay_h = np.repeat((stays.plug_out_h - stays.plug_in_h)[:, None], len(LEVELS), axis=1)
        return Drawn(future, stays, Expected(stay_h, np.zeros(len(stays))))

    @cached_property
    def _built_in(self) -> Outlook:
        return self._find_built_in()

    @cached_property
    def _table(self) -> pd.DataFrame:
        stays = self._stays[self._in_time]
        energy_kwh = stays.used * self._grid_kwh_per_unit[stays.vehicle]
        times = self._stamps(stays.plug_in_h), self._stamps(stays.plug_out_h)
        return pd.DataFrame(dict(zip(_COLUMNS, (stays.vehicle, *times, energy_kwh), strict=True)))

    def _history(self, now_h: float) -> pd.DataFrame:
        begun = self._in_time[self._stays.plug_in_h[self._in_time] <= now_h]
        history, ended = self._table[: len(begun)], self._stays.plug_out_h[begun] <= now_h
        return history.assign(**{name: history[name].where(ended) for name in _COLUMNS[2:]})

    def _stay_h(self, now_h: float, stays: Stays) -> np.ndarray:
        arrivals = pd.DataFrame(
            {"vehicle": stays.vehicle, "plug_in": self._stamps(stays.plug_in_h)}
        )
        answer = self._forecaster.stay_hours(self._history(now_h), arrivals)
        hours = checked("fleet.forecast: stay_hours()", answer, len(stays), dimensions=2)
        return np.quantile(hours.reshape(len(stays), -1).clip(0), LEVELS, axis=1).T

    def _futures(self, table: Any, count: int) -> tuple[np.ndarray, Stays]:
        """`count` futures, going round the forecaster's own."""
        key = "fleet.forecast: stays()"
        if not isinstance(table, pd.DataFrame) or not set(_COLUMNS) <= set(table):
            raise InputError(f"{key} must return a DataFrame with {', '.join(_COLUMNS)}.")
        vehicle = checked(key, table["vehicle"], len(table)).astype(np.int64)
        if ((vehicle < 0) | (vehicle >= len(self._grid_kwh_per_unit))).any():
            raise InputError(
                f"{key} names vehicle {vehicle.max() if vehicle.min() >= 0 else vehicle.min()}, "
                f"and the fleet's are 0 to {len(self._grid_kwh_per_unit) - 1}."
            )
        plug_in_h, plug_out_h = (
            checked(key, _wall_h(table[name], self._clock.timezone), len(table))
            for name in ("plug_in", "plug_out")
        )
        used = checked(key, table["energy_kwh"], len(table)) / self._grid_kwh_per_unit[vehicle]
        own = pd.factorize(table.get("future", pd.Series(0, table.index)))[0]
        order = np.lexsort((plug_in_h, vehicle))
        rows = [order[own[order] == n % (own.max(initial=0) + 1)] for n in range(count)]
        stays = Stays(vehicle, plug_in_h, plug_out_h, used)[np.concatenate(rows)]
        return np.repeat(np.arange(count), [len(each) for each in rows]), stays

    def _stamps(self, wall_h: np.ndarray) -> pd.DatetimeIndex:
        naive = pd.DatetimeIndex(np.round(wall_h * 3600).astype("M8[s]")).as_unit("ns")
        summer = np.ones(len(naive), bool)
        return naive.tz_localize(
            self._clock.timezone, ambiguous=summer, nonexistent="shift_forward"
        )


def _wall_h(times: pd.Series, timezone: str) -> np.ndarray:
    stamps = pd.DatetimeIndex(times)
    return wall_hours(stamps if stamps.tz is None else stamps.tz_convert(timezone))
