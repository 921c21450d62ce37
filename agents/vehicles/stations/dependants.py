"""The drivers who can charge only at one hub or swap station, and what it expects of them."""

import numpy as np

from feederfleet.agents.vehicles.itineraries import Driving, Visits
from feederfleet.agents.vehicles.stations.visitors import USUAL_SHAPE

LEARNT_DAYS = 14
# Until trips have ended, each is assumed to drive this far. That counts as half a day's evidence.
_ASSUMED_KM_A_DAY, _ASSUMED_DAYS = 40, 0.5
# A trip's energy is spread over its absence at these shares of it.
_PARTS = (np.arange(8) + 0.5) / 8


class Dependants:
    """Their driving by hour of the day, learnt each midnight from the trips that have ended."""

    def __init__(self, numbers: np.ndarray, visits: Visits, driving: Driving) -> None:
        self._clock = clock = driving.clock
        vehicles = driving.fleet.vehicles[numbers]
        self.efficiency = float(vehicles["efficiency"].mean()) if len(numbers) else 1.0
        self.low_soc = float(vehicles["low_soc"].mean()) if len(numbers) else 0.0
        daily_kwh = _ASSUMED_KM_A_DAY * vehicles["kwh_per_km"].sum()
        self._assumed_kw = daily_kwh * np.divide(USUAL_SHAPE, sum(USUAL_SHAPE))

        own = visits[np.isin(visits.vehicle, numbers)]
        follows = np.flatnonzero(np.diff(own.vehicle) == 0)
        left_h, trips = own.leave_h[follows, None], own[follows + 1]
        at_h = left_h + (trips.arrive_h[:, None] - left_h) * _PARTS
        hour = clock.hour_of_day.take((at_h / clock.step_h).astype(int), mode="clip").astype(int)
        ended = self._day(trips.arrive_h / clock.step_h).clip(0)
        self._kwh = np.zeros((len(clock.day_starts), 24))  # by the day on which the trip ended
        np.add.at(self._kwh, (ended[:, None], hour), trips.trip_kwh[:, None] / len(_PARTS))

    def hourly_kw(self, step: int) -> np.ndarray:
        """What they take from their batteries in each hour of a day, as expected at this step."""
        seen_kwh = self._kwh[: self._day(step)][-LEARNT_DAYS:]
        total_kwh = seen_kwh.sum(axis=0) + _ASSUMED_DAYS * self._assumed_kw
        return total_kwh / (len(seen_kwh) + _ASSUMED_DAYS)

    def _day(self, step: np.ndarray | int) -> np.ndarray:
        return self._clock.day_starts.searchsorted(step, side="right") - 1
