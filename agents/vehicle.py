"""One vehicle's life, as a SimPy process."""

from collections.abc import Generator, Sequence
from itertools import pairwise

import numpy as np
import simpy

from feederfleet.agents.garage import Garage


def start_vehicles(env: simpy.Environment, garage: Garage, steps: int) -> None:
    """Start a process for each vehicle. The environment's unit of time is the step."""
    # Vehicles that move in the same step wait on one event, so SimPy's queue doesn't grow with
    # the fleet. The last event stands for all that lies beyond the run, and never happens.
    during = [env.timeout(step + 0.5) for step in range(steps)] + [env.event()]
    schedule = garage.schedule

    def step_of(hours: np.ndarray) -> memoryview:
        return hours.clip(0, steps).astype(np.int32).data

    arrival = step_of(np.floor(schedule.plug_in_h / garage.step_h))
    # Leaving at the very end of a step is leaving in that step.
    departure = step_of(np.ceil(schedule.plug_out_h / garage.step_h) - 1)
    bounds = schedule.vehicle.searchsorted(np.arange(len(garage.fleet) + 1)).tolist()
    for first, end in pairwise(bounds):
        env.process(_live(range(first, end), arrival, departure, during, garage))


def _live(
    stays: range,
    arrival: Sequence[int],
    departure: Sequence[int],
    during: list[simpy.Event],
    garage: Garage,
) -> Generator[simpy.Event, None, None]:
    plug_in, unplug = garage.plug_in, garage.unplug
    for stay in stays:
        yield during[arrival[stay]]  # drive, and come home
        plug_in(stay)
        yield during[departure[stay]]  # wait at the charger, and leave
        unplug(stay)
