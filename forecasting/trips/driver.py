"""One driver through the fitted networks: remember a trip, and weigh what comes next.

Compiled and for one driver at a time, so that a result never depends on who else is in the batch,
and a run with a cached model needs no torch. network.py is the same arithmetic, for training.
"""

from typing import NamedTuple

import numpy as np

from feederfleet.forecasting.trips.clock import (
    DAY_SLOTS,
    EDGES_H,
    LENGTHS,
    SLOTS,
    WAIT_BINS,
    bin_of,
    day_of,
    hour_of,
    kernel,
    slot_of,
    tabulate,
)
from feederfleet.forecasting.trips.layers import accumulate, exponentiate
from feederfleet.forecasting.trips.model import (
    ANONYMOUS,
    AWAY,
    BINS,
    EARLIER_USE,
    EXPERIENCE,
    EXTRAS,
    INPUTS,
    LAST_TRIP,
    LAST_TRIP_USE,
    MEAN_TRIP,
    MEAN_TRIP_USE,
    MEMORY,
    MOMENT,
    NEXT_TRIP,
    NOVELTY,
    ONE,
    STAY,
    TRIP,
    TRUST,
    USE,
    USE_BINS,
    Weights,
)

# Habits fade by this share with every trip.
FADE = 0.02
USE_CLASSES = 8  # of as many bins each; a stay's length has effects for each class


class Scratch(NamedTuple):
    inputs: np.ndarray
    layer: np.ndarray
    output: np.ndarray
    table: np.ndarray  # of a waiting time, for end_at


@kernel
def new_scratch(weights: Weights) -> Scratch:
    inputs = np.zeros(weights.hidden.shape[1], np.float32)
    layer = np.zeros(max(weights.lstm.shape[1], weights.hidden.shape[2]), np.float32)
    return Scratch(
        inputs, layer, np.zeros(WAIT_BINS + EXTRAS, np.float32), np.zeros((3, SLOTS + 1))
    )


@kernel
def typical_use(weights: Weights) -> float:
    return weights.use_edges[USE_BINS // 2]


@kernel
def use_class(weights: Weights, used: float) -> int:
    return bin_of(weights.use_edges, used) * USE_CLASSES // USE_BINS


@kernel
def _describe(since_h: float, time_h: float, moment: np.ndarray) -> None:
    """A departure or arrival, and the wait that it ended, as MOMENT numbers of about unit size."""
    hour, weekday = hour_of(time_h), day_of(time_h) % 7
    sine, cosine = np.sin(hour * np.pi / 12), np.cos(hour * np.pi / 12)
    moment[0], moment[1] = sine, cosine
    moment[2], moment[3] = 2 * sine * cosine, cosine**2 - sine**2
    moment[4] = (hour - 16) / 6
    moment[5], moment[6], moment[7] = weekday == 4, weekday == 5, weekday == 6
    moment[8] = (weekday - 3) / 3
    known = not np.isnan(since_h)
    moment[9] = np.log(time_h - since_h + 0.1) / 2 - 1 if known else 0.0
    moment[10] = min(time_h - since_h, 120.0) / 36 - 0.5 if known else 0.0


@kernel
def _step_lstm(lstm: np.ndarray, state: np.ndarray, gates: np.ndarray) -> None:
    units = lstm.shape[1] // 4
    output, cell = state[MEMORY : MEMORY + units], state[MEMORY + units :]
    for i in range(units):
        state[MEMORY + 2 * units + i] = output[i]
    one, two = np.float32(1), np.float32(2)
    for i in range(4 * units):
        gates[i] = lstm[-1, i]
    accumulate(state[LAST_TRIP:NEXT_TRIP], lstm, gates)
    accumulate(output, lstm[TRIP:], gates)
    # The gates come in torch's order: input, forget, candidate, output. tanh x = 2 σ(2x) - 1.
    for i in range(2 * units, 3 * units):
        gates[i] *= two
    exponentiate(gates[: 4 * units])
    for i in range(4 * units):
        gates[i] /= one + gates[i]
    for i in range(units):
        cell[i] = gates[units + i] * cell[i] + gates[i] * (two * gates[2 * units + i] - one)
        output[i] = two * cell[i]
    exponentiate(output)
    for i in range(units):
        output[i] = gates[3 * units + i] * (output[i] - one) / (output[i] + one)


@kernel
def arrive(
    weights: Weights,
    state: np.ndarray,
    trip: tuple[float, float, float, float],
    scratch: Scratch,
) -> None:
    """Feed the LSTM a trip: the plug-in before, departure (both may be NaN), arrival and use."""
    plug_in_h, departure_h, arrival_h, used = trip
    for i in range(LAST_TRIP, MEMORY):
        state[i] = 0
    if not np.isnan(departure_h):
        _describe(plug_in_h, departure_h, state[LAST_TRIP:])
    _describe(departure_h, arrival_h, state[LAST_TRIP + MOMENT :])
    share = used / typical_use(weights)
    state[LAST_TRIP_USE], state[LAST_TRIP_USE + 1] = min(share, 10.0) - 1, np.log(share + 0.02)
    state[EARLIER_USE], state[EARLIER_USE + 1] = state[MEAN_TRIP_USE], state[MEAN_TRIP_USE + 1]
    if not state[ANONYMOUS]:
        _step_lstm(weights.lstm, state, scratch.layer)


@kernel
def _learn_habits(
    weights: Weights, state: np.ndarray, trip: tuple[float, float, float, float]
) -> None:
    """Add the trip that has just been fed to the LSTM to the driver's histograms and means."""
    if state[ANONYMOUS]:
        return
    plug_in_h, departure_h, arrival_h, used = trip
    state[EXPERIENCE] += FADE * (1 - state[EXPERIENCE])
    state[NOVELTY] = 1 / (1 + state[EXPERIENCE] / FADE)
    for i in range(TRIP):
        state[MEAN_TRIP + i] += state[NOVELTY] * (state[LAST_TRIP + i] - state[MEAN_TRIP + i])
    for i in range(BINS):
        state[i] *= np.float32(1 - FADE)
    bins = (
        AWAY + LENGTHS + slot_of(arrival_h),
        USE + bin_of(weights.use_edges, used),
        STAY + bin_of(EDGES_H, departure_h - plug_in_h),
        STAY + LENGTHS + slot_of(arrival_h if np.isnan(departure_h) else departure_h),
        AWAY + bin_of(EDGES_H, arrival_h - departure_h),
    )
    for known in range(2 if np.isnan(departure_h) else 5):
        for i in range(BINS):
            state[i] += weights.spread[bins[known], i]


@kernel
def observe(
    weights: Weights, state: np.ndarray, trip: tuple[float, float, float, float], scratch: Scratch
) -> None:
    # The stay assumed before a driver's first leg follows no trip, and so used nothing.
    if trip[3] > 0:
        arrive(weights, state, trip, scratch)
        _learn_habits(weights, state, trip)


@kernel
def _weigh(
    hidden: np.ndarray, last: np.ndarray, inputs: np.ndarray, habits: np.ndarray, scratch: Scratch
) -> None:
    """Run one network, and leave its weights for the bins, raised by habit, in scratch.output."""
    layer, output = scratch.layer[: hidden.shape[1]], scratch.output[: last.shape[1]]
    for i in range(len(layer)):
        layer[i] = 0
    accumulate(inputs[: len(hidden)], hidden, layer)
    for i in range(len(layer)):
        layer[i] = max(layer[i], np.float32(0))
    for i in range(len(output)):
        output[i] = last[-1, i]
    accumulate(layer, last, output)
    exponentiate(output)
    trust, clock_trust = output[TRUST], output[TRUST + 1]
    split = USE_BINS if len(output) == USE_BINS + EXTRAS else LENGTHS
    for i in range(len(output) - EXTRAS):
        output[i] *= np.float32(1) + (trust if i < split else clock_trust) * habits[i]


@kernel
def weigh_departure(
    weights: Weights,
    state: np.ndarray,
    plug_in_h: float,
    after_h: float,
    length_factors: np.ndarray,
    scratch: Scratch,
) -> None:
    """Tabulate the end of the present stay, given its use too: for drawing a session whole."""
    for i in range(NEXT_TRIP, MEMORY):
        state[i] = 0
    _weigh(weights.hidden[0], weights.departure, state[ONE:], state[STAY:], scratch)
    for length in range(LENGTHS):
        scratch.output[length] *= length_factors[length]
    tabulate(scratch.output, plug_in_h, after_h, scratch.table)


@kernel
def forecast_departure(
    weights: Weights, state: np.ndarray, plug_in_h: float, after_h: float, scratch: Scratch
) -> None:
    """Tabulate the end of the present stay from what is known at plug-in.

    That leaves out the latest use: it is metered during the stay, and a short stay caps it.
    """
    inputs, units = scratch.inputs, len(scratch.inputs) - INPUTS
    for i in range(INPUTS):
        inputs[i] = state[ONE + i] if ONE + i < NEXT_TRIP else 0
    for i in range(2):
        inputs[MEAN_TRIP_USE - ONE + i] = inputs[LAST_TRIP_USE - ONE + i] = state[EARLIER_USE + i]
    for i in range(units):
        inputs[INPUTS + i] = state[MEMORY + 2 * units + i]
    _weigh(weights.hidden[3], weights.forecast, inputs, state[STAY:], scratch)
    tabulate(scratch.output, plug_in_h, after_h, scratch.table)


@kernel
def weigh_arrival(
    weights: Weights,
    state: np.ndarray,
    plug_in_h: float,
    departure_h: float,
    after_h: float,
    scratch: Scratch,
) -> None:
    """Tabulate the end of the absence in scratch.table, by the departure's pattern."""
    for i in range(NEXT_TRIP, MEMORY):
        state[i] = 0
    _describe(plug_in_h, departure_h, state[NEXT_TRIP:])
    pattern = weights.pattern[slot_of(departure_h) % DAY_SLOTS]
    _weigh(weights.hidden[1], weights.arrival[pattern], state[ONE:], state[AWAY:], scratch)
    tabulate(scratch.output, departure_h, after_h, scratch.table)


@kernel
def use_at(
    weights: Weights,
    state: np.ndarray,
    departure_h: float,
    arrival_h: float,
    level: float,
    scratch: Scratch,
) -> tuple[float, float]:
    """A quantile and the mean of the absence's use. It follows weigh_arrival."""
    _describe(departure_h, arrival_h, state[NEXT_TRIP + MOMENT :])
    pattern = weights.pattern[slot_of(departure_h) % DAY_SLOTS]
    _weigh(weights.hidden[2], weights.use[pattern], state[ONE:], state[USE:], scratch)
    output, edges = scratch.output, weights.use_edges
    total = moment = 0.0
    for i in range(USE_BINS):
        total += output[i]
        moment += output[i] * (edges[i] + edges[i + 1]) / 2
    rest, i = level * total, 0
    while i < USE_BINS - 1 and rest >= output[i]:
        rest -= output[i]
        i += 1
    return edges[i] + min(rest / output[i], 1.0) * (edges[i + 1] - edges[i]), moment / total
