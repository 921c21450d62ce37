"""Where a run strains the network: its diagram, and its elements against time."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from feederfleet.grid.networks.layout import Link
from feederfleet.report import plot
from feederfleet.report.content import Chart
from feederfleet.report.diagram import Diagram
from feederfleet.report.envelope import Envelope
from feederfleet.report.plot import Pen, Trace
from feederfleet.report.quantities import Quantity, described
from feederfleet.report.series import wall_clock

HEAT_ROWS = 120
_NAMED_ROWS = 24
_FEW_BUSES = 60
_LONGEST_BUS_LABEL, _LONGEST_ROW_LABEL = 7, 18
_UNHOVERED = {"hoverinfo": "skip"}
# The highest loading of each class of branch, in percent. Width repeats what colour says.
_LOADINGS = {
    "Up to 50%": (50, Pen(plot.PALE, width=1.5)),
    "50 to 80%": (80, Pen(plot.SKY, width=2.5)),
    "80 to 100%": (100, Pen(plot.BLUE, width=3.5)),
    "Overloaded": (np.inf, Pen(plot.ALARM, width=5)),
}
_PENS = {name: pen for name, (_, pen) in _LOADINGS.items()} | {
    "Switch": Pen(plot.INK, width=1),
    "No rating": Pen(plot.GREY, width=1),
    "No solution": Pen(plot.GREY, "dash", width=1),
}
_OPEN = Pen(plot.GREY, "dot", width=1)


def network_map(diagram: Diagram, envelope: Envelope, violated: set[str]) -> Chart:
    caption = "Branches show their highest loading and buses their worst voltage."
    if violated & set(envelope.vm_pu.index):
        caption += " A diamond is a bus that breaks a limit."
    loading = envelope.loading_percent.max(axis=1).to_dict()
    voltages, limits = _voltages(diagram, envelope, violated), envelope.limit_percent.to_dict()
    title = "The network at its worst"
    return bus_map("network", title, caption, diagram, loading, voltages, limits)


def bus_map(
    name: str,
    title: str,
    caption: str,
    diagram: Diagram,
    loading: dict[str, float],
    buses: Trace,
    limits: Mapping[str, float],
) -> Chart:
    """Branches by their loading against their `limits`, which are 100% unless given.

    `buses` holds the colours and hover texts of the buses.
    """
    tighter = {element: limit for element, limit in limits.items() if limit < 100}
    caption += " Loading counts from the network's own limit, where it has one." * bool(tighter)

    def drawn(link: Link) -> tuple[str, str]:
        percent, limit = loading.get(link.element), tighter.get(link.element, 100)
        if percent is None:
            return "Switch" if link.element.startswith("switch") else "No rating", ""
        fitting = (name for name, (most, _) in _LOADINGS.items() if percent <= most * limit / 100)
        text = f"{percent:.0f}% of its rating" + f"; its limit is {limit:.4g}%" * (limit < 100)
        return next(fitting, "No solution"), text

    return network_chart(name, title, caption, diagram, drawn, _PENS, buses)


def network_chart(
    name: str,
    title: str,
    caption: str,
    diagram: Diagram,
    drawn: Callable[[Link], tuple[str, str]],
    pens: Mapping[str, Pen],
    buses: Trace,
) -> Chart:
    """`drawn` gives a branch's class among `pens`, and a line for its hover text."""
    texts, prefix = _bus_labels(diagram)
    caption += f' Buses are labelled without "{prefix.strip()}".' * bool(prefix)
    x, y = np.array(list(diagram.places.values()), float).T
    size = float(np.clip(90 / np.sqrt(len(x)), 4, 13))
    source_x, source_y = np.array([diagram.places[bus] for bus in diagram.sources]).T
    traces = [
        *_branches(diagram, drawn, {**pens, "Open": _OPEN}, size),
        plot.points("Source", source_x, source_y, Pen(plot.INK, symbol="square"), size + 6)
        | _UNHOVERED,
        _buses(diagram, buses, texts, size),
    ]
    hidden: dict[str, object] = {"visible": False}
    if diagram.geographic:
        height, y_axis = 560, hidden | {"scaleanchor": "x"}
    else:
        height = int(np.clip(110 + 44 * np.ptp(y), 240, 700))
        y_axis = hidden | {"range": [y.min() - 0.5 - 0.02 * np.ptp(y), 0.7 + 0.02 * np.ptp(y)]}
    margin = {"l": 4, "r": 12, "t": 24, "b": 8}
    caption += " The layout is schematic, not to scale." * (not diagram.geographic)
    figure = plot.figure(traces, hidden, y_axis, height, hovermode="closest", margin=margin)
    return Chart(name, title, caption, figure)


def _branches(
    diagram: Diagram, drawn: Callable[[Link], tuple[str, str]], pens: Mapping[str, Pen], size: float
) -> list[Trace]:
    paths: dict[str, list] = defaultdict(list)
    middles = []
    for link in diagram.links:
        path = _path(diagram, link)
        kind, more = drawn(link)
        paths[kind if link.closed else "Open"] += [*path, (np.nan, np.nan)]
        text = plot.label(described(link.element, diagram.names)) + f"<br>{more}" * bool(more)
        (x0, y0), (x1, y1) = path[-2:]
        # A service transformer may have no length on the map, so its ring shows the alarm too.
        alarm = link.closed and pens[kind].colour == plot.ALARM
        middles.append(
            ((x0 + x1) / 2, (y0 + y1) / 2, text, link.element.startswith("transformer"), alarm)
        )
    traces = [
        plot.line(name, [x for x, _ in paths[name]], [y for _, y in paths[name]], pen) | _UNHOVERED
        for name, pen in pens.items()
        if name in paths
    ]
    table = pd.DataFrame(middles, columns=["x", "y", "text", "transformer", "alarm"])
    for transformer, rows in table.sort_values("alarm", kind="stable").groupby("transformer"):
        colours = [plot.ALARM if alarm else plot.INK for alarm in rows["alarm"]]
        sizes = [size + 3 + 6 * alarm for alarm in rows["alarm"]]
        ring = {
            "color": "white",
            "size": sizes,
            "line": {"color": colours, "width": 2},
            "opacity": 1,
        }
        marker = (
            ring | {"symbol": "circle-dot"} if transformer else {"opacity": 0, "color": "white"}
        )
        traces.append(
            plot.points(
                "Transformer" if transformer else "Line", rows["x"], rows["y"], Pen(plot.INK)
            )
            | {"marker": marker, "showlegend": bool(transformer)}
            | {"hovertext": list(rows["text"]), "hoverinfo": "text"}
        )
    return traces


def _path(diagram: Diagram, link: Link) -> list[tuple[float, float]]:
    """In a schematic, a side branch drops from its bus and then turns right."""
    start, end = sorted([diagram.places[link.start], diagram.places[link.end]])
    if diagram.geographic or not link.closed or end[0] - start[0] != 1 or end[1] >= start[1]:
        return [start, end]
    return [start, (start[0] + 0.3, end[1]), end]


def _bus_labels(diagram: Diagram) -> tuple[list[str], str]:
    """Names where there are any, since an index beside them would mislead; and what they all
    begin with, which is left out. There are none where they would not fit."""
    shown = [bus for bus in diagram.places if bus not in diagram.sources]
    names = {bus: name for bus in shown if (name := diagram.names.get(f"bus {bus}"))}
    beginnings = {name[: name.rfind(" ") + 1] for name in names.values()}
    prefix = beginnings.pop() if len(beginnings) == 1 else ""
    texts = {bus: name.removeprefix(prefix) for bus, name in names.items()}
    texts = texts or {bus: str(bus) for bus in shown}
    if len(shown) > _FEW_BUSES or any(len(text) > _LONGEST_BUS_LABEL for text in texts.values()):
        return [], ""
    return plot.labels(texts.get(bus, "") for bus in diagram.places), prefix


def _buses(diagram: Diagram, own: Trace, texts: list[str], size: float) -> Trace:
    x, y = np.array(list(diagram.places.values())).T
    outline = {"size": size, "line": {"color": plot.GREY, "width": size / 14}}
    return plot.points("Bus", x, y, Pen(plot.INK)) | {
        **own,
        "mode": "markers+text" if texts else "markers",
        "text": texts,
        "textposition": "top center",
        "textfont": {"size": 10, "color": plot.GREY},
        "showlegend": False,
        "marker": own["marker"] | outline,
    }


def _voltages(diagram: Diagram, envelope: Envelope, violated: set[str]) -> Trace:
    vm_pu = envelope.worst_vm_pu(envelope.vm_pu.to_numpy(), axis=1)[:, 0]
    scale, least, most = envelope.voltage_colours()
    return {
        "hovertext": plot.labels(described(bus, diagram.names) for bus in envelope.vm_pu.index),
        "hovertemplate": "%{hovertext}<br>%{marker.color:.3f} pu<extra></extra>",
        "marker": {
            "color": vm_pu,
            "colorscale": scale,
            "cmin": least,
            "cmax": most,
            "colorbar": plot.colour_bar("Worst voltage (pu)"),
            "symbol": ["diamond" if bus in violated else "circle" for bus in envelope.vm_pu.index],
        },
    }


def heat_maps(
    envelope: Envelope, names: Mapping[str, str], end: pd.Timestamp, zone: str
) -> list[Chart]:
    edges = wall_clock(pd.DatetimeIndex([*envelope.vm_pu.columns, end]))

    def chart(
        name: str, table: pd.DataFrame, worst: Callable, colours: tuple, shown: Quantity, key: str
    ) -> Chart:
        pooled = -(-len(table) // HEAT_ROWS)
        firsts = np.arange(0, len(table), pooled)
        leading = table.index[firsts]
        rows = [plot.label(described(each, names)) + " etc." * (pooled > 1) for each in leading]
        scale, least, most = colours
        value = f"%{{z:.{shown.digits}f}} {shown.unit}"
        trace = {
            "type": "heatmap",
            "x": edges,
            "y": rows,
            "z": worst(table.to_numpy(), firsts),
            "colorscale": scale,
            "zmin": least,
            "zmax": most,
            "colorbar": plot.colour_bar(shown.title),
            "hoverongaps": False,
            "hovertemplate": "%{y}, %{x}<br>" + value + "<extra></extra>",
        }
        y = plot.axis(type="category", autorange="reversed", showgrid=False)
        every = -(-len(rows) // _NAMED_ROWS)
        y["tickvals"] = list(range(0, len(rows), every))
        y["ticktext"] = [
            plot.label(names.get(each, each), _LONGEST_ROW_LABEL) for each in leading[::every]
        ]
        height = 90 + 13 * int(np.clip(len(rows), 6, _NAMED_ROWS + 4))
        x = plot.time_axis(zone) | {"showgrid": False}
        figure = plot.figure([trace], x, y, height, hovermode="closest", plot_bgcolor=plot.GREY)
        caption = (
            f"Rows run outwards from the source, and a cell is the worst value in its span.{key}"
            + f" A row is the worst of {pooled} neighbours." * (pooled > 1)
            + " Dark grey has no solution." * bool(table.isna().any(axis=None))
        )
        return Chart(name, f"{shown.label} by place and time", caption, figure)

    colours = envelope.voltage_colours()
    key = f" Orange is below {envelope.low_pu:g} pu." * (colours[1] < envelope.low_pu - 1e-6)
    key += f" Purple is above {envelope.high_pu:g} pu." * (colours[2] > envelope.high_pu + 1e-6)
    voltage = Quantity("Voltage", "pu", 3)
    charts = [chart("voltage-map", envelope.vm_pu, envelope.worst_vm_pu, colours, voltage, key)]
    if len(table := envelope.percent_of_limit):
        own = bool((envelope.limit_percent < 100).any())
        loading = Quantity("Loading", "% of its own limit" if own else "%")
        colours = envelope.loading_colours()
        key = f" Orange is above the {'limit' if own else 'rating'}." * (colours[2] > 100)
        charts.append(chart("loading-map", table, np.fmax.reduceat, colours, loading, key))
    return charts
