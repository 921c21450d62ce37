"""How voltages and currents answer a small load at each site of an idle network."""

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.demand import Demand
from feederfleet.grid.flow import Sites
from feederfleet.grid.model import Grid

PROBES_AT_ONCE = 256
MOST_COEFFICIENTS = 250_000_000


def sensitivities(grid: Grid, sites: Sites) -> tuple[np.ndarray, float]:
    """What a kW at each site adds to each quantity, and the highest voltage it is drawn at.

    The quantities are all voltages in pu, then all forward currents in percent, phase by phase.
    """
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
