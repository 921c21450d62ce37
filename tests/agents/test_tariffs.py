"""Tariffs, and the parts of a schedule's cost."""

from datetime import date

import numpy as np
import pytest
from pytest import approx

from feederfleet import Scenario, Simulation
from feederfleet.errors import InputError


def test_bands_follow_the_clock_the_weekday_and_the_month(live):
    bands = [
        {"start": "22:10", "end": 6, "per_kwh": 0.01, "days": "weekdays"},
        {"start": 0, "end": 24, "per_kwh": 0.03, "days": "weekends", "months": [1]},
        {"start": 0, "end": 24, "per_kwh": 9, "days": "weekends", "months": [2]},
    ]
    values = {"start": date(2026, 1, 16), "tariff": {"per_kwh": 0.1, "bands": bands}}
    run = live([(0, 22, 30, 18)], charger_kw=6, values=values)  # from 22:00 on a Friday
    assert run.summary["tariff_cost"] == approx(1 * 0.1 + 11 * 0.01 + 6 * 0.03)


def test_overlapping_bands_are_refused():
    bands = [{"start": 22, "end": 7, "per_kwh": 1}, {"start": 6, "end": 9, "per_kwh": 2}]
    with pytest.raises(InputError, match="bands 1 and 2 overlap"):
        Scenario(tariff={"bands": bands})


def test_each_month_pays_for_its_own_peak_by_its_share_of_days(live):
    stays = [(0, 10, 12, 11), (1, 10, 12, 11), (2, 34, 36, 11)]
    run = live(stays, values={"start": date(2026, 1, 31), "tariff.peak_per_kw": 10})
    assert run.summary["tariff_cost"] == approx(22 * 10 / 31 + 11 * 10 / 28)


@pytest.mark.parametrize("tariff", [{}, {"per_kwh": 0.25}])
def test_at_one_price_a_kwh_costs_the_same_whether_charged_owed_or_bought_elsewhere(live, tariff):
    class Never:
        def decide(self, view):
            return 0 * view.charger_kw

    stays = [(0, 10, 20, 45), (0, 30, 60, 45)]  # Never charged, it finds 30 kWh elsewhere.
    values = {"tariff": tariff, "market.uncharged_penalty": 0}
    for strategy in "uncontrolled", Never():
        summary = live(stays, strategy, efficiency=0.9, values=values).summary
        assert summary["schedule_cost"] == approx(100 * (0.030 + tariff.get("per_kwh", 0)))
    assert summary["charged_elsewhere_kwh"] == approx(30)


def test_energy_left_out_of_a_battery_costs_what_an_even_load_pays_for_it(live):
    class Even:
        def __init__(self, power_kw):
            self.power_kw = power_kw

        def decide(self, view):
            return np.full(len(view.vehicle), self.power_kw)

    tariff = {"peak_per_kw": 9, "bands": [{"start": 17, "end": 21, "per_kwh": 0.15}]}
    values = {"tariff": tariff, "start": date(2026, 1, 31)}
    idle, charging = (live([(0, 0, 60, 55)], Even(kw), values=values).summary for kw in (0, 1))
    assert charging["tariff_cost"] == approx(8 * 0.15 + 9 / 31 + 9 / 28)
    assert idle["schedule_cost"] == approx(charging["schedule_cost"])


def test_the_aggregator_fills_batteries_under_a_tariff_far_above_the_price(live):
    run = live([(0, 18, 31, 10)], "aggregator", values={"tariff.per_kwh": 0.5})
    assert run.summary["uncharged_kwh"] == approx(0, abs=1e-6)


def test_the_steps_costs_sum_to_the_schedules_with_every_part_in_it():
    tariff = {"per_kwh": 0.05, "export_per_kwh": 0.01, "peak_per_kw": 8}
    sim = Simulation(
        Scenario(
            start=date(2026, 1, 31),
            days=2,
            warm_up_days=1,
            fleet={"vehicles": 10, "discharge_kw": 5, "trips": "replay"},
            base_load={"model": "measured"},
            charging={"strategy": "uncontrolled"},
            tariff=tariff,
        )
    )
    steps = []
    while not sim.done:
        view = sim.observe()
        steps.append(sim.apply(-view.discharge_kw if 18 <= view.hour < 20 else view.charger_kw))
    summary = sim.result().summary
    assert min(summary["exported_kwh"], summary["wear_cost"]) > 0
    assert sum(step.cost for step in steps if step.recorded) == approx(summary["schedule_cost"])
    peaks_kw = np.reshape([step.ev_kw for step in steps[96:]], (2, 96)).max(axis=1)
    by_energy = 0.05 * summary["ev_energy_kwh"] + 0.01 * summary["exported_kwh"]
    assert summary["tariff_cost"] == approx(by_energy + peaks_kw @ [8 / 31, 8 / 28])
