"""The report of a headroom study: where there is room, and what is strained."""

import numpy as np
import pandas as pd

from feederfleet.report import maps, plot
from feederfleet.report.content import Block, Chart, Column, Listing, Report, Section, Tile
from feederfleet.report.diagram import Diagram, read_diagram
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import MISSING, Quantity, percent, subject, words
from feederfleet.studies.headroom.result import StoredHeadroom

_FIRM, _FLEXIBLE = Quantity("At all times", "kW", 1), Quantity("95% of the time", "kW", 1)


def compose(result: StoredHeadroom) -> Report:
    summary, assets = result.summary, result.assets
    buses = result.headroom[np.isfinite(result.headroom["firm_kw"])]
    buses = buses.sort_values(["firm_kw", "flexible_kw"])
    diagram = read_diagram(result.path())
    room: list[Block] = [
        _map(diagram, result.headroom, assets),
        _durations(result, buses),
        _buses(buses),
    ]
    sections = [
        Section("Where there is room", room),
        Section("Lines and transformers", [_assets(assets, summary["confidence"])]),
    ]
    requests = summary["requests"]
    alarm = not all(each["fits"] for each in requests) if requests else not buses["firm_kw"].all()
    return Report("Room for new load", subject(summary), _tiles(buses, assets), sections, alarm)


def _tiles(buses: pd.DataFrame, assets: pd.DataFrame) -> list[Tile]:
    tiles = [
        Tile(
            "firm_kw",
            label,
            _FIRM.text(row["firm_kw"]),
            "kW",
            f"{row['name']}; {_FIRM.text(row['flexible_kw'])} kW if flexible",
            not row["firm_kw"],
        )
        for label, at in (("Least room", 0), ("Median room", len(buses) // 2), ("Most room", -1))
        for row in [buses.iloc[at]]
    ]
    if assets["max_loading_percent"].notna().any():
        row = assets.loc[assets["max_loading_percent"].idxmax()]
        value, alarm = f"{row['max_loading_percent']:.0f}", bool(row["overload_chance"])
        tiles.append(Tile("max_loading_percent", "Highest loading", value, "%", row["name"], alarm))
    return tiles


def _map(diagram: Diagram, buses: pd.DataFrame, assets: pd.DataFrame) -> Chart:
    rows = buses.set_index("bus").reindex(list(diagram.places))
    firm_kw = rows["firm_kw"].replace(np.inf, np.nan)
    texts = [
        f"{plot.label(row.name)}<br>"
        + (
            f"{row.firm_kw:,.1f} kW at all times, {row.flexible_kw:,.1f} kW if flexible<br>"
            f"{plot.label(row.limit_kind)}: {plot.label(row.limit_name)}"
            if np.isfinite(row.firm_kw)
            else "Source"
        )
        for row in rows.itertuples()
    ]
    marker = {
        "color": plot.numbers(firm_kw),
        "colorscale": [[0, plot.ALARM], [0.02, plot.ORANGE], [0.4, "#f3efd2"], [1, plot.GREEN]],
        "cmin": 0,
        # A few buses beside the source would take the whole scale.
        "cmax": max(float(firm_kw.quantile(0.95)), 1),
        "colorbar": plot.colour_bar("Room at all times (kW)"),
        "symbol": ["diamond" if kw == 0 else "circle" for kw in firm_kw],
    }
    loading = assets.set_index("element")["max_loading_percent"].dropna().to_dict()
    caption = (
        "A bus's colour is the load that it alone could add, and a diamond has no room. Branches "
        "show their highest loading without it."
    )
    limits = assets.set_index("element")["limit_percent"].dropna().to_dict()
    points = {"hovertext": texts, "hoverinfo": "text", "marker": marker}
    return maps.bus_map("map", "Room at each bus", caption, diagram, loading, points, limits)


def _durations(result: StoredHeadroom, buses: pd.DataFrame) -> Chart:
    requests = result.summary["requests"][:5]
    shown = [each["bus"] for each in requests] or buses["bus"].iloc[[0, len(buses) // 2, -1]]
    names, curves = buses.set_index("bus")["name"], result.durations.groupby("bus")
    traces, shapes = [], []
    for number, bus in enumerate(dict.fromkeys(shown)):
        curve, pen = curves.get_group(bus), Pen.nth(number)
        traces.append(plot.line(names[bus], 100 * curve["share"], curve["spare_kw"], pen))
        asked = (each["kw"] for each in requests if each["bus"] == bus)
        shapes += [plot.limit(f"{kw:,g} kW asked for", kw, colour=pen.colour) for kw in asked]
    x, y = plot.axis("Share of the time curtailed (%)", 1), plot.axis("New load (kW)", 1)
    figure = plot.figure(traces, x, y | {"rangemode": "tozero"}, shapes=shapes, showlegend=True)
    caption = "The larger a new load, the more often it would have to be turned down."
    return Chart("durations", "Load against curtailment", caption, figure)


def _buses(buses: pd.DataFrame) -> Listing:
    shown = [
        words("Bus", buses["name"], buses["firm_kw"] == 0),
        Column("Index", [str(bus) for bus in buses["bus"]], numeric=True),
        _FIRM.column(buses["firm_kw"]),
        _FLEXIBLE.column(buses["flexible_kw"]),
        words("Limited by", buses["limit_kind"]),
        words("At", buses["limit_name"]),
        words("When", buses["time"].dt.strftime("%a %H:%M")),
    ]
    caption = "The least room first. Each figure is for one new load alone, so never sum them."
    return Listing("buses", "Every bus", caption, shown)


def _assets(assets: pd.DataFrame, confidence: float) -> Listing:
    assets = assets.sort_values(["overload_chance", "max_loading_percent"], ascending=False)
    intervals = [
        MISSING if np.isnan(low) else f"{100 * low:.0f} to {100 * high:.0f}"
        for low, high in assets[["low", "high"]].to_numpy()
    ]
    shown = [
        words("Name", assets["name"], assets["overload_chance"] > 0),
        words("Element", assets["element"]),
        Quantity("Highest loading", "%").column(assets["max_loading_percent"]),
        Quantity("Limit", "%").column(assets["limit_percent"]),
        Quantity("Chance of overload", "%", scale=100).column(assets["overload_chance"]),
        Column("Interval (%)", intervals, numeric=True),
        Quantity("Overloaded", "h", 1).column(assets["overload_h"]),
        Quantity("Life lost", "h", 1).column(assets["loss_of_life_h"]),
    ]
    caption = (
        f"Without any new load, over the period. The interval has {percent(confidence)} "
        "confidence, and more --seeds narrow it. A transformer that ages normally loses an hour "
        "of life an hour."
    )
    return Listing("assets", "Strain today", caption, shown)
