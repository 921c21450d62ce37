"""Episodes as lanes of one batch, with one power flow a step for them all."""

import copy
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from feederfleet.agents.market.costs import Costing
from feederfleet.agents.strategies.departures import AcceptedRisk
from feederfleet.agents.vehicles.records import Active
from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.solution import Sites
from feederfleet.grid.limits.judge import Judge
from feederfleet.gym.episodes import Episode, Episodes, Key
from feederfleet.gym.lanes import POSITION, TERMS, Lanes, Loads, ask, settle
from feederfleet.gym.observation import Observer
from feederfleet.gym.surroundings import grid_rows, market_rows
from feederfleet.sim.granting import Granting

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
        self._grantings: dict[int, Granting] = {}
        self._codes = np.zeros(0, np.int64)
        self.running = np.zeros(lanes, bool)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_grantings": {}}  # Copies of them would no longer see the lanes.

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
        self._grantings.pop(lane, None)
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
        """Curtail lanes side by side, so that each round of their attempts is one power flow."""
        trying = {lane: self._attempts(lane, excess_pu[lane] > 0) for lane in lanes.tolist()}
        state: Any = None
        while trying := {
            lane: attempts
            for row, (lane, attempts) in enumerate(trying.items())
            if attempts.send(state and (state, row))
        }:
            rows = np.array(list(trying))
            state = self._grid.state(self._base[rows], self._sites, self._loads.ev_kw[rows])

    def _attempts(self, lane: int, by_vehicles: bool) -> Generator[bool, Any, None]:
        """The simulation's own curtailment of one lane. It yields True when it has loaded the
        lane's grid with an attempt, and False when that holds the power granted."""
        lanes, at, episode = self._lanes, self._lanes.position[lane], self._playing[lane]
        if lane not in self._grantings:
            self._grantings[lane] = _granting_in(episode, lanes, lane)
        granting, sites = self._grantings[lane], len(episode.world.fleet.sites.bus)
        granting._sessions._vehicles = int(at["vehicles"])
        granting._sessions._touching = touching = int(at["touching"])
        step, ev_kw, column = (
            int(at["step"]),
            self._loads.ev_kw[lane],
            self._loads.column[lane, :sites],
        )
        curtailer, row = episode.feeder.curtailer(step)
        # It judges each phase apart, so it may object where the worst phase is no worse.
        if by_vehicles or not curtailer.allows(row, lanes.site_kw[lane, :sites]):
            rows, requests = granting.requests(step, lanes.asked_kw[lane, :touching])
            attempts, flow = curtailer.attempts(row, requests), None
            try:
                while True:
                    ev_kw[column] = attempts.send(flow)  # type: ignore[arg-type]
                    flow = yield True
            except StopIteration as done:
                lanes.granted_kw[lane, rows] = done.value
                ev_kw[column] = np.bincount(requests.site, done.value, sites)
        yield False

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
        self._lanes, self._codes, self._grantings = Lanes(*grown), codes, {}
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
        load_kva = span.demand.load_kva
        counts = first, first, end, len(sessions), len(sessions.touching)
        arrays = Lanes(
            np.array((*counts, world.clock.step_h, observer.installed_kw, 0), POSITION),
            *sessions._arrays[:-1],
            *sessions._active,
            asked_kw=np.zeros(count),
            granted_kw=np.zeros(count),
            site_kw=np.zeros(len(sites.bus)),
            first_arrival=sessions.first_step(sessions.made["plug_in_h"]).searchsorted(
                np.arange(end + 1)
            ),
            beliefs=observer.beliefs,
            rates=episode.costing.rates,
            terms=_terms(episode.costing),
            battery_price=episode.costing.wear.price_per_kwh.astype(float),
            site_code=_PHASE_CODES * sites.bus + sites.phase,
            surroundings=surroundings,
            base_kw=span.demand.phase_kw,
            base_kvar=span.demand.phase_kvar,
            load_kva=np.zeros((0, 0, 0), complex) if load_kva is None else load_kva,
            clock_s=np.array(span.demand.clock_s),
        )
        return _Start(episode, arrays, observation)


def _terms(costing: Costing) -> np.ndarray:
    terms, step = np.zeros(len(costing.rates), TERMS), 0
    terms["calendar_pace"] = costing.wear._calendar_pace
    while step < len(terms):
        period = costing.tariff.period(step)
        terms["peak_price"][period], terms["new_period"][step] = costing.tariff.peak_price(step), 1
        step = period.stop
    return terms


def _fitting(many: np.ndarray, one: np.ndarray) -> np.ndarray:
    """The lanes' array, or a longer copy with some to spare if an episode's doesn't fit."""
    if not one.ndim or len(one) <= many.shape[1]:
        return many
    longer = np.zeros((len(many), len(one) + len(one) // 16, *one.shape[1:]), one.dtype)
    longer[:, : many.shape[1]] = many
    return longer


def _granting_in(episode: Episode, lanes: Lanes, lane: int) -> Granting:
    """An episode's curtailment, looking at a lane's arrays in place of its own."""
    granting, sessions = copy.copy(episode.granting), copy.copy(episode.sessions)
    sessions.records, sessions.batteries = lanes.sessions[lane], lanes.batteries[lane]
    sessions._active = Active(lanes.session[lane], lanes.vehicle[lane], lanes.charger_kw[lane])
    trips, world = copy.copy(granting._trips), episode.world
    trips._sessions, trips._deadline_h = sessions, np.full(len(sessions.records), np.nan)
    trips.risk = AcceptedRisk(world.charging.service_level, len(world.fleet), lanes.ledger[lane])
    granting._sessions, granting._trips = sessions, trips
    return granting
