import numpy as np
import pandapower as pp
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.grid.demand import base_demand
from feederfleet.grid.metering import bus_points, metering_at
from feederfleet.grid.single_loads import Placed


def test_variation_differs_by_seed_and_keeps_the_total(feeder):
    one, two = (feeder.demand(0.5, 1, node_variation=0.3, seed=seed) for seed in (1, 2))
    assert one.p_kw.sum(axis=1) == pytest.approx([155, 310])
    assert (one.p_kw[1, 1:] / 15.5).std() == pytest.approx(0.3, abs=0.12)
    assert not np.allclose(one.p_kw, two.p_kw)
    assert feeder.demand(1, node_variation=0.3, seed=None).p_kw[0, 1:] == pytest.approx(15.5)


def test_a_slice_of_time_gives_the_same_numbers_as_the_whole(case):
    prepared = case(non_residential=(3,), solar={"share": 0.3})
    times, series = prepared.times(300), np.random.default_rng(0).random(300)

    def demand(steps):
        options = {"node_variation": 0.1, "seed": 5, "irradiance": 900 * series[steps]}
        return base_demand(
            prepared.network, prepared.settings, times[steps], series[steps], **options
        )

    np.testing.assert_array_equal(demand(slice(None)).p_kw[130:170], demand(slice(130, 170)).p_kw)


def test_non_residential_loads_keep_local_office_hours(case):
    prepared = case(non_residential=(0,))
    times = pd.DatetimeIndex(
        ["2026-07-17 03:00", "2026-07-17 09:00", "2026-07-18 09:00"], tz="Asia/Tokyo"
    )
    p_kw = base_demand(prepared.network, prepared.settings, times, np.zeros(3)).p_kw
    assert p_kw[:, 1] / 15.5 == pytest.approx([0.3, 1, 0.3])


def test_measured_load_replaces_its_bus_at_the_same_power_factor(feeder):
    metering = metering_at(feeder.network.consumers, bus_points(feeder.network, ["bus_4"]))
    base = feeder.demand(1.0, metering=metering, added=[Placed(metering.per_kw, np.array([[31]]))])
    assert base.p_kw[0, 3:6] == pytest.approx([15.5, 31, 15.5])
    assert base.q_kvar[0, 4] == pytest.approx(2 * base.q_kvar[0, 3])
    with pytest.raises(InputError, match="column bus_40: the network supplies no bus"):
        bus_points(feeder.network, ["bus_40"])


def test_generators_and_storage_are_off_without_a_profile(case, net):
    pp.create_sgen(net, 5, 0.1, type="PV")
    pp.create_storage(net, 6, -0.05, 1)
    prepared, irradiance = case(net), np.array([0.0, 1000.0])
    assert prepared.demand(1, 1, irradiance=irradiance).p_kw.sum(axis=1) == pytest.approx(310)
    assert "100 kW of generation is off" in " ".join(prepared.network.notes)
    sunny = case(net, solar={"generators": True}).demand(1, 1, irradiance=irradiance)
    assert sunny.p_kw.sum(axis=1) == pytest.approx([310, 225])


def test_rooftop_solar_reverses_the_flow_and_raises_the_voltage(case):
    prepared = case(solar={"share": 1.0, "peak_kw": 5})
    base = prepared.demand(0.2, 0.2, irradiance=np.array([0.0, 1000.0]))
    assert base.p_kw.sum(axis=1) == pytest.approx([62, 62 - 160 * 5 * 0.85])
    night, noon = prepared.grid.solve(base).vm_pu.max(axis=1)
    assert night == pytest.approx(1)
    assert noon > 1.05
    with pytest.raises(InputError, match="irradiance"):
        prepared.demand(0.2)


def test_own_profiles_are_read_by_weekday_season_and_wall_clock(case, net):
    stamps = pd.date_range("2016", "2017", freq="30min", tz="Europe/Berlin", inclusive="left")
    time = stamps.strftime("%d.%m.%Y %H:%M")
    net.load["profile"] = ["G1-A"] + ["H0-A"] * 19
    net["profiles"] = {
        "load": pd.DataFrame(
            {
                "time": time,
                "G1-A_pload": stamps.hour + stamps.minute / 60,
                "H0-A_pload": stamps.dayofweek + 10 * stamps.month,
            }
        )
    }
    pp.create_sgen(net, 0, 0.001, profile="town")
    pp.create_storage(net, 0, 0.001, 1, profile="town")
    for kind, value in (("renewables", 0.5), ("storage", 0.2)):
        net.profiles[kind] = pd.DataFrame({"time": time, "town": value})
    prepared = case(net)
    times = pd.DatetimeIndex(["2026-07-15 13:00", "2031-01-01 05:00"], tz="UTC")  # Wednesdays
    base = base_demand(prepared.network, prepared.settings, times, np.ones(2), step_minutes=60)
    np.testing.assert_allclose(base.p_kw[:, 1:3] / 15.5, [[13.25, 72], [5.25, 12]])
    assert base.p_kw[:, 0] == pytest.approx(0.2 - 0.5)
    assert prepared.network.homes[1:3].tolist() == [0, 8]
