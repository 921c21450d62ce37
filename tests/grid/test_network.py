import numpy as np
import pandapower as pp
import pytest

from feederfleet.errors import InputError
from feederfleet.grid.flow.model import build_grid
from feederfleet.grid.limits.violations import ViolationTracker
from feederfleet.grid.networks.network import open_network, uprated
from feederfleet.grid.placement import place
from feederfleet.grid.settings import GridSettings


def opened(net, **keys):
    return open_network(GridSettings(network=net, **keys))


def test_a_bus_without_a_path_to_a_source_is_named_and_gets_no_vehicle(net, agrees_with_runpp):
    pp.create_switch(net, 19, 19, "l", closed=False)
    prepared = agrees_with_runpp(net)[0]
    network = prepared.network
    assert 'bus "node 21"' in network.notes[0]
    assert set(network.buses[place(prepared.grid, 500, "random", 1).bus]) == set(range(1, 20))


def test_a_line_of_no_length_acts_as_a_closed_switch(case, net):
    net.line.loc[3, "length_km"] = 0.0
    prepared = case(net)
    flow = prepared.grid.solve(prepared.demand(1.0))
    assert net.line.length_km[3] == 0, "the user's net is left alone"
    net.line.loc[3, "in_service"] = False
    pp.create_switch(net, 3, 4, "b")
    pp.runpp(net, numba=False)
    np.testing.assert_allclose(flow.vm_pu[0], net.res_bus.vm_pu, atol=1e-6)
    assert flow.line_current_a[0, 3] > flow.line_current_a[0, 4] > 0
    assert 'line "node 4 to 5"' in prepared.network.notes[0]


def test_a_file_whose_loads_are_all_zero_is_described_but_not_simulated(real_data):
    settings = GridSettings(network=real_data / "networks" / "residential-lv.json")
    network = open_network(settings)
    assert network.facts["buses"] == 117
    with pytest.raises(InputError, match="Set each p_mw"):
        build_grid(network, settings, single_phase=False)


def test_placeholder_ratings_are_unrated_and_not_safe(case, net):
    net.line["max_i_ka"] = [99999, np.nan] * 10
    prepared = case(net)
    flow = prepared.grid.solve(prepared.demand(1.0))
    tracker = ViolationTracker(prepared.grid, prepared.settings, 15)
    tracker.add(prepared.times(1), flow, flow)
    assert "unrated" in prepared.network.notes[0]
    figures = tracker.figures().as_json()
    assert (figures["max_loading_percent"], figures["unrated_lines"]) == (None, 20)
    assert figures["max_current_a"] == pytest.approx(256.01, abs=0.005)


def test_every_fault_in_the_data_is_named_at_once(net):
    net.line.loc[2, "r_ohm_per_km"] = np.nan
    net.line.loc[5, "length_km"] = -1
    net.load.loc[4, "bus"] = 77
    with pytest.raises(InputError) as raised:
        opened(net)
    assert len(raised.value.problems) == 3
    names = (f'line "{net.line.name[2]}"', f'line "{net.line.name[5]}"', "load 4")
    assert all(name in str(raised.value) for name in names)


def test_a_missing_column_is_named(net):
    net.line = net.line.drop(columns="parallel")
    with pytest.raises(InputError, match="parallel"):
        opened(net)


def test_a_network_without_a_source_is_refused(net):
    net.ext_grid["in_service"] = False
    with pytest.raises(InputError, match="no source"):
        opened(net)


def test_homes_come_from_a_column_or_from_rated_load(net):
    net.load = net.load.rename(columns={"homes": "flats"}).assign(scaling=0.5)
    net.load.loc[0, "name"] = "Shop 1"
    assert opened(net, homes_column="flats").homes.sum() == 160
    assert (
        opened(net, non_residential=("shop*", 1), home_kw=1.94).homes.tolist() == [0] * 3 + [4] * 18
    )
    with pytest.raises(InputError, match="flats"):
        opened(net, homes_column="houses")
    with pytest.raises(InputError, match="no load matches 'Farm'"):
        opened(net, non_residential=("Farm",))


def test_uprating_relieves_the_named_limit_only(feeder):
    def flow(element):
        network = uprated(feeder.network, element, 2)
        return build_grid(network, feeder.settings, single_phase=False).solve(feeder.demand(1.0))

    before = feeder.grid.solve(feeder.demand(1.0))
    ratio = flow("line 0").line_loading_percent[0] / before.line_loading_percent[0]
    assert ratio == pytest.approx([0.5] + [1] * 19, abs=0.01)
    assert 1 - flow("bus 18").vm_pu[0, 18] == pytest.approx((1 - before.vm_pu[0, 18]) / 2, rel=0.03)


@pytest.mark.parametrize("placement", ["random", "clustered", "far-end", {3: 2, 18: 5}])
def test_a_smaller_fleet_is_the_start_of_a_larger_one(feeder, placement):
    small, large = (place(feeder.grid, count, placement, 4).bus for count in (32, 400))
    np.testing.assert_array_equal(small, large[:32])


def test_placements_fill_homes_in_their_order(feeder):
    def counts(vehicles, placement, seed=1):
        return np.bincount(place(feeder.grid, vehicles, placement, seed).bus, minlength=21)

    assert counts(160, "random").tolist() == [0] + [8] * 20
    assert (counts(40, "random") != counts(40, "random", seed=2)).any()
    assert np.count_nonzero(counts(24, "clustered")) == 3
    assert counts(8, "far-end")[18] == 8
    assert counts(7, {3: 2, 18: 5})[[3, 18]].tolist() == [2, 5]
    with pytest.raises(InputError, match="bus 99"):
        counts(1, {99: 1})
