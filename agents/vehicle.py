"""One vehicle's life, as a SimPy process."""

from collections.abc import Generator, Sequence
from itertools import pairwise

import numpy as np
import simpy

from feederfleet.agents.garage import Garage


def start_vehicles(env: simpy.Environment, garage: Garage, during: list[simpy.Timeout]) -> None:
    """Start a process for each vehicle. `during` holds an event within each step.

    Vehicles that move in the same step wait on one event, so SimPy's queue doesn't grow with the
    fleet.
    """
    schedule = garage.schedule
    arrival = np.floor(schedule.plug_in_h / garage.step_h)
    # Leaving at the very end of a step is leaving in that step.
    departure = np.ceil(schedule.plug_out_h / garage.step_h) - 1
    moves = np.column_stack([arrival, departure]).clip(0, len(during)).astype(np.int32).ravel().data
    events = [*during, env.event()]  # What lies beyond the run never happens.
    bounds = schedule.vehicle.searchsorted(np.arange(len(garage.fleet) + 1)).tolist()
    for first, end in pairwise(bounds):
        env.process(_live(range(first, end), moves, events, garage))


def _live(
    stays: range, moves: Sequence[int], during: list[simpy.Event], garage: Garage
) -> Generator[simpy.Event, None, None]:
    for stay in stays:
        yield during[moves[2 * stay]]  # drive, and come home
        garage.plug_in(stay)
        yield during[moves[2 * stay + 1]]  # wait at the charger, and leave
        garage.unplug(stay)
