"""The figures hold what the result's tables hold, however much they thin it."""

import numpy as np
import pandas as pd
import pytest

import feederfleet
from feederfleet.report.plot import ALARM
from feederfleet.report.series import thinned, wall_clock

MOST_BYTES = 15_000_000


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


def test_thinning_keeps_the_extremes_of_every_span_and_each_gap():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100_000, 2)), columns=["a", "b"])
    table.loc[54_321, "b"] = np.nan
    kept = thinned(table, ["a", "b"], spans=500)
    assert len(kept) < 2600
    assert {0, 54_321, 99_999} <= set(kept.index)
    for pick in ("min", "max"):
        whole, thin = (rows.groupby(rows.index // 200).agg(pick) for rows in (table, kept))
        pd.testing.assert_frame_equal(whole, thin)


@pytest.mark.parametrize(("day", "steps"), [("2026-03-29", 92), ("2026-10-25", 100)])
def test_time_runs_forwards_through_a_clock_change(day, steps):
    times = pd.date_range(day, periods=steps, freq="15min", tz="Europe/Berlin")
    drawn = wall_clock(times)
    assert (np.diff(drawn) > np.timedelta64(0)).all()
    assert (drawn == times.tz_localize(None))[times.hour != 2].all()
    assert drawn[-1] == np.datetime64(f"{day}T23:45")


def test_the_network_shows_each_bus_at_its_worst(stored):
    result = stored("run")
    figure = result.figures()["network"]
    buses = trace(figure, "Bus")
    numbers = [int(text.split()[-1].strip(")")) for text in buses.hovertext]
    assert buses.hovertext[numbers.index(18)] == "node 19 (bus 18)"
    assert buses.text[numbers.index(18)] == "19"
    lowest = result.buses.groupby("bus")["vm_pu"].min()[numbers]
    assert buses.marker.color == pytest.approx(lowest.to_numpy())
    assert [symbol == "diamond" for symbol in buses.marker.symbol] == list(lowest < 0.95)
    assert len(set(zip(buses.x, buses.y, strict=True))) == 21
    overloaded = (result.lines.groupby("line")["loading_percent"].max() > 100).sum()
    assert np.isnan(trace(figure, "Overloaded").x).sum() == overloaded > 0


def test_switches_and_transformers_are_drawn_and_a_bus_without_supply_is_not(stored):
    figures = stored("markup").figures()
    assert {"Transformer", "Switch", "Open"} <= {one.name for one in figures["network"].data}
    rows = [text.rpartition("(")[2] for text in figures["voltage-map"].data[0].y]
    assert rows == ["bus 7)", "bus 10)", "bus 20)", "bus 30)", "bus 40)"]
    assert trace(figures["demand"], "Base load").y.min() < 0


def test_loading_is_drawn_against_the_networks_own_limits(stored):
    result = stored("own-limits")
    figures, highest = result.figures(), result.lines.groupby("line")["loading_percent"].max()
    assert 20 < highest[1] < highest[0] < 80
    assert {shape.y0 for shape in figures["limits"].layout.shapes if shape.yref == "y"} == {20, 80}
    assert np.isnan(trace(figures["network"], "Overloaded").x).sum() == 1
    assert figures["loading-map"].data[0].z.max(axis=1) == pytest.approx(highest / [0.8, 0.2])


def test_an_overloaded_transformer_is_marked_however_short_it_is_drawn(quick_scenario):
    import pandapower as pp

    net = pp.create_empty_network()
    source, *low = pp.create_buses(net, 3, [20, 0.4, 0.4])
    pp.create_ext_grid(net, source)
    for bus in low:
        pp.create_transformer(net, source, bus, "0.25 MVA 20/0.4 kV")
    pp.create_loads(net, low, [0.5, 0.01])
    values = {"grid.network": net, "fleet.vehicles": 0}
    rings = trace(feederfleet.run(quick_scenario(values)).figures()["network"], "Transformer")
    marked = [
        text
        for text, colour in zip(rings.hovertext, rings.marker.line.color, strict=True)
        if colour == ALARM
    ]
    assert [text.partition("<")[0] for text in marked] == ["transformer 0"]


def test_a_figure_with_nothing_to_show_is_left_out(stored):
    sweep = stored("sweep-of-words")
    assert not sweep.runs["shortfall_kwh"].any()
    assert not {"shortfall-kwh", "service-level"} & set(sweep.figures())
    assert not {"market", "vehicle"} & set(stored("no-vehicles").figures())


def test_a_sweeps_chance_of_failure_has_an_exact_interval(stored):
    result = stored("sweep")
    line = trace(result.figures()["failed"], "uncontrolled")
    # With two runs of two, the lower end p has p² = 2.5%.
    assert line.y[-1] == 100
    assert line.error_y.arrayminus[-1] == pytest.approx(100 - 100 * 0.025**0.5)


def test_a_networks_own_coordinates_are_used(quick_scenario):
    import pandapower as pp

    net = pp.create_empty_network()
    places = [(500_000, 5_400_000), (500_100, 5_400_000), (500_100, 5_400_300)]
    pp.create_buses(net, 3, 0.4, geodata=places)
    pp.create_ext_grid(net, 0)
    pp.create_lines_from_parameters(net, [0, 1], [1, 2], 0.1, 0.2, 0.1, 0, [0.2, 99999])
    pp.create_load(net, 2, 0.01)
    figures = feederfleet.run(quick_scenario({"grid.network": net}), progress=False).figures()
    buses = trace(figures["network"], "Bus")
    assert np.c_[np.diff(buses.x), np.diff(buses.y)] == pytest.approx(
        np.array([[100, 0], [0, 300]])
    )
    assert trace(figures["network"], "No rating")
    assert figures["loading-map"].data[0].y == ("line 0",)


def test_steps_without_a_solution_are_marked_and_not_drawn_as_values(stored):
    result = stored("collapse")
    figure, unsolved = result.figures()["limits"], result.summary["unsolved_steps"]
    assert len(trace(figure, "No solution").x) == unsolved > 0
    assert np.isnan(trace(figure, "Lowest voltage").y).sum() == unsolved


@pytest.mark.parametrize("name", ["run", "markup"])
def test_drivers_figures_agree_with_the_sessions_in_either_format(stored, name):
    result = stored(name)
    figures = result.figures()
    bars = figures["departures"].select_traces({"type": "bar"})
    assert sum(bar.y.sum() for bar in bars) == result.summary["departures"]
    plugged = trace(figures["vehicle"], "Plugged in")
    stays = result.sessions.query("vehicle == 0")
    end = result.feeder["time"].iloc[-1] + pd.Timedelta(minutes=15)
    hours = np.diff(plugged.x)[plugged.y[:-1] > 0].sum() / np.timedelta64(1, "h")
    expected = (stays["plug_out"].fillna(end) - stays["plug_in"]).sum() / pd.Timedelta(hours=1)
    assert hours == pytest.approx(expected, abs=0.01)


def test_the_bid_is_drawn_against_the_use(stored):
    comparison = stored("comparison")
    run = feederfleet.load_result(comparison.run_folder(comparison.strategies["strategy"][1]))
    figure = run.figures()["market"]
    assert trace(figure, "Bid").y[:-1].sum() == pytest.approx(run.summary["bid_kwh"])
    assert trace(figure, "Used").y[:-1].sum() == pytest.approx(run.summary["ev_energy_kwh"])


def test_a_sweep_draws_each_mean_with_its_interval(stored):
    result = stored("sweep")
    line = trace(result.figures()["peak-kw"], "off-peak")
    runs = result.runs[result.runs["charging.strategy"] == "off-peak"]
    peaks = runs.groupby("fleet.penetration")["peak_kw"]
    assert list(line.x) == [0.1, 1]
    assert line.y == pytest.approx(peaks.mean().to_numpy())
    # Student's t for two seeds.
    assert line.error_y.array == pytest.approx(12.706 * peaks.sem().to_numpy(), rel=1e-4)


def test_the_risk_band_is_under_the_accepted_risk_up_to_the_capacity(stored):
    result = stored("capacity")
    high = trace(result.figures()["risk-1"], "High")
    assert high.x[high.y <= 100 * result.summary["risk"]].max() == result.summary["vehicles"]


def test_a_year_is_small_and_keeps_each_days_peak(quick_scenario):
    values = {"days": 365, "fleet.vehicles": 30, "output.tables": ["sessions"]}
    result = feederfleet.run(quick_scenario(values), progress=False)
    figures, summary = result.figures(), result.summary
    assert result.report().stat().st_size < MOST_BYTES
    daily_kw = result.feeder.eval("base_kw + ev_kw").to_numpy().reshape(365, 96).max(axis=1)
    assert trace(figures["demand"], "With vehicles").y == pytest.approx(daily_kw)
    assert trace(figures["peak-week"], "With vehicles").y.max() == daily_kw.max()
    assert trace(figures["limits"], "Lowest voltage").y.min() == summary["min_vm_pu"]
    prices = trace(figures["market"], "Real-time price").y
    assert len(prices) < len(result.market)
    assert prices.max() == result.market["real_time_price"].max()


def test_two_thousand_buses_are_small_and_keep_the_worst_of_every_step(quick_scenario):
    import pandapower as pp

    net = pp.create_empty_network()
    buses = pp.create_buses(net, 2000, 10.0)
    pp.create_ext_grid(net, 0)
    feeding = np.random.default_rng(0).integers(np.maximum(buses[1:] - 9, 0), buses[1:])
    pp.create_lines_from_parameters(net, feeding, buses[1:], 0.02, 0.2, 0.1, 0, 0.3)
    pp.create_loads(net, buses[1:], 0.002)
    values = {"grid.network": net, "fleet.vehicles": 200, "output.tables": []}
    result = feederfleet.run(quick_scenario(values), progress=False)
    figures, feeder = result.figures(), result.feeder
    assert result.report().stat().st_size < MOST_BYTES
    assert len(trace(figures["network"], "Bus").x) == 2000
    voltage, loading = (figures[name].data[0].z for name in ("voltage-map", "loading-map"))
    assert len(voltage) <= 120
    assert voltage.min(axis=0) == pytest.approx(feeder["min_vm_pu"].to_numpy())
    assert loading.max(axis=0) == pytest.approx(feeder["max_loading_percent"].to_numpy())


def test_a_hubs_load_is_drawn_where_no_vehicle_lives(quick_scenario):
    hub = {"name": "Yard", "kind": "hub", "bus": 1, "plugs": 2, "arrivals_per_day": 30}
    scenario = quick_scenario({"fleet.vehicles": 0, "stations": [hub | {"charger_kw": 22}]})
    result = feederfleet.run(scenario, progress=False)
    peak_kw = trace(result.figures()["demand"], "With vehicles").y.max()
    assert peak_kw == pytest.approx(result.summary["peak_kw"])
    assert peak_kw > result.summary["base_peak_kw"]
