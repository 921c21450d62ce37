"""Where to draw each bus of a stored network."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from feederfleet.grid.networks.layout import Link, stored_layout


@dataclass(frozen=True)
class Diagram:
    """Buses go by their indices."""

    places: dict[int, tuple[float, float]]
    """Of each supplied bus, walking out from the sources along one branch after another."""
    geographic: bool
    sources: list[int]
    links: list[Link]
    vn_kv: np.ndarray
    voltage_bounds_pu: tuple[np.ndarray, np.ndarray]
    names: dict[str, str]
    """By element, for those that have one."""
    unrated: set[str]


def read_diagram(folder: Path) -> Diagram:
    layout = stored_layout(folder)
    tree = _tree(layout.sources, layout.links)
    buses = layout.buses.loc[list(tree)]
    own = _coordinates(buses)
    return Diagram(
        places=own or tree,
        geographic=bool(own),
        sources=layout.sources,
        links=[link for link in layout.links if link.start in tree and link.end in tree],
        vn_kv=buses.vn_kv.to_numpy(),
        voltage_bounds_pu=(buses.min_vm_pu.to_numpy(), buses.max_vm_pu.fillna(np.inf).to_numpy()),
        names=layout.names,
        unrated=layout.unrated,
    )


def _tree(sources: list[int], links: list[Link]) -> dict[int, tuple[float, float]]:
    """The supplied buses as a tree that grows to the right, with its trunks straight."""
    neighbours = defaultdict(list)
    for link in links:
        if link.closed:
            neighbours[link.start].append(link.end)
            neighbours[link.end].append(link.start)
    depth, children = dict.fromkeys(sources, 0), defaultdict(list)
    reached = list(sources)
    for bus in reached:
        for other in neighbours[bus]:
            if other not in depth:
                depth[other] = depth[bus] + 1
                children[bus].append(other)
                reached.append(other)
    reach: dict[int, int] = {}
    for bus in reversed(reached):
        reach[bus] = max((reach[child] for child in children[bus]), default=depth[bus])

    places: dict[int, tuple[float, float]] = {}
    row, waiting = 0, sources[::-1]
    while waiting:
        bus = waiting.pop()
        places[bus] = depth[bus], -row
        waiting += sorted(children[bus], key=reach.__getitem__)
        row += not children[bus]
    return places


def _coordinates(buses: pd.DataFrame) -> dict[int, tuple[float, float]]:
    """The network's own coordinates, if every bus has them and they tell the buses apart."""
    x, y = np.array(buses[["x", "y"]]).T
    if not np.isfinite(x + y).all() or np.ptp(x) + np.ptp(y) == 0:
        return {}
    if np.ptp(x) + np.ptp(y) < 2 and np.abs(y).max() < 90:
        x *= np.cos(np.radians(y.mean()))  # Degrees of longitude shrink towards the poles.
    # Centred, so that large coordinates survive single precision.
    return dict(
        zip(buses.index.tolist(), zip(x - x.mean(), y - y.mean(), strict=True), strict=True)
    )
