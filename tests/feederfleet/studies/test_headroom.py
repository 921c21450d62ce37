import json

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

import feederfleet
from feederfleet import InputError
from feederfleet.grid.flow.solution import Sites
from feederfleet.grid.networks.feeders import build_feeder
from feederfleet.scenarios.inputs import Preparer
from feederfleet.studies.trials import Trial, play


@pytest.fixture(scope="module")
def at_rated_load(rated):
    return feederfleet.headroom(rated, seeds=1).headroom.set_index("bus")


def test_firm_power_is_that_of_a_bisection_with_runpp(at_rated_load):
    firm_kw = at_rated_load["firm_kw"]
    assert list(firm_kw[[1, 7, 12, 18]]) == pytest.approx([40.08, 38.51, 69.09, 22.35], abs=0.02)
    assert firm_kw[0] == np.inf and pd.isna(at_rated_load["limited_by"][0])
    assert list(at_rated_load.loc[1, ["name", "limited_by"]]) == ["node 2", "line 0"]


def test_any_firm_power_holds_in_pandapower_and_two_percent_more_does_not(at_rated_load):
    net = build_feeder("feeder21")
    extra = pp.create_load(net, 1, 0)

    def holds(bus, kw):
        net.load.loc[extra, ["bus", "p_mw"]] = bus, kw / 1000
        pp.runpp(net, numba=False)
        return net.res_bus.vm_pu.min() >= 0.95 - 1e-7 and net.res_line.loading_percent.max() <= 100

    for bus, kw in at_rated_load["firm_kw"].iloc[1:].items():
        assert holds(bus, kw) and not holds(bus, 1.02 * kw)


@pytest.mark.parametrize("values", [{}, {"fleet.charger_kw": 3.7, "grid.solar.share": 0.8}])
def test_spare_power_and_curtailment_are_those_of_trying_every_step(day, values):
    scenario = day.with_values(
        {"days": 2, "step_minutes": 15, "fleet.vehicles": 12, "base_load.growth": -0.3} | values
    )
    result = feederfleet.headroom(scenario, seeds=2)
    inputs, bus, spare = Preparer().prepare(scenario, any_year=True), 18, []

    def bisect(solved):
        span, site_kw = solved.span, solved.site_kw
        fleet = span.world.fleet.sites
        sites = Sites(np.r_[fleet.bus, bus], np.r_[fleet.phase, 0])
        low, high = np.zeros(len(site_kw)), np.full(len(site_kw), 1000.0)
        for _ in range(20):
            kw = (low + high) / 2
            flow = inputs.grid.solve(span.demand, sites, np.c_[site_kw, kw])
            holds = (flow.lowest_vm_pu.min(axis=1) >= 0.95) & (flow.loading_percent <= 100).all(1)
            low, high = np.where(holds, kw, low), np.where(holds, high, kw)
        spare.extend(low)

    for seed in (1, 2):
        play(inputs, Trial("", seed, 12), bisect)
    spare, row = np.sort(spare), result.headroom.iloc[bus]
    assert spare[0] > 0 and row["firm_kw"] == pytest.approx(spare[0], rel=1e-3)
    assert row["flexible_kw"] == pytest.approx(spare[len(spare) // 20], rel=0.01)
    kw = spare[len(spare) // 3]
    asked = result.request("node 19", kw)
    assert not asked.fits and asked.curtailed_share == pytest.approx(1 / 3, abs=0.02)
    assert asked.curtailed_energy_share == pytest.approx((1 - spare / kw).clip(0).mean(), rel=0.05)
    assert result.request(bus, 0.99 * spare[0]).fits


def test_a_broken_limit_leaves_no_room_behind_it_and_all_the_room_elsewhere(rated):
    net = build_feeder("feeder21")
    net.line.loc[0, "max_i_ka"] = 0.1
    result = feederfleet.headroom(rated.with_values({"grid.network": net}), seeds=3)
    assert list(result.headroom["firm_kw"][[1, 12]]) == pytest.approx([0, 69.09], abs=0.02)
    assets = result.assets.set_index("element")
    assert list(assets.loc["line 0", ["overload_chance", "overload_h", "high"]]) == [1, 24, 1]
    assert assets["low"]["line 0"] == pytest.approx(0.025 ** (1 / 3))
    assert 'line "node 1 to 2"' in str(result)


def test_an_overloaded_transformer_leaves_its_neighbour_its_room(rated):
    net = pp.create_empty_network()
    source, mv, full, light = (pp.create_bus(net, kv) for kv in (20, 20, 0.4, 0.4))
    pp.create_ext_grid(net, source)
    pp.create_line(net, source, mv, 5, "NA2XS2Y 1x95 RM/25 12/20 kV")
    for bus in (full, light):
        pp.create_transformer(net, mv, bus, "0.4 MVA 20/0.4 kV")
    pp.create_loads(net, [full, light], [0.42, 0.1])
    result = feederfleet.headroom(rated.with_values({"grid.network": net}), seeds=1)
    firm_kw = result.headroom["firm_kw"]
    assert firm_kw[full] == 0 and result.headroom["limited_by"][light] == "transformer 1"
    pp.create_load(net, light, firm_kw[light] / 1000)
    pp.runpp(net, numba=False)
    assert net.res_trafo.loading_percent[1] == pytest.approx(100, abs=0.02)


def test_the_folder_has_a_map_for_a_gis_and_the_runs_loss_of_life(day, tmp_path):
    scenario = day.with_values({"grid.network": "pandapower:create_cigre_network_lv"})
    scenario = scenario.with_values({"grid.voltage_band": 0.2, "output.format": "csv"})
    result = feederfleet.headroom(scenario, seeds=1, requests={"Bus R18": 2800}, out=tmp_path / "h")
    assert result.verdict[0].startswith('No: bus "Bus R18"')
    assert result.assets["loss_of_life_h"].max() == pytest.approx(result.runs["loss_of_life_h"][0])
    features = json.loads(result.path("headroom.geojson").read_text())["features"]
    kinds = pd.Series([each["geometry"]["type"] for each in features]).value_counts()
    assert kinds.to_dict() == {"Point": 44, "LineString": 40}
    assert features[5]["properties"]["firm_kw"] == pytest.approx(result.headroom["firm_kw"][5])
    assert "Room at each bus" in result.path("report.html").read_text()


@pytest.mark.parametrize(("asked", "says"), [({"mill": 5}, "no bus"), ({3: "much"}, "of kW")])
def test_a_request_that_makes_no_sense_is_refused(day, asked, says):
    with pytest.raises(InputError, match=says):
        feederfleet.headroom(day, requests=asked)
