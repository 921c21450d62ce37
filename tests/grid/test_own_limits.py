"""What a network says of its limits, taps, phases and homes, against pandapower's own flows."""

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from feederfleet.grid.flow.check import rated_flow
from feederfleet.grid.flow.model import Sites
from feederfleet.grid.limits.curtailment import LinearLimits, Requests
from feederfleet.grid.limits.violations import ViolationTracker
from feederfleet.grid.networks.network import uprated

FAR = Sites(np.array([2]), np.zeros(1, int))


@pytest.fixture
def street(empty_net):
    """A 100 kVA transformer, a line, and a load of 2 kW."""
    net = empty_net
    pp.create_buses(net, 3, [20, 0.4, 0.4])
    pp.create_ext_grid(net, 0)
    pp.create_transformer_from_parameters(net, 0, 1, 0.1, 20, 0.4, 1, 4, 0, 0)
    pp.create_line_from_parameters(net, 1, 2, 0.05, 0.2, 0.08, 0, 0.3)
    pp.create_load(net, 2, 0.002)
    return net


def judge(prepared, ev_kw, sites=FAR):
    base = prepared.demand(1.0)
    tracker = ViolationTracker(prepared.grid, prepared.settings, 15)
    flow = prepared.grid.solve(base, sites, np.reshape(ev_kw, (1, -1)) * 1.0)
    tracker.add(prepared.times(1), flow, prepared.grid.solve(base))
    return tracker


def granted_kw(prepared, asked_kw, sites=FAR):
    base, asked_kw = prepared.demand(1.0), np.full(len(sites.bus), asked_kw)
    limits = LinearLimits(prepared.grid, prepared.settings, sites, asked_kw)
    curtailer = limits.curtailer(base, prepared.grid.solve(base))
    return curtailer.curtail(
        0, Requests(np.arange(len(asked_kw)), asked_kw, 0 * asked_kw, 0 * asked_kw)
    )


def switch_to_the_load(net):
    net.line["to_bus"] = pp.create_bus(net, 0.4)
    pp.create_switch(net, 3, 2, "b", in_ka=0.1)


def switch_on_an_unrated_line(net):
    net.line["max_i_ka"] = np.nan
    pp.create_switch(net, 1, 0, "l", in_ka=0.1)


@pytest.mark.parametrize(
    ("state", "element", "limit"),
    [
        (lambda net: net.trafo.insert(0, "max_loading_percent", 80.0), "transformer 0", 80),
        (lambda net: net.line.insert(0, "max_loading_percent", 40.0), "line 0", 120),
        (lambda net: net.bus.insert(0, "min_vm_pu", [0, 0, 0.99]), "bus 2", 0.99),
        (lambda net: pp.create_switch(net, 1, 0, "l", in_ka=0.1), "line 0", 100),
        (lambda net: pp.create_switch(net, 1, 0, "t", in_ka=0.1), "transformer 0", 69.282),
        (switch_to_the_load, "line 1", 100),
        (switch_on_an_unrated_line, "line 0", 100),
    ],
)
def test_a_networks_own_limit_is_judged_and_kept(case, street, state, element, limit):
    assert judge(case(street), 85).first_failure() is None
    state(street)
    prepared = case(street, criterion="en50160")
    tracker = judge(prepared, 85)
    assert tracker.first_failure().element == element
    assert tracker.violations().limit.tolist() == pytest.approx([limit], rel=1e-5)
    kw = granted_kw(prepared, 85.0)
    assert judge(prepared, kw).first_failure() is None
    assert judge(prepared, 1.03 * kw).first_failure() is not None


def test_a_looser_limit_of_the_network_changes_nothing(case, street):
    street.trafo["max_loading_percent"] = 150.0
    street.bus[["min_vm_pu", "max_vm_pu"]] = 0.5, 1.5
    broken = judge(case(street, voltage_band=0.01), 110).violations()
    assert set(broken.limit) == {100, 0.99}


def test_an_upper_voltage_limit_is_judged_but_a_set_point_is_not(case, street):
    street.bus[["min_vm_pu", "max_vm_pu"]] = [[1, 1], [0.9, 1.02], [0.9, 1.1]]
    assert judge(case(street, source_pu=1.03), 0).violations().element.tolist() == ["bus 1"]


def test_uprating_a_line_uprates_its_switch(case, street):
    pp.create_switch(street, 1, 0, "l", in_ka=0.1)
    larger = uprated(case(street).network, "line 0", 2)
    assert larger.limit_percent[0] / 100 * larger.line_ratings_a[0] == pytest.approx(200)


def test_derating_lowers_the_rating_and_adds_no_heat(case, street):
    plain = judge(case(street), 85).figures().as_json()
    street.trafo["df"] = 0.8
    derated = judge(case(street), 85).figures().as_json()
    assert derated["max_loading_percent"] == pytest.approx(plain["max_loading_percent"] / 0.8)
    assert derated["hot_spot_c"] == pytest.approx(plain["hot_spot_c"])


def test_chargers_draw_constant_power_beside_a_load_that_does_not(case, street):
    street.load["const_z_p_percent"] = 100.0
    prepared = case(street)
    step = prepared.demand(1.0), FAR, np.array([[88.0]])
    flow = prepared.grid.solve(*step)
    street.load["in_service"] = False
    pp.create_shunt(street, 2, 0, p_mw=0.002)
    pp.create_load(street, 2, 0.088)
    pp.runpp(street, numba=False)
    assert flow.vm_pu[0] == pytest.approx(street.res_bus.vm_pu.to_numpy(), abs=1e-7)
    assert flow.extra["buses"]["p_kw"][0, 2] == pytest.approx(88 + 2 * flow.vm_pu[0, 2] ** 2)
    assert prepared.grid.referee(*step) < 1e-7


def test_a_tap_acts_without_a_changer_type(case, street):
    street.trafo[["tap_side", "tap_neutral", "tap_pos", "tap_step_percent"]] = "hv", 0, 2, 2.5
    prepared = case(street)
    street.trafo["tap_changer_type"] = "Ratio"
    pp.runpp(street, numba=False)
    vm_pu = prepared.grid.solve(prepared.demand(1.0)).vm_pu[0, 2]
    assert vm_pu == pytest.approx(street.res_bus.vm_pu[2]) == pytest.approx(1 / 1.05, abs=1e-3)


def test_single_phase_generation_raises_its_own_phase_as_in_runpp_3ph(case, street):
    street.line["length_km"] = 0.6
    pp.create_asymmetric_sgen(street, 2, p_b_mw=0.015)
    prepared = case(street)
    flow = prepared.grid.solve(prepared.demand(1.0, generation_pu=np.ones(1)))
    for table in ("line", "trafo", "ext_grid"):  # with the assumed zero sequence
        street[table] = prepared.network.net[table].copy()
    pp.runpp_3ph(street, numba=False)
    theirs = street.res_bus_3ph.loc[2]
    assert flow.state.vm_pu[0, :, 2] == pytest.approx(theirs.filter(like="vm_").tolist(), abs=1e-5)
    assert flow.unbalance_percent[0, 2] == pytest.approx(theirs.unbalance_percent, abs=1e-3)
    assert theirs.vm_b_pu > 1.05


def test_rooftop_solar_is_on_the_phase_of_its_home(case, street):
    pp.create_asymmetric_load(street, 1, p_c_mw=0.001)
    demand = case(street, solar={"share": 1, "peak_kw": 6}).demand(0.0, generation_pu=np.ones(1))
    assert demand.phase_kw[0, :, 1:].T.tolist() == [[0, 0, -6], [-2, -2, -2]]


@pytest.mark.filterwarnings("ignore")
def test_chargers_on_several_phases_share_an_overvoltage_that_none_may_worsen(case):
    prepared = case(pandapower.networks.ieee_european_lv_asymmetric())
    assert prepared.network.homes.sum() == 55
    sites = Sites(*np.nonzero(prepared.network.consumers.phase_homes))
    figures = judge(prepared, kw := granted_kw(prepared, 3.7, sites), sites).figures().as_json()
    assert (figures["base_violation_steps"], figures["vehicle_violation_steps"]) == (1, 0)
    assert kw.sum() > 50
    base = prepared.demand(1.0)
    limits = LinearLimits(prepared.grid, prepared.settings, sites, np.full(55, 3.7))
    assert limits.headroom_kw(base, prepared.grid.solve(base)).min() > 0


def test_a_household_is_one_home_and_simbench_profiles_tell_theirs(case, street):
    pp.create_loads(street, [1, 1, 1, 0], [0.012, 0.0194, 0.01, 0.202])
    street.load["profile"] = ["H0-A", "H0-B", None, "G1-A", "lv_rural2"]
    assert case(street).network.homes.tolist() == [92, 1 + 10, 1]


@pytest.mark.parametrize(
    ("load_mw", "plausible"), [(0.05, True), (0.5, False), (50, False), (1e-6, False)]
)
def test_a_check_says_when_the_flow_is_absurd(case, street, load_mw, plausible):
    street.load["p_mw"] = load_mw
    prepared = case(street)
    figures, findings = rated_flow(prepared.network, prepared.settings)
    assert figures["plausible"] == plausible == ("Check the units" not in findings[0])
