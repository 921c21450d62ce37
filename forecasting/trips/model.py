"""A fitted trip model as plain arrays, and the layout of what it remembers of a driver."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feederfleet.errors import InputError
from feederfleet.forecasting.store import load_model, save_model
from feederfleet.forecasting.trips.clock import DAY_SLOTS, WAIT_BINS

KIND = "trips"
# Raise this when the arrays change their meaning, or the fitting its result.
VERSION = 1

# A driver's habits are a histogram over the bins of three things.
USE_BINS = 32
STAY, AWAY, USE = 0, WAIT_BINS, 2 * WAIT_BINS
BINS = USE + USE_BINS
# After its bins, each network puts out its trust in two kinds of habit, and a mean use.
TRUST, MEAN_USE, EXTRAS = -3, -1, 3

# A trip is described by its departure, its arrival and its use.
MOMENT = 11
TRIP = 2 * MOMENT + 2

# A driver's state is one vector: habits, the networks' inputs, the LSTM's output and its cell.
ONE, ANONYMOUS, EXPERIENCE, NOVELTY, TEMPERATURE, SEASON = range(BINS, BINS + 6)
MEAN_TRIP = SEASON + 2
LAST_TRIP = MEAN_TRIP + TRIP
NEXT_TRIP = LAST_TRIP + TRIP
MEMORY = NEXT_TRIP + TRIP
INPUTS = MEMORY - ONE


class Weights(NamedTuple):
    """All float32 but the last two. A layer's last row is its bias."""

    lstm: np.ndarray  # (TRIP + units + 1, 4 * units)
    hidden: np.ndarray  # (3, INPUTS + units, width): departure, arrival, use
    departure: np.ndarray  # (width + 1, WAIT_BINS + EXTRAS)
    arrival: np.ndarray  # (patterns, width + 1, WAIT_BINS + EXTRAS)
    use: np.ndarray  # (patterns, width + 1, USE_BINS + EXTRAS)
    spread: np.ndarray  # (BINS, BINS): what a trip in one bin adds to the habits
    use_edges: np.ndarray  # (USE_BINS + 1,) float64
    pattern: np.ndarray  # (DAY_SLOTS,) int64: the pattern of a departure in each half hour


@dataclass(frozen=True)
class TripModel:
    weights: Weights
    unit: str
    trained_until_h: float

    def parts(self) -> tuple[dict, dict[str, np.ndarray]]:
        meta = {"version": VERSION, "unit": self.unit, "trained_until_h": self.trained_until_h}
        return meta, self.weights._asdict()

    @classmethod
    def from_parts(cls, meta: dict, arrays: dict[str, np.ndarray]) -> "TripModel":
        weights = Weights(*(np.array(arrays[name], order="C") for name in Weights._fields))
        return cls(weights, meta["unit"], meta["trained_until_h"])

    def save(self, path: str | Path) -> None:
        save_model(Path(path), KIND, *self.parts())

    @classmethod
    def load(cls, path: str | Path) -> "TripModel":
        meta, arrays = load_model(Path(path), KIND)
        if meta.get("version") != VERSION or not _fit_together(arrays):
            raise InputError(
                f"{path} is not a trip model of format {VERSION}: "
                "make it again with `feederfleet forecast trips`."
            )
        return cls.from_parts(meta, arrays)


def blank_weights(units: int, width: int, pattern: np.ndarray, use_edges: np.ndarray) -> Weights:
    patterns = int(pattern.max()) + 1
    shapes = (
        (TRIP + units + 1, 4 * units),
        (3, INPUTS + units, width),
        (width + 1, WAIT_BINS + EXTRAS),
        (patterns, width + 1, WAIT_BINS + EXTRAS),
        (patterns, width + 1, USE_BINS + EXTRAS),
        (BINS, BINS),
    )
    return Weights._make([*(np.zeros(shape, np.float32) for shape in shapes), use_edges, pattern])


def _fit_together(arrays: dict[str, np.ndarray]) -> bool:
    """The compiled loops check no bounds, so a file's arrays are checked before they get there."""
    if set(arrays) != set(Weights._fields):
        return False
    pattern = np.zeros(DAY_SLOTS, np.int64)
    pattern[0] = len(arrays["arrival"]) - 1
    units, width = arrays["lstm"].shape[-1] // 4, arrays["hidden"].shape[-1]
    blank = blank_weights(units, width, pattern, np.zeros(USE_BINS + 1))
    return np.isin(arrays["pattern"], range(pattern[0] + 1)).all().item() and all(
        (arrays[name].shape, arrays[name].dtype) == (right.shape, right.dtype)
        and np.isfinite(arrays[name]).all()
        for name, right in blank._asdict().items()
    )
