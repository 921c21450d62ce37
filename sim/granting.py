"""From the power that sessions ask for to what they get: stations' connections, caps, and then
the grid's limits. Hubs take theirs first."""

from functools import cache, partial

import numpy as np

from feederfleet.agents.strategies.trip_forecasts import TripForecasts
from feederfleet.agents.strategies.urgency import Queue, by_urgency
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.grid.limits.curtailment import Requests
from feederfleet.sim.caps import Cap, share_out
from feederfleet.sim.feeder import Feeder
from feederfleet.sim.hubs import Hubs


class Granting:
    def __init__(
        self,
        sessions: Sessions,
        trips: TripForecasts,
        vehicles: np.ndarray,
        feeder: Feeder,
        hubs: Hubs,
        curtailed: bool,
    ) -> None:
        self._sessions, self._trips, self._vehicles = sessions, trips, vehicles
        self._feeder, self._hubs, self.curtailed = feeder, hubs, curtailed
        self.caps: list[Cap] = []
        self.last_curtailed = -1
        """The latest step that the grid's limits acted in."""

    def grant(self, step: int, asked_kw: np.ndarray, site_kw: np.ndarray) -> np.ndarray:
        """`site_kw` is the sum of `asked_kw` by site."""
        hubs = self._hubs
        if self._feeder.connections:
            asked_kw = self._within_connections(step, asked_kw, len(site_kw))
            site_kw = self._by_site(asked_kw, len(site_kw))
        if hubs.numbers:
            hubs.serve(
                step, self.caps, cache(partial(self._unyielding_kw, step, asked_kw, site_kw))
            )
        if self.caps:
            for cap in self.caps:
                asked_kw = self._within_cap(step, asked_kw, cap, 1, hubs.left_of(cap))
                asked_kw = self._within_cap(step, asked_kw, cap, -1, cap.export_kw)
            site_kw = self._by_site(asked_kw, len(site_kw))
        if not self.curtailed:
            return asked_kw
        if hubs.numbers:
            site_kw[hubs.site] = hubs.power_kw
        curtailer, at = self._feeder.curtailer(step)
        if curtailer.allows(at, site_kw):
            return asked_kw
        self.last_curtailed = step
        (rows, *columns), granted_kw = self._queue(step, asked_kw), np.zeros(len(asked_kw))
        if hubs.numbers:  # Their power is a floor.
            columns = [*map(np.append, (hubs.site, *[hubs.power_kw] * 3), columns)]
        granted_kw[rows] = curtailer.curtail(at, Requests(*columns))[len(hubs.numbers) :]
        return granted_kw

    def _within_cap(
        self, step: int, asked_kw: np.ndarray, cap: Cap, direction: int, limit_kw: float
    ) -> np.ndarray:
        """`direction` is 1 for a limit on what is drawn, and -1 for one on export."""
        wanted_kw = direction * asked_kw
        covered = cap.sites[self._site] & (wanted_kw > 0)
        if wanted_kw @ covered <= limit_kw:
            return asked_kw
        if not limit_kw:
            return np.where(covered, 0.0, asked_kw)
        queue = self._queue(step, asked_kw, direction)
        return direction * share_out(limit_kw, queue, cap.sites[queue.site], wanted_kw)

    def _within_connections(self, step: int, asked_kw: np.ndarray, sites: int) -> np.ndarray:
        """The most urgent draw first, and exports are scaled down together."""
        limit_kw = np.full(sites, np.inf)
        limit_kw[list(self._feeder.connections)] = list(self._feeder.connections.values())
        if len(over := np.flatnonzero(self._by_site(asked_kw.clip(0), sites) > limit_kw)):
            queue = self._queue(step, asked_kw, 1)
            for site in over:
                asked_kw = share_out(limit_kw[site], queue, queue.site == site, asked_kw)
        excess = np.maximum(self._by_site(-asked_kw.clip(max=0), sites) / limit_kw, 1)
        return np.where(asked_kw < 0, asked_kw / excess[self._site], asked_kw)

    def _unyielding_kw(self, step: int, asked_kw: np.ndarray, site_kw: np.ndarray) -> np.ndarray:
        if not self.curtailed:
            return site_kw
        queue = self._queue(step, asked_kw)
        return np.bincount(queue.site, queue.floor_kw, len(site_kw)).astype(float)

    @property
    def _site(self) -> np.ndarray:
        return self._sessions.records["site"][self._sessions.touching]

    def _by_site(self, power_kw: np.ndarray, sites: int) -> np.ndarray:
        return np.bincount(self._site, power_kw, sites).astype(float)

    def _queue(self, step: int, asked_kw: np.ndarray, direction: int = 0) -> Queue:
        """Of all that ask, or with a `direction` of those that ask to charge, or to export."""
        if direction:
            asked_kw = np.where(direction * asked_kw > 0, asked_kw, 0.0)
        sessions, deadlines = self._sessions, None if direction < 0 else self._trips.deadlines
        touching, vehicles = sessions.touching, self._vehicles
        return by_urgency(sessions.arrays, touching, step, asked_kw, deadlines, vehicles)
