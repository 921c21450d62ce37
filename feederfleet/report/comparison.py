"""The report of a comparison: strategies on shared axes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.report import plot
from feederfleet.report.content import Chart, Column, Listing, Report, Section, Tile
from feederfleet.report.links import run_links
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import (
    Summary,
    columns,
    known,
    limits_caption,
    loading_limits,
    nonzero,
    percent,
    quantity,
    subject,
    words,
)
from feederfleet.report.series import thinned, wall_clock
from feederfleet.sim.tables import read_table, table_path
from feederfleet.studies.results import StoredComparison
from feederfleet.studies.verdicts.comparison import PASSES, YARDSTICK, standings, with_other_cost

_TABLED = (
    "violation_steps",
    "peak_kw",
    "max_loading_percent",
    "min_vm_pu",
    "ev_energy_kwh",
    "shortfall_kwh",
    "service_level",
    "left_unserved",
    "mean_wait_minutes",
    "schedule_cost",
    "imbalance_cost",
    "total_cost",
    "energy_cost",
    "saving_share",
)
_DRAWN = ("max_loading_percent", "schedule_cost", "peak_kw", "shortfall_kwh")
_SPANS = 750
_NOT_RANKED = " Those marked in brackets are not options, however little they cost."


def compose(result: StoredComparison) -> Report:
    summary = result.summary
    pens = {name: Pen.nth(number) for number, name in enumerate(result.strategies["strategy"])}
    means = _ranked(result.strategies, summary)
    curves = {
        str(name): rows.assign(total_kw=rows["base_kw"] + rows["ev_kw"])
        for name, rows in result.curves.groupby("strategy", sort=False)
    }
    figures = [_bars(result, means, key, pens) for key in nonzero(means, _DRAWN)]
    load = [_demand(curves, pens, summary), _duration(result, pens)]
    if result.curves["ev_kw"].any():
        load.insert(1, _day(curves, pens, summary))
    money = [_parts(means, summary)] if known(means, ["schedule_cost"]) else []
    money += [_bids(means, summary)] if means["bid_kwh"].any() else []
    money += [_differences(result.differences, means, summary)] if len(result.differences) else []
    sections = [
        Section("Strategies", [_table(means, summary), *figures]),
        Section("Demand", load),
        Section("Costs and differences", money),
    ]
    real = means[means["standing"] != YARDSTICK]
    tiles = [_tile(row, summary) for row in real.to_dict("records")[:8]]
    alarm = bool((real["failed"] > 0).all() or real["base_violation_steps"].any())
    return Report("Comparison of strategies", subject(summary), tiles, sections, alarm)


def _ranked(strategies: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Those that pass, the cheapest first; then those that don't; and last the yardstick."""
    means = with_other_cost(strategies).assign(standing=standings(summary, strategies))
    passes = means["standing"] == PASSES
    means["label"] = means["strategy"].where(
        passes, means["strategy"] + " (" + means["standing"] + ")"
    )
    means["rank"] = np.where(passes, 0, 1 + (means["standing"] == YARDSTICK))
    means["cost"] = means["schedule_cost"].where(passes)
    return means.sort_values(["rank", "cost"], kind="stable")


def _tile(row: dict, summary: Summary) -> Tile:
    """A strategy that fails shows no cost: not charging is always cheap."""
    name = row["strategy"]
    link = run_links(summary).get(name, "")
    if row["standing"] != PASSES:
        steps = f"{round(row['violation_steps'], 1):,g} steps outside limits"
        faults = [steps] * (row["grid_failed"] > 0)
        faults += [f"only {row['service_level']:.0%} of departures served"] * (
            row["service_failed"] > 0
        )
        return Tile(
            "standing", name, row["standing"].capitalize(), "", "; ".join(faults), True, link
        )
    key = "energy_cost" if pd.isna(row["schedule_cost"]) else "schedule_cost"
    cost, remark = quantity(key, summary), "schedule cost; passes"
    if key == "energy_cost":  # Format 1 has only the bill, which falls with the energy taken.
        remark = f"for {row['ev_energy_kwh']:,.0f} kWh; keeps the limits"
    return Tile(key, name, cost.text(row[key]), cost.unit, remark, False, link)


def _names(means: pd.DataFrame, summary: Summary) -> Column:
    links = run_links(summary)
    failed = ~means["standing"].isin([PASSES, YARDSTICK])
    column = words("Strategy", means["label"], failed)
    return replace(column, links=[links.get(name, "") for name in means["strategy"]])


def _table(means: pd.DataFrame, summary: Summary) -> Listing:
    several = summary["seeds"] > 1
    shown = [_names(means, summary), *columns(means, ["failed"] * several + list(_TABLED), summary)]
    caption = f"Means over {summary['seeds']:,} seeds. " * several
    caption += "Every strategy meets the same trips, base load and prices. A name opens its report."
    caption += _NOT_RANKED * bool((means["standing"] != PASSES).any())
    return Listing("strategies", "Side by side", caption, shown)


def _bars(result: StoredComparison, means: pd.DataFrame, key: str, pens: dict[str, Pen]) -> Chart:
    summary, shown = result.summary, quantity(key, result.summary)
    passes = list(means["standing"] == PASSES)
    colours = [
        plot.tint(pens[name].colour, 0.75) if passed else "white"
        for name, passed in zip(means["strategy"], passes, strict=True)
    ]
    traces = [plot.bars("Mean", means[key], np.arange(len(means)), colours)]
    traces[0] |= {"orientation": "h", "hoverinfo": "x"}
    traces[0]["marker"]["line"] = {"color": plot.GREY, "width": [int(not own) for own in passes]}
    if several := summary["seeds"] > 1:
        runs = thinned(result.runs, [key], _SPANS)
        row = runs["strategy"].map({name: number for number, name in enumerate(means["strategy"])})
        traces.append(plot.points("Seed", runs[key], row, Pen(plot.INK), 4, hoverinfo="x"))
    limits = loading_limits(summary) if key == "max_loading_percent" else {}
    figure = plot.figure(
        traces,
        plot.axis(shown.title, shown.digits) | plot.from_zero(means[key]),
        plot.rows_axis(list(means["strategy"]), list(means["standing"].replace(PASSES, ""))),
        plot.rows_height(len(pens)),
        hovermode="closest",
        showlegend=False,
        shapes=plot.limits(limits, "x"),
    )
    caption = "A dot is one seed. " * several
    caption += "Hollow bars are not options. " * (not all(passes))
    caption += limits_caption(limits)
    return Chart(key.replace("_", "-"), shown.label, caption, figure, half=True)


def _titled(strategy: str, summary: Summary) -> str:
    return strategy + f" ({YARDSTICK})" * (strategy == summary["reference"])


def _demand(curves: dict[str, pd.DataFrame], pens: dict[str, Pen], summary: Summary) -> Chart:
    rows: list[tuple[dict, list[plot.Trace]]] = []
    for name, whole in curves.items():
        shown = thinned(whole, ["base_kw", "total_kw"], _SPANS)
        time, pen = wall_clock(shown["time"]), Pen(pens[name].colour, width=1)
        traces = [
            plot.area("Base load", time, shown["base_kw"], Pen(plot.PALE, width=1), "tozeroy")
            | {"showlegend": False, "hoverinfo": "skip"},
            plot.area(name, time, shown["total_kw"], pen, "tonexty") | {"showlegend": False},
        ]
        rows.append((plot.axis("Power (kW)", 1) | ({"matches": "y"} if rows else {}), traces))
    x, height = plot.time_axis(summary["timezone"]), 90 + 125 * len(rows)
    figure = plot.panels(
        x, *rows, height=height, titles=[_titled(name, summary) for name in curves]
    )
    caption = "Charging on top of the grey base load, on one scale."
    caption += " These are means over the seeds, so single runs peak higher." * (
        summary["seeds"] > 1
    )
    return Chart("demand", "Demand under each strategy", caption, figure)


def _day(curves: dict[str, pd.DataFrame], pens: dict[str, Pen], summary: Summary) -> Chart:
    traces = []
    for name, rows in curves.items():
        # From noon to noon, so that the night's charging is in one piece.
        hour = (rows["time"].dt.hour + rows["time"].dt.minute / 60 - 12) % 24 + 12
        mean = rows["ev_kw"].groupby(hour).mean()
        traces.append(
            plot.line(_titled(name, summary), mean.index, mean, pens[name], hoverinfo="y+name")
        )
    y = plot.axis("Mean charging power (kW)", 1, rangemode="tozero")
    figure = plot.figure(
        traces, plot.clock_axis(f"Time of day ({summary['timezone']})", 12), y, 360, showlegend=True
    )
    return Chart("day", "When vehicles charge", "The mean of all days.", figure, half=True)


def _duration(result: StoredComparison, pens: dict[str, Pen]) -> Chart:
    key = (*known(result.strategies, ["max_loading_percent"]), "max_current_a")[0]
    traces = []
    for name in result.summary["folders"]:
        if path := table_path(result.run_folder(name), "feeder"):
            values = np.sort(read_table(path)[key].dropna().to_numpy(float))[::-1]
            hours = np.arange(len(values)) * result.summary["step_minutes"] / 60
            shown = thinned(pd.DataFrame({"hours": hours, key: values}), [key], _SPANS)
            traces.append(
                plot.line(_titled(name, result.summary), shown["hours"], shown[key], pens[name])
            )
    figure = plot.figure(
        traces,
        plot.axis("Time at or above (h)", 2),
        plot.axis(quantity(key, result.summary).title, 1, rangemode="tozero"),
        360,
        shapes=plot.limits(loading_limits(result.summary)) * (key == "max_loading_percent"),
    )
    caption = "The worst branch at each step of the first seed, sorted."
    return Chart("duration", "How long the strain lasts", caption, figure, half=True)


def _parts(means: pd.DataFrame, summary: Summary) -> Listing:
    keys = nonzero(means, ["exported_kwh", "capacity_lost_percent", "carbon_kg"])
    keys += ["spot_cost", *nonzero(means, ["tariff_cost", "wear_cost"])]
    keys += ["uncharged_cost", "other_cost", "schedule_cost"]
    shown = [_names(means, summary), *columns(means, keys, summary)]
    caption = "Other energy is what was charged elsewhere, less the gain in stored energy."
    return Listing("cost-parts", "The cost's parts", caption, shown)


def _bids(means: pd.DataFrame, summary: Summary) -> Listing:
    bidders = means[means["bid_kwh"].abs() > 0]
    keys = ("bid_kwh", "ev_energy_kwh", "extra_kwh", "unused_kwh", "energy_cost")
    shown = [_names(bidders, summary), *columns(bidders, keys, summary)]
    caption = "Bids are net of sales. Extra energy is settled at the real-time price."
    return Listing("bids", "Bids against use", caption, shown)


def _differences(differences: pd.DataFrame, means: pd.DataFrame, summary: Summary) -> Listing:
    others = means[means["strategy"].isin(differences["strategy"])]
    names, shown = others["strategy"], [_names(others, summary)]
    for key in (key for key in _DRAWN if (differences["figure"] == key).any()):
        own = differences[differences["figure"] == key].set_index("strategy").reindex(names)
        shown.append(quantity(key, summary).interval_column(own, "+"))
    caption = "Each strategy less the baseline, on the same seed."
    if summary["seeds"] > 1:
        caption += f" ± is the {percent(summary['confidence'])} interval of the mean."
    return Listing("differences", f"Against {summary['baseline']}", caption, shown)
