"""What a strategy may know of stations: their usual arrivals, and what has happened so far."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from feederfleet.agents.strategies.departures import Departures
from feederfleet.agents.vehicles.itineraries import Driving
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.dependants import LEARNT_DAYS, Dependants
from feederfleet.agents.vehicles.stations.operation import Stations
from feederfleet.agents.vehicles.stations.settings import LEAST_GAIN_SOC
from feederfleet.agents.vehicles.stations.stops import VISITOR
from feederfleet.agents.vehicles.stations.visitors import poisson_times
from feederfleet.forecasting.trips.stays import LEVELS

_LONGEST_STAY_H = 24 * 30.0
# How many days of its usual load a hub's own record must outweigh.
_PRIOR_DAYS = 7
# A driver who waits for a plug may have left once that is this likely.
_EARLY_CHANCE = 0.1


class Bays(NamedTuple):
    """Stays of batteries at swap stations."""

    future: np.ndarray
    vehicle: np.ndarray
    ready_h: np.ndarray
    trip_kwh: np.ndarray
    belief: np.ndarray  # rows of `stock_beliefs`


class StationForecasts:
    def __init__(self, stations: Stations, sessions: Sessions, driving: Driving) -> None:
        self._stations, self._sessions, self._fleet = stations, sessions, driving.fleet
        self._clock, self.layout = driving.clock, stations.layout

    def stock_beliefs(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each swap station, the start, quantiles of length and required charge of a stay of
        each battery of the first stock, and of one that comes in at each step.

        A battery with n ahead of it goes to the next driver but n, and the time until then is
        gamma-distributed in the number of drivers expected.
        """
        clock, beliefs = self._clock, []
        for number, swap in self._stations.swaps.items():
            stock, steps = swap.settings.batteries, clock.recorded.stop
            start_h = np.append(np.zeros(stock), (np.arange(steps) + 0.5) * clock.step_h)
            # One place earlier, since those ahead may not all be ready when their turn comes.
            drivers = gammaincinv(np.arange(stock).clip(1)[:, None], LEVELS)
            stay_h = [self._hours_until(number, 0, start_h[:stock], drivers)]
            for first, end in pairwise(clock.day_starts[clock.day_starts <= steps]):
                today_h = start_h[stock + first : stock + end]
                stay_h.append(self._hours_until(number, first, today_h, drivers[-1]))
            required_kwh = self._sessions.batteries["minimum_kwh"][swap.bays[0]]
            beliefs.append((start_h, np.concatenate(stay_h), np.full(len(start_h), required_kwh)))
        return beliefs

    def coming_bays(
        self, step: int, hours: float, count: int, rng: np.random.Generator
    ) -> list[Bays]:
        """The swaps of `count` futures at each station, which take the batteries in turn."""
        clock, drawn, first = self._clock, [], 0
        for number, swap in self._stations.swaps.items():
            ahead = slice(step, step + round(hours / clock.step_h))
            expected, _, trip_kwh = self._swaps(number, ahead)
            settings = swap.settings
            in_turn = swap.bays[list(swap.stock)]
            for future in range(count):
                at = step + poisson_times(expected, rng)
                vehicle = np.resize(in_turn, len(at))
                order = np.argsort(vehicle, kind="stable")
                row = at.astype(np.int64)
                # Beliefs end with the run. Later steps take an earlier day's.
                day = round(24 / clock.step_h)
                row -= day * np.ceil((row + 1 - clock.recorded.stop) / day).clip(0).astype(np.int64)
                drawn.append(
                    Bays(
                        np.full(len(at), future),
                        vehicle[order],
                        at[order] * clock.step_h + settings.swap_minutes / 60,
                        np.full(len(at), trip_kwh),
                        first + settings.batteries + row[order].clip(0),
                    )
                )
            first += settings.batteries + clock.recorded.stop
        return drawn

    def plug_needed(self, step: int, believed: Callable[[], Departures]) -> np.ndarray:
        """For each plugged-in vehicle, whether its station is so far behind that, at full power,
        it would fill all that are there only after somebody who waits may have left."""
        sessions, now_h = self._sessions, step * self._clock.step_h
        needed = np.zeros(len(sessions), bool)
        for number, car_park in self._stations.car_parks.items():
            if not (waiting := car_park.waiting):
                continue
            here = sessions.records["meter"][sessions.present] == number + 1
            plugged = sessions.batteries[sessions.present_vehicle[here]]
            room_kwh = (plugged["capacity_kwh"] - plugged["stored_kwh"]) / plugged["efficiency"]
            backlog_kwh = room_kwh.sum() + sum(driver.room_kwh for driver in waiting.values())
            visits = np.array(list(waiting))
            early_h = believed().at(visits, _EARLY_CHANCE, np.full(len(visits), now_h))
            needed[here] = now_h + backlog_kwh / car_park.settings.limit_kw >= early_h.min()
        return needed

    def swapped_kwh(self, before_h: float) -> float:
        """What the fleet's drivers have taken from the bays, which no session has as its trip."""
        total_kwh = 0.0
        for swap in self._stations.swaps.values():
            stops = swap.stops
            stops = stops[(stops["vehicle"] != VISITOR) & (stops["start_h"] < before_h)]
            total_kwh += (stops["stored_kwh"] - stops["arrived_kwh"]).sum()
        return float(total_kwh)

    def hub_kw(self, steps: slice) -> np.ndarray:
        """(steps, sites), as known at the first: the usual, scaled by how much has come lately."""
        day = 24 / self._clock.step_h
        forecast_kw = np.zeros((steps.stop - steps.start, len(self._fleet.sites.bus)))
        past = slice(max(steps.start - round(LEARNT_DAYS * day), 0), steps.start)
        for number, hub in self._stations.hubs.items():
            (visitors_kw, mean_kw), dependants = self._visitors_kw[number], self._dependants[number]
            hourly_kw = dependants.hourly_kw(steps.start) / dependants.efficiency
            usual_kw = visitors_kw[steps] + hourly_kw[self._hour[steps]]
            past_kw = visitors_kw[past] + hourly_kw[self._hour[past]]
            drawn_kw = self._sessions.meter_kw[past, number + 1]
            prior = (mean_kw + hourly_kw.mean()) * _PRIOR_DAYS * day + 1e-9
            power_kw = usual_kw * (drawn_kw.sum() + prior) / (past_kw.sum() + prior)
            column = forecast_kw[: len(power_kw), self.layout.first_site + number]
            column[:] = np.minimum(power_kw, hub.settings.limit_kw)
        return forecast_kw

    def _hours_until(
        self, station: int, step: int, start_h: np.ndarray, drivers: np.ndarray
    ) -> np.ndarray:
        """From each start until so many drivers are expected to have come, as known at `step`."""
        step_h = self._clock.step_h
        ahead = slice(step, step + round(_LONGEST_STAY_H / step_h))
        expected, usual, _ = self._swaps(station, ahead)
        edges_h, so_far = (step + np.arange(len(expected) + 1)) * step_h, (expected + 1e-9).cumsum()
        # Beyond those steps, drivers go on coming at the mean rate.
        edges_h = np.append(edges_h, edges_h[-1] + _LONGEST_STAY_H)
        so_far = np.r_[0, so_far, so_far[-1] + (usual + 1e-9) / step_h * _LONGEST_STAY_H]
        end_h = np.interp(np.interp(start_h, edges_h, so_far)[:, None] + drivers, so_far, edges_h)
        return end_h - start_h[:, None]

    def _swaps(self, station: int, steps: slice) -> tuple[np.ndarray, float, float]:
        """As known at the first of these steps: the drivers expected in each, those in a mean
        step, and the kWh that a driver has used."""
        (visitors, usual), dependants = self._visitors[station], self._dependants[station]
        bay = self._fleet.vehicles[self._stations.swaps[station].bays[0]]
        driven_kwh = dependants.hourly_kw(steps.start) * self._clock.step_h
        used_kwh = usual * self.layout.stations[station].visitors.mean_kwh * bay["efficiency"]
        # A swap makes good at least this much of a dependant's driving.
        gain_soc = max(bay["min_soc"] - dependants.low_soc, LEAST_GAIN_SOC)
        swaps = driven_kwh / (gain_soc * bay["battery_kwh"])
        usual += swaps.mean()
        expected = visitors[steps] + swaps[self._hour[steps]]
        return expected, usual, (used_kwh + driven_kwh.mean()) / max(usual, 1e-9)

    @cached_property
    def _hour(self) -> np.ndarray:
        return self._clock.hour_of_day.astype(np.int64)

    @cached_property
    def _dependants(self) -> dict[int, Dependants]:
        return {n: self._stations.dependants(n) for n in self._stations.hubs | self._stations.swaps}

    @cached_property
    def _visitors(self) -> list[tuple[np.ndarray, float]]:
        """Those that each station expects in each step, and in a mean one."""
        expected = (each.visitors.expected(self._clock) for each in self.layout.stations)
        return [(each, each.mean()) for each in expected]

    @cached_property
    def _visitors_kw(self) -> dict[int, tuple[np.ndarray, float]]:
        """The same as each hub's load. A visitor draws, on the mean, half a stay after arriving."""
        step_h, load_kw = self._clock.step_h, {}
        for number, hub in self._stations.hubs.items():
            model = self.layout.stations[number].visitors
            stay_h = model.mean_kwh / hub.settings.plug_kw
            if model.sample is not None and model.sample.stay_h is not None:
                stay_h = model.sample.stay_h.mean()
            arriving_kw = self._visitors[number][0] * model.mean_kwh / step_h
            steps = np.arange(len(arriving_kw))
            power_kw = np.interp(steps - stay_h / 2 / step_h, steps, arriving_kw)
            load_kw[number] = power_kw, power_kw.mean()
        return load_kw
