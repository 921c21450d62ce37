"""What is connected to a source, and by which path."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandapower as pp
import pandas as pd

from feederfleet.errors import InputError
from feederfleet.grid.wording import named


@dataclass(frozen=True)
class Supply:
    """pandapower's indices of the elements that a source reaches."""

    buses: np.ndarray
    lines: np.ndarray
    transformers: np.ndarray
    transformers3w: np.ndarray
    distance_ohm: np.ndarray
    notes: tuple[str, ...]


def supply(net: pp.pandapowerNet) -> Supply:
    distance, _ = _tree(net)
    buses = np.array(sorted(distance))
    cut_off = net.bus.index[net.bus.in_service].difference(buses)
    notes = []
    if len(cut_off):
        lost = named(net, "bus", cut_off)
        notes.append(f"No path leads from a source to {lost}: no load or vehicle is there.")

    def reached(table: str) -> np.ndarray:
        if net[table].empty:
            return np.zeros(0, np.int64)
        ends = net[table].filter(regex="^(from|to|hv|mv|lv)_bus$").isin(buses).any(axis=1)
        return np.sort(net[table].index[net[table].in_service & ends].to_numpy(np.int64))

    return Supply(
        buses=buses,
        lines=reached("line"),
        transformers=reached("trafo"),
        transformers3w=reached("trafo3w"),
        distance_ohm=np.array([distance[bus] for bus in buses]),
        notes=tuple(notes),
    )


def lines_to_source(net: pp.pandapowerNet, bus: int) -> list[int]:
    _, feeds = _tree(net)
    lines = []
    while bus in feeds:
        bus, (table, index) = feeds[bus]
        if table == "line":
            lines.append(index)
    return lines


def _tree(net: pp.pandapowerNet) -> tuple[dict[int, float], dict[int, tuple[int, tuple[str, int]]]]:
    """Each supplied bus's distance from a source, and the bus and branch that feed it."""
    graph = pp.topology.create_nxgraph(net, include_dclines=False)
    slack = net.gen.bus[net.gen.in_service & net.gen.slack]
    sources = {int(bus) for bus in (*net.ext_grid.bus[net.ext_grid.in_service], *slack)}
    sources &= set(graph)
    if not sources:
        raise InputError("grid.network has no source in service. Add an ext_grid at its supply.")
    line = net.line
    vn_kv = net.bus.vn_kv.loc[line.from_bus].to_numpy()
    ohm = np.hypot(line.r_ohm_per_km, line.x_ohm_per_km) * line.length_km / line.parallel / vn_kv**2
    lengths = pd.concat({"line": ohm, "trafo": net.trafo.vk_percent / 100 / net.trafo.sn_mva})
    length = lengths.to_dict()
    graph.add_edges_from(("top", bus, ("source", bus), {}) for bus in sources)
    before, distance = nx.dijkstra_predecessor_and_distance(
        graph, "top", weight=lambda _a, _b, keys: min(length.get(key, 0.0) for key in keys)
    )
    del distance["top"]
    feeds = {
        bus: (before[bus][0], next(iter(graph[bus][before[bus][0]])))
        for bus in distance
        if before[bus][0] != "top"
    }
    return distance, feeds
