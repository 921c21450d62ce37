from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from feederfleet.scenarios.draws import draw
from feederfleet.sim.simulation import Simulation

HUB = {"plugs": 4}
SWAP = {"kind": "swap", "batteries": 10}


def test_charging_elsewhere_lands_on_the_feeder(play):
    fleet = {"fleet__vehicles": 40, "fleet__battery_kwh": 12}
    without, with_hub = play(**fleet).summary, play(HUB, **fleet).summary
    assert without["charged_elsewhere_kwh"] > 50
    assert with_hub["charged_elsewhere_kwh"] < 0.05 * without["charged_elsewhere_kwh"]
    assert with_hub["stations"]["s1"]["energy_kwh"] > without["charged_elsewhere_kwh"]


@pytest.mark.parametrize("station", [HUB, SWAP])
def test_drivers_without_a_charger_stop_when_low_from_the_first_day(play, station):
    groups = [{"name": "flats", "share": 0.5, "home_charger": False}]
    outcome = play(station, fleet__vehicles=200, fleet__groups=groups, fleet__low_soc=0.2)
    flats = outcome.sessions().query("group == 'flats'")
    assert set(flats["station"]) == {"s1"}
    assert len(flats) > 20
    assert flats["soc_in"].median() == pytest.approx(0.2)
    assert flats["soc_out"].median() >= 0.8 - 1e-9


def test_a_car_that_charges_at_work_needs_that_much_less_at_home(play):
    fleet = {"fleet__vehicles": 20, "fleet__battery_kwh": 200, "days": 3, "fleet__charger_kw": 50}
    work = {"kind": "workplace", "plugs": 20, "bus": 7}
    before, after = (play(*stations, **fleet).sessions() for stations in ((), (work,)))
    at_work = after["station"] == "s1"
    assert set(after["bus"][at_work]) == {7}
    assert after["plug_in"][at_work].dt.hour.between(4, 12).all()
    work_kwh, home_kwh = (after["charged_kwh"][rows].sum() for rows in (at_work, ~at_work))
    assert work_kwh > 100
    assert before["charged_kwh"].sum() - home_kwh == pytest.approx(work_kwh, rel=0.05)


def most_at_once(sessions):
    changes = pd.concat(
        [pd.Series(-1, sessions["plug_out"].dropna()), pd.Series(1, sessions["plug_in"])]
    )
    return changes.groupby(level=0).sum().cumsum().max()


@pytest.mark.parametrize("strategy", ["uncontrolled", "cheapest-hours", "aggregator"])
def test_a_depot_shares_its_plugs_and_its_connection(play, strategy):
    depot = {"kind": "depot", "plugs": 5, "charger_kw": 22, "connection_kw": 50, "bus": 3}
    outcome = play(depot, fleet__vehicles=20, fleet__min_soc=0.9, charging__strategy=strategy)
    sessions = outcome.sessions()
    assert set(sessions["bus"]) == {3}
    assert most_at_once(sessions) == 5
    assert sessions["vehicle"].nunique() > 15
    assert 22 < outcome.ev_kw.max() <= 50 + 1e-9


@pytest.mark.parametrize("strategy", ["cheapest-hours", "aggregator"])
def test_putting_charging_off_keeps_nobody_from_a_plug_too_long(play, strategy):
    depot, fleet = {"kind": "depot", "plugs": 5}, {"fleet__vehicles": 40, "fleet__min_soc": 0.9}
    at_once, steered = (
        play(depot, charging__strategy=each, days=3, step_minutes=30, **fleet).summary
        for each in ("uncontrolled", strategy)
    )
    assert steered["service_level"] >= 0.99
    assert steered["schedule_cost"] < 0.95 * at_once["schedule_cost"]


def test_a_depot_with_too_few_plugs_fails_its_drivers(play):
    outcome = play({"kind": "depot", "plugs": 1, "charger_kw": 3}, fleet__vehicles=40)
    assert outcome.failed
    assert outcome.stations.first_failure()[0] == "s1"


@pytest.mark.parametrize("strategy", ["uncontrolled", "cheapest-hours", "aggregator"])
def test_a_swap_station_keeps_its_stock_and_hands_out_only_ready_batteries(play, strategy):
    stock = []

    def count(sim):
        while True:
            stock.append(len(sim.observe().vehicle))
            yield sim.env.timeout(1)

    station = SWAP | {"arrivals_per_day": 40, "min_soc": 0.9}
    outcome = play(station, charging__strategy=strategy, processes=[count])
    handed_out = outcome.sessions().dropna(subset="plug_out")
    assert set(stock) == {10}
    assert len(handed_out) == pytest.approx(outcome.stations.rows[0]["served"], abs=1)
    assert len(handed_out) > 60
    assert handed_out["soc_out"].min() >= 0.9 - 1e-6
    assert not outcome.failed


class Sells:
    needs = ()

    def decide(self, view):
        return np.where(view.hour % 4 < 1, -view.discharge_kw, view.charger_kw)


def test_a_battery_that_exported_is_no_longer_ready(play):
    station = SWAP | {"arrivals_per_day": 40, "discharge_kw": 40, "connection_kw": 200}
    outcome = play(station, charging__strategy=Sells())
    assert outcome.summary["exported_kwh"] > 500
    assert np.abs(outcome.ev_kw).max() <= 200 + 1e-9
    assert outcome.sessions().dropna(subset="plug_out")["soc_out"].min() >= 0.75 - 1e-6


def test_booked_vehicles_beside_stations_do_as_their_processes_would(play):
    def nothing(sim):
        yield sim.env.timeout(1)

    stations = (
        {"kind": "workplace", "plugs": 2, "groups": ["staff"]},
        SWAP | {"groups": [], "arrivals_per_day": 9},
    )
    fleet = {"fleet__vehicles": 30, "fleet__groups": [{"name": "staff", "share": 0.3}]}
    booked, lived = (play(*stations, processes=each, **fleet) for each in ((), [nothing]))
    pd.testing.assert_frame_equal(booked.sessions(), lived.sessions())


@pytest.mark.parametrize("seed", range(12))
def test_energy_balances_over_homes_and_stations(play, seed):
    rng = np.random.default_rng(seed)

    def some(**more):
        shared = {"plugs": int(rng.integers(1, 5)), "bus": int(rng.integers(1, 4))}
        limits = {"connection_kw": rng.uniform(15, 200), "patience_minutes": rng.uniform(0, 200)}
        return shared | limits | more

    stations = [
        some(arrivals_per_day=rng.uniform(0, 60), flexible=bool(seed % 2)),
        some(kind="swap", arrivals_per_day=rng.uniform(0, 30), batteries=int(rng.integers(1, 8))),
        some(kind="workplace", groups=["staff", "flats"]),
        some(kind="depot", groups=["vans"]),
    ]
    groups = [
        {"name": "staff", "share": 0.2, "plug_in_chance": 0.5, "start_delay_s": 600},
        {"name": "flats", "share": 0.3, "home_charger": False},
        {"name": "vans", "share": 0.2, "kwh_per_km": 0.4},
        {"name": "hybrids", "share": 0.1, "fuel_l_per_100km": 6, "battery_kwh": 8},
    ]
    outcome = play(
        *stations,
        seed=seed,
        warm_up_days=seed % 2,
        step_minutes=int(rng.choice([10, 15, 60])),
        grid__network="feeder21",
        fleet__vehicles=40,
        fleet__groups=groups,
        fleet__battery_kwh=rng.uniform(15, 60),
        fleet__discharge_kw=7,
        charging__strategy=["uncontrolled", "cheapest-hours", Sells()][seed % 3],
    )
    s, step_h = outcome.summary, outcome.world.clock.step_h
    came = 0.9 * s["ev_energy_kwh"] + s["charged_elsewhere_kwh"] + s["fuelled_kwh"]
    assert came == pytest.approx(s["driven_kwh"] + s["exported_kwh"] / 0.9 + s["stored_change_kwh"])
    net_kwh, sessions = s["ev_energy_kwh"] - s["exported_kwh"], outcome.sessions()
    assert outcome.ev_kw.sum() * step_h == pytest.approx(net_kwh)
    assert outcome.market_table()["used_kwh"].sum() == pytest.approx(net_kwh)
    ledger = outcome.charging.ledger[outcome.world.clock.recorded]
    unbought_kwh = s["charged_elsewhere_kwh"] + s["fuelled_kwh"] - s["stored_change_kwh"]
    assert ledger["unbought_kwh"].sum() == pytest.approx(unbought_kwh / 0.9)
    assert ledger["uncharged_kwh"].sum() == pytest.approx(s["uncharged_kwh"])
    by_station = (
        (sessions["charged_kwh"] - sessions["exported_kwh"])
        .groupby(sessions["station"], observed=False)
        .sum()
    )
    for row, station in zip(outcome.stations.rows, stations, strict=True):
        assert row["energy_kwh"] == pytest.approx(by_station[row["station"]], abs=1e-6)
        assert row["peak_kw"] <= station["connection_kw"] + 1e-6


@pytest.mark.parametrize(
    ("station", "vehicles"),
    [
        (HUB | {"arrivals_per_day": 100}, 0),
        (HUB, 300),
        (SWAP | {"batteries": 30, "lanes": 3}, 300),
        ({"kind": "workplace", "plugs": 40}, 40),
    ],
)
def test_the_aggregator_bids_for_what_stations_draw(play, station, vehicles):
    fleet = {"fleet__vehicles": vehicles, "fleet__home_charger": False, "warm_up_days": 3}
    s = play(station, charging__strategy="aggregator", days=3, step_minutes=60, **fleet).summary
    assert s["ev_energy_kwh"] > 500
    assert s["bid_kwh"] == pytest.approx(s["ev_energy_kwh"], rel=0.3)


def test_the_aggregator_sells_from_the_stock_and_keeps_enough_ready(play):
    station = SWAP | {"batteries": 20, "arrivals_per_day": 20, "discharge_kw": 30}
    free_of_wear = {"fleet__battery_price_per_kwh": 0, "fleet__efficiency": 0.95}
    s = play(station, charging__strategy="aggregator", **free_of_wear).summary
    assert s["exported_kwh"] > 200
    assert s["left_unserved"] == 0 < s["station_arrivals"]


@pytest.mark.parametrize("station", [HUB, SWAP])
def test_later_trips_change_no_earlier_forecast_of_a_station(prepare, station):
    fleet = {"fleet__vehicles": 60, "fleet__home_charger": False, "step_minutes": 60}
    inputs = prepare(station, charging__strategy="aggregator", **fleet)
    world = draw(inputs, 1, inputs.vehicles).world()

    def forecasts(factor):
        """At each hour, with that much of the driving in trips that end after hour 30."""
        later = world.stays.plug_in_h > world.clock.wall_h[30]
        stays = replace(world.stays, used=world.stays.used * np.where(later, factor, 1))
        simulation = Simulation(replace(world, stays=stays))
        for hour in range(49):
            view = simulation.observe()
            if hour in (0, 24, 48):
                coming, stay_h = view.forecast_stays(24, 1), view.departures.stay_h
                yield np.r_[view.forecast_hub_kw(24).ravel(), coming.trip_kwh, stay_h.ravel()]
            simulation.apply(view.charger_kw)

    same = [np.array_equal(*pair) for pair in zip(forecasts(1), forecasts(3), strict=True)]
    assert same == [True, True, False]
