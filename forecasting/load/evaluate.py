"""Scoring the load model beside its baselines, on later days than it was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.common.threads import one_thread
from feederfleet.errors import InputError
from feederfleet.forecasting.load.cleaning import cleaning_notes, describe_faults, trusted
from feederfleet.forecasting.load.days import (
    DAY,
    at_times,
    close_for,
    dates,
    day_of,
    locate,
    slots_for,
    span,
    step_of,
)
from feederfleet.forecasting.load.features import LOOKBACK_DAYS
from feederfleet.forecasting.load.findings import evidence, findings
from feederfleet.forecasting.load.history import History, history_of
from feederfleet.forecasting.load.intervals import COVERAGE, intervals
from feederfleet.forecasting.load.model import FEWEST_DAYS, LoadModel, fit_model, training_days
from feederfleet.forecasting.load.settings import LoadSettings
from feederfleet.forecasting.load.trials import Split, Trial, default_trials, paper_trials
from feederfleet.forecasting.load.weather import days_with, read_weather
from feederfleet.forecasting.scores import Evaluation, score

SEEDS = {"default": 5, "paper": 20}
RUN_SETTINGS = ("model", "saved_model", "temperature_offset", "growth")


@one_thread()
def evaluate_load(
    load: pd.DataFrame,
    weather: pd.DataFrame | None,
    settings: LoadSettings,
    *,
    test_from: pd.Timestamp | None,
    seeds: int | None,
    progress: Progress | None = None,
) -> Evaluation:
    """Train on the days before `test_from`, and forecast each later one from its bid's close.

    By default the last quarter of the days is tested, or the last year if that is shorter.
    """
    seeds = SEEDS[settings.preset] if seeds is None else seeds
    _check(settings, seeds)
    weather = None if weather is None else weather.tz_convert(load.index.tz)
    by_day, notes = read_weather(load, weather, slots_for(step_of(load.index)))
    history = history_of(trusted(load, clean=settings.clean, hindsight=False)[0], by_day)
    split, split_notes = _split(load, history, settings, test_from)
    model = fit_model(split.training, settings, progress=progress)

    paper = settings.preset == "paper"
    running = (
        paper_trials(split, model, seeds)
        if paper
        else default_trials(split, model, settings, seeds)
    )
    trials = []
    for trial in running:
        trials.append(trial)
        if progress:
            progress("Scoring the seeds", max(done.seed for done in trials) + 1, seeds)
    scores = pd.DataFrame(
        {"model": trial.model, "target": "load", "split": trial.split, "seed": trial.seed}
        | score(trial.actual, trial.predicted)
        | {"default": trial.model == "sa-bp"}
        for trial in trials
    )
    predictions = pd.concat(
        [_predictions(trial) for trial in trials if (trial.split, trial.seed) == ("test", 0)],
        ignore_index=True,
    )
    tables = evidence(model, scores)
    notes = [
        f"Trained on {span(model.trained_on)}. Scores use {model.sources}.",
        *split_notes,
        *notes,
    ]
    if not paper and not settings.country:
        notes.append("Setting base_load.country lets the model expect public holidays.")
    if paper:
        notes.append("The paper preset predicts each day's mean load, from its weather alone.")
    else:
        predictions, interval_tables = _with_intervals(predictions, model, split)
        tables |= interval_tables
    # A percentage of next to nothing says nothing.
    by_percent = split.tested.min() > 0.02 * split.tested.abs().mean()
    if not by_percent:
        notes.append("The load nears or crosses zero, so MAPE misleads: judge it by MAE or RMSE.")
    said = findings(scores, tables, "mape" if by_percent else "rmse", span(split.tested.index))
    return Evaluation("load", scores, predictions, tables, tuple(said), tuple(notes), model)


def _check(settings: LoadSettings, seeds: int) -> None:
    problems = [
        f"base_load.{key} applies to a run, not to scoring a model. Leave it out here."
        for key in RUN_SETTINGS
        if getattr(settings, key) != LoadSettings.model_fields[key].default
    ]
    if seeds < 1:
        problems.append(f"--seeds is {seeds}. Give at least 1.")
    if problems:
        raise InputError(*problems)


def _split(
    load: pd.DataFrame, history: History, settings: LoadSettings, test_from: pd.Timestamp | None
) -> tuple[Split, list[str]]:
    usable = training_days(history)
    if len(usable) <= FEWEST_DAYS:
        raise InputError(
            f"The load covers {span(load.index)}, with {len(usable)} usable days. SA-BP needs "
            f"{FEWEST_DAYS} to train on and some to test on: give a longer file."
        )
    zone = load.index.tz
    if test_from is None:
        first = usable[max(len(usable) - min(len(usable) // 4, 365), FEWEST_DAYS)]
    else:
        first = day_of(test_from.tz_convert(zone) if test_from.tz else test_from)
    if (usable < first).sum() < FEWEST_DAYS or first > usable[-1]:
        having = "load and weather" if history.weather else "load"
        raise InputError(
            f"--test-from must leave {FEWEST_DAYS} days to train on and one to test on. There is "
            f"{having} for {span(dates(usable))}: give a date from "
            f"{span(dates(usable[[FEWEST_DAYS, -1]]))}."
        )
    day = locate(load.index, history.load.shape[1])[0]
    close = close_for(first, zone)
    past = load[load.index + step_of(load.index) <= close]
    good, faults = trusted(past, clean=settings.clean, hindsight=True)
    training = history_of(good, history.weather)
    notes = cleaning_notes(good, faults)

    good, faults = trusted(load, clean=settings.clean, hindsight=True)
    tested = day >= first
    notes += [f"Not scored: {phrase}." for phrase in describe_faults(faults[tested])]
    if gaps := int((good.isna() & faults.isna())[tested].sum()):
        notes.append(f"Not scored: gaps, {gaps:,} readings.")
    if history.weather:
        covered = np.isin(day, days_with(history.weather))
        if lacking := len(np.unique(day[~covered])):
            notes.append(f"{lacking:,} days without weather are neither trained on nor scored.")
        tested &= covered
    history = history.between(usable[0] - LOOKBACK_DAYS, day[-1])
    # A time of day that has never been read before has no forecast.
    tested &= np.isfinite(at_times(history.last_week(), load.index))
    return Split(training, history, good[tested].dropna()), notes


def _predictions(trial: Trial) -> pd.DataFrame:
    table = {"time": trial.actual.index, "model": trial.model, "target": "load"}
    return pd.DataFrame({**table, "actual": trial.actual.to_numpy(), "predicted": trial.predicted})


def _with_intervals(
    predictions: pd.DataFrame, model: LoadModel, split: Split
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """SA-BP's `lower` and `upper` ends, their coverage, and the day after the file's last."""
    times, slots = split.tested.index, split.history.load.shape[1]
    first, next_day = locate(times, slots)[0][0], split.history.load.index[-1] + 1
    days = np.arange(split.history.load.index[0], next_day + 1)
    history = replace(split.history, load=split.history.load.reindex(days))
    forecast = model.forecast(history, first)
    lower, upper = intervals(model, history, forecast)

    low, high = at_times(lower, times), at_times(upper, times)
    own = predictions.index[predictions["model"] == "sa-bp"]
    predictions = predictions.join(pd.DataFrame({"lower": low, "upper": high}, own))
    slack = 1e-9 * split.tested.abs()
    covered = split.tested.between(low - slack, high + slack).mean()
    coverage = {"nominal": [COVERAGE], "covered": [covered], "mean_width": [np.mean(high - low)]}
    tables = {"intervals": pd.DataFrame(coverage)}
    if not history.weather or next_day in days_with(history.weather):
        clock = pd.date_range(dates(days)[-1], periods=slots, freq=DAY / slots)
        ends = {"predicted": forecast, "lower": lower, "upper": upper}
        time = clock.tz_localize(times.tz, ambiguous=True, nonexistent="NaT")
        columns = {name: table.loc[next_day] for name, table in ends.items()}
        tables["next_day"] = pd.DataFrame({"time": time, **columns}).dropna()
    return predictions, tables
