"""Forecast scores, and the result of an evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Saveable(Protocol):
    def save(self, path: str | Path) -> None: ...


@dataclass(frozen=True)
class Evaluation:
    """A model scored beside its baselines on days that it never saw."""

    kind: Literal["trips", "load"]
    scores: pd.DataFrame
    """model, target, split, seed, mae, rmse, mape, r2, default."""
    predictions: pd.DataFrame
    """time, model, target, actual, predicted."""
    evidence: dict[str, pd.DataFrame]
    """Further tables, by name."""
    findings: tuple[str, ...]
    """The answer in sentences; the first is the headline."""
    notes: tuple[str, ...]
    model: Saveable


def score(actual: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """MAE, RMSE, MAPE in percent and R², over the pairs whose actual value is known.

    MAPE leaves out actual values of zero. A score that has no meaning, such as the R² of a
    constant, is NaN.
    """
    truth = np.asarray(actual, dtype=float)
    known = np.isfinite(truth)
    error = (np.asarray(predicted, dtype=float) - truth)[known]
    truth = truth[known]
    if not truth.size:
        return dict.fromkeys(("mae", "rmse", "mape", "r2"), np.nan)
    nonzero = truth != 0
    squared = float(np.mean(error**2))
    relative = np.abs(error[nonzero] / truth[nonzero])
    return {
        "mae": float(np.mean(np.abs(error))),
        "rmse": squared**0.5,
        "mape": 100 * float(relative.mean()) if relative.size else np.nan,
        "r2": 1 - squared / float(truth.var()) if np.ptp(truth) > 0 else np.nan,
    }


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float, float]:
    """The mean and the ends of its Student-t interval, which are NaN for a single value."""
    from scipy.special import stdtrit

    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    if sample.size < 2:
        return mean, np.nan, np.nan
    t = stdtrit(sample.size - 1, (1 + confidence) / 2)
    half = float(t * sample.std(ddof=1) / np.sqrt(sample.size))
    return mean, mean - half, mean + half
