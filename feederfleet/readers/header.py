"""Telling a table's header from the titles above it, and its data from the totals below."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from feederfleet.readers.dates import CLOCK, DATE
from feederfleet.readers.numbers import NUMBER
from feederfleet.readers.table import MISSING, TEXT, Table, is_coded
from feederfleet.readers.units import is_unit

_TOTAL = r"(?i)\W*(?:(?:grand |sub)?totals?|sum|summe|gesamt|totale?|totaa?l|合计|总计|小计)\W*"


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell) or DATE.fullmatch(cell))


class Header(NamedTuple):
    names: list[str]
    rows_before_data: int
    titles: list[str]


def find_header(top: list[list[str]]) -> Header:
    """The header among a table's first rows."""
    rows = {at: list(map(str.strip, row)) for at, row in enumerate(top)}
    rows = {at: row for at, row in rows.items() if any(row)}
    if not rows:
        return Header([], 0, [])
    data, used = _data_rows(rows)
    # A title may hold a date, so a few rows that look like data may come before the header.
    last = data[min(3, len(data) - 1)] if data else _first_full_row(rows, used) + 1
    candidates = [at for at in rows if at < last and at not in data and not _is_units(rows[at])]
    if not candidates:
        return Header(unique_headers([""] * max(map(len, rows.values()))), 0, [])

    def merit(at: int) -> tuple[int, int, int]:
        cells = [cell for column, cell in enumerate(rows[at]) if column in used]
        filled = [cell for cell in cells if cell not in MISSING]
        # An index column often has no name.
        unnamed_first = len(filled) == len(used) - 1 and not cells[0]
        return len(filled) + unnamed_first, sum(not is_value(cell) for cell in filled), at

    best = rows[max(candidates, key=merit)]
    at = next(at for at in candidates if rows[at] == best)  # it may be repeated further down
    titles = _titles([row for above, row in rows.items() if above < at and set(row) - MISSING])
    if at + 1 in rows and at + 1 not in data and _is_units(units := rows[at + 1]):
        units += [""] * len(best)
        best, at = [f"{name} {units[k]}" for k, name in enumerate(best)], at + 1
    return Header(unique_headers(best), at + 1, titles)


def _first_full_row(rows: dict[int, list[str]], used: set[int]) -> int:
    """In a table of names alone, only its width tells the header from a title."""
    return next((at for at, row in rows.items() if sum(map(bool, row)) >= len(used)), min(rows))


def _titles(rows: list[list[str]]) -> list[str]:
    """Each as "key: value", whether the values stand beside their keys or in a row below them."""
    titles = []
    while rows:
        row, *rows = rows
        if rows and sum(map(bool, row)) > 2 and not any(map(is_value, row)) and any(rows[0][2:]):
            titles += [f"{key}: {value}" for key, value in zip(row, rows.pop(0), strict=False)]
        else:
            titles.append(": ".join(filter(None, row)))
    return titles


def _data_rows(rows: dict[int, list[str]]) -> tuple[list[int], set[int]]:
    """The rows with a value where most rows have a date, or else a number; and the used columns."""
    body = [row for row in rows.values() if sum(map(bool, row)) > 1]
    body = body[len(body) // 2 :]
    used = {column for row in body for column, cell in enumerate(row) if cell}
    for test in (DATE.fullmatch, is_value):
        counts = Counter(k for row in body for k, cell in enumerate(row[:50]) if test(cell))
        if keys := [column for column, count in counts.items() if count >= len(body) / 3]:
            data = [at for at, row in rows.items() if any(test(row[k]) for k in keys if row[k:])]
            return data, used
    return [], used


def _is_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell not in MISSING]
    formats = r"(?i)yy|hh:mm|^\W*(units?|utc|单位)\W*$"
    return all(is_unit(c) or re.search(formats, c) for c in cells) and any(map(is_unit, cells))


def unique_headers(names: list[str]) -> list[str]:
    headers, seen = [], Counter[str]()
    for position, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {position}"
        seen[name] += 1
        headers.append(name if seen[name] == 1 else f"{name} (column {position})")
    return headers


def drop_non_data_rows(table: Table) -> None:
    """Remove the rows that hold no data: blanks, totals, remarks and repeated headers."""
    cells = table.cells
    if cells.empty:
        return
    filled = np.zeros(len(cells), np.min_scalar_type(cells.shape[1]))
    for _, column in cells.items():
        if _is_text(column):
            text, where = _texts(column)
            filled += ~where(text.fillna("").eq(""))
        else:
            filled += column.notna().to_numpy()
        if filled.min() > 1:  # Only none and one are told apart.
            break
    keep = filled > 0
    for header in table.headers[:2]:
        if not _is_text(cells[header]):
            continue
        text, where = _texts(cells[header])
        for reason, found in {
            "a totals row": where(text.str.fullmatch(_TOTAL)),
            "a repeated header": where(text.eq(header)),
            "a remark": (filled == 1) & ~where(text.fillna("").str.match(r"\W*\d|$")),
        }.items():
            found = found & keep
            if found.sum() <= keep.sum() / 2:  # or else it is a label that the data carries
                table.skip(cells.index[found], reason)
                keep &= ~found
    if not keep.all():
        table.cells = cells[keep]


def _is_text(column: pd.Series) -> bool:
    return column.dtype == TEXT or is_coded(column)


def _texts(column: pd.Series) -> tuple[pd.Series, Callable[[pd.Series], np.ndarray]]:
    """A column's texts, trimmed, and a function that spreads a test of them over the rows."""
    if not is_coded(column):
        return column.str.strip(), lambda found: found.to_numpy(bool, na_value=False)
    texts = pd.Series(column.cat.categories, dtype=TEXT).str.strip()
    codes = column.array.codes

    def where(found: pd.Series) -> np.ndarray:
        passed = found.to_numpy(bool)
        alike = passed.all() or not passed.any()
        return np.full(len(codes), passed.any()) if alike else passed[codes]

    return texts, where
