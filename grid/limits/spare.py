"""The extra load that each bus alone could take, balanced and at unity power factor.

Sensitivities rank the steps for each bus. AC power flow then finds the spare power at a few of
those ranks, and checks the least of them at the steps that come next.
"""

from dataclasses import dataclass

import numpy as np

from feederfleet.common.compiled import compiled
from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.sensitivity import sensitivities
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.limits.gauges import LimitGauges
from feederfleet.grid.limits.standards import ROUNDING
from feederfleet.grid.settings import GridSettings

CURTAILED_SHARE = 0.05
"""Of the steps, for a flexible connection."""
_SOLVED_SHARES = (0, 0.12, 0.25, 0.6, 1)
_NEIGHBOURS = 4  # ranks solved on either side of the flexible one, since guesses are out of order
_BUSES_AT_ONCE = 32
_STEPS_CHECKED = 4  # at a time, for each of voltage and current
_TOLERANCE = 1e-4
_ROUGH = 0.03
_LEAST_KW = 0.01  # Less than this is none.
# A limit that is broken already counts as worsened from this much of a rating or a voltage. By a
# run's far finer rule, any load would worsen it, even behind another transformer.
_WORSE_PU = 1e-4
# An overloaded branch limits only the buses that send it this share of their load (its
# distribution factor). The others reach it only by the voltage that they take from its loads.
_LEAST_SHARE = 0.05
_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Spare:
    ranks: np.ndarray
    """Places among the steps, from each bus's tightest at 0 to its easiest."""
    kw: np.ndarray
    """(buses, ranks); infinite at a source."""
    limit: np.ndarray
    """For each bus, the gauge that binds at its tightest step, or -1."""
    step: np.ndarray
    """That step."""


class Loaded:
    """Steps of a run, to which one bus's load is added."""

    def __init__(
        self,
        grid: Grid,
        settings: GridSettings,
        base: Demand,
        sites: Sites,
        site_kw: np.ndarray,
        flow: Flow,
    ) -> None:
        self._grid, self._base, self._sites, self._site_kw = grid, base, sites, site_kw
        self._flow, branches = flow, len(grid.network.branches)
        self.gauges = LimitGauges.of(grid, settings, flow)
        self._before = self.gauges.read(flow)
        room = self.gauges.limit + ROUNDING - self._before
        # Beside a broken limit, one that is all but broken is no better.
        self._broken = (room < _WORSE_PU) & (room <= 0).any(axis=1, keepdims=True)
        self._room = np.where(self._broken, _WORSE_PU, room)
        self._overloaded = np.flatnonzero((room[flow.solved, :branches] <= 0).any(axis=0))
        # (buses, overloaded branches), filled in as each bus's sensitivities are found
        self._bypassed = np.zeros((len(grid.network.buses), len(self._overloaded)), bool)

    def spare(self) -> Spare:
        grid, steps = self._grid, len(self._site_kw)
        buses = len(grid.network.buses)
        around = rank_of(CURTAILED_SHARE, steps) + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
        anchors = np.union1d([rank_of(s, steps) for s in _SOLVED_SHARES], around.clip(0, steps - 1))
        dense = np.r_[np.geomspace(1, steps, 48), np.linspace(1, steps, 21)].round() - 1
        ranks = np.union1d(anchors, dense.astype(int))
        kw = np.full((buses, len(ranks)), np.inf)
        limit, step = np.full(buses, -1), np.zeros(buses, int)
        rooms, fed = self._linear_rooms(), np.flatnonzero(grid.zones[0] > 0)
        # Under load, a drop in voltage also raises the currents of other branches.
        load_pu = self._base.p_kw.sum(axis=1).mean() / max(grid.network.consumers.rated_kw, 1e-9)
        load_pu = float(np.clip(load_pu, 0.1, 0.5))
        whole = self._whole_percent_per_kw(load_pu)
        for first in range(0, len(fed), _BUSES_AT_ONCE):
            bus = fed[first : first + _BUSES_AT_ONCE]
            slopes = sensitivities(grid, Sites(bus, np.zeros_like(bus)), load_pu)[0].T
            own = self._overloaded_columns()
            self._bypassed[bus] = np.abs(slopes[:, own]).sum(axis=1) < _LEAST_SHARE * whole
            slopes[:, own] *= ~self._bypassed[bus, None]
            by_kind = zip(np.split(slopes, [rooms[0].shape[1]], axis=1), rooms, strict=True)
            guesses = np.array([_least(np.ascontiguousarray(s), room) for s, room in by_kind])
            kw[bus], limit[bus], step[bus] = self._solved(bus, guesses, anchors, ranks)
        return Spare(ranks, kw, limit, step)

    def _overloaded_columns(self) -> np.ndarray:
        """(phases, overloaded branches): their currents' places among the sensitivities."""
        phases, network = self._grid.phases, self._grid.network
        firsts = phases * len(network.buses) + len(network.branches) * np.arange(phases)
        return firsts[:, None] + self._overloaded

    def _whole_percent_per_kw(self, load_pu: float) -> np.ndarray:
        """What a kW that all flows through it adds to each overloaded branch: one at its end."""
        ends = np.unique(self._grid.network.branch_ends[self._overloaded])
        ends = ends[ends >= 0]
        slopes = sensitivities(self._grid, Sites(ends, 0 * ends), load_pu)[0]
        return np.abs(slopes[self._overloaded_columns()]).sum(axis=0).max(axis=1, initial=0)

    def _linear_rooms(self) -> list[np.ndarray]:
        """How far each voltage, and each forward current, may rise and fall: (2, those, steps)."""
        state, limits = self._flow.state, self.gauges.voltage
        limit = np.maximum(self._grid.network.limit_percent, state.loading_percent)
        reactive = state.loading_percent**2 - state.forward_percent**2
        active = np.sqrt((limit**2 - reactive).clip(0))
        rooms = []
        for values, low, high, worse in (
            (state.vm_pu, limits.low_pu, limits.high_pu, _WORSE_PU),
            (state.forward_percent, -active, active, 100 * _WORSE_PU),
        ):
            room = np.fmax([high - values, values - low], worse).reshape(2, len(values), -1)
            room[:, ~state.solved] = 0
            rooms.append(np.ascontiguousarray(room.transpose(0, 2, 1), np.float32))
        return rooms

    def _solved(
        self, bus: np.ndarray, guesses: np.ndarray, anchors: np.ndarray, ranks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`guesses` is (voltage and current, buses, steps)."""
        guess, rows = guesses.min(axis=0), np.arange(len(bus))
        order = guess.argsort(axis=1, kind="stable")
        guess = np.take_along_axis(guess, order, axis=1)
        step = order[:, 0].copy()
        firm, limit = self._largest(bus, step, guess[:, 0])

        # A bus is checked at its next tightest steps until a whole round of them holds.
        doubted, orders = rows[firm > 0], guesses.argsort(axis=2, kind="stable")
        for first in range(0, guess.shape[1], _STEPS_CHECKED):
            if not len(doubted):
                break
            steps = np.hstack(list(orders[:, doubted, first : first + _STEPS_CHECKED]))
            row, steps = doubted.repeat(steps.shape[1]), steps.ravel()
            over = self._used(bus[row], steps, firm[row])[0] > 1
            row, steps = row[over], steps[over]
            lower = self._largest(bus[row], steps, firm[row])
            for at, own_step, own_kw, own_limit in zip(row, steps, *lower, strict=True):
                if own_kw < firm[at]:
                    firm[at], limit[at], step[at] = own_kw, own_limit, own_step
            doubted = np.unique(row)

        others = anchors[1:]
        scaled = (
            guess[:, others]
            * (firm / guess[:, 0].clip(_LEAST_KW) + (firm == 0)).clip(0.5, 1)[:, None]
        )
        found, _ = self._largest(
            bus.repeat(len(others)), order[:, others].ravel(), scaled.ravel(), roughly=True
        )
        exact = np.sort(np.c_[firm, found.reshape(len(bus), -1)].clip(firm[:, None]), axis=1)
        kw = np.array([np.interp(guess[n, ranks], guess[n, anchors], exact[n]) for n in rows])
        kw[:, ranks.searchsorted(anchors)] = exact  # Equal guesses can't be told apart above.
        # What fits only within that allowance is no room.
        kw[self._broken[step, limit][:, None] & (kw <= 2 * firm[:, None])] = 0
        return np.sort(kw, axis=1), limit, step

    def _largest(
        self, bus: np.ndarray, step: np.ndarray, guess_kw: np.ndarray, roughly: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The most kW that holds at each bus and step, and the gauge that more would pass.

        The secant method on the share of the room that is used, kept within a bracket. `roughly`
        takes its next point unchecked, once that is near.
        """
        low, high = np.zeros(len(bus)), np.full(len(bus), np.inf)
        last_kw, last_used = np.zeros((2, len(bus)))
        kw, limit = guess_kw.astype(float).clip(_LEAST_KW, 1e9), np.full(len(bus), -1)
        at = np.flatnonzero(self._flow.solved[step])
        for number in range(_MOST_ROUNDS):
            if not len(at):
                break
            tried = kw[at]
            used, gauge = self._used(bus[at], step[at], tried)
            holds, near = used <= 1, np.abs(used - 1 + _TOLERANCE / 2) <= _TOLERANCE / 2
            low[at[holds]], high[at[~holds]] = tried[holds], tried[~holds]
            limit[at[near | ~holds]] = gauge[near | ~holds]
            with np.errstate(all="ignore"):
                slope = (used - last_used[at]) / (tried - last_kw[at])
                secant = tried + (1 - _TOLERANCE / 2 - used) / slope
            halved = np.minimum((low[at] + high[at]) / 2, 4 * tried)
            inside = (secant > low[at]) & (secant < high[at]) & (number % 6 < 5)
            kw[at] = np.where(inside, secant, halved).clip(_LEAST_KW, 4 * tried)
            last_kw[at], last_used[at] = tried, used
            if roughly:
                near = inside & (np.abs(secant / tried - 1) < _ROUGH) | near
                low[at[near]] = np.where(inside, secant, tried)[near]
            at = at[~near & (high[at] > np.maximum(low[at] * (1 + _TOLERANCE), _LEAST_KW))]
        return low, limit

    def _used(
        self, bus: np.ndarray, step: np.ndarray, kw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The largest share of any gauge's room that each load takes, and that gauge."""
        extra, column = np.unique(bus, return_inverse=True)
        extra_kw = np.zeros((len(bus), len(extra)))
        extra_kw[np.arange(len(bus)), column] = kw
        sites = Sites(np.r_[self._sites.bus, extra], np.r_[self._sites.phase, 0 * extra])
        flow = self._grid.solve(self._base[step], sites, np.hstack([self._site_kw[step], extra_kw]))
        used = (self.gauges.read(flow) - self._before[step]) / self._room[step]
        used[:, self._overloaded] *= ~self._bypassed[bus]
        gauge = used.argmax(axis=1)
        most = used[np.arange(len(bus)), gauge]
        return np.where(flow.solved, most, np.inf), np.where(flow.solved, gauge, -1)


def rank_of(share: float, steps: int) -> int:
    """The rank that has no more than this share of the steps below it."""
    return min(int(share * steps + 1e-9), steps - 1)


@compiled
def _least(slopes: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The kW at which the first quantity runs out of room, (buses, steps)."""
    least = np.full((len(slopes), room.shape[2]), 1e9, np.float32)
    for bus in range(len(slopes)):
        own = least[bus]
        for quantity in range(slopes.shape[1]):
            slope = slopes[bus, quantity]
            if abs(slope) > 0:
                left, inverse = room[int(slope < 0), quantity], np.float32(1 / abs(slope))
                for step in range(len(own)):
                    own[step] = min(own[step], left[step] * inverse)
    return least
