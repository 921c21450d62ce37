"""The compiled step of many episodes: the simulation's own physics, called for each in turn."""

from typing import NamedTuple

import numpy as np

from feederfleet.agents.market.costs import ledger_costs
from feederfleet.agents.market.tariff import bill_peaks
from feederfleet.agents.strategies.deadlines import Deadlines
from feederfleet.agents.strategies.urgency import by_urgency
from feederfleet.agents.vehicles.physics import admit, deliver, keep_settings, request
from feederfleet.agents.vehicles.records import Active, Records
from feederfleet.agents.vehicles.wear import lost_capacity_kwh
from feederfleet.common.compiled import compiled
from feederfleet.gym.actions import set_chargers
from feederfleet.gym.figures import in_order
from feederfleet.gym.observation import SURROUNDINGS, observe_vehicles

POSITION = np.dtype(
    [
        *((name, "i8") for name in ("step", "first", "end", "vehicles", "touching")),
        *((name, "f8") for name in ("step_h", "installed_kw")),
    ]
)


class Lanes(NamedTuple):
    """One episode's arrays, or with a leading axis those of many, padded to the longest."""

    position: np.ndarray  # one POSITION record
    # As in `Records`
    sessions: np.ndarray
    batteries: np.ndarray
    full: np.ndarray
    last_step: np.ndarray
    ledger: np.ndarray
    group_kw: np.ndarray
    meter_kw: np.ndarray
    wear: np.ndarray
    # As in `Active`, and the powers of its rows
    session: np.ndarray
    vehicle: np.ndarray
    charger_kw: np.ndarray
    asked_kw: np.ndarray
    granted_kw: np.ndarray
    site_kw: np.ndarray
    peak_kw: np.ndarray  # (meters,) in the billing period so far
    # As in `Deadlines`
    plug_in_h: np.ndarray
    stay_h: np.ndarray
    required_kwh: np.ndarray
    risk: np.ndarray
    deadline_h: np.ndarray
    # What no action changes
    vehicles: np.ndarray
    first_arrival: np.ndarray  # (steps + 1,) into the sessions, which are in order of arrival
    beliefs: np.ndarray
    rates: np.ndarray  # (steps,)
    peak_rates: np.ndarray  # (steps,)
    calendar_pace: np.ndarray  # (steps,)
    battery_price: np.ndarray  # (groups,)
    site_code: np.ndarray  # (sites,) of its bus and phase
    surroundings: np.ndarray  # (recorded steps, SURROUNDINGS)
    base_kw: np.ndarray  # (recorded steps, phases, buses)
    base_kvar: np.ndarray
    load_kva: np.ndarray  # empty unless loads depend on voltage
    clock_s: np.ndarray  # (recorded steps,)


class Loads(NamedTuple):
    """The step's power flow, with a row a lane and a column for each site of any lane."""

    base_kw: np.ndarray
    base_kvar: np.ndarray
    load_kva: np.ndarray
    clock_s: np.ndarray
    ev_kw: np.ndarray
    column: np.ndarray  # (lanes, sites)


class Queues(NamedTuple):
    """The `Requests` of some lanes, one lane's after another's."""

    first: np.ndarray  # (lanes + 1,) into the rest
    row: np.ndarray  # in the lane's `asked_kw`
    site: np.ndarray
    asked_kw: np.ndarray
    floor_kw: np.ndarray
    minimum_kw: np.ndarray


@compiled(inline=True)
def _arrays(lanes: Lanes, lane: int) -> tuple[Records, Active]:
    records = Records(
        lanes.sessions[lane],
        lanes.batteries[lane],
        lanes.full[lane],
        lanes.last_step[lane],
        lanes.ledger[lane],
        lanes.group_kw[lane],
        lanes.meter_kw[lane],
        lanes.wear[lane],
        lanes.position[lane]["step_h"],
    )
    return records, Active(lanes.session[lane], lanes.vehicle[lane], lanes.charger_kw[lane])


@compiled
def ask(lanes: Lanes, actions: np.ndarray, whole_fleet: bool, loads: Loads) -> None:
    """Grant each session what it can take of its action, and load the grid with that."""
    loads.ev_kw[:] = 0.0
    for lane in range(len(actions)):
        at = lanes.position[lane]
        if at["step"] == at["end"]:
            continue
        records, active = _arrays(lanes, lane)
        asked_kw, site_kw = lanes.asked_kw[lane, : at["touching"]], lanes.site_kw[lane]
        power_kw = lanes.granted_kw[lane, : at["touching"]]
        known = records.sessions, records.batteries, lanes.beliefs[lane]
        set_chargers(known, active.session[: at["vehicles"]], actions[lane], whole_fleet, power_kw)
        keep_settings(records, active, at["vehicles"], power_kw)
        asked_kw[:] = site_kw[:] = 0.0
        request(records, active, at["step"], power_kw, asked_kw, site_kw)
        for row in range(len(asked_kw)):
            power_kw[row] = asked_kw[row]
        for site in range(len(site_kw)):
            loads.ev_kw[lane, loads.column[lane, site]] += site_kw[site]
        row = at["step"] - at["first"]
        loads.clock_s[lane] = lanes.clock_s[lane, row]
        for phase in range(loads.base_kw.shape[1]):
            for bus in range(loads.base_kw.shape[2]):
                loads.base_kw[lane, phase, bus] = lanes.base_kw[lane, row, phase, bus]
                loads.base_kvar[lane, phase, bus] = lanes.base_kvar[lane, row, phase, bus]
                if loads.load_kva.size:
                    loads.load_kva[lane, phase, bus] = lanes.load_kva[lane, row, phase, bus]


@compiled
def queue(lanes: Lanes, some: np.ndarray) -> Queues:
    """What these lanes ask for, in the order in which curtailment grants it."""
    most = sum([lanes.position[lane]["touching"] for lane in some])
    first, places = np.zeros(len(some) + 1, np.int64), np.empty((2, most), np.int64)
    kw = np.empty((3, most))
    for n, lane in enumerate(some):
        at, (records, active) = lanes.position[lane], _arrays(lanes, lane)
        deadlines = Deadlines(
            lanes.plug_in_h[lane],
            lanes.stay_h[lane],
            lanes.required_kwh[lane],
            lanes.risk[lane],
            lanes.deadline_h[lane],
            len(records.batteries),
        )
        asked_kw = lanes.asked_kw[lane, : at["touching"]]
        row, site, asked_kw, floor_kw, minimum_kw = by_urgency(
            records, active.session, at["step"], asked_kw, deadlines, lanes.vehicles[lane]
        )
        first[n + 1] = first[n] + len(row)
        for i, to in enumerate(range(first[n], first[n + 1])):
            places[0, to], places[1, to] = row[i], site[i]
            kw[0, to], kw[1, to], kw[2, to] = asked_kw[i], floor_kw[i], minimum_kw[i]
    return Queues(first, places[0], places[1], kw[0], kw[1], kw[2])


@compiled
def grant(
    lanes: Lanes, some: np.ndarray, queues: Queues, granted_kw: np.ndarray, loads: Loads
) -> None:
    """Give these lanes what curtailment leaves of their requests, and load the grid with that."""
    for n, lane in enumerate(some):
        loads.ev_kw[lane] = 0.0
        for i in range(queues.first[n], queues.first[n + 1]):
            lanes.granted_kw[lane, queues.row[i]] = granted_kw[i]
            loads.ev_kw[lane, loads.column[lane, queues.site[i]]] += granted_kw[i]


@compiled
def settle(
    lanes: Lanes,
    verdict: tuple[np.ndarray, np.ndarray],
    running: np.ndarray,
    observations: np.ndarray,
    figures: np.ndarray,
) -> None:
    """Deliver what was granted, report the step, and open and observe the next."""
    violated, excess_pu = verdict
    for lane in range(len(running)):
        if not running[lane]:
            continue
        at, (records, active) = lanes.position[lane], _arrays(lanes, lane)
        step, asked_kw = at["step"], lanes.asked_kw[lane, : at["touching"]]
        granted_kw, site_kw = lanes.granted_kw[lane], lanes.site_kw[lane]
        count, _ = deliver(records, active, at["vehicles"], step, asked_kw, granted_kw, site_kw)

        totals, peak_kw, ev_kw = records.ledger[step], lanes.peak_kw[lane], site_kw.sum()
        spot, tariff, uncharged, unbought = ledger_costs(totals, lanes.rates[lane, step])
        tariff += bill_peaks(peak_kw, records.meter_kw[step], lanes.peak_rates[lane, step])
        wear, pace = 0.0, lanes.calendar_pace[lane, step]
        for group, price in enumerate(lanes.battery_price[lane]):
            wear += price * lost_capacity_kwh(records.wear[step, group], pace)
        costs = spot, tariff, wear, uncharged, unbought
        values = in_order(costs, totals["shortfall_kwh"], ev_kw, violated[lane], excess_pu[lane])
        for figure, value in enumerate(values):
            figures[figure, lane] = value

        at["step"] = step = step + 1
        at["vehicles"] = at["touching"] = count
        running[lane] = step < at["end"]
        if running[lane]:
            first, end = lanes.first_arrival[lane, step], lanes.first_arrival[lane, step + 1]
            if end > first:
                at["vehicles"] = admit(records, active, count, np.arange(first, end), step)
                at["touching"] += end - first
        out, row = observations[lane], min(step, at["end"] - 1) - at["first"]
        for column in range(SURROUNDINGS):
            out[column] = lanes.surroundings[lane, row, column]
        known = records.sessions, records.batteries, lanes.beliefs[lane]
        present, now_h = active.session[: at["vehicles"]], step * at["step_h"]
        observe_vehicles(known, present, now_h, at["installed_kw"], peak_kw.sum(), out)
