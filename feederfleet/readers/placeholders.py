"""Values that stand for "no data": runs of nines, unpublished prices and stuck meters."""

import re

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.readers.gaps import run_lengths
from feederfleet.readers.regular import Readings
from feederfleet.readers.table import Table, quoted, setting

UNPUBLISHED = pd.Timedelta(hours=12)
STUCK = pd.Timedelta(hours=24)
SPIKE_FACTOR, LEAST_SPIKE_KW, VAST_KW = 20, 100, 10_000
_WEATHER = ("temperature", "humidity", "rain", "irradiance")
# The least run of nines that is a mark: 99.9 is a usual load, and 999 a usual bid.
_LEAST_MARK = {"price": 9999, **dict.fromkeys(_WEATHER, 99.9)}
_KEEP = f"read as missing, unless {setting('placeholders', 'keep')}."


def drop_nines(table: Table, header: str, quantity: str, values: np.ndarray) -> None:
    """Blank marks such as 9999.9 and -999, where they lie far outside the column's other values."""
    if table.source.placeholders == "keep":
        return
    least = _LEAST_MARK.get(quantity, 999)
    large = np.unique(values[(values >= least) | (values <= -least)])
    large = large[np.abs(large) / 10 ** np.ceil(np.log10(np.abs(large))) > 0.998]
    marks = [value for value in large if re.fullmatch(r"-?9+\.(?:9+|0)", str(value))]
    if not marks:
        return
    others = np.abs(values[~np.isin(values, marks) & ~np.isnan(values)])
    reach = 2 * np.percentile(others, 99) if len(others) else 0
    marks = [m for m in marks if abs(m) > reach or (m < -900 and quantity in _WEATHER)]
    if (marked := np.isin(values, marks)).any():
        values[marked] = np.nan
        table.notes.append(
            f'"{header}" has {" or ".join(f"{mark:.10g}" for mark in marks)} in '
            f"{counted(marked.sum(), 'cell')}, first in "
            f"{table.place(table.cells.index[marked.argmax()])}: {_KEEP}"
        )


def drop_flat_stretches(table: Table, grid: Readings, step: pd.Timedelta) -> None:
    """Blank the stretches that a market had not yet published, or in which a meter stood still."""
    if table.source.placeholders == "keep":
        return
    for role, values in grid.values.items():
        if role in {"day_ahead", "real_time"}:
            zero = values == 0
            if role == "real_time" and "day_ahead" in grid.values:
                zero &= grid.values["day_ahead"] != 0
            else:  # Zero is a real price too, so only the zeros that close the file count.
                priced = np.nan_to_num(values) != 0
                zero &= priced.any() & (np.cumsum(priced) == priced.sum())
            flat = run_lengths(zero) >= max(2, UNPUBLISHED / step)
            finding = "stays at exactly zero for 12 hours or more"
        elif role.startswith(("load", "bus_")) or role == "temperature":
            # Air over the sea can keep one whole degree for a day.
            flat = _stuck(values, (2 if role == "temperature" else 1) * STUCK / step)
            finding = "repeats one value for a day or more"
        else:
            continue
        if flat.any():
            values[flat] = np.nan
            days = list(dict.fromkeys(grid.times[flat].strftime("%Y-%m-%d")))
            table.notes.append(
                f"{counted(flat.sum(), 'reading')} on {quoted(days, 5)}, where {role} {finding}, "
                f"were {_KEEP}"
            )


def drop_spikes(table: Table, grid: Readings) -> None:
    """Blank a meter's readings that no customer of its size could draw."""
    size_kw = np.abs(grid.values["load"])
    if table.source.placeholders == "keep" or not (size_kw > LEAST_SPIKE_KW).any():
        return
    drawing_kw = size_kw[size_kw > 0]
    usual_kw, rare_kw = SPIKE_FACTOR * np.percentile(drawing_kw, [99, 99.9], method="lower")
    # A machine that seldom runs is no fault, so only vast readings may come back that often.
    most_kw = min(max(rare_kw, LEAST_SPIKE_KW), max(usual_kw, VAST_KW))
    if (spikes := size_kw > most_kw).any():
        grid.values["load"][spikes] = np.nan
        table.notes.append(
            f"{counted(spikes.sum(), 'reading')} of up to {drawing_kw.max():,.0f} kW, far above "
            f"its others, first on {grid.times[spikes][0]:%Y-%m-%d}: {_KEEP}"
        )


def _stuck(values: np.ndarray, steps: float) -> np.ndarray:
    """Repeats over so many steps, in a series that otherwise moves. Zeros are outages or nights."""
    repeats = np.append(False, values[1:] == values[:-1]) & (values != 0)
    least = max(11, steps - 1)
    if np.count_nonzero(repeats) < least:
        return np.zeros_like(repeats)
    stuck = run_lengths(repeats) >= least
    elsewhere = repeats[~stuck & ~np.isnan(values)]
    return stuck & (len(elsewhere) > 11 and elsewhere.mean() < 0.5)
