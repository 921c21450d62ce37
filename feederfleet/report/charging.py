"""The fleet in a run: what it bought, what that cost, and how drivers fared."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.csv import ConvertOptions

from feederfleet.agents.vehicles.stations.settings import PUBLIC_KINDS
from feederfleet.common.wording import counted, money_unit
from feederfleet.report import plot
from feederfleet.report.content import Chart, Column, Listing
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import Quantity, Summary, columns, nonzero, quantity, words
from feederfleet.report.series import thinned, thinning_note, wall_clock

_BIN_PERCENT = 2.5
_CHARGING = Pen(plot.BLUE, width=0.8)


def market(table: pd.DataFrame, end: pd.Timestamp, summary: Summary) -> Chart:
    shown = thinned(table, ["bid_kwh", "used_kwh", "day_ahead_price", "real_time_price"])
    note = thinning_note(table, shown)
    # Without a point at its end, the last interval would have no width.
    shown = pd.concat([shown, shown[-1:].assign(time=end)])
    time = wall_clock(shown["time"])
    energy = [plot.area("Used", time, shown["used_kwh"], _CHARGING, "tozeroy", steps=True)]
    if summary["bid_kwh"]:
        energy.append(plot.line("Bid", time, shown["bid_kwh"], Pen(plot.INK), steps=True))
    prices = [
        plot.line("Real-time price", time, shown["real_time_price"], Pen(plot.ORANGE), steps=True),
        plot.line("Day-ahead price", time, shown["day_ahead_price"], Pen(plot.GREEN), steps=True),
    ]
    figure = plot.panels(
        plot.time_axis(summary["timezone"]),
        (plot.axis("Energy (kWh)", 1), energy),
        (plot.axis(f"{money_unit(summary['currency'])} per MWh", 2), prices),
    )
    title, caption = "Bid against use, with prices", "Energy in each market interval."
    caption += " Below zero, the fleet exports." * bool(summary["exported_kwh"])
    if not summary["bid_kwh"]:
        title = "Energy used, with prices"
        caption += " Nothing was bid, so all of it is settled at the real-time price."
    return Chart("market", title, caption + note, figure)


def bill(summary: Summary) -> Listing:
    net_kwh = summary["ev_energy_kwh"] - (summary["exported_kwh"] or 0)
    rows = {
        "Bid, at the day-ahead price": (summary["bid_kwh"], summary["day_ahead_cost"]),
        "Deviations, at the real-time price": (None, summary["real_time_cost"]),
        "Bid but unused, and any penalty": (summary["unused_kwh"], summary["unused_cost"]),
        "Net energy, in all": (net_kwh, summary["energy_cost"]),
    }
    caption = f"Use went beyond the bid by {summary['extra_kwh']:,.0f} kWh."
    if not (summary["bid_kwh"] or summary["unused_kwh"]):
        rows = {"Net energy, at the real-time price": (net_kwh, summary["energy_cost"])}
        caption = "Nothing was bought a day ahead."
    if summary["exported_kwh"]:
        caption += (
            f" Vehicles drew {summary['ev_energy_kwh']:,.0f} kWh and exported "
            f"{summary['exported_kwh']:,.0f} kWh. Sales count below zero."
        )
    return Listing("bill", "The bill", caption, _items(rows, summary), half=True)


def cost_parts(summary: Summary) -> Listing:
    rows: dict[str, tuple[float | None, float | None]] = {
        "Net energy, at day-ahead prices": (None, summary["spot_cost"]),
        "Network tariff": (None, summary["tariff_cost"] or None),
        "Battery wear": (None, summary["wear_cost"] or None),
        "Uncharged at departure, at its penalty": (
            summary["uncharged_kwh"],
            summary["uncharged_cost"],
        ),
    }
    caption = ""
    if summary["schedule_cost"] is not None:
        rest = summary["schedule_cost"] - sum(cost or 0 for _, cost in rows.values())
        rows |= {
            "Energy from elsewhere, less the gain in stored energy": (None, rest),
            "Schedule": (None, summary["schedule_cost"]),
            "Imbalance: what bidding, or not bidding, added": (None, summary["imbalance_cost"]),
            "Schedule and imbalance, in all": (None, summary["total_cost"]),
        }
    if (lost := summary["capacity_lost_percent"]) is not None:
        caption = f"Batteries lost {lost:.2g}% of their capacity"
        caption += "." if summary["wear_cost"] else ", on which the scenario puts no price."
    known = {item: row for item, row in rows.items() if row[1] is not None}
    return Listing("cost-parts", "The cost's parts", caption, _items(known, summary), half=True)


def _items(rows: Mapping[str, tuple[float | None, float | None]], summary: Summary) -> list[Column]:
    energy_kwh, cost = zip(*rows.values(), strict=True)
    return [
        words("Item", rows),
        Quantity("Energy", "kWh").column(energy_kwh),
        Quantity("Cost", quantity("energy_cost", summary).unit, 2).column(cost),
    ]


def departures(sessions: Path, summary: Summary) -> Chart:
    left = ds.field("plug_out").is_valid()
    if on_the_way := [n for n, row in summary["stations"].items() if row["kind"] in PUBLIC_KINDS]:
        escaped = [*on_the_way, *(f"'{name}" for name in on_the_way)]  # as CSV may hold them
        left &= ~ds.field("station").isin(escaped)
    stays = _stays(sessions, ["soc_in", "soc_out", "shortfall_kwh"], left)
    short = stays["shortfall_kwh"] > 0
    edges = np.arange(0, 100 + _BIN_PERCENT, _BIN_PERCENT)

    def counts(soc: pd.Series) -> np.ndarray:
        # A charge that is at the minimum but for rounding belongs in the bar above it.
        return np.histogram(np.clip(100 * soc + 1e-6, 0, 100), edges)[0]

    middles = edges[1:] - _BIN_PERCENT / 2
    traces = [
        plot.bars(name, middles, counts(stays["soc_out"][rows]), colour)
        for name, rows, colour in (
            ("Left with enough", ~short, plot.BLUE),
            ("Left short", short, plot.ALARM),
        )
        if rows.any()
    ]
    arrived = plot.line("At plug-in", middles, counts(stays["soc_in"]), Pen(plot.GREY))
    arrived["line"]["shape"] = "hvh"
    traces.append(arrived)
    figure = plot.figure(
        traces,
        plot.axis("Charge (% of the battery)", range=[0, 101], showgrid=False),
        plot.axis("Stays", 0),
        280,
        barmode="stack",
        bargap=0.08,
        shapes=[plot.limit("Minimum", 100 * summary["min_soc"], "x", plot.INK)],
    )
    caption = (
        f"{summary['short_departures']:,} of {counted(summary['departures'], 'departure')} were "
        "short. A long trip or a group's own setting can move a driver's minimum."
    )
    return Chart("departures", "Charge at departure", caption, figure)


def vehicle(own: pd.DataFrame, sessions: Path | None, summary: Summary) -> Chart:
    number = own["vehicle"].iloc[0]
    week = own[own["time"] < own["time"].iloc[0] + pd.Timedelta(days=7)]
    week = thinned(week, ["soc", "power_kw"])
    time = wall_clock(week["time"])
    ends = wall_clock(week["time"] + pd.Timedelta(minutes=summary["step_minutes"]))
    upper = [plot.line("Charge", ends, 100 * week["soc"], Pen(plot.INK))]
    if sessions:
        stays = _stays(sessions, ["plug_in", "plug_out"], ds.field("vehicle") == int(number))
        upper.insert(0, _plugged_in(stays, summary["timezone"], ends[-1]))
    power = plot.area("Charging power", time, week["power_kw"], _CHARGING, "tozeroy", steps=True)
    figure = plot.panels(
        plot.time_axis(summary["timezone"]) | {"range": [str(time[0]), str(ends[-1])]},
        (plot.axis("Charge (%)", 1, range=[0, 104]), upper),
        (plot.axis("Power (kW)", 2, rangemode="tozero"), [power]),
        height=360,
        shapes=[plot.limit("Fleet's minimum", 100 * summary["min_soc"], "y", plot.GREY)],
    )
    caption = f"Vehicle {number}. A trip's energy is taken from the battery when it comes home."
    return Chart(
        "vehicle", f"One vehicle's {'week' if summary['days'] >= 7 else 'days'}", caption, figure
    )


def _plugged_in(stays: pd.DataFrame, zone: str, end: np.datetime64) -> plot.Trace:
    """An area that is full height while the vehicle is at its charger."""
    stamps = pd.to_datetime(stays.to_numpy(object).ravel(), utc=True).dropna().tz_convert(zone)
    changes = wall_clock(stamps)
    changes = np.append(changes[changes < end], end)
    level = 104 * (np.arange(len(changes)) % 2 == 0)
    area = plot.area("Plugged in", changes, level, Pen(plot.PALE, width=0), "tozeroy", steps=True)
    return area | {"hoverinfo": "skip"}


def _stays(path: Path, names: list[str], where: ds.Expression) -> pd.DataFrame:
    """Part of the table of sessions, which grows with the fleet and the days."""
    types = dict.fromkeys(names, pa.float64()) | {"station": pa.string()}
    types |= dict.fromkeys(("plug_in", "plug_out"), pa.timestamp("s", "UTC"))
    csv = ds.CsvFileFormat(convert_options=ConvertOptions(column_types=types))
    dataset = ds.dataset(path, format=csv if path.suffix == ".csv" else "parquet")
    return dataset.to_table(names, where).to_pandas()


def groups(table: pd.DataFrame, summary: Summary) -> Listing:
    keys = ["vehicles", "ev_energy_kwh", "peak_kw", "shortfall_kwh", "uncharged_kwh", "energy_cost"]
    keys += nonzero(table, ["exported_kwh", "wear_cost", "premium_cost"])
    names = [words("Group", table["group"]), words("Product", table["product"])]
    caption = "Each pays for its net energy at day-ahead prices, and its share of the imbalance."
    return Listing("groups", "Groups of drivers", caption, names + columns(table, keys, summary))
