"""A scenario's stations: checked against the network and the fleet."""

from collections.abc import Callable, Iterator

from feederfleet.agents.clock import Clock
from feederfleet.agents.vehicles.settings import V2G_BATTERY_PRICE_PER_KWH, GroupSettings
from feederfleet.agents.vehicles.stations.layout import StationInputs
from feederfleet.agents.vehicles.stations.settings import LEAST_GAIN_SOC, StationSettings
from feederfleet.errors import InputError
from feederfleet.grid.networks.network import Network
from feederfleet.readers.read import Reading
from feederfleet.readers.settings import Source
from feederfleet.scenarios.schema import Scenario, StationSection
from feederfleet.scenarios.station_visitors import visitors_of

MOST_VISITORS = 20_000_000
MOST_STATION_STEPS = 50_000_000

_READING = (*Source.model_fields, "start", "visitors")
_FROM_A_RATE = ("daily_shape", "session_kwh", "session_spread")
_CURVE = ("vehicle_kw", "taper_soc", "target_soc")
_PUBLIC = ("file", *_READING, *_FROM_A_RATE, "arrivals_per_day", "seed", "battery_kwh")
_OWN_KEYS = {
    "hub": (*_PUBLIC, *_CURVE, "flexible"),
    "swap": (*_PUBLIC, "batteries", "swap_minutes", "lanes", "min_soc", "discharge_kw"),
}


def prepare_stations(
    scenario: Scenario, network: Network, clock: Clock, call: Callable[..., Reading]
) -> tuple[tuple[StationInputs, ...], list[str]]:
    """The stations, and notes on them. `call(function, *arguments)` reads a file only once."""
    if (cells := len(scenario.stations) * len(clock.times)) > MOST_STATION_STEPS:
        raise InputError(
            f"stations: stations times steps come to {cells:,}, and the limit is "
            f"{MOST_STATION_STEPS:,}. Use fewer days or a longer step."
        )
    groups = scenario.fleet.resolved_groups()
    stations, notes, problems = [], [], []
    names = [group.name for group in groups]
    for number, station in enumerate(scenario.stations, 1):
        key, group = f"stations[{number}]", _visitors_group(station, scenario)
        users = _users(station, group, groups)
        faults = [*_unused(station, bool(users)), *_misfits(station, group, groups, users)]
        if station.name in names:
            faults.append(
                f'name: a station or group is already called "{station.name}". Rename it.'
            )
        names.append(station.name)
        try:
            bus = network.bus_names.position(station.bus, "bus")
        except InputError as error:
            faults += error.problems
        try:
            visitors, own_notes = visitors_of(station, scenario, clock, call)
        except InputError as error:
            faults += [f"file: {problem}" for problem in error.problems]
        problems += [f"{key}.{fault}" for fault in faults]
        if not faults:
            # Workers get the settings, and have no use for the table that was read.
            settings = station.model_copy(update={"file": None, "bus": int(network.buses[bus])})
            stations.append(StationInputs(settings, bus, users, visitors, group))
            notes += own_notes
    if not problems:
        problems += _stranded(groups, stations)
        if (expected := sum(s.visitors.expected(clock).sum() for s in stations)) > MOST_VISITORS:
            problems.append(
                f"stations: that makes {expected:,.0f} visitors, and the limit is "
                f"{MOST_VISITORS:,}. Lower arrivals_per_day, or use fewer days."
            )
    if problems:
        raise InputError(*problems)
    return tuple(stations), notes


def _visitors_group(station: StationSection, scenario: Scenario) -> GroupSettings | None:
    if not station.public:
        return None
    fleet = scenario.fleet
    discharge_kw = fleet.discharge_kw if station.discharge_kw is None else station.discharge_kw
    discharge_kw = min(discharge_kw, station.plug_kw) * (station.kind == "swap")
    price = fleet.battery_price_per_kwh
    if price is None:
        exports = discharge_kw or any(group.may_export for group in fleet.resolved_groups())
        price = V2G_BATTERY_PRICE_PER_KWH * bool(exports)
    return GroupSettings(
        name=station.name,
        share=0,
        battery_kwh=station.battery_kwh or fleet.battery_kwh,
        charger_kw=station.plug_kw,
        efficiency=fleet.efficiency,
        taper_soc=fleet.taper_soc,
        min_soc=station.min_soc or fleet.min_soc,
        discharge_kw=discharge_kw,
        discharge_floor_soc=fleet.discharge_floor_soc,
        battery_price_per_kwh=price,
        product="managed" if station.kind == "swap" else "opted-out",
        phases=3,
    )


def _users(
    station: StationSection, own: GroupSettings | None, groups: tuple[GroupSettings, ...]
) -> tuple[int, ...]:
    if station.groups is not None:
        return tuple(n for n, group in enumerate(groups) if group.name in station.groups)
    return tuple(n for n, group in enumerate(groups) if not _misfit(station, own, group))


def _misfit(station: StationSettings, own: GroupSettings | None, group: GroupSettings) -> str:
    """Why a group can't use a station, if it can't."""
    if own is None:
        return ""
    if group.fuel_l_per_100km:
        return "its hybrids burn fuel, and never stop to charge"
    if station.kind == "swap" and group.battery_kwh != own.battery_kwh:
        return f"its batteries hold {group.battery_kwh:g} kWh, and the stock's {own.battery_kwh:g}"
    key, soc = (
        ("min_soc", own.min_soc) if station.kind == "swap" else ("target_soc", station.target_soc)
    )
    if soc < group.low_soc + LEAST_GAIN_SOC - 1e-9:
        return f"the station's {key} is less than {LEAST_GAIN_SOC:g} above its low_soc"
    return ""


def _misfits(
    station: StationSection,
    own: GroupSettings | None,
    groups: tuple[GroupSettings, ...],
    users: tuple[int, ...],
) -> Iterator[str]:
    names = [group.name for group in groups]
    for name in station.groups or ():
        if name not in names:
            yield f'groups: the fleet has no group "{name}". It has {", ".join(names)}.'
    for group in (groups[number] for number in users):
        if why := _misfit(station, own, group):
            yield f'groups: "{group.name}" can\'t use it, since {why}.'


def _stranded(groups: tuple[GroupSettings, ...], stations: list[StationInputs]) -> Iterator[str]:
    for number, group in enumerate(groups):
        if not group.home_charger and not any(number in station.users for station in stations):
            whys = (_misfit(s.settings, s.group, group) for s in stations)
            why = next((f" ({why})" for why in whys if why), "")
            yield (
                f'fleet: the group "{group.name}" has no home charger, and no station that it can '
                f"use{why}. Add a [[stations]] table for it."
            )


def _unused(station: StationSection, has_users: bool) -> Iterator[str]:
    own = _OWN_KEYS.get(station.kind, ())
    others = [key for keys in _OWN_KEYS.values() for key in keys if key not in own]
    whys = dict.fromkeys(
        others, f"a {station.kind}{' station' * (station.kind == 'swap')} has none"
    )
    if station.file is None:
        whys = dict.fromkeys(_READING, "there is no file to read") | whys
        if station.arrivals_per_day is None:
            why = "there are no visitors without arrivals_per_day"
            whys = dict.fromkeys((*_FROM_A_RATE, "seed"), why) | whys
    else:
        logged = (
            *_FROM_A_RATE,
            *(*_CURVE, "battery_kwh") * (station.kind == "hub" and not has_users),
        )
        whys = dict.fromkeys(logged, "the visitors are those of its file") | whys
        if station.visitors == "replay":
            whys = dict.fromkeys(("arrivals_per_day", "seed"), "the file is replayed") | whys
    for key, why in whys.items():
        if getattr(station, key) != StationSection.model_fields[key].default:
            yield f"{key} would change nothing: {why}. Remove it."
