"""The compiled iteration, with loads between any two nodes and controls that act in each lane.

Voltages are per unit of each bus's base, and power is in kVA. As in `flow.kernels`, a lane is a
time step and every inner loop runs along time. `rise` is (2, unknowns, lanes): the real and
imaginary parts of how far each unknown is from its value without load. The last one is earth.
"""

from typing import NamedTuple

import numpy as np

from feederfleet.common.compiled import compiled
from feederfleet.grid.flow.kernels import LANES, MAX_ITERATIONS, TOLERANCE_PU, State, kernel
from feederfleet.grid.flow.opendss.controls import Controls, Sums, act, level_at

# Controls look at a solution this near; OpenDSS's own tolerance is 1e-4 unless a model sets it.
CONTROL_PU = 1e-5
# Controls that hunt are left where they are after this many moves.
MOST_MOVES = 30


class Operations(NamedTuple):
    """x[target] -= weight * x[source], in order."""

    target: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class System(NamedTuple):
    no_load: np.ndarray  # (unknowns,)
    row: np.ndarray  # (unknowns,) where the current put into a node goes in x
    scale: np.ndarray  # and what it is multiplied by
    operations: Operations


class Gauges(NamedTuple):
    """Where the results are read off."""

    voltage_nodes: np.ndarray  # (3, buses, 2)
    all_phases: np.ndarray  # (buses,)
    currents: Sums  # in percent of the rating
    current_nodes: np.ndarray  # (currents, 2): the voltage that drives each
    current_place: np.ndarray  # (currents,) in an array of (phases, branches)
    forward: np.ndarray  # (currents,) whether it is the first of its place
    sources: Sums  # the current that each conductor of a source takes back
    source_nodes: np.ndarray
    source_currents: np.ndarray


class Plan(NamedTuple):
    """The connections that carry power, and only the operations that they need."""

    nodes: np.ndarray  # (connections, 2)
    dependence: np.ndarray  # (connections, 2, 3)
    sites: Sums  # the share of each site's power that each connection takes
    iterating: Operations
    touched: np.ndarray
    finishing: Operations


class Drawn(NamedTuple):
    """A row a step, and a column for each of a plan's connections."""

    kva: np.ndarray  # at nominal voltage on the way in, and as drawn on the way out
    load_kva: np.ndarray  # the part that follows voltage; no rows if none does
    ev_kw: np.ndarray  # (steps, sites)
    hour: np.ndarray
    position: np.ndarray  # (steps, controls): as saved on the way in, and at rest on the way out


@kernel
def reach(target: np.ndarray, source: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Which operations have a marked source, when each marks its target in turn."""
    kept = np.zeros(len(target), np.bool_)
    for at in range(len(target)):
        if marked[source[at]]:
            kept[at] = marked[target[at]] = True
    return kept


@kernel
def any_power(p_kw: np.ndarray, q_kvar: np.ndarray) -> np.ndarray:
    """Which columns are ever other than 0."""
    found = np.zeros(p_kw.shape[1], np.bool_)
    for step in range(len(p_kw)):
        for at in range(len(found)):
            found[at] |= (p_kw[step, at] != 0) | (q_kvar[step, at] != 0)
    return found


@kernel
def gather(
    p_kw: np.ndarray, q_kvar: np.ndarray, given: np.ndarray, column: np.ndarray, columns: int
) -> np.ndarray:
    kva = np.zeros((len(p_kw), columns), np.complex128)
    for step in range(len(p_kw)):
        for at in range(len(given)):
            kva[step, column[at]] += complex(p_kw[step, given[at]], q_kvar[step, given[at]])
    return kva


@kernel
def _substitute(operations: Operations, rise: np.ndarray) -> None:
    target, source, weight = operations
    xr, xi = rise[0], rise[1]
    for at in range(len(target)):
        i, j, wr, wi = target[at], source[at], weight[at].real, weight[at].imag
        for k in range(rise.shape[2]):
            r, m = xr[j, k], xi[j, k]
            xr[i, k] -= wr * r - wi * m
            xi[i, k] -= wr * m + wi * r


@kernel
def _inject(
    system: System,
    plan: Plan,
    controls: Controls,
    work: np.ndarray,
    dependent: bool,
    level: np.ndarray,
    rise: np.ndarray,
) -> None:
    """Add the currents that follow from the voltages in `work`, and keep the powers there."""
    vr, vi, p0, q0, load_p, load_q, p, q = (
        work[0], work[1], work[2], work[3], work[4], work[5], work[6], work[7]
    )  # fmt: skip
    xr, xi, lanes, count = rise[0], rise[1], rise.shape[2], len(plan.nodes)
    for c in range(count):
        if dependent:
            a0, a1, a2 = (
                plan.dependence[c, 0, 0],
                plan.dependence[c, 0, 1],
                plan.dependence[c, 0, 2],
            )
            b0, b1, b2 = (
                plan.dependence[c, 1, 0],
                plan.dependence[c, 1, 1],
                plan.dependence[c, 1, 2],
            )
            for k in range(lanes):
                v = np.sqrt(vr[c, k] ** 2 + vi[c, k] ** 2)
                p[c, k] = p0[c, k] + load_p[c, k] * (a0 + v * (a1 + v * a2))
                q[c, k] = q0[c, k] + load_q[c, k] * (b0 + v * (b1 + v * b2))
        for side in range(2):
            node = plan.nodes[c, side]
            i, w = system.row[node], system.scale[node] * (2 * side - 1)
            if w == 0:
                continue
            for k in range(lanes):
                r, m = vr[c, k], vi[c, k]
                inverse = 1.0 / (r * r + m * m)
                ir, ii = (
                    (p[c, k] * r + q[c, k] * m) * inverse,
                    (p[c, k] * m - q[c, k] * r) * inverse,
                )
                xr[i, k] += w.real * ir - w.imag * ii
                xi[i, k] += w.real * ii + w.imag * ir
    for at in range(len(controls.control)):
        node, own, c = controls.equation[at], controls.control[at], count + at
        i, w = system.row[node], system.scale[node] * controls.weight[at]
        for k in range(lanes):
            xr[i, k] += level[own, k] * (w.real * vr[c, k] - w.imag * vi[c, k])
            xi[i, k] += level[own, k] * (w.real * vi[c, k] + w.imag * vr[c, k])


@kernel
def _read(
    system: System,
    nodes: np.ndarray,
    rise: np.ndarray,
    work: np.ndarray,
    moving: np.ndarray,
    change: np.ndarray,
) -> None:
    """Take the new voltages in the lanes that are moving. Only those that carry power count, so
    that a step's result doesn't depend on what other steps draw."""
    xr, xi, vr, vi, p, q = rise[0], rise[1], work[0], work[1], work[2], work[3]
    change[:] = 0.0
    for c in range(len(nodes)):
        i, j = nodes[c, 0], nodes[c, 1]
        v0 = system.no_load[i] - system.no_load[j]
        for k in range(len(change)):
            dr = (v0.real + xr[i, k] - xr[j, k] - vr[c, k]) * moving[k]
            di = (v0.imag + xi[i, k] - xi[j, k] - vi[c, k]) * moving[k]
            vr[c, k] += dr
            vi[c, k] += di
            change[k] += (dr * dr + di * di) * ((p[c, k] != 0) | (q[c, k] != 0))


@compiled(inline=True)
def _sum(sums: Sums, row: int, x: np.ndarray, level: np.ndarray, out: np.ndarray) -> None:
    xr, xi, lanes = x[0], x[1], x.shape[2]
    for k in range(lanes):
        out[0, k] = out[1, k] = 0.0
    for entry in range(sums.start[row], sums.start[row + 1]):
        i, wr, wi = sums.unknown[entry], sums.weight[entry].real, sums.weight[entry].imag
        for k in range(lanes):
            out[0, k] += wr * xr[i, k] - wi * xi[i, k]
            out[1, k] += wr * xi[i, k] + wi * xr[i, k]
    control = sums.control[row]
    if control >= 0:
        for k in range(lanes):
            out[0, k] *= 1 + level[control, k]
            out[1, k] *= 1 + level[control, k]


@kernel
def _measure(gauges: Gauges, x: np.ndarray, level: np.ndarray, first: int, state: State) -> None:
    """Write what follows from the unknowns into the state. Loss is the sources' power so far."""
    xr, xi, lanes = x[0], x[1], x.shape[2]
    steps, count = len(state.solved), min(lanes, len(state.solved) - first)
    vr, vi, out = np.empty((3, lanes)), np.empty((3, lanes)), np.empty((4, lanes))
    turn, vm_pu, unbalance = np.sqrt(0.75), state.vm_pu, state.unbalance_percent
    for bus in range(len(gauges.all_phases)):
        for phase in range(3):
            i, j = gauges.voltage_nodes[phase, bus, 0], gauges.voltage_nodes[phase, bus, 1]
            for k in range(lanes):
                vr[phase, k], vi[phase, k] = xr[i, k] - xr[j, k], xi[i, k] - xi[j, k]
                out[0, k] = np.sqrt(vr[phase, k] ** 2 + vi[phase, k] ** 2)
            for k in range(count):
                vm_pu[first + k, phase, bus] = out[0, k]
        if gauges.all_phases[bus]:
            for k in range(lanes):
                r, m = vr[0, k] - (vr[1, k] + vr[2, k]) / 2, vi[0, k] - (vi[1, k] + vi[2, k]) / 2
                dr, dm = turn * (vi[2, k] - vi[1, k]), turn * (vr[1, k] - vr[2, k])
                one, other = (r + dr) ** 2 + (m + dm) ** 2, (r - dr) ** 2 + (m - dm) ** 2
                out[0, k] = 100 * np.sqrt(min(one, other) / max(one, other))  # in either rotation
            for k in range(count):
                unbalance[first + k, bus] = out[0, k]

    loading = state.loading_percent.reshape(steps, -1)
    forward = state.forward_percent.reshape(steps, -1)
    for row in range(len(gauges.current_place)):
        _sum(gauges.currents, row, x, level, out)
        i, j, at = (
            gauges.current_nodes[row, 0],
            gauges.current_nodes[row, 1],
            gauges.current_place[row],
        )
        for k in range(lanes):
            out[2, k] = np.sqrt(out[0, k] ** 2 + out[1, k] ** 2)
        if not gauges.forward[row]:
            for k in range(count):
                loading[first + k, at] = max(loading[first + k, at], out[2, k])
            continue
        for k in range(lanes):
            r, m = xr[i, k] - xr[j, k], xi[i, k] - xi[j, k]
            out[3, k] = (r * out[0, k] + m * out[1, k]) / np.sqrt(r * r + m * m + 1e-30)
        for k in range(count):
            loading[first + k, at], forward[first + k, at] = out[2, k], out[3, k]
    for row, i in enumerate(gauges.source_nodes):
        _sum(gauges.sources, row, x, level, out)
        fed = gauges.source_currents[row]
        for k in range(count):
            power = xr[i, k] * (fed.real - out[0, k]) + xi[i, k] * (fed.imag - out[1, k])
            state.loss_kw[first + k] += power


@kernel
def _load(plan: Plan, drawn: Drawn, first: int, work: np.ndarray) -> None:
    """Spare lanes repeat the last step."""
    last, (start, site, share, _) = len(drawn.kva) - 1, plan.sites
    for c in range(len(plan.nodes)):
        for k in range(work.shape[2]):
            step = min(first + k, last)
            kva = drawn.kva[step, c]
            for entry in range(start[c], start[c + 1]):
                kva += share[entry].real * drawn.ev_kw[step, site[entry]]
            work[2, c, k] = work[6, c, k] = kva.real
            work[3, c, k] = work[7, c, k] = kva.imag
            if len(drawn.load_kva):
                own = drawn.load_kva[step, c]
                work[4, c, k], work[5, c, k] = own.real, own.imag


@kernel
def solve(
    system: System,
    gauges: Gauges,
    plan: Plan,
    controls: Controls,
    drawn: Drawn,
    acting: bool,
    state: State,
) -> None:
    """Fill the state. Controls stay where they start unless they are `acting`."""
    steps, count, devices = len(drawn.kva), len(plan.nodes), len(controls.records)
    lanes, earth = max(1, min(LANES, steps)), len(system.no_load) - 1
    # The unknowns that controls' injections follow are iterated like voltages across loads.
    nodes = np.full((count + len(controls.unknown), 2), earth, plan.nodes.dtype)
    nodes[:count], nodes[count:, 0] = plan.nodes, controls.unknown
    work, rise = np.ones((8, len(nodes), lanes)), np.zeros((2, earth + 1, lanes))
    position, level = np.empty((devices, lanes)), np.zeros((devices + 1, lanes))
    moving, change = np.empty(lanes), np.empty(lanes)
    moves, patience = np.empty(lanes, np.int64), np.empty(lanes, np.int64)
    looked, solved = np.empty(lanes, np.bool_), np.empty(lanes, np.bool_)
    sensed, wishes = (
        np.empty((3, len(controls.sensors.control)), np.complex128),
        np.empty((2, devices)),
    )
    dependent = len(drawn.load_kva) > 0
    for first in range(0, steps, lanes):
        _load(plan, drawn, first, work)
        for c in range(len(nodes)):
            v0 = system.no_load[nodes[c, 0]] - system.no_load[nodes[c, 1]]
            work[0, c], work[1, c] = v0.real, v0.imag
        for at in range(devices):
            position[at] = controls.records[at].start
            level[at] = level_at(controls, at, controls.records[at].start)
        moving[:], moves[:], patience[:], looked[:], solved[:] = (
            1.0,
            0,
            MAX_ITERATIONS,
            False,
            False,
        )
        while moving.any():
            for i in plan.touched:
                for k in range(lanes):
                    rise[0, i, k] = rise[1, i, k] = 0.0
            _inject(system, plan, controls, work, dependent, level, rise)
            _substitute(plan.iterating, rise)
            _read(system, nodes, rise, work, moving, change)
            for k in range(lanes):
                if not moving[k]:
                    continue
                settled = change[k] < TOLERANCE_PU**2
                near = settled or (change[k] < CONTROL_PU**2 and not looked[k])
                if acting and devices and near and moves[k] < MOST_MOVES:
                    hour, looked[k] = drawn.hour[min(first + k, steps - 1)], True
                    if act(
                        controls, system.no_load, rise, k, hour, position, level, sensed, wishes
                    ):
                        moves[k] += 1
                        patience[k], looked[k] = MAX_ITERATIONS, False
                        continue
                patience[k] -= 1
                if settled or not patience[k]:
                    moving[k], solved[k] = 0.0, settled

        rise[:] = 0.0
        _inject(system, plan, controls, work, dependent, level, rise)
        _substitute(plan.finishing, rise)
        for i in range(earth):
            for k in range(lanes):
                rise[0, i, k] += system.no_load[i].real
                rise[1, i, k] += system.no_load[i].imag
        for k in range(lanes):  # a lane that diverged may have left NaN there
            rise[0, earth, k] = rise[1, earth, k] = 0.0
        _measure(gauges, rise, level, first, state)
        for k in range(min(lanes, steps - first)):
            step = first + k
            state.solved[step] = solved[k]
            for at in range(devices):
                drawn.position[step, at] = position[at, k]
            for c in range(count):
                part = 6 if solved[k] else 2
                drawn.kva[step, c] = complex(work[part, c, k], work[part + 1, c, k])
                state.loss_kw[step] -= work[6, c, k]
            if not solved[k]:
                state.vm_pu[step] = state.unbalance_percent[step] = state.loss_kw[step] = 0.0
                state.loading_percent[step] = state.forward_percent[step] = 0.0
