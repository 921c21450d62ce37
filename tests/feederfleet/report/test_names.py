"""Elements go by the user's own names, and limits by the network's own."""

import pandas as pd
import pytest

import feederfleet
from feederfleet.report.quantities import Quantity, quantity
from feederfleet.studies.verdicts import capacity


def test_tables_keep_their_indices_and_add_names(stored):
    result = stored("own-limits")
    assert dict(result.lines[["line", "name"]].to_numpy()) == {0: "High Street", 1: "Farm Lane"}
    buses = {0: "Yard", 1: "=Mill", 2: "Farm"}
    assert dict(result.buses[["bus", "name"]].to_numpy()) == buses
    assert list(result.sessions["bus_name"]) == list(result.sessions["bus"].map(buses))
    assert any('line "High Street", "Farm Lane" is limited' in note for note in result.notes)
    assert '"\'=Mill"' in result.path("buses.csv").read_text("utf-8")


def test_the_closest_branch_is_judged_by_its_own_limit(stored):
    result = stored("own-limits")
    own = result.lines.query("line == 1")
    row, closest = own.loc[own["loading_percent"].idxmax()], result.summary["closest_branch"]
    assert row["loading_percent"] < result.summary["max_loading_percent"]
    assert (closest["element"], closest["name"], closest["limit_percent"]) == (
        "line 1",
        "Farm Lane",
        20,
    )
    assert pd.Timestamp(closest["time"]) == row["time"]
    assert closest["current_a"] == pytest.approx(row["current_a"])
    assert 'Overload at line "Farm Lane"' in str(result)


def test_steps_without_a_solution_are_not_the_closest(stored):
    summary = stored("collapse").summary
    assert summary["lowest_bus"]["vm_pu"] == pytest.approx(summary["min_vm_pu"])
    loading_percent = summary["closest_branch"]["loading_percent"]
    assert loading_percent == pytest.approx(summary["max_loading_percent"])


def test_a_capacity_names_what_fails_first(stored):
    result = stored("capacity")
    first = result.limits.iloc[0]
    assert first["element"] == result.summary["limited_by"]
    assert first["name"].startswith("node")
    assert f'"{first["name"]}" fails first' in str(result)


def test_a_capacity_names_a_rarer_limit_that_smaller_fleets_meet(stored):
    result = stored("capacity")
    rarer = {"element": "bus 7", "kind": "undervoltage", "fewest_vehicles": 1}
    limits = pd.concat([result.limits, result.limits[:1].assign(**rarer)])
    said = capacity.sentences_of(result.summary, limits, result.uprating)
    assert (
        "  The smallest fleet that failed, 1 vehicle, was limited by low voltage at bus 7." in said
    )
    assert "smallest fleet" not in str(
        capacity.sentences_of(result.summary, limits[:1], limits[:0])
    )


def test_a_cost_has_a_unit_where_the_prices_name_no_currency(quick_scenario):
    times = pd.date_range("2026-01-01", periods=20 * 24, freq="h")
    prices = pd.DataFrame({"time": times, "price": 50.0 + times.hour})
    values = {"market.file": prices, "fleet.vehicles": 5}
    result = feederfleet.run(quick_scenario(values), progress=False)
    assert f"{result.summary['energy_cost']:.2f} currency units" in str(result)
    assert quantity("energy_cost", result.summary).title == "Energy cost (currency units)"


def test_an_interval_stays_within_what_is_possible():
    table = pd.DataFrame({"mean": [20, 20], "low": [-36, 15], "high": [76, 25]})
    assert Quantity("Shortfall").interval_column(table).cells == ["20 (0 to 76)", "20 ± 5"]
    assert Quantity("Shortfall").interval_column(table, "+").cells[0] == "+20 ± 56"
