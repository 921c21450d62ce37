"""The synthetic history: a fixed trip log with the habits of a household travel survey.

Quartiles, distances and rank correlations are those of the US National Household Travel Survey's
Tennessee drivers, and the drivers differ as much as those of the Trondheim charging log do. The
outer quantiles, the link of departure and arrival, and the days with driving are assumptions.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.forecasting.trips.cleaning import MADE_UP_START_H, from_absences
from feederfleet.forecasting.trips.clock import WEEK_H
from feederfleet.forecasting.trips.log import Log

DRIVERS, WEEKS = 120, 18
# Models learn from the weeks before this, so that a replay has later weeks to use.
HELD_OUT_FROM_H = MADE_UP_START_H + 9 * WEEK_H
KM_A_DAY = 40.0
COMMUTE_H = 0.5

# Normal scores of the 0.1st, 2nd, 10th, 25th, 50th, 75th, 90th, 98th and 99.9th percentiles.
SCORES = (-3.09, -2.054, -1.282, -0.674, 0.0, 0.674, 1.282, 2.054, 3.09)
WORK_DEPARTURE_H = (4.1, 4.7, 5.6, 6 + 25 / 60, 7 + 10 / 60, 7 + 55 / 60, 9.5, 13.0, 16.0)
OTHER_DEPARTURE_H = (4.5, 5.7, 7.0, 8 + 1 / 60, 10.0, 12 + 40 / 60, 15.0, 17.5, 20.0)
WORK_ARRIVAL_H = (10.0, 13.0, 15.3, 16.75, 18.0, 19 + 50 / 60, 21.5, 23.3, 26.0)
OTHER_ARRIVAL_H = (8.0, 9.5, 11.5, 13 + 55 / 60, 16 + 20 / 60, 18.75, 21.0, 23.0, 26.0)
DISTANCE_KM = (1.0, 3.0, 10.0, 24.0, 45.0, 77.0, 121.0, 220.0, 400.0)
WORK_DRIVES, OTHER_DRIVES = 0.92, 0.7

# Departure, arrival and distance: the driver's share of each variance, and their rank correlations.
DRIVER_SHARE = np.array([0.31, 0.07, 0.49])
RANK_CORRELATION = np.array([[1, 0.25, -0.25], [0.25, 1, 0.3], [-0.25, 0.3, 1]])


def synthetic_log(workplace: bool = False) -> Log:
    rng = np.random.default_rng(0)
    driver, day = np.divmod(np.arange(DRIVERS * WEEKS * 7), WEEKS * 7)
    work = day % 7 < 5
    scores = _normal_scores(driver, rng)

    def quantile(column: int, on_work: tuple[float, ...], other: tuple[float, ...]) -> np.ndarray:
        return np.where(work, *(np.interp(scores[:, column], SCORES, q) for q in (on_work, other)))

    times = np.sort(
        [
            quantile(0, WORK_DEPARTURE_H, OTHER_DEPARTURE_H),
            quantile(1, WORK_ARRIVAL_H, OTHER_ARRIVAL_H),
        ],
        axis=0,
    )
    begin, end = times + MADE_UP_START_H + 24.0 * day
    used = quantile(2, DISTANCE_KM, DISTANCE_KM)
    rows = pd.DataFrame({"driver": driver, "begin": begin, "end": end, "used": used})
    rows = rows[rng.random(len(day)) < np.where(work, WORK_DRIVES, OTHER_DRIVES)]
    rows = rows.assign(used=rows.used * KM_A_DAY * len(day) / rows.used.sum())
    if workplace:
        rows = _away_from_work(rows, work[rows.index])
    where = "at work on working days" if workplace else "whenever they come home"
    note = (
        f"The trip history is synthetic: {DRIVERS} drivers with a travel survey's habits, who "
        f"drive {KM_A_DAY:.0f} km a day and plug in {where}."
    )
    return replace(from_absences(rows, np.zeros(DRIVERS, bool), "km"), dated=False, notes=(note,))


def _away_from_work(days: pd.DataFrame, work: np.ndarray) -> pd.DataFrame:
    """The same driving as absences from a charger at work, where the day's middle is spent."""
    commute_h = np.minimum(COMMUTE_H, (days.end - days.begin) / 4)
    days = days.assign(
        reach=days.begin + commute_h,
        begin=days.end - commute_h,
        so_far=days.groupby("driver").used.cumsum(),
    )[work]
    following = days.groupby("driver").shift(-1)
    absences = days.assign(end=following.reach, used=following.so_far - days.so_far)
    return absences[["driver", "begin", "end", "used"]].dropna()


def _normal_scores(driver: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(days, 3): a part that belongs to the driver, plus one that changes from day to day."""
    correlation = 2 * np.sin(np.pi / 6 * RANK_CORRELATION)
    personal = correlation * np.sqrt(np.outer(DRIVER_SHARE, DRIVER_SHARE))
    # So few drivers would miss the population's mean and spread by chance, unless whitened.
    habits = rng.standard_normal((DRIVERS, 3))
    habits = (habits - habits.mean(0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(habits.T))).T
    daily = rng.standard_normal((len(driver), 3)) @ np.linalg.cholesky(correlation - personal).T
    return (habits @ np.linalg.cholesky(personal).T)[driver] + daily
