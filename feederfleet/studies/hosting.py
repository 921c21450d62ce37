"""One strategy's part of a capacity study: its search, and the tables that come of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.studies.averages import run_table
from feederfleet.studies.elements import DRIVERS, STATION
from feederfleet.studies.limits import limits
from feederfleet.studies.margin import Margin, margin_beyond
from feederfleet.studies.monotone import is_monotone
from feederfleet.studies.question import Question
from feederfleet.studies.search import PILOT_SEEDS, Answer, Search, bounds
from feederfleet.studies.study import Study, seeds_from
from feederfleet.studies.trials import Record, Trial

_NO_FAILURE = dict.fromkeys(("element", "kind", "time"))
_UPRATING = {
    "element": "string",
    "factor": float,
    "vehicles": int,
    "penetration": float,
    "estimate_vehicles": int,
    "at_least": bool,
    "limited_by": "string",
}


@dataclass(frozen=True)
class OtherTrips:
    """The answer from the trips that gave the higher one."""

    trips: str
    vehicles: int
    estimate_vehicles: int


@dataclass(frozen=True)
class StrategyCapacity:
    """An entry of the summary's `strategies`; see `StoredCapacity`."""

    strategy: str
    vehicles: int
    penetration: float
    estimate_vehicles: int
    estimate_penetration: float
    at_least: bool
    limited_by: str | None
    limit_kind: str | None
    limit_share: float | None
    limit_when: str | None
    grid_vehicles: int | None
    margin: Margin | None
    trips: str
    other_trips: OtherTrips | None


@dataclass(frozen=True)
class _Found:
    search: Search
    answer: Answer
    failures: pd.DataFrame


@dataclass(frozen=True)
class Hosting:
    study: Study
    label: str
    variant: str
    question: Question
    homes: int
    top: int

    @property
    def trips(self) -> str:
        return self.study.inputs[self.variant].scenario.fleet.trips

    @property
    def answer(self) -> tuple[int, int]:
        """The bound and the best estimate."""
        return self._found.answer.vehicles, self._found.answer.estimate

    @cached_property
    def monotone(self) -> bool:
        return is_monotone(self.study.inputs[self.variant])

    def tables(self, uprate: int) -> dict[str, pd.DataFrame]:
        """`uprate` is how many of the limiting elements to try larger."""
        tables = {
            "curve": self._curve(),
            "failures": self._found.failures.copy(),
            "limits": limits(self._found.failures),
            "uprating": self._uprating(uprate),
            "runs": self._runs(),
        }
        for table in tables.values():
            table.insert(0, "strategy", pd.Series(self.label, table.index, "string"))
        return tables

    def capacity(self, other: "Hosting | None" = None) -> StrategyCapacity:
        answer, first = self._found.answer, _first_limit(self._found)
        return StrategyCapacity(
            self.label,
            answer.vehicles,
            answer.vehicles / self.homes,
            answer.estimate,
            answer.estimate / self.homes,
            at_least=answer.vehicles == self.top,
            limited_by=first.get("element"),
            limit_kind=first.get("kind"),
            limit_share=first.get("share"),
            limit_when=first.get("when"),
            grid_vehicles=self._grid_vehicles,
            margin=margin_beyond(self.study, self.variant, self.label, self._seeds[0], self.top)
            if answer.vehicles == self.top
            else None,
            trips=self.trips,
            other_trips=OtherTrips(other.trips, *other.answer) if other else None,
        )

    def records(self) -> list[Record]:
        return [self.study.records[trial] for trial in self._trials()]

    @cached_property
    def _seeds(self) -> tuple[list[int], list[int]]:
        """Those that count, and the pilot's."""
        runs = self.question.runs
        seeds = seeds_from(self.study.inputs[self.variant].scenario.seed, runs + PILOT_SEEDS)
        return seeds[:runs], seeds[runs:]

    @cached_property
    def _found(self) -> _Found:
        search = self._search(self.variant, self.label, self._seeds[0])
        if self.monotone:
            answer = search.bisect(*self._asked)
            search.fill_curve()
        else:
            ladder = self._search(self.variant, self.label, self._seeds[1]).ladder()
            answer = search.climb(ladder, *self._asked, whole=True)
        return self._described(self.variant, search, answer)

    @cached_property
    def _grid_vehicles(self) -> int | None:
        """The bound if drivers didn't count, where they are what sets the capacity."""
        failures = self._found.failures
        beyond = failures[failures["vehicles"] > self._found.answer.vehicles]
        first = beyond[beyond["vehicles"] == beyond["vehicles"].min()]
        if not (first["kind"] == "shortfall").any():
            return None
        label = f"{self.label}, the grid alone"
        search, pilot = (self._search(self.variant, label, seeds, True) for seeds in self._seeds)
        if is_monotone(self.study.inputs[self.variant], grid_alone=True):
            return search.bisect(*self._asked).vehicles
        # The rungs so far come first, so that the two bounds differ by more than their ladders.
        return search.climb(self._paired_ladder(pilot), *self._asked).vehicles

    def _uprated(self, element: str) -> _Found:
        """The search again with one element enlarged, on the same seeds and ladder."""
        variant = self.study.uprated(self.variant, element, self.question.uprate_factor)
        label, before = f"{self.label}, {element} uprated", self._found
        search, pilot = (self._search(variant, label, seeds) for seeds in self._seeds)
        if self.monotone:
            search.passed = dict(before.search.passed)  # More copper breaks nothing here.
            return self._described(variant, search, search.bisect(*self._asked))
        bound = before.answer.vehicles
        rungs = (level for level in self._paired_ladder(pilot) if level >= bound)
        answer = search.climb(rungs, *self._asked)
        if answer.vehicles < bound:  # In a mesh, a larger line draws more through its neighbours.
            search = self._search(variant, label, self._seeds[0])
            answer = search.climb(self._paired_ladder(pilot), *self._asked)
        return self._described(variant, search, answer)

    def _paired_ladder(self, pilot: Search) -> Iterator[int]:
        """The first search's rungs as far as it got, and only then the pilot's own."""
        levels, estimate = sorted(self._found.search.levels), self._found.answer.estimate
        last = next((level for level in levels if level > estimate), self.top)
        yield from (level for level in levels if 0 < level <= last)
        yield from (level for level in pilot.ladder() if level > last)

    @property
    def _asked(self) -> tuple[float, float]:
        return self.question.risk, self.question.confidence

    def _search(
        self, variant: str, label: str, seeds: Sequence[int], grid_alone: bool = False
    ) -> Search:
        replayed = ", replayed" * (self.trips == "replay")

        def fails(vehicles: int, seeds: Sequence[int]) -> list[bool]:
            trials = [Trial(variant, seed, vehicles) for seed in seeds]
            records = self.study.run(trials, f"{label}{replayed}: {vehicles:,} vehicles")
            return [r.grid_failed if grid_alone else r.failure is not None for r in records]

        return Search(fails, seeds, self.top)

    def _described(self, variant: str, search: Search, answer: Answer) -> _Found:
        rows = [
            {"seed": seed, "vehicles": size}
            | (self.study.records[Trial(variant, seed, size)].failure or {})
            for seed, size in search.failed.items()
            if size <= self.top
        ]
        failures = pd.DataFrame(rows, columns=["seed", "vehicles", *_NO_FAILURE])
        return _Found(search, answer, self._typed(failures.astype({"seed": int, "vehicles": int})))

    def _curve(self) -> pd.DataFrame:
        search, runs = self._found.search, self.question.runs
        vehicles = np.array(sorted(search.levels))
        failures = np.array([search.failures(level) for level in vehicles])
        low, high = bounds(failures, runs, self.question.confidence)
        return pd.DataFrame(
            {
                "vehicles": vehicles,
                "penetration": vehicles / self.homes,
                "runs": runs,
                "failures": failures,
                "probability": failures / runs,
                "low": low,
                "high": high,
            }
        )

    def _uprating(self, count: int) -> pd.DataFrame:
        found, factor = self._found, self.question.uprate_factor
        elements = limits(found.failures)["element"].unique()
        # A power flow without a solution, the strategy's own miss and a queue can't be enlarged.
        elements = [
            e for e in elements if e not in ("network", DRIVERS) and not e.startswith(STATION)
        ]
        rows = []
        for element in elements[: count * (found.answer.vehicles < self.top)]:
            after = self._uprated(element)
            vehicles, estimate = after.answer.vehicles, after.answer.estimate
            limit = _first_limit(after).get("element")
            at_least = vehicles == self.top
            rows.append(
                (element, factor, vehicles, vehicles / self.homes, estimate, at_least, limit)
            )
        return pd.DataFrame(rows, columns=list(_UPRATING)).astype(_UPRATING)

    def _trials(self) -> list[Trial]:
        own = (trial for trial in self.study.records if trial.variant == self.variant)
        return sorted(own, key=lambda trial: (trial.vehicles, trial.seed))

    def _runs(self) -> pd.DataFrame:
        def labels(trial: Trial, record: Record) -> dict[str, object]:
            return {
                "vehicles": trial.vehicles,
                "penetration": trial.vehicles / self.homes,
                "seed": trial.seed,
                "trips": self.trips,
                "failed": record.failure is not None,
                "pilot": trial.seed in self._seeds[1],
                **(record.failure or _NO_FAILURE),
            }

        rows = zip(self._trials(), self.records(), strict=True)
        return self._typed(run_table((labels(trial, record), record) for trial, record in rows))

    def _typed(self, table: pd.DataFrame) -> pd.DataFrame:
        zone = self.study.inputs[self.variant].scenario.timezone
        time = pd.to_datetime(table["time"], utc=True, format="ISO8601").dt.tz_convert(zone)
        return table.astype({"element": "string", "kind": "string"}).assign(time=time)


def _first_limit(found: _Found) -> dict[str, Any]:
    return next(iter(limits(found.failures).to_dict("records")), {})
