"""Checking a network, and mending what has only one sensible reading."""

import numpy as np
import pandapower as pp

from feederfleet.grid.consumers import TABLES, Consumers


def clean(net: pp.pandapowerNet) -> list[str]:
    return []


def one_load_a_bus(net: pp.pandapowerNet, buses: np.ndarray, consumers: Consumers) -> None:
    """Replace all demand and generation by one load a bus, at its rated demand.

    A bus's net demand in a result can then be set on that load, and nothing counts twice.
    """
    shares = [column for column in net.load if column.startswith("const_")]
    # pandapower gives a bus the mean voltage dependence of its loads.
    dependence = net.load[net.load.in_service].groupby("bus")[shares].mean()
    for table in TABLES:
        if table != "gen":
            net[table] = net[table].iloc[:0]
    net.gen["p_mw"] = 0.0
    used = np.flatnonzero(consumers.connected)
    rated_mva = consumers.rated_kva[used] / 1000
    pp.create_loads(net, buses[used], rated_mva.real, rated_mva.imag)
    net.load[shares] = dependence.reindex(buses[used]).fillna(0.0).to_numpy(float)
    net.load["homes"] = consumers.homes[used]
