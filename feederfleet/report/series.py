"""Long series made small enough to draw, with every peak kept."""

import numpy as np
import pandas as pd

SPANS = 1500


def thinned(table: pd.DataFrame, columns: list[str], spans: int = SPANS) -> pd.DataFrame:
    """Of each span of rows, those where a column is lowest, highest or first missing."""
    if len(table) <= 2 * spans:
        return table
    width = -(-len(table) // spans)
    values = np.pad(table[columns].to_numpy(float), ((0, -len(table) % width), (0, 0)), "edge")
    values = values.reshape(-1, width, len(columns))
    missing = np.isnan(values)
    picks = [
        np.where(missing, np.inf, values).argmin(axis=1),
        np.where(missing, -np.inf, values).argmax(axis=1),
        missing.argmax(axis=1)[:, missing.any(axis=(0, 1))],
    ]
    rows = np.hstack(picks) + width * np.arange(len(values))[:, None]
    return table.iloc[np.unique(np.r_[0, rows.ravel(), len(table) - 1])]


def thinning_note(whole: pd.DataFrame, shown: pd.DataFrame) -> str:
    note = f" Drawn from {len(shown):,} of {len(whole):,} points, which include every peak."
    return note * (len(shown) < len(whole))


def wall_clock(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    """Local times without a zone, which is all that Plotly can show.

    The hour that autumn repeats is drawn twice at half its width, so time never runs backwards.
    """
    stamps = pd.DatetimeIndex(times)
    wall = stamps.tz_localize(None)
    earlier, later = (
        wall.tz_localize(stamps.tz, ambiguous=np.full(len(wall), summer))
        for summer in (True, False)
    )
    hour = wall.floor("h")
    squeezed = hour + (wall - hour + (stamps - earlier)) / 2
    return np.where(earlier == later, wall, squeezed).astype("datetime64[s]")
