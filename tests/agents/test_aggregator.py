import numpy as np
import pyomo.environ as pyo
import pytest
from pytest import approx

import feederfleet
from feederfleet.agents.optimisation.planner import Planner
from feederfleet.agents.strategies import aggregator
from feederfleet.studies.compare import Comparison

SINGLE = {"market.settlement": "single-price"}
both_settlements = pytest.mark.parametrize("values", [{}, SINGLE])
EVENING_PEAK = np.where((np.arange(24) >= 18) & (np.arange(24) < 20), 400.0, 50.0)
DAY = np.array([25, 22, 20, 19, 21, 26, 35, 48, 52, 45, 40, 38] * 2) + np.repeat([0, 9], 12)
NIGHT = [(n, 17, 31, 10) for n in range(3)]


@both_settlements
def test_an_evening_peak_is_sold_ahead_delivered_and_bought_back_by_night(live, values):
    run = live(NIGHT, "aggregator", day_ahead=EVENING_PEAK, discharge_kw=7, values=values)
    market = run.market_table()
    assert market.bid_kwh[[18, 19]].tolist() == approx([-21, -21], abs=0.2)
    assert run.summary["exported_kwh"] == approx(42, abs=0.2)
    assert run.summary["energy_cost"] == approx(72 * 0.05 - 42 * 0.4, rel=0.01)
    assert run.summary["uncharged_kwh"] == approx(0, abs=1e-6)


@both_settlements
@pytest.mark.parametrize(("prices", "battery_price"), [(50, 0), (EVENING_PEAK, 20_000)])
def test_v2g_does_nothing_at_flat_prices_or_where_wear_outweighs_the_spread(
    live, values, prices, battery_price
):
    options = {"day_ahead": prices, "efficiency": 0.9, "battery_price_per_kwh": battery_price}
    summary = live(NIGHT, "aggregator", discharge_kw=7, values=values, **options).summary
    assert summary["exported_kwh"] == 0


@both_settlements
def test_negative_prices_do_not_make_batteries_cycle(live, values):
    options = {"day_ahead": -200, "efficiency": 0.9, "battery_price_per_kwh": 0}
    summary = live(NIGHT, "aggregator", discharge_kw=7, values=values, **options).summary
    assert summary["exported_kwh"] == 0
    assert summary["ev_energy_kwh"] == approx(30 / 0.9)


@both_settlements
def test_a_high_peak_charge_gives_the_flattest_charging_that_serves_everybody(live, values):
    stays = [(0, 18, 30, 45), (1, 18, 24, 33), (2, 20, 30, 39)]  # 72 kWh short of their minimum
    values = values | {"tariff.peak_per_kw": 1000}
    run = live(stays, "aggregator", day_ahead=EVENING_PEAK, values=values)
    assert run.summary["shortfall_kwh"] == 0
    assert run.ev_kw.max() == approx(72 / 12, rel=0.02)


def test_a_tariff_band_moves_charging_out_of_the_cheapest_hours(live):
    cheap_at_2 = np.where(np.arange(24) == 2, 10.0, np.where(np.arange(24) == 23, 20.0, 50.0))
    band = {"tariff.bands": [{"start": 0, "end": 6, "per_kwh": 0.02}]}
    used_kwh = [
        live(NIGHT, "aggregator", day_ahead=cheap_at_2, values=values).ev_kw.reshape(-1, 4).mean(1)
        for values in ({}, band)
    ]
    assert [used_kwh[0][26], used_kwh[1][23]] == approx([30, 30], abs=0.1)


def test_a_sample_of_a_large_fleets_stays_bids_as_all_of_them_do(monkeypatch):
    values = SINGLE | {"days": 1, "warm_up_days": 0, "base_load.model": "measured"}
    values |= {"fleet.trips": "monte-carlo", "market.trip_forecast": "monte-carlo"}
    scenario = feederfleet.Scenario.load(None, values | {"fleet.vehicles": 200})

    def bid_kwh():
        return feederfleet.run(scenario, progress=False).summary["bid_kwh"]

    whole_kwh = bid_kwh()
    monkeypatch.setattr(aggregator, "_SAMPLE", 60)
    monkeypatch.setattr(aggregator, "_SAMPLE_A_SITE", 0)
    assert 0 < abs(bid_kwh() / whole_kwh - 1) < 0.2


def test_drivers_who_are_not_steered_are_bid_for(live):
    run = live([(0, 18, 31, 22)], "aggregator", day_ahead=EVENING_PEAK, product="opted-out")
    assert run.market_table().bid_kwh[[18, 19]].tolist() == approx([11, 11])


def test_a_constraint_that_a_subclass_adds_holds_in_the_run(live):
    class Capped(feederfleet.Aggregator):
        def extend(self, model, problem, view):
            model.cap = pyo.Constraint(
                model.S, model.T, rule=lambda m, s, t: m.fleet[s, t] <= 4 * problem.slot_h[t]
            )

    stays = [(0, 17, 31, 10), (1, 18.5, 31, 20)]
    assert live(stays, "aggregator", day_ahead=EVENING_PEAK).ev_kw.max() > 5
    run = live(stays, Capped(), day_ahead=EVENING_PEAK)
    assert run.ev_kw.max() == approx(4, abs=0.15)
    assert run.summary["ev_energy_kwh"] == approx(30)
    assert run.summary["fallback_steps"] == 0


def test_a_foreseen_bid_is_used_exactly_in_the_cheapest_hours(live):
    run = live([(0, 18, 31, 22)], "aggregator", day_ahead=DAY)
    market = run.market_table()
    assert market.bid_kwh[[26, 27]].tolist() == approx([11, 11], abs=0.05)
    assert run.summary["energy_cost"] == approx(11 * (20 + 19) / 1000, rel=0.005)


def test_vehicles_charge_within_the_limits_when_solves_fail(live, behind_30_kw, monkeypatch):
    monkeypatch.setattr(Planner, "solve", lambda *arguments, **options: None)
    summary = live([(n, 18, 31, 50) for n in range(4)], "aggregator", grid=behind_30_kw).summary
    assert summary["fallback_steps"] >= 200 / 30 * 4  # the steps of charging
    assert summary["violation_steps"] == summary["shortfall_kwh"] == 0


@pytest.mark.parametrize("seed", range(6))
def test_no_rule_has_a_cheaper_schedule_than_perfect_foresight(live, seed):
    """From the same start, with every stay over by the end, and the rules told as much."""
    rng, count = np.random.default_rng(seed), 40
    hours = np.sort(rng.uniform(0, 47, (count, 2, 2)).reshape(count, 4)).reshape(-1, 2)
    stays = np.column_stack((np.arange(count).repeat(2), hours, rng.uniform(2, 25, 2 * count)))
    per_hour = (1, 4)[seed % 3 == 0]
    day_ahead = np.resize(DAY, 96).repeat(per_hour) * rng.uniform(0.7, 1.3, 96 * per_hour)
    options = {
        "day_ahead": day_ahead,
        "real_time": day_ahead + rng.normal(0, 15, 32).repeat(3 * per_hour),
        "interval_minutes": 60 // per_hour,
        "load_pu": rng.choice([0.3, 0.9]),
        "buses": rng.integers(1, 21, count),
        "efficiency": 0.9,
    }
    values = {"charging.grid_cut": True, "market.imbalance_weight": rng.choice([None, 1])}
    values |= SINGLE if seed % 2 else {}
    values |= {"tariff.bands": [{"start": 17, "end": 21, "per_kwh": rng.choice([0, 0.02])}]}
    comparison = Comparison.of(feederfleet.Scenario.load(None, values), None, 1, None, False)

    def cost(label):
        row = comparison.rows[label]
        market = row.market.model_dump(exclude_unset=True) | {"foresight": "perfect"}
        run = live(stays, row.charging.strategy, values=values | {"market": market}, **options)
        assert run.summary["violation_steps"] == 0
        return run.summary["schedule_cost"]

    # The plan is optimal to within its gap, and prefers an earlier hour that is nearly as cheap.
    rivals = "cheapest-hours", "least-laxity", "off-peak"
    assert cost(comparison.reference) <= 1.003 * min(map(cost, rivals))
