"""What is known about each slot of a day when its bid closes, at noon the day before."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import dates
from feederfleet.forecasting.load.workdays import calendar

# No input looks further back than this.
LOOKBACK_DAYS = 35
RECENT_DAYS = 5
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
    in_break = table["in_break"].to_numpy() > 0
    recent = _latest_days(np.zeros(days), in_break, RECENT_DAYS)
    similar = _latest_days(table["kind"].to_numpy(), in_break, SIMILAR_DAYS)
    base, alike = z[recent].mean(axis=1), z[similar].mean(axis=1)
    base[:2] = alike[:2] = np.nan
    deviation = np.nan_to_num(z - alike)
    level = _mean(base)

    by_slot = [
        base - level,
        alike - base,
        latest_known(z, known) - base,
        *(ago(z, lag) - base for lag in (2, 7, 14)),
        z[similar[:, 0]] - alike,
        ago(deviation, 2),
        np.where(np.arange(slots) < known, ago(deviation, 1), 0),
        ago(alike, 1) - alike,
    ]
    for curve in curves:
        smooth = pd.Series(curve.ravel()).rolling(max(slots // 4, 1), 1).mean().to_numpy()
        for values in (curve, smooth.reshape(curve.shape)):
            by_slot += [values, values - values[recent].mean(axis=1)]
        # Air warms fast under a clear sky, when rooftop solar also hides the most load.
        hour = max(slots // 24, 1)
        ahead, behind = (np.clip(np.arange(slots) + h * hour, 0, slots - 1) for h in (2, -1))
        rise = curve[:, ahead] - curve[:, behind]
        by_slot.append(rise - rise[recent].mean(axis=1))

    night, morning = slice(known // 2), slice(known * 3 // 4, known)
    closing = slice(known - slots // 48 - 1, known)
    when = dates(load.index)
    season = 2 * np.pi * when.dayofyear.to_numpy()[:, None] / 365.25
    unusual = components - components[similar].mean(axis=1)
    recent_weather = components[recent].mean(axis=1)
    flags = table[["off", "in_break"]].to_numpy()
    by_day = [
        level,
        level - pd.DataFrame(ago(_mean(z), 2)).rolling(28, 1).median().to_numpy(),
        *(ago(_mean(deviation[:, part]), 1) for part in (night, morning, closing)),
        _mean((ago(z, 1) - base)[:, morning]),
        _mean((ago(z, 1) - ago(z, 8))[:, morning]),
        *(ago(_mean(deviation), lag) for lag in (2, 3)),
        components,
        components - recent_weather,
        ago(components, 1) - recent_weather,
        *(ago(unusual[:, :1], lag) for lag in (1, 2)),
        unusual[:, :1],
        np.eye(7)[when.dayofweek],
        table.drop(columns="kind").to_numpy(),
        ago(flags, 1),
        *(ago(flags[:, 1:], lag) for lag in (2, 7)),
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


def _latest_days(kind: np.ndarray, in_break: np.ndarray, count: int) -> np.ndarray:
    """(days, count): the latest days of each day's kind that are over at its bid, breaks last."""
    day = np.arange(len(kind))[:, None]
    earlier = np.maximum(day - np.arange(2, 29), 0)
    unlike = (kind[earlier] != kind[day]) | in_break[earlier]
    return np.take_along_axis(earlier, np.argsort(unlike, axis=1, kind="stable")[:, :count], axis=1)


def _mean(table: np.ndarray) -> np.ndarray:
    """(days, 1), and zero for a part of the day that has no slots."""
    return table.sum(axis=1, keepdims=True) / max(table.shape[1], 1)


def ago(values: np.ndarray, days: int) -> np.ndarray:
    earlier = np.full(values.shape, np.nan)
    earlier[days:] = values[:-days]
    return earlier
