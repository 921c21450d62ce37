"""Filling each meter's gaps from its own readings."""

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted, duration_in_words
from feederfleet.readers.gaps import SHORT_GAP, run_lengths

# A gap of all the meters that is longer than this is time that the export doesn't cover.
LONGEST_COMMON_GAP = pd.Timedelta(days=7)
# Where a reading is taken from, in this order. A real day keeps the peaks that a mean would lose.
DAYS_BEFORE = (7, 14, 21, 28, 1, 2, 3, 4, 5, 6, -7, -14, -1)
METERS_SHOWN = 10


def fill_meters(meters: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The meters without their gaps, and a note that counts what was filled."""
    kw, step = meters.to_numpy(float).T.copy(), meters.index[1] - meters.index[0]
    missing = np.isnan(kw)
    covered = run_lengths(missing.all(axis=0)) <= LONGEST_COMMON_GAP / step
    counts = pd.Series((missing & covered).sum(axis=1), meters.columns)
    if not counts.any():
        return meters, []
    wall = meters.index.tz_localize(None)
    once = np.flatnonzero(~wall.duplicated())
    # The last entry stands for a time outside the file.
    like = [
        np.append(once, len(wall))[wall[once].get_indexer(wall - pd.Timedelta(days=days))]
        for days in DAYS_BEFORE
    ]
    clock = pd.factorize(wall - wall.normalize())[0]
    for row in np.flatnonzero(counts):
        kw[row, covered] = _filled(kw[row], SHORT_GAP // step, like, clock)[covered]
    most = counts[counts > 0].sort_values(ascending=False, kind="stable")
    shown = ", ".join(f'"{name}" {count:,}' for name, count in most[:METERS_SHOWN].items())
    note = (
        f"Gaps of {counted(len(most), 'meter')} were filled from the meter's own readings, "
        f"{counted(most.sum(), 'step')} of {duration_in_words(step.total_seconds())} in all "
        f"({most.sum() / covered.sum() / len(kw):.2%}): {shown}"
        f"{' and more' * (len(most) > METERS_SHOWN)}."
    )
    return pd.DataFrame(kw.T, meters.index, meters.columns, copy=False), [note]


def _filled(kw: np.ndarray, short: int, like: list[np.ndarray], clock: np.ndarray) -> np.ndarray:
    """By a line over a short gap; else from a like day; else by the mean at that time of day."""
    missing, filled, padded = np.isnan(kw), kw.copy(), np.append(kw, np.nan)
    known = np.flatnonzero(~missing)
    gaps = np.flatnonzero(missing & (run_lengths(missing) <= short))
    filled[gaps] = np.interp(gaps, known, kw[known])
    for source in like:
        gaps = np.flatnonzero(np.isnan(filled))
        if not len(gaps):
            return filled
        filled[gaps] = padded[source[gaps]]
    usual = pd.Series(kw).groupby(clock).mean().fillna(kw[known].mean()).to_numpy()
    return np.where(np.isnan(filled), usual[clock], filled)
