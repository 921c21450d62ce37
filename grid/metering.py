"""Measured power in place of the network's own loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from feederfleet.grid.networks.consumers import (
    CONNECTIONS,
    PHASES,
    Consumers,
    Shaped,
    power_columns,
)
from feederfleet.grid.networks.homes import by_phase
from feederfleet.grid.networks.network import Network
from feederfleet.grid.single_loads import at_buses, by_shape, rated_kva, unit_kva


class Point(NamedTuple):
    """Where one series is measured."""

    position: int  # of the bus
    loads: tuple[int, ...]  # rows of the load table, which it replaces
    connection: str = ""  # one of CONNECTIONS, or "" to divide it as those loads are


@dataclass(frozen=True)
class Metering:
    per_kw: Shaped  # a column a series, at its loads' power factor
    unmetered: pd.DataFrame  # the rest of the load table
    unmetered_loads: Shaped


def metering_at(consumers: Consumers, points: Sequence[Point]) -> Metering:
    table = consumers.load_table
    rated = rated_kva(table, len(consumers.rated_kva))
    kva = unit_kva(np.array([rated[list(point.loads)].sum(axis=0) for point in points]))
    for row, point in zip(kva, points, strict=True):
        if point.connection:
            row[:] = row.sum() * (np.arange(len(row)) == CONNECTIONS.index(point.connection))
    unmetered = table[~np.isin(range(len(table)), [n for point in points for n in point.loads])]
    position = np.array([point.position for point in points])
    return Metering(at_buses(consumers, kva, position), unmetered, by_shape(consumers, unmetered))


def bus_points(network: Network, columns: list[str]) -> list[Point]:
    """For series such as "bus_7", which each measure all the loads of a bus."""
    positions = [
        network.bus_names.position(
            network.unquoted_bus(column.removeprefix("bus_")), f"base_load.file, column {column}"
        )
        for column in columns
    ]
    at = network.consumers.load_table.position.to_numpy()
    return [Point(position, tuple(np.flatnonzero(at == position))) for position in positions]


def on_metered_phases(network: Network, points: Sequence[Point]) -> Network:
    """The network with loads on their meters' phases, where homes' chargers then are too."""
    consumers = network.consumers
    if not any(point.connection for point in points):
        return network
    table, phases = consumers.load_table.copy(), max(len(consumers.rated_kva), len(PHASES))
    rated = rated_kva(table, phases)
    own, meters = unit_kva(rated).real, np.zeros(rated.shape)
    for point in points:
        for load in point.loads:
            named = np.array(CONNECTIONS[:phases]) == point.connection
            meters[load] += named if point.connection else own[load]
    moved = np.isin(range(len(table)), [n for p in points if p.connection for n in p.loads])
    rated[moved] = rated[moved].sum(axis=1, keepdims=True) * unit_kva(meters[moved])
    table[power_columns("p", phases)], table[power_columns("q", phases)] = rated.real, rated.imag
    names = np.array(CONNECTIONS[:phases])
    table.loc[moved, "phases"] = [" ".join(names[own > 0]) for own in meters[moved]]

    generation = consumers.generation
    if not consumers.asymmetric:
        thirds = (sparse.vstack([m / 3] * 3, "csr") for m in (generation.p_kw, generation.q_kvar))
        generation = Shaped(*thirds)
    bus_kva = np.zeros((len(network.buses), phases), complex)
    phase_homes = np.zeros_like(consumers.phase_homes)
    np.add.at(bus_kva, table.position, rated)
    phase_kw = rated.real.reshape(len(table), -1, len(PHASES)).sum(axis=1)
    np.add.at(phase_homes, table.position, by_phase(table.homes.to_numpy(), phase_kw))
    consumers = replace(
        consumers,
        load_table=table,
        rated_kva=np.ascontiguousarray(bus_kva.T),
        phase_homes=phase_homes,
        generation=generation,
    )
    return replace(network, consumers=replace(consumers, loads=by_shape(consumers, table)))
