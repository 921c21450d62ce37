"""The times of a series as they are written, however the file lays them out."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from feederfleet.readers.names import CALENDAR, END, SLOT, START, TIME, has
from feederfleet.readers.numbers import read_numbers
from feederfleet.readers.roles import free_headers, named, undecided
from feederfleet.readers.stamps import DAY_S, Stamps, read_clock, read_stamps
from feederfleet.readers.table import TEXT, Table, setting
from feederfleet.readers.time_columns import TimeColumns, content, find_times

SLOTS_A_DAY = (24, 48, 96, 144, 288, 1440)
_STEP_HEADER = re.compile(r"(?i)(?!bus)[^\W\d]*[ _]?(\d{1,4})(?::(\d\d))?(?::00)?(?![\d:])(.*)")


@dataclass(frozen=True)
class Timing:
    stamps: Stamps
    ending: bool = False  # the stamps mark where intervals end
    slots: int = 0  # in a day, where the readings are numbered
    starts: bool = False  # the stamps were worked out as starts, whatever `stamps` says


def time_headers(table: Table) -> list[str]:
    """The columns that may hold a series' times."""
    return [
        header
        for at, header in enumerate(free_headers(table))
        if has(header, f"{TIME}|{START}|{END}")
        or SLOT.rank(header)
        or (at < 4 and content(table, header) in {"stamp", "day", "clock"})
    ]


def require_dates(table: Table) -> None:
    if "time" not in table.source.columns and not any(
        has(h, TIME) or CALENDAR["year"].rank(h) or content(table, h) in {"stamp", "day"}
        for h in table.headers
    ):
        raise table.error(
            "no column holds dates, and a date in a title is not read. Lay it out with a row for "
            "each reading and its date and time, or a row for each day and its date. If a column "
            f"counts Unix time or a spreadsheet's days, name it: {setting('columns.time', '…')}."
        )


def read_timing(table: Table) -> Timing:
    """The times of a table with a row a reading."""
    calendar = {part: [h for h in table.headers if n.rank(h)] for part, n in CALENDAR.items()}
    if timing := _hours_and_their_parts(table):
        return timing
    found = find_times(table, "time", time_headers(table))
    minutes = calendar.pop("minute")
    if not (found and found.dated) and all(calendar.values()):
        parts = [headers[0] for headers in calendar.values()]
        year, month, day = (
            table.column(part).astype(TEXT).str.removesuffix(".0") for part in parts
        )
        dated = " + ".join(parts)
        table.cells = table.cells.assign(**{dated: year + "-" + month + "-" + day})
        found = TimeColumns(dated, found.within_day if found else None)
    if not found or not found.dated:
        raise undecided(table, "time", [])
    table.roles["time"] = str(found)
    stamps = read_stamps(table, [found.dated])[found.dated]
    header = found.within_day
    if header and "time" not in table.source.columns and pd.Index(stamps.day).is_unique:
        header, table.roles["time"] = None, found.dated  # a row a day
    if header and content(table, header) == "number":
        numbers = read_numbers(table, header)
        if not minutes:
            return _numbered(table, header, stamps, numbers)
        table.roles["time"] += f" + {minutes[0]}"
        stamps = replace(stamps, clock_s=3600 * numbers + 60 * read_numbers(table, minutes[0]))
    elif header:
        stamps = replace(read_clock(table, header), day=stamps.day)
    stamps = _with_late_midnights(stamps)
    marked = has(str(found), END) and not has(str(found), START)
    return Timing(stamps, ending=marked or bool((stamps.clock_s == DAY_S).any()))


def _hours_and_their_parts(table: Table) -> Timing | None:
    """Times from a date, an hour, and the number of an interval within that hour."""
    kinds = {h: content(table, h) for h in named(table, "time") or time_headers(table)}
    days = [header for header, kind in kinds.items() if kind == "day"]
    numbers = [header for header, kind in kinds.items() if kind == "number"]
    hours = [header for header in numbers if has(header, "hour|hr|he|stunde")]
    parts = [h for h in numbers if h not in hours and has(h, "interval|quarter|period")]
    if "stamp" in kinds.values() or not len(days) == len(hours) == len(parts) == 1:
        return None
    hour, part = read_numbers(table, hours[0]), read_numbers(table, parts[0])
    if np.nanmin(part) != 1 or np.nanmax(part) not in {2, 4, 6, 12}:
        return None
    table.roles["time"] = " + ".join(days + hours + parts)
    ending = np.nanmax(hour) >= 24 or has(hours[0], f"{END}|he")
    if not (ending or np.nanmin(hour) == 0 or table.source.stamps):
        table.report(
            f'"{hours[0]}" may count from 1 to 24 or from 0 to 23. Set '
            f'{setting("stamps", "end")} for the first, or "start" for the second.'
        )
    first = table.source.stamps == "end" if table.source.stamps else ending
    clock_s = 3600 * (hour - first + (part - 1) / np.nanmax(part))
    return Timing(replace(read_stamps(table, days)[days[0]], clock_s=clock_s), starts=True)


def _with_late_midnights(stamps: Stamps) -> Stamps:
    """With 24:00 for the 00:00 that some meters write last on each date."""
    clock_s, same_day = stamps.clock_s, stamps.day[1:] == stamps.day[:-1]
    late = np.append(False, same_day & (clock_s[1:] == 0) & (clock_s[:-1] >= DAY_S - 3600))
    if late.sum() <= (clock_s == 0).sum() / 2 or np.mean(np.diff(clock_s) > 0) < 0.9:
        return stamps
    return replace(stamps, clock_s=np.where(clock_s == 0, DAY_S, clock_s))


def step_columns(table: Table) -> list[str]:
    """The columns of a table with a row a day and a column a step; none for other tables."""
    steps = [header for header in free_headers(table) if _STEP_HEADER.fullmatch(header)]
    steps = [header for header in steps if not header.startswith("column ")]
    if len(steps) < 23:
        return []
    kinds = {content(table, header) for header in table.cells.columns.drop(steps)}
    return steps if "day" in kinds and not kinds & {"stamp", "clock"} else []


def read_wide_timing(table: Table, steps: list[str]) -> Timing:
    """The times of a table with a row a day, for its cells row by row."""
    days = [h for h in table.headers if h not in steps and content(table, h) == "day"]
    header = str(find_times(table, "time", days))
    table.roles["time"] = f"{header} + the headers"
    dated = read_stamps(table, [header])[header]
    parts = [match for step in steps if (match := _STEP_HEADER.fullmatch(step))]
    numbers = np.array([float(part[1]) for part in parts])
    rows = len(table.cells)
    nothing = np.full(rows * len(steps), np.nan)
    stamps = Stamps(np.repeat(dated.day, len(steps)), nothing, nothing)
    if all(part[2] for part in parts):
        numbers = 100 * numbers + [int(part[2]) for part in parts]
        halves = [re.match(r"(?i) ?([ap])m", part[3]) for part in parts]
        if all(halves):
            numbers = numbers % 1200 + [1200 * (h[1] in "pP") for h in halves if h]
    if numbers[-1] == 0:  # the midnight that ends the day
        numbers[-1] = 2400 if numbers.max() > 1440 else 24
    return _numbered(table, f"{steps[0]} … {steps[-1]}", stamps, np.tile(numbers, rows))


def _numbered(table: Table, header: str, stamps: Stamps, numbers: np.ndarray) -> Timing:
    """Times from a day and a number: a slot, an hour, or a clock time such as 1330."""
    known = numbers[~np.isnan(numbers)]
    low, high = known.min(), known.max()
    stamps = replace(stamps, offset_s=np.full(len(numbers), np.nan))
    if low >= 0 and 1440 < high <= 2400 and np.all(known % 100 < 60):
        clock_s = numbers // 100 * 3600 + numbers % 100 * 60
        return Timing(replace(stamps, clock_s=clock_s), ending=high == 2400)
    if low >= 0 and high <= 24 and (np.any(known % 1) or (low == 0 and high < 24)):
        clock_s = numbers * (DAY_S if high <= 1 and np.any(known % 1) else 3600)
        if has(header, "h|hr|hours?|小时") or np.any(known % 1) or high == 23:
            return Timing(replace(stamps, clock_s=clock_s), ending=high == 24)
    first = min(low, 1)
    for slots in SLOTS_A_DAY:
        if first >= 0 and slots <= high - first + 1 <= slots + slots // 24:
            clock_s = (numbers - first) * DAY_S / slots
            return Timing(replace(stamps, clock_s=clock_s), slots=slots)
    raise table.error(
        f'"{header}" runs from {low:g} to {high:g}, which is not a day of 24, 48, 96, 144, 288 or '
        f"1440 slots. Write times of day, or name the time with {setting('columns.time', '…')}."
    )
