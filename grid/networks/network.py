"""A network as limits, studies and reports see it, whichever kind of model it was read from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.networks.bus_names import BusNames
from feederfleet.grid.networks.consumers import Consumers
from feederfleet.grid.networks.homes import LOW_VOLTAGE_KV
from feederfleet.grid.networks.layout import Layout
from feederfleet.grid.settings import GridSettings

MOST_BUSES = 20_000
REFEREES = ("pandapower", "OpenDSS")


@dataclass(frozen=True)
class Network(ABC):
    """Arrays run over the supplied buses, or over lines, transformers and three-winding
    transformers in turn. An element's place in them is its position; its label is as "line 0"."""

    referee: ClassVar[str]  # the program whose model this is

    buses: np.ndarray
    lines: np.ndarray
    transformers: np.ndarray
    transformers3w: np.ndarray
    vn_kv: np.ndarray
    distance_ohm: np.ndarray  # along the branches from the nearest source, referred to 1 kV
    consumers: Consumers
    notes: tuple[str, ...]

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def source_pu(self) -> list[float]: ...

    @property
    @abstractmethod
    def line_ratings_a(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def branch_ends(self) -> np.ndarray:
        """(branches, 2): the positions of their buses, forward; -1 for one that isn't supplied."""

    @property
    @abstractmethod
    def rated(self) -> np.ndarray:
        """Which branches have a real rating."""

    @property
    @abstractmethod
    def limit_percent(self) -> np.ndarray:
        """The loading that each branch may reach."""

    @property
    @abstractmethod
    def rating_per_nameplate(self) -> np.ndarray:
        """Of each two-winding transformer. Loading counts from one, and heat from the other."""

    @property
    @abstractmethod
    def passive_and_radial(self) -> bool:
        """Whether each bus has one path to one source, and nothing regulates."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what replays a step in the referee, and what `stored_layout` reads."""

    @abstractmethod
    def enlarged(self, table: str, indices: list[int], factor: float) -> "Network":
        """With these branches' ratings raised and their impedance lowered, as by more copper."""

    @abstractmethod
    def lines_to_source(self, bus: int) -> list[int]: ...

    @property
    def homes(self) -> np.ndarray:
        return self.consumers.homes

    @cached_property
    def voltage_bounds_pu(self) -> tuple[np.ndarray, np.ndarray]:
        buses = self.layout.buses.loc[self.buses]
        return buses.min_vm_pu.to_numpy(), buses.max_vm_pu.to_numpy()

    @property
    def branch_tables(self) -> dict[str, np.ndarray]:
        return {"line": self.lines, "trafo": self.transformers, "trafo3w": self.transformers3w}

    @cached_property
    def branches(self) -> tuple[tuple[str, int], ...]:
        """The table and index of each."""
        tables = self.branch_tables.items()
        return tuple((table, int(index)) for table, rows in tables for index in rows)

    @cached_property
    def branch_labels(self) -> tuple[str, ...]:
        return tuple(
            f"{table.replace('trafo', 'transformer')} {index}" for table, index in self.branches
        )

    def name(self, label: str) -> str:
        """The user's own name for an element, or "" if it has none."""
        return self.layout.names.get(label, "")

    @cached_property
    def bus_names(self) -> BusNames:
        return BusNames(self.buses, (self.name(f"bus {bus}") for bus in self.buses))

    def unquoted_bus(self, text: str) -> int | str:
        """What a key or a header means, where quotes can't tell a name from an index."""
        return int(text) if text.isdecimal() and int(text) in self.buses else text

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "buses": len(self.layout.buses),
            "supplied_buses": len(self.buses),
            "lines": len(self.lines),
            "unrated_lines": int((~self.rated).sum()),
            "transformers": len(self.transformers) + len(self.transformers3w),
            "voltage_levels_kv": np.unique(self.vn_kv).tolist(),
            "homes": int(self.homes.sum()),
            "rated_load_kw": round(self.consumers.rated_kw, 6),
        }


def is_opendss(network: Any) -> bool:
    return isinstance(network, str | Path) and Path(network).suffix.lower() == ".dss"


def open_network(settings: GridSettings) -> Network:
    """Load, check and tidy the network that the settings name. The original is not changed."""
    if is_opendss(settings.network):
        from feederfleet.grid.networks.opendss.network import open_opendss
        from feederfleet.grid.networks.opendss.script import read_script

        return open_opendss(read_script(Path(settings.network)), settings)
    from feederfleet.grid.networks.pandapower_network import open_pandapower

    return open_pandapower(settings)


def premises(networks: Iterable[Network]) -> dict[str, Any]:
    """What every answer about these networks must state: of several, the worst."""
    each = list(networks)
    return {
        "source_pu": sorted({vm_pu for network in each for vm_pu in network.source_pu}),
        "unsupplied_kw": max(network.consumers.unsupplied_kw for network in each),
        "unsupplied_homes": max(network.consumers.unsupplied_homes for network in each),
        "homes_above_low_voltage": max(
            int(network.homes[network.vn_kv > LOW_VOLTAGE_KV].sum()) for network in each
        ),
    }


def referee_figures(network: Network, error_pu: float) -> dict[str, float | None]:
    """A summary's keys for the largest difference from each referee, of which one applies."""
    return {
        f"{referee.lower()}_max_error_pu": error_pu if referee == network.referee else None
        for referee in REFEREES
    }


def refereed(summary: dict[str, Any]) -> dict[str, float]:
    """The figure of `referee_figures` that applies, by its referee."""
    figures = {name: summary.get(f"{name.lower()}_max_error_pu") for name in REFEREES}
    return {name: error_pu for name, error_pu in figures.items() if error_pu is not None}


def uprated(network: Network, element: str, factor: float) -> Network:
    """The network with one line or transformer, such as "line 0", made `factor` times as large.

    For a bus, whose limit is a voltage, every line on its path to the source is enlarged.
    """
    if element in network.branch_labels:
        table, index = network.branches[network.branch_labels.index(element)]
        return network.enlarged(table, [index], factor)
    if element in {f"bus {bus}" for bus in network.buses}:
        return network.enlarged("line", network.lines_to_source(int(element.split()[1])), factor)
    raise InputError(f'The network has no "{element}". Name one as in "line 0" or "bus 3".')
