"""What a model says of a logged trip once its departure is known."""

from dataclasses import dataclass

import numpy as np

from feederfleet.forecasting.trips.clock import end_at, hour_of, kernel
from feederfleet.forecasting.trips.driver import new_scratch, use_at, weigh_arrival
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.rollout import columns_of
from feederfleet.forecasting.trips.stays import Stays

DRAWS = 233
# A Fibonacci lattice covers the square of the two probabilities more evenly than random numbers.
LATTICE = (np.arange(DRAWS)[:, None] * [1, 144] % DRAWS + 0.5) / DRAWS


@dataclass(frozen=True)
class Spread:
    """A predicted distribution for each trip."""

    mean: np.ndarray
    draws: np.ndarray  # (trips, DRAWS)


def given_departure(weights: Weights, states: np.ndarray, stays: Stays) -> tuple[Spread, Spread]:
    """The clock hour of arrival and the use after each stay; the true arrival plays no part."""
    hour, used, mean_used = np.empty((3, len(stays), DRAWS))
    _sample(weights, states.copy(), columns_of(stays), hour, used, mean_used)
    return Spread(hour.mean(1), hour), Spread(mean_used.mean(1), used)


def crps(draws: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of draws along the last axis, unbiased in their number."""
    count = draws.shape[-1]
    spread = np.sort(draws) @ (2 * np.arange(count) - count + 1) / (count * (count - 1))
    return np.abs(draws - actual[..., None]).mean(-1) - spread


@kernel
def _sample(
    weights: Weights,
    states: np.ndarray,
    stays: np.ndarray,
    hour: np.ndarray,
    used: np.ndarray,
    mean_used: np.ndarray,
) -> None:
    scratch = new_scratch(weights)
    for row in range(len(stays)):
        departure_h = stays[row, 1]
        weigh_arrival(weights, states[row], stays[row, 0], departure_h, departure_h, scratch)
        for n in range(DRAWS):
            arrival_h = end_at(scratch[2], departure_h, departure_h, LATTICE[n, 0])
            hour[row, n] = hour_of(arrival_h)
            used[row, n], mean_used[row, n] = use_at(
                weights, states[row], departure_h, arrival_h, LATTICE[n, 1], scratch
            )
