"""The grid's monitor: AC power flow at every recorded step, judged against the limits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.limits.figures import FeederFigures
from feederfleet.grid.limits.violations import ViolationTracker
from feederfleet.sim.feeder import Span
from feederfleet.sim.world import World


@dataclass(frozen=True)
class WorstSteps:
    """The steps that strain the grid most, kept for the referee to solve again."""

    strain: float
    """The largest share of a rating or of the voltage band that is taken."""
    base: Demand
    sites: Sites
    site_kw: np.ndarray

    def referee(self, grid: Grid) -> float:
        """The largest difference from the referee in pu. Raises RefereeError if too large."""
        return grid.referee(self.base, self.sites, self.site_kw)


class Solved(NamedTuple):
    """A recorded span of a run, with the power at its sites and what came of it."""

    span: Span
    site_kw: np.ndarray
    flow: Flow
    violated: np.ndarray  # by step


Watch = Callable[[Solved], None]


class Monitor:
    worst: WorstSteps

    def __init__(
        self, world: World, watch: Watch | None = None, every_element: bool = False
    ) -> None:
        """Where only the verdict and the figures are wanted, the grid's outline will do."""
        self._world, self._watch = world, watch
        outline = None if watch or every_element or world.base.metering else world.grid.outline
        fits = outline and np.isin(world.fleet.sites.bus, outline.kept).all()
        self._outline = outline if fits else None
        grid = self._outline.grid if self._outline else world.grid
        self.tracker = ViolationTracker(grid, world.grid_settings, world.clock.step_minutes)
        self.base_kw = np.zeros(0)  # the feeder's demand without vehicles, at each step so far
        self._peak_kw = self._strain = -np.inf
        self._loss_kwh = 0.0

    def check(self, span: Span, site_kw: np.ndarray) -> None:
        world, sites = self._world, self._world.fleet.sites
        flow = (self._outline or world.grid).solve(span.demand, sites, site_kw)
        base_flow = self._outline.solve(span.demand) if self._outline else span.base_flow
        temperature_c = span.cut(world.base.temperature_c)
        violated = self.tracker.add(world.clock.times[span.steps], flow, base_flow, temperature_c)

        base_kw = span.demand.p_kw.sum(axis=1)
        self.base_kw = np.concatenate([self.base_kw, base_kw])
        self._peak_kw = max(self._peak_kw, (base_kw + site_kw.sum(axis=1)).max())
        self._loss_kwh += flow.loss_kw.sum() * world.clock.step_h

        steps = self.tracker.worst(flow)
        deviation = np.abs(flow.vm_pu[steps] - 1).max() / world.grid_settings.voltage_band
        strain = max(deviation, flow.loading_percent[steps].max(initial=0) / 100)
        if strain > self._strain:
            self._strain = strain
            self.worst = WorstSteps(float(strain), span.demand[steps], sites, site_kw[steps])
        if self._watch:
            self._watch(Solved(span, site_kw, flow, violated))

    def figures(self) -> FeederFigures:
        return FeederFigures(
            float(self._peak_kw),
            float(self.base_kw.max()),
            float(self._loss_kwh),
            self.tracker.figures(),
        )
