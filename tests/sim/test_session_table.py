import pandas as pd
import pytest

import feederfleet
from feederfleet.sim import session_table

STATIONS = [
    {"name": "hub", "bus": 2, "plugs": 2, "arrivals_per_day": 9},
    {"name": "swap", "bus": 3, "kind": "swap", "batteries": 4, "arrivals_per_day": 9},
    {"name": "work", "bus": 4, "kind": "workplace", "plugs": 3},
]


@pytest.mark.parametrize(("stations", "format"), [([], "csv"), (STATIONS, "parquet")])
def test_sessions_written_in_pieces_are_those_written_whole(monkeypatch, stations, format):
    scenario = feederfleet.Scenario(
        days=2,
        stations=stations,
        fleet={"vehicles": 30, "trips": "replay", "battery_kwh": 15},
        charging={"strategy": "uncontrolled"},
        output={"format": format},
    )
    whole = feederfleet.run(scenario, progress=False)
    monkeypatch.setattr(session_table, "_PIECE_ROWS", 7)
    pieces = feederfleet.run(scenario, progress=False)
    assert len(whole.sessions) > 50
    pd.testing.assert_frame_equal(whole.sessions, pieces.sessions)
    order = whole.sessions.sort_values(["vehicle", "plug_in"], kind="stable").index
    assert order.is_monotonic_increasing
    for key in ("departures", "service_level", "driven_kwh", "uncharged_kwh"):
        assert pieces.summary[key] == pytest.approx(whole.summary[key])
