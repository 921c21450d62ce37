"""Reading a table of trips, load, weather or prices, with an account of what was understood."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from feederfleet.errors import InputError
from feederfleet.readers.account import facts_of, notes_of
from feederfleet.readers.files import Data, open_tables
from feederfleet.readers.roles import WEATHER, candidates, named, require_known_roles, terms
from feederfleet.readers.rows import keep_rows
from feederfleet.readers.series import read_meters, read_series
from feederfleet.readers.settings import Source
from feederfleet.readers.steps import on_steps
from feederfleet.readers.table import Table, quoted, setting
from feederfleet.readers.trips import read_trips

Kind = Literal["trips", "load", "meters", "weather", "prices"]
_MAIN_ROLES = {
    "trips": "trips",
    "load": "load",
    "meters": "meters",
    "weather": "temperature",
    "prices": "day_ahead",
}


@dataclass(frozen=True)
class Reading:
    name: str
    table: pd.DataFrame
    notes: tuple[str, ...]
    facts: dict[str, Any]  # fit for JSON
    meters: pd.DataFrame | None = None  # of a table of several: kW, a column a meter


def read(kind: Kind, data: Data, source: Source, timezone: str, *, alone: bool = False) -> Reading:
    """A file or DataFrame as a tidy table in `timezone`.

    A load file and a weather file share one Source, so a header in `columns` may be the other
    file's. With `alone` there is no other file, and every header must be in this one.
    """
    if kind == "weather" and not alone:
        source = source.model_copy(update={"cumulative": None})
    _require_fitting_settings(kind, source)
    if kind == "weather":
        source = _only(source, ("time", *WEATHER))
    shared = ("time",) * (kind in {"load", "meters", "weather"})
    shared += WEATHER * (kind in {"load", "meters"})
    reading = _read(kind, _MAIN_ROLES[kind], data, source, timezone, () if alone else shared)
    if kind != "prices" or "real_time" in reading.table:
        return reading
    note = f"{reading.name}: It has no real-time prices, so the day-ahead ones stand in."
    prices = reading.table.assign(real_time=reading.table["day_ahead"])
    return replace(reading, table=prices, notes=(*reading.notes, note))


def read_generation(data: Data, source: Source, timezone: str) -> Reading:
    """A profile of generation, whose values are in the column `load`."""
    return _read("load", "generation", data, source, timezone, ())


def read_prices(day_ahead: Data, real_time: Data | None, source: Source, timezone: str) -> Reading:
    """Prices from one file, or from two joined on the finer of their steps."""
    if real_time is None:
        return read("prices", day_ahead, source, timezone)
    _require_fitting_settings("prices", source)
    ahead, real = (
        _read("prices", roles[0], data, _only(source, ("time", *roles)), timezone, ("time",))
        for roles, data in ((("day_ahead", "carbon"), day_ahead), (("real_time",), real_time))
    )
    require_rows_used(source, ahead, real)
    currencies = [reading.facts["currency"] for reading in (ahead, real)]
    if all(code and code.isalpha() for code in currencies) and len(set(currencies)) > 1:
        raise InputError(
            f"{ahead.name} is in {currencies[0]} and {real.name} in {currencies[1]}. "
            "Convert one, so that both are in the same currency."
        )
    step = pd.Timedelta(minutes=min(r.facts["step_minutes"] for r in (ahead, real)))
    last_step = pd.Timedelta(minutes=ahead.facts["step_minutes"])
    index = ahead.table.index
    times = pd.date_range(index[0], index[-1] + last_step, freq=step, inclusive="left", name="time")
    prices = pd.DataFrame(
        {
            "day_ahead": on_steps(ahead.table["day_ahead"], times, step),
            "real_time": on_steps(real.table["real_time"], times, step),
        },
        times,
    )
    if "carbon" in ahead.table:
        prices["carbon"] = on_steps(ahead.table["carbon"], times, step)
    if prices["real_time"].isna().all():
        spans = [f"{r.name} covers {r.facts['start']} to {r.facts['end']}" for r in (ahead, real)]
        raise InputError(f"{spans[0]} and {spans[1]}. Give prices for the same days.")
    facts = ahead.facts | {"currency": currencies[0] or currencies[1], "real_time": real.facts}
    return Reading(f"{ahead.name} and {real.name}", prices, ahead.notes + real.notes, facts)


def require_rows_used(source: Source, *readings: Reading) -> None:
    """Refuse a key of `rows` that none of the section's files has."""
    used = {name for reading in readings for name in reading.facts["filtered_by"]}
    if unused := [name for name in source.rows if name not in used]:
        files = " or ".join(reading.name for reading in readings)
        raise InputError(f"rows: there is no column {quoted(unused)} in {files}.")


def _require_fitting_settings(kind: Kind, source: Source) -> None:
    require_known_roles(kind, source)
    if source.cumulative and kind in {"prices", "weather"}:
        raise InputError(f"cumulative: only a load or a log has a register, not {kind}.")
    if source.gaps and kind == "trips":
        raise InputError("gaps: only a series has gaps to fill, not a log.")


def _only(source: Source, roles: tuple[str, ...]) -> Source:
    columns = {role: header for role, header in source.columns.items() if role in roles}
    return source.model_copy(update={"columns": columns})


def _read(
    kind: Kind, main: str, data: Data, source: Source, timezone: str, shared: tuple[str, ...]
) -> Reading:
    """The one table in the data that reads as this kind."""
    readings, problems = [], []
    for table in open_tables(data, source):
        try:
            _keep_own_columns(table, shared)
            keep_rows(table, shared=bool(shared))
            if main == "generation":
                _name_generation(table)
            if kind == "trips":
                (tidy, totals), meters = read_trips(table, timezone), None
            elif kind == "meters":
                tidy, totals, meters = read_meters(table, timezone)
            else:
                role = "load" if main == "generation" else main
                tidy, totals, meters = read_series(table, role, timezone)
        except InputError as error:
            problems.append((len(table.cells), error.problems))
        else:
            facts = facts_of(table, kind, totals, timezone)
            readings.append(Reading(table.name, tidy, notes_of(table, facts), facts, meters))
    # A sheet that failed may be the one that was meant, unless it is smaller.
    rivals = [p for rows, p in problems if all(rows > r.facts["rows"] for r in readings)]
    if rivals:
        hint = [f"Pick a sheet with {setting('sheet', '…')}."] * (len(readings + problems) > 1)
        raise InputError(*(problem for group in rivals for problem in group), *hint)
    if len(readings) > 1:
        sheets = quoted(reading.name.rpartition(', sheet "')[2][:-1] for reading in readings)
        file = readings[0].name.rpartition(', sheet "')[0]
        raise InputError(
            f"{file}: {sheets} all hold {kind}. Pick one with {setting('sheet', '…')}."
        )
    return readings[0]


def _name_generation(table: Table) -> None:
    if len(found := candidates(table, "generation")) == 1:
        table.source = table.source.model_copy(update={"columns": {"load": found[0]}})


def _keep_own_columns(table: Table, shared: tuple[str, ...]) -> None:
    """Forget the entries of `columns` that are meant for the section's other file."""
    own = []
    for role, header in table.source.columns.items():
        if terms(table, header):
            own.append(role)
        elif role not in shared:
            named(table, role)  # raises, and lists the headers
        elif role == "time":
            table.notes.append(f'It has no "{header}", so its time was found by the usual names.')
    table.source = _only(table.source, tuple(own))
