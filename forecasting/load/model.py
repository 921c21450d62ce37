"""A fitted base-load model: fitting it to a history, forecasting, saving and opening."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.common.threads import one_thread
from feederfleet.errors import InputError
from feederfleet.forecasting.load import paper
from feederfleet.forecasting.load.components import fit_components, project
from feederfleet.forecasting.load.days import dates, span
from feederfleet.forecasting.load.ensemble import fit_ensemble, predict_ensemble
from feederfleet.forecasting.load.features import LOOKBACK_DAYS, features
from feederfleet.forecasting.load.history import History
from feederfleet.forecasting.load.response import fit_response
from feederfleet.forecasting.load.settings import LoadSettings
from feederfleet.forecasting.load.weather import daily_means, days_with
from feederfleet.forecasting.load.workdays import calendar
from feederfleet.forecasting.store import load_model, save_model

KIND = "load"
# Raised whenever the inputs or the training change, so that older fits are not used.
REVISION = 5
FEWEST_DAYS = 14


@dataclass(frozen=True)
class LoadModel:
    """Either preset's network, with all that it needs to forecast."""

    meta: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def save(self, path: str | Path) -> None:
        save_model(path, KIND, self.meta, self.arrays)

    @property
    def errors(self) -> pd.DataFrame:
        """By day and slot, the `scaled` errors on days that the predicting network never saw."""
        return pd.DataFrame(self.arrays["errors"], self.arrays["error_days"])

    @property
    def trained_on(self) -> pd.DatetimeIndex:
        """The first and the last day of the training data."""
        return dates(np.array(self.meta["days"]))

    def scaled(self, load: Any) -> Any:
        """Load on the network's scale: like a logarithm above the knee, and linear through zero."""
        return np.arcsinh(load / self.meta["knee"])

    def unscaled(self, scaled: Any) -> Any:
        return np.sinh(scaled) * self.meta["knee"]

    @property
    def sources(self) -> str:
        """The outside data that the forecasts use, in words."""
        weather = "recorded weather, not a weather forecast" if self.meta["weather"] else ""
        if self.meta["preset"] == "paper":
            return weather
        holidays = f"the holidays of {self.meta['country']}" if self.meta["country"] else ""
        return f"{holidays or 'no holidays'} and {weather or 'no weather'}"

    def components(self, history: History) -> np.ndarray:
        days, names = history.load.index, self.meta["weather"]
        if not names:
            return np.zeros((len(days), 0))
        return project(self.arrays, daily_means(history.weather, names, days))

    def inputs(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """The default network's inputs (days, slots, inputs) and the base that it corrects."""
        load = history.load
        curves = [
            history.weather[name].reindex(load.index).ffill().to_numpy()
            for name in self.meta["curves"]
        ]
        components = self.components(history)
        return features(self.scaled(load), history.known, components, curves, self.meta["country"])

    def forecast(self, history: History, first_day: int | None = None) -> pd.DataFrame:
        """The days from `first_day` as forecast at noon the day before; NaN with no past at all."""
        wanted = history.load.index.slice_indexer(first_day)
        days = history.load.index[wanted]
        if self.meta["preset"] == "paper":
            daily = paper.predict_paper(self.arrays, self.components(history))[wanted]
            slope, intercept = self.arrays["profile"]
            return pd.DataFrame(daily[:, None] * slope + intercept, days)
        x, base = (part[wanted] for part in self.inputs(history))
        change = predict_ensemble(self.arrays, x.reshape(-1, x.shape[2])).reshape(base.shape)
        forecast = self.unscaled(base + change)
        if np.isnan(base).any():
            forecast = np.where(np.isnan(base), history.last_week().iloc[wanted], forecast)
        return pd.DataFrame(forecast, days)


def training_days(history: History) -> pd.Index:
    """The days with load for at least half their slots, and with weather if there is any."""
    days = history.days_read(0.5)
    if not history.weather or len(days) < FEWEST_DAYS:
        return days
    covered = days.intersection(days_with(history.weather))
    if len(covered) < FEWEST_DAYS:
        raise InputError(
            f"base_load.weather covers {span(dates(days_with(history.weather)))}, which holds "
            f"{len(covered)} days of the load to train on, {span(dates(days))}; {FEWEST_DAYS} are "
            "needed. Give weather for the load's dates, or leave the weather out."
        )
    return covered


@one_thread()
def fit_model(
    history: History,
    settings: LoadSettings,
    *,
    seed: int = 0,
    annealed: bool = True,
    progress: Progress | None = None,
) -> LoadModel:
    """Fit the preset's network to a history with at least `FEWEST_DAYS` training days."""
    days = training_days(history)
    history = history.between(days[0] - LOOKBACK_DAYS, days[-1])
    model = _scales(history, days, settings)
    rng = np.random.default_rng(seed)
    if settings.preset == "paper":
        fitted, errors = _fit_paper(model, history, days, rng, annealed)
    else:
        x, y, rows = training_rows(model, history)
        day = np.broadcast_to(history.load.index.to_numpy()[:, None], rows.shape)[rows]
        fitted, held_out, trace = fit_ensemble(x, y, day, rng, annealed=annealed, progress=progress)
        fitted["trace"] = trace
        missed = np.full(rows.shape, np.nan)
        missed[rows] = y - held_out
        errors = pd.DataFrame(missed, history.load.index)
    errors = errors[errors.notna().mean(axis=1) >= 0.5].interpolate(axis=1, limit_direction="both")
    kept = {"errors": errors.to_numpy(np.float32), "error_days": errors.index.to_numpy()}
    return replace(model, arrays={**model.arrays, **fitted, **kept})


def training_rows(model: LoadModel, history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The default network's inputs and targets, and which slots of which days they are."""
    x, base = model.inputs(history)
    target = model.scaled(history.load.to_numpy()) - base
    rows = np.isfinite(target) & history.load.index.isin(training_days(history))[:, None]
    if len(rows) >= 3 * FEWEST_DAYS:
        # The first week lacks the lags that later days have.
        rows[:7] = False
    if rows.mean(axis=1).sum() < FEWEST_DAYS / 4:
        raise InputError(
            "base_load.file has too many gaps to learn from: some times of day are never read. "
            'Give a fuller file, or set base_load.model = "measured".'
        )
    return x[rows], target[rows], rows


def open_model(path: Path, history: History) -> LoadModel:
    """A saved model, checked against the history that it is to forecast."""
    model = LoadModel(*load_model(path, KIND))
    meta, slots = model.meta, history.load.shape[1]
    problems = []
    if meta.get("revision") != REVISION:
        problems.append("it was fitted by another version of feederfleet")
    else:
        if meta["slots"] != slots:
            problems.append(f"it forecasts {meta['slots']} steps a day and the load has {slots}")
        if absent := [name for name in meta["weather"] if name not in history.weather]:
            problems.append(f"it needs weather with {', '.join(absent)}")
        elif any(history.weather[name].shape[1] == 1 for name in meta["curves"]):
            problems.append("it needs hourly weather and this is daily")
        size = history.load.abs().mean().mean()
        if not meta["size"] / 3 <= size <= 3 * meta["size"]:
            problems.append(f"its load averaged {meta['size']:.4g} and this one {size:.4g}")
    if problems:
        raise InputError(
            f"base_load.saved_model: {path} doesn't suit this data: {'; '.join(problems)}. "
            "Give data like that it was trained on, or remove saved_model to fit a new one."
        )
    return model


def _scales(history: History, days: pd.Index, settings: LoadSettings) -> LoadModel:
    """A model that has everything but its network."""
    load, weather = history.load.loc[days], history.weather
    covered = [
        name for name in sorted(weather) if weather[name].reindex(days).notna().mean().mean() > 0.5
    ]
    names = covered
    if settings.preset == "paper":
        names = [name for name in paper.INPUTS if name in covered]
        if "temperature" in covered and "temperature_max" not in names:
            names.insert(0, "temperature")
        if not names:
            raise InputError(
                'base_load.preset = "paper" forecasts from temperature, humidity and rain alone, '
                'and there are none. Give a weather file, or use preset = "default".'
            )
    top = float(load.abs().max().max()) or 1.0
    meta = {
        "revision": REVISION,
        "preset": settings.preset,
        "country": settings.country if settings.preset == "default" else None,
        "days": [int(days[0]), int(days[-1])],
        "slots": load.shape[1],
        "size": float(load.abs().mean().mean()),
        "lowest": float(load.min().min()),
        # Errors grow with the load, except where it nears or crosses zero.
        "knee": top / 20 if np.nanquantile(load, 0.001) > top / 20 else top,
        "weather": names,
        "curves": [name for name in names if weather[name].shape[1] > 1],
    }
    arrays = fit_components(daily_means(weather, names, days)) if names else {}
    if "temperature" in covered:
        every = history.load.index
        ordinary = calendar(every, settings.country)["in_break"].to_numpy() == 0
        temperature = daily_means(weather, ["temperature"], every)["temperature"]
        arrays |= fit_response(history.load, temperature, ordinary)
    return LoadModel(meta, arrays)


def _fit_paper(
    model: LoadModel, history: History, days: pd.Index, rng: np.random.Generator, annealed: bool
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """The network on a shuffled three quarters of the days, and its errors on the others."""
    load = history.load.loc[days].interpolate(axis=1, limit_direction="both")
    x = model.components(replace(history, load=load))
    daily = load.mean(axis=1).to_numpy()
    tested = paper.shuffled_split(len(days), rng)
    fitted, trace = paper.fit_paper(x[~tested], daily[~tested], rng, annealed=annealed)
    # A run needs every step, so each slot is a straight line in the day's mean.
    line = np.column_stack([daily, np.ones(len(daily))])
    fitted |= {"profile": np.linalg.lstsq(line, load)[0], "trace": trace}
    whole = replace(model, arrays={**model.arrays, **fitted})
    forecast = whole.forecast(replace(history, load=load[tested]))
    return fitted, model.scaled(load[tested]) - model.scaled(forecast)
