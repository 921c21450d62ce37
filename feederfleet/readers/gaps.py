"""Filling the short gaps of a series."""

from typing import Any

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted, duration_in_words
from feederfleet.readers.steps import HOLD_HINT
from feederfleet.readers.table import Table
from feederfleet.readers.units import PRICES, quantity

SHORT_GAP, SHORT_WEATHER_GAP = pd.Timedelta(hours=2), pd.Timedelta(hours=6)


def run_lengths(marked: np.ndarray) -> np.ndarray:
    """For each marked position, the length of the run of marked ones that it is in; else 0."""
    run = np.cumsum(np.diff(marked, prepend=False))
    return np.bincount(run)[run] * marked


def without_short_gaps(series: pd.Series, role: str, step: pd.Timedelta) -> pd.Series:
    """Inner gaps are bridged by a line, or for a price by the last one."""
    missing = series.isna().to_numpy()
    if not missing.any():
        return series
    longest = SHORT_GAP if quantity(role) in {"load", "price"} else SHORT_WEATHER_GAP
    fill = series.ffill if role in PRICES else series.interpolate
    return fill(limit_area="inside").where(run_lengths(missing) <= max(1, longest // step))


def fill_short_gaps(
    table: Table, grid: pd.DataFrame, step: pd.Timedelta, totals: dict[str, Any]
) -> pd.DataFrame:
    """The grid with its short gaps filled. `totals` gains what was filled and what was not."""
    filled = pd.DataFrame({r: without_short_gaps(grid[r], r, step) for r in grid}, grid.index)
    if buses := [role for role in grid if role.startswith("bus_")]:
        filled["load"] = filled[buses].sum(axis=1, skipna=False)
    totals["filled"], totals["missing"] = {}, {}
    for role in grid.columns.difference(buses, sort=False):
        missing = filled[role].isna()
        if count := int((grid[role].isna() & ~missing).sum()):
            totals["filled"][role] = count
            table.notes.append(f"Short gaps in {role} were filled: {counted(count, 'step')}.")
        if count := int(missing.sum()):
            totals["missing"][role] = count
            table.notes.append(
                f"Long gaps leave {role} without a value for "
                f"{duration_in_words(count * step.total_seconds())}, first at "
                f"{missing.idxmax():%Y-%m-%d %H:%M}."
                + (f" {HOLD_HINT}" if role == "day_ahead" else "")
            )
    if "load" in grid:
        filled = filled.assign(filled=grid["load"].isna() & filled["load"].notna())
    return filled
