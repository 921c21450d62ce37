"""Every key of the schema changes a result, or is refused by name, on each kind of network."""

from functools import cache

import numpy as np
import pandapower as pp
import pandas as pd
import pytest
from pydantic import BaseModel

from feederfleet import Scenario
from feederfleet.errors import InputError
from feederfleet.scenarios.inputs import Preparer
from feederfleet.scenarios.running import RecordedRun
from feederfleet.studies.trials import Trial, play

RNG = np.random.default_rng(0)
HOURS = pd.date_range("2025-11-01", "2026-01-20", freq="h")
OUTDOORS = np.repeat(RNG.normal(2, 4, len(HOURS) // 24 + 1), 24)[: len(HOURS)]
LOAD_KW = 90 + 25 * np.sin(HOURS.hour.to_numpy() / 3.82) - OUTDOORS + RNG.normal(0, 1, len(HOURS))
LOAD = pd.DataFrame({"time": HOURS, "load (kW)": LOAD_KW})
WEATHER = pd.DataFrame({"time": HOURS, "temperature": OUTDOORS})
PRICES = pd.DataFrame({"time": HOURS, "price (EUR/MWh)": RNG.uniform(20, 90, len(HOURS))})
OUTAGE = LOAD.assign(
    **{
        "load (kW)": LOAD_KW
        * ~HOURS.to_series().between("2026-01-12 10:00", "2026-01-12 13:00").to_numpy()
    }
)
PLUG_IN = HOURS[7:-48:24].repeat(4)
PLUG_IN += pd.to_timedelta(
    240 * (np.arange(len(PLUG_IN)) % 4) + RNG.integers(0, 30, len(PLUG_IN)), "min"
)
LOG = pd.DataFrame(
    {
        "vehicle": np.arange(len(PLUG_IN)) % 4,
        "plug_in": PLUG_IN,
        "plug_out": PLUG_IN + pd.to_timedelta(RNG.integers(480, 520, len(PLUG_IN)), "min"),
        "energy (kWh)": RNG.uniform(4, 20, len(PLUG_IN)),
    }
)

BASE = {
    "days": 1,
    "warm_up_days": 1,
    "step_minutes": 60,
    "fleet.vehicles": 8,
    "fleet.trips": "monte-carlo",
    "market.trip_forecast": "monte-carlo",
    "charging.strategy": "uncontrolled",
}
FILE = {"base_load.file": LOAD, "base_load.model": "measured"}
FITTED = {"base_load.file": LOAD, "base_load.weather": WEATHER}
LEARNT = {
    "fleet.file": LOG,
    "fleet.trips": "predicted",
    "fleet.model.epochs": 1,
    "fleet.model.units": 4,
}
METERS = pd.DataFrame({"time": HOURS, "meter": "m", "kW": LOAD_KW / 10})
METERED = {
    "base_load.meters": METERS,
    "base_load.meter_map": pd.DataFrame({"meter": ["m"], "load": ["0"]}),
    "base_load.model": "measured",
}
ROOFS = {"grid.solar.share": 0.5}
SHOP = {"grid.non_residential": [0]}
TIMER = {"charging.strategy": "off-peak"}
BIDS = {"charging.strategy": "aggregator", "market.scenarios": 3, "warm_up_days": 0, "days": 2}
FULL = {"charging.strategy": "least-laxity", "grid.voltage_band": 0.001}
HUB = {"stations": [{"name": "hub", "bus": 1, "plugs": 1}]}


class Exporter:
    needs = ()

    def decide(self, view):
        return -view.discharge_kw if view.hour >= 18 else view.charger_kw


EXPORTS = {"charging.strategy": Exporter(), "fleet.discharge_kw": 5}
CHEAPEST = {"charging.strategy": "cheapest-hours"}
STANDARD_BID = {"charging.standard_bid": True}
CARBON = PRICES.assign(**{"carbon (g/kWh)": 300 + 250 * np.sin(HOURS.hour.to_numpy())})
READING = {
    "columns": {"time": "t"},
    "timezone": "Asia/Tokyo",
    "units": {"load": "MW"},
    "date_order": "day-first",
    "stamps": "end",
    "decimal": ",",
    "sheet": "one",
    "encoding": "cp1252",
    "rows": {"Zone": "EAST"},
    "cumulative": True,
    "gaps": "hold",
    "placeholders": "keep",
}
# With a file these are the readers' to test. Without one they must be refused.
READ = {
    f"{section}.{key}": (value, {})
    for section in ("base_load", "fleet", "market")
    for key, value in READING.items()
}

# Each key's other value, and the settings under which it is meant to act.
CASES = {
    "description": ("Why?", {}),
    "start": ("2026-01-13", {}),
    "days": (2, {}),
    "step_minutes": (30, {}),
    "timezone": ("Asia/Tokyo", {"market.file": PRICES, "market.timezone": "UTC"}),
    "seed": (2, {}),
    "warm_up_days": (0, {}),
    "grid.network": ("feeder21-mv", {}),
    "grid.source_pu": (1.02, {}),
    "grid.voltage_band": (0.001, {}),
    "grid.criterion": ("ansi-b", {"grid.voltage_band": 0.001}),
    "grid.solver": ("pandapower", {}),
    "grid.power_flow": ("balanced", {"fleet.charger_kw": 7.4}),
    "grid.homes_column": ("flats", {}),
    "grid.home_kw": (0.5, {}),
    "grid.non_residential": ([0], {}),
    "grid.non_residential_workday": ([0.1] * 24, SHOP),
    "grid.non_residential_weekend": ([0.1] * 24, SHOP | {"start": "2026-01-17"}),
    "grid.own_profiles": (False, {}),
    "grid.solar.share": (0.5, {}),
    "grid.solar.peak_kw": (9, ROOFS),
    "grid.solar.performance_ratio": (0.5, ROOFS),
    "grid.solar.profile": ("solar.csv", ROOFS),
    "grid.solar.generators": (True, {}),
    "base_load.file": (LOAD, {"base_load.model": "measured"}),
    "base_load.weather": (WEATHER, {"base_load.file": LOAD} | BIDS),
    "base_load.start": ("2026-01-05", {}),
    "base_load.model": ("measured", {}),
    "base_load.preset": ("paper", FITTED | {"start": "2026-01-26"}),
    "base_load.saved_model": ("not-a-model", {}),
    "base_load.country": ("US", FITTED | {"start": "2026-01-26"}),
    "base_load.clean": (False, FILE | {"base_load.file": OUTAGE}),
    "base_load.temperature_offset": (-5, {}),
    "base_load.growth": (0.2, {}),
    "base_load.scale": ("measured", FILE | {"base_load.scale": "rated"}),
    "base_load.peak": (200, FILE),
    "base_load.node_variation": (0.5, {}),
    "base_load.diversity": (True, {"base_load.diversity": False}),
    "base_load.heat_pump_share": (0.5, {}),
    "base_load.home_heat_kwh": (80, {"base_load.heat_pump_share": 0.5}),
    "base_load.meters": (METERS, METERED | {"base_load.meters": METERS.assign(kW=1.0)}),
    "base_load.meter_map": (pd.DataFrame({"meter": ["m"], "load": ["0"], "phase": ["b"]}), METERED),
    "fleet.file": (LOG, {}),
    "fleet.start": ("2026-01-17", {}),
    "fleet.battery_kwh": (20, {}),
    "fleet.charger_kw": (3.7, {}),
    "fleet.phases": (3, {"fleet.charger_kw": 7.4, "fleet.vehicles": 20}),
    "fleet.kwh_per_km": (0.3, {}),
    "fleet.efficiency": (0.8, {}),
    "fleet.min_soc": (1, {"fleet.charger_kw": 0.2}),
    "fleet.plug_in_chance": (0.2, {}),
    "fleet.product": ("opted-out", TIMER),
    "fleet.priority_premium": (0.5, {"fleet.product": "priority"}),
    "fleet.fuel_l_per_100km": (6, {"fleet.battery_kwh": 2}),
    "fleet.taper_soc": (0.5, {}),
    "fleet.min_current_a": (16, BIDS),
    "fleet.start_delay_s": (3600, {}),
    "fleet.dimming_floor_kw": (4.2, FULL),
    "fleet.home_charger": (False, HUB),
    "fleet.low_soc": (0.5, HUB | {"fleet.home_charger": False}),
    "stations": ([{"name": "hub", "bus": 1, "plugs": 1, "arrivals_per_day": 9}], {}),
    "fleet.penetration": (0.1, {}),
    "fleet.vehicles": (5, {}),
    "fleet.placement": ("far-end", {}),
    "fleet.trips": ("replay", {"fleet.file": LOG}),
    "fleet.cold_consumption": (True, {}),
    "fleet.groups": ([{"name": "slow", "share": 0.5, "charger_kw": 2}], {}),
    "fleet.model.preset": ("paper", LEARNT),
    "fleet.model.saved_model": ("not-a-model", LEARNT),
    "fleet.model.units": (6, LEARNT),
    "fleet.model.epochs": (20, LEARNT),
    "fleet.model.max_patterns": (2, LEARNT),
    "fleet.model.synthetic": ("workplace", {}),
    "market.file": (PRICES, {}),
    "market.real_time_file": (
        PRICES.set_axis(["time", "real_time (EUR/MWh)"], axis=1).assign(time=HOURS.shift(1)),
        {"market.file": PRICES},
    ),
    "market.start": ("2026-01-05", {}),
    "market.interval_minutes": (30, {"step_minutes": 30}),
    "market.unused_penalty": (3, BIDS),
    "market.uncharged_penalty": (3, BIDS),
    "market.stored_value": (0, BIDS),
    "market.imbalance_weight": (1, BIDS),
    "market.foresight": ("perfect", BIDS),
    "market.bid": ("deterministic", BIDS),
    "market.scenarios": (2, BIDS),
    "market.cvar_weight": (1, BIDS),
    "market.cvar_level": (0.1, BIDS | {"market.cvar_weight": 1}),
    "market.trip_forecast": ("lstm", BIDS | LEARNT),
    "market.solver": ("no-such-solver", BIDS),
    "market.gap": (0.5, BIDS),
    "market.time_limit_s": (1e-9, BIDS),
    "fleet.discharge_kw": (2, EXPORTS),
    "fleet.discharge_floor_soc": (0.9, EXPORTS),
    "fleet.battery_price_per_kwh": (100, {}),
    "market.price_factor": (2, {}),
    "market.currency": ("NOK", {}),
    "market.settlement": ("single-price", STANDARD_BID),
    "market.gate_closure": (23, STANDARD_BID),
    "market.gate_timezone": ("America/Los_Angeles", STANDARD_BID),
    "market.carbon_price": (500, CHEAPEST | {"market.file": CARBON}),
    "tariff.per_kwh": (0.1, {}),
    "tariff.export_per_kwh": (0.1, EXPORTS),
    "tariff.peak_per_kw": (10, {}),
    "tariff.bands": ([{"start": 12, "end": 23, "per_kwh": 0.1}], {}),
    "charging.standard_bid": (True, {}),
    "charging.strategy": ("off-peak", {}),
    "charging.grid_cut": (False, FULL),
    "charging.departures": ("declared", BIDS),
    "charging.departure_forecast": ("lstm", BIDS | LEARNT),
    "charging.service_level": (0.5, {}),
    "charging.off_peak_start": (1, TIMER),
    "charging.off_peak_end": (23, TIMER),
    "base_load.forecast": (LOAD.assign(**{"load (kW)": 3 * LOAD_KW}), FILE | BIDS),
    "fleet.forecast": (LOG, BIDS),
    "market.forecast": (PRICES, BIDS),
    "events": ([{"start": "2026-01-12T00:00", "hours": 24, "fleet_kw": 1}], {}),
    "output.format": ("csv", {}),
    "output.tables": (["lines"], {}),
    "output.trace": ([1], {}),
    **READ,
}
# These name something that isn't there, so a refusal shows that they were looked at.
NEVER_RUN = {"base_load.saved_model", "fleet.model.saved_model", "market.solver", *READ}
WRITTEN = ("description", "market.currency", "output.format", "output.tables", "output.trace")
# What holds on these networks already, which have no profiles.
TRUE_ANYWAY = {"grid.own_profiles": {"built-in", "balanced", "single-phase"}}


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        elif prefix + name != "format":  # it has only one value
            yield prefix + name


def street(kind):
    net = pp.create_empty_network()
    buses = pp.create_buses(net, 4, 0.4)
    pp.create_ext_grid(net, 0)
    pp.create_lines(net, buses[:-1], buses[1:], 0.05, "NAYY 4x150 SE")
    pp.create_sgen(net, 2, 0.01)
    pp.create_loads(net, [1, 2, 3], 0.03 * (kind != "single-phase") + 0.001, flats=[3, 2, 1])
    if kind == "single-phase":
        net.load["in_service"] = [True, False, False]
        for bus, phase in enumerate("abc", 1):
            pp.create_asymmetric_load(net, bus, **{f"p_{phase}_mw": 0.02})
    if kind == "own profiles":
        year = pd.date_range("2016", "2017", freq="h", inclusive="left")
        shape = RNG.uniform(0.3, 1, len(year))
        table = {"time": year.strftime("%d.%m.%Y %H:%M"), "H0_pload": shape, "H0_qload": shape}
        net.load["profile"], net["profiles"] = "H0", {"load": pd.DataFrame(table)}
    return net


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """What a run with these values gives, less all that only repeats its settings."""
    preparer, folder = Preparer(), tmp_path_factory.mktemp("settings")
    LOAD.to_csv(folder / "solar.csv", index=False)
    (folder / "not-a-model").write_text("text")
    network, known = cache(street), {}

    def run(kind, values, written):
        files = {k: folder / v for k, v in values.items() if k.endswith(("profile", "saved_model"))}
        net = {} if kind == "built-in" else {"grid.network": network(kind)}
        scenario = Scenario.load(None, BASE | net).with_values(values | files)
        inputs = preparer.prepare(scenario)
        if not inputs.grid.batch:  # slow, and meant to give the same figures
            return "by pandapower"
        if written:
            RecordedRun(inputs, out := tmp_path_factory.mktemp("run")).write()
            return {f.name: f.read_bytes() for f in out.iterdir() if f.name != "scenario.toml"}
        outcome = play(inputs, Trial("", scenario.seed, inputs.vehicles))
        figures = {k: v for k, v in outcome.summary.items() if k not in ("seed", "criterion")}
        return (
            repr(figures),
            outcome.groups().to_csv(),
            len(outcome.market_table()),
            outcome.world.base.forecast.total_pu.sum(),
            inputs.network.homes.sum(),
        )

    def remembered(kind, values, written=False):
        key = kind, written, *((k, id(v)) for k, v in values.items())
        if key not in known:
            known[key] = run(kind, values, written)
        return known[key]

    return remembered


@pytest.mark.parametrize("key", list(keys(Scenario)))
def test_a_setting_changes_the_result_or_is_refused(result, key):
    assert key in CASES, f"Give {key} a case: a value, and the settings under which it acts."
    value, context = CASES[key]
    changed = set()
    for kind in ("built-in", "balanced", "single-phase", "own profiles"):
        try:
            after = result(kind, context | {key: value}, key in WRITTEN)
        except InputError as error:
            assert key in str(error) or str(value) in str(error), kind
            continue
        if kind not in TRUE_ANYWAY.get(key, ()):
            assert after != result(kind, context, key in WRITTEN), kind
            changed.add(kind)
    assert changed or key in NEVER_RUN
