"""Splitting CSV, TSV and their dialects into cells."""

import csv
import io
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.readers.header import find_header, is_value
from feederfleet.readers.names import NAMES
from feederfleet.readers.settings import Source
from feederfleet.readers.table import TEXT, Table, is_coded, worth_coding

SEPARATORS = ",;\t|"
HEAD_BYTES = 1 << 20
MOST_CODED_COLUMNS = 20  # a wider table has few rows
_CODED = pa.dictionary(pa.int32(), pa.string())


def split_text(name: str, head: str, content: bytes, encoding: str, source: Source) -> Table:
    """The table in some content, whose layout is told from the text of its `head`."""
    for mark in SEPARATORS:
        if f'{mark} "' in head:  # The space would hide the opening quote.
            head = head.replace(f'{mark} "', f'{mark}"')
            content = content.decode(encoding).replace(f'{mark} "', f'{mark}"').encode(encoding)
    lines = list(islice(io.StringIO(head, newline=""), 200))
    # With the wrong separator a line is one cell, and a long one is more than csv takes.
    starts = [line[:2000] for line in lines]
    separator = max(SEPARATORS, key=lambda mark: _merit(_rows(starts, mark)))
    headers, first, titles = find_header(_rows(lines, separator))
    if len(headers) < 2:
        raise InputError(
            f"{name}: it is not a table of two or more columns. "
            "Separate the cells by commas, semicolons, tabs or bars."
        )
    types = dict.fromkeys(headers, pa.large_string())
    of_meters = "meter" in source.columns or any(map(NAMES["meter"].rank, headers))
    if of_meters and len(headers) <= MOST_CODED_COLUMNS:  # Such a table may have millions of rows.
        some = _parse(head.encode(), "utf-8", separator, types)[0]
        types |= {header: _CODED for header in headers if worth_coding(some[header])}
    cells, uneven = _parse(content, encoding, separator, types)
    table = Table(name, cells.loc[first + 1 :], source, separator, titles=titles)
    if b'"' in content and content.count(b"\n") > len(cells) + len(uneven):
        _refuse_open_quotes(table)
    _add_uneven_rows(table, {line: row for line, row in uneven.items() if line > first})
    return table


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator))


def _merit(rows: list[list[str]]) -> tuple[bool, int, int]:
    """The wrong separator leaves the header whole, and dates and numbers stuck together."""
    rows = [row[:30] for row in rows]
    cells = [cell.strip() for row in rows if len(row) > 1 for cell in row]
    return bool(cells) and len(find_header(rows).names) > 1, sum(map(is_value, cells)), len(cells)


def _parse(
    content: bytes, encoding: str, separator: str, types: dict[str, pa.DataType]
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The rows as wide as the header, and the text of the others, both by line."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    parsed = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Only a single thread knows the number of each row.
        pyarrow.csv.ReadOptions(
            column_names=list(types), use_threads=False, block_size=1 << 24, encoding=encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=types),
    )
    cells = parsed.to_pandas(types_mapper={pa.large_string(): TEXT}.get)
    lines = pd.RangeIndex(1, len(cells) + len(uneven) + 1)
    cells.index = lines.delete(np.array(list(uneven), int) - 1) if uneven else lines
    return cells, uneven


def _refuse_open_quotes(table: Table) -> None:
    """A quotation mark that is never closed swallows the rows after it into one cell."""
    a_row = rf"\n(?:[^\n]*[{table.separator}]){{{min(len(table.headers) - 1, 20)}}}"
    for _, cells in table.cells.items():
        if (swallowing := cells.str.contains(a_row) & cells.str.contains(r"\n.*\d")).any():
            raise _open_quote(table, int(swallowing.idxmax()))


def _open_quote(table: Table, line: int) -> InputError:
    return table.error(f"a quotation mark in line {line} is not closed in that line. Remove it.")


def _add_uneven_rows(table: Table, uneven: dict[int, str]) -> None:
    """Pad short rows, and skip those with too many cells, whose values may have shifted."""
    width, separator = len(table.headers), str(table.separator)
    fitted, too_long = {}, []
    for line, text in uneven.items():
        if text.count('"') % 2 and "\n" in text.strip():
            raise _open_quote(table, line)
        row = _rows([text], separator)[0]
        if "".join(row[width:]).strip():
            too_long.append(line)
        else:
            fitted[line] = row[:width] + [""] * (width - len(row))
    if len(too_long) > max(1, (len(table.cells) + len(uneven)) / 20):
        raise table.error(
            f"{counted(len(too_long), 'row')} have more cells than the header's {width}, first "
            f'line {too_long[0]}: "{uneven[too_long[0]][:80]}". Give every column a header, and '
            f'put quotation marks around values that hold a "{separator}".'
        )
    table.skip(too_long, "more cells than the header")
    if fitted:
        padded = pd.DataFrame(list(fitted.values()), list(fitted), table.headers, dtype=TEXT)
        types = {
            header: pd.CategoricalDtype(cells.cat.categories.union(list(set(padded[header]))))
            for header, cells in table.cells.items()
            if is_coded(cells)
        }
        table.cells = pd.concat([table.cells.astype(types), padded.astype(types)]).sort_index()
