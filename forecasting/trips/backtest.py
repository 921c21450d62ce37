"""A trip model at work on held-out days: the same drivers simulated, forecast and replayed."""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pandas as pd

from feederfleet.forecasting.scores import score
from feederfleet.forecasting.trips.conditional import crps
from feederfleet.forecasting.trips.forecaster import Forecaster
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.outlook import Outlook
from feederfleet.forecasting.trips.pool import ranges
from feederfleet.forecasting.trips.rollout import Present, latest_stays, recall
from feederfleet.forecasting.trips.stays import LEVELS, Stays

CHARGER_KW = 7.4
GRID_KWH_PER_KM = 0.2
FUTURES = 100
MOST_DRIVERS, MOST_DAYS = 300, 56
ARIMA_DAYS = 84
RECENT_H = 28 * 24
BID_LEAD_H = 12  # days are forecast at the noon before


@dataclass(frozen=True)
class Backtest:
    """Whole days from start_h, and the drivers who were seen in the four weeks before."""

    log: Log
    driver: np.ndarray
    start_h: float
    days: int
    temperature: np.ndarray

    @classmethod
    def of(
        cls, log: Log, test_from_h: float, temperature: np.ndarray, most_days: int = MOST_DAYS
    ) -> "Backtest | None":
        start_h = (
            np.ceil((test_from_h + BID_LEAD_H) / 24) * 24
        )  # the first day whose bid is held out
        # A log's last day lacks the sessions that were still open when it was exported.
        days = min(int((log.end_h - start_h) // 24) - 1, most_days)
        # Choosing drivers by what they go on to do would pick the busy ones.
        driver, _, until_h = log.before(start_h - BID_LEAD_H).active()
        driver = driver[until_h > start_h - RECENT_H][:MOST_DRIVERS]
        backtest = cls(log, driver, start_h, days, temperature)
        stays = backtest._stays(start_h)
        held_out = (stays.plug_in_h >= start_h) & (stays.plug_out_h < backtest.end_h)
        return backtest if log.dated and days >= 3 and held_out.any() else None

    @property
    def end_h(self) -> float:
        return self.start_h + 24 * self.days

    def replayed_kw(self) -> np.ndarray:
        """(days, 24)."""
        return self._replayed(self._stays(self.start_h), self.start_h, self.days)[1]

    def simulated_kw(self, weights: Weights, seed: int) -> np.ndarray:
        """(futures, days, 24), all drawn at the noon before the first day."""
        return self._drawn(self._outlook(weights, seed)[0], self.start_h, self.days)[1]

    def tables(self, name: str, weights: Weights, seed: int) -> dict[str, pd.DataFrame]:
        outlook, stays = self._outlook(weights, seed)
        kwh, actual_kw = self._replayed(stays, self.start_h, self.days)
        simulated_kw = self._drawn(outlook, self.start_h, self.days)[1]
        # A curve from a few days is ragged, which raises its peak; so do those of single futures.
        peak_kw = simulated_kw.mean(1).max(1)
        ahead = [self._drawn(outlook, self.start_h + 24 * day, 1) for day in range(self.days)]
        drawn_kwh, drawn_kw = (np.concatenate(part, axis=1) for part in zip(*ahead, strict=True))
        by_driver = np.moveaxis(drawn_kwh, 0, -1)
        # Given that the driver charges that day; if no future does, the forecast stays at zero.
        charging = by_driver[kwh > 0]
        charging[(charging == 0) & charging.any(1, keepdims=True)] = np.nan
        day_ahead = {
            "hourly_load_crps_kw": crps(np.moveaxis(drawn_kw, 0, -1), actual_kw).mean(),
            "driver_day_crps_kwh": crps(by_driver, kwh).mean(),
            "charging_day_crps_kwh": crps(charging, kwh[kwh > 0]).mean(),
        }
        peak = {
            "replayed_kw": actual_kw.mean(0).max(),
            "kw": peak_kw.mean(),
            "low_kw": np.quantile(peak_kw, 0.05),
            "high_kw": np.quantile(peak_kw, 0.95),
        }
        tables = {
            "load_curve": pd.DataFrame(
                {
                    "hour": range(24),
                    "replayed_kw": actual_kw.mean(0),
                    "kw": simulated_kw.mean((0, 1)),
                }
            ),
            "peak": pd.DataFrame([peak]),
            "day_ahead": pd.DataFrame([day_ahead]),
            "daily_energy": pd.DataFrame([score(kwh.sum(1), drawn_kwh.sum(2).mean(0))]),
            "stay_quantiles": self._stay_quantiles(outlook, stays),
        }
        return {key: table.assign(model=name) for key, table in tables.items()}

    def arima(self) -> pd.DataFrame | None:
        """Scores of the daily energy from the days complete at the bid, if it can be fitted."""
        log = self.log
        before = min(int((self.start_h - log.start_h) // 24), ARIMA_DAYS)
        if before < 21 or not find_spec("statsmodels"):
            return None
        from statsmodels.tsa.arima.model import ARIMA

        first_h, days = self.start_h - 24 * before, before + self.days
        kwh = self._replayed(self._stays(first_h), first_h, days)[0].sum(1)
        # Drivers join the log over time, so the series is the energy of one who has joined.
        driver, from_h, _ = log.active()
        joined = (
            from_h[np.isin(driver, self.driver)] < first_h + 24 * np.arange(1, days + 1)[:, None]
        )
        series = kwh / np.maximum(joined.sum(1), 1)
        with warnings.catch_warnings(action="ignore"):
            fit = ARIMA(series[: before - 1], order=(1, 0, 1), seasonal_order=(1, 0, 1, 7)).fit()
            ahead = [fit.apply(series[: day - 1]).forecast(2)[-1] for day in range(before, days)]
        scores = score(kwh[before:], np.array(ahead) * len(self.driver))
        return pd.DataFrame([scores]).assign(model="arima")

    def _stays(self, from_h: float) -> Stays:
        """The drivers' stays from the latest at from_h on, with the drivers numbered from 0."""
        log = self.log
        first = np.searchsorted(log.stays.vehicle, self.driver)
        first = np.maximum(first, log.row_after(self.driver, np.array(from_h)) - 1)
        vehicle, row = ranges(first, log.row_after(self.driver, np.array(self.end_h)))
        stays = log.stays[row]
        return Stays(vehicle, stays.plug_in_h, stays.plug_out_h, stays.used)

    def _outlook(self, weights: Weights, seed: int) -> tuple[Outlook, Stays]:
        log, driver, no_shift = self.log, self.driver, np.zeros(len(self.driver))
        latest = log.row_after(driver, np.array(self.start_h - BID_LEAD_H)) - 1
        states = recall(weights, log, driver, latest, latest)
        last = latest_stays(log, driver, latest, no_shift)
        start = Present(states, np.arange(len(driver)), driver, last, no_shift)
        stays = self._stays(self.start_h - BID_LEAD_H)
        known = log.before(self.start_h - BID_LEAD_H)
        model = Forecaster(weights, known, self.temperature, (self.start_h, self.end_h))
        return Outlook(model, start, stays, seed), stays

    def _replayed(self, stays: Stays, start_h: float, days: int) -> tuple[np.ndarray, np.ndarray]:
        kwh, kw = self._uncontrolled(np.zeros(len(stays), int), stays, 1, start_h, days)
        return kwh[0], kw[0]

    def _drawn(self, outlook: Outlook, start_h: float, days: int) -> tuple[np.ndarray, np.ndarray]:
        drawn = outlook.draw(start_h - BID_LEAD_H, start_h + 24 * days, FUTURES, expect=False)
        return self._uncontrolled(drawn.scenario, drawn.stays, FUTURES, start_h, days)

    def _uncontrolled(
        self, future: np.ndarray, stays: Stays, futures: int, start_h: float, days: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Charging at once: kWh (futures, days, drivers) and kW (futures, days, 24)."""
        needed_kwh = stays.used * (GRID_KWH_PER_KM if self.log.unit == "km" else 1)
        full_h = np.minimum(stays.plug_in_h + needed_kwh / CHARGER_KW, stays.plug_out_h)
        begin, end = (np.clip(h - start_h, 0, 24 * days) for h in (stays.plug_in_h, full_h))
        row, hour = ranges(begin.astype(int), np.ceil(end).astype(int))
        charged = CHARGER_KW * (np.minimum(end[row], hour + 1) - np.maximum(begin[row], hour))
        kwh, kw = np.zeros((futures, days, len(self.driver))), np.zeros((futures, days, 24))
        np.add.at(kwh, (future[row], hour // 24, stays.vehicle[row]), charged)
        np.add.at(kw, (future[row], hour // 24, hour % 24), charged)
        return kwh, kw

    def _stay_quantiles(self, outlook: Outlook, stays: Stays) -> pd.DataFrame:
        held_out = (stays.plug_in_h >= self.start_h - BID_LEAD_H) & (
            stays.plug_out_h <= self.log.end_h
        )
        quantile_h = outlook.expected().stay_h[held_out]
        beyond_h = (stays.plug_out_h - stays.plug_in_h)[held_out, None] - quantile_h
        return pd.DataFrame(
            {
                "level": LEVELS,
                "left_earlier": (beyond_h < 0).mean(0),
                "mean_quantile_h": quantile_h.mean(0, dtype=float),
                "pinball_h": (beyond_h * (LEVELS - (beyond_h < 0))).mean(0),
            }
        )
