"""Charging logs, trip logs and travel surveys."""

from typing import Any

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.readers import names
from feederfleet.readers.names import has
from feederfleet.readers.numbers import holds_numbers, read_numbers
from feederfleet.readers.quantities import read_quantity
from feederfleet.readers.roles import candidates, choose, free_headers, measured_columns, terms
from feederfleet.readers.table import Table, quoted, setting, uncoded
from feederfleet.readers.time_columns import content
from feederfleet.readers.trip_times import LEG, SESSION, read_ends

_AMOUNTS = {"energy": "energy_kwh", "distance": "distance_km"}
_REGISTERS = {"energy": "meter|register|k?wh|energy", "distance": "odometer|odo|km|mileage|miles"}


def read_trips(table: Table, timezone: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The tidy table, and its totals."""
    ends, amount = _layout(table)
    with table.reading_on():
        start, end = read_ends(table, ends, timezone)
    with table.reading_on():
        values = _amounts(table, amount)
    table.require_no_problems()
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
    columns = ends if dated else ("departure_h", "arrival_h")
    trips = pd.DataFrame(
        {
            "vehicle": _vehicles(table, ends, dated),
            columns[0]: start,
            columns[1]: end,
            _AMOUNTS[amount]: values,
        },
        index=table.cells.index,
    )
    if table.source.cumulative:
        trips[_AMOUNTS[amount]] = _register_rises(table, trips, amount)
    in_file = int(trips["vehicle"].nunique())
    keep = np.ones(len(trips), bool)
    for role, column in zip((*ends, amount), trips.columns[1:], strict=True):
        lacking = keep & trips[column].isna().to_numpy()
        table.skip(trips.index[lacking], f"no {role}")
        keep &= ~lacking
    negative = keep & (trips[_AMOUNTS[amount]] < 0).to_numpy()
    table.skip(trips.index[negative], f"a negative {amount}")
    keep &= ~negative
    if not keep.any():
        raise table.error(f"no row has all of {ends[0]}, {ends[1]} and {amount}.")
    order = [trips[columns[0]].values] + [trips["vehicle"].array.codes] * (not dated)
    rows = np.lexsort(order)
    trips = trips.take(rows[keep[rows]])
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
    trips.index = pd.RangeIndex(len(trips))
    trips["vehicle"] = uncoded(trips["vehicle"])
    return trips, totals


def _amounts(table: Table, amount: str) -> np.ndarray:
    found = candidates(table, amount)
    mends = _differences(table)
    # One end of a pair of readings would pass for an amount.
    if amount in mends and not table.source.cumulative:
        ends = terms(table, mends[amount][0])
        if not found or (len(found) == 1 and found[0] in ends):
            raise table.error(mends[amount][1])
    return read_quantity(table, amount, choose(table, amount, found))[0]


def _differences(table: Table) -> dict[str, tuple[str, str]]:
    """The difference, and the advice, for each register that is read at both ends of a row."""
    found = {}
    for amount, register in _REGISTERS.items():
        headers = [h for h in table.headers if has(h, register) and holds_numbers(table, h)]
        first, last = ([h for h in headers if has(h, end)] for end in (names.START, names.END))
        if len(first) == len(last) == 1:
            difference = f"{last[0]} - {first[0]}"
            mend = setting(f"columns.{amount}", difference)
            typical = np.nanmedian(read_numbers(table, last[0]) - read_numbers(table, first[0]))
            if amount == "energy" and typical > 500 and not has(difference, "wh"):
                mend += f" and, as it is typically {typical:g}, {setting('units.energy', 'Wh')}"
            found[amount] = (
                difference,
                f'"{first[0]}" and "{last[0]}" are readings of a register, whose difference is the '
                f"{amount}. Set {mend}.",
            )
    return found


def _register_rises(table: Table, trips: pd.DataFrame, amount: str) -> pd.Series:
    """The rise since the row before, of one register or of one for each vehicle."""
    ordered = trips.sort_values(trips.columns[1], kind="stable")
    register = ordered[_AMOUNTS[amount]]
    by_vehicle = register.groupby(ordered["vehicle"].cat.codes).diff()
    for rises in (register.diff(), by_vehicle) if "plug_in" in trips else (by_vehicle,):
        if (rises < 0).mean() < 0.02:
            return rises
    raise table.error(
        f'"{table.roles[amount]}" often falls, so it is not one register, or one for each vehicle. '
        "Keep one meter with `rows`, or unset `cumulative`."
    )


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
    if not (energy or distance) and (registers := list(_differences(table))):
        return (SESSION, "energy") if registers[0] == "energy" else (LEG, "distance")
    if not (energy or distance or measured_columns(table)):
        raise table.error(
            f"it has no energy or distance, nor numbers that could be one, among "
            f"{quoted(table.headers)}. Export it again with each session's kWh or each leg's km."
        )
    if bool(energy) == bool(distance):
        found = f"both {quoted([*energy, *distance])}" if energy else "neither"
        raise table.error(
            f"a charging log has an energy and a trip log a distance, and among "
            f"{quoted(table.headers)} it has {found}. Name one with "
            f"{setting('columns.energy', '…')} or {setting('columns.distance', '…')}."
        )
    return (SESSION, "energy") if energy else (LEG, "distance")


def _vehicles(table: Table, ends: tuple[str, str], dated: bool) -> pd.Categorical:
    """Each row's vehicle, with the names in order."""
    if found := candidates(table, "vehicle"):
        if "vehicle" not in table.source.columns:
            found = [header for header in found if len(table.sample(header))] or found[:1]
            found = [header for header in found if has(header, "vehicle|car|ev|vin|车辆")] or found
        headers = list(terms(table, choose(table, "vehicle", found)))
        if "vehicle" not in table.source.columns and (home := _household(table, headers[0])):
            headers.insert(0, home)
            table.roles["vehicle"] = " + ".join(headers)
        first, *others = map(table.labels, headers)
        if not others:
            return first.reorder_categories(first.categories.sort_values())
        first, *others = (uncoded(pd.Series(labels)) for labels in (first, *others))
        return pd.Categorical(first.str.cat(others, sep="/"))
    if ends == SESSION:
        meaning, vehicles = "every session is anonymous", np.full(len(table.cells), None)
    elif dated:
        meaning, vehicles = "all legs are one vehicle's", np.full(len(table.cells), "1", object)
    else:
        meaning, vehicles = "each row is another vehicle's", table.cells.index.astype(str)
    table.notes.append(
        f"No column names the vehicle, so {meaning}; {setting('columns.vehicle', '…')} names one."
    )
    return pd.Categorical(vehicles)


def _household(table: Table, vehicle: str) -> str | None:
    """The column of households, where each numbers its own vehicles from 1."""
    for header in filter(names.HOUSEHOLD.rank, free_headers(table)):
        homes = pd.Series(table.labels(header).codes).groupby(table.labels(vehicle).codes).nunique()
        if homes.max() > 1:
            return header
    return None


def _check(table: Table, trips: pd.DataFrame, timezone: str) -> None:
    """Look for signs that the rows don't mean what they were taken to."""
    start, end = trips.iloc[:, 1], trips.iloc[:, 2]
    if "plug_in" not in trips and "vehicle" not in table.source.columns:
        overlaps = int((start < end.groupby(trips["vehicle"], observed=True).shift()).sum())
        if overlaps > max(2, len(trips) / (2 if "vehicle" in table.roles else 10)):
            raise table.error(
                f"{counted(overlaps, 'leg')} begin before the same vehicle's last one ends. Name "
                f"the column that tells vehicles apart with {setting('columns.vehicle', '…')}."
            )
    # Rows that are the same have the same sum of these bits, and few others do.
    bits = start.values.view(np.int64) + trips.iloc[:, 3].to_numpy().view(np.int64)
    alike = trips[pd.Index(bits).duplicated(keep=False)]
    if repeats := int(alike.duplicated().sum()):
        table.notes.append(f"Exact repeats of another row: {repeats:,}. They are in the totals.")
    for header in [header for header in table.headers if has(header, "time zone|tz")][:1]:
        if zones := sorted(set(map(str, table.sample(header))) - {timezone}):
            table.notes.append(
                f'"{header}" names the zone {zones[0]}, but the times are given in {timezone}. '
                "Drivers keep the clock times of the scenario's `timezone`, so check that setting."
            )
