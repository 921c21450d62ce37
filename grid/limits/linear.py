"""The current and voltage limits as a few linear rows over the charging sites.

A limit is one side of one phase of a bus's voltage or a branch's current. Its margin is how
far the base load leaves it from that side. Limits that rise and fall together share a row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.kernels import State, kernel
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.sensitivity import sensitivities
from feederfleet.grid.flow.solution import NO_SITES, Sites
from feederfleet.grid.limits.standards import VoltageLimits
from feederfleet.grid.networks.consumers import PHASES

# A current's row allows for voltages down to this at most, however wide the band.
LOWEST_SAG_PU = 0.9
HEAVY_LOAD_PU = 1.25
# A slope that is credited may be this much smaller than found, and any other this much larger.
SLOPE_ERROR = 0.15
NO_MARGIN_PU = 1e-3


class Constraints(NamedTuple):
    """Single limits, and the voltages and loadings that they refer to."""

    quantity: np.ndarray
    sign: np.ndarray  # 1 where the limit is above, -1 below
    low_pu: np.ndarray
    high_pu: np.ndarray
    loading_percent: np.ndarray

    def take(self, some: np.ndarray) -> "Constraints":
        return self._replace(quantity=self.quantity[some], sign=self.sign[some])

    def margins(self, state: State, scale: np.ndarray, row: np.ndarray) -> np.ndarray:
        """The smallest scaled margin among each row's limits, (steps, rows)."""
        margins = np.full((len(state.solved), row.max(initial=-1) + 1), np.inf)
        _tightest(state, self, scale, row, margins)
        return margins


@dataclass(frozen=True)
class Overvoltages:
    """Upper voltage limits that light load reaches, and that some sites relieve.

    As rows, which give no credit, they would stop all charging.
    """

    limits: Constraints
    slopes: np.ndarray  # (limits, sites) in pu a kW, on the safe side

    def margins_pu(self, state: State) -> np.ndarray:
        count = len(self.slopes)
        return self.limits.margins(state, np.ones(count), np.arange(count))


@dataclass(frozen=True)
class Rows:
    """Coefficients are 1 at a row's most sensitive site, so headroom is in kW drawn there."""

    coefficients: np.ndarray  # (rows, sites)
    names: tuple[str, ...]
    zone: np.ndarray  # (rows,)
    safety_factor: np.ndarray  # (rows,) the part of the linear headroom that is sure to be there
    limits: Constraints
    row: np.ndarray  # (limits,)
    kw: np.ndarray  # (limits,) the headroom that a unit of margin gives
    overvoltages: Overvoltages

    def headroom_kw(self, state: State) -> np.ndarray:
        return self.limits.margins(state, self.kw, self.row)


def linearise(
    grid: Grid,
    extremes: Demand,
    band: VoltageLimits,
    sites: Sites,
    max_kw: np.ndarray,
    direction: int,
) -> Rows:
    """Rows over the power drawn, or with a `direction` of -1 over the power exported.

    `extremes` are those of `extreme_demand`. A limit that none lets the sites reach has no row.
    """
    network, phases = grid.network, grid.phases
    voltages = phases * len(network.buses)
    slopes, idle_pu = _slopes(grid, sites)
    slopes *= direction
    count = len(slopes)
    limits = Constraints(
        np.tile(np.arange(count), 2),
        np.repeat([1, -1], count),
        band.low_pu,
        band.high_pu,
        network.limit_percent,
    )
    state = grid.batch_state(extremes, NO_SITES, np.zeros((len(extremes.phase_kw), 0)))
    margins = limits.margins(state, np.ones(2 * count), np.arange(2 * count))
    margin, light = margins[:2].min(axis=0), margins[1]
    rise = np.maximum(slopes, 0) @ np.asarray(max_kw, np.float32)
    fall = rise - slopes @ np.asarray(max_kw, np.float32)

    # As the voltage sags, a kW takes more current, and so does all the other load.
    lowest_pu = max(band.low_pu.min(), (state.vm_pu[0].ravel() - fall[:voltages]).min())
    sag_pu = np.where(limits.quantity < voltages, lowest_pu, max(lowest_pu, LOWEST_SAG_PU))
    safety_factor = np.minimum((sag_pu / idle_pu) ** 2, 0.99)

    steepest = np.r_[slopes.max(axis=1, initial=0), -slopes.min(axis=1, initial=0)].astype(float)
    real = steepest > 1e-3 * np.roll(steepest, count)  # else it is the other side's rounding
    on_buses, on_branches = np.split(grid.present, [len(network.buses)], axis=1)
    rated = np.r_[on_buses.ravel(), (on_branches & network.rated).ravel()][limits.quantity]
    reached = rated & real & (np.r_[rise, fall] > safety_factor * margins.min(axis=0))
    both_ways = np.flatnonzero(
        (reached[:count] & (light[:count] < NO_MARGIN_PU) & (fall > 0))[:voltages]
    )
    signed = slopes[both_ways].astype(float)
    overvoltages = Overvoltages(limits.take(both_ways), signed + SLOPE_ERROR * np.abs(signed))
    reached[both_ways] = False
    binds = np.flatnonzero(reached)
    limits, safety_factor, margin = limits.take(binds), safety_factor[binds], margin[binds]
    slopes = np.maximum(slopes[limits.quantity] * limits.sign[:, None].astype(np.float32), 0)

    leader = _leaders(grid, limits, slopes)
    steepest = steepest[binds][leader]
    leaders = np.unique(leader)
    leaders = leaders[np.argsort((margin / steepest)[leaders])]  # the tightest names its row
    # Rounding hides the losses that set otherwise equal rows apart; the safety factor covers them.
    rounding_scale = np.where(limits.quantity[leaders] < voltages, 1000, 100)[:, None]
    patterns = np.round(slopes[leaders] / steepest[leaders, None] * rounding_scale) / rounding_scale
    rows: dict[bytes, int] = {}
    row = np.zeros(len(binds), np.int64)
    row[leaders] = [rows.setdefault(pattern.tobytes(), len(rows)) for pattern in patterns]
    _, firsts = np.unique(row[leaders], return_index=True)

    named = limits.quantity[leaders[firsts]]
    return Rows(
        coefficients=patterns[firsts],
        names=tuple(_name(grid, quantity) for quantity in named),
        zone=np.concatenate([np.tile(zone, phases) for zone in grid.zones])[named],
        safety_factor=safety_factor[leaders[firsts]],
        limits=limits,
        row=row[leader],
        kw=safety_factor / steepest,
        overvoltages=overvoltages,
    )


def _slopes(grid: Grid, sites: Sites) -> tuple[np.ndarray, float]:
    """The sensitivities of the idle network, and the highest voltage that they are drawn at.

    Behind a large reactance a voltage hardly answers a kW when idle, and falls ever faster under
    load. So it takes the loaded slope where that is steeper than the sag alone explains.
    """
    voltages = grid.phases * len(grid.network.buses)
    slopes, idle_pu = sensitivities(grid, sites, 0.0)
    loaded, loaded_pu = sensitivities(grid, sites, HEAVY_LOAD_PU)
    loaded = loaded[:voltages] * ((loaded_pu / idle_pu) ** 2).astype(np.float32)
    np.copyto(slopes[:voltages], loaded, where=np.abs(loaded) > np.abs(slopes[:voltages]))
    return slopes, max(idle_pu, default=1.0)


def _name(grid: Grid, quantity: int) -> str:
    network = grid.network
    voltages = grid.phases * len(network.buses)
    if quantity < voltages:
        phase, bus = divmod(quantity, len(network.buses))
        element = f"bus {network.buses[bus]}"
    else:
        phase, branch = divmod(quantity - voltages, len(network.branches))
        element = network.branch_labels[branch]
    return f"{element} phase {PHASES[phase]}" if grid.three_phase else element


def _leaders(grid: Grid, limits: Constraints, slopes: np.ndarray) -> np.ndarray:
    """For each limit, the one whose row it can share: a voltage follows a neighbour's, further
    along a line, that every site moves at least as much."""
    (bus_node, line_nodes), quantity, sign = grid.line_graph, limits.quantity, limits.sign
    buses, nodes = len(bus_node), max(bus_node.max(), line_nodes.max(initial=0)) + 1
    voltage = np.flatnonzero(quantity < grid.phases * buses)
    phase, bus = np.divmod(quantity[voltage], buses)
    side, node = (sign[voltage] > 0) * grid.phases + phase, bus_node[bus]
    at_node = np.full((2 * grid.phases, nodes), -1)
    at_node[side, node] = voltage
    leader = np.arange(len(quantity))
    leader[voltage] = at_node[side, node]  # buses that a closed switch makes one
    pairs = at_node[:, line_nodes].reshape(-1, 2)
    _follow(slopes, pairs[(pairs >= 0).all(axis=1)], leader)
    while (leader[leader] != leader).any():
        leader = leader[leader]
    return leader


@kernel
def _follow(slopes: np.ndarray, pairs: np.ndarray, leader: np.ndarray) -> None:
    totals = slopes.sum(axis=1)
    for near, far in pairs:
        if totals[far] > totals[near] and (slopes[far] >= 0.999 * slopes[near]).all():
            leader[near] = far


@kernel
def _tightest(
    state: State, limits: Constraints, scale: np.ndarray, row: np.ndarray, out: np.ndarray
) -> None:
    quantity, sign, low_pu, high_pu, most_loading = limits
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
                spare = most_loading[at] ** 2 - loading[step, phase, at] ** 2 + active**2
                margin = np.sqrt(spare) - sign[limit] * active if spare > 0 else 0.0
            margin = max(margin, 0.0) * scale[limit] * state.solved[step]
            out[step, row[limit]] = min(out[step, row[limit]], margin)
