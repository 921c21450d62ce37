"""The whole feeder in a run: demand, current and voltage against time, and the violations."""

import numpy as np
import pandas as pd

from feederfleet.report import plot
from feederfleet.report.content import Chart, Column, Listing
from feederfleet.report.envelope import Envelope
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import (
    MISSING,
    Quantity,
    Summary,
    elements,
    has_charging,
    loading_limits,
    quantity,
    words,
)
from feederfleet.report.series import thinned, thinning_note, wall_clock

MOST_VIOLATIONS = 300
# Beyond this many days the steps merge into a blot, so each day's worst is drawn instead.
MOST_DAYS = 31
_WORST_WHEN_LOW = ("time", "solved", "min_vm_pu", "lowest_kw")


def demand(feeder: pd.DataFrame, summary: Summary) -> list[Chart]:
    steps = feeder.assign(total_kw=feeder["base_kw"] + feeder["ev_kw"])
    if summary["days"] <= MOST_DAYS:
        return [_demand("demand", "Base load and charging", steps, summary)]
    peak = steps["time"][steps["total_kw"].idxmax()]
    week = steps[(steps["time"] - peak).abs() <= pd.Timedelta(days=3.5)]
    days = _daily_worst(steps.assign(lowest_kw=steps["total_kw"]))
    return [
        _demand("demand", "Each day's peak, without and with charging", days, summary),
        _demand("peak-week", "The days around the highest peak", week, summary),
    ]


def _daily_worst(steps: pd.DataFrame) -> pd.DataFrame:
    measured = steps.astype(dict.fromkeys(steps.columns.drop("time"), float))
    picks = {name: "min" if name in _WORST_WHEN_LOW else "max" for name in steps}
    return measured.groupby(steps["time"].dt.date.to_numpy()).agg(picks)


def _demand(name: str, title: str, whole: pd.DataFrame, summary: Summary) -> Chart:
    shown = thinned(whole, list(whole.filter(["base_kw", "total_kw", "lowest_kw", "violated"])))
    time, total_kw = wall_clock(shown["time"]), shown["total_kw"].to_numpy(float)
    traces = [
        plot.area("Base load", time, shown["base_kw"], Pen(plot.GREY, width=1), "tozeroy")
        | {"fillcolor": plot.tint(plot.PALE, 0.6)}
    ]
    if has_charging(summary):
        traces.append(
            plot.area("With vehicles", time, total_kw, Pen(plot.BLUE, width=1), "tonexty")
        )
    exports = bool((total_kw < shown["base_kw"] - 1e-6).any())
    if exports:
        base_kw = shown["base_kw"].to_numpy(float)
        traces[1:] = [
            plot.area(
                "With charging",
                time,
                np.maximum(total_kw, base_kw),
                Pen(plot.BLUE, width=1),
                "tonexty",
            ),
            plot.line("", time, base_kw, Pen(plot.GREY, width=1), hoverinfo="skip")
            | {"showlegend": False},
            plot.area(
                "With export",
                time,
                np.minimum(total_kw, base_kw),
                Pen(plot.ORANGE, width=1),
                "tonexty",
            ),
        ]
    if "lowest_kw" in shown:
        traces.append(
            plot.line("The day's lowest", time, shown["lowest_kw"], Pen(plot.INK, width=1))
        )
    traces.append(
        plot.line("Base forecast", time, shown["base_forecast_kw"], Pen(plot.INK, "dot"))
        | {"visible": "legendonly"}
    )
    if (violated := shown["violated"].to_numpy(bool)).any():
        marked = time[violated], total_kw[violated]
        traces.append(plot.points("Outside limits", *marked, Pen(plot.ALARM), 5, hoverinfo="skip"))
    caption = (
        "Demand of all buses, before losses."
        + " The blue area is what charging adds." * has_charging(summary)
        + " The orange area is what export takes off." * exports
        + " Below zero, generation exceeds demand." * bool(whole["base_kw"].min() < 0)
        + thinning_note(whole, shown)
    )
    x, y = plot.time_axis(summary["timezone"]), plot.axis("Power (kW)", 1)
    x["range"] = [str(time[0]), str(time[-1])]
    return Chart(name, title, caption, plot.figure(traces, x, y, 340))


def limits(feeder: pd.DataFrame, envelope: Envelope, summary: Summary) -> Chart:
    daily = summary["days"] > MOST_DAYS
    whole = _daily_worst(feeder) if daily else feeder
    shown = thinned(whole, ["max_current_a", "max_loading_percent", "min_vm_pu", "max_vm_pu"])
    time = wall_clock(shown["time"])
    key, ratings = _strain(feeder, summary)
    strain = quantity(key, summary)
    shapes = [
        plot.limit("Voltage limit" if any(ratings) else "Limit", envelope.low_pu, "y2"),
        plot.limit("", envelope.high_pu, "y2"),
        *plot.limits(ratings),
    ]
    upper = [plot.line(strain.label, time, shown[key], Pen(plot.INK, width=1.2))]
    if (unsolved := ~shown["solved"].to_numpy(bool)).any():
        cross, zeros = Pen(plot.ALARM, symbol="x"), np.zeros(unsolved.sum())
        upper.append(plot.points("No solution", time[unsolved], zeros, cross, 6, hoverinfo="name"))
    lower = [
        plot.line("Lowest voltage", time, shown["min_vm_pu"], Pen(plot.BLUE, width=1.2)),
        plot.line("Highest voltage", time, shown["max_vm_pu"], Pen(plot.ORANGE, width=1.2)),
    ]
    figure = plot.panels(
        plot.time_axis(summary["timezone"]) | {"range": [str(time[0]), str(time[-1])]},
        (plot.axis(strain.title, 1, rangemode="tozero"), upper),
        (plot.axis("Voltage (pu)", 3), lower),
        shapes=shapes,
    )
    caption = (
        f"The worst branch and the worst buses {'of each day' if daily else 'at each step'}."
        + " Each is its worst phase." * ("max_unbalance_percent" in summary)
        + thinning_note(whole, shown)
    )
    return Chart("limits", "Current and voltage against their limits", caption, figure)


def _strain(feeder: pd.DataFrame, summary: Summary) -> tuple[str, dict[str, float]]:
    """The column to draw, and its limits. Amperes have one only if a single rating governs."""
    if summary["max_loading_percent"] is None:
        return "max_current_a", {}
    loaded = feeder[feeder["max_loading_percent"] > 0]
    rating_a = 100 * (loaded["max_current_a"] / loaded["max_loading_percent"]).to_numpy(float)
    limit_percent, *others = summary["loading_limits_percent"]
    single = len(rating_a) and np.ptp(rating_a) < 1e-6 * rating_a[0] and "hot_spot_c" not in summary
    if single and not others:
        return "max_current_a", {"": float(rating_a[0]) * limit_percent / 100}
    return "max_loading_percent", loading_limits(summary)


def violations(table: pd.DataFrame) -> Listing:
    excess = (table["worst"] / table["limit"] - 1).abs().fillna(table["duration_h"])
    # The kinds take turns, or overloads would push the smaller steps of voltage off the page.
    rank = excess.groupby(table["kind"]).rank(method="first", ascending=False)
    shown = table.loc[rank.sort_values(kind="stable").index[:MOST_VIOLATIONS]]

    def measured(header: str, key: str) -> Column:
        cells = [
            f"{value:,.{3 if unit == 'pu' else 1}f} {unit}" if unit else MISSING
            for value, unit in zip(shown[key], shown["unit"], strict=True)
        ]
        return Column(header, cells, numeric=True)

    cause = np.where(shown["cause"] == "base", "base load", "vehicles")
    columns = [
        elements(
            "Where", shown["element"], dict(zip(shown["element"], shown["name"], strict=True))
        ),
        words("Kind", shown["kind"]),
        words("Start", shown["start"].dt.strftime("%a %d %b %Y %H:%M")),
        Quantity("Duration", "h", 2).column(shown["duration_h"]),
        measured("Worst", "worst"),
        measured("Limit", "limit"),
        words("Cause", np.where(shown["worsened"], "base load, worsened", cause)),
    ]
    caption = "Each row is an unbroken spell outside one limit, the worst of each kind first."
    if len(shown) < len(table):
        caption += f" These are {len(shown)} of the {len(table):,} in the result's table."
    return Listing("violations", "Violations", caption, columns, key_columns=3)


def standards(summary: Summary) -> Listing:
    verdicts = summary["standards"]

    def outcome(header: str, key: str) -> Column:
        failed = [not verdict[key] for verdict in verdicts.values()]
        return words(header, ["fails" if fails else "passes" for fails in failed], failed)

    titles = [
        (f"Band of ±{100 * summary['voltage_band']:g}%" if key == "band" else verdict["title"])
        + " (this run's criterion)" * (key == summary["criterion"])
        for key, verdict in verdicts.items()
    ]
    columns = [words("Criterion", titles), outcome("No vehicles", "base_passed")]
    if has_charging(summary):
        columns.append(outcome("With vehicles", "passed"))
    remarks = " ".join(verdict["remark"] for verdict in verdicts.values())
    sentences = dict.fromkeys(part.strip() + "." for part in remarks.split(".") if part.strip())
    return Listing("standards", "Voltage standards", " ".join(sentences), columns, half=True)


def effect(summary: Summary) -> Listing:
    """Each figure that the run also knows without its vehicles."""
    keys = ("peak_kw", "max_loading_percent", "violation_steps", "hot_spot_c", "loss_of_life_h")
    shown = {key: quantity(key, summary) for key in keys if f"base_{key}" in summary}
    shown["band_needed"] = Quantity("Largest voltage deviation", "%", 1, 100)

    def column(header: str, prefix: str) -> Column:
        return Column(header, [one.text(summary[prefix + key]) for key, one in shown.items()], True)

    columns = [
        words("Figure", (one.title for one in shown.values())),
        column("No vehicles", "base_"),
    ]
    if has_charging(summary):
        columns.append(column("With vehicles", ""))
    return Listing(
        "effect",
        "What the vehicles add" if has_charging(summary) else "In figures",
        "",
        columns,
        half=True,
    )
