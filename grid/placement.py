"""Where each vehicle charges: the bus and phase of its home."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from feederfleet.common.streams import stream
from feederfleet.errors import InputError
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.solution import NO_SITES, Sites
from feederfleet.grid.networks.network import Network

Placement = Literal["random", "clustered", "far-end"] | Mapping[int | str, int]


def place(grid: Grid, vehicles: int, placement: Placement, seed: int) -> Sites:
    """Each vehicle's home. Vehicle n has the same one in every fleet that has it.

    Its phase is 0 where the home has all three, or the flow is balanced.
    Every home gets a vehicle before any gets a second: in random order, a whole bus at a time
    ("clustered"), or from the electrically farthest bus inwards ("far-end"). A table of counts
    by bus stands in for the homes, so a fleet of its total size matches it exactly.
    """
    if vehicles == 0:
        return NO_SITES
    network = grid.network
    counts = network.homes if isinstance(placement, str) else vehicles_by_bus(network, placement)
    if not counts.any():
        raise InputError(
            "There is nowhere to place a vehicle. Give the network residential loads, count "
            "their homes with grid.homes_column, or give a table of vehicles by bus."
        )
    rng = stream(seed, "placement")
    rounds = []
    for _ in range(-(-vehicles // counts.sum())):
        order = rng.permutation(len(counts))
        if placement == "far-end":
            order = order[np.argsort(-network.distance_ohm[order], kind="stable")]
        homes = np.repeat(order, counts[order])
        rounds.append(homes if placement in ("clustered", "far-end") else rng.permutation(homes))
    bus = np.concatenate(rounds)[:vehicles]
    if not (grid.three_phase and network.consumers.asymmetric):
        return Sites(bus, np.zeros_like(bus))
    return Sites(bus, _phases(network, bus, stream(seed, "home phases")))


def _phases(network: Network, bus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The vehicles at a bus take its homes in turn, in a random order."""
    counts = network.consumers.phase_homes.copy()
    counts[network.homes == 0, 0] = 1  # a table can put vehicles where there is no home
    home_bus, phase = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 4)
    phase = phase[np.lexsort((rng.random(len(phase)), home_bus))]
    turn = pd.Series(bus).groupby(bus).cumcount().to_numpy()
    return phase[home_bus.searchsorted(bus) + turn % counts.sum(axis=1)[bus]]


def vehicles_by_bus(network: Network, table: Mapping[int | str, int]) -> np.ndarray:
    counts = np.zeros(len(network.buses), np.int64)
    for key, vehicles in table.items():
        bus = network.unquoted_bus(key) if isinstance(key, str) else key
        counts[network.bus_names.position(bus, "fleet.placement")] += vehicles
    return counts
