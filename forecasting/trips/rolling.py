"""What a feeder feels: the fleet's daily peak and its hour, forecast week by week over a log."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.forecasting.trips.backtest import BID_LEAD_H, MOST_DRIVERS, Backtest
from feederfleet.forecasting.trips.clock import WEEK_H, hour_of
from feederfleet.forecasting.trips.conditional import crps
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import TripModel, Weights
from feederfleet.forecasting.trips.monte_carlo import FEWEST_TRIPS, fit_in_season
from feederfleet.forecasting.trips.split import learnable

FIRST_WEEKS, FIRST_TRIPS = 4, 200  # that the first model needs
MOST_WEEKS = 104

Refit = Callable[[Log], Weights]


def rolling_tables(
    test: Backtest, name: str, model: TripModel, refit: Refit | None, progress: Progress | None
) -> dict[str, pd.DataFrame]:
    """Each week is simulated from the noon before it, by models that know nothing later.

    `model` serves the weeks after its training, and `refit` makes one for earlier weeks, if given.
    """
    days, hours = [], []
    for week, weights, known in _weeks(test, model, refit, progress):
        actual_kw = week.replayed_kw()
        for label, own in ((name, weights), ("monte-carlo", fit_in_season(known, week.start_h))):
            drawn_kw = week.simulated_kw(own, 0)
            days.append(_daily_peaks(week, actual_kw, drawn_kw).assign(model=label))
            hours.append(_by_hour(actual_kw, drawn_kw).assign(model=label))
    if not days:
        return {}
    daily = pd.concat(days, ignore_index=True)
    hourly = pd.concat(hours).groupby(["model", "hour"], sort=False, as_index=False).sum()
    hourly[hourly.columns[2:]] /= daily["day"].nunique()
    return {"daily_peaks": daily, "peak_hours": hourly, "peak_scores": _scores(daily, hourly)}


def _weeks(
    test: Backtest, model: TripModel, refit: Refit | None, progress: Progress | None
) -> Iterator[tuple[Backtest, Weights, Log]]:
    log = test.log
    sample = log.only(log.stays.vehicle % -(-len(log.anonymous) // MOST_DRIVERS) == 0)
    first_h = test.start_h - (test.start_h - log.start_h) // WEEK_H * WEEK_H + FIRST_WEEKS * WEEK_H
    starts_h = np.arange(min(first_h, test.start_h), log.end_h, WEEK_H)
    starts_h = starts_h[:: -(-len(starts_h) // MOST_WEEKS)]
    weights, trips = None, FIRST_TRIPS / 2
    for done, start_h in enumerate(starts_h, 1):
        now_h = start_h - BID_LEAD_H
        known = log.before(now_h).finished()
        if model.trained_until_h <= now_h:
            weights = model.weights
        elif refit and len(known.trips) >= 2 * trips:
            # Fitting anew whenever the log has doubled costs about one more fit in all.
            weights, trips = refit(learnable(known)), len(known.trips)
        week = Backtest.of(sample, now_h, test.temperature, 7)
        if weights is not None and week is not None and len(known.trips) >= FEWEST_TRIPS:
            yield week, weights, known
        if progress:
            progress("Rolling tests", done, len(starts_h))


def _daily_peaks(week: Backtest, actual_kw: np.ndarray, drawn_kw: np.ndarray) -> pd.DataFrame:
    """actual_kw is (days, 24), and drawn_kw (futures, days, 24)."""
    # A small fleet's peak is often a whole number of chargers, and ties with a quantile.
    peak_kw, peaks_kw = actual_kw.max(1).round(6), drawn_kw.max(2).T.round(6)
    # Weibull's quantiles hold a further draw 80% of the time; NumPy's default ones, 78%.
    low, high = np.quantile(peaks_kw, [0.1, 0.9], axis=1, method="weibull")
    hour, hours = hour_of(actual_kw.argmax(1)), hour_of(drawn_kw.argmax(2).T)
    return pd.DataFrame(
        {
            "day": pd.to_datetime(week.start_h + 24 * np.arange(week.days), unit="h"),
            "drivers": len(week.driver),
            "replayed_kw": peak_kw,
            "kw": peaks_kw.mean(1),
            "low_kw": low,
            "high_kw": high,
            "crps_kw": crps(peaks_kw, peak_kw),
            "replayed_hour": np.where(peak_kw > 0, hour, np.nan),
            "hour_crps_h": np.where(peak_kw > 0, crps(hours, hour), np.nan),
        }
    )


def _by_hour(actual_kw: np.ndarray, drawn_kw: np.ndarray) -> pd.DataFrame:
    """Sums over the days: the load in each hour, and whether the day's peak is in it."""

    def peaks(kw: np.ndarray) -> np.ndarray:
        return np.bincount(kw.argmax(-1)[kw.any(-1)], minlength=24)

    return pd.DataFrame(
        {
            "hour": range(24),
            "replayed_kw": actual_kw.sum(0),
            "kw": drawn_kw.mean(0).sum(0),
            "replayed_share": peaks(actual_kw),
            "share": peaks(drawn_kw) / len(drawn_kw),
        }
    )


def _scores(daily: pd.DataFrame, hourly: pd.DataFrame) -> pd.DataFrame:
    days = daily.assign(
        covered=daily.replayed_kw.between(daily.low_kw, daily.high_kw),
        above=daily.replayed_kw > daily.high_kw,
    ).groupby("model", sort=False)
    curve = hourly.groupby("model")[["kw", "replayed_kw"]].max()
    scores = {
        "days": days.size(),
        "coverage_80": days.covered.mean(),
        "above_80": days.above.mean(),
        "peak_bias": days.kw.mean() / days.replayed_kw.mean() - 1,
        "curve_peak_bias": curve.kw / curve.replayed_kw - 1,
        "peak_crps_kw": days.crps_kw.mean(),
        "hour_crps_h": days.hour_crps_h.mean(),
    }
    return pd.DataFrame(scores, days.size().index).reset_index()
