"""The current and voltage limits as a few linear rows over the charging sites.

A limit is one side of one phase of a bus's voltage or a branch's current. Its margin is how
far the base load leaves it from that side. Limits that rise and fall together share a row.
"""

from dataclasses import dataclass

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.consumers import PHASES
from feederfleet.grid.demand import Demand, extreme_demand
from feederfleet.grid.flow import NO_SITES, Sites
from feederfleet.grid.kernels import State, compiled
from feederfleet.grid.model import Grid
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.standards import VoltageLimits

PROBES_AT_ONCE = 256
MOST_COEFFICIENTS = 250_000_000
# A current's rows are shaded for voltages down to this, or to the limit if that is higher.
LOWEST_SHADING_PU = 0.9


@dataclass(frozen=True)
class Rows:
    """Coefficients are 1 at a row's most sensitive site, so headroom is in kW drawn there."""

    coefficients: np.ndarray  # (rows, sites)
    names: tuple[str, ...]
    zone: np.ndarray  # (rows,)
    shading: np.ndarray  # (rows,) the part of the linear headroom that AC power flow bears out
    # For each limit that can bind:
    row: np.ndarray
    quantity: np.ndarray  # among all voltages and then all currents, phase by phase
    sign: np.ndarray
    kw: np.ndarray  # the headroom that a unit of its margin gives
    limits: VoltageLimits

    def headroom_kw(self, state: State) -> np.ndarray:
        headroom = np.full((len(state.solved), len(self.names)), np.inf)
        low, high = self.limits.low_pu, self.limits.high_pu
        _tightest(state, low, high, self.quantity, self.sign, self.kw, self.row, headroom)
        return headroom


def linearise(
    grid: Grid, settings: GridSettings, limits: VoltageLimits, sites: Sites, max_kw: np.ndarray
) -> Rows:
    network, phases = grid.network, grid.circuit.phases
    buses, branches = len(network.buses), len(network.branches)
    slopes, idle = _slopes(grid, sites)
    voltages = phases * buses
    shading = np.full(len(slopes), (max(limits.low_pu.min(), LOWEST_SHADING_PU) / idle) ** 2)
    shading[:voltages] = (limits.low_pu.min() / idle) ** 2
    shading = np.minimum(shading, 0.99)

    # Keep the limits that all chargers together could reach, at the extremes of the base load.
    quantity = np.tile(np.arange(len(slopes)), 2)
    sign = np.repeat([1, -1], len(slopes))
    max_kw = np.asarray(max_kw, np.float32)
    rise = np.maximum(slopes, 0) @ max_kw
    reach = np.r_[rise, rise - slopes @ max_kw] / shading[quantity]
    extremes = grid.batch_state(extreme_demand(network, settings), NO_SITES, np.zeros((2, 0)))
    margin = np.full((2, len(sign)), np.inf)
    each, ones = np.arange(len(sign)), np.ones(len(sign))
    _tightest(extremes, limits.low_pu, limits.high_pu, quantity, sign, ones, each, margin)
    steepest = np.r_[slopes.max(axis=1, initial=0), -slopes.min(axis=1, initial=0)]
    rated = np.r_[np.ones(voltages, bool), np.tile(network.rated, phases)][quantity]
    # A slope that moves its limit by nothing, or is tiny beside the other way's, is rounding.
    real = (steepest > 1e-3 * np.roll(steepest, len(slopes))) & (steepest > 0)
    kept = np.flatnonzero(rated & real & (reach > margin.min(axis=0)))
    quantity, sign = quantity[kept], sign[kept]
    slopes = np.maximum(slopes[quantity] * sign[:, None].astype(np.float32), 0)

    leader = _leaders(grid, quantity, sign, slopes)
    steepest = steepest[kept][leader].astype(float)
    # Rounding hides the losses that set otherwise equal rows apart; the shading covers them.
    steps = np.where(quantity < voltages, 1000, 100)
    first_of: dict[bytes, int] = {}
    patterns = {}
    first = np.zeros(len(kept), np.int64)
    for limit in np.unique(leader)[
        np.argsort((margin.min(axis=0)[kept] / steepest)[np.unique(leader)])
    ]:
        pattern = (
            np.round(slopes[limit] * (steps[limit] / steepest[limit])).astype(float) / steps[limit]
        )
        first[limit] = first_of.setdefault(pattern.tobytes(), limit)
        patterns[first[limit]] = pattern
    firsts, row = np.unique(first[leader], return_inverse=True)

    labels = [f"bus {bus}" for bus in network.buses], network.branch_labels
    names = []
    for index in quantity[firsts]:
        is_current = int(index >= voltages)
        phase, element = divmod(index - is_current * voltages, (buses, branches)[is_current])
        names.append(
            labels[is_current][element] + (f" phase {PHASES[phase]}" if phases > 1 else "")
        )
    bus_zone, branch_zone = zones(grid)
    return Rows(
        coefficients=np.array([patterns[limit] for limit in firsts]).reshape(
            len(firsts), len(max_kw)
        ),
        names=tuple(names),
        zone=np.r_[np.tile(bus_zone, phases), np.tile(branch_zone, phases)][quantity[firsts]],
        shading=shading[quantity[firsts]],
        row=row,
        quantity=quantity,
        sign=sign,
        kw=shading[quantity] / steepest,
        limits=limits,
    )


def zones(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The zone of each bus and of each branch."""
    circuit = grid.circuit
    ends = circuit.zone[circuit.end_nodes[circuit.first_end]]
    return circuit.zone[circuit.bus_node], ends.max(axis=1)


def _slopes(grid: Grid, sites: Sites) -> tuple[np.ndarray, float]:
    """What a kW at each site adds to each quantity without load, and the voltage it is drawn at."""
    count, buses = len(sites.bus), len(grid.network.buses)
    quantities = grid.circuit.phases * (buses + len(grid.network.branches))
    if quantities * count > MOST_COEFFICIENTS:
        raise InputError(
            f"Managed charging at {count:,} sites on {buses:,} buses needs too much memory. "
            "Study a part of the network, or charge uncontrolled."
        )
    slopes = np.empty((quantities, count), np.float32)
    idle_pu = 0.0 if count else 1.0
    for start in range(0, count, PROBES_AT_ONCE):
        some = slice(start, start + PROBES_AT_ONCE)
        bus = sites.bus[some]
        # Small enough to be linear, and large enough to stand out from rounding.
        probe_kw = 0.1 * grid.network.vn_kv[bus] ** 2
        nothing = np.zeros((len(bus) + 1, buses))
        ev_kw = np.eye(len(bus) + 1, len(bus)) * probe_kw
        state = grid.batch_state(Demand(nothing, nothing), Sites(bus, sites.phase[some]), ev_kw)
        changes = []
        for values in (state.vm_pu, state.forward_percent):
            change = (values[:-1] - values[-1]).reshape(len(bus), -1)
            size = np.abs(change)
            changes.append(change * (size > 1e-6 * size.max(axis=1, keepdims=True, initial=1e-7)))
        slopes[:, some] = np.hstack(changes).T / probe_kw
        idle_pu = max(idle_pu, state.vm_pu[-1][:, bus].max())
    return slopes, idle_pu


def _leaders(grid: Grid, quantity: np.ndarray, sign: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each limit, the one whose row it can share: a voltage follows a neighbour's, further
    along a line, that every site moves at least as much."""
    circuit = grid.circuit
    buses, nodes = len(circuit.bus_node), len(circuit.zone)
    voltage = np.flatnonzero(quantity < circuit.phases * buses)
    phase, bus = np.divmod(quantity[voltage], buses)
    side, node = (sign[voltage] > 0) * circuit.phases + phase, circuit.bus_node[bus]
    at_node = np.full((2 * circuit.phases, nodes), -1)
    at_node[side, node] = voltage
    leader = np.arange(len(quantity))
    leader[voltage] = at_node[side, node]  # buses that a closed switch makes one
    lines = (circuit.end_element >= 0) & (circuit.end_element < len(grid.network.lines))
    pairs = at_node[:, circuit.end_nodes[lines]].reshape(-1, 2)
    _follow(slopes, pairs[(pairs >= 0).all(axis=1)], leader)
    while (leader[leader] != leader).any():
        leader = leader[leader]
    return leader


@compiled
def _follow(slopes: np.ndarray, pairs: np.ndarray, leader: np.ndarray) -> None:
    totals = slopes.sum(axis=1)
    for near, far in pairs:
        if totals[far] > totals[near] and (slopes[far] >= 0.999 * slopes[near]).all():
            leader[near] = far


@compiled
def _tightest(
    state: State,
    low_pu: np.ndarray,
    high_pu: np.ndarray,
    quantity: np.ndarray,
    sign: np.ndarray,
    scale: np.ndarray,
    row: np.ndarray,
    out: np.ndarray,
) -> None:
    """Lower each row of `out` to the smallest scaled margin among its limits."""
    vm_pu, loading, forward = state.vm_pu, state.loading_percent, state.forward_percent
    steps, phases, buses = vm_pu.shape
    for limit in range(len(quantity)):
        is_voltage = quantity[limit] < phases * buses
        if is_voltage:
            phase, at = divmod(quantity[limit], buses)
        else:
            phase, at = divmod(quantity[limit] - phases * buses, loading.shape[2])
        for step in range(steps):
            if is_voltage:
                edge = high_pu[at] if sign[limit] > 0 else low_pu[at]
                margin = sign[limit] * (edge - vm_pu[step, phase, at])
            else:
                active = forward[step, phase, at]
                spare = 100.0**2 - loading[step, phase, at] ** 2 + active**2
                margin = np.sqrt(spare) - sign[limit] * active if spare > 0 else 0.0
            margin = max(margin, 0.0) * scale[limit] * state.solved[step]
            out[step, row[limit]] = min(out[step, row[limit]], margin)
