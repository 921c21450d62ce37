"""How much of each limit's margin some charging takes, by AC power flow."""

from typing import NamedTuple

import numpy as np

from feederfleet.grid.flow.kernels import State, kernel
from feederfleet.grid.limits.standards import ROUNDING
from feederfleet.grid.limits.violations import WORSE_PU

# A step without a solution tells nothing of how far to back off.
UNSOLVED_STRAIN = 2.0


class Bounds(NamedTuple):
    """What the AC flow is checked against, and the zone of each bus and branch."""

    low_pu: np.ndarray
    high_pu: np.ndarray
    unbalance_percent: float
    loading_percent: np.ndarray
    bus_zone: np.ndarray
    branch_zone: np.ndarray


@kernel
def _taken(value: float, before: float, limit: float, unit: float) -> float:
    """The part of the way from `before` to an upper limit that a value has gone. A limit that
    was broken already may only move by less than counts as worse."""
    room = 0.5 * WORSE_PU * unit if before > limit + ROUNDING else limit + 0.5 * ROUNDING - before
    return (value - before) / max(room, 1e-15)


@kernel
def steps_that_hold(
    now: State, before: State, first: int, bounds: Bounds, charging: np.ndarray, strain: np.ndarray
) -> int:
    for row in range(len(charging)):
        if charging[row] and not limits_hold(now, row, before, first + row, bounds, strain):
            return row
    return len(charging)


@kernel
def limits_hold(
    now: State, row: int, before: State, step: int, bounds: Bounds, strain: np.ndarray
) -> bool:
    """Fills in each zone's strain: the largest part of any limit's margin that is taken. The
    limits hold where none is over 1."""
    strain[:] = np.inf if not before.solved[step] else 0.0 if now.solved[row] else UNSOLVED_STRAIN
    if strain[0]:
        return False
    vm_pu, loading, unbalance = now.vm_pu, now.loading_percent, now.unbalance_percent
    old_vm_pu, old_loading = before.vm_pu, before.loading_percent
    old_unbalance = before.unbalance_percent
    low_pu, high_pu, most_unbalance, most_loading, bus_zone, branch_zone = bounds
    for phase in range(vm_pu.shape[1]):
        for bus, at in enumerate(bus_zone):
            new, old = vm_pu[row, phase, bus], old_vm_pu[step, phase, bus]
            strain[at] = max(strain[at], _taken(new, old, high_pu[bus], 1.0))
            strain[at] = max(strain[at], _taken(-new, -old, -low_pu[bus], 1.0))
        for branch, at in enumerate(branch_zone):
            new, old = loading[row, phase, branch], old_loading[step, phase, branch]
            strain[at] = max(strain[at], _taken(new, old, most_loading[branch], 100.0))
    for bus in range(unbalance.shape[1]):
        taken = _taken(unbalance[row, bus], old_unbalance[step, bus], most_unbalance, 100.0)
        strain[bus_zone[bus]] = max(strain[bus_zone[bus]], taken)
    return strain.max() <= 1
