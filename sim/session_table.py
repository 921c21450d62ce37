"""The charging sessions of the recorded days, and what drivers missed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from feederfleet.agents.vehicles.service import Service
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.sim.station_tables import Columns, StationResults
from feederfleet.sim.world import World

# Sessions are worked through in pieces of about this many, so that none is held twice.
_PIECE_ROWS = 2**15


@dataclass(frozen=True)
class Opening:
    """The fleet at the end of the warm-up."""

    batteries: np.ndarray
    sessions: np.ndarray  # those under way, in order
    records: np.ndarray

    @classmethod
    def of(cls, sessions: Sessions) -> Self:
        present = np.sort(sessions.present)
        return cls(sessions.batteries.copy(), present, sessions.records.take(present))


@dataclass(frozen=True)
class SessionTotals:
    by_group_kwh: Columns
    departures: int
    short_departures: int
    service: Service


@dataclass(frozen=True)
class SessionTable:
    """A row for each session in the recorded days, and for each stop at a station, by vehicle and
    time. One that began earlier counts from their start."""

    world: World
    sessions: Sessions
    opening: Opening
    stations: StationResults

    def pieces(self) -> Iterator[pd.DataFrame]:
        network = self.world.network
        names = [network.name(f"bus {bus}") for bus in network.buses]
        bus_names = pd.Series(names, network.buses, "category")
        return (_readable(columns, self.world, bus_names) for columns in self._pieces())

    @cached_property
    def totals(self) -> SessionTotals:
        groups, kwh, counts = len(self.world.fleet.groups), Columns(), np.zeros(4, np.int64)
        on_the_way = np.array(
            [*(each.settings.public for each in self.world.layout.stations), False]
        )
        for piece in self._pieces():
            for name in (name for name in piece if name.endswith("_kwh")):
                kwh[name] = kwh.get(name, 0.0) + np.bincount(piece["group"], piece[name], groups)
            left = ~np.isnan(piece["plug_out"]) & ~on_the_way[piece["station"]]
            short = piece["shortfall_kwh"] > 0
            servable = left & (piece["shortfall_short_stay_kwh"] == 0)
            counts += [np.count_nonzero(each) for each in (left, short, servable, servable & short)]
        departures, short_departures, *service = counts.tolist()
        return SessionTotals(kwh, departures, short_departures, Service(*service))

    def _pieces(self) -> Iterator[Columns]:
        """Each holds all the rows of its vehicles. There is at least one."""
        vehicle, rows = self._order
        starts = np.unique(vehicle.searchsorted(vehicle[_PIECE_ROWS::_PIECE_ROWS]))
        bounds = [-np.inf, *vehicle[starts], np.inf]
        for part, (first, end) in zip(np.split(rows, starts), pairwise(bounds), strict=True):
            columns = _columns(self.sessions, part, self.opening, self.world)
            yield self.stations.with_stops(columns, first, end)

    @cached_property
    def _order(self) -> tuple[np.ndarray, np.ndarray]:
        """The vehicle and the record of each row. A vehicle's records are in order of time."""
        recorded, records = self.world.clock.recorded, self.sessions.made
        first_step = self.sessions.first_step(records["plug_in_h"])
        kept = (first_step >= recorded.start) & (first_step < recorded.stop)
        kept[self.opening.sessions] = True
        rows = np.flatnonzero(kept)
        keys = np.sort(records["vehicle"][rows].astype(np.int64) << 32 | rows)
        return (keys >> 32).astype(np.int32), keys.astype(np.int32)


def _columns(sessions: Sessions, rows: np.ndarray, opening: Opening, world: World) -> Columns:
    clock, own = world.clock, sessions.records.take(rows)
    earlier = np.flatnonzero(sessions.first_step(own["plug_in_h"]) < clock.recorded.start)
    then = opening.records.take(opening.sessions.searchsorted(rows[earlier]))
    own["arrived_kwh"][earlier] = then["stored_kwh"]
    own["trip_kwh"][earlier] = own["elsewhere_kwh"][earlier] = 0
    for name in ("charged_kwh", "exported_kwh"):
        own[name][earlier] -= then[name]

    capacity_kwh = sessions.batteries["capacity_kwh"][own["battery"]]
    withheld_kwh = own["withheld_kwh"] * sessions.batteries["efficiency"][own["battery"]]
    reachable_kwh = own["shortfall_kwh"] - own["short_stay_kwh"] - own["earlier_stay_kwh"]
    full_grid_kwh = np.minimum(reachable_kwh, withheld_kwh)
    left = sessions.ended(rows, clock.recorded.stop)
    return {
        "vehicle": own["vehicle"].astype(np.int64),
        "bus": world.network.buses[world.fleet.sites.bus].astype(np.int32)[own["site"]],
        "group": own["group"],
        "station": own["meter"] - 1,
        "plug_in": np.maximum(own["plug_in_h"], clock.recorded.start * clock.step_h),
        "plug_out": np.where(left, own["plug_out_h"], np.nan),
        "soc_in": own["arrived_kwh"] / capacity_kwh,
        "soc_out": own["stored_kwh"] / capacity_kwh,
        "charged_kwh": own["charged_kwh"],
        "exported_kwh": own["exported_kwh"],
        "shortfall_kwh": own["shortfall_kwh"],
        "shortfall_short_stay_kwh": own["short_stay_kwh"],
        "shortfall_earlier_stay_kwh": own["earlier_stay_kwh"],
        "shortfall_early_departure_kwh": reachable_kwh - full_grid_kwh,
        "shortfall_full_grid_kwh": full_grid_kwh,
        "uncharged_kwh": (capacity_kwh - own["stored_kwh"]) * left,
        "driven_kwh": own["trip_kwh"],
        "elsewhere_kwh": own["elsewhere_kwh"],
    }


def _readable(columns: Columns, world: World, bus_names: pd.Series) -> pd.DataFrame:
    clock, groups = world.clock, [group.name for group in world.fleet.groups]
    stations = pd.Index([each.settings.name for each in world.layout.stations], "string")
    readable = {
        "bus_name": bus_names.reindex(columns["bus"]).array,
        "group": pd.Categorical.from_codes(columns["group"], groups),
        "station": pd.Categorical.from_codes(columns["station"], stations),
        "plug_in": clock.stamps(columns["plug_in"]),
        "plug_out": clock.stamps(columns["plug_out"]),
    }
    return pd.DataFrame(columns | readable, copy=False)
