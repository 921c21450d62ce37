"""The report of one run."""

import pandas as pd

from feederfleet.common.wording import called, moment
from feederfleet.report import charging, feeder, maps, stations
from feederfleet.report.content import Block, Report, Section, Tile
from feederfleet.report.diagram import read_diagram
from feederfleet.report.envelope import Envelope
from feederfleet.report.quantities import Summary, has_charging, quantity, subject, tile
from feederfleet.sim.premises import unsupplied
from feederfleet.sim.result import StoredRun
from feederfleet.sim.tables import table_path


def compose(result: StoredRun) -> Report:
    summary = result.summary
    diagram = read_diagram(result.path())
    envelope = Envelope.of(result, diagram)
    end = result.feeder["time"].iloc[-1] + pd.Timedelta(minutes=summary["step_minutes"])
    limits: list[Block] = [feeder.limits(result.feeder, envelope, summary)]
    if len(result.violations):
        limits.append(feeder.violations(result.violations))
    limits += [feeder.effect(summary), feeder.standards(summary)]
    places = [maps.network_map(diagram, envelope, set(result.violations["element"]))]
    if summary["unsolved_steps"] < summary["steps"]:
        places += maps.heat_maps(envelope, diagram.names, end, summary["timezone"])
    sections = [
        Section("Demand", feeder.demand(result.feeder, summary)),
        Section("Network", places),
        Section("Limits", limits),
    ]
    if summary["stations"]:
        blocks = stations.blocks(result.stations, result.station_steps, diagram.names, summary)
        sections.append(Section("Stations", blocks))
    if has_charging(summary):
        sections += _fleet(result, end)
    alarm = summary["violation_steps"] > 0 or summary["failed"] or bool(unsupplied(summary))
    return Report(
        "Charging study",
        subject(summary),
        _tiles(summary, envelope, set(result.violations["kind"])),
        sections,
        alarm,
    )


def _fleet(result: StoredRun, end: pd.Timestamp) -> list[Section]:
    summary = result.summary
    drivers: list[Block] = []
    sessions = table_path(result.path(), "sessions")
    if sessions and summary["departures"]:
        drivers.append(charging.departures(sessions, summary))
    traces = result.traces
    if len(active := traces["vehicle"][traces["power_kw"] != 0]):
        own = traces[traces["vehicle"] == active.min()]
        drivers.append(charging.vehicle(own, sessions, summary))
    if len(result.groups) > 1:
        drivers.append(charging.groups(result.groups, summary))
    market: list[Block] = [charging.bill(summary), charging.cost_parts(summary)]
    if result.market[["bid_kwh", "used_kwh"]].any(axis=None):
        market.insert(0, charging.market(result.market, end, summary))
    return [Section("Market", market), Section("Drivers", drivers)]


def _place(extreme: Summary) -> str:
    name = called(extreme["element"], extreme["name"])
    return f"{name}, {moment(extreme['time'])}"


def _strain(summary: Summary, overloaded: bool) -> Tile:
    if summary["max_loading_percent"] is None:
        return tile("max_current_a", summary, "no line has a rating")
    if not (branch := summary["closest_branch"]):
        return tile("max_loading_percent", summary, "of the rating", overloaded)
    remark, percent = _place(branch), branch["loading_percent"]
    if branch["current_a"] is not None:
        remark += f"; {branch['current_a']:,.0f} A"
    limit_percent = branch["limit_percent"]
    # Rounded to its limit, a loading wouldn't show on which side of it it lies.
    value = f"{percent:,.{int(round(percent) == round(limit_percent))}f}"
    if limit_percent == 100:
        return Tile("max_loading_percent", "Highest loading", value, "%", remark, overloaded)
    unit = f"%, limit {limit_percent:.4g}%"
    return Tile("closest_branch", "Tightest loading", value, unit, remark, overloaded)


def _tiles(summary: Summary, envelope: Envelope, broken: set[str]) -> list[Tile]:
    def text(key: str, prefix: str = "") -> str:
        shown = quantity(key, summary)
        return f"{shown.text(summary[prefix + key])} {shown.unit}".replace(" %", "%")

    lowest = f"limit {envelope.low_pu:g} pu"
    if bus := summary["lowest_bus"]:
        lowest = _place(bus) + (f"; limit {bus['limit_pu']:.4g} pu" if bus["limit_pu"] else "")
    steps = f"of {summary['steps']:,} steps of {summary['step_minutes']} minutes"
    tiles = [
        tile("violation_steps", summary, steps, bool(broken)),
        tile("peak_kw", summary, f"{text('peak_kw', 'base_')} with no vehicles"),
        _strain(summary, "overload" in broken),
        tile("min_vm_pu", summary, lowest, "undervoltage" in broken),
    ]
    if unsolved := summary["unsolved_steps"]:
        remark = "left out of the extremes"
        tiles.insert(
            1, Tile("unsolved_steps", "Steps with no solution", f"{unsolved:,}", "", remark, True)
        )
    if "overvoltage" in broken:
        tiles.append(tile("max_vm_pu", summary, f"limit {envelope.high_pu:g} pu", True))
    if "max_unbalance_percent" in summary:
        tiles.append(
            tile("max_unbalance_percent", summary, "at the worst bus", "unbalance" in broken)
        )
    if "hot_spot_c" in summary:
        tiles.append(tile("hot_spot_c", summary, f"{text('hot_spot_c', 'base_')} with no vehicles"))
    stations_fail = any(station["failed"] for station in summary["stations"].values())
    if summary["stations"]:
        came = f"of {summary['station_arrivals']:,} at stations"
        tiles.append(tile("left_unserved", summary, came, stations_fail))
    if summary["vehicles"]:
        short = f"at {summary['short_departures']:,} of {summary['departures']:,} departures"
        homes_fail = bool(summary["service_failed"]) and not stations_fail
        tiles.append(tile("shortfall_kwh", summary, short, homes_fail))
    if has_charging(summary):
        if summary["exported_kwh"]:
            tiles.append(tile("exported_kwh", summary, f"of {text('ev_energy_kwh')} charged"))
        else:
            tiles.append(tile("cost_per_kwh", summary, f"for {text('ev_energy_kwh')}"))
    return tiles
