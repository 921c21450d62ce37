import numpy as np
import pytest
from pytest import approx

from feederfleet.agents.strategies.deadlines import AcceptedRisk
from feederfleet.agents.strategies.departures import Departures
from feederfleet.agents.vehicles.records import LEDGER
from feederfleet.forecasting.trips.stays import LEVELS


def test_a_departure_is_conditioned_on_the_stay_so_far():
    uniform_over_10_h = Departures(np.array([100.0]), 10 * LEVELS[None])
    row = np.array([0])
    assert uniform_over_10_h.at(row, 0.5, np.array([100.0])) == approx(105)
    assert uniform_over_10_h.at(row, 0.5, np.array([106.0])) == approx(108)
    assert uniform_over_10_h.at(row, 0.5, np.array([130.0])) > 130


@pytest.mark.parametrize("misses_per_risk", [0.3, 1, 3])
def test_the_accepted_risk_finds_the_service_level_whatever_the_forecasts_bias(misses_per_risk):
    rng, ledger = np.random.default_rng(0), np.zeros(2000, LEDGER)
    risk, ledger["steered_servable"] = AcceptedRisk(0.97, 200, ledger), 20
    for step in range(len(ledger)):
        chance = risk.at(step) * misses_per_risk
        ledger["steered_missed"][step] = rng.binomial(20, chance)
    assert ledger["steered_missed"].mean() / 20 == approx(0.03, abs=0.002)


def test_presence_is_the_chance_of_still_being_there_given_the_stay_so_far():
    uniform_over_10_h = Departures(np.array([100.0]), 10 * LEVELS[None])
    hours, presence = uniform_over_10_h.by_slot(np.array([105.0]), np.arange(104.0, 109))
    assert hours[0] == approx([0, 1, 1, 1])
    assert presence[0] == approx([0, 0.9, 0.7, 0.5])


def test_a_declared_stay_is_certain_up_to_its_last_minute():
    declared = Departures(np.array([0.25]), np.array([[2.25]]))
    hours, presence = declared.by_slot(np.array([0.25]), np.arange(5.0))
    assert hours[0] == approx([0.75, 1, 0.5, 0])
    assert presence[0] == approx([1, 1, 1, 0])
