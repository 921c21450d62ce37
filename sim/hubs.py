"""What each hub may draw in a step: its connection, less caps and, if flexible, curtailment."""

from collections.abc import Callable

import numpy as np

from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.operation import Stations
from feederfleet.grid.limits.curtailment import Requests
from feederfleet.sim.caps import Cap
from feederfleet.sim.feeder import Feeder


class Hubs:
    """Hubs are served before anything that is steered: firm ones first, then in their order."""

    def __init__(self, stations: Stations, sessions: Sessions, feeder: Feeder) -> None:
        self._sessions, self._feeder, self._hubs = sessions, feeder, stations.hubs
        self.numbers = sorted(self._hubs, key=lambda n: self._hubs[n].settings.flexible)
        self.site = stations.layout.first_site + np.array(self.numbers, np.int64)
        self.power_kw = np.zeros(len(self.site))
        """In the latest step."""
        self.limit_kw = {
            number: np.full(len(sessions.ledger), hub.settings.limit_kw)
            for number, hub in self._hubs.items()
        }

    def serve(self, step: int, caps: list[Cap], unyielding_kw: Callable[[], np.ndarray]) -> None:
        """`unyielding_kw` gives, by site, the fleet's power that won't give way to a hub."""
        sessions, until_h = self._sessions, (step + 1) * self._sessions.step_h
        self.power_kw[:] = 0
        for row, number in enumerate(self.numbers):
            hub = self._hubs[number]
            if hub.is_idle(until_h):
                continue
            limit_kw = hub.settings.limit_kw
            for cap in caps:
                if cap.sites[self.site[row]]:
                    limit_kw = min(limit_kw, self.left_of(cap))
            if hub.settings.flexible and limit_kw > 0:
                limit_kw = self._room_kw(step, self.site[row], limit_kw, unyielding_kw())
            self.limit_kw[number][step] = limit_kw
            self.power_kw[row] = sessions.meter_kw[step, number + 1] = hub.serve(step, limit_kw)

    def left_of(self, cap: Cap) -> float:
        return max(cap.fleet_kw - float(self.power_kw @ cap.sites[self.site]), 0.0)

    def _room_kw(self, step: int, site: int, wanted_kw: float, others_kw: np.ndarray) -> float:
        curtailer, at = self._feeder.curtailer(step)
        asked_kw = others_kw.clip(0)
        asked_kw[self.site] = self.power_kw
        floor_kw, asked_kw[site] = asked_kw.copy(), wanted_kw
        if curtailer.allows(at, asked_kw):
            return wanted_kw
        sites, no_minimum = np.arange(len(asked_kw)), np.zeros(len(asked_kw))
        return float(curtailer.curtail(at, Requests(sites, asked_kw, floor_kw, no_minimum))[site])
