"""What a step does to sessions and batteries, compiled. Power is positive from the grid."""

import numpy as np

from feederfleet.agents.vehicles.batteries import after_full_power_kwh
from feederfleet.agents.vehicles.fleet import MANAGED
from feederfleet.agents.vehicles.records import Active, Records
from feederfleet.agents.vehicles.wear import age, carry_stress, end_cycle
from feederfleet.common.compiled import compiled

NEGLIGIBLE_KWH = 1e-6
_ROUNDING_KW = 1e-6


@compiled(inline=True)
def plugged_h(session: np.void, now_h: float, step_h: float) -> float:
    """For how long a session can draw power in the step."""
    return max(min(session["plug_out_h"], now_h + step_h) - max(session["start_h"], now_h), 0.0)


@compiled
def admit(records: Records, active: Active, count: int, arrivals: np.ndarray, step: int) -> int:
    """Append the step's arrivals to `count` active sessions, and return how many vehicles are in.

    A vehicle's second session within the step goes last, and begins once its first has ended.
    """
    sessions, batteries = records.sessions, records.batteries
    vehicles, end = count, count
    for index in arrivals:
        session = sessions[index]
        battery = batteries[session["battery"]]
        row = end
        if battery["session"] < 0:
            _begin(session, battery, records.ledger[step], records.wear[step])
            while row > vehicles:
                _move(active, row - 1, row)
                row -= 1
            vehicles += 1
        else:
            aboard_kwh = sessions[battery["session"]]["stored_kwh"]
            session["arrived_kwh"] = session["stored_kwh"] = max(
                aboard_kwh - session["trip_kwh"], 0.0
            )
        battery["session"] = index
        active.session[row], active.vehicle[row] = index, session["vehicle"]
        active.charger_kw[row] = session["charger_kw"]
        end += 1
    return vehicles


@compiled
def keep_settings(records: Records, active: Active, vehicles: int, power_kw: np.ndarray) -> None:
    """Fill in `power_kw` after its first `vehicles` rows: a vehicle that leaves and returns
    within the step keeps its setting until the next."""
    if len(power_kw) == vehicles:
        return
    setting_kw = np.empty(len(records.batteries))
    for row in range(vehicles):
        setting_kw[active.vehicle[row]] = power_kw[row]
    for row in range(vehicles, len(power_kw)):
        session, set_kw = records.sessions[active.session[row]], setting_kw[active.vehicle[row]]
        power_kw[row] = min(max(set_kw, -session["discharge_kw"]), session["charger_kw"])


@compiled
def request(
    records: Records,
    active: Active,
    step: int,
    power_kw: np.ndarray,
    asked_kw: np.ndarray,
    site_kw: np.ndarray,
) -> bool:
    """Each session's mean power over the step with its charger set to `power_kw`, into `asked_kw`
    and summed by site. False if a power is beyond its charger."""
    sessions, full, step_h = records.sessions, records.full, records.step_h
    now_h = step * step_h
    for row, set_kw in enumerate(power_kw):
        index = active.session[row]
        if not set_kw <= active.charger_kw[row] + _ROUNDING_KW:
            return False
        if set_kw >= 0 and full[index]:
            continue
        session = sessions[index]
        if set_kw < -session["discharge_kw"] - _ROUNDING_KW:
            return False
        if session["product"] != MANAGED:
            set_kw = session["charger_kw"]
        if session["restart_delay_h"] > 0:
            if set_kw == 0:
                session["start_h"] = np.inf
            elif session["start_h"] == np.inf:
                session["start_h"] = now_h + session["restart_delay_h"]
        if set_kw != 0 and abs(set_kw) >= session["minimum_kw"]:
            hours = plugged_h(session, now_h, step_h)
            battery = records.batteries[session["battery"]]
            asked_kw[row] = _possible_kwh(session, battery, set_kw, hours) / step_h
            site_kw[session["site"]] += asked_kw[row]
    return True


@compiled
def deliver(
    records: Records,
    active: Active,
    vehicles: int,
    step: int,
    asked_kw: np.ndarray,
    granted_kw: np.ndarray,
    site_kw: np.ndarray,
) -> tuple[int, float]:
    """Move the granted energy, and let leavers go. Returns how many stay, and the net energy."""
    sessions, batteries, step_h = records.sessions, records.batteries, records.step_h
    totals, wear = records.ledger[step], records.wear[step]
    site_kw[:] = 0.0
    staying = 0
    for row in range(len(asked_kw)):
        index = active.session[row]
        if row >= vehicles:
            _begin(sessions[index], batteries[sessions[index]["battery"]], totals, wear)
        if asked_kw[row] != 0:
            session = sessions[index]
            battery = batteries[session["battery"]]
            net_kw = transfer(session, battery, granted_kw[row] * step_h, totals) / step_h
            records.full[index] = session["stored_kwh"] == battery["capacity_kwh"]
            session["withheld_kwh"] += max(asked_kw[row] - granted_kw[row], 0.0) * step_h
            site_kw[session["site"]] += net_kw
            records.group_kw[step, session["group"]] += net_kw
            records.meter_kw[step, session["meter"]] += net_kw
            age(battery, wear)
        if records.last_step[index] <= step:
            battery = batteries[sessions[index]["battery"]]
            _leave(sessions[index], battery, totals)
            end_cycle(battery)
            if battery["session"] == index:
                battery["session"] = -1
        else:
            _move(active, row, staying)
            staying += 1
    carry_stress(records.wear, step)
    return staying, totals["charged_kwh"] - totals["exported_kwh"]


@compiled(inline=True)
def _move(active: Active, row: int, to: int) -> None:
    active.session[to], active.vehicle[to] = active.session[row], active.vehicle[row]
    active.charger_kw[to] = active.charger_kw[row]


@compiled(inline=True)
def _begin(session: np.void, battery: np.void, totals: np.void, wear: np.ndarray) -> None:
    arrive(session, battery, totals)
    age(battery, wear)
    totals["driven_kwh"] += session["trip_kwh"] - session["elsewhere_kwh"]


@compiled(inline=True)
def arrive(session: np.void, battery: np.void, totals: np.void) -> None:
    """Take the trip from the battery."""
    aboard_kwh = battery["stored_kwh"]
    arrived_kwh = max(aboard_kwh - session["trip_kwh"], 0.0)
    if session["ready_h"] < 0:  # It has been charging since before the run began.
        hours = -session["ready_h"]
        arrived_kwh = after_full_power_kwh(battery, arrived_kwh, session["charger_kw"], hours)
        session["trip_kwh"], session["ready_h"] = aboard_kwh - arrived_kwh, 0.0
    session["elsewhere_kwh"] = max(session["trip_kwh"] - aboard_kwh, 0.0)
    session["arrived_kwh"] = session["stored_kwh"] = battery["stored_kwh"] = arrived_kwh
    totals["unbought_kwh"] += session["trip_kwh"] / battery["efficiency"]


@compiled(inline=True)
def _possible_kwh(session: np.void, battery: np.void, set_kw: float, hours: float) -> float:
    """As much of the set power's energy as the battery can take, or give above its floor."""
    stored_kwh, efficiency = session["stored_kwh"], battery["efficiency"]
    if set_kw < 0:
        spare_kwh = max(stored_kwh - battery["floor_kwh"], 0.0) * efficiency
        return max(set_kw * hours, -session["discharge_kw"] * hours, -spare_kwh)
    room_kwh = after_full_power_kwh(battery, stored_kwh, session["charger_kw"], hours) - stored_kwh
    return max(min(set_kw * hours, room_kwh / efficiency), 0.0)


@compiled(inline=True)
def transfer(session: np.void, battery: np.void, grid_kwh: float, totals: np.void) -> float:
    """Move energy between the grid and the battery, and return what was metered."""
    before_kwh, efficiency = session["stored_kwh"], battery["efficiency"]
    if grid_kwh >= 0:
        after_kwh = before_kwh + grid_kwh * efficiency
        if after_kwh > battery["capacity_kwh"] - 1e-12:
            after_kwh = battery["capacity_kwh"]
        grid_kwh = (after_kwh - before_kwh) / efficiency
        session["charged_kwh"] += grid_kwh
        totals["charged_kwh"] += grid_kwh
    else:
        after_kwh = max(before_kwh + grid_kwh / efficiency, min(before_kwh, battery["floor_kwh"]))
        grid_kwh = (after_kwh - before_kwh) * efficiency
        session["exported_kwh"] -= grid_kwh
        totals["exported_kwh"] -= grid_kwh
    session["stored_kwh"] = battery["stored_kwh"] = after_kwh
    battery["metered_kwh"] += grid_kwh
    totals["unbought_kwh"] -= (after_kwh - before_kwh) / efficiency
    return grid_kwh


@compiled(inline=True)
def _leave(session: np.void, battery: np.void, totals: np.void) -> None:
    """Measure the shortfall, and how much of it uncontrolled charging would have left."""
    hours, charger_kw = max(session["plug_out_h"] - session["ready_h"], 0.0), session["charger_kw"]
    arrived_kwh = max(battery["uncontrolled_kwh"] - session["trip_kwh"], 0.0)
    battery["uncontrolled_kwh"] = after_full_power_kwh(battery, arrived_kwh, charger_kw, hours)
    shortfall_kwh = _below_minimum_kwh(battery, session["stored_kwh"])
    if shortfall_kwh > 0:
        best_kwh = after_full_power_kwh(battery, session["arrived_kwh"], charger_kw, hours)
        short_stay_kwh = min(
            _below_minimum_kwh(battery, battery["uncontrolled_kwh"]), shortfall_kwh
        )
        earlier_kwh = min(_below_minimum_kwh(battery, best_kwh), shortfall_kwh) - short_stay_kwh
        session["shortfall_kwh"], session["short_stay_kwh"] = shortfall_kwh, short_stay_kwh
        session["earlier_stay_kwh"] = earlier_kwh if earlier_kwh > NEGLIGIBLE_KWH else 0.0
    totals["shortfall_kwh"] += shortfall_kwh
    totals["uncharged_kwh"] += battery["capacity_kwh"] - session["stored_kwh"]
    if session["short_stay_kwh"] == 0 and session["product"] == MANAGED:
        totals["steered_servable"] += 1
        totals["steered_missed"] += shortfall_kwh > 0


@compiled(inline=True)
def _below_minimum_kwh(battery: np.void, stored_kwh: float) -> float:
    missing_kwh = battery["minimum_kwh"] - stored_kwh
    return missing_kwh if missing_kwh > NEGLIGIBLE_KWH else 0.0
