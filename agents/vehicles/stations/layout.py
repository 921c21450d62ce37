"""Where a run's stations are, and which vehicles use which."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from feederfleet.agents.vehicles.fleet import Fleet, build_fleet
from feederfleet.agents.vehicles.itineraries import Driving, Visits
from feederfleet.agents.vehicles.settings import GroupSettings
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.agents.vehicles.stations.visitors import VisitorModel
from feederfleet.common.weekend import is_weekend
from feederfleet.grid.flow.solution import Sites

NONE = -1
_COMMUTE_H = 0.5
# An absence is a day at work if it begins between these clock times on a weekday, and is so long.
_SETTING_OFF_H, _WORKING_ABSENCE_H = (4, 12), (4, 16)
_ROLES = {"hub": "public", "swap": "public", "workplace": "workplace", "depot": "depot"}


@dataclass(frozen=True)
class StationInputs:
    """A station, as far as no seed changes it."""

    settings: StationSettings
    """With its `bus` as an index, also where the scenario gives a name."""
    bus: int
    """As a position in the network."""
    users: tuple[int, ...]
    """The fleet's groups that may use it."""
    visitors: VisitorModel
    group: GroupSettings | None
    """What its visitors drive, and their name in results; None where there are none."""


def _nobody() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Layout:
    """Each station is a site of its own, after the homes', and a meter of its own."""

    stations: tuple[StationInputs, ...] = ()
    first_site: int = 0
    # By vehicle: its usual station of each role, or NONE.
    public: np.ndarray = field(default_factory=_nobody)
    workplace: np.ndarray = field(default_factory=_nobody)
    depot: np.ndarray = field(default_factory=_nobody)

    @property
    def users(self) -> np.ndarray:
        """The vehicles that a station can affect."""
        return np.flatnonzero(np.maximum.reduce([self.public, self.workplace, self.depot]) != NONE)

    def bays(self, fleet: Fleet, station: int) -> np.ndarray:
        """A swap station's rows in the fleet."""
        site = fleet.vehicles["site"][len(fleet) :]
        return len(fleet) + np.flatnonzero(site == self.first_site + station)

    def with_work(self, visits: Visits, stays: int, driving: Driving) -> Visits:
        """With a stay at work in each working day's absence, and half its driving before that.

        It has the number of the stay that follows, plus the number of `stays`.
        """
        if not self.stations:
            return visits
        vehicle, clock = visits.vehicle, driving.clock
        visits = replace(
            visits, habit=visits.habit & (driving.fleet.vehicles["home_charger"] > 0)[vehicle]
        )
        left_h, absence_h = visits.leave_h[:-1], visits.arrive_h[1:] - visits.leave_h[:-1]
        step = (left_h / clock.step_h).astype(np.int64).clip(0, len(clock.wall_h) - 1)
        day, hour = np.divmod(clock.wall_h[step] + driving.shift_h, 24)
        works = (vehicle[1:] == vehicle[:-1]) & (self.workplace[vehicle[1:]] != NONE)
        works &= _within(hour, _SETTING_OFF_H) & _within(absence_h, _WORKING_ABSENCE_H)
        rows = 1 + np.flatnonzero(works & (is_weekend(day) == 0))
        trip_kwh = visits.trip_kwh.copy()
        trip_kwh[rows] /= 2
        visits = replace(visits, trip_kwh=trip_kwh)
        work = visits[rows]
        work = replace(
            work,
            number=work.number + stays,
            arrive_h=left_h[rows - 1] + _COMMUTE_H,
            leave_h=work.arrive_h - _COMMUTE_H,
            habit=work.habit | (driving.fleet.vehicles["home_charger"][work.vehicle] == 0),
        )
        names = (each.name for each in fields(Visits))
        return Visits(*(np.insert(getattr(visits, n), rows, getattr(work, n)) for n in names))

    def at_station(self, vehicles: np.ndarray, station: np.ndarray | int) -> np.ndarray:
        """VEHICLE records as they are at these stations' plugs."""
        there = vehicles.copy()
        there["site"] = self.first_site + station
        there["charger_kw"] = np.array([each.settings.plug_kw for each in self.stations])[station]
        there["bus"] = np.array([each.settings.bus for each in self.stations])[station]
        for name in ("discharge_kw", "minimum_kw"):
            there[name] = np.minimum(there[name], there["charger_kw"])
        return there


def _within(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return (bounds[0] <= values) & (values < bounds[1])


def lay_out(
    fleet: Fleet, stations: tuple[StationInputs, ...], buses: np.ndarray, rng: np.random.Generator
) -> tuple[Fleet, Layout]:
    """The fleet with the stations' sites, visitors' groups and swap bays, and who goes where."""
    if not stations:
        return fleet, Layout()
    usual = {role: np.full(len(fleet), NONE) for role in _ROLES.values()}
    # Drawn vehicle by vehicle, so that a vehicle's stations don't depend on the fleet's size.
    for (role, own), luck in zip(usual.items(), rng.random((len(fleet), 3)).T, strict=True):
        for number, group in enumerate(fleet.groups):
            if role == "public" and group.fuel_l_per_100km:  # A hybrid never has to stop.
                continue
            plugs = [
                each.settings.plug_count
                * (_ROLES[each.settings.kind] == role and number in each.users)
                for each in stations
            ]
            if any(plugs):
                members = fleet.vehicles["group"] == number
                own[members] = np.cumsum(plugs).searchsorted(luck[members] * sum(plugs), "right")
    layout = Layout(stations, len(fleet.sites.bus), **usual)

    vehicles, based = fleet.vehicles.copy(), layout.depot != NONE
    vehicles[based] = layout.at_station(vehicles[based], layout.depot[based])
    vehicles["home_charger"][based] = 1
    records, groups = [vehicles], list(fleet.groups)
    for number, station in enumerate(stations):
        if station.group is None:
            continue
        if station.settings.kind == "swap":
            at = np.full(station.settings.batteries, station.bus)
            bays = build_fleet(
                (station.group,), at, buses, np.zeros(len(buses), bool), rng
            ).vehicles
            bays["group"] = len(groups)
            records.append(layout.at_station(bays, number))
        groups.append(station.group)
    sites = Sites(
        np.append(fleet.sites.bus, [each.bus for each in stations]),
        np.append(fleet.sites.phase, np.zeros(len(stations), int)),
    )
    everybody = np.concatenate(records, dtype=vehicles.dtype)
    limit_kw = tuple(each.settings.limit_kw for each in stations)
    return Fleet(everybody, sites, tuple(groups), len(everybody) - len(fleet), limit_kw), layout
