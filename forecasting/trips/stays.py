"""Stays at the charger, and what is expected of them.

Times are local wall-clock hours since 1970-01-01 00:00, so drivers keep their clock times.
"""

from dataclasses import dataclass

import numpy as np

# Dense in the early tail, where the aggregator hedges against an early departure.
LEVELS = np.array(
    [0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 0.97]
)


@dataclass(frozen=True)
class Stays:
    """One row a stay, sorted by vehicle and then time; a vehicle's stays never overlap."""

    vehicle: np.ndarray
    plug_in_h: np.ndarray
    plug_out_h: np.ndarray
    used: np.ndarray  # km or kWh, by the absence before the stay

    def __len__(self) -> int:
        return len(self.vehicle)

    def __getitem__(self, rows: np.ndarray | slice) -> "Stays":
        return Stays(
            self.vehicle[rows], self.plug_in_h[rows], self.plug_out_h[rows], self.used[rows]
        )


@dataclass(frozen=True)
class Expected:
    """One row a stay, from what was known at its plug-in."""

    stay_h: np.ndarray  # (stays, LEVELS) quantiles of the stay's length
    next_used: np.ndarray  # the mean use of the absence that follows

    def __getitem__(self, rows: np.ndarray | slice) -> "Expected":
        return Expected(self.stay_h[rows], self.next_used[rows])


@dataclass(frozen=True)
class Drawn:
    """Possible futures of a fleet, sorted by scenario, vehicle and time."""

    scenario: np.ndarray
    stays: Stays
    expected: Expected
