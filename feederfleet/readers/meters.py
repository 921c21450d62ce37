"""Tables of several meters: a series for each meter, and their sum."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.readers.gaps import without_short_gaps
from feederfleet.readers.meter_layout import rows_by_meter
from feederfleet.readers.placeholders import drop_flat_stretches, drop_spikes
from feederfleet.readers.regular import Readings, on_grid, report_register, require_room
from feederfleet.readers.starts import RowTimes
from feederfleet.readers.steps import on_steps
from feederfleet.readers.table import Table, quoted, setting

LEAST_REPORTING = 0.8  # of the meters' mean load, for a sum to be estimated
NOTES_SHOWN = 5
# Readings so far from all others, and so few, have a meter's unset clock.
STRAY_DAYS, STRAY_SHARE = 366, 0.05
# For each meter in turn: its rows among the table's cells, and its readings in them.
EachMeter = Iterator[tuple[np.ndarray, np.ndarray]]


def by_rows(table: Table, load: np.ndarray, times: RowTimes, meters: pd.Categorical) -> EachMeter:
    table.skip(table.cells.index[times.usable & meters.isna()], "no meter")
    for rows in rows_by_meter(np.where(times.usable, meters.codes, -1), len(meters.categories)):
        yield rows, load[rows]


def by_columns(table: Table, load: np.ndarray, times: RowTimes) -> EachMeter:
    lines = table.cells.index.to_numpy()
    for column in load:
        blank = np.isnan(column)
        table.skip(lines[times.usable & blank], "no value")
        rows = np.flatnonzero(times.usable & ~blank)
        yield rows, column[rows]


def on_common_grid(
    table: Table, names: list[str], each: EachMeter, times: RowTimes, summed: bool, *, export: bool
) -> tuple[pd.DataFrame, int]:
    """A column a meter, in kW, and how many readings there were.

    In an `export`, a meter that can't be read is left out, as long as most can.
    """
    lines, stray = table.cells.index, _stray(times) if export else None
    series, count, notes, sparse = {}, 0, [], []
    failed: dict[str, str] = {}
    for name, (rows, load) in zip(names, each, strict=True):
        if stray is not None:
            table.skip(lines[rows[stray[rows]]], "a date over a year from all the others")
            rows, load = rows[~stray[rows]], load[~stray[rows]]
        if len(rows) < 3:
            table.skip(lines[rows], "a meter with under three readings")
            sparse.append(name)
            continue
        alone = replace(table, notes=[], problems=[])
        try:
            readings = Readings(times.of(rows), {"load": load})
            series[name], read = _one_meter(alone, readings, rows, summed, export)
        except InputError as error:
            failed[name] = error.problems[0].removeprefix(f"{table.name}: ")
            if not export or len(failed) > len(names) / 2:
                raise table.error('meter "{}": {}'.format(*next(iter(failed.items())))) from None
            table.skip(lines[rows], "a meter that can't be read")
        else:
            count += read
            notes += [f'Meter "{name}": {note}' for note in alone.notes]
    notes[:0] = [f'Meter "{name}" is left out: {why}' for name, why in failed.items()]
    if not series:
        raise table.error(" ".join(["none of its meters has three good readings.", *notes[:1]]))
    table.notes += notes[:NOTES_SHOWN]
    if len(notes) > NOTES_SHOWN:
        table.notes.append(f"{len(notes) - NOTES_SHOWN:,} more such notes on meters are left out.")
    if len(failed) > NOTES_SHOWN:
        table.notes.append(f"Meters that can't be read are left out: {quoted(failed)}.")
    if sparse:
        table.notes.append(f"Meters with under three readings are left out: {quoted(sparse)}.")
    return _on_common_steps(table, series), count


def _one_meter(
    table: Table, readings: Readings, rows: np.ndarray, summed: bool, export: bool
) -> tuple[Readings, int]:
    grid, count = on_grid(table, readings, rows, ["load"] * summed)
    if export:
        report_register(table, "load", grid, summed)
        drop_spikes(table, grid)
    table.require_no_problems()
    if np.isnan(grid.values["load"]).all():
        raise table.error("it has fewer than two good readings.")
    drop_flat_stretches(table, grid, grid.step)
    return grid, count


def _stray(times: RowTimes) -> np.ndarray | None:
    """Whether each row has the date of an unset clock, if any has."""
    dated = np.flatnonzero(times.starts.notna())
    dated = dated[times.starts[dated].argsort()]
    stretch = np.cumsum(times.starts[dated].diff() > pd.Timedelta(days=STRAY_DAYS))
    if not stretch.any():
        return None
    counts = np.bincount(times.time_of[times.usable], minlength=len(times.starts))
    stray = np.zeros(len(counts), bool)
    stray[dated] = (np.bincount(stretch, counts[dated]) < STRAY_SHARE * counts.sum())[stretch]
    return stray[times.time_of]


def _on_common_steps(table: Table, series: dict[str, Readings]) -> pd.DataFrame:
    """On the finest step that a quarter of the meters reach. `series` is emptied."""
    names, steps = list(series), [meter.step for meter in series.values()]
    step = sorted(steps)[(len(steps) - 1) // 4]
    spans = [
        (meter.times[0], meter.times[-1] + own)
        for meter, own in zip(series.values(), steps, strict=True)
    ]
    # The steps fall where most meters' do, whatever one with a wrong clock does.
    starts = pd.DatetimeIndex([start for start, _ in spans])
    offsets = (starts - starts[0]) % step
    usual = starts[0] + offsets.value_counts().idxmax()
    first, end = usual + (starts.min() - usual) // step * step, max(end for _, end in spans)
    require_room(table, first, end, int(step.total_seconds()), len(names))
    times = pd.date_range(first, end, freq=step, inclusive="left")
    kw = np.full((len(names), len(times)), np.nan)
    for row, name in enumerate(names):
        meter = series.pop(name)
        at, off_step = divmod(meter.times[0] - first, step)
        if steps[row] == step and not off_step:
            kw[row, at : at + len(meter.times)] = meter.values["load"]
        else:
            kw[row] = on_steps(meter.frame()["load"], times, step)
    return pd.DataFrame(kw.T, times, names, copy=False)


def plain_sum(meters: pd.DataFrame) -> pd.Series:
    """The sum of the readings that there are; NaN where there is none."""
    kw = meters.to_numpy()
    known = ~np.isnan(kw)
    return pd.Series(kw.sum(axis=1, where=known), meters.index).where(known.any(axis=1))


def estimated_sum(table: Table, meters: pd.DataFrame) -> pd.Series:
    """The meters' sum. A few that are missing are taken to keep their usual share of it."""
    step = meters.index[1] - meters.index[0]
    meters = meters.apply(without_short_gaps, role="load", step=step).where(
        meters.notna().any(axis=1), axis=0
    )
    size = meters.abs().mean().fillna(0) + 1e-12
    reporting = meters.notna().astype(float) @ size / size.sum()
    table.notes.append(
        f"The load is the sum of {counted(meters.shape[1], 'meter')}; "
        f"{setting('rows.' + table.roles['meter'], str(meters.columns[0]))} keeps one."
    )
    enough = reporting >= LEAST_REPORTING
    if estimated := int((enough & meters.isna().any(axis=1)).sum()):
        table.notes.append(
            f"In {counted(estimated, 'step')} a few meters have no reading, and the sum of the "
            "others was scaled up by their usual share."
        )
    return (meters.sum(axis=1) / reporting).where(enough)
