"""Cells of dates and times, taken apart into the day, the clock and the offset from UTC."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from feederfleet.readers.dates import YEARS, read_dates
from feederfleet.readers.numbers import read_numbers
from feederfleet.readers.table import TEXT, Table

DAY_S = 86_400
# Times without a colon are given one: 202401311200, 20240131T1200, 13时30分, 13.30, 1 PM.
_RESPELLINGS = (
    (r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[T _]?(\d\d)(\d\d)(\D|$)", r"\1 \2:\3\4"),
    (r"^(\d{8}|\S+[-/.]\S+[-/.]\d+[T ])[T _]?(\d\d?)(Z?)$", r"\1 \2:00\3"),
    (r"(\d)[时点](\d\d)分(\d\d)秒", r"\1:\2:\3"),
    (r"(\d)[时点h](\d\d)分?", r"\1:\2"),
    (r"(\d)[时点]$", r"\1:00"),
    (r"(\d[ T]+\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"(\d[ T]+\d\d?)\.(\d\d)$", r"\1:\2"),
    (r"^(\d\d?)[\s\xa0]*[-–][\s\xa0]*\d\d?$", r"\1:00"),
    (r"(?i)(^| )(\d\d?) ?([ap]m)$", r"\1\2:00 \3"),
)
_COLON_AFTER_DATE = r"^(\d{8}|\d\d[A-Za-z]{3}\d{4}):"
_HEAD = r"^'?(?:(?P<date>.*?)(?:[\sT,_]+|日))??(?P<half>[上下]午)?\s?(?P<hour>\d{1,3})$"
_TAIL = (
    r"(?i)^(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:uhr)?\(?(?P<zone>z|[a-z]{2,4}t|utc)?\s?"
    # Then an offset or not, and the end of a range or not.
    r"(?:(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>00|15|30|45))?\)?"
    r"(?:\s*\[.*\]|\s*\(.*\)|\s(?:utc|[a-z]{2,4}t)|(?:\s+(?:[-–~]|to)\s*\d|/\d{4}).*)?"
    r"|\)?(?:\s*(?:[-–~/]|to|bis)\s*\d.*)?)$"
)


@dataclass(frozen=True)
class Stamps:
    """A column of times, as written."""

    day: np.ndarray  # datetime64[D], NaT where there is none
    clock_s: np.ndarray  # since midnight, NaN where there is none
    offset_s: np.ndarray  # ahead of UTC, NaN where none is stated
    zone_names: frozenset[str] = frozenset()  # such as CEST

    @cached_property
    def wall(self) -> pd.DatetimeIndex:
        clock = self.clock_s.round().astype("timedelta64[s]")  # NaN becomes NaT
        return pd.DatetimeIndex((self.day + clock).astype("datetime64[ns]"))


def read_stamps(table: Table, headers: list[str]) -> dict[str, Stamps]:
    """Columns of dates, with or without times. They share one order of day and month."""
    parts = [_taken_apart(table, header) for header in headers]
    starts = np.cumsum([0] + [len(texts) for texts, _, _ in parts])
    days = read_dates(table, [text for texts, _, _ in parts for text in texts], parts[0][1])
    columns = {}
    for header, start, (_, codes, clock) in zip(headers, starts, parts, strict=False):
        stamps = Stamps(days[start + codes], clock.clock_s, clock.offset_s, clock.zone_names)
        _tolerate(table, header, np.isnat(stamps.day) | np.isnan(stamps.clock_s), "date")
        columns[header] = stamps
    return columns


def read_clock(table: Table, header: str) -> Stamps:
    """A column of times of day."""
    dates, codes, stamps = split_stamps(table.column(header))
    # A word would pass for a date at midnight; a spreadsheet's times fall on its day zero.
    words = np.array([not re.match(r"$|1899|190[04]|1970", date) for date in dates])
    stamps.clock_s[words[codes]] = np.nan
    _tolerate(table, header, np.isnan(stamps.clock_s), "time")
    return stamps


def _tolerate(table: Table, header: str, unread: np.ndarray, expected: str) -> None:
    if unread.any():
        mend = "Write dates like 2024-01-31 and times like 18:30, or name another in `columns`."
        cells = table.column(header)
        unread = unread & cells.notna().to_numpy()
        year = re.match(r"(?:\d\d?[-/.]\d\d?[-/.])?(\d{4})\b", "".join(map(str, cells[unread][:1])))
        if year and expected == "date" and int(year[1]) not in YEARS:
            mend = f"The year {year[1]} is not in {YEARS[0]} to {YEARS[-1]}: write the true year."
        table.tolerate(header, unread, expected, mend)


def _taken_apart(table: Table, header: str) -> tuple[list[str], np.ndarray, Stamps]:
    cells = table.column(header)
    if cells.dtype.kind != "M" and (epoch := epoch_of(table.sample(header))):
        numbers = pd.Series(read_numbers(table, header))
        unit_s, origin = epoch
        seconds = (numbers * unit_s).round().where(lambda seconds: seconds.abs() < 6e9)
        cells = pd.Timestamp(origin).as_unit("ns") + pd.Series(seconds.to_numpy().astype("m8[s]"))
    return split_stamps(cells)


def epoch_of(sample: pd.Series) -> tuple[float, str] | None:
    """The seconds in a unit, and the origin, of times that are counted as a plain number."""
    numbers = pd.to_numeric(sample.astype(str).str.replace(",", "."), errors="coerce")
    if numbers.notna().sum() <= len(sample) / 2:
        return None
    middle = numbers.median()
    if 25_000 < middle < 70_000:
        return DAY_S, "1899-12-30"  # a spreadsheet's days
    # Later seconds than these would look like 2024013112, which is a date and an hour.
    scales = [scale for scale in (1, 1e3, 1e6, 1e9) if 6e8 < middle / scale < 1.95e9]
    return (1 / scales[0], "1970-01-01T00:00Z") if scales else None


def split_stamps(cells: pd.Series) -> tuple[list[str], np.ndarray, Stamps]:
    """The distinct date texts, each cell's position among them, and the cells' times."""
    no_day = np.full(len(cells), "NaT", "datetime64[D]")
    if cells.dtype.kind == "M":
        wall, second = cells.dt.tz_localize(None).to_numpy(), np.timedelta64(1, "s")
        midnight = wall.astype("datetime64[D]")
        codes, days = pd.factorize(midnight.view(np.int64))
        utc = cells.dt.tz_convert(None).to_numpy() if cells.dt.tz else np.datetime64("NaT")
        stamps = Stamps(no_day, (wall - midnight) / second, (wall - utc) / second)
        return days.view("datetime64[D]").astype(str).tolist(), codes, stamps

    # A million stamps have few distinct parts before their first colon, and few after it.
    halves = pc.split_pattern(_with_colons(cells), ":", max_splits=1)
    head_codes, head = _extract(pc.list_element(halves, 0), _HEAD)
    tail_codes, tail = _extract(pc.list_element(halves, 1), _TAIL)
    hour = _number(head["hour"], np.nan)[head_codes]
    for half, codes, marks in (
        (head["half"], head_codes, "上下"),
        (tail["half"], tail_codes, "ap"),
    ):
        for mark, add in zip(marks, (0, 12), strict=True):
            marked = half.str.lower().str.startswith(mark).to_numpy(bool, na_value=False)
            if marked.any():
                hour = np.where(marked[codes] & (hour <= 12), hour % 12 + add, hour)
    seconds = 60 * _number(tail["minute"], np.nan) + _number(tail["second"], 0)
    seconds += _number("0." + tail["fraction"], 0).round()
    clock = 3600 * hour + seconds[tail_codes]
    date_codes, dates = pd.factorize(head["date"].fillna(""))
    dated = (head["date"].fillna("") != "").to_numpy(bool)[head_codes]
    clock[dated & (clock > DAY_S)] = np.nan
    zones = tail["zone"].fillna("").str.upper()
    offset = 3600 * _number(tail["hours"], np.nan) + 60 * _number(tail["minutes"], 0)
    offset[tail["sign"].eq("-").to_numpy(bool, na_value=False)] *= -1
    universal = zones.isin(["Z", "UTC", "GMT"]).to_numpy(bool)
    offset[universal & np.isnan(offset)] = 0
    names = frozenset(zones[np.isnan(offset)]) - {""}
    offset = offset[tail_codes]
    if _are_range_ends(clock, offset):
        offset[:] = np.nan
    return list(dates), date_codes[head_codes], Stamps(no_day, clock, offset, names)


def _with_colons(cells: pd.Series) -> pa.Array:
    """The cells as text with at least one colon: a bare date gets its midnight."""
    if cells.dtype != TEXT:
        cells = cells.astype(TEXT).str.replace(r"\.0$", "", regex=True)
    cells = cells.fillna(":")
    if cells.head(50).str.match(_COLON_AFTER_DATE).any():
        cells = cells.str.replace(_COLON_AFTER_DATE, r"\1 ", regex=True)
    bare = ~cells.str.contains(":", regex=False).to_numpy(bool)
    if bare.any():
        codes, distinct = pd.factorize(cells[bare])
        texts = pd.Series(distinct, dtype=TEXT)
        for pattern, spelling in _RESPELLINGS:
            respelt = pc.replace_substring_regex(pa.array(texts), pattern, spelling)
            texts = texts.where(texts.str.contains(":"), pd.Series(respelt, dtype=TEXT))
        texts = texts.where(texts.str.contains(":"), texts + " 0:00")
        cells = cells.copy()
        cells[bare] = texts.array.take(codes)
    return pa.array(cells)


def _extract(texts: pa.Array, pattern: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Each text's row in a frame of the pattern's groups, which has a row a distinct text."""
    distinct = pc.unique(texts)
    groups = pc.extract_regex(distinct, pattern)
    columns = zip(groups.type, groups.flatten(), strict=True)
    frame = pd.DataFrame({group.name: pd.array(cells, dtype=TEXT) for group, cells in columns})
    return np.asarray(pc.index_in(texts, distinct)), frame


def _number(digits: pd.Series, default: float) -> np.ndarray:
    numbers = digits.mask(digits.eq("").fillna(False)).astype("float64[pyarrow]")
    return numbers.to_numpy(float, na_value=default, copy=True)


def _are_range_ends(clock_s: np.ndarray, offset_s: np.ndarray) -> bool:
    """Whether the -01:00 of 00:00-01:00 is where an interval ends, and not an offset."""
    ends = offset_s < 0
    if len(pd.unique(offset_s[ends])) < 2:
        return False
    lengths = (-offset_s[ends] - clock_s[ends]) % DAY_S
    return bool(np.mean(lengths <= 3600) > 0.9)
