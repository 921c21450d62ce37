"""The aggregator: it bids at gate closure for the next day, and re-plans as the day goes."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from feederfleet.agents.market.settings import MarketSettings
from feederfleet.agents.optimisation.planner import Planner
from feederfleet.agents.optimisation.problem import Plan, Problem
from feederfleet.agents.strategies.correction import BidCorrection, DrivingCorrection
from feederfleet.agents.strategies.dispatch import Dispatch
from feederfleet.agents.strategies.planned_stays import PlannedStays, coming_stays, present_stays
from feederfleet.agents.strategies.problems import problem_of
from feederfleet.agents.strategies.slots import Slots
from feederfleet.agents.strategies.view import View

# A bid looks past its day to when that evening's arrivals leave, as far as forecasts go.
_BEYOND_THE_DAY_H, _FORECAST_H = 12, 48
_REPLAN_HORIZON_H = 24
# Real-time prices are news every hour. A fleet that follows a bid has less use for it.
_REPLAN_EVERY_H = {"paper": 3, "single-price": 1}
# The share of its use that the fleet buys ahead. The paper's rules would reward buying much less,
# but markets expect a bid to be a fair forecast.
_COVER = {"paper": 0.95, "single-price": 1.0}
_MOST_FUTURES, _DRAWN_VEHICLES = 8, 1500
# A re-plan averages futures until it has this many vehicles' worth of arrivals.
_SMOOTH_FLEET = 300
# Of a large fleet's drawn stays, a future keeps this many, and some more for each site.
_SAMPLE, _SAMPLE_A_SITE = 600, 20


class Aggregator:
    """The built-in strategy "aggregator", to reuse or to subclass.

    `bid` and `decide` can each be replaced alone, and `extend` adds to the model that both solve.
    """

    def __init__(self, settings: MarketSettings | None = None) -> None:
        """By default it takes the scenario's `[market]` from its first view."""
        self._planner = settings and _planner(settings)
        self._coming: PlannedStays | None = None
        self._driving, self._bids = DrivingCorrection(), BidCorrection()
        self._dispatch: Dispatch | None = None
        self._retry_step = 0
        self.fallback_steps: list[int] = []
        """Steps without a plan, and gate closures without a bid, because a solve failed."""

    def bid(self, view: View) -> np.ndarray:
        settings, day, vehicles = view.market, view.bidding_for, max(len(view.fleet), 1)
        day_ends_h = day.stop * view.interval_h - view.now_h
        usual = min(
            max(_DRAWN_VEHICLES // vehicles, 2 if settings.cvar_weight else 1), _MOST_FUTURES
        )
        drawn = view.forecast_stays(day_ends_h, settings.scenarios or usual)
        if settings.foresight != "perfect":
            drawn = self._driving.apply(view, drawn)
        coming, futures = coming_stays(view, drawn), drawn.count
        if settings.foresight != "perfect":
            sample = _SAMPLE + _SAMPLE_A_SITE * view.coefficients.shape[1]
            coming = coming.thinned(futures * sample)
        self._coming = coming.pooled(min(futures, math.ceil(_SMOOTH_FLEET / vehicles)))
        if settings.bid == "deterministic" or settings.settlement == "single-price":
            coming, futures = coming.pooled(futures), 1
        hours = min(day_ends_h + _BEYOND_THE_DAY_H, _FORECAST_H)
        slots = Slots.ahead(view, hours, hours if settings.foresight == "perfect" else 0)
        planned = [present_stays(view).in_each(futures), coming]
        plan = self._solve(view, slots, planned, futures)[1]
        if plan is None:
            self.fallback_steps.append(view.step)
            return np.zeros(day.stop - day.start)
        bid_kwh = slots.by_interval(plan.bid_kwh)[day.start - view.interval :]
        bid_kwh = np.pad(bid_kwh, (0, day.stop - day.start))[: day.stop - day.start]
        if settings.foresight != "perfect":
            bid_kwh = self._bids.apply(view, bid_kwh, _COVER[settings.settlement])
        return bid_kwh if view.fleet["discharge_kw"].any() else bid_kwh.clip(0)

    def decide(self, view: View) -> np.ndarray:
        if view.step >= self._retry_step and not (self._dispatch and self._dispatch.serves(view)):
            self._dispatch = self._replan(view)
        if self._dispatch is None:
            self.fallback_steps.append(view.step)
            return view.charger_kw
        return self._dispatch.power_kw(view)

    def extend(self, model: Any, problem: Problem, view: View) -> None:
        """Override this to add constraints and costs to the Pyomo model; see docs/planner.md.
        Every plan is then solved in Pyomo."""

    def _replan(self, view: View) -> Dispatch | None:
        perfect = view.market.foresight == "perfect"
        hours = 1 if perfect else _REPLAN_EVERY_H[view.market.settlement]
        period = round(hours / view.step_h)
        until = (view.step // period + 1) * period
        slots = Slots.ahead(view, _REPLAN_HORIZON_H, _REPLAN_HORIZON_H if perfect else hours)
        planned = [present := present_stays(view)]
        if self._coming is not None:  # There are none after another's bid.
            coming = self._coming[self._coming.start_h >= view.now_h + view.step_h]
            # Stays that begin after those that this plan steers have ended don't compete with them.
            soon = coming[coming.start_h < until * view.step_h]
            last_h = max(present.likely_over_h(), soon.likely_over_h())
            planned.append(coming[coming.start_h < min(last_h, view.now_h + _REPLAN_HORIZON_H / 2)])
        problem, plan = self._solve(view, slots, planned, 1)
        if plan is None:
            self._retry_step = until
            return None
        return Dispatch(view, slots, problem, plan, int(present.steered.sum()), until)

    def _solve(
        self, view: View, slots: Slots, planned: list[PlannedStays], scenarios: int
    ) -> tuple[Problem, Plan | None]:
        problem = problem_of(view, slots, planned, scenarios)
        if getattr(self.extend, "__func__", None) is not Aggregator.extend:
            extension = partial(self.extend, problem=problem, view=view)
            problem = replace(problem, extensions=(extension,))
        self._planner = self._planner or _planner(view.market)
        return problem, self._planner.solve(problem)


def _planner(settings: MarketSettings) -> Planner:
    return Planner(settings.solver, settings.gap, settings.time_limit_s)
