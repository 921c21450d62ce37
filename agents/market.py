"""The day-ahead and real-time markets: their intervals, bids and settlement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feederfleet.agents.clock import Clock

KWH_PER_MWH = 1000


@dataclass(frozen=True)
class Prices:
    """Prices per MWh for each market interval of the clock; NaN outside the recorded days where
    there are none."""

    clock: Clock
    steps_per_interval: int
    day_ahead: np.ndarray
    real_time: np.ndarray
    history: np.ndarray
    """Day-ahead prices of the intervals before the clock's first."""

    @property
    def interval_h(self) -> float:
        return self.steps_per_interval * self.clock.step_h

    @cached_property
    def day_starts(self) -> np.ndarray:
        """The first interval of each day, and the number of intervals last."""
        return self.interval_from(self.clock.day_starts)

    @cached_property
    def day(self) -> np.ndarray:
        """The day of each interval."""
        return np.repeat(np.arange(len(self.day_starts) - 1), np.diff(self.day_starts))

    @cached_property
    def recorded(self) -> slice:
        first, end = self.interval_from(
            np.array([self.clock.recorded.start, self.clock.recorded.stop])
        )
        return slice(int(first), int(end))

    def interval_from(self, step: np.ndarray) -> np.ndarray:
        """The first interval that starts at or after each step."""
        return -(-step // self.steps_per_interval)

    def highest(self, price: np.ndarray) -> np.ndarray:
        """The highest price of each interval's day; never below zero, as it sets penalties."""
        return np.fmax(np.fmax.reduceat(price, self.day_starts[:-1]), 0)[self.day]


class Market:
    """What one run has bid and used in each interval."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self.bid_kwh = np.full(len(prices.day_ahead), np.nan)
        """NaN where nothing was bid."""
        self.used_kwh = np.zeros(len(prices.day_ahead))


@dataclass(frozen=True)
class Bill:
    """The parts of the energy cost, for each interval."""

    extra_kwh: np.ndarray
    unused_kwh: np.ndarray
    day_ahead_cost: np.ndarray
    real_time_cost: np.ndarray
    unused_cost: np.ndarray

    @property
    def energy_cost(self) -> np.ndarray:
        return self.day_ahead_cost + self.real_time_cost + self.unused_cost


def settle(
    prices: Prices, bid_kwh: np.ndarray, used_kwh: np.ndarray, unused_penalty: float
) -> Bill:
    """The bill for the recorded intervals: the bid at the day-ahead price, what was used beyond it
    at the real-time price, and a penalty on what was left of it."""
    recorded = prices.recorded
    bid_kwh = np.nan_to_num(bid_kwh[recorded])
    extra_kwh = np.maximum(used_kwh[recorded] - bid_kwh, 0)
    unused_kwh = np.maximum(bid_kwh - used_kwh[recorded], 0)
    penalty = unused_penalty * prices.highest(prices.day_ahead)[recorded]
    return Bill(
        extra_kwh,
        unused_kwh,
        day_ahead_cost=bid_kwh * prices.day_ahead[recorded] / KWH_PER_MWH,
        real_time_cost=extra_kwh * prices.real_time[recorded] / KWH_PER_MWH,
        unused_cost=unused_kwh * penalty / KWH_PER_MWH,
    )
