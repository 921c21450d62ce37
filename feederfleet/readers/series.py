"""Load, meters, weather and prices as regular series, with their totals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.readers.gaps import fill_short_gaps
from feederfleet.readers.meter_layout import distinct_times, meter_column, take_meter_columns
from feederfleet.readers.meters import by_columns, by_rows, estimated_sum, on_common_grid, plain_sum
from feederfleet.readers.names import UNIT, has
from feederfleet.readers.numbers import affix
from feederfleet.readers.placeholders import drop_flat_stretches
from feederfleet.readers.regular import Readings, on_grid, report_register
from feederfleet.readers.roles import terms
from feederfleet.readers.series_roles import assign_roles, assign_weather, read_values
from feederfleet.readers.series_times import (
    read_timing,
    read_wide_timing,
    require_dates,
    step_columns,
)
from feederfleet.readers.starts import RowTimes, row_times
from feederfleet.readers.steps import on_steps
from feederfleet.readers.table import Table, coded, setting, stacked
from feederfleet.readers.typical_year import in_one_year
from feederfleet.readers.units import PRICES, UNITS, currency, quantity

# The tidy table, its totals, and the kW of any meters.
Series = tuple[pd.DataFrame, dict[str, Any], pd.DataFrame | None]


@dataclass(frozen=True)
class _Rows:
    """A table with a row a reading."""

    times: RowTimes
    values: dict[str, np.ndarray]  # by role
    summed: list[str]  # the roles that are sums over an interval
    meters: pd.Categorical | None = None


def read_series(table: Table, main: str, timezone: str) -> Series:
    """The `main` role is load, temperature or a price. The load of several meters is their sum."""
    require_dates(table)
    steps = step_columns(table)
    meters = meter_column(table, len(steps) or 1, expected=False) if main == "load" else None
    rows, each = _read_rows(table, main, steps, meters, timezone), None
    if meters is None:
        at = np.flatnonzero(rows.times.usable)
        readings = Readings(rows.times.of(at), {r: own[at] for r, own in rows.values.items()})
        grid, count = on_grid(table, readings, at, rows.summed)
    else:
        each, count = _long_meters(table, rows, export=False)
        grid = _with_weather(table, estimated_sum(table, each), rows)
    step, grid = grid.step, replace(grid, times=rows.times.local(grid.times, timezone))
    leading = _leading(main, grid.values)
    for role in leading if main == "load" else ():
        report_register(table, role, grid, role in rows.summed)
    table.require_no_problems()

    read = grid.frame()[leading].notna().any(axis=1)
    drop_flat_stretches(table, grid, step)
    tidy = grid.frame()
    if (last := tidy[leading].last_valid_index()) is not None and last > tidy.index[0]:
        tidy, count = tidy.loc[:last].copy(), count - read[read.index > last].sum()
    if buses := [role for role in tidy if role.startswith("bus_")]:
        tidy.insert(0, "load", tidy[buses].sum(axis=1, skipna=False))
    totals = {"rows": int(count), **_totals(table, tidy, main, step)}
    if each is not None:
        each.index, totals["meters"] = grid.times, each.shape[1]
    return fill_short_gaps(table, tidy, step, totals), totals, each


def read_meters(table: Table, timezone: str) -> Series:
    """A utility's export. The meters' gaps are filled later, once it is known which are used."""
    require_dates(table)
    table.tolerance = 0.5  # so that a few meters' unreadable cells are gaps
    steps = step_columns(table)
    if (meters := meter_column(table, len(steps) or 1, expected=True)) is not None:
        rows = _read_rows(table, "load", steps, meters, timezone)
        each, count = _long_meters(table, rows, export=True)
    else:
        names, load, unit = take_meter_columns(table)
        timing = read_timing(table)
        assign_weather(table, ())
        times = row_times(table, "load", timing, np.arange(load.shape[1]), load, timezone)
        rows = _Rows(times, *read_values(table, "load"))
        _require_unit(table)
        each, count = on_common_grid(
            table, names, by_columns(table, load, times), times, unit.summed, export=True
        )
    grid = _with_weather(table, plain_sum(each), rows)
    each.index = times_local = rows.times.local(grid.times, timezone)
    tidy = grid.frame().set_axis(times_local)
    table.require_no_problems()
    table.notes.append(f"The load is the sum of {counted(each.shape[1], 'meter')}, as read.")
    totals = {"rows": count, **_totals(table, tidy, "load", grid.step), "meters": each.shape[1]}
    weather = fill_short_gaps(table, tidy.drop(columns="load"), grid.step, totals)
    return tidy[["load"]].join(weather), totals, each


def _read_rows(
    table: Table, main: str, steps: list[str], meters: pd.Categorical | None, timezone: str
) -> _Rows:
    """`steps` are the columns of a table with a row a day, whose cells get a row each."""
    timing = None
    timed, time_of = (
        (table, np.arange(len(table.cells))) if meters is None else distinct_times(table, meters)
    )
    with table.reading_on():
        timing = read_wide_timing(timed, steps) if steps else read_timing(timed)
    if steps:
        _give_each_step_a_row(table, steps, main)
        time_of = np.add.outer(time_of * len(steps), np.arange(len(steps), dtype=np.int32)).ravel()
        meters = None if meters is None else meters.repeat(len(steps))
    else:
        assign_roles(table, main)
    values, summed = read_values(table, main)
    leading = [values[role] for role in _leading(main, values)]
    if timing is None or not leading:
        raise InputError(*table.problems)
    if main == "temperature":
        timing = replace(timing, stamps=in_one_year(table, timing.stamps))
    role = main if main in values else next(iter(values))
    return _Rows(row_times(table, role, timing, time_of, leading, timezone), values, summed, meters)


def _give_each_step_a_row(table: Table, steps: list[str], role: str) -> None:
    rows = np.arange(len(table.cells), dtype=np.int32)
    row_by_row = np.add.outer(rows, len(rows) * np.arange(len(steps), dtype=np.int32)).ravel()
    values = stacked(table.cells[steps]).take(row_by_row)
    others = table.cells.drop(columns=steps).apply(coded).iloc[rows.repeat(len(steps))]
    table.roles[role] = f"{steps[0]} … {steps[-1]}"
    table.cells = others.assign(**{table.roles[role]: values})


def _leading(main: str, roles: dict[str, np.ndarray]) -> list[str]:
    """The roles of which a row needs one to count as a reading."""
    return [role for role in roles if main == "temperature" or quantity(role) == quantity(main)]


def _long_meters(table: Table, rows: _Rows, *, export: bool) -> tuple[pd.DataFrame, int]:
    assert rows.meters is not None
    if "load" not in rows.values:
        raise table.error("a table has a column of meters or a column for each bus, not both.")
    if export:
        _require_unit(table)
    table.require_no_problems()
    each = by_rows(table, rows.values["load"], rows.times, rows.meters)
    names, summed = list(rows.meters.categories), "load" in rows.summed
    return on_common_grid(table, names, each, rows.times, summed, export=export)


def _require_unit(table: Table) -> None:
    if table.units["load"] == "not stated":
        raise table.error(
            f"it states no unit for its readings, which are used as they are. Set "
            f'{setting("units.load", "kWh")} if each is the energy of an interval, or "kW".'
        )


def _with_weather(table: Table, load: pd.Series, rows: _Rows) -> Readings:
    """The meters' sum, with the mean of any weather that their rows hold."""
    grid = Readings(load.index, {"load": load.to_numpy()})
    for role in [role for role in rows.values if role != "load"]:
        at = np.flatnonzero(rows.times.usable)
        mean = pd.Series(rows.values[role][at]).groupby(rows.times.of(at)).mean()
        readings = Readings(mean.index, {role: mean.to_numpy()})
        weather = on_grid(table, readings, at[: len(mean)], [role] * (role in rows.summed))[0]
        grid.values[role] = on_steps(weather.frame()[role], grid.times, grid.step)
    return grid


def _totals(table: Table, grid: pd.DataFrame, main: str, step: pd.Timedelta) -> dict[str, Any]:
    lead = main if main in grid else grid.columns[0]
    totals = {
        "start": grid.index[0].isoformat(),
        "end": grid.index[-1].isoformat(),
        "step_minutes": step / pd.Timedelta(minutes=1),
        "series": lead,
        "unit": None if table.units.get(lead) == "not stated" else UNITS[quantity(lead)][0].name,
        **{name: float(grid[lead].agg(name)) for name in ("mean", "min", "max")},
    }
    if np.isnan(totals["mean"]):
        raise table.error(f"it has no time with a value for {lead}.")
    if totals["unit"] == "kW":
        totals["energy_kwh"] = float(grid[lead].sum() * (step / pd.Timedelta(hours=1)))
    if main in PRICES:
        totals["currency"] = _currency(table, table.roles[main])
    if main == "temperature":
        totals["typical_year"] = table.typical_year
    return totals


def _currency(table: Table, expression: str) -> str | None:
    texts = [expression, *(affix(table, header) for header in terms(table, expression))]
    columns = [header for header in table.headers if has(header, "currency") or UNIT.rank(header)]
    texts += [str(cell) for header in columns for cell in table.sample(header)[:1]]
    return next(filter(None, map(currency, texts + table.titles)), None)
