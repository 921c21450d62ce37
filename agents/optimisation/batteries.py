"""Each stay alone: its cheapest schedule at given prices, exactly, and what a schedule costs."""

from typing import NamedTuple

import numpy as np

from feederfleet.agents.optimisation.problem import Problem, Stays
from feederfleet.common.compiled import compiled

# Prices this near are equal, and then a battery charges early and doesn't discharge.
_TIE = 1e-10


class Batteries(NamedTuple):
    """Stays with their periods, which are the slots that they touch, laid end to end.

    Energy is at the battery, and levels count from its floor.
    """

    edges: np.ndarray  # (stays + 1,) each stay's first period
    first_slot: np.ndarray
    scenario: np.ndarray
    site: np.ndarray
    efficiency: np.ndarray
    start_kwh: np.ndarray
    required_kwh: np.ndarray
    full_kwh: np.ndarray
    # By period:
    presence: np.ndarray
    leaving: np.ndarray  # as the period ends
    most_in_kwh: np.ndarray
    most_out_kwh: np.ndarray
    import_cost: np.ndarray  # per kWh at the grid, beside the site's price
    export_cost: np.ndarray
    shortfall_price: float
    uncharged_price: float


class Schedule(NamedTuple):
    level_kwh: np.ndarray  # (periods,)
    site_kwh: np.ndarray  # (scenarios, slots, sites) expected, net
    cost: np.ndarray  # (scenarios,) all that is not charged by site: surcharges, wear, departures


def batteries_of(problem: Problem) -> Batteries:
    prices = float(problem.shortfall_price), float(problem.uncharged_price)
    return _packed(problem.stays, problem.import_surcharge, problem.export_cost, *prices)


@compiled
def _packed(
    stays: Stays,
    import_cost: np.ndarray,
    export_cost: np.ndarray,
    shortfall_price: float,
    uncharged_price: float,
) -> Batteries:
    count, slots = stays.presence.shape
    edges, first = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
    for j in range(count):
        edges[j + 1] = edges[j]
        for t in range(slots - 1, -1, -1):
            if stays.presence[j, t] > 0:
                first[j] = t
                edges[j + 1] += 1
    by_stay, by_period = np.empty((3, count)), np.empty((6, edges[-1]))
    for j in range(count):
        by_stay[0, j] = stays.stored_kwh[j] - stays.floor_kwh[j]
        by_stay[1, j] = max(stays.required_kwh[j] - stays.floor_kwh[j], 0.0)
        by_stay[2, j] = stays.battery_kwh[j] - stays.floor_kwh[j]
        for i in range(edges[j], edges[j + 1]):
            t = first[j] + i - edges[j]
            by_period[0, i] = stays.presence[j, t]
            by_period[1, i] = by_period[0, i] - (stays.presence[j, t + 1] if t + 1 < slots else 0)
            by_period[2, i] = stays.hours[j, t] * stays.charger_kw[j] * stays.efficiency[j]
            by_period[3, i] = stays.hours[j, t] * stays.discharge_kw[j] / stays.efficiency[j]
            by_period[4, i], by_period[5, i] = import_cost[t], export_cost[j, t]
    return Batteries(
        edges,
        first,
        stays.scenario,
        stays.site,
        stays.efficiency,
        by_stay[0],
        by_stay[1],
        by_stay[2],
        by_period[0],
        by_period[1],
        by_period[2],
        by_period[3],
        by_period[4],
        by_period[5],
        shortfall_price,
        uncharged_price,
    )


@compiled
def best_response(b: Batteries, site_price: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The level after each period that is cheapest for each stay alone, at `site_price` by
    (scenario, slot, site), and by scenario the most that wasting energy could gain beyond that.

    The worth of a stored kWh falls with the level, in steps. Going back through a period, a
    departure raises it, and the chances to charge and to discharge each add a step at their price.
    """
    slots = site_price.shape[1]
    level_kwh, waste = np.empty(len(b.presence)), np.zeros(len(site_price))
    width, worth = np.empty(3 * slots + 2), np.empty(3 * slots + 2)
    fill_to, drain_to = np.empty(slots), np.empty(slots)
    for j in range(len(b.site)):
        steps, width[0], worth[0] = 1, b.full_kwh[j], 0.0
        for i in range(b.edges[j + 1] - 1, b.edges[j] - 1, -1):
            k = i - b.edges[j]
            if b.leaving[i] > 0:
                steps = _add_departure(b, j, b.leaving[i], width, worth, steps)
            price = site_price[b.scenario[j], b.first_slot[j] + k, b.site[j]]
            buy = b.presence[i] * (price + b.import_cost[i]) / b.efficiency[j]
            sell = b.presence[i] * (price - b.export_cost[i]) * b.efficiency[j]
            fill_to[k], drain_to[k] = _level_at_price(buy, width, worth, steps), b.full_kwh[j]
            if b.most_out_kwh[i] > 0:
                waste[b.scenario[j]] += max(sell - buy, 0.0) * b.most_out_kwh[i]
                sell = min(sell, buy)
                drain_to[k] = _level_at_price(sell, width, worth, steps)
                steps = _insert(b.most_out_kwh[i], sell, width, worth, steps)
            elif fill_to[k] == 0:
                continue
            steps = _insert(b.most_in_kwh[i], buy, width, worth, steps)
            steps = _trim(b.most_in_kwh[i], b.full_kwh[j], width, worth, steps)
        kwh = b.start_kwh[j]
        for i in range(b.edges[j], b.edges[j + 1]):
            k = i - b.edges[j]
            kwh += _within_charger(b, i, min(max(kwh, fill_to[k]), drain_to[k]) - kwh)
            level_kwh[i] = kwh
    return level_kwh, waste


@compiled(inline=True)
def _within_charger(b: Batteries, period: int, gain_kwh: float) -> float:
    return min(max(gain_kwh, -b.most_out_kwh[period]), b.most_in_kwh[period])


@compiled(inline=True)
def _add_departure(
    b: Batteries, j: int, chance: float, width: np.ndarray, worth: np.ndarray, steps: int
) -> int:
    short_kwh, n = b.required_kwh[j], 0
    while n < steps:
        if 1e-12 < short_kwh < width[n] - 1e-12:
            for later in range(steps, n, -1):
                width[later], worth[later] = width[later - 1], worth[later - 1]
            width[n], width[n + 1] = short_kwh, width[n] - short_kwh
            steps += 1
        worth[n] += chance * (b.uncharged_price + b.shortfall_price * (short_kwh > 1e-12))
        short_kwh -= width[n]
        n += 1
    return steps


@compiled(inline=True)
def _level_at_price(price: float, width: np.ndarray, worth: np.ndarray, steps: int) -> float:
    """The level up to which a kWh is worth at least `price`."""
    kwh = 0.0
    for n in range(steps):
        kwh += width[n] * (worth[n] >= price - _TIE * abs(price))
    return kwh


@compiled(inline=True)
def _insert(kwh: float, price: float, width: np.ndarray, worth: np.ndarray, steps: int) -> int:
    n = steps
    while n > 0 and worth[n - 1] < price:
        width[n], worth[n] = width[n - 1], worth[n - 1]
        n -= 1
    width[n], worth[n] = kwh, price
    return steps + 1


@compiled(inline=True)
def _trim(
    skip_kwh: float, keep_kwh: float, width: np.ndarray, worth: np.ndarray, steps: int
) -> int:
    kept = 0
    for n in range(steps):
        kwh = min(width[n] - skip_kwh, keep_kwh)
        skip_kwh = max(skip_kwh - width[n], 0.0)
        if kwh > 0:
            width[kept], worth[kept] = kwh, worth[n]
            kept, keep_kwh = kept + 1, keep_kwh - kwh
    return kept


@compiled
def feasible_schedule(b: Batteries, level_kwh: np.ndarray, shape: tuple[int, int, int]) -> Schedule:
    """The schedule that comes as near these levels as chargers and batteries allow."""
    schedule = Schedule(np.empty(len(level_kwh)), np.zeros(shape), np.zeros(shape[0]))
    for j in range(len(b.site)):
        kwh, cost = b.start_kwh[j], 0.0
        for i in range(b.edges[j], b.edges[j + 1]):
            gain_kwh = _within_charger(b, i, min(max(level_kwh[i], 0.0), b.full_kwh[j]) - kwh)
            kwh += gain_kwh
            drawn = b.presence[i] * max(gain_kwh, 0.0) / b.efficiency[j]
            exported = b.presence[i] * max(-gain_kwh, 0.0) * b.efficiency[j]
            slot = b.first_slot[j] + i - b.edges[j]
            schedule.level_kwh[i] = kwh
            schedule.site_kwh[b.scenario[j], slot, b.site[j]] += drawn - exported
            cost += drawn * b.import_cost[i] + exported * b.export_cost[i]
            cost += b.leaving[i] * b.shortfall_price * max(b.required_kwh[j] - kwh, 0.0)
            cost += b.leaving[i] * b.uncharged_price * (b.full_kwh[j] - kwh)
        schedule.cost[b.scenario[j]] += cost
    return schedule


@compiled
def stored_kwh(
    b: Batteries, level_kwh: np.ndarray, floor_kwh: np.ndarray, slots: int
) -> np.ndarray:
    """(stays, slots): the charge as each slot ends."""
    stored = np.empty((len(b.site), slots))
    for j in range(len(b.site)):
        kwh = b.start_kwh[j]
        for t in range(slots):
            i = b.edges[j] + t - b.first_slot[j]
            if b.edges[j] <= i < b.edges[j + 1]:
                kwh = level_kwh[i]
            stored[j, t] = floor_kwh[j] + kwh
    return stored
