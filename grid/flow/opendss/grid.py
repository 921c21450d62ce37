"""The power flow of an OpenDSS model."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from feederfleet.errors import InputError
from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.kernels import State
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.opendss import kernels
from feederfleet.grid.flow.opendss.controls import Sums
from feederfleet.grid.flow.opendss.equations import Equations
from feederfleet.grid.flow.opendss.factors import pruned
from feederfleet.grid.flow.opendss.kernels import Drawn, Plan
from feederfleet.grid.flow.opendss.stepwise import Stepwise
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.networks.consumers import CONNECTIONS, PHASES
from feederfleet.grid.networks.opendss.connections import SHARES
from feederfleet.grid.networks.opendss.network import OpenDssNetwork
from feederfleet.grid.networks.profiles import DAY_S
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import listed

REFEREE_PU = 1e-6
# The current in a switch of next to no impedance is the difference of two rounded voltages.
REFEREE_CURRENT_PU = 1e-4
_MOST_USES = 8


@dataclass
class _Use:
    """Some connections that carry power, with what each solver needs for them."""

    connections: np.ndarray
    column: np.ndarray  # for each that a demand gives, the one of these that it is drawn on
    sites: sparse.csr_array  # (these, sites)
    plan: Plan
    stepwise: dict[bool, Stepwise] = field(default_factory=dict)


@dataclass(frozen=True)
class OpenDssGrid(Grid):
    network: OpenDssNetwork
    equations: Equations
    usual: np.ndarray  # whether each connection has a load or a generator

    @property
    def phases(self) -> int:
        return len(PHASES)

    @cached_property
    def present(self) -> np.ndarray:
        network = self.network
        branches = np.zeros((self.phases, len(network.branches)), bool)
        branches.flat[self.equations.gauges.current_place] = True
        return np.c_[network.circuit.phase_nodes[:, network.buses] > 0, branches]

    @cached_property
    def no_load_pu(self) -> np.ndarray:
        no_load = self.equations.system.no_load[self.equations.gauges.voltage_nodes]
        return np.abs(no_load[..., 0] - no_load[..., 1]).mean(axis=0)

    @cached_property
    def zones(self) -> tuple[np.ndarray, np.ndarray]:
        """A source has an impedance, so every load reaches every bus."""
        network = self.network
        beyond = ~np.isin(network.buses, network.tree.sources)
        return beyond.astype(np.int64), np.ones(len(network.branches), np.int64)

    @property
    def line_graph(self) -> tuple[np.ndarray, np.ndarray]:
        ends = self.network.branch_ends[: len(self.network.lines)]
        ends = ends[(ends >= 0).all(axis=1)]
        return np.arange(len(self.network.buses)), np.r_[ends, ends[:, ::-1]]

    def batch_state(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> State:
        use, drawn = self._prepare(Demand(base.phase_kw, base.phase_kvar), sites, ev_kw)
        return self._by_batch(use, drawn, acting=False)

    def _flow(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> Flow:
        use, drawn = self._prepare(base, sites, ev_kw)
        state = (self._by_batch if self.batch else self._by_opendss)(use, drawn, acting=True)
        return Flow(
            state,
            self.network.line_ratings_a,
            partial(self._drawn_kva, use, drawn),
            self.present,
            partial(self._positions, drawn) if self.network.controls else None,
        )

    def _both(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> tuple[State, State]:
        use, drawn = self._prepare(base, sites, ev_kw)
        nominal_kva = drawn.kva.copy()
        ours = self._by_batch(use, drawn, acting=True)
        return ours, self._by_opendss(use, drawn._replace(kva=nominal_kva), acting=False)

    def _differences(self, ours: State, theirs: State) -> tuple[np.ndarray, bool]:
        voltage_pu = np.abs(ours.vm_pu - theirs.vm_pu).max(initial=0)
        current_pu = np.abs(ours.loading_percent - theirs.loading_percent).max(initial=0) / 100
        too_large = voltage_pu > REFEREE_PU or current_pu > REFEREE_CURRENT_PU
        return np.array([voltage_pu, current_pu]), too_large

    def _by_batch(self, use: _Use, drawn: Drawn, acting: bool) -> State:
        state, own = self._empty_state(len(drawn.kva)), self.equations
        kernels.solve(own.system, own.gauges, use.plan, own.controls, drawn, acting, state)
        return state

    def _by_opendss(self, use: _Use, drawn: Drawn, acting: bool) -> State:
        if acting not in use.stepwise:
            use.stepwise[acting] = Stepwise(
                self.network,
                self.equations.conductors,
                use.connections,
                use.plan.dependence,
                acting,
            )
        state = self._empty_state(len(drawn.kva))
        drawn.kva[:] += (use.sites @ drawn.ev_kw.T).T
        use.stepwise[acting].solve(drawn, state)
        return state

    def _prepare(self, base: Demand, sites: Sites, ev_kw: np.ndarray) -> tuple[_Use, Drawn]:
        steps, size = len(ev_kw), base.phase_kw.shape[1] * base.phase_kw.shape[2]
        p_kw, q_kvar = base.phase_kw.reshape(steps, size), base.phase_kvar.reshape(steps, size)
        given = np.flatnonzero(self.usual[:size] | kernels.any_power(p_kw, q_kvar))
        use = self._use(given, sites)
        where = given, use.column, len(use.connections)
        load_kva = np.zeros((0, 0), complex)
        if base.load_kva is not None:
            load_kva = base.load_kva.reshape(steps, size)
            load_kva = kernels.gather(load_kva.real, load_kva.imag, *where)
        hour = np.zeros(steps) if base.clock_s is None else base.clock_s % DAY_S / 3600
        start = np.tile([control.start for control in self.network.controls], (steps, 1))
        ev_kw = np.ascontiguousarray(ev_kw, float)
        return use, Drawn(kernels.gather(p_kw, q_kvar, *where), load_kva, ev_kw, hour, start)

    @cached_property
    def _uses(self) -> dict[bytes, _Use]:
        return {}

    def _use(self, given: np.ndarray, sites: Sites) -> _Use:
        key = np.r_[len(given), given, sites.bus, sites.phase].tobytes()
        if key in self._uses:
            return self._uses[key]
        network, own = self.network, self.equations
        actual = network.connections.actual[given]
        chargers = network.connections.chargers[sites.bus, sites.phase].ravel()
        connections = np.union1d(actual, chargers)
        at = connections.searchsorted(chargers), np.arange(len(chargers)) // SHARES
        shares = sparse.csr_array((np.ones(len(chargers)), at), (len(connections), len(sites.bus)))
        shares /= SHARES
        nodes = own.unknown[network.connections.nodes[connections]]
        dependence = network.consumers.voltage_dependence
        controls = own.controls
        plan = Plan(
            nodes,
            np.zeros((len(nodes), 2, 3)) if dependence is None else dependence[connections],
            Sums(
                shares.indptr.astype(np.int64),
                shares.indices.astype(np.uint32),
                shares.data.astype(complex),
                np.full(len(nodes), -1),
            ),
            *pruned(
                own.system,
                np.r_[nodes.ravel(), controls.equation],
                np.r_[nodes.ravel(), controls.unknown, controls.sensors.unknown],
            ),
        )
        if len(self._uses) >= _MOST_USES:
            del self._uses[next(iter(self._uses))]
        self._uses[key] = _Use(connections, connections.searchsorted(actual), shares, plan)
        return self._uses[key]

    def _drawn_kva(self, use: _Use, drawn: Drawn) -> np.ndarray:
        buses, offered = len(self.network.buses), self.network.connections.offered
        kinds = len(CONNECTIONS if offered[-1] >= len(PHASES) * buses else PHASES)
        kva = np.zeros((len(drawn.kva), kinds * buses), complex)
        kva[:, use.connections] = drawn.kva
        return kva.reshape(-1, kinds, buses)

    def _positions(self, drawn: Drawn) -> dict[str, np.ndarray]:
        settings = np.empty(drawn.position.shape, object)
        devices = np.empty(drawn.position.shape, object)
        for at, control in enumerate(self.network.controls):
            devices[:, at] = self.network.script.label(control.device)
            positions, which = np.unique(drawn.position[:, at], return_inverse=True)
            settings[:, at] = np.array([control.setting(each) for each in positions], object)[which]
        return {"element": devices, "position": drawn.position, "setting": settings}


def opendss_grid(network: OpenDssNetwork, settings: GridSettings) -> OpenDssGrid:
    if settings.power_flow == "balanced":
        raise InputError('grid.power_flow: an OpenDSS model is solved by phase. Remove "balanced".')
    devices = [control.device for control in network.controls]
    unmodelled = [
        network.script.label(control.label)
        for control in network.controls
        if not control.modelled or devices.count(control.device) > 1
    ]
    note = listed("OpenDSS solves each step, slowly, for the settings of", unmodelled) + "."
    consumers, usual = network.consumers, np.zeros(len(network.connections.actual), bool)
    for part in (consumers.loads, consumers.generation):
        usual[np.flatnonzero((abs(part.p_kw) + abs(part.q_kvar)).sum(axis=1))] = True
    controls = [] if unmodelled else network.controls
    return OpenDssGrid(
        network=network,
        batch=settings.solver == "batch" and not unmodelled,
        notes=(note,) if unmodelled else (),
        equations=Equations(network, controls, network.connections.nodes[usual].ravel()),
        usual=usual,
    )
