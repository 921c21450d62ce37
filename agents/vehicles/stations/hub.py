"""A fast-charging hub: drivers queue for a plug, charge at once, and leave."""

from collections.abc import Generator
from typing import Any

import numpy as np
import simpy

from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.settings import GroupSettings
from feederfleet.agents.vehicles.stations.drivers import Driver
from feederfleet.agents.vehicles.stations.fast_charging import charge
from feederfleet.agents.vehicles.stations.public import PublicStation
from feederfleet.agents.vehicles.stations.settings import StationSettings
from feederfleet.agents.vehicles.stations.stop_physics import credit_charge
from feederfleet.agents.vehicles.stations.stops import visitor_stops
from feederfleet.agents.vehicles.stations.visitors import Visitors
from feederfleet.agents.vehicles.vehicle import Process

# A logged session that took nothing still holds its plug.
_LEAST_KWH = 1e-6


class Hub(PublicStation):
    def __init__(
        self,
        settings: StationSettings,
        visitors: np.ndarray,
        most_drivers: int,
        sessions: Sessions,
        group: int,
    ) -> None:
        """The visitors' power is booked as `group`'s."""
        super().__init__(settings, visitors, most_drivers, sessions)
        self._group = group
        self._plugged, self._count = np.empty(settings.plug_count, np.int64), 0
        self._plug_kw, self._now_h = settings.plug_kw, 0.0
        self._charged: dict[int, simpy.Event] = {}
        self._charging: dict[int, np.void] = {}  # the sessions of the fleet's drivers

    def is_idle(self, until_h: float) -> bool:
        return not self._count and self._env.peek() >= until_h

    def stop(self, driver: Driver, wanted_kwh: float) -> Generator[simpy.Event, Any, bool]:
        stop, peaks_kw = self._stops[self._made], _peaks_kw(self.settings)
        stop["peak_kw"] = peaks_kw[driver.number % len(peaks_kw)]
        stop["taper_soc"] = self.settings.taper_soc
        return super().stop(driver, min(wanted_kwh, self.settings.target_soc * driver.battery_kwh))

    def run(self, until_h: float, limit_kw: float) -> float:
        """Serve drivers up to this time within this power, and return the energy from the grid."""
        env, total_kwh = self._env, 0.0
        while True:
            next_h = min(env.peek(), until_h)
            if self._count and next_h > self._now_h:
                self._now_h, grid_kwh, done = charge(
                    self._stops,
                    self._plugged,
                    self._count,
                    self._now_h,
                    next_h,
                    self._plug_kw,
                    limit_kw,
                )
                total_kwh += grid_kwh
                if done >= 0:
                    self._count -= 1
                    # The event is due at the time that has only now become known.
                    env.schedule(self._charged.pop(done), delay=max(self._now_h - env.now, 0))
                    env.step()
                    continue
            self._now_h = max(self._now_h, next_h)
            if next_h == until_h:
                return total_kwh
            env.step()

    def serve(self, step: int, limit_kw: float) -> float:
        """Run a step and book it. Returns the mean power."""
        sessions, step_h, self._step = self._sessions, self._sessions.step_h, step
        visitors_kwh = total_kwh = self.run((step + 1) * step_h, limit_kw)
        totals = sessions.ledger[step]
        for index, session in list(self._charging.items()):
            stop = self._stops[index]
            battery, wear = sessions.batteries[stop["vehicle"]], sessions.wear[step]
            grid_kwh = credit_charge(session, battery, stop["stored_kwh"], totals, wear)
            sessions.group_kw[step, stop["group"]] += grid_kwh / step_h
            visitors_kwh -= grid_kwh
            if stop["end_h"] < np.inf:
                del self._charging[index]
        totals["charged_kwh"] += max(visitors_kwh, 0.0)
        sessions.group_kw[step, self._group] += max(visitors_kwh, 0.0) / step_h
        return min(total_kwh / step_h, limit_kw)  # which rounding of late times could pass

    def uncurtailed(self, until_h: float) -> np.ndarray:
        """The stops that the same arrivals would have made with the whole connection."""
        stops = self.stops[np.argsort(self.stops["arrive_h"], kind="stable")]
        stops["stored_kwh"], stops["start_h"], stops["end_h"] = stops["arrived_kwh"], np.inf, np.inf
        again = Hub(self.settings, stops, 0, self._sessions, self._group)
        again.run(until_h, self.settings.limit_kw)
        return again.stops

    def _visit(self, index: int) -> Process:
        env = self._env
        request = self._servers.request()
        if not request.triggered:
            yield from self._queue(request, env.now)
        if request.triggered:
            self._start_h[index] = env.now
            if index in self._drivers:
                self._charging[index] = self._debit_trip(index)
            self._plugged[self._count] = index
            self._count += 1
            self._charged[index] = charged = _Charged(env)
            yield charged
            self._servers.release(request)
        else:
            request.cancel()
        self._end_h[index] = env.now


class _Charged(simpy.Event):
    """A timeout whose time is not known when the wait begins."""

    _ok, _value = True, None


def hub_visitors(
    settings: StationSettings, visitors: Visitors, group: int, driven: GroupSettings
) -> np.ndarray:
    """Each leaves at the target charge, having come with its energy less. A logged session knows
    no battery, and takes its mean power throughout."""
    stops = visitor_stops(visitors.arrive_h, group)
    grid_kwh = np.maximum(visitors.energy_kwh, _LEAST_KWH)
    stops["efficiency"], gain_kwh = driven.efficiency, grid_kwh * driven.efficiency
    if visitors.stay_h is None:
        stops["capacity_kwh"] = np.maximum(driven.battery_kwh, gain_kwh / settings.target_soc)
        stops["target_kwh"] = np.maximum(settings.target_soc * stops["capacity_kwh"], gain_kwh)
        stops["peak_kw"] = np.resize(_peaks_kw(settings), len(stops))
        stops["taper_soc"] = settings.taper_soc
    else:
        stops["capacity_kwh"] = stops["target_kwh"] = gain_kwh
        stops["peak_kw"], stops["taper_soc"] = grid_kwh / np.maximum(visitors.stay_h, 1e-6), 1
    stops["arrived_kwh"] = stops["stored_kwh"] = stops["target_kwh"] - gain_kwh
    return stops


def _peaks_kw(settings: StationSettings) -> np.ndarray:
    return np.atleast_1d(settings.vehicle_kw or settings.plug_kw)
