"""A pandapower network without the buses that can tell nothing new.

A model drawn from a map has a bus at every bend. Where lines have no capacitance, a stub without
load carries nothing, and a run of one kind of cable has its extremes at its ends.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from feederfleet.grid.networks.loading import copy_net
from feederfleet.grid.networks.pandapower_network import PandapowerNetwork

_KIND_OF_CABLE = "_per_km$|^(max_i_ka|df|parallel|max_loading_percent|alpha|temperature_.*)$"


def outlined(network: PandapowerNetwork) -> PandapowerNetwork:
    """What is left keeps its indices, and a run of lines the lowest. Consumers stay whole."""
    net = copy_net(network.net)
    line = net.line.loc[network.lines]
    plain = ~line.filter(regex="^(c0?_nf|g0?_us)_per_km$").fillna(0).any(axis=1)
    plain &= ~line.index.isin(net.switch.element[net.switch.et == "l"])
    plain &= network.rated[: len(line)]
    others = net.line.drop(line.index[plain])
    fixed = _anchors(network) | set(others.from_bus) | set(others.to_bus)
    kind = pd.util.hash_pandas_object(line.filter(regex=_KIND_OF_CABLE), index=False)
    kinds, length_km = kind.to_dict(), line.length_km.to_dict()
    ends = dict(zip(line.index, line[["from_bus", "to_bus"]].to_numpy().tolist(), strict=True))
    lines_at: dict[int, set[int]] = defaultdict(set)
    for index, pair in ends.items():
        for bus in pair:
            lines_at[bus].add(index)

    waiting, gone = list(lines_at), set()
    while waiting:
        bus = waiting.pop()
        own = sorted(lines_at[bus])
        far = [sum(ends[index]) - bus for index in own]
        run = len(own) == 2 and kinds[own[0]] == kinds[own[1]] and far[0] != far[1]
        if bus in fixed or not (len(own) == 1 or run):
            continue
        if run:
            ends[own[0]][ends[own[0]].index(bus)] = far[1]
            length_km[own[0]] += length_km[own[1]]
            lines_at[far[1]].add(own[0])
        del ends[own[-1]]
        lines_at[far[-1]].remove(own[-1])
        lines_at[bus].clear()
        gone.add(bus)
        waiting += far

    lines = np.array(list(ends), np.int64)
    net.line = net.line.drop(line.index.difference(lines))
    net.line.loc[lines, "length_km"] = [length_km[index] for index in ends]
    net.line.loc[lines, ["from_bus", "to_bus"]] = np.array([*ends.values()], "u4").reshape(-1, 2)
    net.bus = net.bus.drop(list(gone))
    kept = ~np.isin(network.buses, list(gone))
    by_bus = {name: getattr(network, name)[kept] for name in ("buses", "vn_kv", "distance_ohm")}
    return replace(network, net=net, lines=lines, **by_bus)


def _anchors(network: PandapowerNetwork) -> set[int]:
    """The buses that have anything but lines, or limits of their own."""
    net, (low_pu, high_pu) = network.net, network.voltage_bounds_pu
    buses = set(network.buses[(low_pu > 0) | (high_pu < 2)].tolist())
    buses.update(net.switch.element[net.switch.et == "b"])
    for name, table in net.items():
        if isinstance(table, pd.DataFrame) and name != "line" and len(table):
            buses.update(table.filter(regex="(^|_)bus$").to_numpy().ravel().tolist())
    return buses
