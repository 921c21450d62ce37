"""From a log and settings to a trip model: loaded, found in the cache, or trained."""

from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from feederfleet.errors import InputError
from feederfleet.forecasting.cache import cached, fingerprint
from feederfleet.forecasting.trips.clock import hour_of
from feederfleet.forecasting.trips.log import Log, temperature_at
from feederfleet.forecasting.trips.model import KIND, VERSION, TripModel
from feederfleet.forecasting.trips.patterns import Patterns, find_patterns
from feederfleet.forecasting.trips.settings import TripModelSettings

Progress = Callable[[str, int, int], None] | None

FEWEST_TRIPS = 50
MOST_STAYS = 50_000


def obtain_model(
    known: Log, temperature: np.ndarray, settings: TripModelSettings, progress: Progress
) -> TripModel:
    if settings.saved_model is not None:
        model = TripModel.load(settings.saved_model)
        if model.unit != known.unit:
            raise InputError(
                f"fleet.model.saved_model: {settings.saved_model} predicts {model.unit} but the "
                f"trip log holds {known.unit}. Give a log like the one that it was trained on."
            )
        return model
    log = learnable(known)
    felt = temperature_at(temperature, log.stays.plug_in_h)
    anonymous = log.anonymous[log.stays.vehicle]
    key = fingerprint(VERSION, *astuple(log.stays), anonymous, felt, log.unit, settings)
    parts = cached(KIND, key, lambda: fit_model(log, temperature, settings, 0, progress).parts())
    return TripModel.from_parts(*parts)


def learnable(known: Log) -> Log:
    """The finished stays; of a very long log the latest, since so small a model needs no more."""
    log = known.finished()
    log = log.only(np.sort(np.argsort(log.stays.plug_in_h, kind="stable")[-MOST_STAYS:]))
    log.require_trips(FEWEST_TRIPS, "the LSTM")
    return log


def split(log: Log, settings: TripModelSettings) -> tuple[float, Patterns]:
    """When validation begins (the last ninth of the trips), and the patterns before then."""
    ends_h = log.stays.plug_out_h[log.trips + 1]
    validate_from_h = float(np.quantile(ends_h, 8 / 9, method="lower"))
    earlier = log.only(log.stays.plug_out_h < validate_from_h)
    earlier.require_trips(FEWEST_TRIPS // 2, "the LSTM's training part")
    departures = hour_of(earlier.stays.plug_out_h[earlier.trips])
    return validate_from_h, find_patterns(departures, settings.max_patterns)


def fit_model(
    log: Log, temperature: np.ndarray, settings: TripModelSettings, seed: int, progress: Progress
) -> TripModel:
    from feederfleet.forecasting.trips.lstm import fit_lstm

    weights = fit_lstm(log, *split(log, settings), temperature, settings, seed, progress)
    return TripModel(weights, log.unit, float(log.stays.plug_out_h.max()))
