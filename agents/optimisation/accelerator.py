"""The problem solved without Pyomo, to a gap that is proven. docs/planner.md gives the proof."""

import time
from dataclasses import MISSING, fields
from typing import NamedTuple

import numpy as np

from feederfleet.agents.optimisation.batteries import (
    Batteries,
    Schedule,
    batteries_of,
    best_response,
    feasible_schedule,
    stored_kwh,
)
from feederfleet.agents.optimisation.coupling import Coupling
from feederfleet.agents.optimisation.interior import search
from feederfleet.agents.optimisation.problem import Plan, Problem, Stays

# All that the accelerator reads. A field that a problem gains is not among them until it is.
_TERMS = frozenset(
    """stays slot_h unsteered_kwh bid_kwh day_ahead_price extra_price unused_price import_surcharge
    export_surcharge shortfall_price uncharged_price coefficients headroom_kw meter peak_kw
    peak_price cvar_weight cvar_level scenario site vehicle charger_kw discharge_kw efficiency
    wear_price floor_kwh stored_kwh required_kwh battery_kwh hours presence""".split()  # noqa: SIM905
)
_MOST_ROUNDS = 60


class _Candidate(NamedTuple):
    level_kwh: np.ndarray
    bid_kwh: np.ndarray
    fleet_kwh: np.ndarray
    costs: np.ndarray  # (scenarios,)


def has_every_term(problem: Problem) -> bool:
    others = (field for field in fields(problem) if field.name not in _TERMS)
    return _TERMS.issuperset(Stays._fields) and all(
        field.default is not MISSING and getattr(problem, field.name) is field.default
        for field in others
    )


def solve(problem: Problem, gap: float, stop_at: float) -> Plan | None:
    """None if the gap is not proven by `stop_at` on the monotonic clock, or the search stalls."""
    b, chances = batteries_of(problem), np.full(problem.scenarios, 1 / problem.scenarios)
    candidates, best_bound = [], -np.inf
    for _ in range(_MOST_ROUNDS if problem.cvar_weight else 1):
        found = _solve_at(problem, b, chances, gap / (2 if problem.cvar_weight else 1), stop_at)
        if found is None:
            return None
        best, bound, site_price = found
        cost, best_bound = float(chances @ best.costs), max(best_bound, bound)
        if problem.cvar_weight:
            candidates.append(best)
            best, cost, chances = _best_blend(problem, b, candidates, chances)
            # A scenario with no chance at all would be planned anyhow.
            chances += gap / 100 * (1 / problem.scenarios - chances)
        if (proven := _gap(problem, cost, best_bound)) <= gap:
            stored = stored_kwh(b, best.level_kwh, problem.stays.floor_kwh, problem.slots)
            return Plan(best.bid_kwh, best.fleet_kwh, stored, cost, proven, site_price)
    return None


def _gap(problem: Problem, cost: float, bound: float) -> float:
    return max(cost - bound, 0.0) / max(abs(cost), problem.least_cost)


def _solve_at(
    problem: Problem, b: Batteries, chances: np.ndarray, gap: float, stop_at: float
) -> tuple[_Candidate, float, np.ndarray] | None:
    """The plan of least expected cost at these chances, a lower bound, and the prices behind it."""
    coupling, shape = Coupling(problem, chances), problem.unsteered_kwh.shape
    rows = coupling.initial[0]
    bound, site_price, alone = lower_bound(b, coupling, rows)
    best = _candidate(coupling, alone)
    if _gap(problem, chances @ best.costs, bound) <= gap:
        return best, bound, site_price
    for point in search(
        b, coupling, coupling.new_limit_rows(alone.site_kwh, 1.0), gap * problem.least_cost
    ):
        if time.monotonic() > stop_at:
            break
        if point.gap > 2 * gap * max(
            min(abs(bound), abs(chances @ best.costs)), problem.least_cost
        ):
            continue
        best = _candidate(coupling, feasible_schedule(b, point.level_kwh, shape))
        bound, site_price, _ = lower_bound(b, coupling, point.rows)
        if _gap(problem, chances @ best.costs, bound) <= gap:
            return best, bound, site_price
    return None


def lower_bound(
    b: Batteries, coupling: Coupling, rows: np.ndarray
) -> tuple[float, np.ndarray, Schedule]:
    """What no plan can undercut, for any row prices from -under_cost to over_cost. With it come
    the sites' prices, and what each stay would do alone at those."""
    site_price = coupling.site_price(rows)
    level_kwh, waste = best_response(b, site_price)
    alone = feasible_schedule(b, level_kwh, site_price.shape)
    costs = alone.cost + (site_price * alone.site_kwh).sum(axis=(1, 2)) - waste
    return float(coupling.chances @ costs + coupling.relaxed_cost(rows)), site_price, alone


def _candidate(
    coupling: Coupling, schedule: Schedule, bid_kwh: np.ndarray | None = None
) -> _Candidate:
    bid_kwh = coupling.best_bid_kwh(schedule.site_kwh) if bid_kwh is None else bid_kwh
    costs = schedule.cost + coupling.cost(schedule.site_kwh, bid_kwh)
    return _Candidate(schedule.level_kwh, bid_kwh, coupling.fleet_kwh(schedule.site_kwh), costs)


def _best_blend(
    problem: Problem, b: Batteries, candidates: list[_Candidate], chances: np.ndarray
) -> tuple[_Candidate, float, np.ndarray]:
    """The best blend of the plans so far, its cost, and the chances to try next.

    Mean and CVaR together are the expected cost at the worst chances within two bounds. Those that
    are worst for all plans so far come from a small linear programme, whose duals are the blend.
    """
    from scipy.optimize import linprog

    count = problem.scenarios
    least = (1 - problem.cvar_weight) / count
    spare = problem.cvar_weight / (1 - problem.cvar_level) / count
    costs = np.array([each.costs for each in candidates]) / problem.least_cost
    worst = linprog(
        np.append(np.zeros(count), -1),
        np.column_stack((-costs, np.ones(len(costs)))),
        np.zeros(len(costs)),
        [np.append(np.ones(count), 0)],
        [1],
        [(least, least + spare)] * count + [(None, None)],
    )
    shares = worst.ineqlin.marginals / worst.ineqlin.marginals.sum()
    level_kwh = shares @ [each.level_kwh for each in candidates]
    bid_kwh = shares @ [each.bid_kwh for each in candidates]
    schedule = feasible_schedule(b, level_kwh, problem.unsteered_kwh.shape)
    mix = _candidate(Coupling(problem, chances), schedule, bid_kwh)
    dearest_first = least + (problem.cvar_weight - spare * np.arange(count)).clip(0, spare)
    return mix, float(dearest_first @ np.sort(mix.costs)[::-1]), worst.x[:count].clip(0)
