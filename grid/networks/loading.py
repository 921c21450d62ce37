"""Finding the network that a scenario names."""

import copy
import inspect
import random
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandapower as pp

from feederfleet.errors import InputError
from feederfleet.grid.networks.feeders import FEEDERS, build_feeder
from feederfleet.grid.networks.files import check_size, read_net
from feederfleet.grid.networks.network import MOST_BUSES

CHOICES = (
    f"{', '.join(FEEDERS)}, a pandapower .json or .xlsx file, an OpenDSS .dss file, "
    "pandapower:NAME or simbench:CODE"
)


def load_net(network: Any) -> pp.pandapowerNet:
    """A net of our own to change."""
    if isinstance(network, pp.pandapowerNet):
        check_size(len(network.bus))
        return copy_net(network)
    if not isinstance(network, str | Path):
        raise InputError(f"grid.network must be {CHOICES}, not {network!r}.")
    library, _, name = str(network).partition(":")
    if network in FEEDERS:
        return build_feeder(str(network))
    if library in ("pandapower", "simbench"):
        net = _from_pandapower(name) if library == "pandapower" else _from_simbench(name)
        check_size(len(net.bus))
        return net
    if not Path(network).is_file():
        raise InputError(f"grid.network: there is no file {network}. Give {CHOICES}.")
    return read_net(Path(network))


def copy_net(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """A copy to change. It shares what is slow to copy and is never changed in place: the
    standard types, and the empty tables of results."""
    results = (net[key] for key in net if key.startswith(("res_", "_empty_res_")))
    shared = [net.std_types, *(table for table in results if not len(table))]
    return copy.deepcopy(net, {id(each): each for each in shared})


def _from_pandapower(name: str) -> pp.pandapowerNet:
    import pandapower.networks

    builders = {key: value for key, value in vars(pandapower.networks).items() if _builds(value)}
    if name not in builders:
        raise InputError(
            f'grid.network: pandapower.networks has no network "{name}". '
            f"Try {_nearest(name, builders)}."
        )
    # Some of Kerber's networks draw their cables from Python's global generator.
    state = random.getstate()
    random.seed(0)
    try:
        return builders[name]()
    finally:
        random.setstate(state)


def _builds(value: Callable[..., Any]) -> bool:
    """Whether this is one of pandapower.networks' own functions that needs no argument."""
    if not inspect.isfunction(value) or value.__name__.startswith("_"):
        return False
    needed = [
        parameter
        for parameter in inspect.signature(value).parameters.values()
        if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD
    ]
    return value.__module__.startswith("pandapower.networks.") and not needed


def _from_simbench(code: str) -> pp.pandapowerNet:
    try:
        import simbench
    except ImportError as error:
        raise InputError(
            "grid.network: SimBench is not installed. Run pip install 'feederfleet[simbench]'."
        ) from error
    codes = simbench.collect_all_simbench_codes()
    if code not in codes:
        raise InputError(f'grid.network: SimBench has no "{code}". Try {_nearest(code, codes)}.')
    if code.split("-")[1] in ("complete_data", "EHVHVMVLV"):  # known to be, and slow to load
        check_size(MOST_BUSES + 1)
    return simbench.get_simbench_net(code)


def _nearest(name: str, names: Iterable[str]) -> str:
    return " or ".join(get_close_matches(name, list(names), cutoff=0))
