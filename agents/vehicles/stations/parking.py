"""Workplaces and depots: parked vehicles share the plugs, and strategies steer their sessions."""

from bisect import bisect_left, insort
from operator import attrgetter

import numpy as np
import simpy

from feederfleet.agents.vehicles.itineraries import Visit
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.drivers import Driver
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.agents.vehicles.stations.stops import STOP, Station
from feederfleet.agents.vehicles.vehicle import Process

_BELOW_MINIMUM, _TOPPING_UP = range(2)


class _Queue(list):
    """SimPy's own sorts the whole queue at each arrival."""

    def append(self, request: simpy.Event) -> None:
        insort(self, request, key=attrgetter("key"))


class _Plugs(simpy.PriorityResource):
    PutQueue = _Queue  # type: ignore[assignment]


class CarPark(Station):
    """Those below their minimum charge queue ahead of the rest."""

    def __init__(
        self,
        settings: StationSettings,
        most_drivers: int,
        env: simpy.Environment,
        sessions: Sessions,
        chargers: dict[int, np.void],
    ) -> None:
        """`chargers` has a blank session for each vehicle that uses it."""
        super().__init__(settings, np.zeros(0, STOP), most_drivers)
        self._plugs = _Plugs(env, settings.plug_count)
        self._sessions, self._chargers = sessions, chargers
        self._plugged: dict[int, Driver] = {}  # by session
        self.waiting: dict[int, Driver] = {}
        """By the number of their visit."""

    def serve(self, driver: Driver, visit: Visit) -> Process:
        if not driver.wants_to_charge(visit):
            return
        sessions, index = self._sessions, self._enter(driver.number, driver.group, driver.now_h)
        stop = self._stops[index]
        with self._plugs.request(_BELOW_MINIMUM if driver.is_short else _TOPPING_UP) as plug:
            if not plug.triggered:
                self.waiting[visit.number], patience_h = driver, self.settings.patience_h
                yield from driver.queue(plug, min(visit.leave_h, driver.now_h + patience_h))
                del self.waiting[visit.number]
            if plug.triggered and (driver.now_h < visit.leave_h or driver.now_h == visit.arrive_h):
                session = sessions.plug_in(self._chargers[driver.number], driver.arriving(visit))
                stop["start_h"], stop["session"] = driver.now_h, session
                self._plugged[session] = driver
                yield from driver.stay(session, until_h=visit.leave_h)
                sessions.unplug(session, driver.now_h)
                del self._plugged[session]
            else:
                stop["short"] = driver.is_short
        stop["end_h"] = driver.now_h

    def give_way(self, step: int) -> None:
        """As a step begins, the fullest unplug for those who wait: a full one for anybody, and one
        that has its minimum for somebody who hasn't."""
        if not self._plugs.queue:
            return
        sessions, plugged = self._sessions, np.array(list(self._plugged), np.int64)
        records = sessions.records[plugged]
        batteries, stored_kwh = sessions.batteries[records["battery"]], records["stored_kwh"]
        soc = stored_kwh / batteries["capacity_kwh"]
        enough = np.flatnonzero(stored_kwh >= batteries["minimum_kwh"] - NEGLIGIBLE_KWH)
        enough = enough[records["plug_in_h"][enough] < step * sessions.step_h]
        fullest = enough[np.argsort(-soc[enough], kind="stable")]
        full = min(int((soc[fullest] >= 1 - 1e-6).sum()), len(self._plugs.queue))
        short = bisect_left(self._plugs.queue, _TOPPING_UP, key=attrgetter("priority"))
        for session in plugged[fullest[: max(full, short)]].tolist():
            sessions.unplug(session, step * sessions.step_h, step)
            self._plugged[session].send_away(session, step * sessions.step_h)
