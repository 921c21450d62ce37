"""The distribution of a waiting time, whose density is a length's weight times a clock weight.

The wait is a stay or an absence. Its length falls in one of LENGTHS bins and its end in one of
SLOTS half hours: those of a working day, then those of a weekend day.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from feederfleet.common.compiled import compiled

# Every fast-math licence but those that would break the tests for NaN.
kernel = compiled(fastmath={"contract", "reassoc", "arcp", "nsz"})

# Days turn when the fewest people drive, so that a return at 01:00 counts as late, not early.
DAY_START_H = 4.0
WEEK_H = 168.0
YEAR_H = 365.25 * 24
SLOT_H = 0.5
DAY_SLOTS = 48
SLOTS = 2 * DAY_SLOTS
EDGES_H = np.concatenate(
    [
        [0, 0.05, 0.15, 0.3, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 12, 15, 18],
        24 * np.array([1, 1.5, 2, 3, 5, 7, 14, 28, 182]),
    ]
)
LENGTHS = len(EDGES_H) - 1
WAIT_BINS = LENGTHS + SLOTS
# A driver's weekly routine is kept in parts of the week that are this long.
PART_H, PARTS = 4, 42


@register_jitable
def day_of(time_h: Any) -> Any:
    """Days since a Monday."""
    return np.int64(np.floor((time_h - DAY_START_H) / 24)) + 3


@register_jitable
def hour_of(time_h: Any) -> Any:
    """The clock hour, from 4 to 28."""
    return time_h - 24.0 * (day_of(time_h) - 3)


@register_jitable
def is_weekend(time_h: Any) -> Any:
    return day_of(time_h) % 7 >= 5


@register_jitable
def slot_of(time_h: Any) -> Any:
    return np.int64((hour_of(time_h) - DAY_START_H) / SLOT_H) + DAY_SLOTS * is_weekend(time_h)


@register_jitable
def part_of(whole_h: Any) -> Any:
    return whole_h // PART_H % PARTS


@register_jitable
def bin_of(edges: np.ndarray, value: Any) -> Any:
    """The bin that holds each value; the outer bins take what lies beyond them."""
    return np.searchsorted(edges[1:-1], value, side="right")


@kernel
def _locate(time_h: float) -> tuple[float, float, float]:
    """Working days and weekend days completed, and the place among the slots."""
    day = day_of(time_h)
    weekday = day % 7
    place = (hour_of(time_h) - DAY_START_H) / SLOT_H + DAY_SLOTS * (weekday >= 5)
    return day // 7 * 5 + min(weekday, 5), day // 7 * 2 + max(weekday - 5, 0), place


@kernel
def _running_totals(weights: np.ndarray, totals: np.ndarray) -> None:
    totals[0] = 0.0
    for slot in range(SLOTS):
        totals[slot + 1] = totals[slot] + weights[LENGTHS + slot]


@kernel
def _integral(totals: np.ndarray, time_h: float) -> float:
    """The clock weights summed from a Monday up to time_h."""
    working, weekend, place = _locate(time_h)
    slot = int(place)
    today = totals[slot] + (place - slot) * (totals[slot + 1] - totals[slot])
    if slot >= DAY_SLOTS:
        today -= totals[DAY_SLOTS]
    return working * totals[DAY_SLOTS] + weekend * (totals[SLOTS] - totals[DAY_SLOTS]) + today


@kernel
def _time_at(totals: np.ndarray, integral: float) -> float:
    """The inverse of _integral."""
    working, weekend = totals[DAY_SLOTS], totals[SLOTS] - totals[DAY_SLOTS]
    weeks = np.floor(integral / (5 * working + 2 * weekend))
    rest = integral - weeks * (5 * working + 2 * weekend)
    day, first = 0, 0
    while day < 6 and rest >= (working if day < 5 else weekend):
        rest -= working if day < 5 else weekend
        day += 1
    if day >= 5:
        first, rest = DAY_SLOTS, rest + working
    slot = first
    while slot < first + DAY_SLOTS - 1 and totals[slot + 1] <= rest:
        slot += 1
    within = min((rest - totals[slot]) / max(totals[slot + 1] - totals[slot], 1e-30), 1.0)
    return (7 * weeks + day - 3) * 24 + DAY_START_H + (slot - first + within) * SLOT_H


@kernel
def tabulate(weights: np.ndarray, since_h: float, after_h: float, table: np.ndarray) -> None:
    """Prepare end_at for a wait that began at since_h and is known to last beyond after_h.

    weights is (WAIT_BINS,). table is (3, SLOTS + 1): running totals of the clock weights, their
    integral at each edge of a length, and the running mass of the lengths.
    """
    _running_totals(weights, table[0])
    # Counting from this week keeps the integrals small, and so their differences exact.
    origin_h = np.floor(since_h / WEEK_H) * WEEK_H
    for edge in range(LENGTHS + 1):
        table[1, edge] = _integral(table[0], max(since_h + EDGES_H[edge], after_h) - origin_h)
    table[2, 0] = 0.0
    for length in range(LENGTHS):
        mass = weights[length] * (table[1, length + 1] - table[1, length])
        table[2, length + 1] = table[2, length] + mass
    assert table[2, LENGTHS] >= 0, "the trip model's weights are not numbers"


@kernel
def _place_of(table: np.ndarray, level: float) -> tuple[int, float]:
    """The bin of length that holds a quantile, and the share of that bin's mass below it."""
    mass = level * table[2, LENGTHS]
    length = 0
    while length < LENGTHS - 1 and table[2, length + 1] <= mass:
        length += 1
    return length, (mass - table[2, length]) / max(table[2, length + 1] - table[2, length], 1e-300)


@kernel
def end_at(table: np.ndarray, since_h: float, after_h: float, level: float) -> float:
    """The time by which the tabulated wait has ended with probability level."""
    if after_h >= since_h + EDGES_H[LENGTHS]:
        return after_h + level * EDGES_H[LENGTHS]
    length, share = _place_of(table, level)
    integral = table[1, length] + share * (table[1, length + 1] - table[1, length])
    return max(np.floor(since_h / WEEK_H) * WEEK_H + _time_at(table[0], integral), after_h + 1e-3)


@kernel
def lasts_beyond(table: np.ndarray, since_h: float, time_h: float) -> float:
    """The chance that the tabulated wait has not ended by time_h; never quite zero."""
    length = 0
    while length < LENGTHS - 1 and since_h + EDGES_H[length + 1] <= time_h:
        length += 1
    integral = _integral(table[0], time_h - np.floor(since_h / WEEK_H) * WEEK_H)
    share = (integral - table[1, length]) / max(table[1, length + 1] - table[1, length], 1e-300)
    mass = table[2, length] + min(share, 1.0) * (table[2, length + 1] - table[2, length])
    return max(1 - mass / max(table[2, LENGTHS], 1e-300), 1e-12)


@kernel
def level_with_odds(
    table: np.ndarray,
    since_h: float,
    after_h: float,
    level: float,
    shared: np.ndarray,
    own: np.ndarray,
) -> float:
    """The level for end_at, with factors on the odds of ending in each hour.

    shared has one for each hour from after_h's, and own one for each part of the week.
    """
    first = int(np.floor(after_h))
    tabulated = scaled = 1.0  # the chances of lasting so far
    for hour in range(len(shared)):
        still = lasts_beyond(table, since_h, first + hour + 1.0)
        odds = shared[hour] * own[part_of(first + hour)]
        scaled_still = scaled * still / (still + odds * (tabulated - still))
        if scaled_still < 1 - level:
            share = (scaled - 1 + level) / (scaled - scaled_still)
            return 1 - tabulated + share * (tabulated - still)
        tabulated, scaled = still, scaled_still
    return 1 - tabulated * (1 - level) / scaled


@kernel
def level_with_skew(table: np.ndarray, level: float, skew: np.ndarray) -> float:
    """The level for end_at, moved within its bin: by a skew of -1 to its start, by 1 to its end."""
    length, share = _place_of(table, level)
    chance = (table[2, length + 1] - table[2, length]) / max(table[2, LENGTHS], 1e-300)
    return level + chance * skew[length] * share * (1 - share)


@kernel
def exposure(since_h: np.ndarray) -> np.ndarray:
    """(waits, LENGTHS, SLOTS): how much of each slot lies in each bin of length, for fitting."""
    spent = np.empty((len(since_h), LENGTHS, SLOTS), np.float32)
    for wait in range(len(since_h)):
        working, weekend, place = _locate(since_h[wait])
        for length in range(LENGTHS):
            working_end, weekend_end, end = _locate(since_h[wait] + EDGES_H[length + 1])
            for kind, days in enumerate((working_end - working, weekend_end - weekend)):
                begun = place if place // DAY_SLOTS == kind else 0.0
                ended = end if end // DAY_SLOTS == kind else 0.0
                for slot in range(kind * DAY_SLOTS, (kind + 1) * DAY_SLOTS):
                    part = min(max(ended - slot, 0.0), 1.0) - min(max(begun - slot, 0.0), 1.0)
                    spent[wait, length, slot] = days + part
            working, weekend, place = working_end, weekend_end, end
    return spent
