"""A driver who uses stations, and stops at a public one when the battery runs low."""

import math
from collections.abc import Generator, Iterable
from typing import Any, Protocol

import numpy as np
import simpy

from feederfleet.agents.vehicles.itineraries import Visit
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH
from feederfleet.agents.vehicles.vehicle import INSTANT_H, Process, Vehicle


class OnTheWay(Protocol):
    def stop(self, driver: "Driver", wanted_kwh: float) -> Generator[simpy.Event, Any, bool]:
        """Queue, and get that much in the battery or as much as is given. False if unserved."""


class Driver(Vehicle):
    def __init__(
        self,
        env: simpy.Environment,
        step_h: float,
        number: int,
        record: np.void,
        battery: np.void,
        itinerary: Iterable[Visit],
        station: OnTheWay | None,
    ) -> None:
        super().__init__(env, step_h, number, float(record["battery_kwh"]), itinerary)
        self.group, self.battery, self._station = int(record["group"]), battery, station
        self._has_charger = bool(record["home_charger"])
        self._low_kwh = float(record["low_soc"]) * self.battery_kwh
        self._step_h, self._left_h, self.now_h = step_h, 0.0, -math.inf

    @property
    def charge_kwh(self) -> float:
        """What is left in the battery, or below zero what it has lacked."""
        return float(self.battery["stored_kwh"]) - self.driven_kwh

    @property
    def is_short(self) -> bool:
        return bool(self.charge_kwh < self.battery["minimum_kwh"] - NEGLIGIBLE_KWH)

    @property
    def room_kwh(self) -> float:
        """The energy from the grid that would fill the battery."""
        return (self.battery_kwh - max(self.charge_kwh, 0.0)) / float(self.battery["efficiency"])

    def drive(self, visit: Visit) -> Process:
        """Energy is used evenly over the absence. A driver with a charger of their own stops only
        if they wouldn't reach it, and takes what gets them there with the reserve."""
        to_go_kwh, station = visit.trip_kwh, self._station
        if station and not self._has_charger and visit.arrive_h <= 0:
            to_go_kwh = 0.0  # Its first charge is as the run begins.
        while station and to_go_kwh > 0:
            start_h = self._next_step_h(max(self._left_h, self.now_h))
            if start_h >= visit.arrive_h:
                break
            yield self.until(start_h)
            if self.charge_kwh - to_go_kwh >= (0 if self._has_charger else self._low_kwh):
                break
            leg_kwh = max(self.charge_kwh - self._low_kwh, 0.0)
            yield self.until(start_h + (visit.arrive_h - start_h) * leg_kwh / to_go_kwh)
            self.driven_kwh += leg_kwh
            to_go_kwh -= leg_kwh
            wanted_kwh = to_go_kwh + self._low_kwh if self._has_charger else math.inf
            served = yield from station.stop(self, wanted_kwh)
            self.now_h = self._next_step_h(self.now_h)
            if not served:
                break
        yield self.until(max(visit.arrive_h, self.now_h))
        self.driven_kwh += to_go_kwh
        self._left_h = visit.leave_h

    def wants_to_charge(self, visit: Visit) -> bool:
        if self.now_h > visit.arrive_h and self.now_h >= visit.leave_h:  # Held up for all of it.
            return False
        return super().wants_to_charge(visit) if self._has_charger else visit.habit

    def arriving(self, visit: Visit) -> Visit:
        return super().arriving(visit._replace(arrive_h=self.now_h))

    def queue(self, request: simpy.Event, until_h: float) -> Process:
        """Wait for a request in the vehicles' own environment, at most until then."""
        since_h = self.now_h
        yield request | self.until(until_h)
        if request.triggered:
            self.now_h = min(max(self.env.now + self.lead_h, since_h), until_h)

    def _next_step_h(self, time_h: float) -> float:
        """A battery's charge is known once the step is settled, so a stop on the way shares no
        step with a session. It is far enough into the step to follow the last one's decision."""
        return math.ceil(time_h / self._step_h - 1e-6) * self._step_h + 10 * INSTANT_H
