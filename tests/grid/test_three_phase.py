import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from feederfleet.errors import InputError
from feederfleet.grid.flow.model import Sites


def by_phase(table, column):
    return table[[column.format(phase) for phase in "abc"]].to_numpy().T


def test_balanced_load_gives_the_balanced_result(case, random_net):
    flows = []
    for power_flow in ("balanced", "three-phase"):
        prepared = case(random_net(3), power_flow=power_flow)
        sites = Sites(np.flatnonzero(prepared.network.homes)[:1], np.zeros(1, int))
        flows.append(prepared.grid.solve(prepared.demand(1.0), sites, np.full((1, 1), 22.0)))
    for name in ("vm_pu", "loading_percent", "loss_kw"):
        np.testing.assert_allclose(getattr(flows[0], name), getattr(flows[1], name), atol=1e-5)
    assert flows[1].unbalance_percent.max() < 1e-6


def test_single_phase_chargers_replay_in_runpp_3ph_from_the_saved_network(feeder_by_phase):
    sites = Sites(np.array([18, 18, 7, 20]), np.array([1, 2, 3, 1]))
    base, ev_kw = feeder_by_phase.demand(0.8), np.array([[14.8, 3.7, 7.4, 7.4]])
    flow = feeder_by_phase.grid.solve(base, sites, ev_kw)
    buses, lines = flow.extra["buses"], flow.extra["lines"]
    assert sum(buses[f"p_{p}_kw"].sum() for p in "abc") == pytest.approx(248 + ev_kw.sum())

    net = pp.from_json_string(pp.to_json(feeder_by_phase.network.net))
    net.load["in_service"] = False
    for bus in range(1, 21):
        names = [f"p_{p}_kw" for p in "abc"] + [f"q_{p}_kvar" for p in "abc"]
        pp.create_asymmetric_load(net, bus, *(buses[name][0, bus] / 1000 for name in names))
    pp.runpp_3ph(net, numba=False)
    vm_pu, current_ka = by_phase(net.res_bus_3ph, "vm_{}_pu"), by_phase(net.res_line_3ph, "i_{}_ka")
    np.testing.assert_allclose([buses[f"vm_{p}_pu"][0] for p in "abc"], vm_pu, atol=1e-6)
    np.testing.assert_allclose(
        [lines[f"current_{p}_a"][0] for p in "abc"], 1e3 * current_ka, atol=0.01
    )
    np.testing.assert_allclose(
        flow.unbalance_percent[0], net.res_bus_3ph.unbalance_percent, atol=1e-4
    )
    assert flow.vm_pu.min() == pytest.approx(vm_pu.min(), abs=1e-6)
    assert feeder_by_phase.grid.referee(base, sites, ev_kw) < 1e-6
    assert "4 times the positive-sequence impedance" in feeder_by_phase.grid.notes[0]


@pytest.mark.filterwarnings("ignore")
def test_the_european_lv_feeder_agrees_with_runpp_3ph(case):
    net = pandapower.networks.ieee_european_lv_asymmetric()
    prepared = case(net)
    state = prepared.grid.solve(prepared.demand(1.0)).state
    pp.runpp_3ph(net, numba=False)
    np.testing.assert_allclose(state.vm_pu[0], by_phase(net.res_bus_3ph, "vm_{}_pu"), atol=1e-5)
    trafo = by_phase(net.res_trafo_3ph, "loading_{}_percent")
    np.testing.assert_allclose(state.loading_percent[0, :, -1:], trafo, atol=0.01)


@pytest.mark.parametrize("winding", [None, "Yzn5"])
def test_a_transformer_has_its_positive_sequence_impedance_by_default(case, net, winding):
    net.sn_mva = 10
    net.ext_grid["bus"] = source = pp.create_bus(net, 20)
    pp.create_transformer_from_parameters(net, source, 0, 0.25, 20, 0.4, 1.5, 4, 0, 0)
    net.trafo["vector_group"] = winding
    prepared = case(net, single_phase=True)
    flow = prepared.grid.solve(
        prepared.demand(0.0), Sites(np.array([0]), np.array([1])), np.array([[1.0]])
    )
    # With equal sequence impedances the loaded phase alone falls, by R x P / (S / 3).
    assert 1 - flow.state.vm_pu[0, :, 0] == pytest.approx([0.015 * 3 / 250, 0, 0], abs=1e-5)


def test_loads_without_a_connection_type_are_not_dropped(case, net):
    net.load["type"] = None
    prepared = case(net, power_flow="three-phase", solver="pandapower")
    flow = prepared.grid.solve(prepared.demand(1.0))
    assert flow.line_current_a.max() == pytest.approx(256.01, abs=0.01)
    assert flow.loss_kw[0] == pytest.approx(7.38, abs=0.001)


def test_a_winding_that_is_not_modelled_is_refused_by_name(case, random_net):
    net = random_net(0)
    net.trafo[["name", "vector_group"]] = "Elm", "Yyn0"
    with pytest.raises(InputError, match=r'transformer "Elm".*vector_group'):
        case(net, single_phase=True)
    assert "overstates" in case(net, single_phase=True, power_flow="balanced").grid.notes[0]
