"""A log split in time into the part that networks train on and the part that stops them."""

from dataclasses import dataclass

import numpy as np

from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import TripModel, Weights
from feederfleet.forecasting.trips.patterns import Patterns, find_patterns
from feederfleet.forecasting.trips.settings import TripModelSettings

FEWEST_TRIPS = 50
MOST_STAYS = 50_000


@dataclass(frozen=True)
class Split:
    log: Log
    validate_from_h: float
    patterns: Patterns  # of the training part

    @property
    def earlier(self) -> np.ndarray:
        """Which stays were over before validation begins."""
        return self.log.stays.plug_out_h < self.validate_from_h

    def model(self, weights: Weights) -> TripModel:
        return TripModel(weights, self.log.unit, float(self.log.stays.plug_out_h.max()))


def learnable(known: Log) -> Log:
    """The finished stays; of a very long log the latest, since so small a model needs no more."""
    log = known.finished()
    log = log.only(np.sort(np.argsort(log.stays.plug_in_h, kind="stable")[-MOST_STAYS:]))
    log.require_trips(FEWEST_TRIPS, "the LSTM")
    return log


def split_in_time(log: Log, settings: TripModelSettings) -> Split:
    """The last ninth of the trips validate: 80/10/10, with a tenth held out before."""
    validate_from_h = float(np.quantile(log.completed_h(log.trips), 8 / 9, method="lower"))
    earlier = log.only(log.stays.plug_out_h < validate_from_h)
    earlier.require_trips(FEWEST_TRIPS // 2, "the LSTM's training part")
    departures = earlier.departure_hour(earlier.trips)
    return Split(log, validate_from_h, find_patterns(departures, settings.max_patterns))
