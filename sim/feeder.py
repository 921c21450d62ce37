"""The feeder over a run's time, a span of steps at a time so that memory stays bounded."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from feederfleet.grid.demand import Demand, extreme_demand
from feederfleet.grid.flow.kernels import State
from feederfleet.grid.flow.solution import Flow
from feederfleet.grid.limits.curtailment import Curtailer, LinearLimits
from feederfleet.grid.limits.judge import Judge
from feederfleet.grid.limits.two_way import TwoWayCurtailer, TwoWayLimits
from feederfleet.sim.world import World

# Buses times steps in a span.
_SPAN_CELLS = 1_000_000


@dataclass(frozen=True)
class Span:
    """Consecutive steps, with the base load that really occurs in them and the fleet's power."""

    world: World
    steps: slice

    @cached_property
    def demand(self) -> Demand:
        return self.world.demand(self.steps)

    @cached_property
    def forecast(self) -> Demand:
        return self.world.demand(self.steps, forecast=True)

    @cached_property
    def base_flow(self) -> Flow:
        return self.world.grid.solve(self.demand)

    @cached_property
    def site_kw(self) -> np.ndarray:
        """(steps, sites), filled in as the steps are taken."""
        return np.zeros((self.steps.stop - self.steps.start, len(self.world.fleet.sites.bus)))

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.world.grid, self.world.grid_settings)

    def flow_at(self, step: int) -> Flow:
        """One step's flow, without waiting for the batch."""
        row = slice(step - self.steps.start, step - self.steps.start + 1)
        return self.world.grid.solve(self.demand[row], self.world.fleet.sites, self.site_kw[row])

    def judge_at(self, step: int) -> tuple[bool, float]:
        """Whether a limit is broken in one step, and the vehicles' part in that: see `Judge`."""
        row = step - self.steps.start
        violated, excess_pu = self.judge(
            self.flow_at(step).state,
            lambda _: State(*(values[row : row + 1] for values in self.base_flow.state)),
        )
        return bool(violated[0]), float(excess_pu[0])

    def cut(self, series: np.ndarray | None) -> np.ndarray | None:
        return None if series is None else series[self.steps]


def spans(world: World, first: int, end: int) -> list[slice]:
    length = max(_SPAN_CELLS // len(world.network.buses), 1)
    return [slice(*bounds) for bounds in pairwise([*range(first, end, length), end])]


class Feeder:
    """The grid's limits for strategies and curtailment. Nothing is solved until asked for."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._days: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        recorded = world.clock.recorded
        self._coming = iter(
            spans(world, 0, recorded.start) + spans(world, recorded.start, recorded.stop)
        )
        self.span = self._last_span = Span(world, next(self._coming))
        self._curtailer: Curtailer | TwoWayCurtailer | None = None
        self._site_vm_pu = -1, np.empty(0)
        stations = enumerate(
            (each.settings for each in world.layout.stations), world.layout.first_site
        )
        self._shared = {site: station for site, station in stations if station.can_fill_connection}
        self.connections = {site: station.limit_kw for site, station in self._shared.items()}
        """By site, the kW of stations whose sessions could ask for more. Each is a limit too."""

    def next_span(self) -> None:
        if steps := next(self._coming, None):
            self._last_span, self.span, self._curtailer = self.span, Span(self._world, steps), None

    def site_vm_pu(self, step: int) -> np.ndarray:
        """In the step before this one; before the first, under its base load alone."""
        if self._site_vm_pu[0] != step:
            span = self.span if step > self.span.steps.start else self._last_span
            sites, vm_pu = self._world.fleet.sites, span.flow_at(max(step - 1, 0)).state.vm_pu[0]
            connected = sites.shares(len(vm_pu)) > 0
            self._site_vm_pu = step, np.where(connected, vm_pu[:, sites.bus], np.inf).min(axis=0)
        return self._site_vm_pu[1]

    @cached_property
    def _limits(self) -> LinearLimits | TwoWayLimits:
        world, fleet = self._world, self._world.fleet
        grid, settings = world.grid, world.grid_settings
        run = map(world.demand, spans(world, 0, world.clock.recorded.stop))
        extremes = extreme_demand(world.network, settings, run)
        limits = LinearLimits(grid, settings, fleet.sites, fleet.installed_kw(), extremes=extremes)
        export_kw = fleet.export_kw()
        return TwoWayLimits(limits, export_kw) if export_kw.any() else limits

    @cached_property
    def coefficients(self) -> np.ndarray:
        grid = self._limits.coefficients
        own = np.array(list(self.connections))[:, None] == np.arange(grid.shape[1])
        return np.vstack([grid, own]) if self.connections else grid

    @property
    def limit_names(self) -> tuple[str, ...]:
        return (*self._limits.names, *(f"station {each.name}" for each in self._shared.values()))

    def curtailer(self, step: int) -> tuple[Curtailer | TwoWayCurtailer, int]:
        if self._curtailer is None:
            self._curtailer = self._limits.curtailer(self.span.demand, self.span.base_flow)
        return self._curtailer, step - self.span.steps.start

    def headroom_kw(self, step: int) -> np.ndarray:
        curtailer, row = self.curtailer(step)
        return self._with_connections(curtailer.headroom_kw[row])

    def forecast_base_kw(self, steps: slice) -> np.ndarray:
        return self._forecast(steps, 0)

    def forecast_headroom_kw(self, steps: slice) -> np.ndarray:
        return self._with_connections(self._forecast(steps, 1))

    def _with_connections(self, headroom_kw: np.ndarray) -> np.ndarray:
        if not self.connections:
            return headroom_kw
        own_kw = np.tile(list(self.connections.values()), (*headroom_kw.shape[:-1], 1))
        return np.concatenate([headroom_kw, own_kw], axis=-1)

    def _forecast(self, steps: slice, part: int) -> np.ndarray:
        """As known at the first of these steps: days not yet forecast repeat the last that is."""
        clock = self._world.clock
        today = int(clock.day_starts.searchsorted(steps.start, side="right")) - 1
        last = today + (steps.start >= clock.noons[today])
        if self._world.market.foresight == "perfect":
            last = today + 2
        self._days = {day: self._days.get(day) or self._day(day) for day in range(today, last + 1)}
        days = [each[part] for each in self._days.values()]
        offset = clock.day_starts[today]
        return np.concatenate(days + days[-1:] * 3)[steps.start - offset : steps.stop - offset]

    def _day(self, day: int) -> tuple[np.ndarray, np.ndarray]:
        world = self._world
        base_kw, headroom_kw = [], []
        for steps in spans(world, *world.clock.day_starts[day : day + 2]):
            span = Span(world, steps)
            demand = span.demand if world.market.foresight == "perfect" else span.forecast
            base_kw.append(demand.p_kw.sum(axis=1))
            headroom_kw.append(self._limits.headroom_kw(demand, world.grid.solve(demand)))
        return np.concatenate(base_kw), np.concatenate(headroom_kw)
