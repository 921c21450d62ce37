"""Setting a fleet in motion."""

import numpy as np
import simpy

from feederfleet.agents.vehicles.batteries import full_batteries
from feederfleet.agents.vehicles.itineraries import Driving
from feederfleet.agents.vehicles.places import Home, blank_sessions
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.layout import Layout
from feederfleet.agents.vehicles.stations.operation import Stations
from feederfleet.agents.vehicles.vehicle import INSTANT_H, Vehicle
from feederfleet.common.streams import stream
from feederfleet.errors import InputError
from feederfleet.forecasting.trips.stays import Stays


class Traffic:
    """The vehicles of a run, and the sessions that they make.

    Where no process or station can change a driver's plans, the sessions are booked in advance:
    the same sessions, in a fraction of the time that waking a process for each takes.
    """

    def __init__(self, driving: Driving, stays: Stays, layout: Layout, seed: int) -> None:
        self._fleet, clock = driving.fleet, driving.clock
        at_home = driving.visits(stays, stream(seed, "habits"))
        self.visits = layout.with_work(at_home, len(stays), driving)
        """Also those after the run's end, for forecasts that are told the future."""
        self.stations = Stations(layout, driving, self.visits, len(stays), seed)
        self._in_run = self.visits.arrive_h < clock.recorded.stop * clock.step_h + INSTANT_H
        self.sessions = Sessions(
            full_batteries(self._fleet.vehicles),
            int(self._in_run.sum()) + self.stations.most_swap_sessions,
            clock.recorded.stop,
            len(self._fleet.groups),
            clock.step_h,
            meters=1 + len(layout.stations),
        )
        self._vehicles: dict[int, Vehicle] = {}

    def start(self, env: simpy.Environment, *, delay_every_start: bool, as_processes: bool) -> None:
        """With `delay_every_start`, a charger's random delay applies whenever it is switched on."""
        vehicles, sessions, visits = self._fleet.vehicles, self.sessions, self.visits[self._in_run]
        chargers = blank_sessions(vehicles, delay_every_start, np.arange(len(vehicles)))
        home = Home(sessions, chargers)
        self.stations.open(env, sessions, delay_every_start)
        self._vehicles = {driver.number: driver for driver in self.stations.drivers(home)}
        if as_processes:
            for number, kwh in enumerate(vehicles["battery_kwh"][: len(self._fleet)].tolist()):
                if number not in self._vehicles:
                    itinerary = visits.itinerary(number, home)
                    self._vehicles[number] = Vehicle(env, sessions.step_h, number, kwh, itinerary)
        else:
            if self._vehicles:
                visits = visits[~np.isin(visits.vehicle, list(self._vehicles))]
            sessions.book(chargers, visits.plugged_in(vehicles["battery_kwh"]))

    def send_away(self, vehicle: int, step: int) -> bool:
        """End a vehicle's session as this step begins."""
        sessions = self.sessions
        if not 0 <= vehicle < len(self._fleet):
            raise InputError(f"There is no vehicle {vehicle}; see view.vehicle.")
        for session in sessions.present[np.flatnonzero(sessions.present_vehicle == vehicle)]:
            at_h = max(step * sessions.step_h, float(sessions.records[session]["plug_in_h"]))
            sessions.unplug(session, at_h, step)
            if vehicle in self._vehicles:
                self._vehicles[vehicle].send_away(session, at_h)
            return True
        return False
