"""How a load of a few homes strays from the smooth curve of many.

Each half hour its power is drawn from a lognormal distribution about the curve, with a variance
that grows with its homes. The loads are then scaled together, so that their sum stays the same.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from feederfleet.common.streams import stream
from feederfleet.common.wording import counted
from feederfleet.grid.networks.consumers import HOMES, OWN, Consumers, Shaped
from feederfleet.grid.networks.profiles import DAY_S
from feederfleet.grid.single_loads import Placed, at_buses, rated_kva, unit_kva

FEW_HOMES = 30
SLOT_S = 1800
# A home's variance in kW², from a mean of 1 kW up, and in proportion below it. It is set so that a
# year's peak against the number of homes follows Kerber's curve (2011, equation 3.2).
HOME_VARIANCE = 3.0
LARGEST_DEVIATE = 3.0  # a home has a main fuse, and a lognormal tail has none
# A profile whose mean is above this share of its peak is the mean of many homes.
SMOOTH_LOAD_FACTOR = 0.3


@dataclass(frozen=True)
class Diversity:
    """An entry for each load of a few homes."""

    homes: np.ndarray
    rated_kw: np.ndarray
    shape: np.ndarray
    position: np.ndarray
    per_kw: Shaped

    @property
    def note(self) -> str:
        return (
            f"{counted(len(self.homes), 'load')} of up to {FEW_HOMES} homes stray from their "
            "smooth curve at random, at times above their rated power, and keep their sum. "
            "base_load.diversity = false turns that off."
        )

    def about(self, mean_kw: np.ndarray, times: pd.DatetimeIndex, step_s: int, seed: int) -> Placed:
        """What each load draws beyond its `mean_kw`, (steps, loads). A step's sum is zero."""
        mean_kw = np.maximum(mean_kw, 1e-9, order="C")
        # Single precision makes this several times as fast, and the sum is kept in double.
        variance = np.float32(HOME_VARIANCE * min(1, SLOT_S / step_s))
        home_kw = (mean_kw / self.homes).astype(np.float32)
        relative = variance / (self.homes.astype(np.float32) * home_kw * np.maximum(home_kw, 1))
        spread = np.sqrt(np.log1p(relative))
        drawn_kw = mean_kw * np.exp(spread * (self._deviates(times, seed) - spread / 2))
        drawn_kw *= (mean_kw.sum(axis=1) / drawn_kw.sum(axis=1))[:, None]
        return Placed(self.per_kw, drawn_kw - mean_kw)

    def _deviates(self, times: pd.DatetimeIndex, seed: int) -> np.ndarray:
        """Drawn by the day, so that a time has the same ones in every run that holds it."""
        day, second = np.divmod(times.as_unit("s").asi8, DAY_S)
        deviates = np.empty((len(times), len(self.homes)), np.float32)
        for number in np.unique(day):
            rng, steps = stream(seed, "diversity", number % 2**32), day == number
            drawn = rng.standard_normal((DAY_S // SLOT_S, len(self.homes)), np.float32)
            deviates[steps] = drawn[second[steps] // SLOT_S]
        return np.minimum(deviates, LARGEST_DEVIATE, out=deviates)


def diversity_of(consumers: Consumers, loads: pd.DataFrame) -> Diversity | None:
    """For those of these loads that are a few homes on a smooth curve, if there are several."""
    loads = loads[loads.homes.between(1, FEW_HOMES) & (loads.p_kw > 0)]
    loads = loads[loads.p_shape.isin(_smooth_shapes(consumers, loads.p_shape))]
    if len(loads) < 2:
        return None
    position, kva = loads.position.to_numpy(), rated_kva(loads, len(consumers.rated_kva))
    return Diversity(
        loads.homes.to_numpy(),
        loads.p_kw.to_numpy(float),
        loads.p_shape.to_numpy(),
        position,
        at_buses(consumers, unit_kva(kva), position),
    )


def _smooth_shapes(consumers: Consumers, followed: pd.Series) -> list[int]:
    """The base load, and those of a network's profiles that are a class's and not a home's."""
    shared = followed[followed.duplicated() & (followed >= OWN)].unique()
    if consumers.profiles is None or not len(shared):
        return [HOMES]
    quarter_hours_s = 900 * np.arange(0, 365 * 96, 7)
    values = consumers.profiles.at(quarter_hours_s, 900)[:, shared - OWN]
    return [HOMES, *shared[values.mean(axis=0) > SMOOTH_LOAD_FACTOR * values.max(axis=0)]]
