"""What a forecaster must offer, whether it is a user's own or a table of forecasts.

Times are zone-aware, on the dates of the section's file. Each run gets a fresh copy of the object.
"""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from feederfleet.errors import InputError


class LoadForecaster(Protocol):
    """What `base_load.forecast` takes."""

    def forecast(self, history: pd.Series, times: pd.DatetimeIndex) -> Any:
        """The base load at each of one day's `times`, in the unit of `history`, which holds the
        readings up to noon on the day before."""


class PriceForecaster(Protocol):
    """What `market.forecast` takes."""

    def forecast(self, history: pd.Series, times: pd.DatetimeIndex) -> Any:
        """The day-ahead price per MWh at each of `times`, which follow those published so far."""


class TripForecaster(Protocol):
    """What `fleet.forecast` takes. With either method alone, the trip model stands in.

    `history` has a row for each stay so far: `vehicle`, `plug_in`, `plug_out` and `energy_kwh`,
    which the trip before it took, as metered from the grid. The last two are missing while the
    vehicle is still there.
    """

    def stay_hours(self, history: pd.DataFrame, arrivals: pd.DataFrame) -> Any:
        """How long each of `arrivals` (`vehicle`, `plug_in`) will stay: a number each, or a row
        each of equally likely ones."""

    def stays(self, history: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        """The stays that will begin from `start` until `end`, with the columns of `history`. A
        column `future` tells several equally likely futures apart."""


def checked(key: str, values: Any, count: int, dimensions: int = 1) -> np.ndarray:
    """What a forecaster returned, as `count` finite numbers or rows of them."""
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{key} returned a {type(values).__name__} that isn't numbers.") from None
    if not 1 <= numbers.ndim <= dimensions or len(numbers) != count or (count and not numbers.size):
        raise InputError(f"{key} returned shape {numbers.shape}; give {count:,} values.")
    if not np.isfinite(numbers).all():
        raise InputError(f"{key} returned values that are missing or infinite.")
    return numbers
