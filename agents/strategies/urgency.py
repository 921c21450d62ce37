"""Who gives way when not all that is asked can be granted."""

from typing import NamedTuple

import numpy as np

from feederfleet.agents.strategies.trip_forecasts import TripForecasts
from feederfleet.agents.vehicles.fleet import MANAGED, OPTED_OUT
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH, plugged_h
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.common.compiled import compiled

# Longer than any stay, so that classes of urgency never mix.
_CLASS_H = 1e6


class Queue(NamedTuple):
    """The sessions that ask for power, most urgent first."""

    row: np.ndarray  # in `Sessions.touching`
    site: np.ndarray
    floor_kw: np.ndarray  # that curtailment must leave
    minimum_kw: np.ndarray  # below which the charger is off


def by_urgency(
    sessions: Sessions, trips: TripForecasts, vehicles: np.ndarray, step: int, asked_kw: np.ndarray
) -> Queue:
    """Priority charging goes first, then vehicles below their minimum, then the rest; within each
    class, the one with the least time to spare."""
    rows = (asked_kw > 0).nonzero()[0]
    asking = sessions.touching[rows]
    records = sessions.records, sessions.batteries, vehicles
    beliefs = trips.required_kwh(asking), trips.deadline_h(asking)
    return Queue(*_queue(records, rows, asking, asked_kw, *beliefs, step, sessions.step_h))


@compiled(inline=True)
def ranked_laxity_h(
    session: np.void, battery: np.void, required_kwh: float, left_h: float
) -> float:
    """The time to spare before a deadline `left_h` away, after that of all more urgent classes."""
    stored_kwh = session["stored_kwh"]
    needy = required_kwh - stored_kwh > NEGLIGIBLE_KWH
    missing_kwh = (required_kwh if needy else battery["capacity_kwh"]) - stored_kwh
    rank = (0 if needy else 1) + (2 if session["product"] == MANAGED else 0)
    charging_h = missing_kwh / (session["charger_kw"] * battery["efficiency"])
    return rank * _CLASS_H + left_h - charging_h


@compiled
def _queue(
    records: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    asking: np.ndarray,
    asked_kw: np.ndarray,
    required_kwh: np.ndarray,
    deadline_h: np.ndarray,
    step: int,
    step_h: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The columns of a `Queue`, for the sessions `asking` in these rows."""
    sessions, batteries, vehicles = records
    site, floor_kw, minimum_kw = np.empty_like(rows), asked_kw[rows], asked_kw[rows]
    laxity_h, now_h = np.empty(len(rows)), step * step_h
    for i, index in enumerate(asking):
        session = sessions[index]
        battery = batteries[session["battery"]]
        laxity_h[i] = ranked_laxity_h(session, battery, required_kwh[i], deadline_h[i] - now_h)
        site[i], share = session["site"], plugged_h(session, now_h, step_h) / step_h
        minimum_kw[i] = min(session["minimum_kw"] * share, minimum_kw[i])
        if session["product"] != OPTED_OUT:
            floor_kw[i] = min(vehicles[session["vehicle"]]["dimming_floor_kw"] * share, floor_kw[i])
    order = np.argsort(laxity_h, kind="mergesort")
    return rows[order], site[order], floor_kw[order], minimum_kw[order]
