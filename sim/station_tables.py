"""What came of the stations: their tables, their sessions, and whether they served drivers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from feederfleet.agents.vehicles.service import Service
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.stations.operation import Stations
from feederfleet.agents.vehicles.stations.stops import VISITOR
from feederfleet.sim.figures import Queues
from feederfleet.sim.world import World

Columns = dict[str, np.ndarray]
# Waits are given to a thousandth of a second or so, which rounds no patience to no wait.
_WAIT_DIGITS = 5


@dataclass(frozen=True)
class StationResults:
    """Drivers count if they arrive in the recorded days, and energy if it flows in them."""

    world: World
    stations: Stations
    sessions: Sessions
    limit_kw: dict[int, np.ndarray]
    """What each hub was allowed at each step."""

    @cached_property
    def services(self) -> list[Service]:
        return [
            Service(len(self._wait_minutes(stops)), int(self._missed(number).sum()))
            for number, stops in enumerate(self._recorded)
        ]

    def first_failure(self) -> tuple[str, pd.Timestamp] | None:
        """The first station that fails its drivers, and when the first that it missed came."""
        for number, row in enumerate(self.rows):
            if row["failed"]:
                first_h = self._recorded[number]["arrive_h"][self._missed(number)].min()
                return row["station"], self.world.clock.stamps(np.array([first_h]))[0]
        return None

    def _missed(self, number: int) -> np.ndarray:
        """At a hub or swap station, whoever gives up. Where vehicles park, only those who found no
        plug free and left below their minimum."""
        stops = self._recorded[number]
        missed = self._unserved(stops)
        if not self.stations.all[number].settings.public:
            late = (stops["start_h"] < np.inf) & (stops["start_h"] > stops["arrive_h"])
            missed &= stops["short"]
            missed[late] = self.sessions.records["shortfall_kwh"][stops["session"][late]] > 0
        return missed

    @cached_property
    def queues(self) -> Queues:
        if not self.stations.all:
            return Queues(None, None, None)
        stops = np.concatenate(self._recorded)
        wait_minutes = _mean(self._wait_minutes(stops))
        return Queues(len(stops), int(self._unserved(stops).sum()), wait_minutes)

    @cached_property
    def rows(self) -> list[dict]:
        return [self._row(number) for number in range(len(self.stations.all))]

    def steps_table(self) -> pd.DataFrame:
        """Each station's power and queue at each step."""
        clock, pieces = self.world.clock, []
        recorded, steps = clock.recorded, clock.recorded.stop
        for number, station in enumerate(self.stations.all):
            stops = station.stops[station.stops["arrive_h"] < self._end_h]
            came = (
                np.maximum(stops["arrive_h"] / clock.step_h, 0).astype(np.int64).clip(max=steps - 1)
            )
            until_h = np.minimum(np.minimum(stops["start_h"], stops["end_h"]), self._end_h)
            wait_minutes = np.zeros(steps)
            np.maximum.at(wait_minutes, came, _minutes(until_h - stops["arrive_h"]))
            edges_h = np.arange(steps + 1) * clock.step_h
            waited_h = _hours_since(stops["arrive_h"], edges_h) - _hours_since(until_h, edges_h)
            columns = {
                "power_kw": self.sessions.meter_kw[:, number + 1],
                "limit_kw": self.limit_kw.get(number, np.full(steps, station.settings.limit_kw)),
                "queue": (np.diff(waited_h) / clock.step_h).round(4).clip(0) + 0.0,
                "arrivals": np.bincount(came, minlength=steps),
                "left_unserved": np.bincount(came[self._unserved(stops)], minlength=steps),
                "longest_wait_minutes": wait_minutes,
            }
            labels = {"time": clock.times[recorded], "station": station.settings.name}
            pieces.append(pd.DataFrame(labels | {k: v[recorded] for k, v in columns.items()}))
        return pd.concat(pieces, ignore_index=True)

    def with_stops(self, columns: Columns, first: float, end: float) -> Columns:
        """The sessions of vehicles from `first` until `end`, with their stops on the way, by
        vehicle and time."""
        if not self._stops_on_the_way:
            return columns
        parts = [columns]
        for own in self._stops_on_the_way:
            kept = (own["vehicle"] >= first) & (own["vehicle"] < end)
            zeros = np.zeros(len(kept))
            parts.append({k: own.get(k, zeros)[kept].astype(v.dtype) for k, v in columns.items()})
        joined = {name: np.concatenate([part[name] for part in parts]) for name in columns}
        order = np.lexsort((joined["plug_in"], joined["vehicle"]))
        return {name: values[order] for name, values in joined.items()}

    @cached_property
    def _stops_on_the_way(self) -> list[Columns]:
        stations = enumerate(self.stations.all)
        return [self._stop_columns(number) for number, each in stations if each.settings.public]

    def _stop_columns(self, number: int) -> Columns:
        """A swap's energy is in its bay's session, so of swaps only the fleet's have a row."""
        station, start_h = self.stations.all[number], self._start_h
        hub, stops = number in self.stations.hubs, station.stops
        kept = (stops["start_h"] < np.inf) & (stops["end_h" if hub else "start_h"] >= start_h)
        rows = np.flatnonzero(kept & (hub | (stops["vehicle"] != VISITOR)))
        stops = stops[rows]
        earlier, visitor = stops["start_h"] < start_h, stops["vehicle"] == VISITOR
        if earlier.any():
            stops["arrived_kwh"][earlier] = self.stations.opening_kwh[number][rows[earlier]]
        gain_kwh = stops["stored_kwh"] - stops["arrived_kwh"]
        logged = visitor & (self.world.layout.stations[number].visitors.sample is not None)
        capacity_kwh = np.where(logged, np.nan, stops["capacity_kwh"])
        return {
            "vehicle": stops["vehicle"],
            "bus": np.full(len(stops), station.settings.bus),
            "group": stops["group"],
            "station": np.full(len(stops), number),
            "plug_in": np.maximum(stops["start_h"], start_h),
            "plug_out": np.where(stops["end_h"] < np.inf, stops["end_h"], np.nan),
            "soc_in": stops["arrived_kwh"] / capacity_kwh,
            "soc_out": stops["stored_kwh"] / capacity_kwh,
            "charged_kwh": gain_kwh / stops["efficiency"] * hub,
            # A visitor drives off with what it got.
            "driven_kwh": np.where(visitor, gain_kwh, stops["trip_kwh"] * ~earlier),
            "elsewhere_kwh": stops["elsewhere_kwh"] * ~earlier,
        }

    def _row(self, number: int) -> dict:
        settings, stops = self.stations.all[number].settings, self._recorded[number]
        clock, service = self.world.clock, self.services[number]
        power_kw = self.sessions.meter_kw[clock.recorded, number + 1]
        wait_minutes, unserved = self._wait_minutes(stops), int(self._unserved(stops).sum())
        row = {
            "station": settings.name,
            "kind": settings.kind,
            "bus": settings.bus,
            "bus_name": self.world.network.name(f"bus {settings.bus}"),
            "arrivals": len(stops),
            "served": len(wait_minutes) - unserved,
            "left_unserved": unserved,
            "still_waiting": len(stops) - len(wait_minutes),
            "waited": int((wait_minutes > 0).sum()),
            "mean_wait_minutes": _mean(wait_minutes),
            "p95_wait_minutes": float(np.quantile(wait_minutes, 0.95))
            if len(wait_minutes)
            else 0.0,
            "peak_kw": float(power_kw.max()),
            "energy_kwh": float(power_kw.sum() * clock.step_h),
            "service_level": 1.0 if service.level is None else service.level,
            "failed": service.fails(self.world.charging.service_level),
            "curtailed_hours": 0.0,
            "curtailment_minutes": 0.0,
            "curtailment_unserved": 0,
        }
        if number in self.limit_kw and (cut := self.limit_kw[number] < settings.limit_kw).any():
            free = self._arrived(self.stations.hubs[number].uncurtailed(self._end_h))
            row["curtailed_hours"] = float(cut[clock.recorded].sum() * clock.step_h)
            row["curtailment_minutes"] = self._stay_minutes(stops) - self._stay_minutes(free)
            row["curtailment_unserved"] = unserved - int(self._unserved(free).sum())
        return row

    @property
    def _start_h(self) -> float:
        return self.world.clock.recorded.start * self.world.clock.step_h

    @property
    def _end_h(self) -> float:
        return self.world.clock.recorded.stop * self.world.clock.step_h

    @cached_property
    def _recorded(self) -> list[np.ndarray]:
        return [self._arrived(station.stops) for station in self.stations.all]

    def _arrived(self, stops: np.ndarray) -> np.ndarray:
        return stops[(stops["arrive_h"] >= self._start_h) & (stops["arrive_h"] < self._end_h)]

    def _stay_minutes(self, stops: np.ndarray) -> float:
        """The mean time from arriving to leaving, of those who got a plug."""
        served = stops[stops["start_h"] < np.inf]
        return _mean(60 * (np.minimum(served["end_h"], self._end_h) - served["arrive_h"]))

    @staticmethod
    def _unserved(stops: np.ndarray) -> np.ndarray:
        return (stops["start_h"] == np.inf) & (stops["end_h"] < np.inf)

    @staticmethod
    def _wait_minutes(stops: np.ndarray) -> np.ndarray:
        """Of those who have been served or have given up."""
        wait_h = np.minimum(stops["start_h"], stops["end_h"]) - stops["arrive_h"]
        return _minutes(wait_h[wait_h < np.inf])


def _minutes(hours: np.ndarray) -> np.ndarray:
    return (60 * hours).round(_WAIT_DIGITS).clip(0)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0


def _hours_since(times_h: np.ndarray, edges_h: np.ndarray) -> np.ndarray:
    """At each edge, the sum of the hours since each earlier time."""
    times_h = np.sort(times_h)
    before = times_h.searchsorted(edges_h)
    return before * edges_h - np.append(0, times_h.cumsum())[before]
