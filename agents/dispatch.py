"""Following a plan between re-plans, step by step."""

import numpy as np

from feederfleet.agents.garage import NEGLIGIBLE_KWH
from feederfleet.agents.needs import Needs
from feederfleet.agents.planning.problem import Plan
from feederfleet.agents.view import View

_INSTANT_H = 1e-9


class Dispatch:
    """Turns a plan's energy for each market interval into powers, and fits in new arrivals."""

    def __init__(self, view: View, needs: Needs, plan: Plan) -> None:
        """`needs` and the plan's first jobs are the view's vehicles, in its order."""
        self._first_interval = view.interval
        self._fleet_kwh = plan.fleet_kwh[0]
        vehicle = view.vehicle
        self._row = np.zeros(len(view.fleet), int)
        self._row[vehicle] = 1 + np.arange(len(vehicle))
        # Row 0 stands for every stay that the plan doesn't know.
        self._stay = np.append(-1, view.stay)
        self._end_h = np.append(np.inf, needs.end_h)
        room_kwh = view.room_kwh[:, None] - plan.first_kwh[: len(vehicle)].cumsum(axis=1)
        self._room_left_kwh = np.vstack([np.full(room_kwh.shape[1], np.inf), room_kwh])

    def power_kw(self, view: View) -> np.ndarray:
        slot = view.interval - self._first_interval
        slot_end_h = (view.interval + 1) * view.interval_h
        step_end_h = view.now_h + view.step_h
        vehicle, room_kwh, charger_kw = view.vehicle, view.room_kwh, view.charger_kw
        row = self._row[vehicle]
        row *= self._stay[row] == view.stay
        start_h = np.maximum(view.ready_h, view.now_h)

        due_kwh = np.maximum(room_kwh - self._room_left_kwh[row, slot], 0)
        due_kwh *= due_kwh > NEGLIGIBLE_KWH
        left_h = np.minimum(self._end_h[row], slot_end_h) - start_h
        power_kw = np.maximum(due_kwh / np.maximum(left_h, _INSTANT_H), urgent_kw(view))
        power_kw = np.where(view.steered, np.minimum(power_kw, charger_kw), charger_kw)

        # What the plan set aside for arrivals goes to those who came. In the interval's last
        # step anybody may take what is left of it, so that energy already bought isn't lost.
        step_h = np.maximum(step_end_h - start_h, 0)
        taken_kwh = np.minimum(power_kw * step_h, room_kwh)
        free_kwh = np.minimum(charger_kw * step_h, room_kwh) - taken_kwh
        committed_kwh = view.used_kwh[-1] + np.maximum(due_kwh, taken_kwh).sum()
        added_kwh = _share(self._fleet_kwh[slot] - committed_kwh, free_kwh * (row == 0))
        if step_end_h > slot_end_h - _INSTANT_H:
            bought_kwh = np.fmin(view.bid_kwh[view.interval], self._fleet_kwh[slot])
            spare_kwh = bought_kwh - view.used_kwh[-1] - taken_kwh.sum() - added_kwh.sum()
            added_kwh += _share(spare_kwh, free_kwh - added_kwh)
        power_kw += added_kwh / np.maximum(step_h, _INSTANT_H)
        return (power_kw > 0) * power_kw.clip(view.fleet["minimum_kw"][vehicle], charger_kw)


def urgent_kw(view: View) -> np.ndarray:
    """The least power in this step with which each vehicle can still meet its deadline."""
    charger_kw, step_end_h = view.charger_kw, view.now_h + view.step_h
    later_h = view.deadline_h - step_end_h
    overdue_kwh = view.needed_kwh - charger_kw * np.maximum(later_h, 0)
    step_h = np.maximum(step_end_h - np.maximum(view.ready_h, view.now_h), _INSTANT_H)
    # With its deadline in this step, a vehicle may leave at any moment.
    power_kw = np.where(later_h < -_INSTANT_H, charger_kw, overdue_kwh / step_h)
    return np.minimum(power_kw, charger_kw) * (overdue_kwh > NEGLIGIBLE_KWH / 2)


def _share(spare_kwh: float, free_kwh: np.ndarray) -> np.ndarray:
    """Hand out spare energy, as far as it goes, to those who came first."""
    spare_kwh *= spare_kwh > NEGLIGIBLE_KWH
    return (spare_kwh - (free_kwh.cumsum() - free_kwh)).clip(0, np.maximum(free_kwh, 0))
