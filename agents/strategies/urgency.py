"""Who gives way when not all that is asked can be granted."""

from typing import NamedTuple

import numpy as np

from feederfleet.agents.strategies.deadlines import Deadlines, set_deadlines
from feederfleet.agents.vehicles.fleet import MANAGED, OPTED_OUT
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH, plugged_h
from feederfleet.agents.vehicles.records import Records
from feederfleet.common.compiled import compiled

# Longer than any stay, so that classes of urgency never mix.
_CLASS_H = 1e6
_EXPORT_RANK = 5 * _CLASS_H


class Queue(NamedTuple):
    """Sessions that ask for power or for export, in the order in which they get it."""

    row: np.ndarray  # in `Sessions.touching`
    site: np.ndarray
    asked_kw: np.ndarray
    floor_kw: np.ndarray  # that curtailment must leave
    minimum_kw: np.ndarray  # below which the charger is off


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
def by_urgency(
    records: Records,
    touching: np.ndarray,
    step: int,
    asked_kw: np.ndarray,
    deadlines: Deadlines | None,
    vehicles: np.ndarray,
) -> Queue:
    """Priority charging goes first, then vehicles below their minimum, then the rest; within each
    class, the one with the least time to spare. Export comes last, from the fullest battery down.
    Without `deadlines`, only export may be asked for."""
    sessions, batteries, step_h = records.sessions, records.batteries, records.step_h
    rows, now_h = asked_kw.nonzero()[0], step * step_h
    asking, rank = np.empty_like(rows), np.empty(len(rows))
    for i in range(len(rows)):
        asking[i] = touching[rows[i]]
    if deadlines is not None:
        set_deadlines(records, deadlines, asking)
    for i, index in enumerate(asking):
        session = sessions[index]
        battery = batteries[session["battery"]]
        if asked_kw[rows[i]] < 0:
            rank[i] = _EXPORT_RANK - session["stored_kwh"] / battery["capacity_kwh"]
        elif deadlines is not None:
            required_kwh = deadlines.required_kwh[session["belief"]]
            left_h = deadlines.deadline_h[index] - now_h
            rank[i] = ranked_laxity_h(session, battery, required_kwh, left_h)

    row, site = np.empty_like(rows), np.empty_like(rows)
    power_kw, floor_kw, minimum_kw = np.empty_like(rank), np.empty_like(rank), np.empty_like(rank)
    for place, i in enumerate(np.argsort(rank, kind="mergesort")):
        session, kw = sessions[asking[i]], asked_kw[rows[i]]
        share = plugged_h(session, now_h, step_h) / step_h
        row[place], site[place], power_kw[place] = rows[i], session["site"], kw
        minimum_kw[place] = min(session["minimum_kw"] * share, abs(kw))
        floor_kw[place] = max(kw, 0.0)
        if session["product"] != OPTED_OUT:
            kept_kw = vehicles[session["vehicle"]]["dimming_floor_kw"] * share
            floor_kw[place] = min(kept_kw, floor_kw[place])
    return Queue(row, site, power_kw, floor_kw, minimum_kw)
