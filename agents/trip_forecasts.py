"""What a strategy may know of trips to come: never more than was known at the time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feederfleet.agents.departures import Departures, Hedge
from feederfleet.agents.garage import Garage
from feederfleet.agents.schedule import Schedule, Scheduler
from feederfleet.agents.settings import ChargingSettings
from feederfleet.forecasting.trips.outlook import Outlook
from feederfleet.forecasting.trips.stays import Expected, Stays


@dataclass(frozen=True)
class Futures:
    """Stays that have not yet begun, in equally likely futures, by future, vehicle and time."""

    count: int
    future: np.ndarray
    vehicle: np.ndarray
    ready_h: np.ndarray
    trip_kwh: np.ndarray
    """Taken from the battery on the way to this stay."""
    required_kwh: np.ndarray
    """To be in the battery when the stay ends."""
    departures: Departures
    """As they would be believed when the stay begins."""


class TripForecasts:
    """Beliefs about the garage's stays, and draws of stays to come."""

    def __init__(
        self,
        garage: Garage,
        scheduler: Scheduler,
        stays: Stays,
        outlook: Outlook | None,
        settings: ChargingSettings,
        hindsight: bool,
        rng: np.random.Generator,
    ) -> None:
        self._garage, self._scheduler, self._stays = garage, scheduler, stays
        self._outlook, self._hindsight, self._rng = outlook, hindsight, rng
        self._declared = hindsight or settings.departures == "declared"
        self._hedge = Hedge(settings.service_level, len(garage.fleet))
        self._deadline_h = np.full(len(garage.stays), np.nan)

    @property
    def risk(self) -> float:
        """The chance of leaving before its deadline that is now accepted for a stay."""
        return self._hedge.risk

    @cached_property
    def _beliefs(self) -> tuple[Departures, np.ndarray]:
        schedule = self._garage.schedule
        if self._declared:
            return self._declare(schedule, self._stays)
        assert self._outlook is not None
        return self._predict(schedule, self._stays, self._outlook.expected())

    @property
    def departures(self) -> Departures:
        return self._beliefs[0]

    @property
    def required_kwh(self) -> np.ndarray:
        """For each stay, the minimum charge, or more if the next trip is believed to need it."""
        return self._beliefs[1]

    def deadline_h(self, stays: np.ndarray) -> np.ndarray:
        """When each stay should have its required charge. It is set when first asked for."""
        deadline_h = self._deadline_h[stays]
        unset = np.isnan(deadline_h)
        if unset.any():
            new = stays[unset]
            stay = self._garage.stays[new]
            car = self._garage.fleet.vehicles[stay["vehicle"]]
            missing_kwh = np.maximum(self.required_kwh[new] - stay["arrived_kwh"], 0)
            earliest_h = stay["ready_h"] + missing_kwh / (car["charger_kw"] * car["efficiency"])
            self._hedge.update(*self._garage.service.tolist())
            deadline_h[unset] = self._deadline_h[new] = self.departures.at(
                new, self.risk, earliest_h
            )
        return deadline_h

    def futures(self, step: int, hours: float, count: int) -> Futures:
        """Draw the stays that begin within `hours` of this step. Hindsight gives the true ones."""
        clock = self._scheduler.clock
        now_h = step * clock.step_h
        if self._hindsight:
            schedule, count = self._garage.schedule, 1
            future = np.zeros(len(schedule.row), int)
            departures, required_kwh = self._beliefs
        else:
            assert self._outlook is not None
            wall_h = clock.wall_h[step] + self._scheduler.shift_h
            drawn = self._outlook.draw(wall_h, wall_h + hours, count)
            schedule = self._scheduler.schedule(drawn.stays, self._rng)
            future = drawn.scenario[schedule.row]
            if self._declared:
                departures, required_kwh = self._declare(schedule, drawn.stays)
            else:
                departures, required_kwh = self._predict(schedule, drawn.stays, drawn.expected)
        coming = np.flatnonzero(
            (schedule.plug_in_h >= now_h) & (schedule.plug_in_h < now_h + hours)
        )
        return Futures(
            count,
            future[coming],
            schedule.vehicle[coming],
            schedule.ready_h[coming],
            schedule.trip_kwh[coming],
            required_kwh[coming],
            Departures(departures.plug_in_h[coming], departures.stay_h[coming]),
        )

    def _declare(self, schedule: Schedule, stays: Stays) -> tuple[Departures, np.ndarray]:
        """A driver who declares the departure declares the trip too."""
        same_vehicle = np.diff(stays.vehicle, append=-1) == 0
        in_order = np.diff(stays.plug_in_h, append=0) >= 0
        next_used = np.roll(stays.used, -1) * (same_vehicle & in_order)
        stay_h = (schedule.plug_out_h - schedule.plug_in_h)[:, None]
        return Departures(schedule.plug_in_h, stay_h), self._required_kwh(schedule, next_used)

    def _predict(
        self, schedule: Schedule, stays: Stays, expected: Expected
    ) -> tuple[Departures, np.ndarray]:
        stay_h = expected.stay_h[schedule.row]
        wall_h = stays.plug_in_h[schedule.row] - self._scheduler.shift_h
        for lengths_h in stay_h.T:  # Drivers keep their clock times when clocks change.
            lengths_h[:] = self._scheduler.clock.elapsed_h(wall_h + lengths_h) - schedule.plug_in_h
        required_kwh = self._required_kwh(schedule, expected.next_used)
        return Departures(schedule.plug_in_h, stay_h), required_kwh

    def _required_kwh(self, schedule: Schedule, next_used: np.ndarray) -> np.ndarray:
        vehicles, vehicle = self._garage.fleet.vehicles, schedule.vehicle
        battery_kwh = vehicles["battery_kwh"][vehicle]
        trip_kwh = self._scheduler.trip_kwh(vehicle, next_used[schedule.row], schedule.plug_in_h)
        return trip_kwh.clip(vehicles["min_soc"][vehicle] * battery_kwh, battery_kwh)
