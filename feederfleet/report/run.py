"""The report of one run."""

import pandas as pd

from feederfleet.report import charging, feeder, maps
from feederfleet.report.content import Block, Report, Section, Tile
from feederfleet.report.diagram import read_diagram
from feederfleet.report.envelope import Envelope
from feederfleet.report.quantities import Summary, quantity, subject, tile
from feederfleet.sim.result import StoredRun
from feederfleet.sim.tables import table_path


def compose(result: StoredRun) -> Report:
    summary = result.summary
    diagram = read_diagram(result.path("network.json"))
    envelope = Envelope.of(result, diagram)
    end = result.feeder["time"].iloc[-1] + pd.Timedelta(minutes=summary["step_minutes"])
    limits: list[Block] = [feeder.limits(result.feeder, envelope, summary)]
    if len(result.violations):
        limits.append(feeder.violations(result.violations))
    limits += [feeder.effect(summary), feeder.standards(summary)]
    places = [
        maps.network_map(diagram, envelope),
        *maps.heat_maps(envelope, end, summary["timezone"]),
    ]
    sections = [
        Section("Demand", [feeder.demand(result.feeder, summary)]),
        Section("Network", places),
        Section("Limits", limits),
        *(_fleet(result) if summary["vehicles"] else ()),
    ]
    alarm = summary["violation_steps"] > 0
    return Report("Charging study", subject(summary), _tiles(summary, envelope), sections, alarm)


def _fleet(result: StoredRun) -> list[Section]:
    summary = result.summary
    drivers: list[Block] = []
    if summary["departures"] and (sessions := table_path(result.path(), "sessions")):
        drivers.append(charging.departures(sessions, summary))
    if len(result.traces):
        drivers.append(charging.vehicle(result.traces, summary))
    if len(result.groups) > 1:
        drivers.append(charging.groups(result.groups, summary))
    market = [charging.market(result.market, summary), charging.bill(summary)]
    return [Section("Market", market), Section("Drivers", drivers)]


def _tiles(summary: Summary, envelope: Envelope) -> list[Tile]:
    def text(key: str, prefix: str = "") -> str:
        shown = quantity(key, summary)
        return f"{shown.text(summary[prefix + key])} {shown.unit}".replace(" %", "%")

    loading, low, high = (summary[key] for key in ("max_loading_percent", "min_vm_pu", "max_vm_pu"))
    rating = "no rating" if loading is None else f"highest loading {text('max_loading_percent')}"
    tiles = [
        tile(
            "violation_steps", summary, f"of {summary['steps']:,}", summary["violation_steps"] > 0
        ),
        tile("peak_kw", summary, f"{text('peak_kw', 'base_')} with no vehicles"),
        tile("max_current_a", summary, rating, (loading or 0) > 100),
        tile("min_vm_pu", summary, f"limit {envelope.low_pu:g} pu", (low or 1) < envelope.low_pu),
    ]
    if (high or 1) > envelope.high_pu + 1e-9:
        tiles.append(tile("max_vm_pu", summary, f"limit {envelope.high_pu:g} pu", True))
    if "max_unbalance_percent" in summary:
        tiles.append(tile("max_unbalance_percent", summary, "at the worst bus"))
    if "hot_spot_c" in summary:
        tiles.append(tile("hot_spot_c", summary, f"{text('hot_spot_c', 'base_')} with no vehicles"))
    if summary["vehicles"]:
        short = f"at {summary['short_departures']:,} of {summary['departures']:,} departures"
        tiles.append(tile("shortfall_kwh", summary, short))
        tiles.append(tile("cost_per_kwh", summary, f"for {text('ev_energy_kwh')}"))
    return tiles
