"""Refusing the settings that could change nothing in a scenario.

A strategy's own settings are not among them; see `unread.py`.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from feederfleet.errors import InputError
from feederfleet.grid.networks.consumers import GENERATION, NON_RESIDENTIAL
from feederfleet.grid.networks.homes import HOME_KW
from feederfleet.grid.networks.network import Network
from feederfleet.readers.settings import Source
from feederfleet.scenarios.files import Files
from feederfleet.scenarios.scaling import follows_base_load, in_parts
from feederfleet.scenarios.scenario_file import Tree, is_object, tree, value_at
from feederfleet.scenarios.schema import BaseLoadSection, Scenario

# A section, those of its keys that are of no use, and why, with what to do instead.
Unused = tuple[str, Iterable[str], str]


def refuse_unused(scenario: Scenario, network: Network, files: Files) -> None:
    values, problems = tree(scenario, defaults=True), {}
    for section, keys, why in (
        *_base_load(scenario, network, files),
        *_grid(scenario, network),
        *_files(scenario),
        *_fleet(scenario, files),
        *_market(scenario, files),
    ):
        for key in (f"{section}.{key}" for key in keys):
            if key not in problems and is_set(values, key):
                problems[key] = f"{key} would change nothing: {why}."
    if problems:
        raise InputError(*problems.values())


def is_set(values: Tree, key: str) -> bool:
    """Whether it is away from its default. A result's scenario spells out every default."""
    value, default = value_at(values, key), value_at(_defaults(), key)
    return value is not None and (default is None or value != default)


@cache
def _defaults() -> Tree:
    return tree(Scenario(), defaults=True)


def _base_load(scenario: Scenario, network: Network, files: Files) -> Iterator[Unused]:
    base = scenario.base_load
    # A share that is set to 0 is one end of a sweep.
    if not (heat_pumps := "heat_pump_share" in base.model_fields_set):
        why = "no home has a heat pump. Remove it, or set base_load.heat_pump_share"
        yield "base_load", ["home_heat_kwh"], why
    if not network.homes.any():
        yield "base_load", ["heat_pump_share"], "the network has no homes. Remove it"
    if not follows_base_load(network, files):
        used = {"growth", "node_variation", "diversity", "heat_pump_share", "home_heat_kwh"}
        if heat_pumps:
            used |= {"start", "weather", "temperature_offset", *Source.model_fields}
        if scenario.grid.solar.profile:
            used |= {"start", "timezone"}
        why = "no load of the network is a home's. Remove it, or change grid.non_residential"
        if network.consumers.profiles:
            why = "the loads follow their own profiles. Remove it, or set grid.own_profiles = false"
        yield "base_load", (key for key in BaseLoadSection.model_fields if key not in used), why
    if files.load is None:
        keys = ("clean", "country", *["scale"] * (base.scale == "measured"))
        yield "base_load", keys, "the load is synthetic. Remove it, or give base_load.file"
    if in_parts(files) and base.scale == "rated":
        yield "base_load", ["scale"], "buses and meters are always taken as measured. Remove it"
    if files.metered:
        yield "base_load", ["clean"], "the sum of meters is never cleaned. Remove it"
    if base.scale == "measured":
        yield "base_load", ["peak"], 'base_load.scale is "measured". Remove one of the two'
    if base.model == "measured":
        keys = "preset", "saved_model", "country"
        yield "base_load", keys, 'base_load.model is "measured". Remove one of the two'


def _grid(scenario: Scenario, network: Network) -> Iterator[Unused]:
    consumers, solar = network.consumers, scenario.grid.solar
    # Stored results of format 1 have HOME_KW in their scenario, whether it was set or not.
    if not consumers.homes_estimated and scenario.grid.home_kw != HOME_KW:
        yield "grid", ["home_kw"], "a column of the network counts its homes. Remove it"
    if not consumers.loads.follows(NON_RESIDENTIAL):
        keys: tuple[str, ...] = "non_residential_workday", "non_residential_weekend"
        yield "grid", keys, "no load follows it. Remove it, or name some in grid.non_residential"
    generators = consumers.generation.follows(GENERATION)
    if not generators:
        why = "the network has no generator that lacks a profile. Remove it"
        yield "grid.solar", ["generators"], why
    # A share that is set to 0 is one end of a sweep.
    if "share" not in solar.model_fields_set:
        keys = (
            "peak_kw",
            *["profile"] * (not generators),
            *["performance_ratio"] * (not solar.generators),
        )
        yield "grid.solar", keys, "no home has panels. Remove it, or set grid.solar.share"
    if solar.profile:
        yield "grid.solar", ["performance_ratio"], "grid.solar.profile gives the output. Remove it"


def _files(scenario: Scenario) -> Iterator[Unused]:
    for section in ("base_load", "fleet", "market"):
        given = getattr(scenario, section)
        tables = (getattr(given, key, None) for key in ("file", "meters", "weather"))
        if all(table is None for table in tables) and (
            given.forecast is None or is_object(given.forecast)
        ):
            solar_zone = section == "base_load" and scenario.grid.solar.profile
            keys = [key for key in Source.model_fields if not (solar_zone and key == "timezone")]
            yield section, keys, f"there is no file to read. Remove it, or give {section}.file"


def _fleet(scenario: Scenario, files: Files) -> Iterator[Unused]:
    groups = scenario.fleet.resolved_groups()
    if files.trips:
        yield "fleet.model", ["synthetic"], "the trips are those of fleet.file. Remove it"
        if "distance_km" not in files.trips.table and not any(g.fuel_l_per_100km for g in groups):
            yield "fleet", ["kwh_per_km"], "fleet.file gives energy, not distance. Remove it"
    if not any(station.public for station in scenario.stations):
        yield "fleet", ["low_soc"], "there is no hub or swap station. Remove it, or add one"
    # A discharge_kw that is set to 0 is one end of a sweep.
    if not any(
        "discharge_kw" in g.model_fields_set
        for g in (scenario.fleet, *scenario.fleet.groups, *scenario.stations)
    ):
        why = "no vehicle exports. Remove it, or set fleet.discharge_kw"
        yield "fleet", ["discharge_floor_soc"], why
        yield "tariff", ["export_per_kwh"], why
    if not any(group.product == "managed" for group in groups):
        yield "fleet", ["discharge_kw"], "only managed vehicles export. Remove it"


def _market(scenario: Scenario, files: Files) -> Iterator[Unused]:
    if scenario.market.settlement == "single-price":
        yield "market", ["unused_penalty"], "single-price settlement has no penalty. Remove it"
    if files.prices is None or "carbon" not in files.prices.table:
        why = "the prices have no carbon intensity. Remove it, or give market.file a column of it"
        yield "market", ["carbon_price"], why
