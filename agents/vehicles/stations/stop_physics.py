"""What a stop on the way does to a battery, by the same physics as a session's."""

import numpy as np

from feederfleet.agents.vehicles.physics import arrive, transfer
from feederfleet.agents.vehicles.wear import age, end_cycle
from feederfleet.common.compiled import compiled


@compiled
def debit_trip(session: np.void, battery: np.void, totals: np.void, wear: np.ndarray) -> None:
    end_cycle(battery)
    arrive(session, battery, totals)
    age(battery, wear)


@compiled
def credit_charge(
    session: np.void, battery: np.void, stored_kwh: float, totals: np.void, wear: np.ndarray
) -> float:
    """Raise the battery to this charge, and return the energy from the grid."""
    gain_kwh = max(stored_kwh - session["stored_kwh"], 0.0)
    grid_kwh = transfer(session, battery, gain_kwh / battery["efficiency"], totals)
    age(battery, wear)
    return grid_kwh


@compiled
def set_charge(battery: np.void, stored_kwh: float, wear: np.ndarray) -> None:
    """Take another battery of this charge in its place: no energy has flowed, so no cycle wears."""
    cycle_kwh = wear[battery["group"]]["cycle_kwh"]
    battery["stored_kwh"] = stored_kwh
    age(battery, wear)
    end_cycle(battery)
    wear[battery["group"]]["cycle_kwh"] = cycle_kwh
