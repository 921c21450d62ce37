from itertools import product
from pathlib import Path

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

import feederfleet

QUICK = {"risk": 0.3, "confidence": 0.8}
ONE_SEED = {"risk": 0.9, "confidence": 0.5, "managed": False}
GROWTH = pd.DataFrame({"year": [2030, 2031, 2032], "growth": [-0.2, 0.45, 0.9]})
LENGTHS_KM, CABLE, UNIT = (0.12, 0.2), "NAYY 4x150 SE", "0.4 MVA 20/0.4 kV"
UNITS = "0.25 MVA 20/0.4 kV", UNIT
RATE = 0.25  # So high that the order of the works matters.


def village(lines=("", "")):
    net = pp.create_empty_network()
    top, *buses = (pp.create_bus(net, kv) for kv in (20, 0.4, 0.4, 0.4))
    pp.create_ext_grid(net, top)
    pp.create_transformer(net, top, buses[0], UNITS[0], name="Church Street")
    net.trafo[["tap_min", "tap_max"]] = -1, 1
    for at, (km, fix) in enumerate(zip(LENGTHS_KM, lines, strict=True)):
        kinds = {"": ["NAYY 4x50 SE"], "cable": [CABLE], "parallel": ["NAYY 4x50 SE", CABLE]}[fix]
        for kind in kinds:
            pp.create_line(net, buses[at], buses[at + 1], km, kind)
    pp.create_loads(net, buses, [0.085, 0.026, 0.023])
    return net


def holds(net, growth, **options):
    net.load["scaling"] = 1 + growth
    pp.runpp(net, numba=False, **options)
    loading = max(net.res_line.loading_percent.max(), net.res_trafo.loading_percent.max())
    return loading <= 100 and net.res_bus.vm_pu.between(0.95, 1.05).all()


def catalogue(cable=80_000, unit=15_000, tap=500):
    rows = [("cable", CABLE, cable), ("transformer", UNIT, unit), ("tap", "", tap)]
    return pd.DataFrame(rows, columns=["kind", "name", "cost"])


@pytest.fixture(scope="module")
def flat(rated):
    return rated.with_values({"grid.network": village()})


@pytest.fixture(scope="module")
def holding():
    """The states of the village that hold in each year, by pandapower."""
    fixes = ("", "cable", "parallel")
    states = [[] for _ in GROWTH["growth"]]
    for lines in product(fixes, fixes):
        net = village(lines)
        for larger, unit in enumerate(UNITS):
            pp.change_std_type(net, 0, unit, "trafo")
            for tap in (-1, 0, 1):
                net.trafo["tap_pos"], recycle = tap, None
                for own, growth in zip(states, GROWTH["growth"], strict=True):
                    if holds(net, growth, recycle=recycle):
                        own.append((lines, bool(larger), tap))
                    recycle = {"bus_pq": True, "trafo": False, "gen": False}
    return states


@pytest.mark.parametrize("prices", [(8e4, 15e3, 500), (8e4, 15e3, 14e3), (9e3, 5e4, 3e3)])
def test_the_plan_is_the_cheapest_of_every_combination(flat, holding, prices):
    def cost(before, after):
        changes = list(zip((*before[0], *before[1:]), (*after[0], *after[1:]), strict=True))
        if any(
            (old and not new) or (old, new) == ("cable", "parallel") for old, new in changes[:3]
        ):
            return np.inf
        each = (*(prices[0] * km for km in LENGTHS_KM), *prices[1:])
        return sum(price for price, (old, new) in zip(each, changes, strict=True) if old != new)

    least = {(("", ""), False, 0): 0}
    for year, states in enumerate(holding):
        discount = (1 + RATE) ** -year
        least = {s: min(c + discount * cost(old, s) for old, c in least.items()) for s in states}
    result = feederfleet.reinforce(
        flat, growth=GROWTH, catalogue=catalogue(*prices), discount_rate=RATE, **ONE_SEED
    )
    assert result.summary["present_cost"] == pytest.approx(min(least.values()))
    assert result.summary["first_failing_year"] == 2031 and len(result.upgrades) > 1
    assert holds(pp.from_json(str(result.path("reinforced.json"))), 0.9)
    assert "illustrative" not in str(result) and "Church Street" in set(result.upgrades["name"])


def test_a_network_that_holds_in_every_year_needs_nothing(flat):
    result = feederfleet.reinforce(flat, growth=GROWTH.assign(growth=[-0.3, -0.25, -0.2]), **QUICK)
    assert result.upgrades.empty and result.managed_upgrades.empty and result.assets.empty
    assert result.summary["present_cost"] == 0 and result.summary["first_failing_year"] is None
    assert "illustrative" in str(result) and result.figures()


def test_a_limit_that_nothing_in_the_catalogue_mends_is_named(flat):
    result = feederfleet.reinforce(flat, growth=GROWTH, catalogue=catalogue().drop(1), **ONE_SEED)
    assert "From 2032 nothing in the catalogue is enough" in result.verdict[0]
    assert 'the rating of transformer "Church Street" remains' in result.verdict[0]
    assert set(result.upgrades["year"]) == {2031} and result.figures()


def test_a_load_without_a_power_flow_is_mended(flat):
    net = village()
    net.line["length_km"] *= 16
    cables = pd.DataFrame([["cable", 1, 2, 0.005, 0.005]])
    cables.columns = ["kind", "cost", "max_i_ka", "r_ohm_per_km", "x_ohm_per_km"]
    scenario = flat.with_values({"grid.network": net})
    result = feederfleet.reinforce(scenario, growth=GROWTH[:1], catalogue=cables, **ONE_SEED)
    assert list(result.assets["kind"]) == ["no solution"] and result.summary["remaining"] is None
    assert holds(pp.from_json(str(result.path("reinforced.json"))), -0.2)


def test_homes_on_one_phase_are_moved_rather_than_cables_laid(day):
    spur = Path(__file__).parents[1] / "readers" / "samples" / "single-phase-spur.json"
    scenario = day.with_values({"grid.network": spur, "fleet.charger_kw": 7.4})
    growth = pd.DataFrame({"year": [2030], "penetration": [1]})
    result = feederfleet.reinforce(scenario, growth=growth, managed=False, **QUICK)
    moved = result.upgrades[result.upgrades["kind"] == "phase"]
    assert len(moved) and "cable" not in set(result.upgrades["kind"])
    loads = pp.from_json(str(result.path("reinforced.json"))).asymmetric_load
    assert (loads["p_a_mw"] == 0).sum() == len(moved)


def test_managed_charging_puts_works_off_and_other_seeds_confirm_the_plan(day, tmp_path):
    growth = pd.DataFrame({"year": [2030, 2034], "penetration": [0, 0.8]})
    scenario = day.with_values({"base_load.growth": -0.2, "output.format": "csv"})
    result = feederfleet.reinforce(scenario, growth=growth, out=tmp_path / "plan", **QUICK)
    summary = result.summary
    assert summary["managed"]["present_cost"] + summary["managed_worth"] == summary["present_cost"]
    assert summary["managed_worth"] > 0 and "Managed charging puts off" in str(result)
    assert list(result.years["vehicles"]) == [0, 32, 64, 96, 128]
    assert result.path("report.html").exists()

    check = summary["confirmation"]
    assert summary["confirmed"] and check["first_seed"] > summary["seeds"]
    values = {"grid.network": result.path("reinforced.json"), "seed": check["first_seed"]}
    again = feederfleet.sweep(
        scenario.with_values(values), {"fleet.penetration": [0.8]}, seeds=summary["seeds"]
    )
    assert again.runs["failed"].mean() == result.years["planned_risk"].iloc[-1]


@pytest.fixture(scope="module")
def any_season(day):
    return feederfleet.Scenario(
        **{key: getattr(day, key) for key in ("days", "step_minutes", "warm_up_days")},
        fleet={"vehicles": 0, "trips": "monte-carlo"},
        base_load={"model": "measured"},
    )


def test_solar_is_judged_in_its_own_season(any_season):
    scenario = any_season.with_values({"grid.solar": {"peak_kw": 8}})
    growth = pd.DataFrame({"year": [2030, 2031], "solar_share": [0, 1], "growth": -0.3})
    result = feederfleet.reinforce(scenario, growth=growth, **ONE_SEED)
    assert result.summary["first_failing_year"] == 2031 and "For solar" in result.summary["period"]
    winter = scenario.with_values({"start": result.summary["start"]})
    assert feederfleet.reinforce(winter, growth=growth, **ONE_SEED).upgrades.empty


def test_export_that_later_load_takes_up_is_still_found(any_season):
    scenario = any_season.with_values({"grid.solar": {"peak_kw": 4.6, "share": 1}})
    growth = pd.DataFrame({"year": [2030, 2031], "growth": [-0.9, -0.1]})
    result = feederfleet.reinforce(scenario, growth=growth, **ONE_SEED)
    assert list(result.years["risk"]) == [1, 0]


SPUR = """New Circuit.spur basekv=11 pu=1 mvasc3=200 mvasc1=200
New Transformer.Mill buses=[sourcebus lv] conns=[delta wye] kvs=[11 0.4] kvas=[50 50] xhl=4
New Line.Lane bus1=lv bus2=end r1=0.64 x1=0.08 r0=2.5 x0=0.3 length=0.15 units=km normamps=140
New Load.Farm bus1=end.1 phases=1 kv=0.231 kw=6 pf=1 vminpu=0.5
New Load.Barn bus1=end.1 phases=1 kv=0.231 kw=6 pf=1 vminpu=0.5
New Load.Hall bus1=lv phases=3 kv=0.4 kw=20 pf=1 vminpu=0.5
Set VoltageBases=[11 0.4]
CalcVoltageBases
"""


def test_a_reinforced_opendss_model_holds_in_opendss_itself(rated, tmp_path):
    dss = pytest.importorskip("opendssdirect").dss
    (tmp_path / "spur.dss").write_text(SPUR)
    scenario = rated.with_values({"grid.network": tmp_path / "spur.dss"})
    growth = pd.DataFrame({"year": [2030, 2031], "growth": [0, 2.5]})
    result = feederfleet.reinforce(scenario, growth=growth, **ONE_SEED)
    assert {"phase", "transformer"} <= set(result.upgrades["kind"])

    def lowest_pu(script):
        dss.Text.Commands(f"Clear\n{script}\nSet loadmult=3.5\nSolve")
        return min(dss.Circuit.AllBusMagPu())

    assert lowest_pu(SPUR) < 0.95 <= lowest_pu(result.path("reinforced.dss").read_text())
    assert feederfleet.headroom(scenario, seeds=1).headroom["name"].iloc[-1] == "end"


def test_a_wider_standard_needs_no_works_for_voltage(flat):
    for criterion in ("band", "en50160"):
        scenario = flat.with_values({"grid.criterion": criterion})
        result = feederfleet.reinforce(scenario, growth=GROWTH[:2], **ONE_SEED)
        assert ("undervoltage" in set(result.assets["kind"])) == (criterion == "band")
