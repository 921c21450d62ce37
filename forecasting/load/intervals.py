"""Prediction intervals from the errors of the days before."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.history import History
from feederfleet.forecasting.load.model import LoadModel

COVERAGE = 0.8
MEMORY_DAYS = 56
# How fast the interval widens after misses and narrows after hits.
GAIN = 0.03


def intervals(
    model: LoadModel, history: History, forecast: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lower and upper ends of each forecast's interval, on consecutive days after training.

    They are quantiles of the latest errors known at the bid's close, at a level that follows the
    misses so far (adaptive conformal inference). Held-out training errors start it off.
    """
    held_out = model.errors[model.errors.index < forecast.index[0] - 1]
    held_out = held_out if len(held_out) else model.errors
    size = held_out.abs().mean().to_numpy(float) + 1e-12
    centre = model.scaled(forecast.to_numpy())
    errors = (model.scaled(history.load.reindex(forecast.index).to_numpy()) - centre) / size
    seen = list(held_out.to_numpy() / size)
    ends = np.zeros((len(forecast), 2))
    missed = 1 - COVERAGE
    for day in range(len(forecast)):
        # At a day's close, the last whole day is two back.
        if day >= 2 and (last := errors[day - 2][np.isfinite(errors[day - 2])]).size:
            low, high = ends[day - 2]
            missed += GAIN * (1 - COVERAGE - np.mean((last < low) | (last > high)))
            seen.append(last)
        tail = np.clip(missed / 2, 0.005, 0.45)
        ends[day] = np.quantile(np.concatenate(seen[-MEMORY_DAYS:]), [tail, 1 - tail])
    lower, upper = (model.unscaled(centre + end[:, None] * size) for end in ends.T)
    return pd.DataFrame(lower, forecast.index), pd.DataFrame(upper, forecast.index)
