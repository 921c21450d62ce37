"""A log made ready to give fleets of any size, and forecasts of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.common.streams import stream
from feederfleet.common.wording import counted
from feederfleet.forecasting.trips import monte_carlo
from feederfleet.forecasting.trips.cleaning import clean
from feederfleet.forecasting.trips.fitting import obtain_model
from feederfleet.forecasting.trips.forecaster import Forecaster
from feederfleet.forecasting.trips.log import Log, daily_temperature, date_of, temperature_at
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.outlook import Outlook
from feederfleet.forecasting.trips.pool import (
    JITTER_H,
    TRAINED_ON,
    Period,
    Pool,
    replay_pool,
    starting_pool,
)
from feederfleet.forecasting.trips.replay import replay
from feederfleet.forecasting.trips.rollout import Present, draw, latest_stays, recall
from feederfleet.forecasting.trips.settings import TripModelSettings
from feederfleet.forecasting.trips.stays import Stays
from feederfleet.forecasting.trips.synthetic import HELD_OUT_FROM_H, synthetic_log

Trips = Literal["predicted", "replay", "monte-carlo"]
Forecast = Literal["lstm", "monte-carlo"]


@dataclass(frozen=True)
class Itineraries:
    """What a fleet does, and where in the log each vehicle came from."""

    stays: Stays
    period: Period
    any_year: bool
    pool: Pool
    entry: np.ndarray
    shift_h: np.ndarray
    replayed: bool

    def first(self, vehicles: int) -> "Itineraries":
        stays = self.stays[: np.searchsorted(self.stays.vehicle, vehicles)]
        entry, shift_h = self.entry[:vehicles], self.shift_h[:vehicles]
        return replace(self, stays=stays, entry=entry, shift_h=shift_h)

    @property
    def notes(self) -> tuple[str, ...]:
        pool = self.pool
        notes = [
            f"Vehicles are modelled on a pool of {counted(len(np.unique(pool.driver)), 'driver')} "
            f"active in the matching season, with {counted(len(pool.driver), 'driver-week')}.",
            *pool.notes,
        ]
        if trained := (pool.rank[self.entry] == TRAINED_ON).sum():
            notes.append(
                f"There are too few held-out weeks: {trained:,} vehicles replay weeks that trip "
                "forecasts learn from, which flatters those forecasts."
            )
        if self.replayed and len(self.entry) > len(pool.driver):
            notes.append(
                f"{len(self.entry) - len(pool.driver):,} vehicles repeat another's weeks, moved by "
                f"up to {JITTER_H * 60:.0f} minutes."
            )
        return tuple(notes)


@dataclass(frozen=True)
class Season:
    """What all fleets of one period share, whatever their seed."""

    pool: Pool
    known: Log
    period: Period
    lstm: Weights | None
    temperature: np.ndarray

    @cached_property
    def by_lstm(self) -> tuple[Forecaster, np.ndarray]:
        assert self.lstm is not None
        return self._with_states(self.lstm)

    @cached_property
    def by_monte_carlo(self) -> tuple[Forecaster, np.ndarray]:
        log, time_h = self.known.finished(), self.period.required[0]
        return self._with_states(monte_carlo.fit_in_season(log, time_h))

    def _with_states(self, weights: Weights) -> tuple[Forecaster, np.ndarray]:
        pool = self.pool
        model = Forecaster(weights, self.known, self.temperature, self.period.required)
        return model, recall(weights, pool.log, pool.driver, pool.history, pool.latest)


@dataclass(frozen=True)
class Drivers:
    log: Log
    trips: Trips
    forecast: Forecast | None
    departure_forecast: Forecast | None  # where it is another
    before_h: float  # models know the log up to here
    lstm: Weights | None
    temperature: np.ndarray
    synthetic: bool
    notes: tuple[str, ...]
    _latest: dict[tuple[Period, bool], Season] = field(default_factory=dict, compare=False)

    @property
    def unit(self) -> Literal["km", "kwh"]:
        return self.log.unit

    def fleet(
        self,
        vehicles: int,
        start_h: float,
        end_h: float,
        seed: int,
        *,
        required: tuple[float, float],
        any_year: bool = False,
    ) -> Itineraries:
        """All stays that overlap start_h..end_h. Vehicle n is the same in every fleet of a seed."""
        period = Period(float(start_h), float(end_h), (required[0], required[1]))
        season = self._season(period, any_year)
        pool, rng = season.pool, stream(seed, "drivers")
        entry = pool.pick(vehicles, rng)
        shift_h = pool.shift_h[entry]
        if self.trips == "replay":
            repeats = shift_h[len(pool.driver) :]
            repeats += rng.uniform(-JITTER_H, JITTER_H, len(repeats))
            stays = replay(pool, entry, shift_h, period)
        else:
            model, present = self._present(season, self.trips, entry, shift_h)
            keys = rng.integers(2**64, size=(vehicles, 1), dtype=np.uint64)
            horizon = model.horizon(period.start_h, period.end_h, stream(seed, "calendar effects"))
            stays = draw(model.weights, present, keys, horizon, False)[1]
        return Itineraries(stays, period, any_year, pool, entry, shift_h, self.trips == "replay")

    def outlook(self, itineraries: Itineraries, seed: int) -> Outlook:
        if self.forecast is None:
            raise ValueError("These drivers were prepared without a forecast.")
        season = self._season(itineraries.period, itineraries.any_year)

        def by(method: Forecast, departures: Outlook | None = None) -> Outlook:
            start = self._present(season, method, itineraries.entry, itineraries.shift_h)
            return Outlook(*start, itineraries.stays, seed, departures)

        return by(self.forecast, by(self.departure_forecast) if self.departure_forecast else None)

    def _season(self, period: Period, any_year: bool) -> Season:
        if (period, any_year) not in self._latest:
            known = self.log.before(self.before_h)
            if self.trips == "replay":
                # Where everything was learnt from, no week is better than another.
                cut_h = self.before_h if self.before_h < self.log.end_h else -np.inf
                pool = replay_pool(self.log, period, cut_h, any_year or not self.log.dated)
            else:
                pool = starting_pool(known, period)
            self._latest.clear()
            self._latest[period, any_year] = Season(
                pool, known, period, self.lstm, self.temperature
            )
        return self._latest[period, any_year]

    def _present(
        self, season: Season, method: str, entry: np.ndarray, shift_h: np.ndarray
    ) -> tuple[Forecaster, Present]:
        model, states = season.by_monte_carlo if method == "monte-carlo" else season.by_lstm
        pool = season.pool
        last = latest_stays(pool.log, pool.driver[entry], pool.latest[entry], shift_h)
        # Drawn trips feel the run's own weather where it is known; replayed ones felt the log's.
        own = self.trips != "replay" and temperature_at(
            self.temperature, np.array(season.period.required[0])
        )
        return model, Present(states, entry, pool.driver[entry], last, shift_h * (not own))


def prepare_drivers(
    log: Log | pd.DataFrame | None,
    settings: TripModelSettings,
    *,
    trips: Trips,
    forecast: Forecast | None,
    before_h: float | None,
    departure_forecast: Forecast | None = None,
    temperature: pd.Series | None = None,
    progress: Progress | None = None,
) -> Drivers:
    """Clean the log (None: the synthetic one) and fit what is needed to what came before_h."""
    cleaned = synthetic_log(settings.synthetic == "workplace") if log is None else log
    cleaned = cleaned if isinstance(cleaned, Log) else clean(cleaned)
    if not cleaned.dated:
        before_h, temperature = HELD_OUT_FROM_H if log is None else None, None
    before_h = np.inf if before_h is None else before_h
    known, daily = cleaned.before(before_h), daily_temperature(temperature)
    notes, lstm = cleaned.notes, None
    if forecast in (None, departure_forecast):
        departure_forecast = None
    if "monte-carlo" in (trips, forecast, departure_forecast):
        known.finished().require_trips(monte_carlo.FEWEST_TRIPS, "Monte Carlo")
    if trips == "predicted" or "lstm" in (forecast, departure_forecast):
        model = obtain_model(known, daily, settings, progress)
        lstm = model.weights
        notes += model.notes * ("lstm" in (forecast, departure_forecast))
        seen = before_h >= cleaned.end_h or model.trained_until_h > before_h
        if trips == "replay" and seen:
            until = f" up to {date_of(model.trained_until_h)}" * cleaned.dated
            notes += (f"The trip model learnt from trips{until}. Replaying those flatters it.",)
    return Drivers(
        cleaned, trips, forecast, departure_forecast, before_h, lstm, daily, log is None, notes
    )
