"""What managed charging may draw: linear limits to plan with, and AC power flow to check by."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from feederfleet.grid.demand import Demand, extreme_demand
from feederfleet.grid.flow.kernels import State, kernel
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.limits.balancing import balanced
from feederfleet.grid.limits.linear import linearise
from feederfleet.grid.limits.strain import Bounds, limits_hold, steps_that_hold
from feederfleet.grid.limits.violations import bus_limits
from feederfleet.grid.settings import GridSettings

ATTEMPTS = 10
# Each new attempt aims this far short of the limit that the last one broke.
AIM = 0.998
WELL_USED = 0.95

Attempts = Generator[np.ndarray, tuple[State, int], np.ndarray]
"""Yields power by site, is sent a state and the row that has its flow, and returns the grants."""


class Columns(NamedTuple):
    """The coefficients in compressed columns, a column a site."""

    starts: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    row_zone: np.ndarray
    site_zone: np.ndarray


class Room(NamedTuple):
    full_kw: np.ndarray  # (rows,) the headroom without its safety factor
    reach: np.ndarray  # (zones,) the part of that which may be used
    budget_kw: np.ndarray  # (zones,) a cap on all power above the floors


class Requests(NamedTuple):
    """An entry a charger, most urgent first."""

    site: np.ndarray
    asked_kw: np.ndarray
    floor_kw: np.ndarray  # at most what is asked
    minimum_kw: np.ndarray


class LinearLimits:
    """The limits `coefficients @ site_kw <= headroom_kw`, a little on the safe side.

    With a `direction` of -1, every power here and in the curtailer is one that is exported.
    """

    def __init__(
        self,
        grid: Grid,
        settings: GridSettings,
        sites: Sites,
        max_kw: np.ndarray,
        direction: int = 1,
        extremes: Demand | None = None,
    ) -> None:
        self.extremes = extremes or extreme_demand(grid.network, settings)
        self.grid, self.settings, self.sites, self.direction = grid, settings, sites, direction
        # A limit on the range of a voltage is kept by counting from where it is without load.
        band = bus_limits(grid, settings).after(1.0, grid.no_load_pu)
        self.bounds = Bounds(
            band.low_pu,
            band.high_pu,
            band.unbalance_percent,
            grid.network.limit_percent,
            *grid.zones,
        )
        self.rows = linearise(grid, self.extremes, band, sites, max_kw, direction)
        self.coefficients, self.names = self.rows.coefficients, self.rows.names
        matrix, site_zone = sparse.csc_array(self.coefficients), self.bounds.bus_zone[sites.bus]
        self.columns = Columns(
            matrix.indptr, matrix.indices, matrix.data, self.rows.zone, site_zone
        )
        self.zones = int(np.concatenate(grid.zones).max()) + 1
        self.whole_room = np.repeat([[1.0], [np.inf]], self.zones, axis=1)  # reach and budget

    def headroom_kw(self, base: Demand, base_flow: Flow) -> np.ndarray:
        """What the base load leaves of each row, (steps, rows)."""
        return self.rows.headroom_kw(base_flow.state)

    def curtailer(self, base: Demand, base_flow: Flow) -> "Curtailer":
        return Curtailer(self, base, base_flow.state)


class Curtailer:
    """Holds charging within the limits, over a stretch of steps whose base load is known."""

    def __init__(
        self,
        limits: LinearLimits,
        base: Demand,
        base_state: State,
        beside_kw: np.ndarray | None = None,
    ) -> None:
        """`beside_kw` is power that the sites draw already, and is part of `base_state`. Limits
        on export need it."""
        self._limits, self._base, self._base_state = limits, base, base_state
        self._beside_kw = beside_kw
        self.headroom_kw = limits.rows.headroom_kw(base_state)

    def allows(self, step: int, site_kw: np.ndarray) -> bool:
        """Whether, by AC power flow, this charging causes and worsens no violation."""
        return not np.count_nonzero(site_kw) or self._holds(step, self._solve(step, site_kw))

    def steps_allowed(self, first: int, site_kw: np.ndarray) -> int:
        """For how many of these consecutive steps `allows` holds, by one batch of power flows."""
        limits, steps = self._limits, slice(first, first + len(site_kw))
        state = limits.grid.state(self._base[steps], limits.sites, site_kw)
        strain = np.empty(limits.zones)
        return steps_that_hold(
            state, self._base_state, first, limits.bounds, site_kw.any(axis=1), strain
        )

    def curtail(self, step: int, requests: Requests) -> np.ndarray:
        """Grant chargers what they ask, most urgent first, as far as the limits go.

        Floors are granted whatever the limits. Any other power below
        its minimum becomes 0. The result passes `allows` unless the floors alone don't.
        """
        attempts = self.attempts(step, requests)
        try:
            site_kw = next(attempts)
            while True:
                site_kw = attempts.send((self._solve(step, site_kw), 0))
        except StopIteration as done:
            return done.value

    def attempts(self, step: int, requests: Requests) -> Attempts:
        """`curtail`, for a caller that solves the flows of many curtailers in one batch."""
        limits, site, floor_kw = self._limits, requests.site, requests.floor_kw
        # Start from the rows without their safety factor, and scale them by what the AC flow shows.
        full_kw = self.headroom_kw[step] / limits.rows.safety_factor
        room = Room(full_kw, *limits.whole_room.copy())
        before, before_step = self._base_state, step
        best_kw, strain = floor_kw, np.empty(limits.zones)
        for attempt in range(ATTEMPTS):
            granted_kw, site_kw, used, extra_kw = _share(limits.columns, room, requests)
            if len(limits.rows.overvoltages.slopes):
                granted_kw = self._balanced(step, requests, granted_kw)
                site_kw = np.bincount(site, granted_kw, len(site_kw))
                zone = limits.columns.site_zone[site]
                extra_kw = np.bincount(zone, granted_kw - floor_kw, limits.zones)
            if not np.count_nonzero(extra_kw):
                break
            state, row = yield site_kw
            holds = limits_hold(state, row, before, before_step, limits.bounds, strain)
            if attempt == 1 and not holds and floor_kw.any():
                floors = self._solve(step, np.bincount(site, floor_kw, len(site_kw)))
                if not self._holds(step, floors):
                    before, before_step = floors, 0  # the others must only not add to that
                    holds = limits_hold(state, row, before, before_step, limits.bounds, strain)
            if not holds:
                _narrow(room, attempt, strain, used, extra_kw)
                continue
            if best_kw is floor_kw or granted_kw.sum() > best_kw.sum():
                best_kw = granted_kw
            if attempt or not _widen(room, strain, used):
                break
        return best_kw

    def _balanced(self, step: int, requests: Requests, most_kw: np.ndarray) -> np.ndarray:
        overvoltages, (site, _, floor_kw, minimum_kw) = self._limits.rows.overvoltages, requests
        base = State(*(values[step : step + 1] for values in self._base_state))
        margin_pu = overvoltages.margins_pu(base)[0]
        while True:
            granted_kw = balanced(overvoltages, margin_pu, site, floor_kw, most_kw)
            if not (too_low := (granted_kw > floor_kw) & (granted_kw < minimum_kw)).any():
                return granted_kw
            most_kw = np.where(too_low, floor_kw, most_kw)

    def _solve(self, step: int, site_kw: np.ndarray) -> State:
        limits = self._limits
        if self._beside_kw is not None:
            site_kw = self._beside_kw + limits.direction * site_kw
        return limits.grid.state(self._base[step : step + 1], limits.sites, site_kw[None])

    def _holds(self, step: int, state: State) -> bool:
        limits = self._limits
        return limits_hold(state, 0, self._base_state, step, limits.bounds, np.empty(limits.zones))


@kernel
def _narrow(
    room: Room, attempt: int, strain: np.ndarray, used: np.ndarray, extra_kw: np.ndarray
) -> None:
    """Take from the room of the zones whose limits an attempt broke."""
    for zone in np.flatnonzero(strain > 1):
        back = AIM ** (4.0**attempt) / strain[zone]
        if attempt < 2:
            room.reach[zone] = min(used[zone], room.reach[zone]) * back
        else:  # no row describes the broken limit, so hold down its whole zone
            room.budget_kw[zone] = extra_kw[zone] * back


@kernel
def _widen(room: Room, strain: np.ndarray, used: np.ndarray) -> bool:
    """Add to the room of any zones whose rows are full though their limits are not. Rows give no
    credit for charging that relieves a limit, as on another phase."""
    slack = np.flatnonzero((strain < WELL_USED) & (used > WELL_USED))
    for zone in slack:
        room.reach[zone] = AIM / max(strain[zone], 0.5)
    return len(slack) > 0


@kernel
def _share(
    columns: Columns, room: Room, requests: Requests
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fill the rows in order of urgency. Returns the power of each charger and each site, and
    for each zone the largest part of a row that is used and the power above the floors."""
    starts, rows, weights, row_zone, site_zone = columns
    site, asked_kw, floor_kw, minimum_kw = requests
    full_kw, reach, budget_kw = room
    left_kw = full_kw * reach[row_zone]
    granted_kw = floor_kw.copy()
    site_kw, extra_kw = np.zeros(len(site_zone)), np.zeros(len(reach))
    for charger, at in enumerate(site):
        site_kw[at] += floor_kw[charger]
    for at in range(len(site_kw)):
        for entry in range(starts[at], starts[at + 1]):
            left_kw[rows[entry]] -= weights[entry] * site_kw[at]

    most_kw = np.full(len(site_kw), np.inf)  # room only shrinks, so this stays a bound
    for charger, at in enumerate(site):
        floor, minimum = floor_kw[charger], minimum_kw[charger]
        kw = min(asked_kw[charger] - floor, budget_kw[site_zone[at]] - extra_kw[site_zone[at]])
        if most_kw[at] < 1e-9 or floor + most_kw[at] < minimum or kw <= 0:
            continue
        for entry in range(starts[at], starts[at + 1]):
            if weights[entry] * kw > left_kw[rows[entry]]:
                most_kw[at] = kw = left_kw[rows[entry]] / weights[entry]
        if kw < 1e-9 or floor + kw < minimum:
            continue
        for entry in range(starts[at], starts[at + 1]):
            left_kw[rows[entry]] -= weights[entry] * kw
        granted_kw[charger] = min(floor + kw, asked_kw[charger])
        site_kw[at] += kw
        extra_kw[site_zone[at]] += kw

    used = np.zeros(len(reach))
    for row, at in enumerate(row_zone):
        if full_kw[row] > 0:
            used[at] = max(used[at], reach[at] - left_kw[row] / full_kw[row])
    return granted_kw, site_kw, used, extra_kw
