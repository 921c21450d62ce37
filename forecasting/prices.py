"""Synthetic electricity prices, and forecasts of the day-ahead price and the real-time spread."""

import numpy as np
import pandas as pd

from feederfleet.common.streams import stream
from feederfleet.common.weekend import is_weekend

# Per MWh by clock hour: the rounded means of eastern Denmark (DK2) in 2019 and 2020.
_TYPICAL_DAY = np.array(
    [27, 25, 24, 23, 24, 26, 33, 40, 43, 40, 38, 37, 36, 34, 34, 34, 36, 41, 43, 43, 40, 36, 33, 29]
)
# Older day-ahead prices have next to no weight: a fortnight of quarter hours.
_MEMORY_INTERVALS = 14 * 96
_HALF_LIFE_DAYS = 5
# The weight of a weekend's price for a workday, and the other way round.
_OTHER_KIND_OF_DAY = 0.1
_SPREAD_MEMORY_H = 14 * 24


def synthetic_prices(start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Hourly `day_ahead` and `real_time` prices per MWh that cover [start, end).

    An hour has the same prices in every range that contains it.
    """
    first = start - (start.tz_localize(None) - start.tz_localize(None).floor("h"))
    times = pd.date_range(first, end.tz_convert(start.tz), freq="h", inclusive="left", name="time")
    hour = int(first.timestamp() // 3600)
    wind, ripple, imbalance = (
        _smooth_noise(seed, hour, len(times), memory_h)
        for seed, memory_h in enumerate((60, 4, 2.5))
    )
    weekend = times.dayofweek >= 5
    swing = (_TYPICAL_DAY[times.hour] - _TYPICAL_DAY.mean()) * np.where(weekend, 0.6, 1.15)
    day_ahead = np.where(weekend, 27.5, 37.0) + swing + 12 * wind + 4 * ripple
    # A system near balance settles at the day-ahead price; a short one spikes further than a long.
    short, long = np.maximum(imbalance - 0.55, 0), np.maximum(-imbalance - 0.15, 0)
    spread = 16 * np.expm1(1.1 * short) - 16 * long
    return pd.DataFrame({"day_ahead": day_ahead, "real_time": day_ahead + spread}, times).round(2)


class UsualPrices:
    """The built-in forecaster of day-ahead prices.

    Each is a mean of earlier prices at its clock time, in which recent days and days of its own
    kind count most, plus a fading share of the latest prices' residual.
    """

    def forecast(self, history: pd.Series, times: pd.DatetimeIndex) -> np.ndarray:
        history = history.iloc[-_MEMORY_INTERVALS:]
        if history.empty:
            return _TYPICAL_DAY[times.hour].astype(float)
        local = pd.DatetimeIndex(history.index.append(times)).tz_localize(None).as_unit("s").asi8
        day, second = np.divmod(local, 86_400)
        weekend = is_weekend(day)
        past, coming = slice(len(history)), slice(len(history), None)
        age_d = (local[len(history) - 1] - local) / 86_400
        price, weight = history.to_numpy(), 0.5 ** (age_d[past] / _HALF_LIFE_DAYS)

        # One bin for each five minutes of the clock, on workdays and then at weekends.
        bins = second // 300 + 288 * weekend
        sums, weights = (
            np.bincount(bins[past], each, 576).reshape(2, -1) for each in (weight * price, weight)
        )
        sums, weights = (each + _OTHER_KIND_OF_DAY * each[::-1] for each in (sums, weights))
        overall = np.full(sums.shape, np.average(price, weights=weight))
        usual = np.divide(sums, weights, out=overall, where=weights > 0).ravel()[bins]

        # A residual's weight halves with eight hours of age, and its effect with each day ahead.
        residual = np.average(price - usual[past], weights=0.5 ** (3 * age_d[past]))
        return usual[coming] + residual * 0.5 ** -age_d[coming]


def forecast_spread(
    real_time: np.ndarray, day_ahead: np.ndarray, interval_h: float, count: int
) -> np.ndarray:
    """Real-time minus day-ahead price for the `count` intervals that follow these prices.

    The last spread fades, after being cut to what the last fortnight makes ordinary.
    """
    recent = slice(-round(_SPREAD_MEMORY_H / interval_h), None)
    spread = real_time[recent] - day_ahead[recent]
    seen = np.flatnonzero(np.isfinite(spread))
    if not seen.size:
        return np.zeros(count)
    limit = np.sort(np.abs(spread[seen]))[int(0.95 * (seen.size - 1))]
    ahead_h = (len(spread) - seen[-1] + np.arange(count)) * interval_h
    return np.clip(spread[seen[-1]], -limit, limit) * 0.7**ahead_h


def _smooth_noise(seed: int, first_hour: int, count: int, memory_h: float) -> np.ndarray:
    """Smooth standard normal noise that depends on the hour alone, not on the range asked for."""
    block = 4096
    kernel = np.exp(-np.arange(round(6 * memory_h)) / memory_h)
    # Seeds can't be negative, as hours before 1970 are.
    first = first_hour - len(kernel) + 1 + 2**32
    length = count + len(kernel) - 1
    blocks = range(first // block, (first + length) // block + 1)
    draws = np.concatenate([stream(seed, "synthetic prices", b).normal(size=block) for b in blocks])
    return np.convolve(draws[first % block :][:length], kernel / np.linalg.norm(kernel), "valid")
