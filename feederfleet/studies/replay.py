"""Runs of which only the verdict is wanted, without simulating the same vehicles twice.

An uncontrolled vehicle heeds neither the grid nor other vehicles. So its power in one simulation
serves for every fleet that has it, on any network and under any base load.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from feederfleet.agents.strategies.choice import new_strategy
from feederfleet.agents.strategies.protocol import is_curtailed
from feederfleet.agents.strategies.rules import Uncontrolled
from feederfleet.forecasting.trips.drivers import Drivers, Itineraries
from feederfleet.grid.flow.solution import Sites
from feederfleet.grid.limits.gauges import LimitGauges
from feederfleet.grid.limits.standards import ROUNDING
from feederfleet.grid.placement import place
from feederfleet.scenarios.base_profile import base_profile
from feederfleet.scenarios.draws import Draws, draw
from feederfleet.scenarios.inputs import Inputs
from feederfleet.sim.feeder import Span, spans
from feederfleet.sim.monitor import Monitor, Watch
from feederfleet.sim.simulation import Simulation
from feederfleet.sim.world import BaseProfile, World
from feederfleet.studies.trials import Record, Trial, play

_MOST_READINGS = 5_000_000  # of a vehicle's power at a step, over all that is kept


@dataclass(frozen=True)
class _Charging:
    drivers: Drivers
    """Kept, so that no other object can take over its id."""
    itineraries: Itineraries
    vehicles: np.ndarray
    power_kw: sparse.csc_array
    """(recorded steps, vehicles)."""


# The least recently used comes first.
_kept: dict[tuple, _Charging] = {}
# By seed, of the inputs that were used last.
_base: dict[int, tuple[Inputs, BaseProfile]] = {}


@dataclass(frozen=True, slots=True)
class Check(Trial):
    """Its record has the verdict, and may lack the figures."""

    most: int = 0
    """The largest fleet that the study will ask for."""

    def perform(self, inputs: Inputs) -> Record:
        return Record({}) if self.is_within_limits(inputs) else self.judged(inputs)[0]

    def is_within_limits(self, inputs: Inputs) -> bool:
        """Most runs of a search are, and are seen to be without the flow of their base load."""
        return _is_independent(inputs) and all(_within(*each) for each in self._spans(inputs))

    def judged(self, inputs: Inputs, watch: Watch | None = None) -> tuple[Record, Monitor]:
        if not _is_independent(inputs):
            outcome = play(inputs, self, watch)
            return Record.of(outcome, curves=False), outcome.monitor
        monitor = None
        for span, site_kw in self._spans(inputs):
            monitor = monitor or Monitor(span.world, watch, every_element=True)
            monitor.check(span, site_kw)
        assert monitor
        return Record.of_grid(monitor), monitor

    def _spans(self, inputs: Inputs) -> Iterator[tuple[Span, np.ndarray]]:
        world, power_kw = self._replayed(inputs)
        first, end = world.clock.recorded.start, world.clock.recorded.stop
        at_site = np.ones(self.vehicles), (np.arange(self.vehicles), world.fleet.vehicles["site"])
        by_site = power_kw @ sparse.csc_array(at_site, (self.vehicles, len(world.fleet.sites.bus)))
        for steps in spans(world, first, end):
            yield Span(world, steps), by_site[steps.start - first : steps.stop - first].toarray("C")

    def _replayed(self, inputs: Inputs) -> tuple[World, sparse.csc_array]:
        scenario = inputs.scenario
        fleet = scenario.fleet
        days = scenario.start, scenario.days, scenario.warm_up_days, scenario.step_minutes
        key: tuple = (self.seed, id(inputs.drivers), *days, scenario.timezone, inputs.any_year)
        charging = scenario.charging.model_dump_json(exclude={"strategy"})
        key += (fleet.start, fleet.resolved_groups(), charging)
        known = _kept.pop(key, None)
        if known is None or len(known.vehicles) < self.vehicles:
            known = self._simulated(inputs)
        homes = place(inputs.grid, self.vehicles, fleet.placement, self.seed)
        base = _base_profile(inputs, self.seed)
        world = Draws(inputs, self.seed, base, known.itineraries, homes, ()).world()
        # A single-phase home caps its charger, and those differ between networks.
        if not np.array_equal(_unplaced(world), known.vehicles[: self.vehicles]):
            known = self._simulated(inputs)
        _kept[key] = known
        return world, known.power_kw[:, : self.vehicles]

    def _simulated(self, inputs: Inputs) -> _Charging:
        while sum(each.power_kw.nnz for each in _kept.values()) > _MOST_READINGS:
            del _kept[next(iter(_kept))]
        draws = draw(inputs, self.seed, max(self.vehicles, self.most))
        world, pieces = draws.world(), []
        # With a site of its own for each vehicle, the sites' power is the vehicles'.
        fleet, site = world.fleet, world.fleet.vehicles["site"]
        apart = replace(
            fleet,
            vehicles=fleet.vehicles.copy(),
            sites=Sites(fleet.sites.bus[site], fleet.sites.phase[site]),
        )
        apart.vehicles["site"] = np.arange(len(site))
        Simulation(
            replace(world, driving=replace(world.driving, fleet=apart)),
            watch=lambda solved: pieces.append(sparse.csc_array(solved.site_kw)),
        ).play()
        return _Charging(
            inputs.drivers, draws.itineraries, _unplaced(world), sparse.vstack(pieces, "csc")
        )


def _base_profile(inputs: Inputs, seed: int) -> BaseProfile:
    if _base and next(iter(_base.values()))[0] is not inputs:
        _base.clear()
    if seed not in _base:
        _base[seed] = inputs, base_profile(inputs, seed)[0]
    return _base[seed][1]


def _within(span: Span, site_kw: np.ndarray) -> bool:
    world = span.world
    flow = world.grid.solve(span.demand, world.fleet.sites, site_kw)
    gauges = LimitGauges.of(world.grid, world.grid_settings, flow)
    return bool(flow.solved.all() and (gauges.read(flow) <= gauges.limit + ROUNDING).all())


def _is_independent(inputs: Inputs) -> bool:
    scenario = inputs.scenario
    strategy = new_strategy(scenario.charging, scenario.market)
    return type(strategy) is Uncontrolled and not (
        is_curtailed(strategy, scenario.charging)
        or scenario.events
        or scenario.stations
        or scenario.fleet.cold_consumption
    )


def _unplaced(world: World) -> np.ndarray:
    vehicles = world.fleet.vehicles.copy()
    vehicles["site"] = vehicles["bus"] = 0
    return vehicles
