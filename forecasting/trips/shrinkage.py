"""Empirical Bayes for groups of effects, each the logarithm of a factor on a model's rate.

`sums` is (2, kinds, cells): each cell's score (observed less expected) and information. Kinds, such
as arrivals and their use, are fitted side by side and don't affect each other.
"""

from typing import NamedTuple

import numpy as np

# The prior of a group's standard deviation, as equally likely values: exponential, with mean 0.15.
SPREADS = -0.15 * np.log1p(-(np.arange(26) + 0.5) / 26)
MOST_GROUPS = 10_000  # enough to tell their spread


class Estimate(NamedTuple):
    """Each (kinds, groups)."""

    effect: np.ndarray
    error: np.ndarray  # its posterior standard deviation


def grouped(sums: np.ndarray, group: np.ndarray, size: int = 0) -> np.ndarray:
    return np.array([[np.bincount(group, row, size) for row in rows] for rows in sums])


def spread_of(by_group: np.ndarray) -> np.ndarray:
    """(kinds, 1): how much the groups differ beyond chance, as a posterior root mean square.

    The likeliest spread would often be zero in a short log, and leave no room for doubt.
    """
    score, information = by_group[:, :, None, :MOST_GROUPS]
    variance = SPREADS[:, None] ** 2
    inflation = 1 + variance * information
    deviance = (np.log(inflation) - variance * score**2 / inflation).sum(2)
    weight = np.exp((deviance.min(1, keepdims=True) - deviance) / 2)
    return np.sqrt(weight @ variance / weight.sum(1, keepdims=True))


def shrunk(by_group: np.ndarray) -> Estimate:
    """Each group's score over its information, pulled towards zero as far as chance explains it."""
    score, information = by_group
    variance = 1 / (information + spread_of(by_group) ** -2)
    return Estimate(score * variance, np.sqrt(variance))


def take_out(sums: np.ndarray, group: np.ndarray, size: int = 0) -> Estimate:
    """Fit an effect for each group, and leave in `sums` what it doesn't explain."""
    change, error = shrunk(grouped(sums, group, size))
    factor = 1 + change.clip(-0.9)
    allow_for(sums, factor[:, group])
    return Estimate(np.log(factor), error)


def allow_for(sums: np.ndarray, factor: np.ndarray) -> None:
    """Make them the sums of a model whose rates are so many times as high."""
    sums[0] -= sums[1] * (factor - 1)
    sums[1] *= factor
