"""The report of a sweep: each figure's response to the varied settings, with its intervals."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.report import plot
from feederfleet.report.content import Block, Chart, Column, Listing, Report, Section, Tile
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
from feederfleet.studies.effects import main_effects, value_text
from feederfleet.studies.results import StoredSweep

_DRAWN = (
    "max_loading_percent",
    "min_vm_pu",
    "failed",
    "peak_kw",
    "schedule_cost",
    "cost_per_kwh",
    "service_level",
    "left_unserved",
    "mean_wait_minutes",
    "shortfall_kwh",
    "max_unbalance_percent",
    "hot_spot_c",
)
_MOST_SERIES = 12
_MOST_CATEGORIES = 40
_MOST_ROWS = 500
# Most settings carry their unit in their name.
_UNITS = {"fleet.penetration": "vehicles a home", "base_load.temperature_offset": "°C"}


def compose(result: StoredSweep) -> Report:
    summary = result.summary
    varied = summary["varied"]
    variants = pd.DataFrame(list(product(*varied.values())), summary["variants"], list(varied))
    wide = result.means.pivot(index="variant", columns="figure", values="mean")
    keys = known(wide, _DRAWN)
    failures = result.runs.groupby("variant")["failed"].sum()
    limits = {"max_loading_percent": loading_limits(summary)}
    if "grid.voltage_band" not in varied and set(result.runs["criterion"].dropna()) == {"band"}:
        limits["min_vm_pu"] = {"Limit": 1 - summary["voltage_band"]}
    rows = {key: _of(result.means, key, variants) for key in keys}
    rows["failed"] = variants.join(_failure_intervals(failures, summary))
    # A figure that no variant changes would be a flat line, which says something only at a limit.
    drawn = [key for key in nonzero(wide, keys) if wide[key].nunique() > 1 or key in limits]
    charts: list[Block] = [_response(rows[key], key, limits.get(key, {}), summary) for key in drawn]
    if len(effects := main_effects(result.means, varied, drawn)):
        charts.insert(0, _effects(effects, summary))
    interval = f" ± or brackets give the {percent(summary['confidence'])} interval."
    interval *= summary["seeds"] > 1
    caption = f"Means over the seeds.{interval}" if interval else "Each variant ran on one seed."
    keys = [key for key in keys if key != "failed"]
    caption, shown = _table(result.means, variants, keys, summary, caption)
    counts = failures[variants.index[:_MOST_ROWS]]
    texts = [f"{count:,} of {summary['seeds']:,}" for count in counts]
    shown.insert(len(varied), Column("Runs that fail", texts, True, list(counts > 0)))
    tables = [Listing("means", "Every variant", caption, shown, key_columns=len(varied))]
    if len(result.differences):
        caption = f"Each variant less {variants.index[0]}, on the same seeds.{interval}"
        caption, shown = _table(result.differences, variants[1:], keys, summary, caption, "+")
        title = "Against the first variant"
        tables.append(Listing("differences", title, caption, shown, key_columns=len(varied)))
    sections = [Section("Response", charts), Section("Variants", tables)]
    safe = int((wide["failed"] == 0).sum())
    tiles = [Tile("safe", "Variants that pass", f"{safe:,}", "", f"of {len(variants):,}", not safe)]
    for key in known(wide, ("peak_kw", "min_vm_pu", "cost_per_kwh")):
        one = quantity(key, summary)
        ends = "–".join(dict.fromkeys([one.text(wide[key].min()), one.text(wide[key].max())]))
        tiles.append(Tile(key, one.label, ends, one.unit, "across the variants"))
    return Report("Sweep", subject(summary), tiles, sections, not safe)


def _failure_intervals(failures: pd.Series, summary: Summary) -> pd.DataFrame:
    """Clopper and Pearson's. The stored one, of a mean, would be 0 to 0 with no failure."""
    from feederfleet.studies.search import bounds  # No other report needs SciPy.

    seeds = summary["seeds"]
    low, high = bounds(failures.to_numpy(float), seeds, (1 + summary["confidence"]) / 2)
    table = pd.DataFrame({"mean": failures / seeds, "low": low, "high": high}, dtype=float)
    return table if seeds > 1 else table.assign(low=np.nan, high=np.nan)


def _effects(effects: pd.DataFrame, summary: Summary) -> Listing:
    changes = effects.pivot(index="setting", columns="figure", values="change")
    keys = known(changes, _DRAWN)
    changes = changes.sort_values(keys[0], ascending=False)
    caption = (
        "How far each figure moves over a setting's values, averaged over the other settings and "
        "the seeds. A small change may be chance."
    )
    shown = [words("Setting", changes.index), *columns(changes, keys, summary)]
    return Listing("effects", "What each setting changes", caption, shown)


def _of(table: pd.DataFrame, key: str, variants: pd.DataFrame) -> pd.DataFrame:
    own = table[table["figure"] == key].set_index("variant")[["mean", "low", "high"]]
    return variants.join(own.astype(float))


def _response(rows: pd.DataFrame, key: str, limits: dict[str, float], summary: Summary) -> Chart:
    """The numeric setting with the most values runs along the axis; the others tell lines apart."""
    varied, shown = summary["varied"], quantity(key, summary)
    numeric = {name: not isinstance(values[0], str) for name, values in varied.items()}
    along = max(
        varied, key=lambda name: (numeric[name] and len(varied[name]) > 1, len(varied[name]))
    )
    others = [name for name in varied if name != along]
    series = list(rows.groupby(others, sort=False)) if others else [((), rows)]
    categories = varied[along][:_MOST_CATEGORIES]
    traces, count = [], min(len(series), _MOST_SERIES)
    for number, (values, own) in enumerate(series[:count]):
        name = ", ".join(
            value if isinstance(value, str) else f"{other.rpartition('.')[2]} {value_text(value)}"
            for other, value in zip(others, values, strict=True)
        )
        pen = Pen.nth(number)
        own = own.sort_values(along) if numeric[along] else own[:_MOST_CATEGORIES]
        ends = own[["mean", "low", "high"]].clip(*shown.bounds)
        mean, low, high = shown.scale * ends.to_numpy().T
        whiskers = plot.whiskers(mean, low, high, pen.colour)
        if numeric[along]:
            trace = plot.line(name, own[along], mean, pen, mode="lines+markers", error_y=whiskers)
        else:
            row = np.arange(len(own)) + 0.7 * ((number + 0.5) / count - 0.5)
            trace = plot.points(name, mean, row, pen, error_x=whiskers, hoverinfo="x+name")
        traces.append(trace)

    response = plot.axis(shown.title, shown.digits)
    if key == "failed":
        response["range"] = [-4, 104]
    elif key == "shortfall_kwh":
        response |= plot.from_zero(rows["mean"])
    legend_px = 16 * count * bool(others)
    lines = plot.limits(limits, "y" if numeric[along] else "x")
    shapes = [line | {"showlegend": False} for line in lines]
    layout: dict[str, Any] = {"shapes": shapes, "showlegend": bool(others)}
    if numeric[along]:
        x = plot.axis(f"{along} ({_UNITS[along]})" if along in _UNITS else along)
        figure = plot.figure(traces, x, response, 300 + legend_px, **layout)
    else:
        height = plot.rows_height(len(categories) * -(-count // 3)) + legend_px
        y = plot.rows_axis(categories)
        figure = plot.figure(traces, response, y, height, hovermode="closest", **layout)
    drawn = sum(len(trace["x"]) for trace in traces)
    caption = (
        f"Mean and {percent(summary['confidence'])} interval. " * (summary["seeds"] > 1)
        + limits_caption(limits)
        + f"This shows {drawn:,} of {len(rows):,} variants." * (drawn < len(rows))
    )
    return Chart(key.replace("_", "-"), shown.label, caption, figure, half=True)


def _table(
    table: pd.DataFrame,
    variants: pd.DataFrame,
    keys: list[str],
    summary: Summary,
    caption: str,
    sign: str = "-",
) -> tuple[str, list[Column]]:
    first = variants[:_MOST_ROWS]
    shown = [words(name.replace(".", ".\u200b"), map(value_text, first[name])) for name in first]
    shown += [quantity(key, summary).interval_column(_of(table, key, first), sign) for key in keys]
    if len(first) < len(variants):
        caption += f" These are the first {len(first)} of {len(variants):,} in the result's table."
    return caption, shown
