"""Find the cheapest bid and charging plan, to a proven gap."""

import time
from dataclasses import replace
from typing import Literal

import numpy as np

from feederfleet.agents.planning.model import parameters
from feederfleet.agents.planning.pieces import cut, first_kwh, site_kwh
from feederfleet.agents.planning.problem import Plan, Problem
from feederfleet.agents.planning.solvers import open_solver
from feederfleet.agents.planning.stays import as_stays


class Planner:
    def __init__(
        self,
        solver: str = "highs",
        gap: float = 1e-3,
        time_limit_s: float = 60,
        form: Literal["auto", "stays", "columns"] = "auto",
    ) -> None:
        self._solver = open_solver(solver)
        self._gap, self._time_limit_s, self._form = gap, time_limit_s, form

    def solve(self, problem: Problem, keep: int = 1, shift: int | None = None) -> Plan | None:
        pieces = cut(problem)
        bonus = self._gap / 8 * np.abs(problem.extra_price).mean() / (1 + np.arange(problem.slots))
        limits = np.zeros(problem.headroom_kwh.shape, bool)
        while True:
            values = parameters(problem, bonus, problem.headroom_kwh[limits])
            found = self._solver(values, as_stays(problem, pieces, limits), self._time_limit_s)
            if found is None:
                return None
            energy = site_kwh(problem, pieces, found.fleet)
            over = (pieces.coefficients @ energy).transpose(0, 2, 1) > problem.headroom_kwh + 1e-7
            if not (over & ~limits).any():
                break
            limits |= over
        fleet = energy.sum(axis=1)
        cost = found.objective + fleet.mean(axis=0) @ bonus
        return Plan(found.bid_kwh, fleet, first_kwh(pieces, found.fleet, keep), cost, 0.0)
