"""Opening a file or a DataFrame as tables of cells, whatever its format."""

import codecs
import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine

from feederfleet.errors import InputError
from feederfleet.readers.delimited import HEAD_BYTES, split_text
from feederfleet.readers.header import drop_non_data_rows, find_header, unique_headers
from feederfleet.readers.settings import Source
from feederfleet.readers.standards import decode_isd, standard_of
from feederfleet.readers.table import MISSING, TEXT, Table, quoted, setting
from feederfleet.readers.units import is_unit
from feederfleet.readers.workbooks import refuse_stray_cells, require_compact

Data: TypeAlias = str | Path | pd.DataFrame | pd.Series
MAX_BYTES = 1 << 30
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gb18030", "cp1252")
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_GZIP, _WORKBOOK_PARTS = b"\x1f\x8b", {"[Content_Types].xml", "mimetype"}
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,  # a locked archive, or JSON nested without end
    csv.Error,
    pa.ArrowException,
    python_calamine.CalamineError,
)


def open_tables(data: Data, source: Source) -> list[Table]:
    """The tables in a file: one, or one for each sheet of a workbook."""
    if isinstance(data, pd.DataFrame | pd.Series):
        tables = [_from_frame(f"the {type(data).__name__}", pd.DataFrame(data), source)]
    else:
        tables = _from_path(Path(data), source)
    for table in tables:
        drop_non_data_rows(table)
        decode_isd(table)
    if filled := [table for table in tables if not table.cells.empty]:
        return filled
    raise tables[0].error("it holds no rows of data.")


def encoding_of(content: bytes) -> str:
    """As chardet tells it from the first 16 MiB."""
    found = chardet.detect(content, max_bytes=1 << 24, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found in {None, "ascii"} else str(found).lower()


def _from_path(path: Path, source: Source) -> list[Table]:
    try:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Check its name and folder.")
        _require_size(path.name, path.stat().st_size, "holds")
        content = _unpacked(path)
        if content.startswith(_PARQUET):
            return [_from_parquet(path.name, content, source)]
        if content.startswith((_ZIP, _OLD_EXCEL)):
            return _from_workbook(path.name, content, source)
        return [_from_text(path.name, content, source)]
    except _DAMAGED as error:
        raise InputError(f"{path}: it is damaged or locked ({error}). Export it again.") from None
    except OSError as error:
        raise InputError(f"{path}: it can't be read ({error.strerror or error}).") from None


def _require_size(name: str, size: int, verb: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name}: it {verb} more than the limit of 1 GiB a file. "
            "Keep only the columns and the years that you need."
        )


def _unpacked(path: Path) -> bytes:
    """The content tells how it is packed, since browsers unpack files and keep their names."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == _ZIP:
        with _archive(path.name, path) as archive:
            names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX", name)]
            if len(names) == 1:
                return archive.read(names[0])
            if not _WORKBOOK_PARTS & set(names):
                raise InputError(f"{path.name}: it holds {quoted(names)}. Unpack it and name one.")
    content = io.BytesIO()
    with pa.input_stream(path, "gzip" if magic.startswith(_GZIP) else None) as stream:
        while content.write(stream.read(1 << 22)):
            _require_size(path.name, content.tell(), "unpacks to")
    return content.getvalue()


def _archive(name: str, file: Path | io.BytesIO) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    _require_size(name, sum(member.file_size for member in archive.infolist()), "unpacks to")
    return archive


def _from_text(name: str, content: bytes, source: Source) -> Table:
    encoding = source.encoding or encoding_of(content)
    try:
        head = (
            codecs.getincrementaldecoder(encoding)().decode(content[:HEAD_BYTES]).lstrip("\ufeff")
        )
        if not head.strip():
            raise InputError(f"{name}: it is empty.")
        if standard := standard_of(head):
            table = _from_frame(name, standard.read(name, _text_of(content, encoding)), source)
            table.typical_year = standard.typical_year
            table.notes.append(f"It was read as {standard.name}.")
        elif ".json" in name.lower() or re.match(r'\s*(\{|\[\s*[\[{"\]])', head):
            table = _from_json(name, _text_of(content, encoding), source)
        else:
            table = split_text(name, head, content, encoding, source)
    except (UnicodeError, pa.ArrowInvalid):
        raise InputError(
            f"{name}: it is not a table in {encoding} text, a workbook or Parquet. Save it as one "
            f"of these, or name its encoding, as in {setting('encoding', 'cp1251')}."
        ) from None
    if not (source.encoding or encoding.startswith("utf")):
        table.guessed_encoding = encoding
    return table


def _text_of(content: bytes, encoding: str) -> str:
    return content.decode(encoding).lstrip("\ufeff")


def _from_parquet(name: str, content: bytes, source: Source) -> Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    about = file.metadata
    stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    _require_size(name, max(stored, 8 * about.num_rows * about.num_columns), "unpacks to")
    return _from_frame(name, file.read().to_pandas(), source)


def _from_workbook(name: str, content: bytes, source: Source) -> list[Table]:
    if content.startswith(_ZIP):
        with _archive(name, io.BytesIO(content)) as archive:
            refuse_stray_cells(name, archive)
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    # A section's workbooks share the setting, so it binds only where there is a choice.
    sheets = book.sheet_names
    if source.sheet and len(sheets) > 1:
        if source.sheet not in sheets:
            raise InputError(f'{name}: it has no sheet "{source.sheet}", only {quoted(sheets)}.')
        sheets = [source.sheet]
    tables = []
    for sheet in sheets:
        grid = book.get_sheet_by_name(sheet, load_merged_cells=False)
        height, width = (last + 1 for last in grid.end or (0, 0))
        # The other formats are checked once they are loaded. A filled cell takes a byte at least.
        require_compact(name, height * width, len(content), f"row {height} and column {width}")
        rows = grid.to_python(skip_empty_area=False)
        top = [[_text(cell) for cell in row] for row in rows[:200]]
        headers, first, titles = find_header(top)
        cells = pd.DataFrame(rows[first:], dtype=object).iloc[:, : len(headers)]
        cells.columns = headers[: cells.shape[1]]
        label = f'{name}, sheet "{sheet}"' if len(book.sheet_names) > 1 else name
        tables.append(_from_frame(label, cells, source, first + 1))
        tables[-1].titles = titles
    return tables


def _from_json(name: str, text: str, source: Source) -> Table:
    try:
        # JSON Lines hold a document a line, and become a list of them.
        documents = json.loads("[" + re.sub(r"\}(?=\s*[\r\n]\s*\{)", "},", text) + "]")
        frames = list(_json_tables(documents if len(documents) > 1 else documents[0]))
    except ValueError as error:
        raise InputError(f"{name}: it is not a valid JSON table: {error}.") from None
    if not frames:
        raise InputError(f'{name}: it holds no list of records, such as [{{"time": …}}, …].')
    table = _from_frame(name, max(frames, key=len), source)
    if len(documents) == 1 and isinstance(about := documents[0], dict):
        table.titles = [f"{k}: {v}" for k, v in about.items() if not isinstance(v, dict | list)]
        for key, units in about.items():
            if key.endswith("units") and isinstance(units, dict):
                named = {h: f"{h} ({unit})" for h, unit in units.items() if is_unit(str(unit))}
                table.cells = table.cells.rename(columns=named)
    return table


def _json_tables(node: Any) -> Iterator[pd.DataFrame]:
    """Every list of records, or object of columns, in a document."""
    if isinstance(node, list) and node and all(isinstance(item, dict) for item in node):
        yield pd.json_normalize(node)
    elif isinstance(node, dict) and {"columns", "data"} <= node.keys():
        yield pd.DataFrame(node["data"], node.get("index"), node["columns"])
    elif isinstance(node, dict):
        lists = {
            key: value
            for key, value in node.items()
            if isinstance(value, list) and value and not isinstance(value[0], dict | list)
        }
        if len(lists) > 1 and len({len(value) for value in lists.values()}) == 1:
            yield pd.DataFrame(lists)
        for value in node.values():
            yield from _json_tables(value)


def _from_frame(name: str, frame: pd.DataFrame, source: Source, first_row: int = 1) -> Table:
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        unnamed = "time" if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) else "index"
        names = [level or unnamed for level in index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    headers = unique_headers([_text(header) for header in frame.columns])
    columns = {header: _typed(frame.iloc[:, at]).array for at, header in enumerate(headers)}
    return Table(name, pd.DataFrame(columns, range(first_row, first_row + len(frame))), source)


def _typed(cells: pd.Series) -> pd.Series:
    """A column as numbers, datetimes or text."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.start_time
    if isinstance(cells.dtype, pd.StringDtype) or pd.api.types.infer_dtype(cells) == "string":
        return cells.astype(TEXT)
    if cells.dtype.kind in "iuf":
        return cells
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    if pd.api.types.infer_dtype(cells, skipna=False) in {"floating", "integer"}:
        return cells.infer_objects()
    values = [None if _is_missing(cell) else cell for cell in cells]
    if pd.api.types.infer_dtype(values) in {"floating", "integer", "mixed-integer-float"}:
        return pd.Series(pd.array(values))
    return pd.Series([None if cell is None else _text(cell) for cell in values], dtype=TEXT)


def _is_missing(cell: object) -> bool:
    return cell.strip() in MISSING if isinstance(cell, str) else pd.isna(cell) is True


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
