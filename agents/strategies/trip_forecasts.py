"""What a strategy may know of trips to come: never more than was known at the time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from feederfleet.agents.strategies.deadlines import AcceptedRisk, Deadlines, set_deadlines
from feederfleet.agents.strategies.departures import Departures
from feederfleet.agents.strategies.settings import ChargingSettings
from feederfleet.agents.strategies.station_forecasts import StationForecasts
from feederfleet.agents.vehicles.itineraries import Driving, Visits
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.common.streams import stream
from feederfleet.forecasting.trips.stays import Drawn, Expected, Stays


class Outlook(Protocol):
    """A trip forecaster at work on one run's stays."""

    def expected(self) -> Expected:
        """A row for each stay, from what was known at its plug-in."""

    def draw(self, now_h: float, until_h: float, count: int) -> Drawn:
        """Futures, from what is known at the wall hour `now_h`."""


@dataclass(frozen=True)
class Futures:
    """Stays that have not yet begun, in equally likely futures, by future, vehicle and time."""

    count: int
    future: np.ndarray
    vehicle: np.ndarray
    site: np.ndarray
    charger_kw: np.ndarray
    discharge_kw: np.ndarray
    ready_h: np.ndarray
    trip_kwh: np.ndarray
    """Taken from the battery on the way to this stay."""
    required_kwh: np.ndarray
    """To be in the battery when the stay ends."""
    departures: Departures
    """As they would be believed when the stay begins."""


@dataclass(frozen=True)
class _Beliefs:
    """A row for each of some stays."""

    departures: Departures
    required_kwh: np.ndarray

    def followed_by(self, more: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> "_Beliefs":
        """With more rows, given as their starts, quantiles of length and required charges."""
        own = self.departures.plug_in_h, self.departures.stay_h, self.required_kwh
        start_h, stay_h, required_kwh = zip(own, *more, strict=True)
        width = max(each.shape[1] for each in stay_h)
        widened = [np.broadcast_to(each, (len(each), width)) for each in stay_h]
        departures = Departures(np.concatenate(start_h), np.concatenate(widened))
        return _Beliefs(departures, np.concatenate(required_kwh))


class TripForecasts:
    """Beliefs about the run's sessions, and draws of stays to come. Asking changes no answer."""

    def __init__(
        self,
        sessions: Sessions,
        driving: Driving,
        stays: Stays,
        visits: Visits,
        outlook: Callable[[], Outlook],
        stations: StationForecasts,
        settings: ChargingSettings,
        hindsight: bool,
        seed: int,
    ) -> None:
        self._sessions, self._driving, self._stays, self._visits = sessions, driving, stays, visits
        self._find_outlook, self._hindsight, self._seed = outlook, hindsight, seed
        self.stations = stations
        self._declared = hindsight or settings.departures == "declared"
        self.risk = AcceptedRisk(settings.service_level, len(driving.fleet), sessions.ledger)

    @cached_property
    def _outlook(self) -> Outlook:
        return self._find_outlook()

    @cached_property
    def _beliefs(self) -> _Beliefs:
        expected = None if self._declared else self._outlook.expected()
        return self._believe(self._stays, expected, self._visits)

    @cached_property
    def _stock_beliefs(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return self.stations.stock_beliefs()

    @cached_property
    def deadlines(self) -> Deadlines:
        departures = self._beliefs.departures
        return Deadlines(
            departures.plug_in_h,
            np.ascontiguousarray(departures.stay_h),
            self._beliefs.required_kwh,
            self.risk.by_step,
            np.full(len(self._sessions.records), np.nan),
            len(self._driving.fleet),
        )

    def required_kwh(self, sessions: np.ndarray) -> np.ndarray:
        """The minimum charge, or more if the next trip is believed to need it."""
        return self._beliefs.required_kwh[self._sessions.records["belief"][sessions]]

    def departures(self, sessions: np.ndarray) -> Departures:
        return self._beliefs.departures[self._sessions.records["belief"][sessions]]

    def departure_h(
        self, sessions: np.ndarray, probability: float, after_h: np.ndarray
    ) -> np.ndarray:
        visit = self._sessions.records["belief"][sessions]
        return self._beliefs.departures.at(visit, probability, after_h)

    def deadline_h(self, sessions: np.ndarray) -> np.ndarray:
        """When each should have its required charge."""
        set_deadlines(self._sessions.arrays, self.deadlines, sessions)
        return self.deadlines.deadline_h[sessions]

    def plug_needed(self, step: int) -> np.ndarray:
        return self.stations.plug_needed(step, lambda: self._beliefs.departures)

    def futures(self, step: int, hours: float, count: int) -> Futures:
        """Draw the stays that begin within `hours` of this step. Hindsight gives the true ones."""
        driving, clock = self._driving, self._driving.clock
        now_h, layout, vehicles = step * clock.step_h, self.stations.layout, driving.fleet.vehicles
        if self._hindsight:
            visits, beliefs, count = self._visits, self._beliefs, 1
            future = np.zeros(len(self._stays), int)
        else:
            wall_h = clock.wall_h[step] + driving.shift_h
            drawn = self._outlook.draw(wall_h, wall_h + hours, count)
            visits = driving.visits(drawn.stays, stream(self._seed, "forecast habits", step))
            visits = layout.with_work(visits, len(drawn.stays), driving)
            beliefs = self._believe(drawn.stays, None if self._declared else drawn.expected, visits)
            future = drawn.scenario
        # Without a charger at home, no amount of driving makes a driver plug in there.
        visits = visits.plugged_in(
            np.where(vehicles["home_charger"], vehicles["battery_kwh"], np.inf)
        )
        coming = visits[(visits.arrive_h >= now_h) & (visits.arrive_h < now_h + hours)]
        stays, ready_h = len(future), coming.arrive_h + coming.delay_h
        future = future.take(coming.number, mode="wrap")
        columns = future, coming.vehicle, coming.arrive_h, ready_h, coming.trip_kwh, coming.number
        if bays := self.stations.coming_bays(step, hours, count, stream(self._seed, "swaps", step)):
            parts = [(f, v, at_h, at_h, kwh, 2 * stays + row) for f, v, at_h, kwh, row in bays]
            joined = [np.concatenate(each) for each in zip(columns, *parts, strict=True)]
            order = np.argsort(joined[0], kind="stable")
            columns = tuple(each[order] for each in joined)  # type: ignore[assignment]
        future, vehicle, arrive_h, ready_h, trip_kwh, belief = columns
        chargers, at_work = vehicles[vehicle], (stays <= belief) & (belief < 2 * stays)
        if at_work.any():
            chargers[at_work] = layout.at_station(
                chargers[at_work], layout.workplace[vehicle[at_work]]
            )
        return Futures(
            count,
            future,
            vehicle,
            chargers["site"],
            chargers["charger_kw"],
            chargers["discharge_kw"],
            ready_h,
            trip_kwh,
            beliefs.required_kwh[belief],
            Departures(arrive_h, beliefs.departures.stay_h[belief]),
        )

    def _believe(self, stays: Stays, expected: Expected | None, visits: Visits) -> _Beliefs:
        """With nothing expected, drivers declare the departure, and the trip too. At work they
        always declare the departure."""
        driving, vehicles = self._driving, self._driving.fleet.vehicles
        elapsed_h, wall_h = driving.clock.elapsed_h, stays.plug_in_h - driving.shift_h
        plug_in_h = elapsed_h(wall_h)
        if expected is None:
            same_vehicle = np.diff(stays.vehicle, append=-1) == 0
            in_order = np.diff(stays.plug_in_h, append=0) >= 0
            next_used = np.roll(stays.used, -1) * (same_vehicle & in_order)
            stay_h = (elapsed_h(stays.plug_out_h - driving.shift_h) - plug_in_h)[:, None]
        else:
            next_used, stay_h = expected.next_used, expected.stay_h
            for lengths_h in stay_h.T:  # Drivers keep their clock times when clocks change.
                lengths_h[:] = elapsed_h(wall_h + lengths_h) - plug_in_h
        battery_kwh = vehicles["battery_kwh"][stays.vehicle]
        trip_kwh = driving.trip_kwh(stays.vehicle, next_used, plug_in_h)
        required_kwh = trip_kwh.clip(vehicles["min_soc"][stays.vehicle] * battery_kwh, battery_kwh)
        beliefs = _Beliefs(Departures(plug_in_h, stay_h), required_kwh)
        if not self.stations.layout.stations:
            return beliefs
        work, (start_h, length_h) = visits[visits.number >= len(stays)], np.zeros((2, len(stays)))
        rows = work.number - len(stays)
        start_h[rows], length_h[rows] = work.arrive_h, work.leave_h - work.arrive_h
        at_work = start_h, length_h[:, None], vehicles["min_soc"][stays.vehicle] * battery_kwh
        return beliefs.followed_by([at_work, *self._stock_beliefs])
