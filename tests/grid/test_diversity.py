import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pytest import approx

from feederfleet import Scenario
from feederfleet.forecasting.load.synthetic import synthetic_history
from feederfleet.grid.demand import base_demand
from feederfleet.grid.diversity import diversity_of
from feederfleet.grid.networks.network import open_network
from feederfleet.grid.settings import GridSettings
from feederfleet.scenarios.scaling import diversity_in

YEAR = pd.date_range("2025", periods=365 * 48, freq="30min", tz="Europe/Berlin")
YEAR_PU = synthetic_history()[0].to_numpy()[:365].reshape(-1, 2).mean(axis=1)
YEAR_PU /= YEAR_PU.max()
KERBER_HOME_KW = 14.5 * 0.07  # the peak a home of very many


def street(homes):
    net = pp.create_empty_network()
    buses = pp.create_buses(net, len(homes) + 1, 0.4)
    pp.create_ext_grid(net, 0)
    pp.create_lines(net, buses[:-1], buses[1:], 0.01, "NAYY 4x150 SE")
    pp.create_loads(net, buses[1:], np.array(homes) * KERBER_HOME_KW / 1000, homes=homes)
    return net


def demand_kw(network, steps=slice(None), seed=1, **options):
    diversity = diversity_of(network.consumers, network.consumers.load_table)
    options |= {"seed": seed, "diversity": diversity, "step_minutes": 30}
    return base_demand(network, GridSettings(), YEAR[steps], YEAR_PU[steps], **options).p_kw[:, 1:]


@pytest.mark.parametrize("homes_a_load", [1, 5])
def test_a_years_peak_follows_kerbers_curve(homes_a_load):
    kw = demand_kw(open_network(GridSettings(network=street([homes_a_load] * 200))))
    for loads in (1, 2, 5, 10, 20):
        homes = loads * homes_a_load
        peak_kw = kw.reshape(len(kw), -1, loads).sum(axis=2).max(axis=0).mean()
        assert peak_kw == approx(14.5 * homes * (0.07 + 0.93 * homes**-0.75), rel=0.15)


@pytest.mark.parametrize("measured", [False, True])
def test_the_total_and_large_loads_stay_and_a_slice_equals_the_whole(measured):
    network = open_network(GridSettings(network=street([1, 2, 3, 8, 100])))
    options = {"measured": measured, "growth": 0.2}
    kw = demand_kw(network, slice(500), **options)
    smooth_kw = demand_kw(network, slice(500), None, **options)
    assert kw.sum(axis=1) == approx(smooth_kw.sum(axis=1))
    assert kw[:, 4] == approx(smooth_kw[:, 4])
    assert kw.min() >= 0
    assert (kw[:, 0] / smooth_kw[:, 0]).std() > 0.5
    np.testing.assert_array_equal(demand_kw(network, slice(131, 190), **options), kw[131:190])
    assert not np.allclose(demand_kw(network, slice(500), 2, **options), kw)


def test_own_profiles_get_diversity_only_if_asked_and_if_shared_and_smooth():
    net, rng = street([1] * 5), np.random.default_rng(0)
    net.load["profile"] = ["class", "class", "spiky", "spiky", "single"]
    year = pd.date_range("2016", "2017", freq="h", inclusive="left").strftime("%d.%m.%Y %H:%M")
    shapes = {"class_pload": 0.5, "spiky_pload": rng.random(len(year)) ** 9, "single_pload": 0.5}
    net["profiles"] = {"load": pd.DataFrame({"time": year, **shapes})}
    network = open_network(GridSettings(network=net))
    assert diversity_in(Scenario(grid={"network": net}), network, None) is None
    asked = Scenario(grid={"network": net}, base_load={"diversity": True})
    assert diversity_in(asked, network, None).position.tolist() == [1, 2]


def test_only_the_built_in_feeders_are_smooth_by_default():
    for network, diverse in (("feeder21", False), ("feeder21-mv", False), (street([1, 1]), True)):
        scenario = Scenario(grid={"network": network})
        assert bool(diversity_in(scenario, open_network(scenario.grid), None)) == diverse
