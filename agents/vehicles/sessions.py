"""Charging sessions: who is plugged in where, as arrays that advance a step at a time."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from feederfleet.agents.vehicles import physics
from feederfleet.agents.vehicles.itineraries import Visit, Visits
from feederfleet.agents.vehicles.records import LEDGER, SESSION, Active, Records
from feederfleet.agents.vehicles.timetable import Stretch, run_stretch
from feederfleet.agents.vehicles.wear import wear_records

_NEVER = np.iinfo(np.int32).max


class Sessions:
    """A step is settled for every session that touches it: `open_step`, `request`, `deliver`.

    Each draws power only for the part of the step in which it is plugged in.
    """

    def __init__(
        self,
        batteries: np.ndarray,
        most: int,
        steps: int,
        groups: int,
        step_h: float,
        meters: int = 1,
    ) -> None:
        """`most` is the number of sessions that there can be."""
        self.batteries, self.step_h = batteries, step_h
        self.ledger, self.group_kw = np.zeros(steps, LEDGER), np.zeros((steps, groups))
        self.meter_kw, self.wear = np.zeros((steps, meters)), wear_records(batteries, steps, groups)
        self.records = np.zeros(most, SESSION)
        self._last_step = np.full(most, _NEVER, np.int32)
        full = np.zeros(most, bool)
        self.arrays = Records(
            self.records,
            batteries,
            full,
            self._last_step,
            self.ledger,
            self.group_kw,
            self.meter_kw,
            self.wear,
            step_h,
        )
        self.active = Active(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most))
        self._made = self._touching = self._vehicles = 0
        self.first_booked = np.zeros(steps + 1, np.int64)  # at each step, in order of arrival
        self._announced: dict[int, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        """The number of vehicles that are plugged in."""
        return self._vehicles

    @property
    def present(self) -> np.ndarray:
        """Each plugged-in vehicle's first session in the step, in order of arrival."""
        return self.active.session[: self._vehicles]

    @property
    def present_vehicle(self) -> np.ndarray:
        return self.active.vehicle[: self._vehicles]

    @property
    def present_charger_kw(self) -> np.ndarray:
        return self.active.charger_kw[: self._vehicles]

    @property
    def touching(self) -> np.ndarray:
        """Those present, and then the later sessions of vehicles that return within the step."""
        return self.active.session[: self._touching]

    @property
    def made(self) -> np.ndarray:
        """The records of all sessions so far."""
        return self.records[: self._made]

    def first_step(self, plug_in_h: np.ndarray) -> np.ndarray:
        return np.maximum(np.floor(plug_in_h / self.step_h), 0).astype(np.int64)

    def ended(self, sessions: np.ndarray, step: int) -> np.ndarray:
        """Whether each had ended before this step."""
        return self._last_step[sessions] < step

    # Coming and going

    def plug_in(self, charger: np.void, visit: Visit) -> int:
        """Begin a session from a blank one that names the vehicle and its charger."""
        index = self._made
        self._made += 1
        self.records[index] = charger
        _begin(self.records[index], visit)
        step = max(math.floor(visit.arrive_h / self.step_h), 0)
        self._announced[step].append(index)
        return index

    def unplug(self, index: int, at_h: float, earliest_step: int = 0) -> None:
        """End a session, unless it has ended before."""
        session = self.records[index]
        if at_h < session["plug_out_h"]:
            session["plug_out_h"] = at_h
            # Leaving at the very end of a step is leaving in that step.
            self._last_step[index] = max(math.ceil(at_h / self.step_h) - 1, earliest_step)

    def take_out(self, index: int, at_h: float, step: int) -> None:
        """End a session before its last step is opened, so that its battery can begin another at
        once. It draws nothing more, and is no driver's departure."""
        session, row = self.records[index], int(np.flatnonzero(self.touching == index)[0])
        battery = self.batteries[session["battery"]]
        session["plug_out_h"], self._last_step[index], battery["session"] = at_h, step, -1
        self.ledger[step]["uncharged_kwh"] += battery["capacity_kwh"] - session["stored_kwh"]
        self._touching = self._vehicles = self._touching - 1
        for column in self.active:
            column[row : self._touching] = column[row + 1 : self._touching + 1]

    def book(self, chargers: np.ndarray, visits: Visits) -> None:
        """All the sessions of vehicles that keep to a timetable, by the blank one of each vehicle.

        This is `plug_in` and `unplug` for every visit, with no process to wake.
        """
        visits = visits[np.argsort(visits.arrive_h, kind="stable")]
        made = slice(self._made, self._made + len(visits))
        self._made = made.stop
        _begin(chargers.take(visits.vehicle, out=self.records[made], mode="clip"), visits)
        self.records["plug_out_h"][made] = visits.leave_h
        self._last_step[made] = np.ceil(visits.leave_h / self.step_h) - 1
        steps = np.arange(len(self.first_booked))
        self.first_booked = made.start + self.first_step(visits.arrive_h).searchsorted(steps)

    # A step

    def open_step(self, step: int) -> None:
        """Take in the step's arrivals."""
        arrivals = np.arange(self.first_booked[step], self.first_booked[step + 1])
        if step in self._announced:
            both = np.append(arrivals, self._announced.pop(step))
            arrivals = both[
                np.lexsort((self.records["visit"][both], self.records["plug_in_h"][both]))
            ]
        if len(arrivals):
            count = self._touching
            self._vehicles = physics.admit(self.arrays, self.active, count, arrivals, step)
            self._touching += len(arrivals)

    def request(self, step: int, power_kw: np.ndarray, site_kw: np.ndarray) -> np.ndarray | None:
        """The mean power of each session in `touching`, with each vehicle's charger set to
        `power_kw`; also summed into `site_kw`. None if a power is beyond its charger."""
        if self._touching > self._vehicles:
            power_kw = np.concatenate([power_kw, np.empty(self._touching - self._vehicles)])
            physics.keep_settings(self.arrays, self.active, self._vehicles, power_kw)
        asked_kw = np.zeros(self._touching)
        valid = physics.request(self.arrays, self.active, step, power_kw, asked_kw, site_kw)
        return asked_kw if valid else None

    def deliver(
        self, step: int, asked_kw: np.ndarray, granted_kw: np.ndarray, site_kw: np.ndarray
    ) -> float:
        """Move the energy, sum the power by site, and let leavers go. Returns the net kWh."""
        staying, net_kwh = physics.deliver(
            self.arrays, self.active, self._vehicles, step, asked_kw, granted_kw, site_kw
        )
        self._touching = self._vehicles = staying
        return net_kwh

    def run(self, stretch: Stretch) -> None:
        """Settle many steps, none of them opened, in which only booked sessions begin."""
        count = run_stretch(self.arrays, self.active, self._touching, self.first_booked, stretch)
        self._touching = self._vehicles = count

    def checkpoint(self, steps: slice) -> Callable[[], None]:
        """A function that undoes whatever `run` does in these steps."""
        count, arrays = self._touching, self.arrays
        touched = np.append(self.touching, np.arange(*self.first_booked[[steps.start, steps.stop]]))
        parts: list[tuple[np.ndarray, np.ndarray | slice]] = [
            *((array, touched) for array in (self.records, arrays.full)),
            *((array, steps) for array in (self.ledger, self.group_kw, self.meter_kw, self.wear)),
            *((array, slice(count)) for array in self.active),
            (self.batteries, slice(None)),
        ]
        # As raw bytes, since NumPy copies records field by field.
        raw = [(array.view(f"V{array.itemsize}"), at) for array, at in parts]
        kept = [array[at].copy() for array, at in raw]

        def undo() -> None:
            self._touching = self._vehicles = count
            for (array, at), values in zip(raw, kept, strict=True):
                array[at] = values

        return undo

    def by_vehicle(self, power_kw: np.ndarray) -> np.ndarray:
        """The powers of the sessions in `touching`, summed for each vehicle in `present`."""
        if self._touching == self._vehicles:
            return power_kw
        first_kw, later_kw = np.split(power_kw, [self._vehicles])
        return first_kw + np.bincount(self._returning_rows(), later_kw, self._vehicles)

    def _returning_rows(self) -> np.ndarray:
        """For each later session in `touching`, its vehicle's row in `present`."""
        row = np.empty(len(self.batteries), np.int64)
        row[self.present_vehicle] = np.arange(self._vehicles)
        return row[self.active.vehicle[self._vehicles : self._touching]]


def _begin(session: Any, visit: Visit | Visits) -> None:
    """Fill in one blank session, or many."""
    session["visit"] = session["belief"] = visit.number
    session["trip_kwh"] = visit.trip_kwh
    session["plug_in_h"], session["plug_out_h"] = visit.arrive_h, np.inf
    session["ready_h"] = session["start_h"] = visit.arrive_h + visit.delay_h
    session["restart_delay_h"] *= visit.delay_h
