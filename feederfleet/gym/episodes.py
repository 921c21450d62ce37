"""Episodes: runs of some of a scenario's days, each under its own seed and past its warm-up."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from feederfleet.agents.clock import Clock
from feederfleet.agents.strategies.choice import new_strategy
from feederfleet.agents.strategies.protocol import is_curtailed
from feederfleet.common.progress import Progress
from feederfleet.common.streams import stream
from feederfleet.errors import InputError
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Inputs, Preparer
from feederfleet.scenarios.schema import Scenario
from feederfleet.sim.events import event_steps
from feederfleet.sim.simulation import Simulation
from feederfleet.sim.world import World

# The pool's seeds begin here, so that they are none that a user would test on.
_FIRST_POOL_SEED = 2**31


class Key(NamedTuple):
    day: int
    """The first recorded one, counted from the scenario's."""
    seed: int
    warm_up_days: int


class Episode(Simulation):
    """A simulation at its first recorded decision."""

    def __init__(self, world: World, steered_warm_up: bool) -> None:
        super().__init__(world)
        self.world, self.sessions, self.costing = world, self._sessions, self._costing
        self.feeder, self.sites = self._feeder, len(world.fleet.sites.bus)
        curtailed = self._granting.curtailed
        self._granting.curtailed = curtailed and steered_warm_up
        for _ in range(world.clock.recorded.start):
            self.apply(self.strategy.decide(self.observe()))
        self._granting.curtailed = curtailed
        self.view = self.observe()


class Episodes:
    """Files are read and models fitted once, for all of the scenario's days."""

    def __init__(
        self,
        scenario: Scenario,
        curtail: bool | None,
        episode_days: int | None,
        days: Iterable[int] | None,
        progress: Progress | None,
    ) -> None:
        self._length = scenario.days if episode_days is None else episode_days
        self.first_days = _first_days(scenario, self._length, days)
        charging = scenario.charging
        self._named = "strategy" in charging.model_fields_set
        if not self._named:
            charging = charging.model_copy(update={"strategy": "least-laxity"})
        if curtail is None:
            curtail = is_curtailed(new_strategy(charging, scenario.market), charging)
        self.curtail = bool(curtail)
        charging = charging.model_copy(update={"grid_cut": self.curtail})
        scenario = scenario.model_copy(update={"charging": charging})
        self._preparer = Preparer(progress)
        self.inputs = inputs = self._preparer.prepare(scenario)
        predicted = charging.departures == "predicted" and scenario.market.foresight != "perfect"
        if predicted and inputs.forecasters.needs_trip_model:  # The observation holds them.
            self.inputs = replace(inputs, drivers=self._preparer.forecasting(scenario))
        self._moved: dict[tuple[int, int], Inputs] = {}
        self.steps = self._length * 24 * 60 // scenario.step_minutes

    def seeded(self, seed: int, rng: np.random.Generator) -> Key:
        day = self.first_days[rng.integers(len(self.first_days))]
        return Key(day, seed, self.inputs.scenario.warm_up_days)

    def pool(self, size: int, warm_up_days: int) -> list[Key]:
        """Episodes that begin on each day equally often."""
        rng = stream(self.inputs.scenario.seed, "episodes")
        days = np.resize(rng.permutation(self.first_days), size).tolist()
        seeds = rng.integers(_FIRST_POOL_SEED, 2**32, size).tolist()
        return [Key(day, seed, warm_up_days) for day, seed in zip(days, seeds, strict=True)]

    def world(self, key: Key) -> World:
        if (period := (key.day, key.warm_up_days)) not in self._moved:
            moved = _moved(self.inputs.scenario, key.day, self._length, key.warm_up_days)
            inputs = self._preparer.prepare(moved, within=self.inputs)
            # Each of these remembers its latest period alone, so each period gets its own copy.
            base_load, drivers = replace(inputs.base_load), replace(inputs.drivers, _latest={})
            self._moved[period] = replace(inputs, base_load=base_load, drivers=drivers)
        inputs = self._moved[period]
        return draw(inputs, key.seed, inputs.vehicles).world()

    def make(self, key: Key) -> Episode:
        return Episode(self.world(key), self._named)


def _first_days(scenario: Scenario, length: int, days: Iterable[int] | None) -> list[int]:
    if not isinstance(length, int | np.integer) or not 1 <= length <= scenario.days:
        raise InputError(
            f"episode_days: give a whole number from 1 to the scenario's {scenario.days} days."
        )
    every = set(range(scenario.days))
    allowed = every if days is None else set(days) if isinstance(days, Iterable) else None
    if allowed is None or not allowed <= every:
        raise InputError(
            f"days: give numbers of the scenario's days, from 0 to {scenario.days - 1}, as in "
            f"range({scenario.days})."
        )
    firsts = [day for day in sorted(every) if allowed.issuperset(range(day, day + length))]
    if not firsts:
        raise InputError(f"days: no {length} of them follow one another; lower episode_days.")
    return firsts


def _moved(scenario: Scenario, day: int, days: int, warm_up_days: int) -> Scenario:
    """The scenario from one of its days on, with its files moved along."""

    def later(section: Any) -> Any:
        if section.start is None:
            return section
        return section.model_copy(update={"start": section.start + timedelta(day)})

    start, events = scenario.start + timedelta(day), []
    clock = Clock(start, days, scenario.step_minutes, scenario.timezone, warm_up_days)
    for event in scenario.events:
        with suppress(InputError):  # It falls on other days.
            event_steps(event, clock)
            events.append(event)
    values = {name: later(getattr(scenario, name)) for name in ("base_load", "fleet", "market")}
    values |= {"stations": tuple(map(later, scenario.stations)), "events": tuple(events)}
    values |= {"start": start, "days": days, "warm_up_days": warm_up_days}
    return scenario.model_copy(update=values)
