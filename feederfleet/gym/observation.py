"""What an agent sees. Environments and a policy that runs as a strategy share all of it."""

from typing import cast

import numpy as np

from feederfleet.agents.strategies.view import View, sources_of
from feederfleet.agents.vehicles.fleet import MANAGED
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH
from feederfleet.common.compiled import compiled
from feederfleet.gym.surroundings import GRID, MARKET, grid_rows, market_rows
from feederfleet.sim.feeder import Feeder

FLEET = ("plugged_in", "can_draw", "due", "room", "needed", "room_leaving", "mean_soc", "peak")
SHARED = (*MARKET, *GRID, *FLEET)
VEHICLE = ("steered", "soc", "needed", "early_departure", "likely_departure")
SURROUNDINGS, SHARED_SIZE, VEHICLE_SIZE = len(MARKET) + len(GRID), len(SHARED), len(VEHICLE)

# What was believed of a session as it began.
BELIEF = np.dtype([("required_kwh", "f8"), ("early_h", "f8"), ("likely_h", "f8")])
_EARLY_CHANCE = 0.1
_DUE_H, _LEAVING_H = 1.0, 4.0


def names(vehicles: int) -> tuple[str, ...]:
    return (*SHARED, *(f"{name}_{number}" for number in range(vehicles) for name in VEHICLE))


class Observer:
    """Observes one run through its view."""

    def __init__(self, view: View) -> None:
        sources = sources_of(view)
        self.view, self.sessions, self.trips = view, sources.sessions, sources.trips
        self._feeder = cast(Feeder, sources.grid)
        self.beliefs = np.full(len(self.sessions.records), np.nan, BELIEF)
        self.installed_kw = float(view.fleet["charger_kw"].sum())
        self._market = self._grid = 0, np.empty((0, 0))

    def believe(self, sessions: np.ndarray) -> None:
        trips, ready_h = self.trips, self.sessions.records["ready_h"][sessions].clip(0)
        self.beliefs["required_kwh"][sessions] = trips.required_kwh(sessions)
        for name, chance in (("early_h", _EARLY_CHANCE), ("likely_h", 0.5)):
            self.beliefs[name][sessions] = trips.departure_h(sessions, chance, ready_h)

    def observe(self, out: np.ndarray, ended: bool = False) -> None:
        """After a run has `ended`, the surroundings are those of its last step."""
        view, sessions, step = self.view, self.sessions, self.view.step - ended
        if step >= self._market[0] + len(self._market[1]):
            self._market = step, market_rows(view, step)
        if step >= self._grid[0] + len(self._grid[1]):
            span = self._feeder.span
            self._grid = span.steps.start, grid_rows(span)
        out[: len(MARKET)] = self._market[1][step - self._market[0]]
        out[len(MARKET) : SURROUNDINGS] = self._grid[1][step - self._grid[0]]
        present = sessions.present
        if len(new := present[np.isnan(self.beliefs["early_h"][present])]):
            self.believe(new)
        peak_kw = view.peak_kw.sum() if view.tariff.peak_per_kw else 0.0
        records = sessions.records, sessions.batteries, self.beliefs
        observe_vehicles(records, present, view.now_h, self.installed_kw, peak_kw, out)


@compiled(inline=True)
def _below_one(hours: float) -> float:
    return hours / (1 + hours)


@compiled(inline=True)
def _days_until(time_h: float, now_h: float) -> float:
    return min(max((time_h - now_h) * (1 / 24), 0.0), 1.0)


@compiled
def observe_vehicles(
    records: tuple[np.ndarray, np.ndarray, np.ndarray],
    present: np.ndarray,
    now_h: float,
    installed_kw: float,
    peak_kw: float,
    out: np.ndarray,
) -> None:
    """Write FLEET, and each VEHICLE if `out` is long enough for them."""
    sessions, batteries, beliefs = records
    by_vehicle = out[SHARED_SIZE:]
    by_vehicle[:] = 0
    can_draw_kw = due_kw = room_kwh = needed_kwh = leaving_kwh = socs = 0.0
    for index in present:
        session, belief = sessions[index], beliefs[index]
        battery, stored_kwh = batteries[session["battery"]], session["stored_kwh"]
        soc, charger_kw, needed = stored_kwh / battery["capacity_kwh"], session["charger_kw"], 0.0
        socs += soc
        if battery["capacity_kwh"] - stored_kwh > NEGLIGIBLE_KWH:
            room = (battery["capacity_kwh"] - stored_kwh) / battery["efficiency"]
            missing = max(belief["required_kwh"] - stored_kwh, 0.0) / battery["efficiency"]
            needed = _below_one(missing / charger_kw)
            left_h = belief["early_h"] - now_h
            can_draw_kw += charger_kw
            due_kw += charger_kw * (room > charger_kw * (left_h - _DUE_H))
            room_kwh += room
            needed_kwh += missing
            leaving_kwh += room * (left_h < _LEAVING_H)
        if len(by_vehicle):
            at = VEHICLE_SIZE * session["vehicle"]
            by_vehicle[at] = 1.0 if session["product"] == MANAGED else -1.0
            by_vehicle[at + 1], by_vehicle[at + 2] = soc, needed
            by_vehicle[at + 3] = _days_until(belief["early_h"], now_h)
            by_vehicle[at + 4] = _days_until(belief["likely_h"], now_h)
    fleet = (
        len(present) / len(batteries),
        can_draw_kw / installed_kw,
        due_kw / installed_kw,
        _below_one(room_kwh / installed_kw),
        _below_one(needed_kwh / installed_kw),
        _below_one(leaving_kwh / installed_kw),
        socs / max(len(present), 1),
        peak_kw / installed_kw,
    )
    for at, value in enumerate(fleet):
        out[SURROUNDINGS + at] = min(value, 1.0)
