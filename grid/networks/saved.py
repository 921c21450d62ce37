"""pandapower's JSON as plain data. Nothing that a file names is imported, called or opened."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from feederfleet.errors import InputError

PLAIN_DTYPE = re.compile(r"([uU]?[iI]nt|[fF]loat)(8|16|32|64)|bool|boolean|object|string")
PLAIN_CLASS = re.compile(r"u?int\d*|float\d*|bool_?|str_?|array|tuple|(frozen)?set|complex\d*")
# The objects of these packages belong in a network file. Only their data is ever read.
EXPECTED_PACKAGES = ("pandapower", "pandas", "networkx", "geopandas", "shapely", "geojson")


@dataclass(frozen=True)
class Unbuilt:
    """An object that a file describes, and that is not built."""

    name: str
    saved: Any

    @property
    def values(self) -> dict[str, Any]:
        values = _parsed(self.saved)
        return decode(values.get("_state", values))  # where pandapower 2.1 kept them


def saved_parts(path: Path) -> dict[str, Any]:
    """A network's tables and values by name, each still to be decoded."""
    saved = json.loads(path.read_bytes())
    if isinstance(saved, dict) and saved.get("_class") == "pandapowerNet":
        saved = _parsed(saved["_object"])
    if not isinstance(saved, dict) or "bus" not in saved:
        raise ValueError("it has no bus table")
    return saved


def with_rows(net: Any, tables: Iterable[str]) -> list[str]:
    """Most of a network's tables are empty, and pandas is as slow on those as on a feeder's."""
    return [table for table in tables if len(net[table])]


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_class" not in value:
        return {key: decode(item) for key, item in value.items()}
    package, name = str(value.get("_module")).partition(".")[0], str(value["_class"])
    if package == "pandas" and name == "DataFrame":
        saved = _parsed(value["_object"])
        if value.get("orient") == "split":
            table = pd.DataFrame(saved["data"], saved["index"], saved["columns"])
        else:
            table = pd.DataFrame(saved).rename(index=lambda i: int(i) if i.isdigit() else i)
        return typed(table, value.get("dtype") or {})
    if package in ("numpy", "builtins") and PLAIN_CLASS.fullmatch(name):
        saved = decode(value["_object"])
        return saved.lower() == "true" if "bool" in name and isinstance(saved, str) else saved
    if package in EXPECTED_PACKAGES:
        return Unbuilt(name, value.get("_object"))
    raise InputError(
        f"grid.network asks to load {value.get('_module')}.{name}, which is not network data and "
        "could run code. Nothing was run. Remove it, or save the network again without it."
    )


def typed(table: pd.DataFrame, dtypes: dict[str, str]) -> pd.DataFrame:
    for column in table.select_dtypes(object):
        table[column] = table[column].map(decode).astype(object)
    plain = {c: t for c, t in dtypes.items() if c in table and PLAIN_DTYPE.fullmatch(str(t))}
    table = table.astype(plain, errors="ignore")
    return table.set_axis(table.index.astype("int64")) if table.empty else table
