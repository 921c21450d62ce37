"""Where a table of several meters has them: named in one column, or each in its own."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.readers.names import CALENDAR, NAMES, NOT_A_LOAD, SLOT, ZONE, has
from feederfleet.readers.numbers import affix, holds_numbers
from feederfleet.readers.quantities import read_quantity, table_unit
from feederfleet.readers.roles import (
    WEATHER,
    candidates,
    choose,
    counts_rows,
    free_headers,
    named,
)
from feederfleet.readers.series_times import time_headers
from feederfleet.readers.table import (
    Table,
    codes_of,
    first_rows,
    quoted,
    setting,
    stacked,
    uncoded,
)
from feederfleet.readers.time_columns import content
from feederfleet.readers.units import Unit, stated_unit

_NAME_AND_UNIT = re.compile(r"(?i)(.*?)(?:[\s_(\[（]+((?:k ?|m)?w ?h?)[)\]）]?)*")
_BARE_NUMBER = re.compile(r" *-?\d[\d.,]* *")


def meter_column(table: Table, readings_a_row: int, *, expected: bool) -> pd.Categorical | None:
    """Each row's meter: where one is `expected`, the user names it, or the table has several."""
    found = {header: table.labels(header) for header in candidates(table, "meter")}
    if "meter" not in table.source.columns:
        # A column of readings may be called "meter" too, but a name comes back in many rows.
        found = {
            header: names
            for header, names in found.items()
            if 0 < len(names.categories) <= len(names) * readings_a_row / 2
            and (expected or _are_several_loads(names.categories))
        }
    if not found:
        return None
    # A home may have had several meters in turn, so the coarsest column names a series to sum.
    headers = [header for header in found if expected and has(header, "meter")] or list(found)
    return found[choose(table, "meter", [min(headers, key=lambda h: len(found[h].categories))])]


def _are_several_loads(names: pd.Index) -> bool:
    return len(names) > 1 and not has(" ".join(names[:100]), NOT_A_LOAD)


def take_meter_columns(table: Table) -> tuple[list[str], np.ndarray, Unit]:
    """Take a column a meter out of a table: the names, readings (meters, rows) and their unit."""
    ask = f"Name the column of meters with {setting('columns.meter', '…')}"
    if "load" in table.source.columns:
        raise table.error(
            f"no column was recognised as meter among {quoted(table.headers)}. {ask}."
        )
    times = set(_time_columns(table))
    others = [
        header
        for header in free_headers(table)
        if header not in times
        and not counts_rows(table, header)
        and not any(NAMES[role].rank(header) == 2 for role in WEATHER)
    ]
    in_cells = _units_in_cells(table, others)
    headers = list(in_cells)
    if not headers or any(NAMES["load"].rank(h) == 2 and _split(h)[1] == "" for h in headers[:1]):
        raise table.error(
            f"it has neither a column that names each row's meter nor one of readings for each "
            f"meter, among {quoted(table.headers)}. {ask}."
        )
    if left_out := [header for header in others if header not in in_cells]:
        table.notes.append(f"Columns without numbers of a load are no meters: {quoted(left_out)}.")
    names, in_headers = zip(*map(_split, headers), strict=True)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise table.error(f"the meter {quoted(twice[:1])} has two columns. Keep one.")
    texts = {" ".join(pair) for pair in zip(in_headers, in_cells.values(), strict=True)}
    found = {stated_unit("load", text) or table_unit(table, "load") for text in texts}
    if len(units := sorted(unit.name for unit in found if unit)) > 1:
        raise table.error(f"its meters mix the units {quoted(units)}. Convert them to one.")
    table.roles["load"] = header = " ".join(["a column for each meter", *(f"({u})" for u in units)])
    lines = np.tile(table.cells.index.to_numpy(np.int32), len(headers))
    cells = pd.DataFrame({header: stacked(table.cells[headers])}, lines, copy=False)
    table.cells = table.cells.drop(columns=others)
    load, unit = read_quantity(replace(table, cells=cells), "load", header)
    return list(names), load.reshape(len(headers), -1), unit


def _units_in_cells(table: Table, headers: list[str]) -> dict[str, str]:
    """The columns that may hold a load, each with the unit that its cells carry, if any."""
    few = table.cells[headers].iloc[:: len(table.cells) // 10 + 1].to_numpy(object)
    found = {}
    for header, cells in zip(headers, few.T, strict=True):
        # A glance settles most columns, of which there may be thousands.
        if sum(bool(_BARE_NUMBER.fullmatch(str(cell))) for cell in cells) > 0.7 * len(cells):
            found[header] = ""
        elif holds_numbers(table, header):
            text = affix(table, header)
            if not text or stated_unit("load", text):
                found[header] = text
    return found


def _split(header: str) -> tuple[str, str]:
    parts = _NAME_AND_UNIT.fullmatch(header)
    assert parts is not None
    return parts[1], (parts[2] or "").replace(" ", "")


def rows_by_meter(codes: np.ndarray, meters: int) -> list[np.ndarray]:
    """Each meter's rows, in the file's order. A code of -1 belongs to none."""
    codes = (codes + 1).astype(np.min_scalar_type(meters))  # narrow integers sort fastest
    order = np.argsort(codes, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(codes, minlength=meters + 1)))[1:-1]


def distinct_times(table: Table, meters: pd.Categorical) -> tuple[Table, np.ndarray]:
    """A table with a row for each time, and each row's place in it, so that a time is read once.

    A time that most meters have twice gets two rows, as the hour that autumn repeats must.
    """
    time = np.zeros(len(meters), np.int32)
    for header in _time_columns(table):
        codes = codes_of(table.cells[header]).astype(np.int32)
        if time.any():
            codes = pd.factorize(time * (np.int64(codes.max()) + 1) + codes)[0].astype(np.int32)
        time = codes
    groups = rows_by_meter(meters.codes, len(meters.categories))
    again = np.concatenate([rows[pd.Index(time[rows]).duplicated()] for rows in groups])
    if len(again):
        repeats = pd.DataFrame({"time": time[again], "meter": meters.codes[again]})
        repeats["turn"] = repeats.groupby(["time", "meter"]).cumcount() + 1
        having = (np.bincount(time) - np.bincount(repeats.time, minlength=time.max() + 1))[
            repeats.time
        ]
        common = repeats.groupby(["time", "turn"]).meter.transform("size") >= having / 2
        repeats["turn"] = (repeats.turn * common).groupby([repeats.time, repeats.meter]).cummax()
        later = repeats[repeats.turn > 0]
        time[again[later.index]] = time.max() + 1 + later.groupby(["time", "turn"]).ngroup()
    place, first = first_rows(time)
    return replace(table, cells=table.cells.iloc[first].apply(uncoded)), place


def _time_columns(table: Table) -> list[str]:
    timely = [h for h in time_headers(table) if SLOT.rank(h) or content(table, h) != "number"]
    parts = (ZONE, *CALENDAR.values())
    calendar = [header for header in table.headers if any(part.rank(header) for part in parts)]
    return list(dict.fromkeys([*named(table, "time"), *timely, *calendar]))
