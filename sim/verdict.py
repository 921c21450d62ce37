"""A run's answer in words: the limits, the drivers and the cost."""

from typing import Any

import pandas as pd

from feederfleet.common.wording import called, capitalised, counted, moment, money_unit
from feederfleet.sim.premises import network_caveats, source_too_high

_MOST_STATIONS = 5
_CAUSES = {
    "short_stay": "the stay was too short",
    "earlier_stay": "an earlier stay had left the battery low",
    "early_departure": "the driver left before the strategy had charged",
    "full_grid": "charging was curtailed",
}


def verdict(summary: dict[str, Any], violations: pd.DataFrame) -> list[str]:
    return [
        *_with_service(_limits(summary, violations), summary),
        *_closest(summary, set(violations["kind"])),
        *_extremes(summary),
        *_drivers(summary),
        *_stations(summary),
        *_cost(summary),
        *caveats(summary),
    ]


def caveats(summary: dict[str, Any]) -> list[str]:
    """What the reader of any result must be told."""
    sentences = [*network_caveats(summary), *summary.get("errors", ())]
    if summary["kind"] != "run" and (stations := summary.get("station_names")):
        sentences.append(
            f"The load of {counted(len(stations), 'station')}, and drivers left unserved there, "
            "count with the vehicles', even in a fleet of none."
        )
    if summary["format"] < 2:
        sentences.append(
            "This result is from release 0.1.0, which didn't count drivers who left short, or rank "
            "costs like for like. Run its scenario.toml again."
        )
    if inputs := summary["synthetic"]:
        sentences.append(f"Synthetic inputs, not measured ones: {', '.join(inputs)}.")
    return sentences


def _with_service(limits: list[str], summary: dict[str, Any]) -> list[str]:
    """Drivers who weren't served come first, since limits are easily kept by not charging."""
    if not summary["service_failed"]:
        return limits
    failure = (
        f"The run fails its drivers: under {summary['strategy']}, "
        f"{100 * summary['service_level']:.1f}% of the departures that uncontrolled charging "
        f"serves had their minimum charge, and {100 * summary['required_service_level']:g}% must."
    )
    for station in summary["stations"].values():
        if station["failed"] and station["service_level"] == summary["service_level"]:
            failure = (
                f"The run fails its drivers: {station['station']} served "
                f"{100 * station['service_level']:.1f}% of those who came, and must serve "
                f"{100 * summary['required_service_level']:g}%."
            )
    after = bool(summary["base_violation_steps"])  # A network that fails alone is the first news.
    return [*limits[:after], failure, *limits[after:]]


def _limits(summary: dict[str, Any], violations: pd.DataFrame) -> list[str]:
    fleet = f"{counted(summary['vehicles'], 'vehicle')} ({summary['strategy']})"
    if stations := summary["stations"]:
        fleet += f" and {counted(len(stations), 'station')}"
    steps = f"of {summary['steps']:,} steps"
    if not summary["violation_steps"] and not summary["base_violation_steps"]:
        return [f"The limits held at all {summary['steps']:,} steps with {fleet}."]
    sentences = []
    by_base = violations[violations["cause"] == "base"]
    by_vehicles = violations[(violations["cause"] == "vehicles") | violations["worsened"]]
    if summary["base_violation_steps"]:
        sentences.append(
            f"The network is outside its limits with no vehicles, in "
            f"{summary['base_violation_steps']:,} {steps}."
        )
        if (by_base["kind"] == "overvoltage").any():
            sentences[0] += source_too_high(summary)
        if not summary["vehicle_violation_steps"]:
            if (summary["vehicles"] or stations) and not summary["unsolved_steps"]:
                left = summary["violation_steps"]
                sentences.append(f"With {fleet} it is in {left:,}, and none gets worse.")
            return sentences + _where(by_base)
        broke = "breaks a limit or makes it worse"
    else:
        broke = "breaks the limits"
    sentences.append(f"Charging {fleet} {broke} in {summary['vehicle_violation_steps']:,} {steps}.")
    if not summary["grid_failed"]:
        sentences.append(f"That is within what the criterion {summary['criterion']} allows.")
    return sentences + _where(by_vehicles)


def _where(violations: pd.DataFrame) -> list[str]:
    sentences = []
    for kind, spells in violations.groupby("kind", sort=False):
        first = f"first on {spells['start'].min():%a %d %b %Y at %H:%M}"
        if kind == "no solution":
            hours = spells["duration_h"].sum()
            sentences.append(f"The power flow has no solution for {hours:g} h, {first}.")
            continue
        worst = spells.loc[(spells["worst"] / spells["limit"] - 1).abs().idxmax()]
        digits, unit = 3 if worst["unit"] == "pu" else 1, f" {worst['unit']}".replace(" %", "%")
        elements = spells.drop_duplicates("element")
        places = ", ".join(map(called, elements["element"][:3], elements["name"][:3]))
        places += f" and {len(elements) - 3} more" * (len(elements) > 3)
        sentences.append(
            f"{str(kind).capitalize()} at {places}, {first}. The worst is "
            f"{called(worst['element'], worst['name'])}: "
            f"{worst['worst']:,.{digits}f}{unit} against "
            f"{worst['limit']:.4g}{unit}, in a spell of {worst['duration_h']:.3g} h from "
            f"{worst['start']:%a %d %b %H:%M}."
        )
    return sentences


def _closest(summary: dict[str, Any], broken: set[str]) -> list[str]:
    """For each kind of limit that held, the element that came closest to it."""
    sentences = []
    if (branch := summary["closest_branch"]) and "overload" not in broken:
        limit = f", where {branch['limit_percent']:.4g}% is allowed"
        digits = int(branch["limit_percent"] - branch["loading_percent"] < 1)
        sentences.append(
            f"{capitalised(called(branch['element'], branch['name']))} came closest to overload: "
            f"{branch['loading_percent']:.{digits}f}% of its rating"
            f"{limit * (branch['limit_percent'] < 100)}, on {moment(branch['time'])}."
        )
    if (bus := summary["lowest_bus"]) and "undervoltage" not in broken:
        limit = f" against a limit of {bus['limit_pu']:.4g}" if bus["limit_pu"] else ""
        sentences.append(
            f"{capitalised(called(bus['element'], bus['name']))} had the lowest voltage: "
            f"{bus['vm_pu']:.3f} pu{limit}, on {moment(bus['time'])}."
        )
    return sentences


def _extremes(summary: dict[str, Any]) -> list[str]:
    text = (
        f"Demand peaks at {summary['peak_kw']:,.0f} kW "
        f"({summary['base_peak_kw']:,.0f} kW without vehicles)"
    )
    if summary["min_vm_pu"] is not None:
        text += (
            f", current at {summary['max_current_a']:,.0f} A, and voltage stays between "
            f"{summary['min_vm_pu']:.3f} and {summary['max_vm_pu']:.3f} pu"
        )
    sentences = [text + "."]
    if unrated := summary["unrated_lines"]:
        sentences.append(
            f"Not checked for overload, having no real rating: {counted(unrated, 'line')}."
        )
    if summary.get("hot_spot_c") is not None:
        sentences.append(
            f"The hottest transformer reaches {summary['hot_spot_c']:.0f} °C, and the one that "
            f"ages most loses {summary['loss_of_life_h']:.3g} h of life."
        )
    return sentences


def _drivers(summary: dict[str, Any]) -> list[str]:
    departures, short = summary["departures"], summary["short_departures"]
    sentences = []
    if short:
        parts = ((summary[f"shortfall_{cause}_kwh"] or 0, why) for cause, why in _CAUSES.items())
        causes = ", ".join(f"{kwh:,.1f} kWh because {why}" for kwh, why in parts if kwh > 1e-6)
        sentences.append(
            f"{short:,} of {departures:,} departures were short of their minimum: {causes}."
        )
    elif departures:
        sentences.append(
            f"Drivers had their minimum charge at all {counted(departures, 'departure')}."
        )
    if summary["charged_elsewhere_kwh"] > 0.05:
        sentences.append(
            f"Trips took {summary['charged_elsewhere_kwh']:,.1f} kWh from other chargers."
        )
    if summary["fuel_l"] > 0.05:
        sentences.append(f"Hybrids burned {summary['fuel_l']:,.1f} litres of fuel.")
    if fallback := summary["fallback_steps"]:
        sentences.append(
            f"A solve failed at {counted(fallback, 'step')}, so charging went by urgency."
        )
    return sentences


def _stations(summary: dict[str, Any]) -> list[str]:
    """The few that serve their drivers worst."""
    rows, sentences = list(summary["stations"].values()), []
    if len(rows) > _MOST_STATIONS:
        rows.sort(key=lambda row: (row["service_level"], -row["mean_wait_minutes"]))
    for row in rows[:_MOST_STATIONS]:
        if not row["arrivals"]:
            sentences.append(f"Nobody came to {row['station']}.")
            continue
        text = (
            f"At {row['station']}, {row['left_unserved']:,} of "
            f"{counted(row['arrivals'], 'driver')} left unserved. The mean wait was "
            f"{row['mean_wait_minutes']:,.1f} minutes, and the peak {row['peak_kw']:,.0f} kW."
        )
        if row["curtailed_hours"]:
            text += (
                f" It was curtailed for {row['curtailed_hours']:,.4g} h, which added "
                f"{row['curtailment_minutes']:z,.1f} minutes to a visit, and "
                f"{row['curtailment_unserved']:,} to the unserved."
            )
        sentences.append(text)
    if more := len(rows[_MOST_STATIONS:]):
        sentences.append(f"The table of stations has {more:,} more.")
    return sentences


def _cost(summary: dict[str, Any]) -> list[str]:
    if summary["cost_per_kwh"] is None and not summary["exported_kwh"]:
        return ["Vehicles took no energy."]
    currency = f" {money_unit(summary['currency'])}"

    def money(key: str) -> str:
        return f"{summary[key]:,.2f}{currency}"

    took = f"Vehicles took {summary['ev_energy_kwh']:,.0f} kWh"
    if exported_kwh := summary["exported_kwh"]:
        took += f" and exported {exported_kwh:,.0f} kWh, for a net bill of {money('energy_cost')}."
    else:
        took += f" for {money('energy_cost')}, or {summary['cost_per_kwh']:.4f}{currency} a kWh."
    if summary["uncharged_cost"] >= 0.005:
        took += f" Batteries that left less than full add {money('uncharged_cost')} in penalties."
    sentences = [took]
    if summary["schedule_cost"] is None:
        return sentences
    if summary["tariff_cost"]:
        sentences.append(f"The network's tariff adds {money('tariff_cost')}.")
    if summary["wear_cost"]:
        sentences.append(
            f"Batteries lost {summary['capacity_lost_percent']:.2g}% of their capacity to age, "
            f"driving and any export, which adds {money('wear_cost')}. Compare only runs with the "
            "same fleet.battery_price_per_kwh."
        )
    imbalance = summary["imbalance_cost"]
    cause = "Bidding" if summary["bid_kwh"] else "Buying in real time"
    added = {"tariff_cost": "the tariff", "wear_cost": "wear", "uncharged_cost": "penalties"}
    parts = ", ".join(what for key, what in added.items() if abs(summary[key]) >= 0.005)
    sentences.append(
        f"To compare with other runs: at day-ahead prices, with {parts}{' and ' * bool(parts)}the "
        f"change in stored energy, the schedule costs {money('schedule_cost')}. {cause} "
        f"{'added' if imbalance >= 0 else 'saved'} {abs(imbalance):,.2f}{currency}."
    )
    if summary["carbon_kg"] is not None:
        sentences.append(f"The fleet's net energy emitted {summary['carbon_kg']:,.0f} kg of CO2.")
    return sentences
