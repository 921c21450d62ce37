"""A run's result, as it lies in its folder."""

import inspect
import json
from pathlib import Path
from typing import Any, Self

import pandas as pd

from feederfleet.common.formats import migrated
from feederfleet.common.zones import extend_clock_changes
from feederfleet.errors import InputError
from feederfleet.sim.migrations import SUMMARY_MIGRATIONS, TABLE_MIGRATIONS
from feederfleet.sim.premises import led_by_unsupplied
from feederfleet.sim.tables import read_table, table_path
from feederfleet.sim.verdict import verdict

FORMAT = len(SUMMARY_MIGRATIONS) + 1
SUMMARY = "summary.json"
_SMALL_TABLE_BYTES = 8_000_000


class Table:
    """An attribute that holds the result's table of the same name."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: "StoredResult | None", owner: type) -> pd.DataFrame:
        return self if result is None else result.table(self._name)


class StoredResult:
    """What all results share: a folder, its summary and its tables."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.summary: dict[str, Any] = read_summary(self.folder)
        extend_clock_changes(str(self.summary.get("timezone", "UTC")))
        self._written = self._version()
        self._tables: dict[str, pd.DataFrame] = {}
        self._held: dict[str, tuple[Path, bytes]] = {}

    def hold_small_tables(self) -> Self:
        """Keep their bytes, so that they outlive a later run into the same folder."""
        for name, attribute in inspect.getmembers(type(self)):
            path = table_path(self.folder, name) if isinstance(attribute, Table) else None
            if path and path.stat().st_size <= _SMALL_TABLE_BYTES:
                self._held[name] = path, path.read_bytes()
        return self

    @property
    def notes(self) -> list[str]:
        """What the result rests on: its inputs, their cleaning, and assumptions."""
        return self.summary["notes"]

    @property
    def verdict(self) -> list[str]:
        """The answer in sentences; the first is the headline."""
        raise NotImplementedError

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            path, held = self._held.pop(name, None) or (table_path(self.path(), name), None)
            if path is None:
                why = "it has no stations" if name.startswith("station") else "see output.tables"
                raise InputError(f'This result has no table "{name}"; {why}.')
            table = read_table(path, self.summary.get("timezone", "UTC"), held)
            self._tables[name] = migrated(table, self.summary["format"], TABLE_MIGRATIONS, path)
        return self._tables[name]

    def path(self, name: str = "") -> Path:
        """A file of this result, provided that no later one has taken its folder."""
        if self._version() != self._written:
            raise InputError(f"{self.folder} no longer holds this result; load or run it again.")
        return self.folder / name

    def _version(self) -> tuple[int, int] | None:
        path = self.folder / SUMMARY
        return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None

    def __str__(self) -> str:
        return "\n".join(self.verdict)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict[0]}>"


class StoredRun(StoredResult):
    """One run. Large tables are read when they are first used."""

    feeder = Table("The whole feeder at each step.")
    buses = Table("Demand and voltage at each step and bus.")
    lines = Table("Current and loading at each step and line.")
    transformers = Table("Loading at each step and transformer.")
    sessions = Table("Each stay at a charger.")
    market = Table("Prices, bid, use and cost in each market interval.")
    violations = Table("Each unbroken spell of one element outside one limit.")
    groups = Table("Energy, shortfall and cost by group of drivers.")
    stations = Table("Arrivals, waits, power and energy at each station, if there are any.")
    station_steps = Table("Each station's power and queue at each step.")
    traces = Table("Charge and power of the traced vehicles at each step.")
    controls = Table("Where an OpenDSS model's regulators and capacitors are at each step.")
    elements = Table("The network's own name for each bus and branch.")
    envelope = Table("Each bus's voltage and each branch's loading: extremes over spans of time.")

    @property
    def verdict(self) -> list[str]:
        return led_by_unsupplied(self.summary, verdict(self.summary, self.violations))


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    try:
        summary = json.loads(path.read_text("utf-8"))
        version = int(summary["format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} holds no readable {SUMMARY}; name a folder that feederfleet wrote."
        ) from None
    return migrated(summary, version, SUMMARY_MIGRATIONS, path)


def write_summary(folder: Path, kind: str, summary: dict[str, Any]) -> None:
    from importlib.metadata import version

    head = {"format": FORMAT, "kind": kind, "version": version("feederfleet")}
    text = json.dumps(head | summary, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / SUMMARY).write_text(text + "\n", "utf-8")
