"""How a feeder's load answers to a lasting change of temperature.

The forecast leans on the last days' load, so it knows only the answer to one day's change, and it
flattens outside the temperatures that it has seen. What-ifs use this regression instead.
"""

import numpy as np
import pandas as pd


def fit_response(
    load: pd.DataFrame, temperature: pd.Series, ordinary: np.ndarray
) -> dict[str, np.ndarray]:
    """For each slot, a broken line in the daily temperature, with knots at its terciles.

    It is fitted to the change from a week earlier on `ordinary` days. That cancels the weekday,
    growth, and the daylight and habits that come with the season.
    """
    knots = temperature.quantile([1 / 3, 2 / 3]).to_numpy()
    x = pd.DataFrame(_basis(temperature, knots)).diff(7).to_numpy()
    y = load.where(np.broadcast_to(ordinary[:, None], load.shape)).diff(7).to_numpy()
    usable = np.isfinite(y) & np.isfinite(x).all(axis=1, keepdims=True)
    x, y = np.nan_to_num(x), np.where(usable, y, 0)
    # The ridge, in squared degrees, holds at zero a slope that the data say nothing about.
    normal = np.einsum("ds,di,dj->sij", usable, x, x) + 10 * np.eye(x.shape[1])
    slopes = np.linalg.solve(normal, (y.T @ x)[:, :, None])[:, :, 0]
    return {
        "response_knots": knots,
        "response_slopes": slopes,
        "temperature_range": np.array([temperature.min(), temperature.max()]),
    }


def load_change(fitted: dict[str, np.ndarray], old: pd.Series, new: pd.Series) -> np.ndarray:
    """(days, slots): what is added to the load of consecutive days by a change of their weather."""
    knots = fitted["response_knots"]
    return np.nan_to_num(_basis(new, knots) - _basis(old, knots)) @ fitted["response_slopes"].T


def _basis(temperature: pd.Series, knots: np.ndarray) -> np.ndarray:
    # Buildings still feel yesterday.
    felt = temperature.rolling(2, min_periods=1).mean().where(temperature.notna()).to_numpy()
    return np.clip(felt[:, None], [-np.inf, *knots], [*knots, np.inf])
