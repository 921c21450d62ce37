"""Where a station's visitors come from: its rate of arrivals, or its log."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.agents.clock import Clock, midnight
from feederfleet.agents.vehicles.stations.visitors import VisitorModel, Visitors, covered_days
from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.forecasting.trips.log import wall_hours
from feederfleet.readers.read import Reading, read
from feederfleet.scenarios.files import reading_keys
from feederfleet.scenarios.schema import Scenario, StationSection

# With fewer days of a log before the run, the whole log says what a station expects.
_FEWEST_EARLIER_DAYS = 14
_HOUR = pd.Timedelta(hours=1)


def visitors_of(
    station: StationSection, scenario: Scenario, clock: Clock, call: Callable[..., Reading]
) -> tuple[VisitorModel, list[str]]:
    """With notes on them. `call(function, *arguments)` reads a file only once."""
    if station.file is None or not station.public:
        assumed = bool(station.arrivals_per_day) and station.daily_shape is None
        note = f"{station.name}: The hours at which visitors come are assumed; see daily_shape."
        return VisitorModel.of_rate(station), [note] * assumed
    reading = call(read, "trips", station.file, reading_keys(station), scenario.timezone)
    table, notes = _sessions(reading)
    stay_h = (table["plug_out"] - table["plug_in"]) / _HOUR
    log = Visitors(
        wall_hours(table["plug_in"]), table["energy_kwh"].to_numpy(float), stay_h.to_numpy(float)
    )

    start = station.start or scenario.start
    shift_h = 24.0 * (start - scenario.start).days
    first_h, end_h = clock.wall_h[[clock.recorded.start, clock.recorded.stop]] + shift_h
    earlier = log[log.arrive_h < first_h]
    whole = len(np.unique(earlier.arrive_h // 24)) < _FEWEST_EARLIER_DAYS
    learnt = log if whole else earlier
    model = VisitorModel.of_log(learnt, station.arrivals_per_day)
    basis = f"{counted(len(learnt.arrive_h), 'session')} of {reading.name}"
    basis += " before the run" * (len(learnt.arrive_h) < len(log.arrive_h))

    days = np.arange(round(first_h / 24), round(end_h / 24))
    missing = np.setdiff1d(days, covered_days((log.arrive_h // 24).astype(np.int64)))
    mode = station.visitors
    if mode is None:
        scaled = station.arrivals_per_day is not None or station.seed is not None
        mode = "drawn" if scaled or len(missing) == len(days) else "replay"
    if mode == "drawn":
        return model, [*notes, f"{station.name}: Its visitors are drawn from the {basis}."]
    if len(missing) == len(days):
        raise InputError(
            f"{reading.name} has no sessions to replay on the run's days. It runs from "
            f"{table['plug_in'].min():%Y-%m-%d} to {table['plug_in'].max():%Y-%m-%d}; set `start` "
            'to a day with sessions, or visitors = "drawn".'
        )
    # Elapsed time, so that stays which overlap in the log do so in the run, and no others.
    arrive_h = ((table["plug_in"] - midnight(start, scenario.timezone)) / _HOUR).to_numpy(float)
    arrive_h = arrive_h + clock.recorded.start * clock.step_h
    within = (arrive_h >= 0) & (arrive_h < clock.recorded.stop * clock.step_h)
    note = f"{station.name}: Its visitors are replayed, and it expects those of the {basis}."
    if whole:
        note += " They include the replayed ones, which flatters any forecast of its load."
    if len(missing):
        note += f" The log doesn't cover {len(missing):,} of the run's days, which have none."
    return replace(model, replay=replace(log, arrive_h=arrive_h)[within]), [*notes, note]


def _sessions(reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    table = reading.table
    if "plug_in" not in table:
        raise InputError(
            f"{reading.name} is a log of trips. A station needs charging sessions, with "
            "plug_in, plug_out and energy; name them in `columns`."
        )
    # Visitors are anonymous anyway.
    notes = [note for note in reading.notes if "names the vehicle" not in note]
    if backwards := int((table["plug_out"] < table["plug_in"]).sum()):
        table = table[table["plug_out"] >= table["plug_in"]]
        notes.append(f"{reading.name}: Left out, ending before they begin: {backwards:,}.")
    return table, notes
