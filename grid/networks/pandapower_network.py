"""A pandapower network made ready for simulation."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
import pandapower as pp
import pandas as pd

from feederfleet.errors import InputError
from feederfleet.grid.networks.cleaning import clean, one_load_a_bus
from feederfleet.grid.networks.files import write_net
from feederfleet.grid.networks.layout import PANDAPOWER_FILE, Layout, pandapower_layout
from feederfleet.grid.networks.loading import copy_net, load_net
from feederfleet.grid.networks.network import Network
from feederfleet.grid.networks.pandapower_loads import read_consumers
from feederfleet.grid.networks.ratings import UNRATED_KA, loading_limits_percent, switches_of
from feederfleet.grid.networks.topology import lines_to_source, supply
from feederfleet.grid.networks.zero_sequence import fill_zero_sequence
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import reason

# Tables that the admittance matrix alone doesn't describe.
UNMODELLED = ("controller", "dcline", "ward", "xward", "svc", "tcsc", "ssc", "vsc")


@dataclass(frozen=True)
class PandapowerNetwork(Network):
    referee = "pandapower"

    net: Any  # one load a bus stands for all demand and generation there
    phase_notes: tuple[str, ...]  # what a three-phase power flow has to assume

    @cached_property
    def layout(self) -> Layout:
        return pandapower_layout(self.net)

    @cached_property
    def source_pu(self) -> list[float]:
        sources = [self.net.ext_grid]
        if len(gen := self.net.gen):
            sources.append(gen[gen.slack])
        live = (each.vm_pu[each.in_service & each.bus.isin(self.buses)] for each in sources)
        return [float(vm_pu) for each in live for vm_pu in each]

    @cached_property
    def line_ratings_a(self) -> np.ndarray:
        line = self.net.line.loc[self.lines]
        return (1000 * line.max_i_ka * line.df * line.parallel).to_numpy(float)

    @cached_property
    def branch_ends(self) -> np.ndarray:
        sides = {"line": ["from_bus", "to_bus"]}
        ends = [
            self.net[table].loc[rows, sides.get(table, ["hv_bus", "lv_bus"])].to_numpy(np.int64)
            for table, rows in self.branch_tables.items()
        ]
        return pd.Index(self.buses).get_indexer(np.concatenate(ends).ravel()).reshape(-1, 2)

    @cached_property
    def rated(self) -> np.ndarray:
        lines = self.net.line.max_i_ka.loc[self.lines].to_numpy() < UNRATED_KA
        return np.r_[lines, np.ones(len(self.transformers) + len(self.transformers3w), bool)]

    @cached_property
    def limit_percent(self) -> np.ndarray:
        tables = self.branch_tables.items()
        limits = [loading_limits_percent(self.net, t).loc[rows] for t, rows in tables if len(rows)]
        return np.concatenate([np.zeros(0), *limits])

    @cached_property
    def rating_per_nameplate(self) -> np.ndarray:
        return self.net.trafo.df.loc[self.transformers].to_numpy(float)

    @property
    def passive_and_radial(self) -> bool:
        if any(self.net[table].in_service.any() for table in ("gen", *UNMODELLED)):
            return False
        graph = pp.topology.create_nxgraph(self.net).subgraph(self.buses)
        sources = self.net.ext_grid.in_service.sum()
        return bool(nx.is_forest(graph) and sources <= nx.number_connected_components(graph))

    def save(self, folder: Path) -> None:
        write_net(self.net, folder / PANDAPOWER_FILE)

    def enlarged(self, table: str, indices: list[int], factor: float) -> Self:
        net = copy_net(self.net)
        for column in net[table].columns:
            if column == "max_i_ka" or column.startswith("sn_"):
                net[table].loc[indices, column] *= factor
            elif column.endswith("_ohm_per_km"):
                net[table].loc[indices, column] /= factor
        if len(switches := switches_of(net, table, indices)):
            net.switch.loc[switches, "in_ka"] *= factor
        return replace(self, net=net)

    def lines_to_source(self, bus: int) -> list[int]:
        return lines_to_source(self.net, bus)


def open_pandapower(settings: GridSettings) -> PandapowerNetwork:
    # pandapower warns of its own deprecations, which are nothing that a user can mend.
    with warnings.catch_warnings(action="ignore"):
        net = load_net(settings.network)
        try:
            if settings.source_pu is not None:
                net.ext_grid["vm_pu"] = settings.source_pu
                net.gen.loc[net.gen.slack, "vm_pu"] = settings.source_pu
            notes = clean(net)
            supplied = supply(net)
            consumers = read_consumers(net, supplied.buses, settings)
            phase_notes = tuple(fill_zero_sequence(net))
            if "delta" in set(consumers.load_table.type):
                phase_notes += ("Delta-connected loads are solved as wye.",)
            one_load_a_bus(net, supplied.buses, consumers)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                "grid.network lacks a column, or has text where a number belongs "
                f"({reason(error)}). Check that pandapower.runpp solves it, and save it again."
            ) from error
    return PandapowerNetwork(
        net=net,
        buses=supplied.buses,
        lines=supplied.lines,
        transformers=supplied.transformers,
        transformers3w=supplied.transformers3w,
        vn_kv=net.bus.vn_kv.loc[supplied.buses].to_numpy(float),
        distance_ohm=supplied.distance_ohm,
        consumers=consumers,
        notes=(*notes, *supplied.notes, *consumers.notes),
        phase_notes=phase_notes,
    )
