"""What hubs and swap stations share: visitors, a queue with patience, and the fleet's stops."""

from collections.abc import Generator
from typing import Any

import numpy as np
import simpy

from feederfleet.agents.vehicles.records import SESSION
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.drivers import Driver
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.agents.vehicles.stations.stop_physics import debit_trip
from feederfleet.agents.vehicles.stations.stops import Station
from feederfleet.agents.vehicles.vehicle import INSTANT_H, Process


class PublicStation(Station):
    """It has a SimPy environment of its own, which is run a step at a time, once what the station
    may do in that step is known."""

    def __init__(
        self, settings: StationSettings, visitors: np.ndarray, most_drivers: int, sessions: Sessions
    ) -> None:
        super().__init__(settings, visitors, most_drivers)
        self._env = simpy.Environment()
        self._sessions, self._step = sessions, 0
        servers = settings.lanes if settings.kind == "swap" else settings.plug_count
        self._servers = simpy.Resource(self._env, servers)
        # With no patience, a driver still takes a plug that is freed at that very time.
        self._patience_h = max(settings.patience_h, INSTANT_H)
        self._drivers: dict[int, Driver] = {}
        self._env.process(self._arrivals(visitors["arrive_h"].tolist()))

    def stop(self, driver: Driver, wanted_kwh: float) -> Generator[simpy.Event, Any, bool]:
        index = self._enter(driver.number, driver.group, driver.now_h)
        stop, battery = self._stops[index], driver.battery
        stop["capacity_kwh"], stop["efficiency"] = battery["capacity_kwh"], battery["efficiency"]
        stop["arrived_kwh"] = stop["stored_kwh"] = max(driver.charge_kwh, 0.0)
        stop["target_kwh"] = min(wanted_kwh, battery["capacity_kwh"])
        self._drivers[index], left = driver, driver.env.event()
        self._env.process(self._call(index, driver.now_h, left))
        yield left
        del self._drivers[index]
        driver.now_h = float(stop["end_h"])
        return bool(stop["start_h"] < np.inf)

    def _visit(self, index: int) -> Process:
        """From joining the queue to leaving."""
        raise NotImplementedError

    def _arrivals(self, times_h: list[float]) -> Process:
        env = self._env
        for index, time_h in enumerate(times_h):
            yield simpy.Timeout(env, max(time_h - env.now, 0))
            simpy.Process(env, self._visit(index))

    def _call(self, index: int, time_h: float, left: simpy.Event) -> Process:
        yield self._env.timeout(max(time_h - self._env.now, 0))
        yield from self._visit(index)
        left.succeed()

    def _queue(self, request: simpy.Event, since_h: float) -> Process:
        """Wait for a request, as long as patience lasts."""
        left_h = max(since_h + self._patience_h - self._env.now, 0)
        yield request if left_h == np.inf else request | self._env.timeout(left_h)

    def _debit_trip(self, index: int) -> np.void:
        """Take a fleet driver's trip from the battery. Returns a session to charge it by."""
        stop, driver, session = self._stops[index], self._drivers[index], np.zeros(1, SESSION)[0]
        session["trip_kwh"], driver.driven_kwh = driver.driven_kwh, 0.0
        sessions, step = self._sessions, self._step
        debit_trip(session, driver.battery, sessions.ledger[step], sessions.wear[step])
        stop["trip_kwh"], stop["elsewhere_kwh"] = session["trip_kwh"], session["elsewhere_kwh"]
        # Uncontrolled charging would have had at least what the stop gives.
        uncontrolled_kwh = driver.battery["uncontrolled_kwh"] - session["trip_kwh"]
        driver.battery["uncontrolled_kwh"] = max(uncontrolled_kwh, stop["target_kwh"])
        return session
