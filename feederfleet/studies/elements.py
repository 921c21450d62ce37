"""A network's buses and branches as their owner knows them."""

from feederfleet.common.wording import called
from feederfleet.grid.networks.network import Network

DRIVERS = "drivers"
"""The element of a shortfall that the grid had no part in."""
STATION = "station "
"""Begins the element of a shortfall at a station."""


def names(network: Network) -> dict[str, str]:
    """By label, such as "line 0": the element's own name, or else that label."""
    labels = [*(f"bus {bus}" for bus in network.buses), *network.branch_labels]
    return {label: network.name(label) or label for label in labels}


def limit_phrase(element: str, name: str | None, kind: str) -> str:
    """A limit for a reader who is no engineer."""
    return {
        "overload": "the rating of {}",
        "undervoltage": "low voltage at {}",
        "overvoltage": "high voltage at {}",
        "unbalance": "unbalance between the phases at {}",
        "no solution": "voltage collapse",
        "shortfall": "drivers left short of charge" + " because of {}" * (element != DRIVERS),
        "error": "a run that broke off",
    }[kind].format(called(element, name))
