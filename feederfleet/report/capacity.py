"""The report of a capacity study: the risk at each fleet size, and what fails first."""

import numpy as np
import pandas as pd

from feederfleet.grid.networks.layout import LAYOUT_FILE, Link
from feederfleet.report import maps, plot
from feederfleet.report.content import Block, Chart, Column, Listing, Report, Section, Tile
from feederfleet.report.diagram import Diagram, read_diagram
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import (
    Quantity,
    Summary,
    described,
    elements,
    percent,
    subject,
    words,
)
from feederfleet.sim.tables import table_path
from feederfleet.studies.results import StoredCapacity

_MOST_LIMITS = 8
_PENS = {"Other": Pen(plot.PALE, width=2), "Fails first": Pen(plot.ALARM, width=5)}
_A_HOME = Quantity("Vehicles a home", digits=2)
_ESTIMATE = Quantity("Best estimate")


def compose(result: StoredCapacity) -> Report:
    summary = result.summary
    answers = pd.DataFrame(summary["strategies"])
    pens = {name: Pen.nth(number) for number, name in enumerate(answers["strategy"])}
    failures: list[Block] = []
    names = summary["names"]
    if result.path(LAYOUT_FILE).exists():  # Format 1 kept no network.
        failures.append(_map(read_diagram(result.path()), result.limits))
    if len(result.limits):
        failures.append(_first(result.limits, pens, names))
        if result.failures["time"].notna().any():
            failures.append(_when(result.failures, pens, summary))
        failures.append(_limits(result.limits, names))
    if table_path(result.path(), "transformers") and len(result.transformers):
        failures.append(_transformers(result.transformers))
    if len(result.uprating):
        failures.append(_uprating(result.uprating, answers, names))
    # A strategy that never failed has no curve to show.
    failing = result.curve.groupby("strategy")["failures"].any()
    numbers = [number for number, name in enumerate(pens) if failing.get(name)]
    curves = [_risk(result.curve, number, summary, len(numbers) > 1) for number in numbers]
    sections = [
        Section("What fails first", failures),
        Section("Risk", [_answers(answers, summary), *curves]),
    ]
    tiles = _tiles(summary)
    return Report("Hosting capacity", subject(summary), tiles, sections, summary["base_failed"])


def _bound(answer: dict) -> str:
    return f"{'≥ ' * answer['at_least']}{answer['vehicles']:,}"


def _tiles(summary: Summary) -> list[Tile]:
    tiles = [
        Tile(
            "vehicles",
            f"To plan for: {answer['strategy']}",
            _bound(answer),
            "vehicles",
            f"{answer['penetration']:.2f} a home; "
            + (
                "the most tried"
                if answer["at_least"]
                else f"best estimate {answer['estimate_vehicles']:,}"
            ),
            not answer["vehicles"],
        )
        for answer in summary["strategies"]
    ]
    if summary["limited_by"]:
        element, names = summary["limited_by"], summary["names"]
        remark = f"{element}; " * (element in names)
        remark += f"by {summary['limit_kind']}, under {summary['strategy']}"
        name = names.get(element, element)
        tiles.append(Tile("limited_by", "Most often fails first", name, "", remark))
    remark = f"of a failure in the days studied, at {percent(summary['confidence'])} confidence"
    return [*tiles, Tile("risk", "Accepted risk", f"{100 * summary['risk']:g}", "%", remark)]


def _risk(curve: pd.DataFrame, number: int, summary: Summary, half: bool) -> Chart:
    """One strategy's curve on a scale of its own, since capacities differ many times over."""
    answer, pen = summary["strategies"][number], Pen.nth(number)
    own = curve[curve["strategy"] == answer["strategy"]]
    traces = plot.band(own["vehicles"], 100 * own["low"], 100 * own["high"], pen)
    traces.append(
        plot.line("Seeds that fail", own["vehicles"], 100 * own["probability"], Pen(pen.colour))
        | {"mode": "lines+markers", "hovertemplate": "%{x} vehicles: %{y}%<extra></extra>"}
    )
    figure = plot.figure(
        traces,
        plot.count_axis("Vehicles", own["vehicles"].max()),
        plot.axis("Chance of failure (%)", 1, range=[-3, 103]),
        380,
        hovermode="closest",
        shapes=[
            plot.limit("Accepted risk", 100 * summary["risk"]),
            plot.limit(f"Capacity, {_bound(answer)}", answer["vehicles"], "x", plot.INK, "dot"),
        ],
    )
    caption = (
        f"Of {summary['runs_per_level']:,} seeds, with that fleet or a smaller one. The band's "
        f"edges are one-sided {percent(summary['confidence'])} bounds. The capacity is the largest "
        "fleet that keeps the band under the accepted risk."
    )
    name, title = f"risk-{number + 1}", f"Chance of failure, {answer['strategy']}"
    return Chart(name, title, caption, figure, half)


def bounds_column(header: str, table: pd.DataFrame) -> Column:
    return Column(header, [_bound(row) for row in table.to_dict("records")], numeric=True)


def _answers(answers: pd.DataFrame, summary: Summary) -> Listing:
    shown = [
        words("Strategy", answers["strategy"]),
        bounds_column("Capacity (vehicles)", answers),
        _A_HOME.column(answers["penetration"]),
        _ESTIMATE.column(answers["estimate_vehicles"]),
        elements("Fails first", answers["limited_by"], summary["names"]),
        words("By", answers["limit_kind"]),
    ]
    if summary.get("other_trips"):
        other = pd.DataFrame(list(answers["other_trips"]))
        shown += [
            words("Trips", answers["trips"]),
            words("Checked against", other["trips"]),
            Quantity("Which gives").column(other["vehicles"]),
        ]
    caption = f"The largest fleet tried is {summary['top_vehicles']:,} vehicles."
    return Listing("capacity", "Capacity by strategy", caption, shown)


def _map(diagram: Diagram, limits: pd.DataFrame) -> Chart:
    shares = limits.groupby(["element", "strategy"], sort=False)["share"].sum()
    texts: dict[str, str] = {}
    for (element, strategy), share in shares.items():
        text = f"first in {share:.0%} of failures under {plot.label(strategy)}"
        texts[element] = f"{texts[element]}<br>{text}" if element in texts else text

    def drawn(link: Link) -> tuple[str, str]:
        return "Fails first" if link.element in texts else "Other", texts.get(link.element, "")

    buses = [f"bus {bus}" for bus in diagram.places]
    marker = {
        "color": [plot.ALARM if bus in texts else "white" for bus in buses],
        "symbol": ["diamond" if bus in texts else "circle" for bus in buses],
    }
    hovered = [
        f"{plot.label(described(bus, diagram.names))}<br>{texts.get(bus, '')}" for bus in buses
    ]
    points = {"hovertext": hovered, "hoverinfo": "text", "marker": marker}
    caption = (
        "Orange lines and diamonds gave way first in one or more runs. Point at one for its name."
    )
    if not texts:
        caption = "Nothing gave way in any run."
    return maps.network_chart("network", "On the network", caption, diagram, drawn, _PENS, points)


def _first(limits: pd.DataFrame, pens: dict[str, Pen], names: dict[str, str]) -> Chart:
    shares = limits.pivot_table("share", "element", "strategy", "sum").fillna(0)
    shares = 100 * shares.loc[shares.max(axis=1).nlargest(_MOST_LIMITS).index]
    traces = [
        plot.bars(name, shares[name], np.arange(len(shares)), pen.colour)
        | {"orientation": "h", "hoverinfo": "x+name"}
        for name, pen in pens.items()
        if name in shares
    ]
    x, y = (
        plot.axis("Share of the failing seeds (%)", 0),
        plot.rows_axis([described(each, names) for each in shares.index]),
    )
    figure = plot.figure(traces, x, y, hovermode="closest", showlegend=True, bargap=0.5)
    caption = "The element that gives way in each seed's smallest failing fleet."
    return Chart("fails-first", "Where", caption, figure, half=True)


def _when(failures: pd.DataFrame, pens: dict[str, Pen], summary: Summary) -> Chart:
    traces = []
    for name, own in failures.dropna(subset="time").groupby("strategy", sort=False):
        counts = np.bincount(own["time"].dt.hour, minlength=24)
        colour = pens[str(name)].colour
        traces.append(plot.bars(str(name), np.arange(24) + 0.5, counts, colour, hoverinfo="y+name"))
    x = plot.clock_axis(f"Time of day ({summary['timezone']})")
    y = plot.count_axis("Seeds", failures["time"].dt.hour.value_counts().max())
    figure = plot.figure(traces, x, y, barmode="stack", showlegend=True)
    caption = "The hour at which each seed's smallest failing fleet fails."
    return Chart("fails-when", "When", caption, figure, half=True)


def _limits(limits: pd.DataFrame, names: dict[str, str]) -> Listing:
    shown = [
        words("Strategy", limits["strategy"]),
        elements("Where", limits["element"], names),
        words("By", limits["kind"]),
        Quantity("Seeds").column(limits["seeds"]),
        Quantity("Share", "%", scale=100).column(limits["share"]),
        Quantity("Smallest fleet").column(limits["fewest_vehicles"]),
        words("When", limits["when"]),
    ]
    caption = "For a shortfall, the element is the one whose limit held charging back, if any."
    caption *= bool((limits["kind"] == "shortfall").any())
    return Listing("limits", "First failures", caption, shown, key_columns=2)


def _transformers(table: pd.DataFrame) -> Listing:
    names = dict(zip(table["element"], table["name"], strict=True))
    shown = [
        elements("Transformer", table["element"], names),
        Quantity("Overloaded with", "vehicles").column(table["vehicles"]),
        Quantity("Share of the seeds", "%", scale=100).column(table["share"]),
        Quantity("Highest loading", "%").column(table["loading_percent"]),
        Quantity("With no vehicles", "%").column(table["base_loading_percent"]),
    ]
    caption = "From a few seeds and fleet sizes, under the first strategy, past any other limit."
    return Listing("transformers", "Transformers that are overloaded first", caption, shown)


def _uprating(uprating: pd.DataFrame, answers: pd.DataFrame, names: dict[str, str]) -> Listing:
    before = uprating["strategy"].map(answers.set_index("strategy")["vehicles"])
    shown = [
        words("Strategy", uprating["strategy"]),
        elements("Enlarged", uprating["element"], names),
        Column("By a factor of", [f"{factor:g}" for factor in uprating["factor"]], numeric=True),
        bounds_column("Capacity (vehicles)", uprating),
        Column("Gain", [f"{gain:+,}" for gain in uprating["vehicles"] - before], numeric=True),
        _ESTIMATE.column(uprating["estimate_vehicles"]),
        elements("Then fails first", uprating["limited_by"], names),
    ]
    caption = "One element at a time. For a bus, every line on its path to the source is enlarged."
    return Listing("uprating", "What reinforcement would gain", caption, shown, key_columns=2)
