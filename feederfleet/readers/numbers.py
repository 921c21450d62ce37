"""Numbers as people write them: either decimal mark, grouped thousands, a unit in the cell."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from feederfleet.readers.names import words
from feederfleet.readers.table import TEXT, Table, is_coded, setting
from feederfleet.readers.units import is_unit

_AFFIX = re.compile(r"(?:[$€£¥￥%°℃℉A-Za-zø/²\u4e00-\u9fff]|(?<=/m)2)+")
NUMBER = re.compile(
    r"(?i)[-+−–(]?[$€£¥￥]? ?[-+−–]?[.,]?\d[\d.,' ’\xa0\u202f]*(?:e[-+]?\d+)?[-)]?"
    r"(?:\s?(?:[$€£%℃℉]|°[CF]?|[km]?wh?|km|mi|miles|mm?|[a-z]{3})(?:/[km]wh|/m[2²])?)?"
)
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OTHER = {".": ",", ",": "."}


def holds_numbers(table: Table, header: str) -> bool:
    sample = table.sample(header)
    if sample.dtype != TEXT:
        return sample.dtype.kind in "iuf" and len(sample) > 0
    return sum(bool(NUMBER.fullmatch(cell)) for cell in sample) > len(sample) / 2


def affix(table: Table, header: str) -> str:
    """The unit or currency that most of a column's cells carry, such as the kWh of "7.2 kWh"."""
    sample = table.sample(header)
    if sample.dtype != TEXT or sample.empty:
        return ""
    found = [" ".join(_AFFIX.findall(re.sub(r"\d[eE][-+]?\d", "", cell))) for cell in sample]
    return max(sorted(set(found)), key=found.count)


def read_numbers(table: Table, header: str) -> np.ndarray:
    """A column as floats, NaN where missing."""
    rows: slice | np.ndarray = slice(None)
    if is_coded(table.cells[header]):
        rows, cells = table.distinct(header)
    else:
        cells = table.column(header)
    if cells.dtype.kind == "M":
        raise table.error(f'"{header}" holds dates where numbers belong. Name another column.')
    values = _parsed(table, header, cells) if cells.dtype == TEXT else cells
    numbers = values.to_numpy(float, na_value=np.nan, copy=True)
    numbers[np.isinf(numbers)] = np.nan
    mend = f"Mend them, name another column, or set the decimal mark, {setting('decimal', ',')}."
    table.tolerate(header, (np.isnan(numbers) & cells.notna().to_numpy())[rows], "number", mend)
    return numbers[rows]


def _parsed(table: Table, header: str, cells: pd.Series) -> pd.Series:
    if (table.source.decimal or _evident_mark(cells.head(1000))) == ".":
        with suppress(pa.ArrowInvalid):
            return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells).cast(pa.float64())))
    if not cells.str.fullmatch(r"-?\d+(?:[.,]\d+)?").all():
        cells = _plain(cells, [*affix(table, header).split(), *_repeated_units(header, cells)])
    mark = table.source.decimal or _decimal_mark(table, header, cells)
    group = _OTHER[mark]
    if cells.str.contains(group, regex=False).any():
        grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{mark}]\d*)?")
        stray = cells.str.contains(group, regex=False) & ~grouped
        cells = cells.mask(stray.fillna(False)).str.replace(group, "", regex=False)
    if mark == ",":
        cells = cells.str.replace(",", ".", regex=False)
    readable = cells.str.fullmatch(_PLAIN)
    if not readable.all():
        cells = cells.where(readable.fillna(False))
    return cells.astype("float64[pyarrow]")


def _repeated_units(header: str, cells: pd.Series) -> list[str]:
    """The unit of the header, in each way that some of the cells repeat it."""
    ends = pc.unique(pc.utf8_ltrim(pa.array(cells), "0123456789+-−.,' \xa0")).drop_null()[:50]
    own = f" {words(header)} "
    return [end for end in ends.to_pylist() if is_unit(end) and f" {words(end)} " in own]


def _plain(cells: pd.Series, signs: list[str]) -> pd.Series:
    """Without units and spaces, in ordinary digits, and with any minus in front."""
    for sign in signs:
        cells = cells.str.replace(sign, "", regex=False)
    text = pc.utf8_trim(pc.utf8_normalize(pa.array(cells), "NFKC"), " '")
    for pattern, spelling in (
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
        (r"^[-−–] ?", "-"),
        (r"[ '’](\d{3})", r"\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, spelling)
    return pd.Series(pd.array(text, dtype=TEXT), cells.index)


def _decimal_mark(table: Table, header: str, cells: pd.Series) -> str:
    if mark := _evident_mark(cells):
        return mark
    doubtful = cells[cells.str.fullmatch(r"[-+]?\d+[.,]\d{3}").fillna(False)]
    if doubtful.empty:
        return "."
    cell = doubtful.iloc[0]
    others = {
        _evident_mark(table.sample(other))
        for other in table.headers[:20]
        if table.sample(other).dtype == TEXT and holds_numbers(table, other)
    } - {None}
    if len(others) == 1:
        return str(others.pop())
    # 1.234 may be a thousand where cells stand between semicolons, or beside whole hundreds.
    if "." in cell and table.separator != ";" and not cells.str.fullmatch(r"\d{3}").any():
        return "."
    raise table.error(
        f'"{cell}" in {table.place(doubtful.index[0])} of "{header}" could be '
        f"{cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}, and no other number decides. "
        f'Set {setting("decimal", cell[-4])} for the first, or "{_OTHER[cell[-4]]}" for the second.'
    )


def _evident_mark(cells: pd.Series) -> str | None:
    """The decimal mark of most of the cells that can be read one way only."""
    votes = {}
    for mark, group in _OTHER.items():
        not_thousands = (
            rf"[-+]?(?:\d*[{mark}](?:\d{{1,2}}|\d{{4,}})|(?:0?|\d{{4,}})[{mark}]\d+"
            rf"|\d+[{mark}]\d+[eE][-+]?\d+|[\d{group}]+[{group}]\d{{3}}[{mark}]\d+"
            rf"|\d{{1,3}}(?:[{group}]\d{{3}}){{2,}})"
        )
        votes[mark] = int(cells.str.fullmatch(not_thousands).sum())
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
