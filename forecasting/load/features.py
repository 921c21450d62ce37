"""What is known about each slot of a day when its bid closes, at noon the day before."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import dates
from feederfleet.forecasting.load.workdays import calendar

# No input looks further back than this.
LOOKBACK_DAYS = 42
SIMILAR_DAYS = 3


def features(
    load: pd.DataFrame,
    known: int,
    components: np.ndarray,
    curves: list[np.ndarray],
    country: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Inputs (days, slots, inputs), and the base (days, slots) that the network corrects.

    `load` is on the model's scale, over consecutive days, and `known` of a day's slots have ended
    by noon. `components` (days, n) and `curves` (days, slots) are the weather. The base is NaN
    until every slot has been seen once.
    """
    days, slots = load.shape
    z = fill_from_earlier(load.to_numpy())
    table = calendar(load.index, country)
    similar = _similar_days(table["kind"].to_numpy(), table["in_break"].to_numpy() > 0)
    base = z[similar].mean(axis=1)
    base[:2] = np.nan
    surprise = np.nan_to_num(z - base)
    level = base.mean(axis=1, keepdims=True)

    def mean(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=1, keepdims=True) / max(values.shape[1], 1)

    morning = [
        slice(0, known // 2),
        slice(known * 3 // 4, known),
        slice(max(known - max(slots // 48, 1), 0), known),
    ]
    week_change = np.nan_to_num(z - ago(z, 7))
    by_slot = [
        base - level,
        latest_known(z, known) - base,
        *(ago(z, lag) - base for lag in (2, 7, 14)),
        z[similar[:, 0]] - base,
        ago(surprise, 2),
        np.where(np.arange(slots) < known, ago(surprise, 1), 0),
        ago(base, 1) - base,
    ]
    for curve in curves:
        smooth = pd.Series(curve.ravel()).rolling(max(slots // 4, 1), 1).mean().to_numpy()
        for values in (curve, smooth.reshape(curve.shape)):
            by_slot += [values, values - values[similar].mean(axis=1)]

    when = dates(load.index)
    season = 2 * np.pi * when.dayofyear.to_numpy()[:, None] / 365.25
    unusual = components - components[similar].mean(axis=1)
    flags = table[["off", "in_break"]].to_numpy()
    by_day = [
        level,
        *(ago(mean(surprise[:, part]), 1) for part in morning),
        ago(mean(z[:, morning[1]]), 1) - mean(base[:, morning[1]]),
        ago(mean(week_change[:, morning[1]]), 1),
        ago(mean(surprise), 2),
        ago(mean(surprise), 3),
        components,
        unusual,
        ago(unusual, 1),
        ago(unusual, 2)[:, :1],
        np.eye(7)[when.dayofweek],
        table.drop(columns="kind").to_numpy(),
        ago(flags, 1),
        ago(flags, 2)[:, 1:],
        ago(flags, 7)[:, 1:],
        np.sin(season),
        np.cos(season),
    ]
    clock = 2 * np.pi * np.arange(slots)[:, None] / slots * np.arange(1, 4)
    parts = [
        np.stack(by_slot, axis=2),
        np.hstack(by_day)[:, None],
        np.hstack([np.sin(clock), np.cos(clock)])[None],
    ]
    whole = [np.broadcast_to(part, (days, slots, part.shape[2])) for part in parts]
    return np.nan_to_num(np.concatenate(whole, axis=2, dtype=np.float32), copy=False), base


def fill_from_earlier(table: np.ndarray) -> np.ndarray:
    """Missing readings taken from a week earlier, or else from the day before."""
    filled = table.copy()
    for day in np.flatnonzero(np.isnan(table).any(axis=1)):
        for lag in (7, 1):
            if day >= lag:
                filled[day] = np.where(np.isnan(filled[day]), filled[day - lag], filled[day])
    return filled


def latest_known(table: np.ndarray, known: int) -> np.ndarray:
    """For each day, the last reading of each slot that had ended when its bid closed."""
    return np.where(np.arange(table.shape[1]) < known, ago(table, 1), ago(table, 2))


def _similar_days(kind: np.ndarray, in_break: np.ndarray) -> np.ndarray:
    """(days, SIMILAR_DAYS): the latest finished days of each day's kind, holidays last."""
    day = np.arange(len(kind))[:, None]
    earlier = np.maximum(day - np.arange(2, 29), 0)
    unlike = (kind[earlier] != kind[day]) | in_break[earlier]
    order = np.argsort(unlike, axis=1, kind="stable")[:, :SIMILAR_DAYS]
    return np.take_along_axis(earlier, order, axis=1)


def ago(values: np.ndarray, days: int) -> np.ndarray:
    earlier = np.full(values.shape, np.nan)
    earlier[days:] = values[:-days]
    return earlier
