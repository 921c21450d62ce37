from dataclasses import replace

import pytest

import feederfleet
from feederfleet.scenarios.inputs import Preparer
from feederfleet.scenarios.unread import unread_notes
from feederfleet.studies.trials import Trial, play

SMALL = feederfleet.Scenario(
    days=1,
    warm_up_days=0,
    step_minutes=60,
    base_load={"model": "measured"},
    fleet={"vehicles": 8, "trips": "monte-carlo"},
    charging={"strategy": "uncontrolled"},
)
MONTE_CARLO = {"market.trip_forecast": "monte-carlo"}
PREPARER = Preparer()


def prepared(values):
    return PREPARER.prepare(SMALL.with_values(values))


@pytest.mark.parametrize(
    ("strategy", "values"),
    [
        ("uncontrolled", {"charging.off_peak_start": 1, "market.bid": "deterministic"}),
        ("uncontrolled", {"market.foresight": "perfect", "fleet.model.units": 4}),
        ("off-peak", {"charging.departures": "declared", "charging.departure_forecast": "lstm"}),
        ("cheapest-hours", {"market.stored_value": 0, "market.gap": 0.5, "market.scenarios": 2}),
        ("aggregator", {"charging.standard_bid": True, "market.cvar_level": 0.1}),
    ],
)
def test_a_note_names_the_settings_that_changed_nothing(strategy, values):
    usual = {"charging.strategy": strategy}
    if strategy in ("cheapest-hours", "aggregator"):
        usual |= MONTE_CARLO
    without, given = prepared(usual), prepared(usual | values)
    assert unread_notes([without]) == []
    assert all(key in " ".join(unread_notes([given])) for key in values)
    before, after = (play(each, Trial("", 1, 8)).summary for each in (without, given))
    assert before == after


def test_a_study_notes_only_what_none_of_its_variants_reads(tmp_path):
    scenario = SMALL.with_values({"charging.off_peak_start": 1, "market.gap": 0.5})
    result = feederfleet.compare(
        scenario, strategies=["uncontrolled", "off-peak"], seeds=1, workers=1, out=tmp_path / "both"
    )
    assert "Only the aggregator reads market.gap, and it didn't run." in result.notes
    assert not any("off_peak_start" in note for note in result.notes)
    alone = feederfleet.load_result(tmp_path / "both" / "uncontrolled")
    assert any("off_peak_start" in note for note in alone.notes)


def test_keys_on_fitting_are_noted_beside_a_saved_model(tmp_path):
    scenario = feederfleet.Scenario(days=1, charging={"strategy": "uncontrolled"})
    # Any model will do: the note doesn't open it.
    saved = {"fleet.model.saved_model": tmp_path, "base_load.saved_model": tmp_path}
    fitting = {"fleet.model.epochs": 3, "base_load.preset": "paper"}
    inputs = replace(PREPARER.prepare(scenario), scenario=scenario.with_values(saved | fitting))
    assert unread_notes([inputs]) == [
        "A saved model is used as it was fitted, whatever is set in base_load.preset, "
        "fleet.model.epochs."
    ]
