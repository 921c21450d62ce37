"""Putting readings on a regular grid of time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted, duration_in_words
from feederfleet.readers.names import NOT_A_LOAD, has
from feederfleet.readers.rows import offer, separating_columns
from feederfleet.readers.table import Table, setting
from feederfleet.readers.units import quantity

LONGEST_REGISTER_GAP_S = 7200
MAX_CELLS = 1 << 27  # steps times columns: 1 GiB of numbers
_USUAL_STEPS_S = np.array([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 86_400])


@dataclass(frozen=True)
class Readings:
    """Values at times. They are plain arrays, as a file may hold thousands of meters."""

    times: pd.DatetimeIndex
    values: dict[str, np.ndarray]  # by role

    @property
    def step(self) -> pd.Timedelta:
        """Of readings on a grid."""
        return pd.Timedelta(self.times.asi8[1] - self.times.asi8[0])

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.times)


def on_grid(
    table: Table, readings: Readings, rows: np.ndarray, summed: list[str]
) -> tuple[Readings, int]:
    """Readings at regular times, and how many there were. `summed` roles become rates.

    `rows` are the readings' positions among the table's cells.
    """
    if (np.diff(readings.times.asi8) <= 0).any():
        readings = _one_a_time(table, readings, rows)
    times, values = readings.times, dict(readings.values)
    registers = [role for role in values if table.source.cumulative and quantity(role) == "load"]
    too_few = "it has fewer than two readings, so it is not a series."
    if len(times) < 2 + bool(registers):
        raise table.error(too_few)
    seconds = times.asi8 // 10**9
    step_s, lasts_s = _steps(table, seconds)
    if registers:
        elapsed_s = np.diff(seconds)
        short = elapsed_s <= np.maximum(LONGEST_REGISTER_GAP_S, 2 * lasts_s[:-1])
        rises = {role: _rises(table, role, values[role]) for role in registers}
        values, seconds = {role: values[role][:-1] for role in values}, seconds[:-1]
        for role in registers:
            values[role] = np.where(short, rises[role] * 3600 / elapsed_s, np.nan)
        lasts_s = np.where(short, elapsed_s + step_s // 2, step_s)
    values |= {role: values[role] / (lasts_s / 3600) for role in summed if role not in registers}

    # Most series are on their grid already, and a file may hold thousands of them.
    phase, moved = seconds[0] % step_s, 0
    slots = (seconds - phase) // step_s
    if (slots * step_s != seconds - phase).any():
        counts = np.bincount(seconds % step_s)
        phase = counts.argmax() if counts.max() > len(seconds) / 2 else 0
        slots, moved = (seconds - phase + step_s // 2) // step_s, len(seconds) - int(counts[phase])
    require_room(table, times[0], times[-1], step_s, len(values))
    if moved:
        table.notes.append(f"{counted(moved, 'reading')} off the regular step went to the nearest.")
    held = np.maximum(lasts_s // step_s, 1)
    if table.source.gaps == "hold":
        held[:-1] = np.maximum(np.diff(slots), 1)
    if held.max() > 1:
        values = {role: np.repeat(values[role], held) for role in values}
        slots = np.repeat(slots - np.cumsum(held) + held, held) + np.arange(held.sum())
    first = pd.Timestamp(slots[0] * step_s + phase, unit="s", tz=times.tz)
    slots -= slots[0]
    if not slots[-1]:
        raise table.error(too_few)
    times = pd.date_range(first, periods=slots[-1] + 1, freq=pd.offsets.Second(step_s))
    return Readings(times, {role: _means(slots, values[role]) for role in values}), len(seconds)


def _means(slots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each slot's mean, or NaN."""
    if (slots[1:] <= slots[:-1]).any():
        return pd.Series(values).groupby(slots).mean().reindex(range(slots[-1] + 1)).to_numpy()
    means = np.full(slots[-1] + 1, np.nan)
    means[slots] = values
    return means


def require_room(
    table: Table, first: pd.Timestamp, last: pd.Timestamp, step_s: int, columns: int
) -> None:
    if (last.timestamp() - first.timestamp()) / step_s * max(columns, 8) > MAX_CELLS:
        raise table.error(
            f"steps of {duration_in_words(step_s)} from {first:%Y-%m-%d} to {last:%Y-%m-%d} "
            "would take more than the limit of 1 GiB. Remove any stray date, or average the "
            "readings over longer steps."
        )


def _rises(table: Table, role: str, register: np.ndarray) -> np.ndarray:
    """A register's differences; NaN around a reset or a faulty reading."""
    rises = np.diff(register)
    falls = rises < 0
    if " - " in table.roles[role] or not falls.any():  # imports less exports may fall
        return rises
    if falls.sum() > max(2, len(falls) / 10):
        raise table.error(
            f'"{table.roles[role]}" falls {falls.sum():,} times, so it is no register. '
            "Unset `cumulative`."
        )
    # A fall may undo a spike, or start a dip from which the register leaps back.
    peak = np.fmax.accumulate(register)
    leaps = (register[:-1] < peak[:-1]) & (register[1:] >= peak[:-1])
    leaps[:-1] |= falls[1:] & (rises[:-1] >= -rises[1:])
    table.notes.append(f"The register falls {counted(falls.sum(), 'time')}, which leaves a gap.")
    return np.where(falls | leaps, np.nan, rises)


def report_register(table: Table, role: str, grid: Readings, summed: bool) -> None:
    """Report a load that looks like a register, unless `cumulative` settles that."""
    values = grid.values[role]
    values = values[~np.isnan(values)]
    changes = np.diff(values)
    if table.source.cumulative is not None or len(changes) < 6 or (changes >= 0).mean() < 0.99:
        return
    gains = changes[changes > 0]
    # No load climbs for a day on end, and a register stands far above what it gains in a step.
    climbs = len(changes) > 20 and len(gains) > len(changes) / 2
    climbs &= grid.times[-1] - grid.times[0] >= pd.Timedelta(hours=23)
    high = len(gains) > 5 and values.min() > 100 * np.median(gains)
    if (summed and climbs) or (high and (summed or table.units[role] == "not stated")):
        table.report(
            f'"{table.roles[role]}" only rises, like the register of a meter. Set '
            f"{setting('cumulative', True)} to take its differences, or false if it is no register."
        )


def _one_a_time(table: Table, readings: Readings, rows: np.ndarray) -> Readings:
    """In order, with one reading for each time."""
    order = np.argsort(readings.times.asi8, kind="stable")
    frame = readings.frame().iloc[order]
    if not frame.index.is_unique:
        frame = _merged(table, frame, rows[order])
    return Readings(frame.index, {role: frame[role].to_numpy() for role in frame})


def _merged(table: Table, readings: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    lines, times = table.cells.index[rows], readings.index
    repeated = readings.reset_index().duplicated().to_numpy()
    table.skip(lines[repeated], "a repeat of another row")
    readings, lines = readings[~repeated], lines[~repeated]
    clashing = readings.index.duplicated()
    if not clashing.any():
        return readings
    at = clashing.argmax()
    finding = (
        f"{counted(clashing.sum(), 'reading')} share a time with a different one, first "
        f"{table.place(lines[at])} with {table.place(lines[at - 1])}"
    )
    if clashing.sum() > min(max(4, len(readings) / 50), len(readings) / 4):
        raise table.error(f"{finding}. {_mends_for_clashes(table, rows, times)}")
    table.notes.append(f"{finding}; their mean was taken.")
    table.skip(lines[clashing], "averaged with another row of the same time")
    return readings.groupby(level=0).mean()


def _mends_for_clashes(table: Table, rows: np.ndarray, times: pd.Index) -> str:
    own = replace(table, cells=table.cells.iloc[rows])  # they may be one meter's, of millions
    columns = list(separating_columns(own, times).items())[:3]
    if not columns:
        return (
            "If it holds several meters, places or markets, add a column that names them. If "
            f"the time of day has its own column, set {setting('columns.time', 'Date + Time')}."
        )
    offers = "; or with ".join(offer(header, values) for header, values in columns)
    mends = f"It holds several series. Keep one with {offers}."
    loads = not has(" ".join(columns[0][1][:100]), NOT_A_LOAD)
    if loads and "load" in table.roles and "meter" not in table.roles:
        meter = setting("columns.meter", columns[0][0])
        mends += f" Only if all are loads to be added up, set {meter}."
    return mends


def _steps(table: Table, seconds: np.ndarray) -> tuple[int, np.ndarray]:
    """The grid's step, and how long each reading lasts: a file may change its step on the way."""
    gaps = np.diff(seconds)
    run_starts = np.append(0, np.flatnonzero(gaps[1:] != gaps[:-1]) + 1)
    run_lengths, run_gaps = np.append(run_starts[1:], len(gaps)) - run_starts, gaps[run_starts]
    by_size = np.argsort(run_gaps)
    step_s = int(run_gaps[by_size][run_lengths[by_size].cumsum().searchsorted(len(gaps) / 2)])
    nearest = int(_USUAL_STEPS_S[np.abs(np.log(_USUAL_STEPS_S / step_s)).argmin()])
    on_step = run_lengths[run_gaps % step_s == 0].sum()
    if step_s < 3700 and on_step < 0.9 * len(gaps):  # stamps that jitter
        step_s = nearest
    if step_s > 86_400:
        raise table.error(
            f"its readings are typically {duration_in_words(step_s)} apart, and one a day is "
            "the least. If that is not so, check the order of day and month (`date_order`)."
        )
    steady = (run_lengths >= 12) & (run_gaps <= 3600) & (3600 % run_gaps == 0)
    steps_s = np.unique(run_gaps[steady])
    if len(steps_s) < 2:
        return step_s, np.full(len(seconds), step_s)
    step_s = int(np.gcd.reduce(steps_s))
    table.notes.append(
        f"The step changes between {' and '.join(map(duration_in_words, steps_s))}; "
        "each coarser reading holds for all of its interval."
    )
    # A reading beside a gap lasts as long as those before it.
    steady = np.repeat(steady, run_lengths)
    lasts_s = pd.Series(np.append(np.where(steady, gaps, np.nan), np.nan)).ffill().bfill()
    return step_s, np.minimum(lasts_s.to_numpy(int), np.append(gaps, 3600))
