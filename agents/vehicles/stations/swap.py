"""A swap station: a stock of batteries that strategies charge, and drivers exchange."""

from typing import cast

import numpy as np
import simpy

from feederfleet.agents.vehicles.itineraries import Visit
from feederfleet.agents.vehicles.physics import NEGLIGIBLE_KWH
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.public import PublicStation
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.agents.vehicles.stations.stop_physics import set_charge
from feederfleet.agents.vehicles.vehicle import INSTANT_H, Process


class SwapStation(PublicStation):
    """Each bay acts as a vehicle that is always plugged in, and whose trips take no time: a swap
    ends its session, and begins another with the battery that was handed in.

    Drivers get the ready battery that has been in longest. Which are ready is known as a step
    begins, so one that is handed out draws nothing in that step.
    """

    def __init__(
        self,
        settings: StationSettings,
        visitors: np.ndarray,
        most_drivers: int,
        sessions: Sessions,
        chargers: np.ndarray,
        first_visit: int,
        first_belief: int,
    ) -> None:
        """`chargers` are the bays' blank sessions. Beliefs have a row for each battery of the
        first stock, and then one for each step."""
        super().__init__(settings, visitors, most_drivers, sessions)
        self._chargers, self._first_visit, self._first_belief = chargers, first_visit, first_belief
        self.bays = chargers["battery"]
        """Each bay's row in the fleet."""
        self._ready = simpy.Store(self._env)
        self.stock: dict[int, int] = {}
        """Each bay's session, from the one that has been in longest."""
        for bay in range(len(chargers)):
            self._put_in(bay, 0.0, 0.0, 0.0, first_belief + bay)

    def run(self, step: int) -> None:
        """Make the step's swaps, before its sessions are opened."""
        env, until_h, self._step = self._env, (step + 1) * self._sessions.step_h, step
        if env.peek() >= until_h and not self._ready.get_queue:
            return
        batteries, store = self._sessions.batteries[self.bays], self._ready
        ready = (batteries["stored_kwh"] >= batteries["minimum_kwh"] - NEGLIGIBLE_KWH).tolist()
        store.items[:] = [bay for bay in self.stock if ready[bay]]  # Some may have exported since.
        if store.get_queue:
            env.run(max(step * self._sessions.step_h, env.now + INSTANT_H))
            for _ in range(min(len(store.get_queue), len(store.items))):
                store.put(store.items.pop())  # Only a put wakes one who waits.
        while env.peek() < until_h - INSTANT_H:
            env.step()

    def _visit(self, index: int) -> Process:
        env, arrive_h = self._env, self._env.now
        with self._servers.request() as lane:
            if not lane.triggered:
                yield from self._queue(lane, arrive_h)
            if lane.triggered:
                with self._ready.get() as battery:
                    if not battery.triggered:
                        yield from self._queue(battery, arrive_h)
                if battery.triggered:
                    self._start_h[index] = env.now
                    self._swap(index, cast(int, battery.value))
                    yield env.timeout(self.settings.swap_minutes / 60)
        self._end_h[index] = env.now

    def _swap(self, index: int, bay: int) -> None:
        sessions, stop, now_h = self._sessions, self._stops[index], self._env.now
        battery = sessions.batteries[self.bays[bay]]
        sessions.take_out(self.stock.pop(bay), now_h, self._step)
        set_charge(battery, battery["stored_kwh"], sessions.wear[self._step])  # ends its cycle
        stop["capacity_kwh"] = battery["capacity_kwh"]
        stop["target_kwh"] = stop["stored_kwh"] = battery["stored_kwh"]
        if driver := self._drivers.get(index):
            self._debit_trip(index)
            used_kwh, wear = 0.0, sessions.wear[self._step]
            set_charge(battery, driver.battery["stored_kwh"], wear)
            set_charge(driver.battery, stop["stored_kwh"], wear)
        else:  # A visitor has used its energy since it last got such a battery.
            used_kwh = float(stop["trip_kwh"])
            stop["arrived_kwh"] = max(stop["stored_kwh"] - used_kwh, 0.0)
        belief = self._first_belief + len(self._chargers) + self._step
        self._put_in(bay, now_h, self.settings.swap_minutes / 60, used_kwh, belief)

    def _put_in(self, bay: int, at_h: float, delay_h: float, used_kwh: float, belief: int) -> None:
        sessions = self._sessions
        # Rounding must not move it into the step before.
        at_h = max(at_h, self._step * sessions.step_h + INSTANT_H)
        number = self._first_visit + len(sessions.made)
        visit = Visit(number, at_h, np.inf, delay_h, used_kwh, True, None)
        self.stock[bay] = sessions.plug_in(self._chargers[bay], visit)
        sessions.records["belief"][self.stock[bay]] = belief
