"""When stays are believed to end."""

import math
from dataclasses import dataclass

import numpy as np

from feederfleet.common.compiled import compiled
from feederfleet.forecasting.trips.stays import LEVELS

# A stay that has outlasted its whole forecast is expected to last this much longer.
_OVERDUE_STAY_H = 12.0
# A stay is planned to end after a day, or once it is less likely than this to go on.
_PLANNED_H, _LEAST_PRESENCE = 24.0, 0.2


@dataclass(frozen=True)
class Departures:
    plug_in_h: np.ndarray
    stay_h: np.ndarray
    """(stays, LEVELS) quantiles of each stay's length, or (stays, 1) where it is declared."""

    def __getitem__(self, rows: np.ndarray) -> "Departures":
        return Departures(self.plug_in_h[rows], self.stay_h[rows])

    def at(self, rows: np.ndarray, probability: float, after_h: np.ndarray) -> np.ndarray:
        """The time by which each stay has ended with this probability, if it lasts to `after_h`."""
        return _quantiles(self.plug_in_h, self.stay_h, rows, float(probability), after_h)

    def by_slot(self, start_h: np.ndarray, edges_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(stays, slots between `edges_h`): the hours that stays which last to `start_h` may have
        of each slot, and the chance that they are still there in it. None lasts over a day."""
        return _by_slot(self.plug_in_h, self.stay_h, start_h, edges_h, LEVELS)


@compiled
def departure_h(
    plug_in_h: float, lengths_h: np.ndarray, probability: float, after_h: float
) -> float:
    """`Departures.at` for one stay."""
    if len(lengths_h) == 1:
        return max(plug_in_h + lengths_h[0], after_h)
    passed = _between(after_h - plug_in_h, lengths_h, LEVELS)
    level = passed + probability * (1 - passed)
    leaves_h = max(plug_in_h + _between(level, LEVELS, lengths_h), after_h)
    if level > LEVELS[-1]:
        leaves_h -= _OVERDUE_STAY_H * math.log((1 - level) / (1 - LEVELS[-1]))
    return leaves_h


@compiled
def _quantiles(
    plug_in_h: np.ndarray,
    stay_h: np.ndarray,
    rows: np.ndarray,
    probability: float,
    after_h: np.ndarray,
) -> np.ndarray:
    leaves_h = np.empty(len(rows))
    for i, row in enumerate(rows):
        leaves_h[i] = departure_h(plug_in_h[row], stay_h[row], probability, after_h[i])
    return leaves_h


@compiled
def _by_slot(
    plug_in_h: np.ndarray,
    stay_h: np.ndarray,
    start_h: np.ndarray,
    edges_h: np.ndarray,
    levels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    shape = len(start_h), len(edges_h) - 1
    hours, presence = np.zeros(shape), np.zeros(shape)
    for i in range(shape[0]):
        began_h, lengths_h = plug_in_h[i], stay_h[i]
        declared, end_h = lengths_h[0] == lengths_h[-1], start_h[i] + _PLANNED_H
        if declared:
            end_h = min(end_h, began_h + lengths_h[0])
        so_far = 1.0 if declared else _lasting(start_h[i] - began_h, lengths_h, levels)
        before = 1.0
        for t in range(shape[1]):
            if edges_h[t] >= end_h - 1e-9 or before < _LEAST_PRESENCE:
                break
            overlap_h = min(edges_h[t + 1], end_h) - max(edges_h[t], start_h[i])
            if overlap_h > 1e-9:
                after = 1.0
                if not declared:
                    after = _lasting(edges_h[t + 1] - began_h, lengths_h, levels) / so_far
                hours[i, t], presence[i, t], before = overlap_h, (before + after) / 2, after
    return hours, presence


@compiled(inline=True)
def _lasting(length_h: float, lengths_h: np.ndarray, levels: np.ndarray) -> float:
    """The chance that a stay lasts this long."""
    if length_h < lengths_h[-1]:
        return 1 - _between(length_h, lengths_h, levels)
    return (1 - levels[-1]) * math.exp(max((lengths_h[-1] - length_h) / _OVERDUE_STAY_H, -600))


@compiled(inline=True)
def _between(x: float, xs: np.ndarray, ys: np.ndarray) -> float:
    """Linear interpolation from the origin through the points, and level beyond them."""
    last_x = last_y = 0.0
    for k in range(len(xs)):
        if x < xs[k]:
            return last_y + (ys[k] - last_y) * max(x - last_x, 0.0) / max(xs[k] - last_x, 1e-12)
        last_x, last_y = xs[k], ys[k]
    return last_y
