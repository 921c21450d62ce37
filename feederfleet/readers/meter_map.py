"""The table that says which load, and which phase of it, each meter measures."""

import re
from dataclasses import dataclass

import pandas as pd

from feederfleet.errors import InputError
from feederfleet.readers.files import Data, open_tables
from feederfleet.readers.names import NAMES, Name, has
from feederfleet.readers.settings import Source
from feederfleet.readers.table import Table, quoted

PROBLEMS_SHOWN = 10
_COLUMNS = {
    "meter": NAMES["meter"],
    "load": Name("load (?:id|name|index|no|nr|number)?|负荷"),
    "phase": Name("phases?|相别?"),
}


@dataclass(frozen=True)
class MeterMap:
    name: str
    rows: pd.DataFrame  # meter, load, phase ("a", "ab"..., or "" for the load's own) and place
    by_index: bool  # whether the header says that loads go by their indices


def read_meter_map(data: Data, encoding: str | None = None) -> MeterMap:
    tables = open_tables(data, Source(encoding=encoding))
    maps = [table for table in tables if _found(table, "meter") and _found(table, "load")]
    if len(maps) > 1:
        raise InputError(f"{quoted(t.name for t in maps)} all map meters. Keep one of the sheets.")
    table = (maps or tables)[0]
    headers = {role: _header(table, role) for role in _COLUMNS}
    rows = pd.DataFrame(
        {role: table.labels(header).astype(object) for role, header in headers.items() if header}
    )
    rows = rows.reindex(columns=list(_COLUMNS)).astype(object).fillna("")
    rows["place"] = [table.place(line) for line in table.cells.index]
    written, rows["phase"] = rows.phase, rows.phase.map(_phase)
    problems = [
        f'{row.place} has the load "{row.load}" and no meter. Name the meter, or delete the row.'
        for row in rows[(rows.meter == "") & (rows.load != "")].itertuples()
    ] + [
        f'{row.place} puts the meter "{row.meter}" on the phase "{written[row.Index]}". '
        "Write a, b or c (or 1, 2, 3), or leave it empty for the load's own phases."
        for row in rows[rows.phase.isna()].itertuples()
    ]
    if (rows.load == "").all():
        problems.append(
            f'"{headers["load"]}" is empty. Give each meter the name or index of a load.'
        )
    refuse(table.name, problems)
    return MeterMap(table.name, rows[rows.load != ""], has(headers["load"], "index"))


def refuse(name: str, problems: list[str]) -> None:
    if len(problems) > PROBLEMS_SHOWN:
        more = len(problems) - PROBLEMS_SHOWN
        problems = [*problems[:PROBLEMS_SHOWN], f"{more:,} more such problems are left out."]
    if problems:
        raise InputError(*(f"{name}: {problem}" for problem in problems))


def _found(table: Table, role: str) -> list[str]:
    found = [header for header in table.headers if _COLUMNS[role].rank(header)]
    return [header for header in found if has(header, role)] or found


def _header(table: Table, role: str) -> str:
    found = _found(table, role)
    if len(found) == 1 or (role == "phase" and not found):
        return "".join(found)
    raise table.error(
        f'it needs one column "{role}", and has {quoted(found or table.headers)}. A map has the '
        'columns "meter" and "load", and may have "phase".'
    )


def _phase(text: str) -> str | None:
    marks = re.sub(r"phase|[\s,.+/l-]|n$", "", text.casefold())
    marks = "".join(sorted(marks.translate(str.maketrans("123", "abc"))))
    return {"": "", "abc": "", "ac": "ca"}.get(
        marks, marks if marks in {"a", "b", "c", "ab", "bc"} else None
    )
