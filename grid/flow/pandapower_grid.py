"""The power flow of a pandapower network: balanced, or on its three sequence networks."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.demand import Demand
from feederfleet.grid.flow import kernels
from feederfleet.grid.flow.circuit import build_circuit
from feederfleet.grid.flow.kernels import Circuit, State
from feederfleet.grid.flow.model import Grid, Outline
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.flow.stepwise import Stepwise
from feederfleet.grid.networks.outline import outlined
from feederfleet.grid.networks.pandapower_network import UNMODELLED, PandapowerNetwork
from feederfleet.grid.networks.zero_sequence import VECTOR_GROUPS
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import named

# runpp_3ph stops on a mismatch of power that leaves more error than runpp's.
REFEREE_PU = {1: 1e-6, 3: 1e-4}
DEPENDENCE_ROUNDS = 50


@dataclass(frozen=True)
class PandapowerGrid(Grid):
    network: PandapowerNetwork
    circuit: Circuit

    @property
    def phases(self) -> int:
        return self.circuit.phases

    @property
    def no_load_pu(self) -> np.ndarray:
        return np.abs(self.circuit.no_load[self.circuit.bus_node])

    @cached_property
    def zones(self) -> tuple[np.ndarray, np.ndarray]:
        circuit = self.circuit
        ends = circuit.zone[circuit.end_nodes[circuit.first_end]]
        return circuit.zone[circuit.bus_node], ends.max(axis=1)

    @property
    def line_graph(self) -> tuple[np.ndarray, np.ndarray]:
        element = self.circuit.end_element
        lines = (element >= 0) & (element < len(self.network.lines))
        return self.circuit.bus_node, self.circuit.end_nodes[lines]

    @cached_property
    def outline(self) -> Outline | None:
        whole = self.network
        steady = self.batch and whole.consumers.voltage_dependence is None
        if not steady or 2 * whole.consumers.connected.sum() > len(whole.buses):
            return None
        network = outlined(whole)
        if 2 * len(network.buses) > len(whole.buses):
            return None
        grid = replace(self, network=network, circuit=build_circuit(network, self.phases))
        return Outline(grid, whole.buses.searchsorted(network.buses))

    def state(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> State:
        return self._settled(base, sites, ev_kw)[0]

    def _flow(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> Flow:
        state, drawn = self._settled(base, sites, ev_kw)
        if not self.three_phase and base.load_kva is None:
            return Flow(state, self.network.line_ratings_a)
        kva = partial(self._demand_kva, drawn, sites, ev_kw)
        return Flow(state, self.network.line_ratings_a, kva)

    def _both(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> tuple[State, State]:
        ours, drawn = self._settled(base, sites, ev_kw)
        return ours, self._by_pandapower(drawn, sites, ev_kw)

    def _differences(self, ours: State, theirs: State) -> tuple[np.ndarray, bool]:
        error_pu = np.abs(ours.vm_pu - theirs.vm_pu)
        return error_pu, error_pu.max(initial=0) > REFEREE_PU[self.phases]

    def _settled(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> tuple[State, Demand]:
        """The state, and the demand at its voltages.

        Both solvers take constant power. Loads that depend on voltage are solved again at the
        voltages found, so that chargers and generators on their bus don't follow them.
        """
        solve = self.batch_state if self.batch else self._by_pandapower
        state = solve(base, sites, ev_kw)
        dependence = self.network.consumers.voltage_dependence
        if base.load_kva is None or dependence is None:
            return state, base
        phases = self.circuit.phases
        nominal = _on_phases(base.phase_kw + 1j * base.phase_kvar, phases)
        load_kva, kva = _on_phases(base.load_kva, phases), nominal.copy()
        drawn, moving = Demand(kva.real, kva.imag), np.flatnonzero(state.solved)
        for _ in range(DEPENDENCE_ROUNDS):
            vm_pu, load = state.vm_pu[moving], load_kva[moving]
            p, q = (z * (vm_pu**2 - 1) + i * (vm_pu - 1) for z, i in dependence)
            kva[moving] = nominal[moving] + load.real * p + 1j * load.imag * q
            again = solve(drawn[moving], sites, ev_kw[moving])
            for whole, part in zip(state, again, strict=True):
                whole[moving] = part
            change_pu = np.abs(again.vm_pu - vm_pu).max(axis=(1, 2))
            moving = moving[again.solved & (change_pu > kernels.TOLERANCE_PU)]
            if not len(moving):
                break
        return state, drawn

    def batch_state(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> State:
        state = self._empty_state(len(ev_kw))
        kernels.solve(
            self.circuit,
            np.ascontiguousarray(base.phase_kw, float),
            np.ascontiguousarray(base.phase_kvar, float),
            np.ascontiguousarray(sites.bus, np.int64),
            np.ascontiguousarray(sites.phase, np.int64),
            np.ascontiguousarray(ev_kw, float),
            state,
        )
        return state

    @cached_property
    def _stepwise(self) -> Stepwise:
        return Stepwise(self.network, self.circuit.phases)

    def _by_pandapower(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> State:
        state = self._empty_state(len(ev_kw))
        self._stepwise.solve(self._demand_kva(base, sites, ev_kw), state)
        return state

    def _demand_kva(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> np.ndarray:
        """Complex net demand, (steps, phases, buses)."""
        kva = _on_phases(base.phase_kw + 1j * base.phase_kvar, self.circuit.phases)
        for phase, share in enumerate(sites.shares(self.circuit.phases)):
            np.add.at(kva.real[:, phase].T, sites.bus, (ev_kw * share).T)
        return kva


def _on_phases(kva: np.ndarray, phases: int) -> np.ndarray:
    """Power (steps, phases, buses), summed or spread to the phases of a model."""
    if kva.shape[1] == phases:
        return kva
    return kva.sum(axis=1, keepdims=True).repeat(phases, axis=1) / phases


def pandapower_grid(
    network: PandapowerNetwork, settings: GridSettings, single_phase: bool
) -> PandapowerGrid:
    unbalanced = single_phase or network.consumers.asymmetric
    three_phase = settings.power_flow == "three-phase" or (
        settings.power_flow == "auto" and unbalanced
    )
    unmodelled = _unmodelled(network.net)
    notes: list[str] = []
    if three_phase:
        if unmodelled or len(network.transformers3w):
            raise InputError(
                f"Three-phase power flow can't model the network's {unmodelled or 'trafo3w'}. "
                'Take that out of service, or set grid.power_flow = "balanced".'
            )
        groups = network.net.trafo.get("vector_group", {}).items()
        if other := [index for index, group in groups if group.lower() not in VECTOR_GROUPS]:
            elements = named(network.net, "trafo", other)
            raise InputError(
                "Three-phase power flow models Dyn, YNyn and Yzn windings, but not that of "
                f"{elements}. Set its vector_group to Dyn and vk0_percent to its "
                'zero-sequence impedance, or set grid.power_flow = "balanced".'
            )
        notes.extend(network.phase_notes)
    elif unbalanced:
        notes.append(
            "Single-phase demand is spread over all three phases, which overstates capacity."
        )
    if unmodelled:
        notes.append(f"pandapower solves each step, slowly, for the network's {unmodelled}.")
    return PandapowerGrid(
        network=network,
        circuit=build_circuit(network, 3 if three_phase else 1),
        batch=settings.solver == "batch" and not unmodelled,
        notes=tuple(notes),
    )


def _unmodelled(net: Any) -> str:
    found = [f"{table} table" for table in UNMODELLED if net[table].in_service.any()]
    if (net.gen.in_service & ~net.gen.slack).any():
        found.append("voltage-controlled generators")
    return " and ".join(found)
