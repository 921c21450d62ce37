"""Many drivers through the fitted networks: recall their past, follow their stays, draw futures."""

from typing import NamedTuple

import numpy as np

from feederfleet.forecasting.trips.clock import (
    YEAR_H,
    end_at,
    kernel,
    level_with_odds,
    level_with_skew,
    part_of,
)
from feederfleet.forecasting.trips.driver import (
    Scratch,
    arrive,
    forecast_departure,
    new_scratch,
    observe,
    typical_use,
    use_at,
    use_class,
    weigh_arrival,
    weigh_departure,
)
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import (
    ANONYMOUS,
    MEAN_USE,
    MEMORY,
    NOVELTY,
    ONE,
    SEASON,
    TEMPERATURE,
    Weights,
)
from feederfleet.forecasting.trips.stays import LEVELS, Expected, Stays

FORECAST = len(LEVELS) + 1


class Present(NamedTuple):
    """Where each vehicle stands."""

    states: np.ndarray  # (any, state size)
    state: np.ndarray  # each vehicle's row of states
    driver: np.ndarray
    last: np.ndarray  # (vehicles, 3): plug-in, plug-out and use of its latest stay, or NaN
    weather_shift_h: np.ndarray  # the run's time less the time whose temperature and season apply


class Factors(NamedTuple):
    """The calendar effects. Without any, the first two are empty."""

    shared: np.ndarray  # (futures, 2, hours from now_h's) on the odds of arriving and the use
    by_driver: np.ndarray  # (2, drivers, PARTS), on top of those
    by_length: np.ndarray  # (USE_CLASSES, LENGTHS), of a stay
    skew: np.ndarray  # (LENGTHS,), of a stay
    top_rate: float  # Log.top_rate, or infinite


class Horizon(NamedTuple):
    """The time to draw, and what it holds for all vehicles alike."""

    now_h: float
    until_h: float
    temperature: np.ndarray
    known_h: float  # now_h for a forecast, and until_h for the future that is to come true
    factors: Factors


def columns_of(stays: Stays) -> np.ndarray:
    return np.column_stack([stays.plug_in_h, stays.plug_out_h, stays.used])


def latest_stays(log: Log, driver: np.ndarray, row: np.ndarray, shift_h: np.ndarray) -> np.ndarray:
    """Present.last from rows of the log, which may lie before their driver's first."""
    last = columns_of(log.stays[row])
    last[:, :2] += shift_h[:, None]
    last[(row < 0) | (log.stays.vehicle[row] != driver)] = np.nan
    return last


def new_states(weights: Weights, anonymous: np.ndarray) -> np.ndarray:
    """Of drivers who have no past."""
    states = np.zeros((len(anonymous), MEMORY + weights.lstm.shape[1] // 4 * 3), np.float32)
    states[:, [ONE, NOVELTY]] = 1
    states[:, ANONYMOUS] = anonymous
    return states


def recall(
    weights: Weights, log: Log, driver: np.ndarray, history: np.ndarray, latest: np.ndarray
) -> np.ndarray:
    """Each driver's state after their rows before `history`, and then the row `latest`, if any."""
    states = new_states(weights, log.anonymous[driver])
    first = np.searchsorted(log.stays.vehicle, driver)
    _recall(weights, columns_of(log.stays), first, history, latest, states)
    return states


def recall_rows(weights: Weights, log: Log, temperature: np.ndarray) -> np.ndarray:
    """The driver's state at every plug-in of the log."""
    rows = np.arange(len(log.stays))
    states = recall(weights, log, log.stays.vehicle, rows, rows)
    _set_all_weather_features(states, temperature, log.stays.plug_in_h)
    return states


def follow(
    weights: Weights, present: Present, stays: Stays, temperature: np.ndarray, expect: bool
) -> Expected:
    """Move the present on through the stays, in place. Each vehicle needs a state of its own."""
    forecast = np.empty((len(stays) if expect else 0, FORECAST), np.float32)
    _follow(weights, present, stays.vehicle, columns_of(stays), temperature, forecast)
    return _expected(forecast)


def draw(
    weights: Weights,
    present: Present,
    keys: np.ndarray,
    horizon: Horizon,
    expect: bool,
) -> tuple[np.ndarray, Stays, Expected]:
    """One future for each of keys (vehicles, scenarios): the scenario, stays and forecasts."""
    parts: list[tuple[np.ndarray, ...]] = []
    done, room = 0, 4096
    while done < keys.size or not parts:
        future = np.empty(room, np.int64)
        times = np.empty((3, room))
        forecast = np.empty((room if expect else 0, FORECAST), np.float32)
        done, rows = _draw(weights, present, keys, done, horizon, future, times, forecast)
        parts.append((future[:rows], *times[:, :rows], forecast[:rows]))
        room *= 2
    future, plug_in_h, plug_out_h, used, forecast = map(np.concatenate, zip(*parts, strict=True))
    scenario, vehicle = np.divmod(future, max(len(keys), 1))
    return scenario, Stays(vehicle, plug_in_h, plug_out_h, used), _expected(forecast)


def _expected(forecast: np.ndarray) -> Expected:
    return Expected(forecast[:, :-1], forecast[:, -1].astype(float))


@kernel
def _recall(
    weights: Weights,
    stays: np.ndarray,
    first: np.ndarray,
    history: np.ndarray,
    latest: np.ndarray,
    states: np.ndarray,
) -> None:
    scratch, running, row = new_scratch(weights), np.zeros(states.shape[1], np.float32), 0
    for n in range(len(states)):
        # Asked in the log's order, one pass over a driver's rows serves every request.
        if n == 0 or first[n] != first[n - 1] or history[n] < row:
            _copy(states[n], running)
            row = first[n]
        while row < history[n]:
            observe(weights, running, trip_before(stays, row, first[n]), scratch)
            row += 1
        _copy(running, states[n])
        if latest[n] >= first[n]:
            observe(weights, states[n], trip_before(stays, latest[n], first[n]), scratch)


@kernel
def _follow(
    weights: Weights,
    present: Present,
    vehicle: np.ndarray,
    stays: np.ndarray,
    temperature: np.ndarray,
    forecast: np.ndarray,
) -> None:
    scratch = new_scratch(weights)
    for row in range(len(vehicle)):
        state, last = present.states[vehicle[row]], present.last[vehicle[row]]
        plug_in_h, plug_out_h, used = stays[row, 0], stays[row, 1], stays[row, 2]
        if plug_in_h != last[0]:
            observe(weights, state, (last[0], last[1], plug_in_h, used), scratch)
        last[0], last[1], last[2] = plug_in_h, plug_out_h, used
        if len(forecast):
            set_weather_features(
                state, temperature, plug_in_h - present.weather_shift_h[vehicle[row]]
            )
            forecast_departure(weights, state, plug_in_h, plug_in_h, scratch)
            _expect(weights, plug_in_h, scratch, forecast[row])


@kernel
def _draw(
    weights: Weights,
    present: Present,
    keys: np.ndarray,
    first: int,
    horizon: Horizon,
    future_of: np.ndarray,
    times: np.ndarray,
    forecast: np.ndarray,
) -> tuple[int, int]:
    """Draw futures from `first` on while they fit. Returns the next future, and the rows filled.

    Habits stay as they are: fed on its own draws, a driver would drift into somebody else.
    """
    now_h, until_h, temperature, known_h, (factors, by_driver, by_length, skew, top_rate) = horizon
    scratch, state = new_scratch(weights), np.zeros(present.states.shape[1], np.float32)
    row, first_h = 0, int(np.floor(now_h))
    for future in range(first, keys.size):
        scenario, vehicle = divmod(future, len(keys))
        key, first_row = keys[vehicle, scenario], row
        _copy(present.states[present.state[vehicle]], state)
        last = present.last[vehicle]
        plug_in_h, plug_out_h, used = last[0], last[1], last[2]
        if np.isnan(plug_in_h):
            plug_out_h = now_h
        plugged = plug_out_h > now_h
        while True:
            seen_h = plug_in_h if plug_in_h < known_h else known_h
            set_weather_features(state, temperature, seen_h - present.weather_shift_h[vehicle])
            if plugged:
                if row == len(future_of):
                    return future, first_row
                if len(forecast):
                    forecast_departure(weights, state, plug_in_h, plug_in_h, scratch)
                    _expect(weights, plug_in_h, scratch, forecast[row])
                after_h = max(plug_in_h, now_h)
                key, level = _uniform(key)
                if plug_in_h <= now_h == known_h:  # a real stay, still being metered
                    forecast_departure(weights, state, plug_in_h, after_h, scratch)
                    plug_out_h = end_at(scratch.table, plug_in_h, after_h, level)
                else:
                    lengths = by_length[use_class(weights, used) if factors.size else 0]
                    weigh_departure(weights, state, plug_in_h, after_h, lengths, scratch)
                    if factors.size:
                        level = level_with_skew(scratch.table, level, skew)
                    plug_out_h = end_at(scratch.table, plug_in_h, after_h, level)
                    # A stay that is too short for its energy would lose some of it.
                    plug_out_h = max(plug_out_h, plug_in_h + used / top_rate)
                future_of[row] = future
                times[0, row], times[1, row], times[2, row] = plug_in_h, plug_out_h, used
                row += 1
            if plug_out_h >= until_h:
                break
            after_h = max(plug_out_h, now_h)
            weigh_arrival(weights, state, plug_in_h, plug_out_h, after_h, scratch)
            key, level = _uniform(key)
            if factors.size:
                shared = factors[scenario, 0, int(np.floor(after_h)) - first_h :]
                own = by_driver[0, present.driver[vehicle]]
                level = level_with_odds(scratch.table, plug_out_h, after_h, level, shared, own)
            arrival_h = end_at(scratch.table, plug_out_h, after_h, level)
            if arrival_h >= until_h:
                break
            key, level = _uniform(key)
            used, _ = use_at(weights, state, plug_out_h, arrival_h, level, scratch)
            if factors.size:
                hour = int(np.floor(arrival_h))
                used *= factors[scenario, 1, hour - first_h]
                used *= by_driver[1, present.driver[vehicle], part_of(hour)]
            arrive(weights, state, (plug_in_h, plug_out_h, arrival_h, used), scratch)
            plug_in_h, plugged = arrival_h, True
    return keys.size, row


@kernel
def trip_before(stays: np.ndarray, row: int, first: int) -> tuple[float, float, float, float]:
    if row == first:
        return np.nan, np.nan, stays[row, 0], stays[row, 2]
    return stays[row - 1, 0], stays[row - 1, 1], stays[row, 0], stays[row, 2]


@kernel
def set_weather_features(state: np.ndarray, temperature: np.ndarray, time_h: float) -> None:
    day, angle = int(time_h // 24), 2 * np.pi / YEAR_H * time_h
    state[TEMPERATURE] = temperature[day] if 0 <= day < len(temperature) else 0.0
    state[SEASON], state[SEASON + 1] = np.cos(angle), np.sin(angle)


@kernel
def _set_all_weather_features(
    states: np.ndarray, temperature: np.ndarray, time_h: np.ndarray
) -> None:
    for row in range(len(states)):
        set_weather_features(states[row], temperature, time_h[row])


@kernel
def _expect(weights: Weights, plug_in_h: float, scratch: Scratch, forecast: np.ndarray) -> None:
    for i in range(len(LEVELS)):
        forecast[i] = end_at(scratch.table, plug_in_h, plug_in_h, LEVELS[i]) - plug_in_h
    forecast[-1] = min(scratch.output[MEAN_USE] * typical_use(weights), weights.use_edges[-1])


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    # Slice assignment takes numba seconds to compile.
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _uniform(key: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: every future has a stream of its own, whatever the size of the fleet."""
    key += np.uint64(0x9E3779B97F4A7C15)
    bits = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key, float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
