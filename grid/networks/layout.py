"""A network's shape, names and coordinates, which a report can draw without any solver."""

import json
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.grid.networks.ratings import UNRATED_KA, voltage_bounds
from feederfleet.grid.networks.saved import decode, saved_parts

Rows = dict[int, dict[str, Any]]

LAYOUT_FILE, PANDAPOWER_FILE = "layout.json", "network.json"
# Each table of branches: its name in a result, its type in the table of switches, and its ends.
_BRANCHES = {
    "line": ("line", "l", ("from_bus", "to_bus")),
    "trafo": ("transformer", "t", ("hv_bus", "lv_bus")),
    "trafo3w": ("transformer3w", "t3", ("hv_bus", "mv_bus", "lv_bus")),
    "impedance": ("impedance", None, ("from_bus", "to_bus")),
}
_TABLES = ("bus", "ext_grid", "gen", "switch", *_BRANCHES)


@dataclass(frozen=True)
class Link:
    element: str  # such as "line 0"
    start: int
    end: int
    closed: bool


@dataclass(frozen=True)
class Layout:
    """Buses go by their indices."""

    buses: pd.DataFrame  # vn_kv, min_vm_pu, max_vm_pu, and x and y, which are NaN if unknown
    links: list[Link]
    sources: list[int]
    names: dict[str, str]  # the user's own, by element, for those that have one
    unrated: set[str]

    def save(self, folder: Path) -> None:
        saved = {
            "buses": json.loads(self.buses.to_json(orient="split")),
            "links": [astuple(link) for link in self.links],
            "sources": self.sources,
            "names": self.names,
            "unrated": sorted(self.unrated),
        }
        (folder / LAYOUT_FILE).write_text(json.dumps(saved), "utf-8")


def stored_layout(folder: Path) -> Layout:
    """That of a run's result. A pandapower network's is in the network itself."""
    if not (folder / LAYOUT_FILE).exists():
        net = saved_parts(folder / PANDAPOWER_FILE)
        return pandapower_layout({name: decode(net.get(name, ())) for name in _TABLES})
    saved = json.loads((folder / LAYOUT_FILE).read_bytes())
    return Layout(
        pd.DataFrame(**saved["buses"], dtype=float),
        [Link(*link) for link in saved["links"]],
        saved["sources"],
        saved["names"],
        set(saved["unrated"]),
    )


def pandapower_layout(net: Any) -> Layout:
    tables = {name: _rows(net[name]) if len(net[name]) else {} for name in _TABLES}
    buses = tables["bus"]
    feeds = [*tables["ext_grid"].values(), *(gen for gen in tables["gen"].values() if gen["slack"])]
    kinds = {"bus": "bus"} | {table: kind for table, (kind, _, _) in _BRANCHES.items()}
    frame = net["bus"].loc[list(buses)]
    low_pu, high_pu = voltage_bounds(frame)
    places = pd.DataFrame(map(_place, buses.values()), frame.index, ["x", "y"])
    return Layout(
        buses=places.assign(vn_kv=frame.vn_kv.astype(float), min_vm_pu=low_pu, max_vm_pu=high_pu),
        links=[link for link in _links(tables) if link.start in buses and link.end in buses],
        sources=sorted({feed["bus"] for feed in feeds} & set(buses)),
        names={
            f"{kind} {index}": str(row["name"])
            for table, kind in kinds.items()
            for index, row in tables[table].items()
            if pd.notna(row["name"]) and row["name"] not in ("", index)
        },
        unrated={f"line {n}" for n, row in tables["line"].items() if row["max_i_ka"] >= UNRATED_KA},
    )


def _rows(table: pd.DataFrame) -> Rows:
    """The rows in service."""
    rows = zip(table.index.tolist(), table.to_dict("records"), strict=True)
    return {index: row for index, row in rows if row.get("in_service", True)}


def _place(bus: dict[str, Any]) -> tuple[float, float]:
    try:
        x, y = json.loads(bus["geo"])["coordinates"][:2]
        return float(x), float(y)
    except (TypeError, ValueError, KeyError):
        return np.nan, np.nan


def _links(tables: dict[str, Rows]) -> list[Link]:
    switches = tables["switch"]
    opened = {
        (row["et"], row["element"], row["bus"]) for row in switches.values() if not row["closed"]
    }
    links = [
        Link(f"switch {index}", row["bus"], row["element"], row["closed"])
        for index, row in switches.items()
        if row["et"] == "b"
    ]
    for table, (kind, switched, ends) in _BRANCHES.items():
        for index, row in tables[table].items():
            live = [row[end] for end in ends if (switched, index, row[end]) not in opened]
            start = live[0] if live else row[ends[0]]
            others = (row[end] for end in ends if row[end] != start)
            links += [Link(f"{kind} {index}", start, bus, bus in live) for bus in others]
    return links
