"""One rule judges a run in every command: limits, and drivers."""

import numpy as np
import pytest

import feederfleet

QUICK = {"risk": 0.3, "workers": 1}


class Never:
    def decide(self, view):
        return 0 * view.charger_kw


class WithinHeadroom:
    """Curtailment never has to act on it."""

    grid_cut = False

    def decide(self, view):
        asked_kw = view.charger_kw * (view.room_kwh > 0)
        site_kw = np.bincount(
            view.fleet["site"][view.vehicle], asked_kw, view.coefficients.shape[1]
        )
        share = view.headroom_kw / np.maximum(view.coefficients @ site_kw, 1e-9)
        return asked_kw * share.min(initial=1)


@pytest.fixture(scope="module")
def days(day):
    return day.with_values({"days": 2, "warm_up_days": 2})


def test_a_strategy_that_never_charges_fails_everywhere(days):
    never = days.with_values({"charging.strategy": Never()})
    run = feederfleet.run(never)
    assert (run.summary["failed"], run.summary["grid_failed"]) == (True, False)
    assert run.verdict[0].startswith("The run fails its drivers")

    few = days.with_values({"fleet.vehicles": 20})
    comparison = feederfleet.compare(few, strategies=["uncontrolled", Never()])
    assert "too many drivers leave short under Never" in comparison.verdict[0]
    assert "is that of uncontrolled" in comparison.verdict[1]
    assert "none kept" in feederfleet.sweep(never, {"fleet.charger_kw": [11, 22]}).verdict[0]

    week = never.with_values({"days": 7, "warm_up_days": 3})
    capacity = feederfleet.capacity(week, strategies=[Never()], max_penetration=0.1, **QUICK)
    assert (capacity.summary["vehicles"], capacity.summary["grid_vehicles"]) == (0, 16)
    assert "The strategy itself leaves too many drivers short" in capacity.verdict[2]
    assert capacity.uprating.empty


def test_keeping_the_limits_by_starving_drivers_is_never_cheapest(days):
    crowded = days.with_values({"fleet.penetration": 8})
    strategies = ["uncontrolled", "least-laxity", WithinHeadroom()]
    result = feederfleet.compare(crowded, strategies=strategies)
    assert result.strategies["grid_failed"].tolist() == [1, 0, 0]
    assert result.strategies["service_failed"].tolist() == [0, 1, 1]
    assert "Every strategy fails, so none is ranked by cost." in result.verdict
    assert "cheapest" not in str(result)


def test_where_service_sets_the_capacity_the_grids_own_is_given_too(days):
    result = feederfleet.capacity(
        days, strategies=[WithinHeadroom()], max_penetration=6, uprate=0, risk=0.6, workers=1
    )
    summary = result.summary
    assert 50 < summary["vehicles"] < summary["grid_vehicles"] == 960
    assert summary["limit_kind"] == "shortfall"
    assert summary["limited_by"].startswith(("line", "bus"))
    assert "the grid alone would take at least 960 vehicles" in str(result)


def test_uprating_climbs_the_same_rungs(day):
    single_phase = day.with_values({"fleet.charger_kw": 3.7, "base_load.growth": -0.3})
    result = feederfleet.capacity(single_phase, strategies=["uncontrolled"], **QUICK)
    bound, rungs = result.summary["vehicles"], result.curve["vehicles"]
    next_rung = rungs[rungs > bound].min()
    assert bound > 0
    assert len(result.uprating) > 1
    assert all(after == bound or after >= next_rung for after in result.uprating["vehicles"])
