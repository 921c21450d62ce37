"""Visitors to a hub or swap station: from a rate, or replayed or drawn from a log."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from feederfleet.agents.clock import Clock
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.common.weekend import is_weekend

MINUTES = 24 * 60
# An assumption, by hour: few at night, and a plateau from late morning to early evening.
USUAL_SHAPE = (1, 1, 1, 1, 1, 2, 3, 5, 7, 9, 10, 11, 12, 12, 12, 12, 12, 12, 11, 9, 7, 5, 3, 2)
# A log has a gap where its own rate gives so long a spell of empty days less than this chance.
_GAP_CHANCE = 0.01


@dataclass(frozen=True)
class Visitors:
    """By time of arrival."""

    arrive_h: np.ndarray
    energy_kwh: np.ndarray
    """From the grid."""
    stay_h: np.ndarray | None = None
    """As logged. Without it the charging curve decides."""

    def __getitem__(self, rows: np.ndarray) -> "Visitors":
        stay_h = None if self.stay_h is None else self.stay_h[rows]
        return Visitors(self.arrive_h[rows], self.energy_kwh[rows], stay_h)


@dataclass(frozen=True)
class VisitorModel:
    """What a station expects, and what each seed draws its visitors from."""

    per_hour: np.ndarray
    """(2, MINUTES) arrivals an hour, on weekdays and at weekends."""
    mean_kwh: float
    spread: float = 0.0
    sample: Visitors | None = None
    """Logged sessions, whose energies and stays are drawn together."""
    replay: Visitors | None = None

    @classmethod
    def of_rate(cls, station: StationSettings) -> Self:
        shape = np.array(station.daily_shape or USUAL_SHAPE, float)
        shape = shape[np.arange(MINUTES) * len(shape) // MINUTES]
        per_hour = (station.arrivals_per_day or 0) / 24 * shape / shape.mean()
        return cls(np.tile(per_hour, (2, 1)), station.session_kwh, station.session_spread)

    @classmethod
    def of_log(cls, log: Visitors, arrivals_per_day: float | None = None) -> Self:
        """From sessions at wall hours. Their clock times are smoothed by a normal kernel."""
        day, minute = np.divmod((log.arrive_h * 60).astype(np.int64), MINUTES)
        counts = np.zeros((2, MINUTES))
        np.add.at(counts, (is_weekend(day), minute), 1)
        days = np.bincount(is_weekend(covered_days(day)), minlength=2)
        if not days.all():  # The one kind of day stands in for the other.
            counts[:], days[:] = counts.sum(axis=0), days.sum()
        per_hour = np.array([_smoothed(each) for each in counts]) * 60 / days[:, None]
        if arrivals_per_day is not None:
            per_hour *= arrivals_per_day / (24 * np.average(per_hour.mean(axis=1), weights=(5, 2)))
        return cls(per_hour, float(log.energy_kwh.mean()), sample=log)

    def expected(self, clock: Clock) -> np.ndarray:
        """Arrivals in each step."""
        day, minute = np.divmod(np.round(clock.wall_h * 60).astype(np.int64), MINUTES)
        by_step = self.per_hour.reshape(2, -1, clock.step_minutes).mean(axis=2) * clock.step_h
        return by_step[is_weekend(day), minute // clock.step_minutes]

    def draw(self, clock: Clock, rng: np.random.Generator) -> Visitors:
        if self.replay is not None:
            return self.replay
        arrive_h = poisson_times(self.expected(clock)[: clock.recorded.stop], rng) * clock.step_h
        count = len(arrive_h)
        if self.sample is not None:
            like = self.sample[rng.integers(len(self.sample.arrive_h), size=count)]
            return Visitors(arrive_h, like.energy_kwh, like.stay_h)
        variance = self.spread**2
        share = rng.gamma(1 / variance, variance, count) if variance > 1e-12 else np.ones(count)
        return Visitors(arrive_h, self.mean_kwh * share)


def poisson_times(expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Arrivals in order, counted in steps, for the number expected in each step."""
    step = np.repeat(np.arange(len(expected)), rng.poisson(expected))
    return np.sort(step + rng.random(len(step)))


def covered_days(session_day: np.ndarray) -> np.ndarray:
    """The days from a log's first to its last, without its gaps."""
    days = np.arange(session_day.min(), session_day.max() + 1)
    count, weekend = np.bincount(session_day - days[0]), is_weekend(days)
    busy = count > 0
    # Sessions beyond a busy day's first: nearly the rate where it is high, and safely below it
    # where empty days are usual. A station that closes at weekends has no gaps there.
    further = np.bincount(weekend, count - busy, 2) / np.bincount(weekend, busy, 2).clip(1)
    spell = busy.cumsum()
    missed = np.bincount(spell, further[weekend] * ~busy)
    return days[busy | (np.exp(-missed[spell]) >= _GAP_CHANCE)]


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """With the kernel's width from Silverman's rule, on a day that wraps around."""
    total = counts.sum()
    if total < 2:
        return counts
    minutes = (np.arange(MINUTES) + 0.5) / MINUTES
    resultant = abs(counts @ np.exp(2j * np.pi * minutes)) / total
    deviation = np.sqrt(-2 * np.log(np.clip(resultant, 0.2, 1))) / (2 * np.pi) * MINUTES
    return gaussian_filter1d(counts, max(0.9 * deviation * total**-0.2, 1), mode="wrap")
