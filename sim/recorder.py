"""The tables over time, written as the run goes."""

import numpy as np
import pandas as pd
import pyarrow as pa

from feederfleet.grid.flow.solution import Flow
from feederfleet.sim.closest import Closest
from feederfleet.sim.envelope import Envelope
from feederfleet.sim.feeder import Span
from feederfleet.sim.monitor import Solved
from feederfleet.sim.settings import OutputSettings
from feederfleet.sim.tables import TableWriter, long_table
from feederfleet.sim.world import World


class Recorder:
    def __init__(self, world: World, output: OutputSettings, writer: TableWriter) -> None:
        self._world, self._tables, self._writer = world, output.tables, writer
        self.closest, self._envelope = Closest(world), Envelope(world)
        network = world.network
        self._labels = [*(f"bus {bus}" for bus in network.buses), *network.branch_labels]
        names = pa.array(map(network.name, self._labels), pa.string())
        ends = np.cumsum([len(network.buses), len(network.lines)])
        self._names = {
            "buses": names[: ends[0]].dictionary_encode(),
            "lines": names[ends[0] : ends[1]].dictionary_encode(),
            "transformers": names[ends[1] :].dictionary_encode(),
            "envelope": names.dictionary_encode(),
        }

    def add(self, solved: Solved) -> None:
        span, _, flow, violated = solved
        times = self._world.clock.times[span.steps]
        self.closest.add(times, flow)
        self._envelope.add(span.steps, flow)
        extremes = {
            "min_vm_pu": flow.lowest_vm_pu.min(axis=1),
            "max_vm_pu": flow.highest_vm_pu.max(axis=1),
            "max_current_a": flow.line_current_a.max(axis=1, initial=0),
            "max_loading_percent": flow.loading_percent.max(axis=1, initial=0),
        }
        feeder = {
            "time": times,
            "base_kw": span.demand.p_kw.sum(axis=1),
            "base_forecast_kw": span.forecast.p_kw.sum(axis=1),
            "ev_kw": span.site_kw.sum(axis=1),
            "loss_kw": _where_solved(flow, flow.loss_kw),
            "violated": violated,
            "solved": flow.solved,
            **{name: _where_solved(flow, values) for name, values in extremes.items()},
        }
        self._writer.add("feeder", pa.table(feeder))
        self._add_elements(times, span, flow)
        if flow.controls:
            columns = {name: values.ravel() for name, values in flow.controls().items()}
            each = len(columns["position"]) // len(times)
            self._writer.add("controls", pa.table({"time": times.repeat(each), **columns}))

    def finish(self) -> None:
        self._add_named("envelope", self._envelope.table(self._labels))

    def _add_elements(self, times: pd.DatetimeIndex, span: Span, flow: Flow) -> None:
        network, ev_kw = self._world.network, self._ev_kw_by_bus(span)
        buses = {"p_kw": span.demand.p_kw + ev_kw, "q_kvar": span.demand.q_kvar, "ev_kw": ev_kw}
        lines = {"current_a": flow.line_current_a, "loading_percent": flow.line_loading_percent}
        transformers = {"loading_percent": flow.transformer_loading_percent}
        kinds = network.transformers, network.transformers3w
        for table, key, indices, columns in (
            ("buses", "bus", network.buses, buses | {"vm_pu": flow.vm_pu}),
            ("lines", "line", network.lines, lines),
            ("transformers", "transformer", np.concatenate(kinds), transformers),
        ):
            if table not in self._tables:
                continue
            known = {
                name: values if name.endswith(("_kw", "_kvar")) else _where_solved(flow, values)
                for name, values in (columns | flow.extra.get(table, {})).items()
            }
            if table == "transformers":  # pandapower numbers each kind from 0
                windings = np.repeat([2, 3], [len(kind) for kind in kinds])
                known["windings"] = np.tile(windings, len(times))
            self._add_named(table, long_table(times, key, indices, known))

    def _ev_kw_by_bus(self, span: Span) -> np.ndarray:
        sites, ev_kw = self._world.fleet.sites, np.zeros_like(span.demand.p_kw)
        homes = np.arange(len(sites.bus)) < len(sites.bus) - len(self._world.layout.stations)
        # Within each of these parts, no two sites share a bus.
        parts = [np.flatnonzero(homes & (sites.phase == phase)) for phase in np.unique(sites.phase)]
        for part in (*parts, *np.flatnonzero(~homes)):
            ev_kw[:, sites.bus[part]] += span.site_kw[:, part]
        return ev_kw

    def _add_named(self, table: str, rows: pa.Table) -> None:
        """With each element's own name, which is stored once however many steps there are."""
        names = self._names[table]
        codes = np.tile(names.indices, len(rows) // max(len(names), 1))
        column = pa.DictionaryArray.from_arrays(codes, names.dictionary)
        self._writer.add(table, rows.append_column("name", column))


def _where_solved(flow: Flow, values: np.ndarray) -> np.ndarray:
    """A step without a solution has no voltages or currents."""
    return values if flow.solved.all() else np.where(flow.solved, values.T, np.nan).T
