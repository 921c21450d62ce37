"""The report of a forecast: predictions against what happened, and the scores beside baselines."""

import numpy as np
import pandas as pd

from feederfleet.common.wording import significant
from feederfleet.report import evidence, plot, terms
from feederfleet.report.content import Block, Chart, Listing, Remarks, Report, Section, Tile
from feederfleet.report.plot import Pen
from feederfleet.report.series import thinning_note, wall_clock
from feederfleet.scenarios.forecast_verdict import mean_errors, own_model
from feederfleet.scenarios.forecasts import StoredForecast

_MOST_POINTS = 2500
_UNITS = {"arrival": "h", "distance": "km", "energy": "kWh", "load": evidence.LOAD_UNIT}


def compose(result: StoredForecast) -> Report:
    summary, scores, tables = result.summary, result.scores, result.evidence
    model = own_model(scores)
    tested = scores[scores["split"] == "test"]
    own = result.predictions[result.predictions["model"] == model]
    by_target = {str(target): rows for target, rows in own.groupby("target", sort=False)}
    predicted: list[Block] = []
    if "load" in by_target:
        predicted += _over_time(by_target["load"], summary["timezone"])
    scatters = [_scatter(rows, target) for target, rows in by_target.items()]
    ranks = [_ranking(tested[tested["target"] == target], target, model) for target in by_target]
    table = Listing(
        "scores",
        "Scores on held-out data",
        "Means over the seeds. MAE and RMSE are in the target's unit.",
        evidence.table_columns(result.mean_scores()),
    )
    findings = Remarks("findings", "Findings", terms.SCORES, result.findings)
    sections = [
        Section("Predictions", [*predicted, *scatters, *ranks]),
        Section("Scores", [findings, table, *evidence.score_tables(tables)]),
        Section("The model", evidence.method(tables, summary["timezone"])),
    ]
    if peak := evidence.fleet_peak(tables, summary["timezone"]):
        sections.insert(0, Section("The fleet's peak", peak))
    title = "Trip forecast" if summary["of"] == "trips" else "Load forecast"
    return Report(title, summary["file"], _tiles(result, model), sections)


def _tiles(result: StoredForecast, model: str) -> list[Tile]:
    tiles, tables = [], result.evidence
    for error in mean_errors(result.scores, result.predictions):
        label, own = f"Mean error in {error.what}", significant(error.own)
        remark = f"{error.text(error.baseline_error)} for the best baseline"
        tiles.append(Tile(error.key, label, own, error.unit, remark))
    if len(peaks := tables.get("peak_scores", pd.DataFrame())):
        peak = peaks.set_index("model").loc[model]
        bias, remark = f"{100 * peak['peak_bias']:+z.1f}", "simulated less real, on average"
        tiles.append(Tile("peak_bias", "The fleet's daily peak", bias, "%", remark))
        tiles.append(_coverage("Peaks", peak["coverage_80"]))
    elif "covered" in tables.get("intervals", ()):
        tiles.append(_coverage("Readings", tables["intervals"]["covered"].iloc[0]))
    return tiles


def _coverage(what: str, share: float) -> Tile:
    label = f"{what} in the predicted range"
    return Tile("coverage", label, f"{100 * share:.0f}", "%", "ideally 80%")


def _over_time(rows: pd.DataFrame, zone: str) -> list[Chart]:
    def chart(name: str, title: str, caption: str, shown: pd.DataFrame) -> Chart:
        time, pen = wall_clock(shown.index), Pen(plot.BLUE)
        traces = [
            plot.line("Actual", time, shown["actual"], Pen(plot.INK, "dot", width=1.2)),
            plot.line("Predicted", time, shown["predicted"], pen),
        ]
        if "lower" in shown:
            known = shown["lower"].notna().to_numpy()
            traces[:0] = plot.band(time[known], shown["lower"][known], shown["upper"][known], pen)
        figure = plot.figure(traces, plot.time_axis(zone), plot.axis(f"Load ({_UNITS['load']})"))
        return Chart(name, title, caption, figure)

    # What wasn't scored leaves a gap in the curves.
    readings = rows.set_index("time")
    daily = readings[["actual", "predicted"]].tz_localize(None).resample("D").max()
    if "lower" not in rows:
        return [chart("test-days", "Each test day's mean", "The first seed's predictions.", daily)]
    week = readings[abs(readings.index - readings["actual"].idxmax()) <= pd.Timedelta(days=3.5)]
    caption = "Each day is forecast at noon the day before. The band is the model's interval."
    return [
        chart(
            "peak-week", "The days around the peak", caption, week.asfreq(rows["time"].diff().min())
        ),
        chart("test-days", "Each test day's peak", "The first seed's predictions.", daily),
    ]


def _scatter(rows: pd.DataFrame, target: str) -> Chart:
    shown, unit = rows, _UNITS[target]
    if len(rows) > _MOST_POINTS:
        # An even sample, which shows the density fairly, and the extremes.
        error = rows["predicted"] - rows["actual"]
        extremes = [
            pick(v)
            for v in (rows["actual"], rows["predicted"], error)
            for pick in (np.argmin, np.argmax)
        ]
        even = np.linspace(0, len(rows) - 1, _MOST_POINTS).astype(int)
        shown = rows.iloc[np.union1d(even, extremes)]
    ends = [rows["actual"].min(), rows["actual"].max()]
    traces = [
        plot.points(
            "Test", shown["actual"], shown["predicted"], Pen(plot.tint(plot.BLUE, 0.35)), 4
        ),
        plot.line("Perfect", ends, ends, Pen(plot.INK, "dash", width=1), hoverinfo="skip"),
    ]
    x, y = (plot.axis(f"{side} {target} ({unit})") for side in ("Actual", "Predicted"))
    figure = plot.figure(traces, x, y, hovermode="closest", showlegend=False)
    caption = "A perfect prediction lies on the dashed line." + thinning_note(rows, shown)
    caption += " 24 h is midnight." * (target == "arrival")
    return Chart(f"{target}-scatter", f"Predicted against actual {target}", caption, figure, True)


def _ranking(scores: pd.DataFrame, target: str, model: str) -> Chart:
    means = scores.groupby("model")["rmse"].mean().sort_values()
    colours = [plot.BLUE if name == model else plot.PALE for name in means.index]
    row = scores["model"].map({name: number for number, name in enumerate(means.index)})
    traces = [
        plot.bars("Mean", means, np.arange(len(means)), colours, orientation="h", hoverinfo="x"),
        plot.points("Seed", scores["rmse"], row, Pen(plot.INK), 4, hoverinfo="x"),
    ]
    x, y = plot.axis(f"RMSE ({_UNITS[target]})"), plot.rows_axis(list(means.index))
    figure = plot.figure(traces, x, y, hovermode="closest", showlegend=False, bargap=0.4)
    caption = "On the test data; shorter is better. A dot is one seed."
    return Chart(
        f"{target}-baselines", f"Error in {target}, beside baselines", caption, figure, True
    )
