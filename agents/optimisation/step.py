"""One step of the interior-point search. Its loops are short so that each is vectorised."""

import numpy as np

from feederfleet.agents.optimisation.newton import (
    System,
    Variables,
    factorise,
    kernel,
    price_change,
)
from feederfleet.agents.optimisation.start import HIGH, LOW, PATH, REDUCED, ROOM, VALUE

_BOUNDARY_MARGIN = 0.1  # the share of its distance to a bound that a variable always keeps


@kernel
def newton_step(
    v: Variables,
    system: System,
    state: np.ndarray,
    unmet: np.ndarray,
    target: float,
    overshoot: float,
    new: np.ndarray,
) -> float:
    """Step into `new`, towards the central path at the barrier `target`. Returns the gap."""
    value, room, low, high = state[VALUE], state[ROOM], state[LOW], state[HIGH]
    reduced, path, count = state[REDUCED], state[PATH], state.shape[1]
    # The new state's rows serve as work space first, since fresh memory is slow to touch.
    inverse_hessian, move, change = new[ROOM], new[VALUE], new[REDUCED]
    to_low, to_high = new[LOW], new[HIGH]
    for n in range(count):
        inverse_hessian[n] = 1 / (low[n] * room[n] + high[n] * value[n])
    for n in range(count):
        push = target * path[n] * (room[n] - value[n]) - reduced[n] * value[n] * room[n]
        move[n] = push * inverse_hessian[n]
    for n in range(count):
        inverse_hessian[n] *= value[n] * room[n]
    price_change(v, system, factorise(v, system, inverse_hessian), move, unmet, change)
    for n in range(count):
        move[n] += inverse_hessian[n] * change[n]
    for n in range(count):
        to_low[n] = (target * path[n] - low[n] * move[n]) / value[n] - low[n]
    for n in range(count):
        to_high[n] = (target * path[n] + high[n] * move[n]) / room[n] - high[n]
    length = inverse_hessian
    for n in range(count):
        length[n] = abs(move[n]) / (value[n] if move[n] < 0 else room[n])
    dual = _step_lengths(v, length, overshoot)
    for n in range(count):
        move[n] *= length[n]
    for n in range(count):
        new[ROOM, n] = room[n] - move[n]
    for n in range(count):
        move[n] += value[n]
    for n in range(count):
        to_low[n] = max(low[n] + dual * to_low[n], _BOUNDARY_MARGIN * low[n])
    for n in range(count):
        to_high[n] = max(high[n] + dual * to_high[n], _BOUNDARY_MARGIN * high[n])
    for n in range(count):
        change[n] = reduced[n] - dual * change[n]
    gap = 0.0
    for n in range(count):
        gap += new[VALUE, n] * new[LOW, n] + new[ROOM, n] * new[HIGH, n]
    return gap


@kernel
def _step_lengths(v: Variables, spent: np.ndarray, overshoot: float) -> float:
    """Turn the share of its room that a whole step would spend into each variable's step length.
    Returns the longest.

    A stay that would pass a bound takes a shorter step as a whole, so that its rows still hold.
    """
    by_stay, largest = np.zeros(len(v.first_slot)), 1.0
    for j in range(len(by_stay)):
        most = 0.0
        for part in range(2):
            for n in range(v.spans[part, j], v.spans[part, j + 1]):
                most = max(most, spent[n])
        by_stay[j], largest = most, max(largest, most)
    for n in range(len(v.period), len(spent)):
        largest = max(largest, spent[n])
    least = (1 - _BOUNDARY_MARGIN) / min(1.0, (1 - _BOUNDARY_MARGIN) / largest + overshoot)
    for j in range(len(by_stay)):
        length = (1 - _BOUNDARY_MARGIN) / max(by_stay[j], least)
        for part in range(2):
            for n in range(v.spans[part, j], v.spans[part, j + 1]):
                spent[n] = length
    for n in range(len(v.period), len(spent)):
        spent[n] = (1 - _BOUNDARY_MARGIN) / max(spent[n], least)
    return (1 - _BOUNDARY_MARGIN) / least
