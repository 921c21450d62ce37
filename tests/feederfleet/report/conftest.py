"""Small results of every kind, each made once."""

import contextlib
import os
import shutil
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest

import feederfleet

# These fit no model.
QUICK = {
    "days": 1,
    "warm_up_days": 1,
    "base_load.model": "measured",
    "fleet.trips": "monte-carlo",
    "market.trip_forecast": "monte-carlo",
    "charging.strategy": "uncontrolled",
}
MARKUP = '</script><img src=x onerror=console.error(1)><a href="#x">$x$ %{y}</a>'


def _scenario(values=()):
    return feederfleet.Scenario.load(None, QUICK | dict(values))


def _named_net():
    """A transformer, a switch of each kind and a bus with no supply, all named in markup."""
    import pandapower as pp

    net = pp.create_empty_network()
    source = pp.create_bus(net, 20, name=MARKUP, index=7)
    a, b, c, d, _ = pp.create_buses(net, 5, 0.4, name=MARKUP, index=[10, 20, 30, 40, 50])
    pp.create_ext_grid(net, source)
    pp.create_transformer(net, source, a, "0.25 MVA 20/0.4 kV", name=MARKUP)
    pp.create_switch(net, a, b, "b")
    pp.create_lines(net, [b, c, b], [c, d, d], 0.2, "NAYY 4x50 SE", name=MARKUP)
    pp.create_switch(net, d, 2, "l", closed=False)
    pp.create_loads(net, [c, d], 0.04)
    return net


def _limited_net():
    """The second line carries less than the first, but may carry far less."""
    import pandapower as pp

    net = pp.create_empty_network()
    pp.create_buses(net, 3, 0.4, name=["Yard", "=Mill", "Farm"])
    pp.create_ext_grid(net, 0)
    pp.create_lines(net, [0, 1], [1, 2], 0.05, "NAYY 4x50 SE", name=["High Street", "Farm Lane"])
    net.line["max_loading_percent"] = [80.0, 20.0]
    pp.create_loads(net, [1, 2], [0.02, 0.04])
    return net


_LATERAL = """New Circuit.lane basekv=11 pu=1 mvasc3=200 mvasc1=200
New Transformer.Mill buses=[sourcebus lv] conns=[delta wye] kvs=[11 0.4] kvas=[50 50] xhl=4
New Line.Lane bus1=lv.1 bus2=end.1 phases=1 r1=0.64 x1=0.08 length=0.3 units=km normamps=40
New Load.Farm bus1=end.1 phases=1 kv=0.231 kw=6 pf=1
Set VoltageBases=[11 0.4]
CalcVoltageBases
"""


def _opendss(out):
    pytest.importorskip("opendssdirect")
    (model := out.with_suffix(".dss")).write_text(_LATERAL)
    return _run({"grid.network": model, "fleet.vehicles": 4})(out)


def _trip_log():
    rng = np.random.default_rng(0)
    days = pd.date_range("2025-03-03", periods=40).repeat(8)
    return pd.DataFrame(
        {
            "vehicle": np.tile(list("abcdefgh"), 40),
            "plug_in": days + pd.to_timedelta(rng.integers(16 * 60, 20 * 60, len(days)), "min"),
            "plug_out": days + pd.to_timedelta(rng.integers(30 * 60, 33 * 60, len(days)), "min"),
            "energy_kwh": rng.uniform(4, 12, len(days)),
        }
    )


def _load_history():
    rng = np.random.default_rng(0)
    time = pd.date_range("2025-01-06", periods=60 * 24, freq="h")
    temperature = rng.normal(5, 4, 60).repeat(24)
    load_kw = (
        100 + 30 * np.sin(time.hour / 24 * 2 * np.pi) - temperature + rng.normal(0, 2, len(time))
    )
    return pd.DataFrame({"time": time, "load_kw": load_kw, "temperature": temperature})


class _Never:
    def decide(self, view):
        return 0 * view.charger_kw


def _run(values):
    return lambda out: feederfleet.run(_scenario(values), out=out, progress=False)


_HUB = {"name": "Yard", "kind": "hub", "bus": 1, "plugs": 1, "charger_kw": 22}
_HUB |= {"arrivals_per_day": 30, "patience_minutes": 20}
_GROWTH = pd.DataFrame({"year": [2030, 2031], "growth": [0, 0.6]})
_STUDY = {"workers": 1, "progress": False}
_ONE_SEED = {"risk": 0.9, "confidence": 0.5, **_STUDY}
_MAKERS = {
    "run": _run({"fleet.penetration": 1.2, "days": 2}),
    "no-vehicles": _run({"fleet.vehicles": 0, "output.format": "csv", "output.tables": []}),
    "collapse": _run(
        {"fleet.vehicles": 6000, "timezone": "Europe/Berlin", "start": date(2026, 10, 25)}
    ),
    "markup": lambda out: _run(
        {
            "description": MARKUP,
            "start": date(2026, 6, 10),
            "output.format": "csv",
            "grid.network": _named_net(),
            "grid.solar.share": 1.0,
            "fleet.charger_kw": 7.4,
            "fleet.groups": [{"name": MARKUP, "share": 0.5}],
        }
    )(out),
    "own-limits": lambda out: _run(
        {"grid.network": _limited_net(), "fleet.vehicles": 1, "output.format": "csv"}
    )(out),
    "v2g-and-hub": _run(
        {
            "step_minutes": 60,
            "charging.strategy": "aggregator",
            "fleet.vehicles": 10,
            "fleet.discharge_kw": 11,
            "market.price_factor": 20,
            "stations": [_HUB],
        }
    ),
    "opendss": _opendss,
    "comparison": lambda out: feederfleet.compare(
        _scenario({"fleet.vehicles": 20, "fleet.min_soc": 0.95}),
        strategies={
            "uncontrolled": "uncontrolled",
            "<b>bids</b> $x$": "aggregator",
            "never": _Never(),
        },
        seeds=2,
        out=out,
        **_STUDY,
    ),
    "capacity": lambda out: feederfleet.capacity(
        _scenario(),
        strategies=["uncontrolled"],
        risk=0.4,
        confidence=0.8,
        uprate=1,
        out=out,
        **_STUDY,
    ),
    "sweep": lambda out: feederfleet.sweep(
        _scenario(),
        {"fleet.penetration": [0.1, 1], "charging.strategy": ["uncontrolled", "off-peak"]},
        seeds=2,
        out=out,
        **_STUDY,
    ),
    "sweep-of-words": lambda out: feederfleet.sweep(
        _scenario({"output.format": "csv"}),
        {"fleet.cold_consumption": [False, True]},
        out=out,
        **_STUDY,
    ),
    "trips": lambda out: feederfleet.forecast_trips(
        _trip_log(), seeds=1, settings={"epochs": 1, "max_patterns": 3}, out=out, progress=False
    ),
    "load": lambda out: feederfleet.forecast_load(
        _load_history(), seeds=1, out=out, progress=False
    ),
    "headroom": lambda out: feederfleet.headroom(
        _scenario({"grid.network": _named_net(), "fleet.vehicles": 2}), seeds=1, out=out, **_STUDY
    ),
    "screen": lambda out: feederfleet.screen(
        _scenario(), {MARKUP: _named_net(), "farm": _limited_net()}, out=out, **_ONE_SEED
    ),
    "reinforcement": lambda out: feederfleet.reinforce(
        _scenario({"fleet.vehicles": 2}), growth=_GROWTH, managed=False, out=out, **_ONE_SEED
    ),
}


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The result of a name, shared by all tests and their workers: none may change it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    @cache
    def result(name):
        if not (folder := shared / f"report-{name}").exists():
            made = _MAKERS[name](tmp_path_factory.mktemp("reports") / name)
            with contextlib.suppress(OSError):  # Another worker was quicker.
                made.folder.rename(folder)
        return feederfleet.load_result(folder)

    return result


@pytest.fixture
def folder(stored, tmp_path):
    """A run's folder of the test's own."""
    return shutil.copytree(stored("run").folder, tmp_path / "run")


@pytest.fixture(scope="session")
def quick_scenario():
    return _scenario


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def chromium():
    pytest.importorskip("playwright")
    return shutil.which("chromium") or pytest.skip("there is no chromium on the PATH")
