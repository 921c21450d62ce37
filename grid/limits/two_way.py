"""Limits and curtailment for a fleet that also exports. Power is positive from the grid."""

import numpy as np

from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.solution import Flow
from feederfleet.grid.limits.curtailment import Attempts, Curtailer, LinearLimits, Requests

MOST_ROUNDS = 4
# A round that grants less than this share of what is still asked is the last.
LEAST_PROGRESS = 0.02


class TwoWayLimits:
    """The rows for charging, and then those for export, whose coefficients are negative."""

    def __init__(self, charging: LinearLimits, export_kw: np.ndarray) -> None:
        self.charging = charging
        self.export = LinearLimits(
            charging.grid, charging.settings, charging.sites, export_kw, -1, charging.extremes
        )
        self.coefficients = np.vstack([charging.coefficients, 0 - self.export.coefficients])
        self.names = (*charging.names, *(f"{name} (export)" for name in self.export.names))

    def headroom_kw(self, base: Demand, base_flow: Flow) -> np.ndarray:
        return np.hstack([way.headroom_kw(base, base_flow) for way in (self.charging, self.export)])

    def curtailer(self, base: Demand, base_flow: Flow) -> "TwoWayCurtailer":
        return TwoWayCurtailer(self, base, base_flow)


class TwoWayCurtailer:
    def __init__(self, limits: TwoWayLimits, base: Demand, base_flow: Flow) -> None:
        self._limits, self._base = limits, base
        self._charging = limits.charging.curtailer(base, base_flow)
        self.allows, self.steps_allowed = self._charging.allows, self._charging.steps_allowed
        export_kw = limits.export.headroom_kw(base, base_flow)
        self.headroom_kw = np.hstack([self._charging.headroom_kw, export_kw])

    def attempts(self, step: int, requests: Requests) -> Attempts:
        """As `Curtailer.attempts`. With any export it solves its own flows, and yields none."""
        if (requests.asked_kw >= 0).all():
            return (yield from self._charging.attempts(step, requests))
        return self.curtail(step, requests)

    def curtail(self, step: int, requests: Requests) -> np.ndarray:
        """As `Curtailer.curtail`, for signed powers. Only charging has floors.

        Cutting one direction can break a limit that it relieved for the other. So power is only
        ever added, from the floors up: export and charging in turn, each on top of all so far.
        """
        site, asked_kw, floor_kw, minimum_kw = requests
        if (asked_kw >= 0).all():
            return self._charging.curtail(step, requests)
        limits, base = self._limits, self._base[step : step + 1]
        grid, sites = limits.charging.grid, limits.charging.sites

        def by_site(power_kw: np.ndarray) -> np.ndarray:
            return np.bincount(site, power_kw, len(sites.bus))

        granted_kw = floor_kw
        held = self.allows(step, by_site(granted_kw))
        for _ in range(MOST_ROUNDS):
            open_kw = np.abs(asked_kw - granted_kw).sum()
            for way in (limits.export, limits.charging):
                rest_kw = np.maximum(way.direction * (asked_kw - granted_kw), 0)
                if rest_kw.max() < 1e-9:
                    continue
                beside_kw = by_site(granted_kw)
                on_top = Curtailer(way, base, grid.state(base, sites, beside_kw[None]), beside_kw)
                least_kw = np.minimum(minimum_kw - np.abs(granted_kw), rest_kw)
                more_kw = on_top.curtail(0, Requests(site, rest_kw, 0 * rest_kw, least_kw))
                tried_kw = granted_kw + way.direction * more_kw
                # Each turn may add a trifle to a broken limit, and together they must not.
                holds = self.allows(step, by_site(tried_kw))
                if holds or not held:
                    granted_kw, held = tried_kw, holds
            if np.abs(asked_kw - granted_kw).sum() >= (1 - LEAST_PROGRESS) * open_kw:
                break
        return granted_kw
