"""A network's demand and generation, gathered by phase, bus and the shape that it follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from feederfleet.errors import InputError
from feederfleet.grid.networks.homes import by_phase, count_homes, estimate_note
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import named

# The shapes that every network has; its own profiles are numbered after them.
HOMES, NON_RESIDENTIAL, GENERATION, OWN = range(4)
PHASES = "abc"
# From a phase to neutral, then between two. The phase axis of demand has 1, 3 or all 6.
CONNECTIONS = (*PHASES, "ab", "bc", "ca")
NO_LOAD = (
    "Every load of the network has a p_mw of zero, so there is nothing to simulate. Set each "
    "p_mw to that load's share of the peak (max_p_mw is not used: loads don't peak together)."
)


class OwnProfiles(Protocol):
    """The shapes that a network brings, per unit of each element's power."""

    @property
    def count(self) -> int: ...

    @property
    def note(self) -> str: ...

    def at(self, clock_s: np.ndarray, step_s: int) -> np.ndarray:
        """(steps, profiles): means over the steps that start at these wall-clock seconds."""

    def peak(self, weights: np.ndarray, start: date) -> pd.Timestamp:
        """When their weighted sum is highest: after `start`, if they have no year of their own."""


@dataclass(frozen=True)
class Shaped:
    """Demand when each shape is 1. Rows are the buses of one phase after another."""

    p_kw: sparse.csr_array  # (phases x buses, shapes)
    q_kvar: sparse.csr_array

    def follows(self, shape: int) -> bool:
        return bool((self.p_kw.indices == shape).any())


@dataclass(frozen=True)
class Consumers:
    """Where everything is balanced, the phase axis has one entry, for all three."""

    # A row a supplied load: table, index, name, type, bus, position, phases (as "a b c" or "ab"),
    # homes, rated p_kw and q_kvar, those by connection (p_a, q_ab, ...), p_shape and q_shape.
    load_table: pd.DataFrame
    phase_homes: np.ndarray  # (buses, 4): with all three phases, then on a, b and c alone
    homes_estimated: bool
    connected: np.ndarray  # (buses,) whether anything draws or generates there
    rated_kva: np.ndarray  # (phases, buses) complex: the loads alone
    loads: Shaped
    generation: Shaped  # with storage; negative where it feeds in
    profiles: OwnProfiles | None
    unsupplied_kw: float
    unsupplied_homes: int
    notes: tuple[str, ...]
    # How the loads depend on voltage, if they do, in the form that the network's power flow takes.
    voltage_dependence: np.ndarray | None = None

    @property
    def asymmetric(self) -> bool:
        return len(self.rated_kva) > 1

    @cached_property
    def homes(self) -> np.ndarray:
        return self.phase_homes.sum(axis=1)

    @cached_property
    def connection_homes(self) -> np.ndarray:
        """(phases, buses). A three-phase home counts a third on each phase."""
        loads, phases = self.load_table, len(self.rated_kva)
        if phases == 1:
            return self.homes[None]
        own = _own_homes(loads)
        p_kw = np.abs(loads[power_columns("p", phases)].to_numpy()).reshape(len(loads), -1, 3)
        kind = p_kw.sum(axis=2).argmax(axis=1)  # to neutral, or between phases
        homes = np.zeros((phases // 3, len(self.homes), 3))
        np.add.at(homes, (kind, loads.position), own[:, :1] / 3 + own[:, 1:])
        return homes.transpose(0, 2, 1).reshape(phases, -1)

    @property
    def rated_kw(self) -> float:
        return float(self.rated_kva.real.sum())


def gather_consumers(
    rows: pd.DataFrame, buses: np.ndarray, profiles: OwnProfiles | None, settings: GridSettings
) -> Consumers:
    """`rows` has one for each load, generator and store, with generation as negative demand.

    Beside the model's own columns of `load_table` it has profile, vn_kv, in_service, is_load,
    non_residential, counted_homes (NaN if unknown), and p_profile and q_profile (-1 for none).
    """
    marked = rows.non_residential | _marked(rows, settings.non_residential)
    rows = rows.assign(non_residential=marked, position=pd.Index(buses).get_indexer(rows.bus))
    rows = rows[rows.in_service].assign(homes=0, estimated=False)
    homes, estimated = count_homes(rows[rows.is_load], settings)
    rows.loc[rows.is_load, "homes"], rows.loc[rows.is_load, "estimated"] = homes, estimated
    cut_off = rows[rows.is_load & (rows.position < 0)]

    rows = _with_shapes(rows[rows.position >= 0])
    running = rows[~rows.idle]
    given = len(CONNECTIONS if "p_ab" in rows else PHASES)
    powers = running[power_columns("p", given) + power_columns("q", given)].to_numpy()
    powers = powers.reshape(-1, 2, given)
    phases = 1 if np.allclose(powers, powers[:, :, :1]) else given
    if phases == len(CONNECTIONS) and not powers[:, :, len(PHASES) :].any():
        phases = len(PHASES)
    size = phases * len(buses), OWN + (profiles.count if profiles else 0)

    def by_shape(some: pd.DataFrame, part: str) -> sparse.csr_array:
        values = some[power_columns(part, max(phases, len(PHASES)))].to_numpy()
        values = values.sum(axis=1) if phases == 1 else values.T.ravel()
        node = np.add.outer(len(buses) * np.arange(phases), some.position.to_numpy()).ravel()
        shape = np.tile(some[f"{part}_shape"], phases)
        return sparse.csr_array((values, (node, shape)), size)

    load_rows = rows[rows.is_load]
    loads, generation = (
        Shaped(by_shape(some, "p"), by_shape(some, "q"))
        for some in (load_rows, running[~running.is_load])
    )
    phase_homes = np.zeros((len(buses), 4), np.int64)
    np.add.at(phase_homes, load_rows.position, _own_homes(load_rows))
    used = load_rows[power_columns("p", given)].to_numpy() != 0
    names = np.array(CONNECTIONS[:given])
    profiles = profiles if (rows.p_shape >= OWN).any() else None
    return Consumers(
        load_table=load_rows.assign(phases=[" ".join(names[own]) for own in used]),
        phase_homes=phase_homes,
        homes_estimated=bool(rows.estimated.any()),
        connected=np.bincount(rows.position, minlength=len(buses)) > 0,
        rated_kva=(loads.p_kw.sum(axis=1) + 1j * loads.q_kvar.sum(axis=1)).reshape(phases, -1),
        loads=loads,
        generation=generation,
        profiles=profiles,
        unsupplied_kw=float(cut_off.p_kw.sum()),
        unsupplied_homes=int(cut_off.homes.sum()),
        notes=tuple(_notes(rows, profiles, settings)),
    )


def power_columns(part: str, connections: int) -> list[str]:
    return [f"{part}_{connection}" for connection in CONNECTIONS[:connections]]


def _own_homes(loads: pd.DataFrame) -> np.ndarray:
    """A home between two phases counts on the first of them."""
    p_kw = loads.reindex(columns=power_columns("p", len(CONNECTIONS)), fill_value=0.0).to_numpy()
    return by_phase(loads.homes.to_numpy(), p_kw[:, :3] + p_kw[:, 3:])


def _with_shapes(rows: pd.DataFrame) -> pd.DataFrame:
    shape = np.select([~rows.is_load, rows.non_residential], [GENERATION, NON_RESIDENTIAL], HOMES)
    own = {part: rows[f"{part}_profile"] for part in "pq"}
    rows = rows.assign(**{f"{p}_shape": np.where(own[p] < 0, shape, own[p] + OWN) for p in own})
    return rows.assign(idle=(rows.table == "storage") & (rows.p_shape < OWN))


def _notes(
    rows: pd.DataFrame, profiles: OwnProfiles | None, settings: GridSettings
) -> Iterator[str]:
    homes, solar = int(rows.homes.sum()), settings.solar
    if rows.estimated.any():
        yield estimate_note(homes, settings)
    if profiles:
        yield profiles.note
    if len(idle := rows[rows.idle].set_index("index")):
        stores = named({"storage": idle}, "storage", idle.index)
        yield f"Storage has no profile and is off: {stores}."
    unshaped = (rows.p_shape == GENERATION) & ~rows.idle & (rows.p_kw != 0)
    if unshaped.any():
        state = "is off: set grid.solar.profile or grid.solar.generators to run it"
        if solar.profile or solar.generators:
            state = "follows the solar output"
        yield f"The network's {-rows.p_kw[unshaped].sum():,.0f} kW of generation {state}."
    if not rows.p_kw[rows.is_load].any() and not homes:
        yield NO_LOAD
    if solar.share:
        peak_kw = solar.share * solar.peak_kw * homes
        yield f"Rooftop solar of {peak_kw:,.0f} kW is spread over the homes, on their own phases."


def _marked(rows: pd.DataFrame, marks: tuple[int | str, ...]) -> pd.Series:
    marked = pd.Series(False, rows.index)
    problems = []
    for mark in marks:
        if isinstance(mark, int):
            matches = (rows.table == "load") & (rows["index"] == mark)
        else:
            texts = rows[["name", "type", "profile"]]
            fits = texts.map(lambda text, mark=mark: fnmatchcase(text.lower(), mark.lower()))
            matches = rows.is_load & fits.any(axis=1)
        if not matches.any():
            problems.append(
                f"grid.non_residential: no load matches {mark!r}. Give an index of the load "
                'table, or a pattern for a name or type such as "Shop*".'
            )
        marked |= matches
    if problems:
        raise InputError(*problems)
    return marked
