"""Calendar effects, which networks that go from trip to trip miss.

Each is the logarithm of a factor on the odds of arriving in an hour, on the use, or on the chance
of a stay's length. They are fitted to the whole log, and then to ever narrower windows of it: the
run's season, and the last two weeks and the last week before a run that soon follows the log.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from feederfleet.common.compiled import stamp
from feederfleet.forecasting.cache import cached, fingerprint
from feederfleet.forecasting.load.workdays import calendar, country_of
from feederfleet.forecasting.store import Stored
from feederfleet.forecasting.trips.clock import (
    EDGES_H,
    LENGTHS,
    PART_H,
    PARTS,
    WEEK_H,
    day_of,
    part_of,
)
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.pool import in_season
from feederfleet.forecasting.trips.residuals import ARRIVAL, draw_residuals, forecast_residuals
from feederfleet.forecasting.trips.shrinkage import (
    allow_for,
    grouped,
    shrunk,
    spread_of,
    take_out,
)

SEASON = 1  # the window's number; the whole log is 0
LATEST_WEEKS = (2, 1)
STAY_KINDS_H = (1, 4, 24)  # lengths between these move together
NEAR_HOLIDAY_DAYS = 3
HOLIDAY_KINDS = 3
# Days on end in which so many arrivals were expected, and none came, are a gap in the log.
GAP_ARRIVALS = 10
CACHED_STAYS = 20_000  # fewer are fitted too quickly to be worth a file

_HOURS = np.arange(int(WEEK_H))
# Each hour of the week's group: one for the level, the clock hour, the weekday and the part.
WEEK_GROUPS = 0 * _HOURS, _HOURS % 24, day_of(_HOURS) % 7, part_of(_HOURS)


@dataclass(frozen=True)
class Effects:
    """An axis of 2 is the arrival and the use."""

    by_hour_of_week: np.ndarray  # (2, hours)
    errors: list[np.ndarray]  # its standard errors, (2, groups) for each of WEEK_GROUPS
    by_holiday: np.ndarray  # (2, HOLIDAY_KINDS)
    week_spread: np.ndarray  # (2, 1), as is the next
    day_spread: np.ndarray
    driver_factors: np.ndarray  # (2, drivers, PARTS)
    stay_factors: np.ndarray  # (USE_CLASSES, LENGTHS)
    stay_skew: np.ndarray  # (LENGTHS,)
    zone: str

    def factors(
        self, start_h: float, end_h: float, rng: np.random.Generator, futures: int | None = None
    ) -> np.ndarray:
        """(futures, 2, hours from the one that holds start_h), or one future that is to come true.

        Each future has its own errors of the fitted effects, and its own busy weeks and days. Those
        of several futures add up to zero, so that a few give the right mean.
        """
        hour = np.arange(np.floor(start_h), np.floor(end_h) + 1).astype(int)
        day, of_week = day_of(hour), hour % int(WEEK_H)
        effect = self.by_hour_of_week[:, of_week]
        effect = effect + self.by_holiday[:, _holiday_kind(day, self.zone)]
        groups = *(group[of_week] for group in WEEK_GROUPS), day // 7 - day[0] // 7, day - day[0]
        spreads = *self.errors, self.week_spread, self.day_spread
        for group, spread in zip(groups, spreads, strict=True):
            normal = rng.standard_normal((futures or 1, 2, max(group[-1] + 1, spread.shape[1])))
            if futures:
                normal = (normal - normal.mean(0)) * np.sqrt(futures / max(futures - 1, 1))
            spread = spread * (futures != 1)
            effect = effect + (spread * normal - spread**2 / 2)[..., group]
        return np.ascontiguousarray(np.exp(effect))


def fit_effects(
    weights: Weights, log: Log, temperature: np.ndarray, required: tuple[float, float]
) -> Effects:
    """For drawing trips on the required days."""
    window = _windows(log, required)
    by_hour, by_driver, by_length, skew = draw_residuals(weights, log, temperature, window)
    hour, day = int(log.start_h) + np.arange(len(window)), np.arange(len(window)) // 24
    by_hour *= ~_gaps(log, grouped(by_hour, day)[1, ARRIVAL])[day]
    by_holiday = take_out(by_hour, _holiday_kind(day_of(hour), log.zone), HOLIDAY_KINDS).effect

    by_hour_of_week, errors = _time_effects(by_hour, hour, WEEK_GROUPS)
    allow_for(by_driver, np.exp(by_hour_of_week).reshape(2, 1, PARTS, PART_H).mean(3))
    own = _driver_factors(by_driver * ~log.anonymous[:, None])
    # A window's effects are what its drivers' own leave over, or else the two would cancel out.
    inside, mean_own = by_hour.copy(), np.ones((2, PARTS))
    for number in range(SEASON, window.max() + 1):
        inside *= window >= number
        wider, mean_own = mean_own, _mean_driver_factors(log, window >= number, own, by_driver[1])
        allow_for(inside, (mean_own / wider)[:, part_of(hour)])
        # Two weeks can't tell a busy weekday from a busy day.
        groups = WEEK_GROUPS if number == SEASON else WEEK_GROUPS[:2]
        effect, errors[: len(groups)] = _time_effects(inside, hour, groups)
        by_hour_of_week += effect

    week_spread = spread_of(grouped(by_hour, day // 7))
    take_out(by_hour, day // 7)
    return Effects(
        by_hour_of_week,
        errors,
        by_holiday,
        week_spread,
        day_spread=spread_of(grouped(by_hour, day)),
        driver_factors=own,
        stay_factors=np.exp(_length_effects(by_length)),
        stay_skew=shrunk(skew[:, None]).effect[0].clip(-1, 1),
        zone=log.zone,
    )


def with_forecast_effects(
    weights: Weights, log: Log, temperature: np.ndarray, required: tuple[float, float]
) -> Weights:
    """For forecasting stays on the required days: the effects join that network's biases."""
    window = _windows(log, required)

    def fit() -> Stored:
        by_length = forecast_residuals(weights, log, temperature, window)
        return {}, {"effect": _length_effects(by_length)[0]}

    if len(log.stays) < CACHED_STAYS:
        _, arrays = fit()
    else:
        data = vars(log.stays), log.recorded, log.anonymous, log.start_h, temperature, window
        _, arrays = cached("stay-effects", fingerprint(stamp(__name__), weights, data), fit)
    forecast = weights.forecast.copy()
    forecast[-1, :LENGTHS] += arrays["effect"]
    return weights._replace(forecast=forecast)


def _windows(log: Log, required: tuple[float, float]) -> np.ndarray:
    """For each hour from the log's start, the narrowest window that holds it."""
    # A log's last day lacks the sessions that were still open when it was exported.
    hour = log.start_h + np.arange(24 * ((log.end_h - log.start_h) // 24 - 1))
    window = in_season(log, required[0] - hour, required[1] - required[0])[0].astype(int)
    # The latest weeks say little of a run that lies, on average, further off than they reach back.
    if required[0] >= log.end_h > np.mean(required) - max(LATEST_WEEKS) * WEEK_H:
        for weeks in LATEST_WEEKS:
            window += hour[-1] - hour < weeks * WEEK_H
    return window


def _gaps(log: Log, expected: np.ndarray) -> np.ndarray:
    """Which days the log lacks, from the arrivals that were expected on each."""
    midnights = log.start_h + 24 * np.arange(len(expected) + 1)
    empty = np.histogram(log.stays.plug_in_h, midnights)[0] == 0
    spell = np.cumsum(~empty)
    return empty & (np.bincount(spell, expected * empty)[spell] >= GAP_ARRIVALS)


def _time_effects(
    by_hour: np.ndarray, hour: np.ndarray, groups: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each hour of the week, the summed effects of its groups; and the groups' errors."""
    fits = [take_out(by_hour, group[hour % len(group)], group.max() + 1) for group in groups]
    effects = [fit.effect[:, group] for fit, group in zip(fits, groups, strict=True)]
    return np.sum(effects, 0), [fit.error for fit in fits]


def _length_effects(by_length: np.ndarray) -> np.ndarray:
    """(classes of use, LENGTHS), from coarse groups to fine ones in each window."""
    sums, shape = by_length.reshape(2, 1, -1), by_length.shape[1:]
    window, use, length = np.indices(shape).reshape(3, -1)
    kind = np.digitize(EDGES_H[length], STAY_KINDS_H)
    groups = [kind, length]
    if use.any():
        groups += [use // merged * LENGTHS + kind for merged in (4, 2, 1)]
        groups += [use * LENGTHS + length]
    effect = np.zeros(len(window))
    for number in range(shape[0]):
        sums *= window >= number
        for group in groups:
            effect += take_out(sums, group).effect[0, group]
    return effect.reshape(shape)[0]


def _driver_factors(by_driver: np.ndarray) -> np.ndarray:
    """For each driver's whole week, weekdays and parts of them."""
    sums = by_driver.reshape(2, 2, -1)
    driver, part = np.divmod(np.arange(sums.shape[2]), PARTS)
    groups = driver, 7 * driver + day_of(PART_H * part) % 7, PARTS * driver + part
    effects = np.sum([take_out(sums, group).effect[:, group] for group in groups], 0)
    return np.exp(effects).reshape(by_driver.shape[1:])


def _mean_driver_factors(
    log: Log, hours: np.ndarray, factors: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """(2, PARTS): over the drivers, each weighted by what they add to the chosen hours."""
    stays, drivers = log.stays, len(log.anonymous)
    chosen = hours.take((stays.plug_in_h - log.start_h).astype(int), mode="clip")
    count = np.bincount(stays.vehicle, minlength=drivers)
    share = np.bincount(stays.vehicle, chosen, drivers) / np.maximum(count, 1)
    return np.average(factors, 1, information * share[:, None] + 1e-12)


def _holiday_kind(day: np.ndarray, zone: str) -> np.ndarray:
    """For ascending days: 2 in a holiday or the days off that join it, 1 near one, else 0."""
    since_1970 = day - day_of(12.0)
    first, stop = since_1970[0] // 365 * 365, since_1970[-1] // 365 * 365 + 365
    return _holiday_kinds(first, stop, zone)[since_1970 - first]


@lru_cache(maxsize=16)
def _holiday_kinds(first: int, stop: int, zone: str) -> np.ndarray:
    near = NEAR_HOLIDAY_DAYS
    in_break = calendar(np.arange(first - near, stop + near), country_of(zone))[
        "in_break"
    ].to_numpy(int)
    nearby = np.convolve(in_break, np.ones(2 * near + 1), "valid") > 0
    return nearby + in_break[near:-near]
