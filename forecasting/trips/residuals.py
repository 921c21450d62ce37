"""What the networks leave unexplained in a log: by hour, by driver and by the length of a stay.

On the first axis of each array are the score and the information, as shrinkage.py takes them.
"""

from typing import NamedTuple

import numpy as np

from feederfleet.forecasting.trips.clock import (
    EDGES_H,
    LENGTHS,
    PARTS,
    bin_of,
    kernel,
    lasts_beyond,
    part_of,
)
from feederfleet.forecasting.trips.driver import (
    USE_CLASSES,
    forecast_departure,
    new_scratch,
    observe,
    use_at,
    use_class,
    weigh_arrival,
    weigh_departure,
)
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.rollout import (
    columns_of,
    new_states,
    set_weather_features,
    trip_before,
)

ARRIVAL, USE = 0, 1


class Residuals(NamedTuple):
    by_hour: np.ndarray  # (2, the odds of arriving and the use, hours)
    by_driver: np.ndarray  # (2, the same, drivers, PARTS)
    by_length: np.ndarray  # (2, windows, USE_CLASSES, LENGTHS)
    skew: np.ndarray  # (2, LENGTHS), as level_with_skew takes it


class _Records(NamedTuple):
    driver: np.ndarray
    first: np.ndarray  # each driver's first row of stays, and the end
    until_h: np.ndarray
    stays: np.ndarray
    recorded: np.ndarray
    first_h: int
    window: np.ndarray
    temperature: np.ndarray
    states: np.ndarray


def draw_residuals(
    weights: Weights, log: Log, temperature: np.ndarray, window: np.ndarray
) -> Residuals:
    """Of the networks that draw trips. `window` has a number for each hour from the log's start."""
    by_length = window.max() + 1, USE_CLASSES, LENGTHS
    shapes = (2, len(window)), (2, len(log.anonymous), PARTS), by_length, (LENGTHS,)
    residuals = Residuals(*(np.zeros((2, *shape)) for shape in shapes))
    dispersion = _add_draws(weights, _records(weights, log, temperature, window), residuals)
    for sums in (residuals.by_hour, residuals.by_driver):
        sums[:, USE] /= max(dispersion, 1e-9)
    return residuals


def forecast_residuals(
    weights: Weights, log: Log, temperature: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Of the network that forecasts stays: `by_length` with one class, since it sees no use."""
    by_length = np.zeros((2, window.max() + 1, 1, LENGTHS))
    _add_forecasts(weights, _records(weights, log, temperature, window), by_length)
    return by_length


def _records(weights: Weights, log: Log, temperature: np.ndarray, window: np.ndarray) -> _Records:
    driver, _, until_h = log.active()
    return _Records(
        driver,
        first=np.append(np.searchsorted(log.stays.vehicle, driver), len(log.stays)),
        until_h=until_h,
        stays=columns_of(log.stays),
        recorded=log.recorded,
        first_h=int(log.start_h),
        window=window,
        temperature=temperature,
        states=new_states(weights, log.anonymous[driver]),
    )


@kernel
def _add_draws(weights: Weights, records: _Records, residuals: Residuals) -> float:
    """Fill in the residuals, those of the use unscaled. Returns its variance over its mean."""
    drivers, first, until_h, stays, recorded, first_h, window, temperature, states = records
    scratch, end_h = new_scratch(weights), first_h + len(window)
    unscaled = np.ones(LENGTHS)
    squares, total = 0.0, 1e-9

    def add(kind: int, driver: int, hour: int, score: float, information: float) -> None:
        for n, value in enumerate((score, information)):
            residuals.by_hour[n, kind, hour - first_h] += value
            residuals.by_driver[n, kind, driver, part_of(hour)] += value

    for n in range(len(states)):
        state = states[n]
        for row in range(first[n], first[n + 1]):
            plug_in_h, departure_h, used = stays[row, 0], stays[row, 1], stays[row, 2]
            observe(weights, state, trip_before(stays, row, first[n]), scratch)
            set_weather_features(state, temperature, plug_in_h)
            if recorded[row] and departure_h < end_h:
                weigh_departure(weights, state, plug_in_h, plug_in_h, unscaled, scratch)
                sums = residuals.by_length[:, window[int(plug_in_h - first_h)]]
                sums = sums[:, use_class(weights, used)]
                _add_length(scratch.table, plug_in_h, departure_h, end_h, sums)
                _add_skew(scratch.table, plug_in_h, departure_h, end_h, residuals.skew)
            weigh_arrival(weights, state, plug_in_h, departure_h, departure_h, scratch)
            returns = row + 1 < first[n + 1]
            last = int(stays[row + 1, 0] if returns else until_h[n] - 1)
            away = 1.0
            for hour in range(int(departure_h), min(last + 1, end_h)):
                still = lasts_beyond(scratch.table, departure_h, hour + 1.0)
                chance, away = 1 - still / away, still
                came = returns and hour == last
                add(ARRIVAL, drivers[n], hour, came - chance, chance * (1 - chance))
            if returns and stays[row + 1, 1] < end_h:
                mean = use_at(weights, state, departure_h, stays[row + 1, 0], 0.5, scratch)[1]
                error = min(stays[row + 1, 2], 2 * weights.use_edges[-1]) - mean
                add(USE, drivers[n], last, error, mean)
                squares, total = squares + error**2, total + mean
    return squares / total


@kernel
def _add_forecasts(weights: Weights, records: _Records, by_length: np.ndarray) -> None:
    _, first, _, stays, recorded, first_h, window, temperature, states = records
    scratch, end_h = new_scratch(weights), first_h + len(window)
    for n in range(len(states)):
        for row in range(first[n], first[n + 1]):
            plug_in_h, departure_h = stays[row, 0], stays[row, 1]
            observe(weights, states[n], trip_before(stays, row, first[n]), scratch)
            if recorded[row] and departure_h < end_h:
                set_weather_features(states[n], temperature, plug_in_h)
                forecast_departure(weights, states[n], plug_in_h, plug_in_h, scratch)
                sums = by_length[:, window[int(plug_in_h - first_h)], 0]
                _add_length(scratch.table, plug_in_h, departure_h, end_h, sums)


@kernel
def _add_length(
    table: np.ndarray, plug_in_h: float, departure_h: float, end_h: int, sums: np.ndarray
) -> None:
    """Add the tabulated stay, given that it was short enough to be over by end_h."""
    mass = max((1 - lasts_beyond(table, plug_in_h, float(end_h))) * table[2, LENGTHS], 1e-300)
    sums[0, bin_of(EDGES_H, departure_h - plug_in_h)] += 1
    for length in range(LENGTHS):
        chance = (min(table[2, length + 1], mass) - min(table[2, length], mass)) / mass
        sums[0, length] -= chance
        sums[1, length] += chance


@kernel
def _add_skew(
    table: np.ndarray, plug_in_h: float, departure_h: float, end_h: int, sums: np.ndarray
) -> None:
    """Add where in its bin the stay ended, if all of that bin lies before end_h."""
    length = bin_of(EDGES_H, departure_h - plug_in_h)
    mass = (1 - lasts_beyond(table, plug_in_h, departure_h)) * table[2, LENGTHS]
    place = (mass - table[2, length]) / (table[2, length + 1] - table[2, length])
    if plug_in_h + EDGES_H[length + 1] < end_h and 0 <= place <= 1:
        # The place has a variance of 1/12, and a skew of one moves its mean by 1/6.
        sums[0, length] += 2 * (place - 0.5)
        sums[1, length] += 1 / 3
