"""Charging logs, trip logs and travel surveys."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.scenarios.readers import names
from feederfleet.scenarios.readers.names import has
from feederfleet.scenarios.readers.numbers import read_numbers
from feederfleet.scenarios.readers.roles import candidates, choose, free_headers, undecided
from feederfleet.scenarios.readers.stamps import DAY_S, Stamps, read_clock, read_stamps
from feederfleet.scenarios.readers.table import TEXT, Table, counted, quoted, setting
from feederfleet.scenarios.readers.time_columns import TimeColumns, content, find_times, shared_day
from feederfleet.scenarios.readers.units import read_quantity
from feederfleet.scenarios.readers.zones import to_instants, zone_of

SESSION, LEG = ("plug_in", "plug_out"), ("departure", "arrival")
_AMOUNTS = {"energy": "energy_kwh", "distance": "distance_km"}
_NOT_A_TIME = "soc|odometer|odo|lat|latitude|lon|lng|longitude|km|kwh|meter|id|zip|duration|时长"


def read_trips(table: Table, timezone: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The tidy table, and its totals."""
    ends, amount = _layout(table)
    start, end = _times(table, ends, timezone)
    dated = isinstance(start, pd.DatetimeIndex)
    if np.sum(end < start) > np.sum(end >= start):
        if ends == SESSION or amount != "energy" or set(LEG) & set(table.source.columns):
            raise table.error(
                f'in most rows "{table.roles.get(ends[1])}" is before "{table.roles[ends[0]]}", so '
                f"they are not {ends[1]} and {ends[0]}. Name both in `columns` (or `--column`)."
            )
        # Arrival, then departure, with an energy: these are stays at a charger.
        start, end, ends = end, start, SESSION
        table.roles |= {new: table.roles.pop(old) for new, old in zip(ends, LEG[::-1], strict=True)}
    header = choose(table, amount, candidates(table, amount))
    columns = ends if dated else ("departure_h", "arrival_h")
    trips = pd.DataFrame(
        {
            "vehicle": _vehicles(table, ends, dated).array,
            columns[0]: start,
            columns[1]: end,
            _AMOUNTS[amount]: read_quantity(table, amount, header)[0],
        },
        index=table.cells.index,
    )
    in_file = int(trips["vehicle"].nunique())
    keep = np.ones(len(trips), bool)
    for role, column in zip((*ends, amount), trips.columns[1:], strict=True):
        lacking = keep & trips[column].isna().to_numpy()
        table.skip(trips.index[lacking], f"no {role}")
        keep &= ~lacking
    if not keep.any():
        raise table.error(f"no row has all of {ends[0]}, {ends[1]} and {amount}.")
    trips = trips[keep].sort_values(columns[0] if dated else ["vehicle", columns[0]], kind="stable")
    _check(table, trips, timezone)
    totals = {
        "form": "sessions" if ends == SESSION else "legs" if dated else "survey",
        "rows": len(trips),
        "start": trips[columns[0]].min().isoformat() if dated else None,
        "end": trips[columns[1]].max().isoformat() if dated else None,
        "vehicles": int(trips["vehicle"].nunique()),
        "vehicles_in_file": in_file,
        "anonymous": int(trips["vehicle"].isna().sum()),
        _AMOUNTS[amount]: float(trips[_AMOUNTS[amount]].sum()),
    }
    return trips.reset_index(drop=True), totals


def _layout(table: Table) -> tuple[tuple[str, str], str]:
    """The roles of a row's two times, and of its amount."""
    given = set(table.source.columns)
    if given & set(SESSION) and given & {*LEG, "distance"}:
        raise table.error(
            "`columns` mixes the roles of a charging log (plug_in, plug_out, energy) with those "
            "of a trip log (departure, arrival, distance). Keep one set."
        )

    def mentioned(pattern: str) -> bool:
        return any(has(h, pattern) and content(table, h) != "other" for h in table.headers)

    energy, distance = (candidates(table, role) for role in _AMOUNTS)
    if "energy" in given and "distance" not in given:
        distance = []
    if given & set(SESSION):
        return SESSION, "energy"
    if not given & {*LEG, "distance"} and energy and mentioned(f"{names.PLUG_IN}|{names.PLUG_OUT}"):
        return SESSION, "energy"
    if given & {*LEG, "distance"} or mentioned(f"{names.DEPARTURE}|{names.ARRIVAL}|trip"):
        return LEG, "energy" if energy and not distance else "distance"
    if bool(energy) == bool(distance):
        found = f"both {quoted([*energy, *distance])}" if energy else "neither"
        raise table.error(
            f"a charging log has an energy and a trip log a distance, and among "
            f"{quoted(table.headers)} it has {found}. Name one with "
            f"{setting('columns.energy', '…')} or {setting('columns.distance', '…')}."
        )
    return (SESSION, "energy") if energy else (LEG, "distance")


def _find(table: Table, role: str) -> TimeColumns | None:
    """A role's columns, by its own name if they bear it, or else as a plain start or end."""
    own, plain, other = {
        "plug_in": (f"{names.PLUG_IN}|{names.ARRIVAL}", names.START, names.END),
        "plug_out": (f"{names.PLUG_OUT}|{names.DEPARTURE}", names.END, names.START),
        "departure": (names.DEPARTURE, names.START, names.END),
        "arrival": (names.ARRIVAL, names.END, names.START),
    }[role]
    free = [h for h in free_headers(table) if not has(h, f"{_NOT_A_TIME}|{other}")]
    if role == "plug_out":  # "Connection end" is when the plug comes out
        own += f"|(?:{names.PLUG_IN}) (?:{names.END})"
    options = [[header for header in free if has(header, pattern)] for pattern in (own, plain)]
    found = None
    for headers in (options[0], options[0] + options[1]):
        found = find_times(table, role, list(dict.fromkeys(headers)))
        if found and found.dated and (found.within_day or content(table, found.dated) == "stamp"):
            break
    if found:
        table.roles[role] = str(found)
    return found


def _times(table: Table, ends: tuple[str, str], timezone: str) -> tuple[Any, Any]:
    """Each row's start and end: instants, or clock hours if the table has no dates."""
    first = _find(table, ends[0])
    last = None if "duration" in table.source.columns else _find(table, ends[1])
    if first is None:
        raise undecided(table, ends[0], [])
    if not first.dated and (day := shared_day(table, free_headers(table))):
        first = replace(first, dated=day)
        table.roles[ends[0]] = str(first)
    duration_h = _duration_h(table, ends[1]) if last is None else np.zeros(0)
    if not first.dated:
        if ends == SESSION:
            raise table.error(
                f'"{first}" has no dates, which a charging log needs. Name a date and a time '
                f"together, as in {setting('columns.plug_in', 'Date + Time')}."
            )
        start_h = _within_day(table, str(first)).clock_s / 3600
        if last is None:
            return start_h, start_h + duration_h
        end_h = _within_day(table, str(last.within_day or last)).clock_s / 3600
        # A leg that seems to end half a day before it starts has passed midnight.
        return start_h, np.where(end_h < start_h - 12, end_h + 24, end_h)

    pair = [first] if last is None else [first, last]
    days = read_stamps(table, [columns.dated for columns in pair if columns.dated])
    stamps = []
    for columns in pair:
        dated = days[columns.dated or first.dated]
        if columns.within_day:
            dated = replace(_within_day(table, columns.within_day), day=dated.day)
        elif content(table, str(columns)) == "day":
            raise table.error(
                f'"{columns}" has dates but no times of day. Name both columns together, as in '
                f"{setting(f'columns.{ends[len(stamps)]}', f'{columns} + Time')}."
            )
        if stamps and not columns.dated:
            overnight = dated.clock_s < stamps[0].clock_s
            dated = replace(dated, clock_s=dated.clock_s + DAY_S * overnight)
        stamps.append(dated)
    start = _instants(table, str(first), stamps[0], timezone, None)
    if last is None:
        return start, start + pd.to_timedelta(np.round(duration_h * 3600), unit="s")
    return start, _instants(table, str(last), stamps[1], timezone, start)


def _within_day(table: Table, header: str) -> Stamps:
    """Times of day, written as 07:30, as 7.5 hours, or as 730."""
    if content(table, header) == "clock":
        return read_clock(table, header)
    hours = read_numbers(table, header)
    known = hours[~np.isnan(hours)]
    if np.median(known) > 48 and np.all((known % 1 == 0) & (known % 100 < 60) & (known < 4800)):
        hours = hours // 100 + hours % 100 / 60
    elif has(header, "min|minutes?"):
        hours = hours / 60
    elif known.max() <= 1 and not has(header, "h|hours?"):
        hours = hours * 24  # a spreadsheet's fraction of a day
    outside = (hours < 0) | (hours > 48)
    table.tolerate(header, outside, "time of day", "Write times as 07:30 or as hours, 7.5.")
    hours[outside] = np.nan
    nothing = np.full(len(hours), np.nan)
    return Stamps(nothing.astype("datetime64[D]"), hours * 3600, nothing)


def _duration_h(table: Table, end_role: str) -> np.ndarray:
    found = [h for h in candidates(table, "duration") if content(table, h) in {"clock", "number"}]
    if not found:
        raise undecided(table, end_role, [])
    header = choose(table, "duration", found)
    if content(table, header) == "clock":
        return read_clock(table, header).clock_s / 3600
    hours = read_quantity(table, "duration", header)[0]
    if table.units["duration"].endswith("assumed"):
        raise table.error(
            f'"{header}" could be in h, min or s. Set {setting("units.duration", "min")}.'
        )
    return np.where(np.abs(hours) < 1e5, hours, np.nan)


def _instants(
    table: Table, header: str, stamps: Stamps, timezone: str, start: pd.DatetimeIndex | None
) -> pd.DatetimeIndex:
    wall = stamps.wall
    if wall.isna().all():
        raise table.error(f'"{header}" holds no times.')
    zone = zone_of(table, header, stamps, timezone)
    first_pass = np.ones(len(wall), bool)
    instants = to_instants(wall, stamps.offset_s, zone, first_pass)
    if (skipped := instants.isna() & wall.notna()).any():
        table.notes.append(
            f'"{header}" has {counted(skipped.sum(), "time")} in the hour that the clocks of '
            f"{zone.tz} skip, moved an hour on. If the file is in another zone, set `timezone`."
        )
        wall = wall.where(~skipped, wall + pd.Timedelta(hours=1))
        instants = to_instants(wall, stamps.offset_s, zone, first_pass)
    if start is not None and (early := instants < start).any():
        instants = to_instants(wall, stamps.offset_s, zone, ~early)
    return instants.tz_convert(timezone)


def _vehicles(table: Table, ends: tuple[str, str], dated: bool) -> pd.Series:
    if found := candidates(table, "vehicle"):
        filled = [header for header in found if len(table.sample(header))] or found[:1]
        cars = [header for header in filled if has(header, "vehicle|car|ev|vin|车辆")]
        cells = table.column(choose(table, "vehicle", cars or filled))
        if cells.dtype.kind == "f":
            return cells.astype(TEXT).str.replace(r"\.0$", "", regex=True)
        return cells.astype(TEXT)
    rows = table.cells.index
    if ends == SESSION:
        meaning, vehicles = "every session is anonymous", pd.Series(pd.NA, rows, TEXT)
    elif dated:
        meaning, vehicles = "all legs are one vehicle's", pd.Series("1", rows, TEXT)
    else:
        meaning, vehicles = "each row is another vehicle's", pd.Series(rows, rows).astype(TEXT)
    table.notes.append(
        f"No column names the vehicle, so {meaning}; {setting('columns.vehicle', '…')} names one."
    )
    return vehicles


def _check(table: Table, trips: pd.DataFrame, timezone: str) -> None:
    """Look for signs that the rows don't mean what they were taken to."""
    start, end = trips.iloc[:, 1], trips.iloc[:, 2]
    if "departure" in trips and "vehicle" not in table.roles:
        overlaps = int((start < end.shift()).sum())
        if overlaps > max(2, len(trips) / 10):
            raise table.error(
                f"{counted(overlaps, 'leg')} begin before the last one ends, so they are not one "
                f"vehicle's. Name the vehicle's column with {setting('columns.vehicle', '…')}."
            )
    alike = trips[start.duplicated(keep=False)]
    if repeats := int(alike.duplicated().sum()):
        table.notes.append(f"Exact repeats of another row: {repeats:,}. They are in the totals.")
    for header in table.headers:
        if has(header, "time zone|tz") and set(zones := table.sample(header)) - {timezone}:
            table.notes.append(
                f'"{header}" names the zone {zones.iloc[0]}, but drivers keep the clock times of '
                f"{timezone} here. Set the scenario's `timezone` to keep their own."
            )
