"""Connection requests, answered from the buses' duration curves of spare power."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from feederfleet.errors import InputError
from feederfleet.grid.networks.bus_names import BusNames


@dataclass(frozen=True)
class Connection:
    """A load that asks for `kw` at every step, and is curtailed to what the network can carry."""

    bus: int
    name: str
    kw: float
    fits: bool
    curtailed_share: float
    """Of the steps."""
    curtailed_energy_share: float
    deepest_cut_kw: float


def requested_bus(buses: pd.DataFrame, bus: int | str, kw: float) -> int:
    """The row of the bus with this name or, failing that, this index."""
    if not (isinstance(kw, Real) and math.isfinite(kw) and kw > 0):
        raise InputError(f"--request {bus}={kw}: give the load as a number of kW, such as 2800.")
    return BusNames(buses["bus"], buses["name"]).position(bus, "--request")


def connection(
    buses: pd.DataFrame, durations: pd.DataFrame, bus: int | str, kw: float
) -> Connection:
    row = buses.iloc[requested_bus(buses, bus, kw)]
    if np.isinf(row["firm_kw"]):
        raise InputError(
            f'"{row["name"]}" is a source, and the grid above it is not modelled. Name another bus.'
        )
    curve = durations[durations["bus"] == row["bus"]]
    spare_kw = np.interp(np.linspace(0, 1, 10_001), curve["share"], curve["spare_kw"])
    cut_kw = (kw - spare_kw).clip(0)
    shares = float((cut_kw > 0).mean()), float(cut_kw.mean() / kw)
    return Connection(
        int(row["bus"]), row["name"], float(kw), not cut_kw[0], *shares, float(cut_kw[0])
    )
