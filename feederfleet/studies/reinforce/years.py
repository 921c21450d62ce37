"""The years of a growth table as variants, and the runs that fail in them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from typing import Any

import pandas as pd

from feederfleet.errors import FeederfleetError, InputError
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Inputs
from feederfleet.scenarios.schema import Scenario
from feederfleet.sim.feeder import Span, spans
from feederfleet.studies.capacity import homes_and_top
from feederfleet.studies.reinforce.result import KEYS
from feederfleet.studies.reinforce.strain import Strain, fails
from feederfleet.studies.study import Study

_WEEKS_FROM_PEAK = (25, -25, 19, -19, 13, -13)

Stage = tuple[int, ...]
"""The fixes that are in place, by number."""
Draw = tuple[int, int]
"""A season, by number, and a seed."""
Failures = dict[int, dict[Draw, Strain]]
"""By year."""


@dataclass(frozen=True)
class Season:
    """A period on which every year is run, and what it is there to test."""

    values: Mapping[str, Any]
    """The settings that put the scenario on it."""
    tests_load: bool
    tests_export: bool


def at_its_most(scenario: Scenario, growth: pd.DataFrame) -> Scenario:
    """With the table's largest values. The fleet's size goes with each run instead."""
    most = growth.drop(columns="penetration", errors="ignore").max()
    return scenario.with_values({KEYS[str(column)]: float(value) for column, value in most.items()})


def day_of_most_export(study: Study, inputs: Inputs) -> date | None:
    """Of some periods in other seasons, the start of the one with the lowest net demand."""
    lowest_kw = {}
    for weeks in _WEEKS_FROM_PEAK:
        start = inputs.scenario.start + timedelta(weeks=weeks)
        try:
            scenario = inputs.scenario.with_values({"start": start})
            other = study.preparer.prepare(scenario, any_year=True, priced=False)
            world, recorded = draw(other, scenario.seed, 0).world(), other.clock.recorded
            pieces = (Span(world, steps) for steps in spans(world, recorded.start, recorded.stop))
            lowest_kw[start] = min(span.demand.p_kw.sum(axis=1).min() for span in pieces)
        except InputError:  # The files don't cover it.
            continue
    return min(lowest_kw, key=lowest_kw.__getitem__, default=None)


class Years:
    """Under one strategy."""

    def __init__(
        self,
        study: Study,
        peak: Inputs,
        priced: bool,
        seasons: Sequence[Season],
        growth: pd.DataFrame,
        parts_of: Callable[[Stage], tuple[str, dict[str, Any]]],
        uncontrolled: "Years | None",
    ) -> None:
        """`uncontrolled` is for a strategy that charges as it does until a limit is reached, and
        so passes wherever that quicker run does."""
        self._seasons, self._uncontrolled = seasons, uncontrolled
        self.study, self.growth, self._parts_of = study, growth, parts_of
        self.vehicles = pd.Series(peak.vehicles, growth.index)
        if "penetration" in growth:
            homes, top = homes_and_top(peak, growth["penetration"].max())
            self.vehicles = (growth["penetration"] * homes).round().clip(upper=top).astype(int)
        self._variants: list[dict[int, str]] = []
        for season in seasons:
            scenario, prepared, own = peak.scenario.with_values(season.values), {}, {}
            for year, row in growth.iterrows():
                values = {KEYS[str(column)]: float(value) for column, value in row.items()}
                # Only the base load needs preparing, and all years share the network and drivers.
                base = {key: value for key, value in values.items() if key.startswith("base_load")}
                if (key := repr(base)) not in prepared:
                    yearly = scenario.with_values(base)
                    prepared[key] = study.variant(yearly, any_year=True, priced=priced)
                solar = {key: value for key, value in values.items() if key.startswith("grid")}
                own[int(year)] = study.derived(
                    prepared[key],
                    solar,
                    scenario=scenario.with_values(base | solar),
                    drivers=peak.drivers,
                )
            self._variants.append(own)

    def draws(self, seeds: Iterable[int]) -> list[Draw]:
        return [(season, seed) for seed in seeds for season in range(len(self._seasons))]

    def trial(self, year: int, stage: Stage, draw: Draw) -> Strain:
        variant = self._variants[draw[0]][year]
        if stage:
            how, parts = self._parts_of(stage)
            variant = self.study.derived(variant, how, **parts)
        return Strain(variant, draw[1], int(self.vehicles[year]), most=int(self.vehicles.max()))

    def failures(self, plan: Mapping[int, Stage], draws: Sequence[Draw], label: str) -> Failures:
        found: Failures = {}
        # A season at a time, since the trip model keeps only its latest.
        for number, season in enumerate(self._seasons):
            for stage, group in groupby(plan, plan.__getitem__):
                years = list(group)
                if season.tests_load:  # The years that are likeliest to settle the others go first.
                    years = list(dict.fromkeys([years[-1], years[0], *years[::-1]]))
                held: dict[Draw, tuple[int, ...]] = {d: () for d in draws if d[0] == number}
                for year in years:
                    sure = {own for own in set(held.values()) if self._implies(own, year, season)}
                    tried = [draw for draw, own in held.items() if own not in sure]
                    if failed := self._failing(year, stage, tried, f"{label}: {year}"):
                        found.setdefault(year, {}).update(failed)
                    held |= {draw: (*held[draw], year) for draw in tried if draw not in failed}
        return dict(sorted(found.items()))

    def _failing(
        self, year: int, stage: Stage, draws: Iterable[Draw], label: str
    ) -> dict[Draw, Strain]:
        if self._uncontrolled:
            draws = self._uncontrolled._failing(year, stage, draws, label)
        trials = {draw: self.trial(year, stage, draw) for draw in draws}
        for record in self.study.run(list(trials.values()), label):
            if record.error:
                raise FeederfleetError(f"A run of {year} broke off: {record.error}")
        return {draw: trial for draw, trial in trials.items() if fails(self.study.records[trial])}

    def _implies(self, held: Sequence[int], year: int, season: Season) -> bool:
        """Whether a draw that held in those years must hold in this one, on the same network."""
        more = self.growth.loc[list(held)] - self.growth.loc[year]
        load = more.drop(columns="solar_share", errors="ignore").to_numpy()
        solar = more.filter(["solar_share"]).sum(axis=1).to_numpy()
        takes_load = (load >= 0).all(axis=1).any() and (solar <= 0).any()
        takes_export = ((load <= 0).all(axis=1) & (solar >= 0)).any()
        return bool(
            (takes_load or not season.tests_load) and (takes_export or not season.tests_export)
        )
