import json

import pandapower as pp
import pandas as pd
import pytest

import feederfleet
from feederfleet import InputError, Scenario
from feederfleet.scenarios import scenario_file
from feederfleet.scenarios.inputs import Preparer
from feederfleet.studies.monotone import is_monotone
from feederfleet.studies.period import study_period
from feederfleet.studies.trials import Trial, play

# Nine clean runs show this.
QUICK = {"risk": 0.3, "workers": 1}


def cable(limit_kw, load_kw=20):
    """Ten homes behind a cable too short to drop any voltage."""
    net = pp.create_empty_network()
    source, bus = pp.create_buses(net, 2, 0.4)
    pp.create_ext_grid(net, source)
    pp.create_line_from_parameters(net, source, bus, 1e-4, 0.2, 0.08, 0, limit_kw / 400 / 3**0.5)
    pp.create_load(net, bus, load_kw / 1000)
    return net


@pytest.fixture(scope="module")
def commuters(day):
    """A flat 20 kW, and drivers who all need 33 kWh between 18:00 and 23:00."""
    times = pd.date_range("2025-01-01", "2025-04-01", freq="h", tz="UTC")
    evenings = times[times.hour == 18]
    stays = {"plug_in": evenings, "plug_out": evenings + pd.Timedelta("5h"), "energy_kwh": 33.0}
    return day.with_values(
        {
            "grid.network": cable(70),
            "base_load.file": pd.DataFrame({"time": times, "load_kw": 20.0}),
            "base_load.clean": False,
            "fleet.file": pd.DataFrame({"vehicle": "a"} | stays),
            "fleet.trips": "replay",
            "market.foresight": "perfect",
            "fleet.min_soc": 1.0,
            "charging.service_level": 1.0,
        }
    )


def test_capacity_is_what_arithmetic_gives(commuters, tmp_path):
    result = feederfleet.capacity(commuters, out=tmp_path / "out", **QUICK)
    uncontrolled, managed = result.summary["strategies"]
    # 50 kW are free: 4 chargers of 11 kW at once, or 7 times 33 kWh in five hours.
    assert (uncontrolled["vehicles"], uncontrolled["limit_kind"]) == (4, "overload")
    assert (managed["vehicles"], managed["limit_kind"]) == (7, "shortfall")
    assert uncontrolled["limit_when"] == "on weekday evenings"
    assert managed["limited_by"] == "line 0"
    # With a cable of 105 kW, 85 are free.
    assert result.uprating["vehicles"].tolist() == [7]
    first = feederfleet.capacity(commuters, strategies=["least-laxity"], **QUICK)
    assert first.uprating["vehicles"].tolist() == [12]
    stored = json.loads((tmp_path / "out" / "capacity.json").read_text())
    expected = {"vehicles": 4, "penetration": 0.4, "risk": 0.3, "confidence": 0.95}
    assert stored.items() >= (expected | {"runs_per_level": 9, "limited_by": "line 0"}).items()


def test_an_uprating_that_loses_capacity_shows_the_loss(commuters):
    # Half of the load takes a way round, by lines 1 and 2. A larger line 1 draws more through 2.
    net = cable(500)
    net.line["length_km"] = 2e-4
    middle = pp.create_bus(net, 0.4)
    for start, end, kw in ((0, middle, 38.5), (middle, 1, 39)):
        pp.create_line_from_parameters(net, start, end, 1e-4, 0.2, 0.08, 0, kw / 400 / 3**0.5)
    ring = commuters.with_values({"grid.network": net})
    result = feederfleet.capacity(ring, strategies=["uncontrolled"], uprate=1, **QUICK)
    # Half of 20 + 5 * 11 kW is 37.5. Then line 2 has 6 / 11 of it, which is 40.9.
    assert (result.summary["vehicles"], result.uprating["vehicles"][0]) == (5, 4)
    assert "it takes only 4" in str(result)


def test_drawn_trips_are_checked_against_replay_and_the_lower_answer_leads(commuters):
    # Everybody charges on Thursdays alone, which Monte Carlo spreads over the working week.
    evenings = pd.date_range("2025-01-02 18:00", "2025-04-01", freq="7D", tz="UTC")
    stays = {"plug_in": evenings, "plug_out": evenings + pd.Timedelta("5h"), "energy_kwh": 33.0}
    log = pd.concat([pd.DataFrame({"vehicle": name} | stays) for name in "abcd"])
    drawn = commuters.with_values(
        {"fleet.file": log, "fleet.trips": "monte-carlo", "warm_up_days": 21}
    )
    asked = QUICK | {"strategies": ["uncontrolled"], "uprate": 0}
    alone = feederfleet.capacity(drawn, replay=False, **asked).summary
    assert (alone["trips"], alone["other_trips"]) == ("monte-carlo", None)
    result = feederfleet.capacity(drawn, **asked)
    assert (result.summary["vehicles"], result.summary["trips"]) == (4, "replay")
    assert result.summary["other_trips"]["estimate_vehicles"] == alone["estimate_vehicles"] > 4
    assert set(result.runs["trips"]) == {"replay"}
    assert "the lower of two answers" in "".join(result.verdict)
    assert "Checked against" in result.report().read_text("utf-8")
    summer = drawn.with_values({"fleet.start": "2025-07-17"})
    assert feederfleet.capacity(summer, **asked).summary["other_trips"] is None


def test_every_seed_really_runs_at_the_bound_and_a_row_can_be_repeated(day):
    result = feederfleet.capacity(day, strategies=["uncontrolled"], uprate=0, **QUICK)
    runs, bound = result.runs, result.summary["vehicles"]
    assert runs.loc[runs["vehicles"] == bound, "failed"].tolist() == [False] * 9
    row = runs[runs["failed"] & (runs["vehicles"] == bound + 1)].iloc[0]
    values = {"fleet.vehicles": bound + 1, "seed": int(row["seed"])}
    alone = feederfleet.run(Scenario.load(result.path("scenario.toml"), values)).summary
    assert alone["failed"]
    assert alone["max_current_a"] == pytest.approx(row["max_current_a"])
    assert result.curve["probability"].is_monotonic_increasing
    assert result.summary["pandapower_max_error_pu"] < 1e-6


def test_passing_the_top_level_is_at_least(commuters):
    strong = commuters.with_values({"grid.network": cable(500)})
    result = feederfleet.capacity(strong, strategies=["uncontrolled"], **QUICK)
    assert "at least 20 vehicles" in result.verdict[0]


def test_the_margin_beyond_the_top_level_brackets_where_managed_charging_fails(day):
    asked = {"strategies": ["least-laxity"], "risk": 0.4, "confidence": 0.7, "uprate": 0}
    scenario = day.with_values({"warm_up_days": 2, "base_load.growth": 0.05})
    result = feederfleet.capacity(scenario, max_penetration=2, **asked)
    margin = result.summary["margin"]
    assert "The margin left" in str(result) and result.runs["vehicles"].max() == 320
    sizes = {"fleet.vehicles": [margin["passing_vehicles"], margin["failing_vehicles"]]}
    scenario = scenario.with_values({"charging.strategy": "least-laxity"})
    runs = feederfleet.sweep(scenario, sizes, seeds=margin["seeds"]).runs
    assert list(runs.groupby("vehicles")["failed"].any()) == [False, True]
    assert result.summary["limited_by"] is None


def test_a_network_that_fails_alone_is_told_first_with_a_band_that_passes(day):
    tight = day.with_values({"grid.voltage_band": 0.02})
    result = feederfleet.capacity(tight, strategies=["uncontrolled"], uprate=0, **QUICK)
    band = result.summary["base_band_needed"]
    assert "no vehicles" in result.verdict[0]
    assert f"voltage_band = {band}" in result.verdict[0]
    assert result.summary["vehicles"] == 0
    alone = day.with_values({"fleet.vehicles": 0})
    bands = feederfleet.sweep(alone, {"grid.voltage_band": [band - 0.001, band]}, seeds=9).runs
    assert bands.groupby("grid.voltage_band")["violation_steps"].any().tolist() == [True, False]


def test_a_run_that_breaks_off_counts_against_the_bound(commuters):
    class Fragile:
        def decide(self, view):
            if len(view.fleet) > 2:
                raise ZeroDivisionError("too many")
            return view.charger_kw

    result = feederfleet.capacity(commuters, strategies=[Fragile()], **QUICK)
    assert result.summary["vehicles"] == 2
    assert "ZeroDivisionError: too many" in str(result)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"runs": 58}, "not shown by fewer than 59"),
        ({"risk": 5}, "--risk"),
        ({"confidence": float("nan")}, "--confidence"),
        ({"risk": 1e-9}, "1,000,000"),
        ({"strategies": ["nobody's"]}, "no strategy"),
        ({"workers": 0}, "--workers"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(day, options, named):
    with pytest.raises(InputError, match=named):
        feederfleet.capacity(day, **options)


def test_only_plain_radial_charging_is_taken_as_monotone(day):
    ring = cable(70)
    pp.create_line_from_parameters(ring, 0, 1, 1e-3, 0.2, 0.08, 0, 0.1)
    preparer = Preparer()
    assert is_monotone(preparer.prepare(day))
    for values in (
        {"charging.strategy": "least-laxity"},
        {"charging.grid_cut": True},
        {"fleet.phases": 1},
        {"grid.network": ring},
        {"grid.solar.share": 1, "grid.solar.peak_kw": 50},
    ):
        assert not is_monotone(preparer.prepare(day.with_values(values))), values


@pytest.mark.parametrize("trips", ["monte-carlo", "replay"])
def test_more_vehicles_change_nothing_for_the_earlier_ones(day, trips):
    """Bisection rests on this."""
    group = {"name": "casual", "share": 0.4, "plug_in_chance": 0.5, "start_delay_s": 600}
    inputs = Preparer().prepare(day.with_values({"fleet.trips": trips, "fleet.groups": [group]}))
    few, many = (play(inputs, Trial("", 5, vehicles)).sessions() for vehicles in (23, 200))
    pd.testing.assert_frame_equal(few, many[many["vehicle"] < 23].reset_index(drop=True))


def test_the_period_is_the_peaks_week_unless_one_is_named():
    times = pd.date_range("2018-01-01", "2018-04-01", freq="h", tz="UTC")
    load = pd.DataFrame({"time": times, "load_kw": 100.0 + times.hour})
    load.loc[times == "2018-03-01 23:00", "load_kw"] += 2
    hours = pd.date_range("2020-01-01", "2020-12-31", freq="h", tz="UTC")
    prices = pd.DataFrame({"time": hours, "day_ahead": 30.0 + hours.hour})
    scenario = Scenario(base_load={"file": load}, market={"file": prices})
    preparer = Preparer()

    values = study_period(scenario, preparer, forecasts=True).values
    assert (str(values["start"]), values["base_load.peak"]) == ("2018-02-26", 125)
    assert str(values["market.start"]) == "2020-02-24"
    named = study_period(scenario.with_values({"start": "2018-01-15"}), preparer, forecasts=False)
    assert "start" not in named.values
    assert "leaves out the load's peak of 01 Mar 2018" in named.sentence


def test_a_network_with_its_own_profiles_is_studied_at_their_peak():
    net = cable(70)
    net.load["profile"] = "H0"
    times = pd.date_range("2016-01-01", "2016-12-31 23:00", freq="h")
    shape = 0.5 + 0.5 * (times == "2016-07-14 13:00")
    columns = {"time": times.strftime("%d.%m.%Y %H:%M"), "H0_pload": shape, "H0_qload": shape}
    net["profiles"] = {"load": pd.DataFrame(columns)}
    period = study_period(Scenario(grid={"network": net}), Preparer(), forecasts=False)
    assert str(period.values["start"]) == "2016-07-11"
    assert "14 Jul 2016 at 13:00" in period.sentence


def test_real_files_land_near_an_independent_calculation(real_data):
    """That calculation gave about 40 vehicles at 5% risk, of which 59 clean runs certify 29."""
    values = scenario_file.read(real_data / "real-week.toml")
    del values["start"], values["market"]
    fleet = {"fleet.charger_kw": 7.4, "fleet.phases": 3, "fleet.trips": "replay"}
    scenario = Scenario(**values).with_values(fleet | {"warm_up_days": 1})
    summary = feederfleet.capacity(
        scenario, strategies=["uncontrolled"], max_penetration=0.35, uprate=0, workers=1
    ).summary
    assert summary["start"] == "2018-02-26"
    assert 15 <= summary["vehicles"] <= summary["estimate_vehicles"]
    assert 28 <= summary["estimate_vehicles"] <= 52
