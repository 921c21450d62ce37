"""Following a plan until the next one, step by step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feederfleet.agents.optimisation.batteries import batteries_of, best_response, stored_kwh
from feederfleet.agents.optimisation.problem import Plan, Problem, Stays
from feederfleet.agents.strategies.planned_stays import present_stays
from feederfleet.agents.strategies.slots import Slots
from feederfleet.agents.strategies.view import View
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH
from feederfleet.common.compiled import compiled

_INSTANT_H = 1e-9
_SECOND_H = 1 / 3600
# A plan that is optimal to within its gap misses the levels that it means by about this much.
_TRACE_KWH = 0.03


class _Targets(NamedTuple):
    """By vehicle of the fleet."""

    stay: np.ndarray
    stored_kwh: np.ndarray  # (vehicles, slots) as each slot ends; NaN for one that has no plan
    until_h: np.ndarray  # (vehicles, slots) when that is due, which is earlier if it leaves
    discharges: np.ndarray  # (vehicles, slots)
    arrived: np.ndarray  # since the plan was made


class _Present(NamedTuple):
    vehicle: np.ndarray
    steered: np.ndarray
    start_h: np.ndarray
    charger_kw: np.ndarray
    discharge_kw: np.ndarray
    efficiency: np.ndarray
    battery_kwh: np.ndarray
    stored_kwh: np.ndarray
    required_kwh: np.ndarray
    deadline_h: np.ndarray


class Dispatch:
    """Turns a plan's levels of charge into powers, and fits in the vehicles that arrive."""

    def __init__(
        self, view: View, slots: Slots, problem: Problem, plan: Plan, present: int, until: int
    ) -> None:
        """The problem's first stays are those `present`. The plan holds up to step `until`."""
        self._slots, self._problem, self._plan, self._until = slots, problem, plan, until
        shape = len(view.fleet), int(slots.edges.searchsorted(until).clip(max=len(slots)))
        self._targets = _Targets(
            np.full(shape[0], -1),
            np.full(shape, np.nan),
            np.zeros(shape),
            np.zeros(shape, bool),
            np.zeros(shape[0], bool),
        )
        self._hub_kw = view.forecast_hub_kw((until - view.step) * view.step_h).sum(axis=1)
        self._targets.stay[view.vehicle] = view.stay
        self._set(view, problem.stays, plan.stored_kwh[:present])

    def serves(self, view: View) -> bool:
        """An arrival ends a plan that has no prices to fit it in by, or that holds a peak down."""
        strict = self._plan.site_price is None or self._problem.peak_price
        if strict and (self._targets.stay[view.vehicle] != view.stay).any():
            return False
        return view.step < self._until

    def power_kw(self, view: View) -> np.ndarray:
        vehicle, fleet, problem = view.vehicle, view.fleet, self._problem
        slot = int(self._slots.edges.searchsorted(view.step, side="right")) - 1
        if (new := self._targets.stay[vehicle] != view.stay).any():
            self._admit(view, new)
        battery_kwh = fleet["battery_kwh"][vehicle]
        present = _Present(
            vehicle,
            view.steered,
            np.maximum(view.ready_h, view.now_h),
            view.charger_kw,
            view.discharge_kw,
            fleet["efficiency"][vehicle],
            battery_kwh,
            view.soc * battery_kwh,
            view.required_kwh,
            # What a researcher has added to the model outranks the service level.
            np.full(len(vehicle), np.inf) if problem.extensions else view.deadline_h,
        )
        step_end_h = view.now_h + view.step_h
        power_kw, urgent = _planned_kw(present, self._targets, slot, step_end_h)
        if not problem.extensions:
            power_kw = np.where(view.plug_needed, present.charger_kw, power_kw)
        if not (problem.extensions or problem.peak_price):
            spare = self._set_aside_kwh(view, slot)
            _hand_out(present, self._targets.arrived, *spare, step_end_h, power_kw)
        return _switchable(power_kw, view.minimum_kw, urgent, present)

    def _admit(self, view: View, new: np.ndarray) -> None:
        """An arrival takes what is worth its while even at the dearest that the plan could pay."""
        targets, problem, vehicle = self._targets, self._problem, view.vehicle[new]
        targets.stay[vehicle], targets.arrived[vehicle] = view.stay[new], True
        targets.stored_kwh[vehicle] = np.nan
        assert self._plan.site_price is not None
        price, near = self._plan.site_price.copy(), slice(targets.stored_kwh.shape[1])
        if not np.isnan(problem.bid_kwh[0]):
            price[0, near] = np.maximum(price[0, near], problem.extra_price[near, None])
        stays = present_stays(view, new).in_slots(self._slots.edges_h)
        batteries = batteries_of(replace(problem, stays=stays))
        level_kwh = best_response(batteries, price)[0]
        self._set(view, stays, stored_kwh(batteries, level_kwh, stays.floor_kwh, near.stop))

    def _set(self, view: View, stays: Stays, stored_kwh: np.ndarray) -> None:
        ready_h = np.zeros(len(view.fleet))
        ready_h[view.vehicle] = np.maximum(view.ready_h, view.now_h)
        _set_targets(self._targets, stays, stored_kwh, ready_h, self._slots.edges_h)

    def _set_aside_kwh(self, view: View, slot: int) -> tuple[float, float]:
        """What the fleet may take in this step to serve arrivals, and to use up its purchase."""
        slots, problem, planned_kwh = self._slots, self._problem, self._plan.fleet_kwh[0, slot]
        steps_left = slots.steps_per_interval - view.step % slots.steps_per_interval
        bought_kwh = (view.bid_kwh[view.interval] - view.used_kwh[-1]) / steps_left
        if problem.extra_price[slot] <= -problem.unused_price[slot] or not bought_kwh > 0:
            return -np.inf, -np.inf
        # The plan leaves some of its purchase unused where a tariff or the grid makes that cheaper.
        bought_kwh -= max(problem.bid_kwh[slot] - planned_kwh, 0) / steps_left
        bought_kwh -= self._hub_kw[view.step - slots.edges[0]] * view.step_h
        return bought_kwh, bought_kwh if steps_left == 1 else -np.inf


@compiled
def _set_targets(
    targets: _Targets,
    stays: Stays,
    stored_kwh: np.ndarray,
    ready_h: np.ndarray,
    edges_h: np.ndarray,
) -> None:
    for j in range(len(stored_kwh)):
        vehicle, last_kwh = stays.vehicle[j], stays.stored_kwh[j]
        for t in range(targets.stored_kwh.shape[1]):
            kwh = stored_kwh[j, t]
            if stays.battery_kwh[j] - kwh < _TRACE_KWH:
                kwh = stays.battery_kwh[j]
            elif abs(kwh - stays.required_kwh[j]) < _TRACE_KWH:
                kwh = max(kwh, stays.required_kwh[j])
            elif abs(kwh - last_kwh) < _TRACE_KWH:
                kwh = last_kwh
            targets.discharges[vehicle, t] = kwh < last_kwh
            targets.stored_kwh[vehicle, t] = last_kwh = kwh
            targets.until_h[vehicle, t] = max(edges_h[t], ready_h[vehicle]) + stays.hours[j, t]


@compiled
def _planned_kw(
    present: _Present, targets: _Targets, slot: int, step_end_h: float
) -> tuple[np.ndarray, np.ndarray]:
    """The even power that meets each target, or more if a deadline would be out of reach."""
    power_kw, urgent = present.charger_kw.copy(), np.zeros(len(present.vehicle), np.bool_)
    for i, vehicle in enumerate(present.vehicle):
        if not present.steered[i]:
            continue
        start_h, deadline_h = present.start_h[i], present.deadline_h[i]
        target_kwh, stored_kwh = targets.stored_kwh[vehicle, slot], present.stored_kwh[i]
        gain_kwh = target_kwh - stored_kwh if abs(target_kwh - stored_kwh) > NEGLIGIBLE_KWH else 0.0
        rate_kw = gain_kwh / max(targets.until_h[vehicle, slot] - start_h, _INSTANT_H)
        # Having been given more than its share is no reason to discharge.
        if rate_kw < 0 and not targets.discharges[vehicle, slot]:
            rate_kw = 0.0
        later_kwh = present.charger_kw[i] * present.efficiency[i] * max(deadline_h - step_end_h, 0)
        overdue_kwh = present.required_kwh[i] - stored_kwh - later_kwh
        urgent[i] = overdue_kwh > NEGLIGIBLE_KWH / 2
        if urgent[i]:
            left_h = max(min(deadline_h, step_end_h) - start_h, _SECOND_H)
            rate_kw = max(rate_kw, overdue_kwh / left_h)
        else:
            rate_kw = max(rate_kw, min(overdue_kwh, 0.0) / max(step_end_h - start_h, _SECOND_H))
        grid_kw = (
            rate_kw / present.efficiency[i] if rate_kw > 0 else rate_kw * present.efficiency[i]
        )
        power_kw[i] = min(max(grid_kw, -present.discharge_kw[i]), present.charger_kw[i])
    return power_kw, urgent


@compiled
def _hand_out(
    present: _Present,
    arrived: np.ndarray,
    for_arrivals_kwh: float,
    for_anybody_kwh: float,
    step_end_h: float,
    power_kw: np.ndarray,
) -> None:
    """Raise powers, first come first served, until the step's energy reaches each of the two."""
    hours = np.maximum(step_end_h - present.start_h, 0.0)
    room_kwh = (present.battery_kwh - present.stored_kwh) / present.efficiency
    fleet_kwh = np.minimum(power_kw * hours, room_kwh).sum()
    for anybody, most_kwh in enumerate((for_arrivals_kwh, for_anybody_kwh)):
        for i, vehicle in enumerate(present.vehicle):
            if most_kwh - fleet_kwh < _TRACE_KWH:
                break
            free_kwh = min(present.charger_kw[i] * hours[i], room_kwh[i]) - power_kw[i] * hours[i]
            if free_kwh > 0 and (anybody or arrived[vehicle]):
                added_kwh = min(free_kwh, most_kwh - fleet_kwh)
                power_kw[i] = min(power_kw[i] + added_kwh / hours[i], present.charger_kw[i])
                fleet_kwh += added_kwh


def _switchable(
    power_kw: np.ndarray, minimum_kw: np.ndarray, urgent: np.ndarray, present: _Present
) -> np.ndarray:
    """Pool the powers too small for their chargers, and give the largest of them their minimum."""
    too_small = (power_kw != 0) & (np.abs(power_kw) < minimum_kw)
    if too_small.any():
        for sign, able in (1, True), (-1, minimum_kw <= present.discharge_kw):
            small = np.flatnonzero(too_small & (sign * power_kw > 0) & able)
            small = small[np.lexsort((-sign * power_kw[small], ~urgent[small]))]
            least_kw = minimum_kw[small]
            fits = least_kw.cumsum() - least_kw / 2 <= sign * power_kw[small].sum()
            power_kw[small] = sign * least_kw * (fits | urgent[small])
    return power_kw
