import numpy as np
import pandapower as pp
import pytest

from feederfleet.grid.flow.model import Sites
from feederfleet.grid.limits.curtailment import LinearLimits, Requests
from feederfleet.grid.limits.violations import ViolationTracker


def limited(prepared, sites, base, max_kw=88.0):
    limits = LinearLimits(prepared.grid, prepared.settings, sites, np.full(len(sites.bus), max_kw))
    return limits, limits.curtailer(base, prepared.grid.solve(base))


def judge(prepared, sites, base, site_kw):
    tracker = ViolationTracker(prepared.grid, prepared.settings, 15)
    flow = prepared.grid.solve(base, sites, np.array(site_kw))
    tracker.add(prepared.times(len(site_kw)), flow, prepared.grid.solve(base))
    return tracker.figures().as_json()


def everywhere(prepared):
    bus = np.flatnonzero(prepared.network.homes)
    return Sites(bus, np.arange(len(bus)) % 4 * prepared.grid.three_phase)


def curtail(curtailer, site, asked_kw, floor_kw=0.0, minimum_kw=0.0, step=0):
    floor_kw = np.minimum(floor_kw, asked_kw)
    powers = (np.full(len(site), kw, float) for kw in (asked_kw, floor_kw, minimum_kw))
    return curtailer.curtail(step, Requests(np.array(site), *powers))


@pytest.fixture
def behind_30_kw(case, net):
    net.line.loc[0, "max_i_ka"] = 0.030 / (np.sqrt(3) * 0.4)
    prepared = case(net)
    return limited(prepared, Sites(np.array([1, 18]), np.zeros(2, int)), prepared.demand(0.0))[1]


def test_four_chargers_behind_30_kw_share_it_in_order_of_urgency(behind_30_kw):
    granted_kw = curtail(behind_30_kw, [0, 0, 0, 0, 1], 11.0)
    assert granted_kw == pytest.approx([11, 11, 7.9, 0, 11], abs=0.1)
    assert granted_kw[:4].sum() < 30


def test_a_power_under_the_minimum_passes_to_the_next_charger(behind_30_kw):
    granted_kw = curtail(behind_30_kw, [0] * 4, [11, 16, 11, 2.0], minimum_kw=[4.14] * 3 + [1.38])
    assert granted_kw.tolist() == [11, 16, 0, 2]


def test_floors_come_first_and_overload_only_their_own_line(behind_30_kw):
    granted_kw = curtail(behind_30_kw, [0] * 4, 11.0, floor_kw=4.2)
    assert granted_kw == pytest.approx([11, 10.5, 4.2, 4.2], abs=0.1)
    assert curtail(behind_30_kw, [0] * 8 + [1], 11.0, floor_kw=4.2).tolist() == [4.2] * 8 + [11]


@pytest.mark.parametrize("seed", range(4))
def test_curtailed_charging_fills_the_grid_and_breaks_nothing(case, random_net, seed):
    prepared = case(random_net(seed), single_phase=seed >= 2, voltage_band=0.08)
    rng, sites = np.random.default_rng(seed), everywhere(prepared)
    base = prepared.demand(*np.geomspace(0.1, 6, 30), generation_pu=3 * rng.random(30))
    _, curtailer = limited(prepared, sites, base)
    site_kw = []
    for step in range(30):
        site = rng.integers(len(sites.bus), size=80)
        granted_kw = curtail(curtailer, site, 7.4, minimum_kw=1.38, step=step)
        assert ((granted_kw == 0) | ((granted_kw >= 1.38) & (granted_kw <= 7.4))).all()
        site_kw.append(np.bincount(site, granted_kw, len(sites.bus)))
        assert curtailer.allows(step, site_kw[-1])
    figures = judge(prepared, sites, base, site_kw)
    assert figures["vehicle_violation_steps"] == 0 < figures["base_violation_steps"]
    assert judge(prepared, sites, base[:5], 1.15 * np.array(site_kw[:5]))["violation_steps"] >= 4


@pytest.mark.parametrize("name", ["feeder", "feeder_by_phase"])
def test_the_linear_limits_are_safe_and_not_far_from_the_real_ones(request, name):
    prepared = request.getfixturevalue(name)
    sites, base = everywhere(prepared), prepared.demand(*np.linspace(0, 1.15, 200))
    limits, curtailer = limited(prepared, sites, base)
    direction = np.random.default_rng(0).random((200, 20)) ** 4
    site_kw = (
        direction / (direction @ limits.coefficients.T / curtailer.headroom_kw).max(1)[:, None]
    )
    assert judge(prepared, sites, base, site_kw)["violation_steps"] == 0
    if name == "feeder":
        assert judge(prepared, sites, base, 1.12 * site_kw)["violation_steps"] == 200


def test_the_linear_limits_are_safe_behind_a_large_reactance(case):
    prepared = case("pandapower:create_cigre_network_mv")
    sites, base = everywhere(prepared), prepared.demand(*np.linspace(0.1, 0.75, 50))
    limits, curtailer = limited(prepared, sites, base, max_kw=20_000.0)
    direction = (
        np.random.default_rng(0).random((50, len(sites.bus))) ** 4
        * prepared.network.homes[sites.bus]
    )
    site_kw = (
        direction / (direction @ limits.coefficients.T / curtailer.headroom_kw).max(1)[:, None]
    )
    assert judge(prepared, sites, base, site_kw)["violation_steps"] == 0


def test_rows_are_few_and_none_is_kept_that_cannot_bind(feeder, case):
    sites = everywhere(feeder)
    names = limited(feeder, sites, feeder.demand(1.0))[0].names
    assert {name for name in names if "bus" in name} == {f"bus {end}" for end in (7, 9, 11, 18, 20)}
    far_end = limited(feeder, Sites(np.array([18]), np.zeros(1, int)), feeder.demand(1.0))[0]
    assert far_end.coefficients.tolist() == [[1]]
    nowhere = Sites(np.zeros(0, int), np.zeros(0, int))
    assert limited(feeder, nowhere, feeder.demand(1.0))[1].headroom_kw.shape == (1, 0)


def test_a_feeder_that_the_base_load_breaks_does_not_hold_back_its_neighbour(feeder):
    sites, base = Sites(np.array([7, 18]), np.zeros(2, int)), feeder.demand(1.23)
    assert curtail(limited(feeder, sites, base)[1], [0, 1], 0.5).tolist() == [0, 0.5]


def test_nothing_is_granted_where_the_base_load_has_no_solution(feeder):
    _, curtailer = limited(feeder, everywhere(feeder), feeder.demand(50.0))
    assert not curtailer.headroom_kw.any()
    assert not curtail(curtailer, [0, 5], 11.0).any()


def test_unbalance_is_held_under_en_50160(case):
    prepared = case(single_phase=True, criterion="en50160")
    sites, base = Sites(np.array([18]), np.array([1])), prepared.demand(0.0)
    granted_kw = curtail(limited(prepared, sites, base)[1], [0] * 12, 7.4)
    figures = judge(prepared, sites, base, [[granted_kw.sum()]])
    assert figures["violation_steps"] == 0
    assert figures["max_unbalance_percent"] > 1.5


def test_curtailment_works_where_pandapower_solves_each_step(case, net):
    pp.create_gen(net, 7, 0.0, vm_pu=0.975)
    prepared = case(net)
    sites, base = everywhere(prepared), prepared.demand(0.7)
    site_kw = curtail(limited(prepared, sites, base)[1], np.arange(20), 22.0)
    assert site_kw[:11].sum() > 20 < site_kw[11:].sum()
    assert judge(prepared, sites, base, [site_kw])["violation_steps"] == 0
