"""Co-simulation of plug-in vehicles on a distribution feeder.

>>> import feederfleet
>>> result = feederfleet.run(feederfleet.Scenario(days=2, fleet={"penetration": 1.0}))
>>> result.summary["violation_steps"], result.feeder["ev_kw"].max()

These arguments mean the same in every function that takes them:

- `scenario`: a `Scenario`, a TOML file's path, a built-in scenario's name, or None for the default.
- `out`: a folder for the result and its report. An earlier result there is replaced, and a folder
  with other files is refused. Without it, the files last as long as the result object.
- `progress`: whether to show bars in a terminal or notebook; or a function of your own, which is
  called with a label, the work done and its total.
- `strategies`: names or `Strategy` objects, as a list or as a mapping from labels to them.
- `seeds`: how many times each case is drawn, with seeds that count up from the scenario's.
- `risk` and `confidence`: the chance of failure to accept, and how sure it must be that the chance
  is no higher. A run fails if vehicles break or worsen a grid limit, or too many leave short.
- `max_penetration`: the largest fleet to try, in vehicles a home.
- `workers` or `cluster`: a number of processes on this machine, or a Dask scheduler's address or
  `Client`. With neither, a long study starts a process for each core. The results are the same,
  and a study that was stopped goes on from its finished runs.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feederfleet.agents.strategies.aggregator import Aggregator as Aggregator
    from feederfleet.agents.strategies.protocol import Strategy as Strategy
    from feederfleet.agents.strategies.view import View as View
    from feederfleet.api.checking import check as check
    from feederfleet.api.forecasts import forecast_load as forecast_load
    from feederfleet.api.forecasts import forecast_trips as forecast_trips
    from feederfleet.api.network_studies import headroom as headroom
    from feederfleet.api.network_studies import reinforce as reinforce
    from feederfleet.api.network_studies import screen as screen
    from feederfleet.api.results import load_result as load_result
    from feederfleet.api.runs import run as run
    from feederfleet.api.simulation import Simulation as Simulation
    from feederfleet.api.studies import capacity as capacity
    from feederfleet.api.studies import compare as compare
    from feederfleet.api.studies import sweep as sweep
    from feederfleet.errors import FeederfleetError as FeederfleetError
    from feederfleet.errors import InputError as InputError
    from feederfleet.forecasting.protocols import LoadForecaster as LoadForecaster
    from feederfleet.forecasting.protocols import PriceForecaster as PriceForecaster
    from feederfleet.forecasting.protocols import TripForecaster as TripForecaster
    from feederfleet.scenarios.schema import Scenario as Scenario
    from feederfleet.sim.step import Step as Step

# A container's user may have no home at all. pandapower and platformdirs then raise, and numba
# writes to "~" in the working directory. With one that can't be written to, they just don't cache.
if os.path.expanduser("~") == "~":
    os.environ["USERPROFILE" if os.name == "nt" else "HOME"] = os.devnull

# Names are imported when first used, so that `feederfleet --help` needn't wait for pandas.
_HOMES = {
    "Aggregator": "agents.strategies.aggregator",
    "Simulation": "api.simulation",
    "Step": "sim.step",
    "LoadForecaster": "forecasting.protocols",
    "PriceForecaster": "forecasting.protocols",
    "TripForecaster": "forecasting.protocols",
    "Strategy": "agents.strategies.protocol",
    "View": "agents.strategies.view",
    "check": "api.checking",
    "forecast_load": "api.forecasts",
    "forecast_trips": "api.forecasts",
    "load_result": "api.results",
    "run": "api.runs",
    "capacity": "api.studies",
    "compare": "api.studies",
    "sweep": "api.studies",
    "headroom": "api.network_studies",
    "screen": "api.network_studies",
    "reinforce": "api.network_studies",
    "FeederfleetError": "errors",
    "InputError": "errors",
    "Scenario": "scenarios.schema",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("feederfleet")
    if name == "gym":
        return import_module("feederfleet.gym")
    if name not in _HOMES:
        raise AttributeError(f"module 'feederfleet' has no attribute {name!r}")
    return getattr(import_module(f"feederfleet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
