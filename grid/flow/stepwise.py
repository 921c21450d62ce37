"""pandapower's own power flow, a step at a time: the referee, and the solver of last resort."""

import warnings

import numpy as np
import pandapower as pp
from pandapower.auxiliary import sequence_to_phase
from pandapower.pypower.idx_bus import VA, VM

from feederfleet.grid.flow.circuit import runpp_options, sequence_cases
from feederfleet.grid.flow.kernels import State
from feederfleet.grid.networks.consumers import PHASES
from feederfleet.grid.networks.loading import copy_net
from feederfleet.grid.networks.pandapower_network import PandapowerNetwork

MAX_ITERATIONS = 60
MISMATCH_PU = 1e-4
# For each table: the end that counts as forward.
FIRST_END = {"line": "from", "trafo": "hv", "trafo3w": "hv"}


class Stepwise:
    def __init__(self, network: PandapowerNetwork, phases: int) -> None:
        self._network = network
        self._phases, self._options = phases, runpp_options(network)
        self._net = net = copy_net(network.net)
        if phases == 1:
            pp.create_loads(net, np.setdiff1d(network.buses, net.load.bus), 0.0)
            self._position = np.searchsorted(network.buses, net.load.bus)
        else:
            # runpp_3ph silently drops a load that is neither "wye" nor "delta".
            net.load = net.load.iloc[:0]
            first = pp.create_asymmetric_load(net, network.buses[0], type="wye")
            loads = net.asymmetric_load.loc[[first] * len(network.buses)]
            net.asymmetric_load = loads.assign(bus=network.buses).reset_index(drop=True)

    def solve(self, demand_kva: np.ndarray, state: State) -> None:
        """Fill an empty state for complex demand (steps, phases, buses)."""
        run = self._run_balanced if self._phases == 1 else self._run_three_phase
        for step, kva in enumerate(demand_kva):
            try:
                # A diverging iteration warns of overflow and singular matrices on its way.
                with warnings.catch_warnings(action="ignore"):
                    run(kva / 1000)
            except (pp.LoadflowNotConverged, pp.auxiliary.ControllerNotConverged):
                continue
            self._read(state, step)

    def _run_balanced(self, mva: np.ndarray) -> None:
        net = self._net
        net.load["p_mw"] = mva[0, self._position].real
        net.load["q_mvar"] = mva[0, self._position].imag
        controlled = bool(len(net.controller))
        if controlled:  # from the saved taps, so that no step depends on the one before
            for table in ("trafo", "trafo3w"):
                net[table]["tap_pos"] = self._network.net[table].tap_pos.copy()
        pp.runpp(net, max_iteration=MAX_ITERATIONS, run_control=controlled, **self._options)

    def _run_three_phase(self, mva: np.ndarray) -> None:
        for phase, power in zip(PHASES, mva, strict=True):
            self._net.asymmetric_load[f"p_{phase}_mw"] = power.real
            self._net.asymmetric_load[f"q_{phase}_mvar"] = power.imag
        pp.runpp_3ph(self._net, numba=False, max_iteration=MAX_ITERATIONS)
        if not self._mismatch_pu(mva) < MISMATCH_PU:
            raise pp.LoadflowNotConverged

    def _mismatch_pu(self, mva: np.ndarray) -> float:
        """The largest gap between a phase's demand and what runpp_3ph's voltages deliver.

        It tests the positive sequence only, and so passes off NaN or 18 pu as converged.
        """
        net, cases = self._net, sequence_cases(self._net)
        voltage = np.array(
            [c["bus"][:, VM] * np.exp(1j * np.radians(c["bus"][:, VA])) for c in cases]
        )
        current = np.array([c["Ybus"] @ v for c, v in zip(cases, voltage, strict=True)])
        gap = np.multiply(sequence_to_phase(voltage), np.conj(sequence_to_phase(current)))
        np.add.at(gap.T, net._pd2ppc_lookups["bus"][self._network.buses], mva.T / net.sn_mva)
        return np.abs(gap[:, cases[1]["pq"]]).max()

    def _read(self, state: State, step: int) -> None:
        net, network = self._net, self._network
        suffix, phases = ("", [""]) if self._phases == 1 else ("_3ph", [f"_{p}" for p in PHASES])

        def read(table: str, rows: np.ndarray, column: str) -> np.ndarray:
            if not len(rows):
                return np.zeros((len(phases), 0))
            results = net[f"res_{table}{suffix}"]
            at = results.index.get_indexer(rows)
            return np.array([results[column.format(p)].to_numpy(float)[at] for p in phases])

        vm_pu = read("bus", network.buses, "vm{}_pu")
        if not np.isfinite(vm_pu).all():
            return
        loading, angle, loss_mw = [], [], 0.0
        for table, rows in network.branch_tables.items():
            end = FIRST_END[table]
            p_mw = read(table, rows, f"p{{}}_{end}_mw")
            q_mvar = read(table, rows, f"q{{}}_{end}_mvar")
            loading.append(read(table, rows, "loading{}_percent"))
            angle.append(np.arctan2(q_mvar, p_mw))
            loss_mw += np.nansum(read(table, rows, "pl{}_mw"))
        state.solved[step] = True
        state.vm_pu[step] = vm_pu
        state.loading_percent[step] = np.nan_to_num(np.hstack(loading))
        state.forward_percent[step] = np.nan_to_num(np.hstack(loading) * np.cos(np.hstack(angle)))
        if self._phases == 3:
            state.unbalance_percent[step] = read("bus", network.buses, "unbalance_percent")[0]
        else:
            switches_mw = net.res_switch.filter(regex="^p_")[net.switch.et == "b"]
            loss_mw += net.res_impedance.pl_mw.sum() + np.nansum(switches_mw.to_numpy(float))
        state.loss_kw[step] = 1000 * loss_mw
