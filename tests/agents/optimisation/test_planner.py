import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from pytest import approx

from feederfleet.agents.optimisation import accelerator, model
from feederfleet.agents.optimisation.batteries import batteries_of
from feederfleet.agents.optimisation.coupling import Coupling
from feederfleet.agents.optimisation.planner import Planner
from feederfleet.agents.optimisation.problem import Problem, Stays
from feederfleet.errors import InputError


def accelerated(problem):
    return accelerator.solve(problem, 1e-6, np.inf)


def in_pyomo(problem):
    return model.solve(problem, "highs", 60)


both_ways = pytest.mark.parametrize("solve", [accelerated, in_pyomo])
CAR = {
    "scenario": 0,
    "site": 0,
    "vehicle": 0,
    "charger_kw": 10.0,
    "discharge_kw": 0.0,
    "efficiency": 1.0,
    "wear_price": 0.0,
    "floor_kwh": 0.0,
    "stored_kwh": 0.0,
    "required_kwh": 0.0,
    "battery_kwh": 10.0,
}


def problem_of(prices, *cars, scenarios=1, **changes):
    """Hourly slots and a free bid. Each car is what differs from CAR, and is there throughout."""
    prices, slots = np.array(prices, float), len(prices)
    cars = [CAR | {"presence": np.ones(slots)} | car for car in cars]
    presence = np.array([car["presence"] for car in cars], float).reshape(-1, slots)
    columns = (np.array([car[name] for car in cars], type(usual)) for name, usual in CAR.items())
    problem = Problem(
        Stays(*columns, 1.0 * (presence > 0), presence),
        np.ones(slots),
        np.zeros((scenarios, slots, 2)),
        np.full(slots, np.nan),
        prices,
        prices,
        -prices,
        np.zeros(slots),
        np.zeros(slots),
        100.0,
        2.5,
        np.zeros((0, 2)),
        np.zeros((slots, 0)),
        np.zeros(2, int),
        np.zeros(1),
    )
    arrays = {key: np.array(value, float) for key, value in changes.items() if type(value) is list}
    return replace(problem, **changes | arrays)


@both_ways
def test_required_energy_is_bought_at_any_price_and_the_rest_only_under_its_worth(solve):
    plan = solve(problem_of([4, 3, 1, 2.6], {"required_kwh": 14, "battery_kwh": 40}))
    assert plan.bid_kwh == approx([0, 0, 10, 4], abs=1e-3)
    assert plan.cost == approx(10 * 1 + 4 * 2.6 + 26 * 2.5)


@both_ways
@pytest.mark.parametrize(("staying", "charged_kwh"), [(0.9, [0, 10]), (0.7, [10, 10])])
def test_a_car_waits_for_a_lower_price_only_if_it_is_likely_enough_to_stay(
    solve, staying, charged_kwh
):
    # Waiting costs 0.5 if it stays and 2.5 if it leaves, so it beats 1 from a chance of 0.75.
    plan = solve(problem_of([1, 0.5], {"presence": [1, staying]}))
    assert plan.stored_kwh[0] == approx(charged_kwh, abs=1e-3)
    assert plan.cost == approx(10 * min(1, 0.5 * staying + 2.5 * (1 - staying)))


@both_ways
def test_ten_kwh_bought_at_50_and_sold_at_200_earn_1_12(solve):
    car = {"discharge_kw": 10, "efficiency": 0.9, "battery_kwh": 60}
    plan = solve(problem_of([0.05, 0.2], car, uncharged_price=0))
    assert plan.bid_kwh == approx([10, -8.1])
    assert plan.cost == approx(-1.12)


@both_ways
@pytest.mark.parametrize(("high", "wear_price"), [(0.05 / 0.81 - 1e-4, 0), (0.2, 0.14)])
def test_a_spread_below_losses_or_wear_is_left_alone(solve, high, wear_price):
    car = {"discharge_kw": 10, "efficiency": 0.9, "wear_price": wear_price}
    plan = solve(problem_of([0.05, high], car, uncharged_price=0))
    assert plan.fleet_kwh[0] == approx([0, 0], abs=1e-6)


@both_ways
def test_negative_prices_fill_the_battery_and_waste_nothing(solve):
    car = {"discharge_kw": 10, "efficiency": 0.9, "stored_kwh": 1}
    plan = solve(problem_of([-3, -3, -3], car))
    assert plan.fleet_kwh.clip(0).sum() == approx(10)
    assert plan.cost == approx(-30)


@both_ways
def test_a_limit_serves_required_energy_first_and_the_rest_is_shortfall(solve):
    cars = {}, {"site": 1, "required_kwh": 10}
    plan = solve(problem_of([1, 1], *cars, coefficients=[[1, 2]], headroom_kw=[[0], [12]]))
    assert plan.stored_kwh.ravel() == approx([0, 0, 0, 6], abs=0.01)
    assert plan.cost == approx(6 + 4 * 100 + 14 * 2.5, rel=1e-5)


@both_ways
def test_a_high_peak_charge_gives_the_flattest_charging_that_serves_everybody(solve):
    cars = {"required_kwh": 10, "presence": [1, 1, 0, 0]}, {"required_kwh": 10}
    unsteered_kwh = np.zeros((1, 4, 2))
    unsteered_kwh[0, 3, 1] = 4
    plan = solve(problem_of([2, 1, 3, 1], *cars, peak_price=50.0, unsteered_kwh=unsteered_kwh))
    assert plan.fleet_kwh[0] == approx([6] * 4, abs=0.01)


@both_ways
def test_a_fixed_bid_is_followed_and_its_cost_is_sunk(solve):
    plan = solve(problem_of([1, 2, 3], {}, bid_kwh=[0, 4, 6], unused_price=[0.5] * 3))
    assert plan.fleet_kwh[0] == approx([0, 4, 6], abs=0.01)
    assert plan.cost == approx(0, abs=1e-4)


@both_ways
@pytest.mark.parametrize(("cvar_weight", "bid"), [(0, 2), (1, 9)])
def test_the_bid_is_the_newsvendor_s_and_cvar_covers_the_worst_day(solve, cvar_weight, bid):
    # Extra energy costs 2 and unused 0.5. A bid at 1 pays while 3 days in 5 need more.
    # The worst day turns from the largest to the smallest where 2 (11 - bid) = 0.5 (bid - 1).
    days = [
        {"scenario": day, "charger_kw": 20, "battery_kwh": need}
        for day, need in enumerate([1, 2, 4, 11])
    ]
    problem = problem_of([1], *days, scenarios=4, extra_price=[2], unused_price=[0.5])
    plan = solve(replace(problem, cvar_weight=cvar_weight, cvar_level=0.75))
    assert plan.bid_kwh == approx([bid], abs=0.02)


@both_ways
def test_without_stays_nothing_is_bid(solve):
    plan = solve(problem_of([1, 2]))
    assert plan.bid_kwh == approx([0, 0])
    assert plan.cost == approx(0)


def held_to(plan, problem):
    """An extension that leaves the Pyomo model no choice but this plan."""

    stays = problem.stays
    gain_kwh = np.diff(plan.stored_kwh, prepend=stays.stored_kwh[:, None])

    def hold(m):
        m.held = model.pyo.ConstraintList()
        for j, t in m.JT:
            m.held.add(m.charge[j, t] == max(gain_kwh[j, t], 0) / stays.efficiency[j])
            m.held.add(m.discharge[j, t] == max(-gain_kwh[j, t], 0) * stays.efficiency[j])
        for t in m.T:
            m.bid[t].fix(plan.bid_kwh[t])

    return replace(problem, extensions=(hold,))


def test_random_plans_are_feasible_cost_what_they_say_and_keep_their_gap(random_problem):
    for seed in range(80):
        problem = random_problem(seed)
        plan, least = accelerator.solve(problem, 1e-3, np.inf), in_pyomo(problem).cost
        measure = max(abs(plan.cost), problem.least_cost)
        assert plan.gap <= 1e-3, seed
        assert -1e-6 <= (plan.cost - least) / measure <= plan.gap + 1e-6, seed
        costed = in_pyomo(held_to(plan, problem))
        assert costed.cost == approx(plan.cost, abs=1e-5 * (measure + 1)), seed
        assert costed.fleet_kwh == approx(plan.fleet_kwh, abs=1e-5), seed


def test_the_bound_holds_at_any_prices(random_problem):
    rng = np.random.default_rng(0)
    for seed in range(100, 130):
        problem = replace(random_problem(seed), cvar_weight=0)
        least = in_pyomo(problem).cost
        coupling = Coupling(problem, np.full(problem.scenarios, 1 / problem.scenarios))
        rows = np.append(coupling.initial[0], coupling.new_limit_rows(coupling.most_in_kwh, 1.0))
        rows = np.append(rows, coupling.new_limit_rows(-coupling.most_out_kwh, 1.0))
        for most in (0.1, 1, 100):
            rows["price"] = rng.uniform(-most, most, len(rows))
            rows["price"] = rows["price"].clip(-rows["under_cost"], rows["over_cost"])
            bound = accelerator.lower_bound(batteries_of(problem), coupling, rows)[0]
            assert bound <= least + 1e-6, seed


def test_an_added_constraint_and_an_added_cost_reach_the_plan():
    def cap(m):
        m.cap = model.pyo.Constraint(expr=m.fleet[0, 0] <= 4)

    def toll(m):
        m.cost[0] += m.fleet[0, 1]

    plan = Planner().solve(problem_of([1, 1.2, 1.4], {}, extensions=(cap, toll)))
    assert plan.fleet_kwh[0] == approx([4, 0, 6])


def test_a_term_that_the_accelerator_does_not_know_sends_the_problem_to_pyomo():
    @dataclass(frozen=True)
    class WithReserve(Problem):
        reserve_price: float = 0.0

    fields = vars(problem_of([1], {}))
    assert accelerator.has_every_term(WithReserve(**fields))
    assert not accelerator.has_every_term(WithReserve(**fields, reserve_price=1.0))


def test_a_search_that_fails_leaves_the_problem_to_pyomo(monkeypatch):
    problem = problem_of([1, 2], {}, coefficients=[[1, 1]], headroom_kw=[[6], [6]])
    monkeypatch.setattr(accelerator, "search", lambda *_: iter(()))
    assert accelerated(problem) is None
    assert Planner().solve(problem).fleet_kwh[0] == approx([6, 4])


def test_running_out_of_time_gives_no_plan():
    assert Planner(time_limit_s=0).solve(problem_of([1], {})) is None


def test_a_solver_named_to_pyomo_finds_the_same_cost(random_problem):
    for problem in map(random_problem, range(4)):
        ours, theirs = (Planner(name).solve(problem) for name in ("highs", "appsi_highs"))
        assert theirs.site_price is None
        assert theirs.cost == approx(ours.cost, abs=1e-3 * max(abs(ours.cost), problem.least_cost))


def test_an_unknown_solver_is_refused_by_name(capfd):
    with pytest.raises(InputError, match=r"market\.solver.*'simplexx'.*'highs'"):
        Planner("simplexx")
    assert capfd.readouterr() == ("", "")


def test_the_aggregator_does_not_import_pyomo():
    code = "import sys, feederfleet; feederfleet.Aggregator(); sys.exit('pyomo' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
