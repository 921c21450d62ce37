"""Each preset's forecasts of the test days, beside those of its baselines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from feederfleet.common.threads import one_thread
from feederfleet.forecasting.load import paper
from feederfleet.forecasting.load.days import at_times, dates, locate
from feederfleet.forecasting.load.history import History
from feederfleet.forecasting.load.model import LoadModel, fit_model, training_days, training_rows
from feederfleet.forecasting.load.settings import LoadSettings

NETWORKS = {"sa-bp": True, "plain-bp": False}


@dataclass(frozen=True)
class Split:
    training: History
    history: History
    """Through the test days, and cleaned without hindsight."""
    tested: pd.Series
    """The good readings of the test days."""


@dataclass(frozen=True)
class Trial:
    """One model's predictions with one seed."""

    model: str
    split: str
    seed: int
    actual: pd.Series
    predicted: np.ndarray


def default_trials(
    split: Split, model: LoadModel, settings: LoadSettings, seeds: int
) -> Iterator[Trial]:
    """Every step of the test days. `model` is the SA-BP of seed 0."""

    def trial(name: str, seed: int, forecast: pd.DataFrame) -> Trial:
        return Trial(name, "test", seed, split.tested, at_times(forecast, split.tested.index))

    yield trial("sa-bp", 0, model.forecast(split.history))
    for seed in range(seeds):
        for name, annealed in NETWORKS.items():
            if seed or not annealed:
                fitted = fit_model(split.training, settings, seed=seed, annealed=annealed)
                yield trial(name, seed, fitted.forecast(split.history))
    x, base = model.inputs(split.history)
    change = boosted(*training_rows(model, split.training)[:2], x.reshape(-1, x.shape[2]))
    forecast = model.unscaled(base + change.reshape(base.shape))
    yield trial("gradient-boosting", 0, pd.DataFrame(forecast, split.history.load.index))
    yield trial("last-week", 0, split.history.last_week())


def paper_trials(split: Split, model: LoadModel, seeds: int) -> Iterator[Trial]:
    """Daily means: of the test days, and of a shuffled quarter of all days as published."""
    history = split.history
    earlier = split.training.load.loc[training_days(split.training)].mean(axis=1)
    later = split.tested.groupby(locate(split.tested.index, history.load.shape[1])[0])
    whole = later.size() >= later.size().max() / 2
    daily = pd.concat([earlier, later.mean()[whole]])
    x = model.components(replace(history, load=history.load.loc[daily.index]))
    last_week = history.last_week().mean(axis=1).loc[daily.index].to_numpy()
    # The first days have no earlier ones to be forecast from.
    last_week = np.where(np.isnan(last_week), earlier.mean(), last_week)
    y = daily.to_numpy()
    daily.index = dates(daily.index).tz_localize(
        split.tested.index.tz, ambiguous=True, nonexistent="shift_forward"
    )
    for seed in range(seeds):
        shuffled = paper.shuffled_split(len(y), np.random.default_rng(seed))
        for part, tested in (("test", np.arange(len(y)) >= len(earlier)), ("shuffled", shuffled)):
            predicted = {}
            for name, annealed in NETWORKS.items():
                rng = np.random.default_rng(seed)
                fitted, _ = paper.fit_paper(x[~tested], y[~tested], rng, annealed=annealed)
                predicted[name] = paper.predict_paper(fitted, x[tested])
            if part == "shuffled" or seed == 0:
                predicted["gradient-boosting"] = boosted(x[~tested], y[~tested], x[tested])
                predicted["last-week"] = last_week[tested]
            for name, values in predicted.items():
                yield Trial(name, part, seed, daily[tested], values)


def boosted(x: np.ndarray, y: np.ndarray, x_tested: np.ndarray) -> np.ndarray:
    """Predictions of scikit-learn's gradient boosting, at its default size."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    with one_thread():
        return trees.fit(x, y).predict(x_tested)
