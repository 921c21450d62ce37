"""Result tables on disk, as Parquet or CSV."""

from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pacsv
import pyarrow.parquet as pq

_TIME_COLUMNS = ("time", "plug_in", "plug_out", "start")
_TEXT_COLUMNS = (
    "group",
    "name",
    "bus_name",
    "limited_by_name",
    "element",
    "kind",
    "unit",
    "cause",
    "strategy",
    "variant",
    "station",
)
# A spreadsheet runs a cell that starts like this. A leading quote is escaped too, to be reversible.
_FORMULA = r"^([=+\-@\t\r'])"


class TableWriter:
    """Writes tables into a folder, each in as many pieces as it comes in."""

    def __init__(self, folder: Path, format: str = "parquet") -> None:
        self._folder, self._format = folder, format
        self._writers: dict[str, pq.ParquetWriter | pacsv.CSVWriter] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        for writer in self._writers.values():
            writer.close()

    def add(self, name: str, piece: pd.DataFrame | pa.Table) -> None:
        if isinstance(piece, pd.DataFrame):
            piece = pa.Table.from_pandas(piece, preserve_index=False)
        if self._format == "csv":
            piece = pa.table([_csv_column(column) for column in piece.columns], piece.column_names)
        if name not in self._writers:
            self._writers[name] = self._open(self._folder / f"{name}.{self._format}", piece.schema)
        self._writers[name].write_table(piece)

    def _open(self, path: Path, schema: pa.Schema) -> pq.ParquetWriter | pacsv.CSVWriter:
        if self._format == "csv":
            return pacsv.CSVWriter(str(path), schema)
        # Readings hardly repeat and aren't searched, so they need no dictionaries or ranges.
        keys = [field.name for field in schema if not pa.types.is_floating(field.type)]
        return pq.ParquetWriter(path, schema, use_dictionary=keys, write_statistics=keys)


def long_table(
    times: pd.DatetimeIndex, key: str, indices: np.ndarray, columns: dict[str, np.ndarray]
) -> pa.Table:
    """(steps, elements) arrays as a table with a row for each step and element."""
    keys = {"time": times.repeat(len(indices)), key: np.tile(indices, len(times))}
    return pa.table(keys | {name: values.ravel() for name, values in columns.items()})


def table_path(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}.{suffix}" for suffix in ("parquet", "csv"))
    return next((path for path in paths if path.exists()), None)


def read_table(path: Path, timezone: str = "UTC", held: bytes | None = None) -> pd.DataFrame:
    """A table as it was written, from the bytes that its file `held` if they are given. CSV keeps
    times as offsets, so it needs their zone."""
    source = path if held is None else pa.BufferReader(held)
    if path.suffix == ".parquet":
        return pd.read_parquet(source)
    types = dict.fromkeys(_TIME_COLUMNS, pa.timestamp("ns", timezone))
    types |= dict.fromkeys(_TEXT_COLUMNS, pa.string())
    table = pacsv.read_csv(source, convert_options=pacsv.ConvertOptions(column_types=types))
    columns = [_from_csv(column) for column in table.columns]
    return pa.table(columns, table.column_names).to_pandas()


def _from_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_null(column.type):  # numbers that are all NaN show no type
        return column.cast(pa.float64())
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, "^'", "")
    return column


def _csv_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        # Each distinct text is escaped once.
        whole = column.combine_chunks()
        return _csv_column(pa.chunked_array([whole.dictionary])).take(whole.indices)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.replace_substring_regex(column, _FORMULA, r"'\1")
    if pa.types.is_timestamp(column.type):
        return _csv_times(column)
    return column


def _csv_times(times: pa.ChunkedArray) -> pa.Array:
    """Each distinct time is spelled once, since a step has a row for every element."""
    coded = times.combine_chunks().dictionary_encode()
    distinct = coded.dictionary
    if times.type.tz and (pc.max(pc.year(distinct)).as_py() or 0) > 2037:
        # Arrow's own clocks stop changing then.
        texts = pa.array(distinct.to_pandas().dt.strftime("%Y-%m-%d %H:%M:%S%z"), pa.string())
    else:
        texts = distinct.cast(pa.timestamp("s", times.type.tz), safe=False).cast(pa.string())
    return texts.take(coded.indices)
