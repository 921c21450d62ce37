"""The simulation's loop: run to the next decision, take it, and settle the step."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from datetime import datetime
from functools import partial
from types import GeneratorType
from typing import Any

import numpy as np
import simpy

from feederfleet.agents.market.costs import Costing
from feederfleet.agents.market.price_forecasts import PriceForecasts
from feederfleet.agents.market.settlement import Account
from feederfleet.agents.market.standard_bid import standard_bid_kwh
from feederfleet.agents.market.tariff import Tariff
from feederfleet.agents.strategies.answers import Answers
from feederfleet.agents.strategies.choice import new_strategy
from feederfleet.agents.strategies.protocol import is_curtailed, strategy_name
from feederfleet.agents.strategies.rules import ByClock
from feederfleet.agents.strategies.station_forecasts import StationForecasts
from feederfleet.agents.strategies.trip_forecasts import TripForecasts
from feederfleet.agents.strategies.view import View
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.traffic import Traffic
from feederfleet.agents.vehicles.vehicle import INSTANT_H
from feederfleet.agents.vehicles.wear import Wear
from feederfleet.common.progress import Progress
from feederfleet.errors import InputError
from feederfleet.sim.caps import Cap
from feederfleet.sim.events import capping
from feederfleet.sim.feeder import Feeder
from feederfleet.sim.garbage import rare_collections
from feederfleet.sim.granting import Granting
from feederfleet.sim.hubs import Hubs
from feederfleet.sim.monitor import Monitor, Watch
from feederfleet.sim.outcome import Outcome
from feederfleet.sim.session_table import Opening
from feederfleet.sim.skipping import Skipping
from feederfleet.sim.station_tables import StationResults
from feederfleet.sim.step import Step
from feederfleet.sim.traces import Traces
from feederfleet.sim.world import World

Process = Callable[[Any], Generator[simpy.Event, Any, Any]]
"""A generator function that takes the simulation."""


class Simulation:
    """One run, a decision at a time. At the start of each step come, in this order: the day's bid
    if it is due, the step's movements, users' processes, the decision, and the monitor."""

    def __init__(
        self,
        world: World,
        processes: Iterable[Process] = (),
        watch: Watch | None = None,
        traced: Iterable[int] = (),
    ) -> None:
        self._world, self._traces, processes = world, Traces(world, traced), list(processes)
        clock, charging, market = world.clock, world.charging, world.market
        self.strategy = new_strategy(charging, market)
        """The scenario's strategy, as this run has used it."""
        self.env = simpy.Environment(-2 * clock.step_h)
        """The SimPy environment, in hours since the warm-up began."""
        curtailed = is_curtailed(self.strategy, charging)

        self._traffic = traffic = Traffic(world.driving, world.stays, world.layout, world.seed)
        traffic.start(self.env, delay_every_start=not curtailed, as_processes=bool(processes))
        self._sessions = sessions = traffic.sessions
        self._stations, trips = traffic.stations, _trip_forecasts(world, traffic)
        self._account, self._costing = Account(world.prices), _costing(world, sessions)
        self._feeder, self._monitor = Feeder(world), Monitor(world, watch)
        self._hubs = Hubs(traffic.stations, sessions, self._feeder)
        self._granting = Granting(
            sessions, trips, world.fleet.vehicles, self._feeder, self._hubs, curtailed
        )
        prices = PriceForecasts(world.prices, market, world.price_forecaster)
        tariff = self._costing.tariff
        self._view = View(
            world.fleet, sessions, self._account, market, trips, prices, tariff, self._feeder
        )
        self._answers = Answers(strategy_name(charging.strategy), self._view)
        bids = hasattr(self.strategy, "bid") or charging.standard_bid
        self._bids_due = Counter([0, *prices.gates.tolist()] * bids)

        self._step, self._steps, self._step_h = 0, clock.recorded.stop, clock.step_h
        self._observed, self._opening = False, Opening.of(sessions)
        self.env.timeout(-self.env.now)
        self._run_until(0)
        for event in world.events:
            self._start(partial(capping, event, clock))
        for process in processes:
            self._start(process)

    # The loop

    @property
    def done(self) -> bool:
        return self._step == self._steps

    def observe(self) -> View:
        """Run to the next decision, and return what is known there. In a process it only looks."""
        if self._observed or self.env.active_process:
            return self._view
        if self._step == self._steps:
            raise InputError("The simulation is done; take its result().")
        step, now_h = self._step, self._step * self._step_h
        if self._stations.all:
            self._stations.before_movements(step)
        self._run_until(now_h - INSTANT_H)
        for _ in range(self._bids_due.get(step, 0)):
            self._bid()
        if self._stations.swaps:
            self._stations.after_movements(step)
        self._sessions.open_step(step)
        simpy.Timeout(self.env, max(now_h - self.env.now, 0))
        self._run_until(now_h + INSTANT_H)
        self._observed = True
        return self._view

    def apply(self, power_kw: Any) -> Step:
        """Set each plugged-in vehicle's charger for one step, in the order of the view."""
        if not self._observed:
            if self.env.active_process:
                raise InputError("A process can't apply() a decision; it can cap() the fleet.")
            self.observe()
        step, sessions, span = self._step, self._sessions, self._feeder.span
        vehicles, site_kw = len(sessions), span.site_kw[step - span.steps.start]
        power_kw = self._answers.power_kw(power_kw, vehicles)
        asked_kw = sessions.request(step, power_kw, site_kw)
        if asked_kw is None:
            site_kw[:] = 0
            raise self._answers.beyond_a_charger(power_kw)
        granted_kw = self._granting.grant(step, asked_kw, site_kw)
        by_vehicle_kw = sessions.by_vehicle(granted_kw)
        self._account.meter(step, sessions.deliver(step, asked_kw, granted_kw, site_kw))
        if self._hubs.numbers:
            site_kw[self._hubs.site] = self._hubs.power_kw
        self._traces.add(step, sessions.batteries)
        self._move_on(1)
        return Step(step, by_vehicle_kw, span, sessions.ledger, self._costing)

    def play(self, progress: Progress | None = None) -> None:
        """Let the scenario's strategy take all the decisions that are left."""
        label = f"Simulating {strategy_name(self._world.charging.strategy)}"
        skipping = self._skipping()
        with rare_collections():
            while not self.done:
                if skipping and (steps := skipping.take(self._step, self._granting.last_curtailed)):
                    self._move_on(steps)
                else:
                    self.apply(self.strategy.decide(self.observe()))
                if progress and (skipping or self._step % 16 == 1 or self.done):
                    progress(label, self._step, self._steps)

    def outcome(self) -> Outcome:
        """What the finished run amounts to. It has yet to be refereed."""
        if not self.done:
            raise InputError(
                f"The simulation has {self._steps - self._step:,} steps to go; apply() a decision "
                "until it is done."
            )
        parts = self._sessions, self._opening, self._account, self._costing, self._monitor
        stations = StationResults(self._world, self._stations, self._sessions, self._hubs.limit_kw)
        return Outcome(self._world, self.strategy, *parts, stations)

    # What processes can do. It takes effect from the next decision.

    def until(self, time: datetime | str) -> simpy.Timeout:
        """An event at a local date and time, or now if that has passed."""
        return self.env.timeout(max(self._world.clock.hours_at(time) - self.env.now, 0))

    def cap(
        self,
        fleet_kw: float,
        buses: Iterable[int | str] | None = None,
        export_kw: float | None = None,
    ) -> Cap:
        """Hold the power that the fleet draws, or its part at these buses, to `fleet_kw`, and its
        export to `export_kw`. Without that, only an outage, a `fleet_kw` of 0, stops export."""
        if export_kw is None:
            export_kw = np.inf if fleet_kw else 0
        for power_kw in (fleet_kw, export_kw):
            if not power_kw >= 0:
                raise InputError(f"A cap of {power_kw} kW won't do; give 0 or more.")
        caps = self._granting.caps
        caps.append(Cap(float(fleet_kw), float(export_kw), self._world.sites_at(buses), caps))
        return caps[-1]

    def send_away(self, vehicle: int) -> bool:
        """Have a vehicle leave now, to return as it had planned. False if it isn't plugged in."""
        return self._traffic.send_away(vehicle, self._step)

    def _start(self, process: Process) -> None:
        generator = process(self) if callable(process) else None
        if not isinstance(generator, GeneratorType):
            raise InputError(
                f"processes: {getattr(process, '__name__', process)} is no generator function. "
                "Give one that takes the simulation and yields events, as in sim.env.timeout(1)."
            )
        self.env.process(generator)

    def _run_until(self, time_h: float) -> None:
        env = self.env
        while env.peek() <= time_h:
            env.step()

    def _bid(self) -> None:
        view, account, day = self._view, self._account, self._view.bidding_for
        if bid := getattr(self.strategy, "bid", None):
            account.bid_kwh[day] = self._answers.bid_kwh(bid(view), day.stop - day.start)
        else:
            account.bid_kwh[day] = standard_bid_kwh(account, view.interval, day)

    def _skipping(self) -> Skipping | None:
        world, strategy = self._world, self.strategy
        eventful = (
            self.env.peek() < np.inf
            or self._granting.caps
            or world.layout.stations
            or self._bids_due
        )
        if eventful or self._step or self._observed or not isinstance(strategy, ByClock):
            return None
        share = strategy.share(world.clock.hour_of_day, self._step_h)
        curtailed = is_curtailed(strategy, world.charging)
        if curtailed and not world.grid.batch:  # A wrong guess would cost many slow power flows.
            return None
        return Skipping(share, self._sessions, self._account, self._feeder, self._traces, curtailed)

    def _move_on(self, steps: int) -> None:
        """Power flow waits until its span is complete, to be solved as a batch."""
        step, span, first = self._step, self._feeder.span, self._world.clock.recorded.start
        self._step = self._view._step = step + steps
        self._observed = False
        if self._step < span.steps.stop:
            return
        if step >= first:
            self._monitor.check(span, span.site_kw)
        elif self._step == first:
            self._opening = Opening.of(self._sessions)
        self._feeder.next_span()


def _costing(world: World, sessions: Sessions) -> Costing:
    tariff = Tariff(world.tariff, world.clock, sessions.meter_kw)
    battery_price = np.array([group.battery_price_per_kwh for group in world.fleet.groups])
    wear = Wear(sessions.wear, battery_price, world.base.temperature_c, world.clock.step_h)
    return Costing(world.prices, world.market, tariff, wear)


def _trip_forecasts(world: World, traffic: Traffic) -> TripForecasts:
    return TripForecasts(
        traffic.sessions,
        world.driving,
        world.stays,
        traffic.visits,
        world.outlook,
        StationForecasts(traffic.stations, traffic.sessions, world.driving),
        world.charging,
        world.market.foresight == "perfect",
        world.seed,
    )


def simulate(world: World) -> Outcome:
    simulation = Simulation(world)
    simulation.play()
    return simulation.outcome()
