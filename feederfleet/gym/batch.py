"""Episodes as lanes of one batch, with one power flow a step for them all."""

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.solution import Sites
from feederfleet.grid.limits.curtailment import Requests
from feederfleet.grid.limits.judge import Judge
from feederfleet.gym.episodes import Episode, Episodes, Key
from feederfleet.gym.lanes import POSITION, Lanes, Loads, ask, grant, queue, settle
from feederfleet.gym.observation import Observer
from feederfleet.gym.surroundings import grid_rows, market_rows

# Steps times buses times phases in an episode. Lanes and the pool hold each one's base load whole.
_MOST_CELLS = 250_000
_MOST_KEPT_BYTES = 500_000_000
_PHASE_CODES = 4


def fits_batch(episodes: Episodes) -> bool:
    """Stations and events are processes, which only a `Simulation` runs."""
    scenario, grid = episodes.inputs.scenario, episodes.inputs.grid
    cells = episodes.steps * len(grid.network.buses) * (3 if grid.three_phase else 1)
    return not scenario.stations and not scenario.events and cells <= _MOST_CELLS


@dataclass(frozen=True)
class _Start:
    """An episode after its warm-up. Lanes play copies of its arrays."""

    episode: Episode
    arrays: Lanes
    observation: np.ndarray


class Batch:
    def __init__(self, episodes: Episodes, lanes: int, whole_fleet: bool, kept: int) -> None:
        """It remembers the starts of the `kept` episodes that were last played."""
        self._episodes, self._whole_fleet, self._kept = episodes, whole_fleet, kept
        self._grid = episodes.inputs.grid
        self._judge = Judge(self._grid, episodes.inputs.scenario.grid)
        self._starts: dict[Key, _Start] = {}
        self._markets: dict[int, np.ndarray] = {}
        self._playing: dict[int, Episode] = {}
        self._codes = np.zeros(0, np.int64)
        self.running = np.zeros(lanes, bool)

    def start(self, lane: int, key: Key, observations: np.ndarray) -> None:
        start = self._starts.pop(key, None) or self._prepared(key, observations.shape[1])
        self._starts[key] = start
        size = sum(each.nbytes for each in start.arrays)
        if len(self._starts) > min(self._kept, _MOST_KEPT_BYTES // size):
            del self._starts[next(iter(self._starts))]
        self._make_room(start.arrays)
        self._lanes.site_code[lane] = start.arrays.site_code[0]
        for many, one in zip(self._lanes, start.arrays, strict=True):
            many[(lane, slice(len(one))) if one.ndim else lane] = one
        self._loads.column[lane] = self._codes.searchsorted(self._lanes.site_code[lane])
        self._playing[lane], self.running[lane] = start.episode, True
        observations[lane] = start.observation

    def step(self, actions: np.ndarray, observations: np.ndarray, figures: np.ndarray) -> None:
        ask(self._lanes, actions, self._whole_fleet, self._loads)
        violated, excess_pu = self._judged(self._base, self._loads.ev_kw)
        if self._episodes.curtail and violated.any():
            cut = np.flatnonzero(violated & self.running)
            self._curtail(cut, excess_pu)
            violated[cut], excess_pu[cut] = self._judged(self._base[cut], self._loads.ev_kw[cut])
        settle(self._lanes, (violated, excess_pu), self.running, observations, figures)

    def _judged(self, base: Demand, ev_kw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grid, sites = self._grid, self._sites
        return self._judge(
            grid.state(base, sites, ev_kw),
            lambda rows: grid.state(base[rows], sites, 0 * ev_kw[rows]),
        )

    def _curtail(self, lanes: np.ndarray, excess_pu: np.ndarray) -> None:
        """By the simulation's own curtailers, side by side, so that each round of their attempts
        is one power flow."""
        ev_kw, steps, cut = self._loads.ev_kw, self._lanes.position["step"].tolist(), {}
        for lane in lanes.tolist():
            episode = self._playing[lane]
            curtailer, row = episode.feeder.curtailer(steps[lane])
            column = self._loads.column[lane, : episode.sites]
            # It judges each phase apart, so it may object where the worst phase is no worse.
            if excess_pu[lane] > 0 or not curtailer.allows(row, ev_kw[lane, column]):
                cut[lane] = curtailer, row, column
        lanes = np.array(list(cut), np.int64)
        queues = queue(self._lanes, lanes)
        first, _, site, asked_kw, floor_kw, minimum_kw = queues
        granted_kw, trying = np.empty(len(site)), []
        for lane, own in zip(cut, starmap(slice, pairwise(first.tolist())), strict=True):
            curtailer, row, column = cut[lane]
            requests = Requests(site[own], asked_kw[own], floor_kw[own], minimum_kw[own])
            trying.append((lane, column, own, curtailer.attempts(row, requests)))
        state: Any = None
        while trying:
            tried, trying = trying, []
            for row, each in enumerate(tried):
                lane, column, own, attempts = each
                try:
                    ev_kw[lane][column] = attempts.send(state and (state, row))
                    trying.append(each)
                except StopIteration as done:
                    granted_kw[own] = done.value
            if len(rows := np.array([each[0] for each in trying])):
                state = self._grid.state(self._base[rows], self._sites, ev_kw[rows])
        grant(self._lanes, lanes, queues, granted_kw, self._loads)

    def _make_room(self, arrays: Lanes) -> None:
        """Grow the lanes to hold an episode, and the power flow to have its sites."""
        count = len(self.running)
        if not self._playing:
            self._lanes = Lanes(*(np.zeros((count, *one.shape), one.dtype) for one in arrays))
        grown = [_fitting(many, one) for many, one in zip(self._lanes, arrays, strict=True)]
        same = all(new is old for new, old in zip(grown, self._lanes, strict=True))
        codes = np.union1d(self._codes, arrays.site_code)
        if same and len(codes) == len(self._codes):
            return
        self._lanes, self._codes = Lanes(*grown), codes
        self._sites = Sites(*np.divmod(codes, _PHASE_CODES))
        p_kw, q_kvar = np.zeros((2, count, *arrays.base_kw.shape[1:]))
        clock_s = np.zeros(count, arrays.clock_s.dtype)
        load_kva = np.zeros((count, *arrays.load_kva.shape[1:]), complex)
        self._base = Demand(p_kw, q_kvar, load_kva if load_kva.size else None, clock_s)
        column = codes.searchsorted(self._lanes.site_code)
        self._loads = Loads(p_kw, q_kvar, load_kva, clock_s, np.zeros((count, len(codes))), column)

    def _prepared(self, key: Key, size: int) -> _Start:
        episode = self._episodes.make(key)
        world, sessions, observer = episode.world, episode.sessions, Observer(episode.view)
        first, end = world.clock.recorded.start, world.clock.recorded.stop
        span, sites, count = episode.feeder.span, world.fleet.sites, len(sessions.records)
        observer.believe(np.arange(len(sessions.made)))
        observer.observe(observation := np.empty(size, np.float32))
        if key.day not in self._markets:  # No seed changes the prices.
            market = market_rows(episode.view, first)
            while len(market) < end - first:
                market = np.vstack([market, market_rows(episode.view, first + len(market))])
            self._markets[key.day] = market
        surroundings = np.hstack([self._markets[key.day], grid_rows(span)])
        costing, deadlines = episode.costing, observer.trips.deadlines
        load_kva = span.demand.load_kva
        counts = first, first, end, len(sessions), len(sessions.touching)
        arrays = Lanes(
            np.array((*counts, world.clock.step_h, observer.installed_kw), POSITION),
            *sessions.arrays[:-1],
            *sessions.active,
            asked_kw=np.zeros(count),
            granted_kw=np.zeros(count),
            site_kw=np.zeros(len(sites.bus)),
            peak_kw=np.zeros(sessions.meter_kw.shape[1]),
            plug_in_h=deadlines.plug_in_h,
            stay_h=deadlines.stay_h,
            required_kwh=deadlines.required_kwh,
            risk=deadlines.risk,
            deadline_h=deadlines.deadline_h,
            vehicles=world.fleet.vehicles,
            first_arrival=sessions.first_booked,
            beliefs=observer.beliefs,
            rates=costing.rates,
            peak_rates=costing.tariff.peak_rates,
            calendar_pace=costing.wear.calendar_pace,
            battery_price=costing.wear.price_per_kwh.astype(float),
            site_code=_PHASE_CODES * sites.bus + sites.phase,
            surroundings=surroundings,
            base_kw=span.demand.phase_kw,
            base_kvar=span.demand.phase_kvar,
            load_kva=np.zeros((0, 0, 0), complex) if load_kva is None else load_kva,
            clock_s=np.array(span.demand.clock_s),
        )
        return _Start(episode, arrays, observation)


def _fitting(many: np.ndarray, one: np.ndarray) -> np.ndarray:
    """The lanes' array, or a longer copy with some to spare if an episode's doesn't fit."""
    if not one.ndim or len(one) <= many.shape[1]:
        return many
    longer = np.zeros((len(many), len(one) + len(one) // 16, *one.shape[1:]), one.dtype)
    longer[:, : many.shape[1]] = many
    return longer
