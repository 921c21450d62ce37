import shutil
from collections import Counter

import numpy as np
import pytest

import feederfleet
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Preparer
from feederfleet.scenarios.resolved import write_scenario
from feederfleet.studies.keys import Keys


@pytest.fixture
def scenario(model):
    def build(*lines, **more):
        values = {
            "grid.network": model(*lines),
            "grid.voltage_band": 0.1,
            "days": 1,
            "fleet.vehicles": 10,
            "fleet.trips": "replay",
            "base_load.model": "measured",
            "charging.departures": "declared",
        }
        return feederfleet.Scenario.load(None, values | more)

    return build


def test_an_overloaded_service_transformer_is_named_and_replays_in_opendss(scenario, plain):
    result = feederfleet.run(scenario(**{"charging.strategy": "uncontrolled"}), progress=False)
    assert "Elm" in set(result.violations.query("kind == 'overload'").name)
    assert result.summary["opendss_max_error_pu"] < 1e-6
    assert result.figures()["network"]

    time = result.feeder.time[result.feeder.ev_kw.idxmax()]
    step = result.buses[result.buses.time == time].set_index("bus")
    with plain(result.path("network.dss")) as dss:
        for load in dss.Loads:
            bus, connection = load.Name().split("_")
            load.kW(step.at[int(bus), f"p_{connection}_kw"])
            load.kvar(step.at[int(bus), f"q_{connection}_kvar"])
        for row in result.controls[result.controls.time == time].itertuples():
            dss(f"Edit {row.element} {row.setting}")
        dss("Solve")
        ours = step[["vm_a_pu", "vm_b_pu", "vm_c_pu"]].to_numpy().ravel()
        assert dss.Circuit.AllBusMagPu() == pytest.approx(ours[~np.isnan(ours)], abs=1e-6)


def test_managed_charging_keeps_it_within_its_rating(scenario):
    result = feederfleet.run(scenario(**{"charging.strategy": "least-laxity"}), progress=False)
    assert result.summary["vehicle_violation_steps"] == 0
    assert result.transformers.loading_percent.max() > 95


def test_a_key_and_a_stored_scenario_cover_the_models_other_files(scenario, tmp_path):
    street, folder = scenario(), tmp_path / "model"
    before = Keys().of(street)
    codes = folder / "Codes/LineCodes.dss"
    codes.write_text(codes.read_text().replace("normamps=250", "normamps=260"))
    assert Keys().of(street) != before

    write_scenario(street, tmp_path, replaces=folder / "Codes")
    shutil.rmtree(folder)
    stored = feederfleet.Scenario.load(tmp_path / "scenario.toml")
    assert "plausible" in feederfleet.check(stored.grid.network, "network").facts
    assert "normamps=260" in (tmp_path / "input.grid.network.dss").read_text()


def test_capacity_names_the_service_transformers_that_fail_first(scenario):
    lines = []
    for name, kva in (("Oak", 10), ("Ash", 100), ("Fir", 1)):
        lines += [
            f"New Transformer.{name} phases=1 buses=[Mill.1 {name}.1] kvs=[7.2 0.24]",
            f"~ kvas=[{kva} {kva}] xhl=1",
            f"New Load.{name} phases=1 bus1={name}.1 kv=0.24 kw=2 numcust={3 * (kva > 1)}",
        ]
    street = scenario(*lines, "Set VoltageBases=[12.47 0.416 0.208]", "CalcVoltageBases")
    result = feederfleet.capacity(
        street, strategies=["uncontrolled"], risk=0.5, uprate=0, workers=1, progress=False
    )
    fleets = result.transformers.set_index("name").vehicles
    assert fleets["Fir"] == 0 < fleets["Oak"] and "Ash" not in fleets
    assert "With no vehicles, some runs overload 1 transformer: Fir (" in str(result)


def test_a_number_in_a_placement_table_is_a_name_and_an_index_is_stored_as_one(scenario, tmp_path):
    street = scenario(
        "New Line.Spur bus1=Mill bus2=1 linecode=Overhead length=0.1 units=km",
        "CalcVoltageBases",
        **{"fleet.placement": {"1": 4, 1: 3, "mill": 3}},
    )
    write_scenario(street, tmp_path)
    for each in (street, feederfleet.Scenario.load(tmp_path / "scenario.toml")):
        inputs = Preparer().prepare(each)
        buses = inputs.network.buses[draw(inputs, 1, 10).homes.bus]
        names = Counter(inputs.network.name(f"bus {bus}") for bus in buses)
        assert names == {"1": 4, "Head": 3, "Mill": 3}
