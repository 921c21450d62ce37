"""From a table of charging sessions, legs or survey days to a log of stays."""

import heapq
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from feederfleet.common.compiled import compiled
from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.forecasting.trips.clock import DAY_START_H, day_of
from feederfleet.forecasting.trips.log import Log, active_span, wall_hours
from feederfleet.forecasting.trips.stays import Stays

# Logs without dates of their own are laid out from this Monday, 1 January 2024.
MADE_UP_START_H = 19723 * 24.0
SURVEY_DAYS = 28

Unit = Literal["km", "kwh"]


def clean(table: pd.DataFrame) -> Log:
    """Accepts the readers' three tidy tables, and counts in the notes what it leaves out."""
    unit: Unit = "km" if "distance_km" in table else "kwh"
    if "departure_h" in table:
        return _from_survey(table, unit)
    sessions = "plug_in" in table
    begin, end = ("plug_in", "plug_out") if sessions else ("departure", "arrival")
    rows = _rows(table, wall_hours(table[begin]), wall_hours(table[end]), unit)
    if (
        not sessions
        and rows.driver.isna().all()
        and _overlapping(rows.assign(driver="")).mean() < 0.1
    ):
        rows["driver"] = ""  # legs that follow each other are one vehicle's
    rows, notes = _drop_faults(rows, "session" if sessions else "leg", unit)
    if not sessions:
        rows, merged = _merge_legs(rows)
        notes += merged
    rows, anonymous = _number_drivers(rows)
    if anonymous.any():
        notes += (
            f"{anonymous[rows.driver].sum():,} rows name no driver. They are chained at random, at "
            f"most one a day, into {anonymous.sum():,} stand-in vehicles, so how often such a "
            "vehicle charges is an assumption.",
        )
    log = (_from_sessions if sessions else from_absences)(rows, anonymous, unit)
    return replace(log, notes=notes, zone=str(table[begin].dt.tz or "UTC"))


def from_absences(rows: pd.DataFrame, anonymous: np.ndarray, unit: Unit) -> Log:
    """Vehicles are plugged in between absences, and before the first and after the last."""
    start_h, end_h = _whole_days(rows)
    drivers = rows.groupby("driver").agg(first=("begin", "min"), last=("end", "max"))
    from_h, until_h = active_span(drivers["first"], drivers["last"], start_h, end_h)
    next_departure = rows.groupby("driver").begin.shift(-1)
    morning_after = np.ceil(np.maximum(until_h, drivers["last"]) / 24) * 24 + drivers["first"] % 24
    between = {
        "vehicle": rows.driver,
        "plug_in_h": rows.end,
        "plug_out_h": next_departure.fillna(rows.driver.map(morning_after)),
        "used": rows.used,
        "recorded": next_departure.notna(),
    }
    opening = {
        "vehicle": drivers.index,
        "plug_in_h": np.minimum(from_h // 24 * 24, drivers["first"] - 1),
        "plug_out_h": drivers["first"],
        "used": 0.0,
        "recorded": False,
    }
    table = pd.concat(map(pd.DataFrame, (opening, between))).sort_values(["vehicle", "plug_in_h"])
    *stays, recorded = (table[name].to_numpy() for name in table)
    return Log(Stays(*stays), recorded, anonymous, unit, start_h, end_h)


def _from_sessions(rows: pd.DataFrame, anonymous: np.ndarray, unit: Unit) -> Log:
    stays = Stays(*(rows[name].to_numpy() for name in ("driver", "begin", "end", "used")))
    return Log(stays, np.ones(len(rows), bool), anonymous, unit, *_whole_days(rows))


def _from_survey(table: pd.DataFrame, unit: Unit) -> Log:
    """Each surveyed day becomes one day of a stand-in vehicle."""
    departure, arrival = table.departure_h.to_numpy(float), table.arrival_h.to_numpy(float)
    # A leg may run past midnight, but one that would last half a day has its times reversed.
    overnight = (arrival < departure) & (arrival + 24 - departure < 12)
    late = 24.0 * (departure < DAY_START_H)
    rows = _rows(table, departure + late, arrival + late + 24 * overnight, unit)
    rows["driver"] = rows.driver.fillna(pd.Series(rows.index.map("row {}".format), rows.index))
    rows, notes = _drop_faults(rows, "leg", unit)
    days = rows.groupby("driver").agg({"begin": "min", "end": "max", "used": "sum"})
    days = days.sample(frac=1, random_state=0)
    driver, day = np.divmod(np.arange(len(days)), SURVEY_DAYS)
    midnight = MADE_UP_START_H + 24.0 * day
    days = days.assign(driver=driver, begin=days.begin + midnight, end=days.end + midnight)
    days = days.reset_index(drop=True)
    # A day that runs into the next one's departure is moved to end just before it.
    next_departure = days.groupby("driver").begin.shift(-1)
    days["end"] = np.maximum(np.fmin(days.end, next_departure - 0.01), days.begin)
    notes += (
        f"The survey's {len(days):,} vehicle-days have no dates. They are shuffled into "
        f"{driver[-1] + 1} stand-in vehicles that drive every day, weekends alike, and are plugged "
        "in from the day's last arrival to the next first departure.",
    )
    log = from_absences(days, np.ones(driver[-1] + 1, bool), unit)
    return replace(log, dated=False, notes=notes)


def _rows(table: pd.DataFrame, begin: np.ndarray, end: np.ndarray, unit: Unit) -> pd.DataFrame:
    used = table["distance_km" if unit == "km" else "energy_kwh"].to_numpy(float)
    driver = table.vehicle.astype("string[pyarrow]").array
    rows = pd.DataFrame({"driver": driver, "begin": begin, "end": end, "used": used})
    return rows.sort_values(["begin", "end"], kind="stable")


def _drop_faults(rows: pd.DataFrame, noun: str, unit: Unit) -> tuple[pd.DataFrame, tuple[str, ...]]:
    amount = "distance" if unit == "km" else "energy"
    faults = {
        "a missing value": lambda r: ~np.isfinite(r.begin + r.end + r.used),
        "a negative duration": lambda r: r.end < r.begin,
        # Short legs are often logged to the minute, and their distance still counts.
        "no duration": lambda r: (r.end == r.begin) & (noun == "session"),
        f"zero or negative {amount}": lambda r: r.used <= 0,
        "an overlap with the driver's previous one": _overlapping,
    }
    notes: tuple[str, ...] = ()
    for reason, find in faults.items():
        faulty = find(rows)
        if count := int(faulty.sum()):
            notes += (f"Left out {counted(count, noun)} with {reason}.",)
            rows = rows[~faulty]
    if rows.empty:
        raise InputError(
            " ".join((f"The trip log has no usable {noun}: check its columns.", *notes))
        )
    return rows, notes


def _overlapping(rows: pd.DataFrame) -> pd.Series:
    """Rows that begin before the driver's last kept row has ended, or that repeat it."""
    times = np.array(rows[["begin", "end"]], float, order="C")
    return pd.Series(_overlaps(pd.factorize(rows.driver)[0], times), rows.index)


@compiled
def _overlaps(driver: np.ndarray, times: np.ndarray) -> np.ndarray:
    overlaps, kept = np.zeros(len(driver), np.bool_), np.full(len(driver), -1)
    for row in range(len(driver)):
        if driver[row] < 0:
            continue
        last = kept[driver[row]]
        repeats = times[row, 0] == times[last, 0] and times[row, 1] == times[last, 1]
        overlaps[row] = last >= 0 and (times[row, 0] < times[last, 1] or repeats)
        if not overlaps[row]:
            kept[driver[row]] = row
    return overlaps


def _merge_legs(legs: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A log doesn't say where the charger is, so it is taken to be where the night is spent."""
    named = legs.dropna(subset="driver").sort_values("driver", kind="stable")
    new_driver = np.diff(pd.factorize(named.driver)[0], prepend=-1) != 0
    new_day = np.diff(day_of(named.begin.to_numpy()), prepend=0) != 0
    absence = np.cumsum(new_driver | (new_day & (named.begin > named.end.shift())))
    merged = named.groupby(absence).agg(
        {"driver": "first", "begin": "min", "end": "max", "used": "sum"}
    )
    rows = pd.concat([merged, legs[legs.driver.isna()]], ignore_index=True)
    note = (
        f"{len(legs):,} legs make {len(rows):,} absences: a vehicle is away from its first "
        "departure to its last arrival of a day that starts at 04:00."
    )
    return rows.sort_values("begin", kind="stable"), (note,) * (len(rows) < len(legs))


def _number_drivers(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Number drivers as they first appear, so that later rows never renumber earlier ones."""
    driver = pd.factorize(rows.driver)[0]
    nameless = driver < 0
    driver[nameless] = -1 - _chain(rows.begin[nameless].to_numpy(), rows.end[nameless].to_numpy())
    number, original = pd.factorize(driver)
    return rows.assign(driver=number).sort_values("driver", kind="stable"), original < 0


def _chain(begin: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Give each row, in order of time, to a stand-in that is free and has had none that day."""
    tomorrow = (begin - DAY_START_H) // 24 * 24 + 24 + DAY_START_H
    free_again = np.maximum(end + 0.01, tomorrow)
    picks = np.random.default_rng(0).random(len(begin))
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    chain = np.empty(len(begin), np.int64)
    for row, time_h in enumerate(begin.tolist()):
        while busy and busy[0][0] <= time_h:
            free.append(heapq.heappop(busy)[1])
        chain[row] = stand_in = free.pop(int(picks[row] * len(free))) if free else len(busy)
        heapq.heappush(busy, (free_again[row], stand_in))
    return chain


def _whole_days(rows: pd.DataFrame) -> tuple[float, float]:
    # One long last session must not stretch the log over days on which nobody else was recorded.
    last_h = min(rows.end.max(), rows.begin.max() + 24)
    return float(rows.begin.min() // 24 * 24), float(np.ceil(last_h / 24) * 24)
