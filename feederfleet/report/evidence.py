"""The further tables of a forecast, drawn: patterns, annealing, weather and calibration."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from feederfleet.common.wording import significant
from feederfleet.report import plot
from feederfleet.report.content import Block, Chart, Column, Figure, Listing
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import MISSING, words
from feederfleet.report.series import wall_clock

Tables = dict[str, pd.DataFrame]

LOAD_UNIT = "kW, or as in the file"
_SCORE_TABLES = {
    "paired": (
        "Lead over each baseline",
        "The model's R² less the other's, with its 95% interval.",
    ),
    "paired_differences": (
        "What annealing changes",
        "SA-BP's error less plain BP's on the same seed, with its 95% interval.",
    ),
    "intervals": ("Intervals", "How often the predicted interval held the truth, and its width."),
    "day_ahead": ("The fleet, a day ahead", "Forecast at noon the day before; lower is better."),
    "daily_energy": ("The fleet's daily energy", "MAE and RMSE are in kWh."),
}
_PEAK_TABLES = {
    "peak_scores": (
        "The daily peak, scored",
        "The 80% interval should hold 0.8 of the days and be exceeded on 0.1. A bias is a share of "
        "the log's figure. A lower CRPS is better.",
    ),
}
_METHOD_TABLES = {
    "patterns": ("Patterns", "Of the trips that trained the model. Times are clock hours."),
    "classifier": ("The classifier", "On the test trips."),
    "pca": ("Weather components", "Each one's share of the variance, and what it is made of."),
}
_HEADERS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE (%)",
    "r2": "R²",
    "r2_lead": "Lead in R²",
    "crps": "CRPS",
    "coverage_80": "Share within 80%",
    "width_80": "Width",
    "hourly_load_crps_kw": "CRPS of hourly load (kW)",
    "driver_day_crps_kwh": "CRPS of a driver's day (kWh)",
    "charging_day_crps_kwh": "On days with charging (kWh)",
    "above_80": "Share above it",
    "peak_bias": "Bias of the peak",
    "curve_peak_bias": "Bias of the mean curve's peak",
    "peak_crps_kw": "CRPS of the peak (kW)",
    "hour_crps_h": "CRPS of its hour (h)",
    "mean_distance": "Mean distance (km)",
    "mean_energy": "Mean energy (kWh)",
}


def table_columns(table: pd.DataFrame) -> list[Column]:
    """Under readable headers, with the rows of each target together."""
    shown = []
    table = table.sort_values("target", kind="stable") if "target" in table else table
    for name, values in table.items():
        plain = str(name).removesuffix("_h").replace("_", " ").capitalize()
        header = _HEADERS.get(str(name), plain + " (h)" * str(name).endswith("_h"))
        if values.dtype.kind in "fiu":
            text: Callable = significant if values.dtype.kind == "f" else "{:,}".format
            shown.append(
                Column(
                    header,
                    [MISSING if pd.isna(value) else text(value) for value in values],
                    numeric=True,
                )
            )
        else:
            shown.append(
                words(
                    header,
                    values.map({True: "yes", False: "no"}) if values.dtype == bool else values,
                )
            )
    return sorted(shown, key=lambda column: column.header not in ("Target", "Model"))


def score_tables(tables: Tables) -> list[Listing]:
    return _listings(tables, _SCORE_TABLES)


def fleet_peak(tables: Tables, zone: str) -> list[Block]:
    """The rolling tests of a trip model, if there were any."""
    if "daily_peaks" not in tables:
        return []
    days, hours = tables["daily_peaks"], tables["peak_hours"]
    caption = (
        "The highest hour of each day, with all drivers charging at once on arrival. Each week is "
        "simulated from the noon before it; the band should hold 80% of the days."
    )
    shares = hours.assign(kw=100 * hours["share"], replayed_kw=100 * hours["replayed_share"])
    return [
        Chart("daily-peaks", "Each day's peak", caption, _daily_peaks(days, zone)),
        Chart(
            "peak-hours",
            "When the peak comes",
            "The share of days that have their peak in each hour.",
            _load_curve(shares, "Days (%)"),
            half=True,
        ),
        Chart("mean-day", "The mean day", "Over all these days.", _load_curve(hours), half=True),
        *_listings(tables, _PEAK_TABLES),
    ]


def method(tables: Tables, zone: str) -> list[Block]:
    charts: list[Block] = [
        Chart(name.replace("_", "-"), title, caption, draw(tables[name]), half=True)
        for name, (draw, title, caption) in _CHARTS.items()
        if len(tables.get(name, ()))
    ]
    if len(tables.get("next_day", ())):
        caption = "The forecast for the day after the file's last, with its interval."
        figure = _next_day(tables["next_day"], zone)
        charts.append(Chart("next-day", "The next day", caption, figure, half=True))
    return [*charts, *_listings(tables, _METHOD_TABLES)]


def _listings(tables: Tables, described: dict[str, tuple[str, str]]) -> list[Listing]:
    return [
        Listing(
            f"{name}-table", title, caption, table_columns(tables[name]), tables[name].shape[1] <= 5
        )
        for name, (title, caption) in described.items()
        if len(tables.get(name, ()))
    ]


def _patterns(table: pd.DataFrame) -> Figure:
    row, leaves = np.arange(len(table)), table["mean_departure_h"]
    spread = plot.whiskers(leaves, table["first_departure_h"], table["last_departure_h"], plot.BLUE)
    traces = [
        plot.points("Departure", leaves, row, Pen(plot.BLUE), error_x=spread, hoverinfo="x+name"),
        plot.points("Arrival", table["mean_arrival_h"], row, Pen.nth(1), hoverinfo="x+name"),
    ]
    x = plot.clock_axis("Time of day", 0, 28)
    y = plot.rows_axis([f"pattern {number}" for number in table["pattern"]])
    return plot.figure(traces, x, y, hovermode="closest")


def _davies_bouldin(table: pd.DataFrame) -> Figure:
    chosen = table[table["chosen"]]
    traces = [
        plot.line(
            "Index", table["k"], table["davies_bouldin"], Pen(plot.BLUE), mode="lines+markers"
        ),
        plot.points("Chosen", chosen["k"], chosen["davies_bouldin"], Pen.nth(1), 12),
    ]
    return plot.figure(
        traces, plot.axis("Number of patterns", 0), plot.axis("Davies-Bouldin index")
    )


def _confusion(table: pd.DataFrame) -> Figure:
    numbers = plot.numbers(table["pattern"])
    trace = {
        "type": "heatmap",
        "x": numbers,
        "y": numbers,
        "z": plot.numbers(table.drop(columns="pattern")),
        "colorscale": [[0, "#f4f7fa"], [1, plot.BLUE]],
        "colorbar": plot.colour_bar("Trips"),
        "texttemplate": "%{z}" * (len(table) <= 8),
        "hovertemplate": "%{z} trips of pattern %{y} put in %{x}<extra></extra>",
    }
    x = plot.axis("Predicted pattern", 0, dtick=1, showgrid=False, tickangle=0)
    y = plot.axis("Actual pattern", 0, dtick=1, showgrid=False, autorange="reversed")
    return plot.figure([trace], x, y, hovermode="closest")


def _by_model(table: pd.DataFrame, x: str, y: str, **more: object) -> list[plot.Trace]:
    return [
        plot.line(str(model), rows[x], rows[y], Pen.nth(number)) | more
        for number, (model, rows) in enumerate(table.groupby("model", sort=False))
    ]


def _daily_peaks(table: pd.DataFrame, zone: str) -> Figure:
    own = table[table["model"] == table["model"].iloc[0]]
    days, pen = wall_clock(own["day"]), Pen.nth(0)
    traces = [
        *plot.band(days, own["low_kw"], own["high_kw"], pen),
        plot.line(str(own["model"].iloc[0]), days, own["kw"], pen),
        plot.points("The log", days, own["replayed_kw"], Pen(plot.INK), 4),
    ]
    return plot.figure(traces, plot.time_axis(zone), plot.axis("Peak (kW)", 1))


def _load_curve(table: pd.DataFrame, title: str = "Mean power (kW)") -> Figure:
    table = table.assign(hour=table["hour"] + 0.5)
    log = table.drop_duplicates("hour")
    traces = [plot.area("The log", log["hour"], log["replayed_kw"], Pen(plot.PALE), "tozeroy")]
    traces += _by_model(table, "hour", "kw")
    return plot.figure(traces, plot.clock_axis("Time of day"), plot.axis(title, 1))


def _stay_quantiles(table: pd.DataFrame) -> Figure:
    table = table.assign(level=100 * table["level"], left_earlier=100 * table["left_earlier"])
    traces = _by_model(table, "level", "left_earlier", mode="lines+markers")
    traces.append(plot.line("Ideal", [0, 100], [0, 100], Pen(plot.INK, "dash", width=1)))
    x, y = plot.axis("Predicted chance of having left (%)", 1), plot.axis("Had left (%)", 1)
    return plot.figure(traces, x, y, hovermode="closest")


def _annealing(table: pd.DataFrame) -> Figure:
    traces = [
        plot.line(name, table["temperature"], table[key], Pen.nth(number), mode="lines+markers")
        for number, (key, name) in enumerate({"energy": "Current", "best": "Best so far"}.items())
    ]
    x = plot.axis("Annealing temperature, falling", type="log", autorange="reversed", dtick=1)
    return plot.figure(
        traces, x | {"exponentformat": "power"}, plot.axis("Training error (scaled)")
    )


def _temperature_response(table: pd.DataFrame) -> Figure:
    width = (table["to_c"] - table["from_c"]).to_numpy(float)
    trace = plot.bars("Slope", table["from_c"] + width / 2, table["load_a_degree"], plot.SKY)
    x, y = plot.axis("Temperature (°C)", 1), plot.axis("Change in load (per °C)", zeroline=True)
    return plot.figure([trace | {"width": width - 0.1}], x, y)


def _next_day(table: pd.DataFrame, zone: str) -> Figure:
    time, pen = wall_clock(table["time"]), Pen(plot.BLUE)
    traces = plot.band(time, table["lower"], table["upper"], pen)
    traces.append(plot.line("Predicted", time, table["predicted"], pen, showlegend=False))
    return plot.figure(traces, plot.time_axis(zone), plot.axis(f"Load ({LOAD_UNIT})"))


_CHARTS = {
    "patterns": (_patterns, "Departure patterns", "Means, and the range of each one's departures."),
    "davies_bouldin": (_davies_bouldin, "Choosing how many", "The lowest index is chosen."),
    "confusion": (_confusion, "Telling the patterns apart", "Test trips; the diagonal is right."),
    "load_curve": (
        _load_curve,
        "The fleet's day",
        "Simulated drivers beside the log's own, all charging at once on arrival.",
    ),
    "stay_quantiles": (
        _stay_quantiles,
        "When drivers leave",
        "Above the dashed line, they leave sooner than predicted.",
    ),
    "annealing": (
        _annealing,
        "Annealing",
        "The search for the weights that back-propagation starts from.",
    ),
    "temperature_response": (
        _temperature_response,
        "Response to temperature",
        "In the load's unit. Below zero, a colder day draws more.",
    ),
}
