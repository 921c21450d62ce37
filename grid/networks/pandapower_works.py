"""Reinforcing a pandapower network."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from feederfleet.grid.networks.files import write_net
from feederfleet.grid.networks.loading import copy_net, load_net
from feederfleet.grid.networks.network import Network
from feederfleet.grid.networks.pandapower_loads import read_consumers
from feederfleet.grid.networks.pandapower_network import PandapowerNetwork
from feederfleet.grid.networks.ratings import switches_of
from feederfleet.grid.networks.works import (
    PARALLEL,
    Fix,
    Line,
    SinglePhaseLoad,
    Tap,
    Transformer,
    Works,
    impedance_percent,
    merged,
)

_POWERS = [[f"p_{phase}_mw", f"q_{phase}_mvar"] for phase in "abc"]


class PandapowerWorks(Works):
    network: PandapowerNetwork

    @cached_property
    def _own(self) -> Any:
        """As the user gave it, with each of its loads and generators."""
        with warnings.catch_warnings(action="ignore"):
            return load_net(self.settings.network)

    def _rows(self, table: str) -> Iterator[tuple[int, pd.Series]]:
        """With their positions. A line that stands for a switch is not among them."""
        for at, (own, index) in enumerate(self.network.branches):
            if own == table and index in self._own[table].index:
                yield at, self.network.net[table].loc[index]

    def lines(self) -> Iterator[Line]:
        for at, row in self._rows("line"):
            ohm_per_km = complex(row.r_ohm_per_km, row.x_ohm_per_km) / row.parallel
            kv = self.network.net.bus.vn_kv.at[row.from_bus]
            if self._own.line.length_km.at[row.name] > 0:
                yield Line(at, kv, row.length_km, ohm_per_km, row.max_i_ka * row.parallel)

    def transformers(self) -> Iterator[Transformer]:
        for at, row in self._rows("trafo"):
            percent = impedance_percent(row.vk_percent, row.vkr_percent)
            yield Transformer(at, row.vn_lv_kv, 1000 * row.sn_mva * row.parallel, percent)

    def taps(self) -> Iterator[Tap]:
        controllers = self.network.net.controller.object
        moved = {index for each in controllers for index in np.ravel(each.element_index)}
        for at, row in self._rows("trafo"):
            stated = row[["tap_pos", "tap_neutral", "tap_min", "tap_max", "tap_step_percent"]]
            if row.name in moved or stated.isna().any() or row.tap_side not in ("hv", "lv"):
                continue
            settings = np.arange(row.tap_min, row.tap_max + 1)
            turns = (
                1 + (np.r_[row.tap_pos, settings] - row.tap_neutral) * row.tap_step_percent / 100
            )
            boosts = (turns[1:] / turns[0]) ** (1 if row.tap_side == "lv" else -1) - 1
            for setting, boost_pu in zip(settings.tolist(), boosts.tolist(), strict=True):
                yield Tap(at, setting, f"{setting:+g}", boost_pu)

    def changed(self, fixes: Sequence[Fix]) -> Network:
        network = self.network
        net, consumers = copy_net(network.net), network.consumers
        for fix in fixes:
            self._change_branch(net, fix)
        if any(fix.phase for fix in fixes):
            own = copy.copy(self._own)
            own["asymmetric_load"] = _moved(own.asymmetric_load, fixes)
            consumers = read_consumers(own, network.buses, self.settings)
        return replace(network, net=net, consumers=consumers)

    def write(self, fixes: Sequence[Fix], folder: Path, stem: str) -> None:
        net = copy_net(self._own)
        net["asymmetric_load"] = _moved(net.asymmetric_load, fixes)
        # What was assumed or set for the study, so that plain pandapower solves the same.
        studied = self.network.net
        net.ext_grid["vm_pu"], net.gen["vm_pu"] = studied.ext_grid.vm_pu, studied.gen.vm_pu
        if "tap_changer_type" in studied.trafo:
            net.trafo["tap_changer_type"] = studied.trafo.tap_changer_type
        for fix in fixes:
            if fix.kind == PARALLEL and isinstance(fix.target, Line):
                self._add_parallel(net, fix, fix.target)
            else:
                self._change_branch(net, fix)
        pp.reset_results(net)
        write_net(net, folder / f"{stem}.json")

    def _change_branch(self, net: Any, fix: Fix) -> None:
        target, item = fix.target, fix.item
        if isinstance(target, SinglePhaseLoad):
            return
        table, index = self.network.branches[target.branch]
        if isinstance(target, Tap):
            net.trafo.at[index, "tap_pos"] = target.setting
            return
        if isinstance(target, Line):
            _set_line(net, index, merged(target, item, fix.kind))
        else:
            _set(net.trafo, index, "vk_percent", item.vk_percent, "vk0_percent")
            _set(net.trafo, index, "vkr_percent", item.vkr_percent, "vkr0_percent")
            _set(net.trafo, index, "sn_mva", item.sn_kva / 1000)
            if "tap_dependency_table" in net.trafo:  # The old unit's impedance by tap.
                net.trafo.at[index, "tap_dependency_table"] = False
        net[table].loc[index, ["parallel", "std_type"]] = 1, item.name
        # Switches and fuses are renewed with their branch.
        if len(switches := switches_of(net, table, [index])):
            net.switch.loc[switches, "in_ka"] *= max(fix.rating, 1)

    def _add_parallel(self, net: Any, fix: Fix, line: Line) -> None:
        index, new = self.network.branches[line.branch][1], net.line.index.max() + 1
        net["line"] = pd.concat([net.line, net.line.loc[[index]].set_axis([new])])
        _set_line(net, new, merged(line, fix.item, "cable"))
        name = f"beside {net.line.name.at[index] or f'line {index}'}"
        net.line.loc[new, ["name", "parallel", "std_type"]] = name, 1, fix.item.name
        # The line keeps the capacitance that it was studied with.
        net.line.loc[new, "c_nf_per_km"] = 0.0


def _set_line(net: Any, index: int, line: Line) -> None:
    _set(net.line, index, "r_ohm_per_km", line.ohm_per_km.real, "r0_ohm_per_km")
    _set(net.line, index, "x_ohm_per_km", line.ohm_per_km.imag, "x0_ohm_per_km")
    _set(net.line, index, "max_i_ka", line.rating_ka)


def _set(table: pd.DataFrame, index: int, column: str, value: float, zero: str = "") -> None:
    """The zero-sequence value keeps its ratio to this one."""
    if zero in table and table.at[index, column] > 1e-4 * value:
        table.at[index, zero] *= value / table.at[index, column]
    table.at[index, column] = value


def _moved(loads: pd.DataFrame, fixes: Sequence[Fix]) -> pd.DataFrame:
    loads = loads.copy()
    for fix in fixes:
        if isinstance(load := fix.target, SinglePhaseLoad):
            old, new = _POWERS[load.phase - 1], _POWERS[fix.phase - 1]
            loads.loc[load.index, old + new] = loads.loc[load.index, new + old].to_numpy(float)
    return loads
