import pandas as pd
import pytest

import feederfleet
from feederfleet.errors import InputError
from feederfleet.scenarios.schema import StationSection

LEGS = pd.DataFrame({"departure": ["2026-01-12 08:00"], "arrival": ["2026-01-12 09:00"], "km": [9]})


@pytest.mark.parametrize(
    ("station", "message"),
    [
        ({"plugs": 2, "bus": 99}, r"stations\[1\].bus: the network supplies no bus 99"),
        ({"plugs": 2, "bus": "nod 7"}, r'stations\[1\].bus: .* Did you mean "node 7"'),
        ({"plugs": 0}, r"stations\[1\].plugs: 0 won't do"),
        ({}, "has no plugs"),
        ({"plugs": 2, "file": "nowhere.csv"}, "stations.1.file: there is no file"),
        ({"plugs": 2, "file": pd.DataFrame({"a": ["x"]})}, r"stations\[1\].file: "),
        ({"plugs": 2, "file": LEGS}, "is a log of trips"),
        ({"plugs": 2, "groups": ["vans"]}, 'no group "vans"'),
        ({"plugs": 2, "name": "all"}, "already called"),
        ({"plugs": 2, "batteries": 3}, "batteries would change nothing"),
        ({"plugs": 2, "session_kwh": 9}, "no visitors without arrivals_per_day"),
        ({"kind": "depot", "plugs": 2, "arrivals_per_day": 5}, "would change nothing"),
        ({"kind": "swap", "battery_kwh": 80, "groups": ["all"]}, "hold 60 kWh"),
    ],
)
def test_a_faulty_station_gets_a_clear_error(prepare, station, message):
    with pytest.raises(InputError, match=message):
        prepare(station)


def test_drivers_with_nowhere_to_charge_are_refused(prepare):
    with pytest.raises(InputError, match="no home charger, and no station"):
        prepare(fleet__home_charger=False)


def test_a_replay_of_days_that_the_log_lacks_is_refused(prepare, log):
    with pytest.raises(InputError, match="no sessions to replay"):
        prepare({"plugs": 1, "file": log([900], [1], [9]), "visitors": "replay"})


HUB = {"plugs": 2, "arrivals_per_day": 150, "bus": 18}
SWAP = {"kind": "swap", "arrivals_per_day": 150, "batteries": 6, "bus": 18}
OTHER = {
    "name": (HUB, "other"),
    "kind": (HUB, "swap"),
    "bus": (HUB, 2),
    "plugs": (SWAP, 1),
    "charger_kw": (HUB, 50),
    "connection_kw": (HUB, 99),
    "patience_minutes": (HUB, 1),
    "groups": ({"kind": "depot", "plugs": 1}, []),
    "arrivals_per_day": (HUB, 9),
    "daily_shape": (HUB, [0, 1]),
    "session_kwh": (HUB, 9),
    "session_spread": (HUB, 0),
    "seed": (HUB, 9),
    "battery_kwh": (HUB, 200),
    "vehicle_kw": (HUB, [50, 100]),
    "taper_soc": (HUB, 1),
    "target_soc": (HUB, 1),
    "flexible": (HUB | {"charger_kw": 2000, "plugs": 9, "arrivals_per_day": 3000}, True),
    "batteries": (SWAP, 20),
    "swap_minutes": (SWAP, 20),
    "lanes": (SWAP | {"batteries": 30}, 3),
    "min_soc": (SWAP, 1),
}


@pytest.mark.parametrize("key", OTHER)
def test_a_stations_setting_changes_the_result(play, key):
    station, value = OTHER[key]
    short = {"days": 1, "warm_up_days": 0, "step_minutes": 60, "fleet__vehicles": 2}
    assert play(station, **short).summary != play(station | {key: value}, **short).summary


def test_every_setting_has_a_case():
    elsewhere = {"file", "start", "visitors", "discharge_kw"}
    reading = set(feederfleet.readers.settings.Source.model_fields)
    assert set(StationSection.model_fields) - reading - elsewhere == set(OTHER)


def test_a_stored_scenario_repeats_its_run_and_a_sweep_sizes_the_station(prepare, log, tmp_path):
    sessions = log([24 + hour / 4 for hour in range(40)], [0.6] * 40, 30.0)
    station = {"name": "=1+1", "bus": "Node 2", "plugs": 1, "file": sessions, "start": "2026-01-13"}
    scenario = prepare(station, days=1, output__format="csv").scenario
    result = feederfleet.run(scenario, out=tmp_path / "run")
    assert "=1+1 served" in result.verdict[0]
    assert result.stations[["bus", "bus_name", "arrivals"]].values.tolist() == [[1, "node 2", 40]]
    assert any("flatters any forecast of its load" in note for note in result.notes)
    assert set(result.sessions["station"]) == set(result.station_steps["station"]) == {"=1+1"}
    assert result.buses.query("bus == 1")["ev_kw"].max() == pytest.approx(50)
    stored = feederfleet.Scenario.load(tmp_path / "run" / "scenario.toml")
    sweep = feederfleet.sweep(
        stored, {"stations.1.plugs": [1, 3]}, workers=1, out=tmp_path / "sweep"
    )
    assert sweep.runs["left_unserved"].tolist() == [result.summary["left_unserved"], 0]
    assert sweep.runs["failed"].tolist() == [True, False]
