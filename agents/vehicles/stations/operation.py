"""A run's stations at work, and the drivers who use them."""

from collections.abc import Iterator

import numpy as np
import simpy

from feederfleet.agents.vehicles.itineraries import Driving, Place, Visit, Visits
from feederfleet.agents.vehicles.places import blank_sessions
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.dependants import Dependants
from feederfleet.agents.vehicles.stations.drivers import Driver
from feederfleet.agents.vehicles.stations.hub import Hub, hub_visitors
from feederfleet.agents.vehicles.stations.layout import NONE, Layout
from feederfleet.agents.vehicles.stations.parking import CarPark
from feederfleet.agents.vehicles.stations.settings import LEAST_GAIN_SOC, StationSettings
from feederfleet.agents.vehicles.stations.stop_physics import set_charge
from feederfleet.agents.vehicles.stations.stops import Station, visitor_stops
from feederfleet.agents.vehicles.stations.swap import SwapStation
from feederfleet.common.streams import stream


class Stations:
    """Visits are numbered, and beliefs have rows, in this order: `stays` at home, as many at work,
    and then the swap stations'."""

    def __init__(
        self, layout: Layout, driving: Driving, visits: Visits, stays: int, seed: int
    ) -> None:
        self.layout, self._driving, self._visits, self._stays = layout, driving, visits, stays
        self._seed, self._first = seed, driving.clock.recorded.start
        self._visitors = [
            each.visitors.draw(driving.clock, stream(seed, "visitors", _seed(each.settings, n)))
            for n, each in enumerate(layout.stations)
        ]
        self._most_drivers = self._most_stops() if layout.stations else []
        self.all: list[Station] = []
        self.hubs: dict[int, Hub] = {}
        self.swaps: dict[int, SwapStation] = {}
        self.car_parks: dict[int, CarPark] = {}
        self.opening_kwh: dict[int, np.ndarray] = {}
        """The charge of each hub's stops at the end of the warm-up."""

    @property
    def most_swap_sessions(self) -> int:
        return sum(
            each.settings.batteries + len(self._visitors[n].arrive_h) + self._most_drivers[n]
            for n, each in enumerate(self.layout.stations)
            if each.settings.kind == "swap"
        )

    def open(self, env: simpy.Environment, sessions: Sessions, delay_every_start: bool) -> None:
        """Before any other session is made."""
        self._env, self._sessions = env, sessions
        fleet, layout, first_belief = self._driving.fleet, self.layout, 2 * self._stays
        names = {group.name: number for number, group in enumerate(fleet.groups)}
        for number, inputs in enumerate(layout.stations):
            settings, visitors = inputs.settings, self._visitors[number]
            most, meter = self._most_drivers[number], number + 1
            station: Station
            if inputs.group is None:
                users = np.flatnonzero((layout.workplace == number) | (layout.depot == number))
                there = layout.at_station(fleet.vehicles[users], number)
                blank = blank_sessions(there, delay_every_start, users, meter)
                chargers = dict(zip(users.tolist(), blank, strict=True))
                station = self.car_parks[number] = CarPark(settings, most, env, sessions, chargers)
            elif settings.kind == "hub":
                stops = hub_visitors(settings, visitors, names[settings.name], inputs.group)
                station = self.hubs[number] = Hub(
                    settings, stops, most, sessions, names[settings.name]
                )
            else:
                stops = visitor_stops(visitors.arrive_h, names[settings.name])
                bays = layout.bays(fleet, number)
                stops["trip_kwh"] = visitors.energy_kwh * inputs.group.efficiency
                blank = blank_sessions(fleet.vehicles[bays], False, bays, meter)
                station = self.swaps[number] = SwapStation(
                    settings, stops, most, sessions, blank, 2 * self._stays, first_belief
                )
                first_belief += settings.batteries + self._driving.clock.recorded.stop
            self.all.append(station)
        sessions.open_step(0)  # The first stock is in before anybody comes.

    def drivers(self, home: Place) -> Iterator[Driver]:
        """A process for each vehicle that a station can affect."""
        fleet, layout, sessions = self._driving.fleet, self.layout, self._sessions
        luck = stream(self._seed, "first charge").random(len(layout.public))
        for number in layout.users.tolist():
            record, battery = fleet.vehicles[number], sessions.batteries[number]
            public = self.hubs.get(layout.public[number]) or self.swaps.get(layout.public[number])
            if public and not record["home_charger"]:
                # If all began full, none would come for days and then all at once.
                top = public.settings.target_soc if public.settings.kind == "hub" else 1
                soc = record["low_soc"] + luck[number] * (top - record["low_soc"])
                set_charge(battery, soc * record["battery_kwh"], sessions.wear[0])
                battery["uncontrolled_kwh"] = battery["stored_kwh"]
            itinerary = self._itinerary(number, home)
            yield Driver(self._env, sessions.step_h, number, record, battery, itinerary, public)

    def dependants(self, station: int) -> Dependants:
        layout = self.layout
        users = np.flatnonzero((layout.public == station) & (layout.workplace == NONE))
        users = users[self._driving.fleet.vehicles["home_charger"][users] == 0]
        return Dependants(users, self._visits, self._driving)

    def before_movements(self, step: int) -> None:
        for car_park in self.car_parks.values():
            car_park.give_way(step)
        if step == self._first:
            self.opening_kwh = {n: hub.stops["stored_kwh"].copy() for n, hub in self.hubs.items()}

    def after_movements(self, step: int) -> None:
        for swap in self.swaps.values():
            swap.run(step)

    def _itinerary(self, vehicle: int, home: Place) -> Iterator[Visit]:
        base = self.car_parks.get(self.layout.depot[vehicle], home)
        work = self.car_parks.get(self.layout.workplace[vehicle])
        for visit in self._visits.itinerary(vehicle, base):
            yield visit if visit.number < self._stays else visit._replace(place=work)

    def _most_stops(self) -> list[int]:
        """A bound for each station: a served stop gains a share of the battery, or ends a trip."""
        visits, layout, bins = self._visits, self.layout, len(self.layout.stations) + 1
        battery_kwh = self._driving.fleet.vehicles["battery_kwh"][visits.vehicle]
        on_the_way = 2 + np.ceil(visits.trip_kwh / (LEAST_GAIN_SOC * battery_kwh))
        most = np.bincount(layout.public[visits.vehicle] - NONE, on_the_way, bins)
        for parked in (layout.workplace, layout.depot):
            most = most + np.bincount(parked[visits.vehicle] - NONE, minlength=bins)
        return most[1:].astype(int).tolist()


def _seed(station: StationSettings, position: int) -> int:
    return position + 1 if station.seed is None else station.seed
