"""When each session should have its required charge, for the fleet to meet the service level."""

import math
from typing import NamedTuple

import numpy as np

from feederfleet.agents.strategies.departures import departure_h
from feederfleet.agents.vehicles.records import Records
from feederfleet.common.compiled import compiled

_LEAST_RISK, _MOST_RISK = 1e-3, 0.25
# The risk grows by this exponent when every vehicle has left once without a miss.
_RISK_GAIN = 0.5
# Smaller fleets adapt more slowly, since one miss says little.
_QUIET_FLEET = 100


class AcceptedRisk:
    """The chance of an early departure that is accepted for each stay.

    It starts at what the service level allows. Many stays need no charge or are ready early, and
    a full grid adds misses, so it then follows the misses so far to meet the level over the fleet.
    """

    def __init__(self, service_level: float, vehicles: int, ledger: np.ndarray) -> None:
        self._vehicles, self._ledger = vehicles, ledger
        self.by_step = np.full(len(ledger) + 1, np.nan)
        """NaN until it is asked for."""
        self.by_step[0] = 1 - service_level

    def at(self, step: int) -> float:
        """As a step began, which may not be later than the present one."""
        return _risk_at(self.by_step, self._ledger, self._vehicles, step)


class Deadlines(NamedTuple):
    """What deadlines follow from, and those that have been worked out."""

    # By a session's `belief`
    plug_in_h: np.ndarray
    stay_h: np.ndarray  # as in `Departures`
    required_kwh: np.ndarray
    risk: np.ndarray  # `AcceptedRisk.by_step`
    deadline_h: np.ndarray  # by session; NaN until it is asked for
    vehicles: int


@compiled
def set_deadlines(records: Records, known: Deadlines, sessions: np.ndarray) -> None:
    """Work out those that these sessions lack. Each keeps the risk that was accepted as it began,
    and is never sooner than full power could meet it."""
    plug_in_h, stay_h, required_kwh, risks, deadline_h, vehicles = known
    for index in sessions:
        if np.isnan(deadline_h[index]):
            session = records.sessions[index]
            row, battery = session["belief"], records.batteries[session["battery"]]
            missing_kwh = max(required_kwh[row] - session["arrived_kwh"], 0.0)
            charging_h = missing_kwh / (session["charger_kw"] * battery["efficiency"])
            step = max(math.floor(session["plug_in_h"] / records.step_h), 0)
            risk = _risk_at(risks, records.ledger, vehicles, step)
            ready_h = session["ready_h"] + charging_h
            deadline_h[index] = departure_h(plug_in_h[row], stay_h[row], risk, ready_h)


@compiled
def _risk_at(risk: np.ndarray, ledger: np.ndarray, vehicles: int, step: int) -> float:
    allowed, known = risk[0], step
    if allowed == 0:
        return 0.0
    while np.isnan(risk[known]):
        known -= 1
    least, most = min(_LEAST_RISK, allowed), max(_MOST_RISK, allowed)
    for at in range(known, step):
        spare = ledger[at]["steered_servable"] - ledger[at]["steered_missed"] / allowed
        growth = math.exp(_RISK_GAIN * spare / max(vehicles, _QUIET_FLEET))
        risk[at + 1] = min(max(risk[at] * growth, least), most)
    return risk[step]
