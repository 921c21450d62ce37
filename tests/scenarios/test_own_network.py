"""Whole runs on a user's network."""

import numpy as np
import pandapower as pp
import pytest

import feederfleet
from feederfleet import InputError, Scenario


def street(thin_ka=1.0, **values):
    """Two spurs from one cable. Each has a home that is rated at 1 kW; 0.0202 kA is 14 kW."""
    net = pp.create_empty_network()
    pp.create_buses(net, 4, 0.4, name=["Kiosk", "Corner", "Thin", "Thick"])
    pp.create_ext_grid(net, 0)
    pp.create_lines_from_parameters(net, [0, 1, 1], [1, 2, 3], 0.02, 0.2, 0.08, 0, [1, thin_ka, 1])
    pp.create_loads(net, [2, 3], 0.001)
    usual = {
        "grid.network": net,
        "days": 1,
        "warm_up_days": 0,
        "fleet.placement": {"Thin": 1, "Thick": 12},
        "fleet.trips": "replay",
        "base_load.model": "measured",
        "base_load.diversity": False,
        "charging.departures": "declared",
        "charging.strategy": "least-laxity",
    }
    return Scenario.load(None, usual | values)


def charged_kwh(scenario):
    sessions = feederfleet.run(scenario, progress=False).sessions
    return sessions.groupby("bus_name", observed=True).charged_kwh.sum()


def test_a_spur_far_above_its_rated_load_holds_back_only_its_own_vehicles():
    usual, thin = (
        feederfleet.run(street(ka, **{"base_load.growth": 7}), progress=False).buses.pivot(
            index="time", columns="name", values="p_kw"
        )
        for ka in (1, 0.0202)
    )
    assert thin["Thin"].max() < 14 < usual["Thin"].max()
    np.testing.assert_allclose(thin["Thick"], usual["Thick"], atol=1e-6)


def test_an_event_takes_the_names_of_buses():
    outage = {"start": "2026-01-12T00:00", "hours": 24, "fleet_kw": 0}
    kwh = charged_kwh(street(events=[outage | {"buses": ["thick"]}]))
    assert kwh["Thick"] == 0 < kwh["Thin"]
    with pytest.raises(InputError, match=r'events\[1\].buses: .* "Thik". Did you mean "Thick"'):
        charged_kwh(street(events=[outage | {"buses": [2, "Thik"]}]))


def test_overvoltage_without_vehicles_is_laid_to_a_source_at_the_limit():
    result = feederfleet.run(street(**{"grid.source_pu": 1.06}), progress=False)
    assert "The source is at 1.06 pu and the upper limit is 1.05 pu" in result.verdict[0]


def test_three_phase_chargers_are_refused_where_no_home_has_three_phases():
    scenario = street(**{"fleet.placement": "random", "fleet.phases": 3})
    scenario.grid.network.load["in_service"] = False
    pp.create_asymmetric_load(scenario.grid.network, 2, p_a_mw=0.001)
    with pytest.raises(InputError, match="every home of the network has a single phase"):
        feederfleet.run(scenario, progress=False)
