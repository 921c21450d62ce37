"""The reinforcement study: each strategy's years with nothing done, its plan, and its check."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.agents.strategies.protocol import PRICES, strategy_name
from feederfleet.common.wording import counted
from feederfleet.grid.flow.model import build_grid
from feederfleet.grid.networks.works import Fix, Works, works_of
from feederfleet.readers.catalogue import Catalogue
from feederfleet.scenarios.inputs import Inputs, needs
from feederfleet.scenarios.scaling import diversity_in
from feederfleet.scenarios.scenario_file import tree, value_at
from feederfleet.scenarios.schema import Scenario
from feederfleet.studies import elements
from feederfleet.studies.question import Question
from feederfleet.studies.reinforce import tables
from feederfleet.studies.reinforce.effects import Effects
from feederfleet.studies.reinforce.result import KEYS
from feederfleet.studies.reinforce.search import PlanSearch
from feederfleet.studies.reinforce.years import (
    Season,
    Stage,
    Years,
    at_its_most,
    day_of_most_export,
)
from feederfleet.studies.search import bounds
from feederfleet.studies.study import Study, StudyAnswer, seeds_from

DEFAULT_CATALOGUE = Path(__file__).with_name("catalogue.csv")
_CONFIRMATIONS = 3


@dataclass(frozen=True)
class PlanFigures:
    """See `StoredReinforcement`."""

    strategy: str
    first_failing_year: int | None
    present_cost: float
    total_cost: float
    remaining: dict[str, Any] | None
    confirmed: bool
    confirmation: dict[str, Any]


@dataclass(frozen=True)
class ReinforcementFigures(PlanFigures):
    managed: PlanFigures | None
    managed_worth: float | None
    first_year: int
    last_year: int
    discount_rate: float
    currency: str | None
    illustrative_prices: bool
    risk: float
    confidence: float
    seeds: int
    criterion: str
    period: str


@dataclass(frozen=True)
class _Planned:
    figures: PlanFigures
    tables: dict[str, pd.DataFrame]
    built: list[Fix]


def _fixed_lines(works: Works) -> list[str]:
    if count := len(works.network.lines) - len(list(works.lines())):
        return [
            f"No cable is offered for {counted(count, 'line')} without a length in known units."
        ]
    return []


@dataclass(frozen=True)
class Reinforcement:
    scenario: Scenario
    """Under uncontrolled charging."""
    managed: Any
    """The strategy to set beside it, or None."""
    growth: pd.DataFrame
    catalogue: Catalogue
    illustrative: bool
    question: Question
    discount_rate: float
    notes: tuple[str, ...]

    def write(self, study: Study, folder: Path) -> None:
        answer, works, built = self.answer(study)
        study.write(folder, answer)
        for stem, fixes in zip(("reinforced", "reinforced-managed"), built, strict=False):
            works.write(fixes, folder, stem)

    def answer(self, study: Study) -> tuple[StudyAnswer, Works, list[list[Fix]]]:
        """Also the last year's fixes under each strategy, and what applies them."""
        scenario = at_its_most(self.scenario, self.growth)
        variant, period = study.at_peak(scenario)
        peak = study.inputs[variant]
        seasons, sentence = self._seasons(study, peak)
        works = works_of(peak.network, scenario.grid)
        # A balanced flow shows no gain from a move between phases, and meters keep theirs.
        movable = peak.grid.present & (peak.grid.three_phase and peak.metering is None)
        effects = Effects(
            peak.grid, works.fixes(self.catalogue.items, np.resize(movable, (3, movable.shape[1])))
        )

        @cache
        def parts_of(stage: Stage) -> tuple[str, dict[str, Any]]:
            fixes = [effects.fixes[number] for number in stage]
            grid = build_grid(
                works.changed(fixes), scenario.grid, single_phase=peak.grid.three_phase
            )
            diversity = diversity_in(scenario, grid.network, peak.metering)
            return repr(fixes), {"grid": grid, "diversity": diversity}

        variants = [variant]
        if self.managed is not None:
            variants += study.at_peak(scenario.with_values({"charging.strategy": self.managed}))[:1]
        plans = []
        years: Years | None = None
        for inputs in (study.inputs[each] for each in variants):
            priced = PRICES in needs(inputs.scenario)
            quicker = years if inputs.scenario.charging.strategy == "least-laxity" else None
            years = Years(study, inputs, priced, seasons, self.growth, parts_of, quicker)
            plans.append(self._plan(years, effects, inputs))

        own, managed = plans[0].figures, plans[1].figures if plans[1:] else None
        worth = None
        if managed and not own.remaining and not managed.remaining:
            worth = own.present_cost - managed.present_cost
        figures = ReinforcementFigures(
            **asdict(own),
            managed=managed,
            managed_worth=worth,
            first_year=int(self.growth.index[0]),
            last_year=int(self.growth.index[-1]),
            discount_rate=self.discount_rate,
            currency=self.catalogue.currency,
            illustrative_prices=self.illustrative,
            risk=self.question.risk,
            confidence=self.question.confidence,
            seeds=self.question.runs,
            criterion=scenario.grid.criterion,
            period=period.sentence + sentence,
        )
        named = {
            prefix + name: table
            for prefix, plan in zip(("", "managed_"), plans, strict=False)
            for name, table in plan.tables.items()
        }
        notes = (*self._replaced(), *self.notes, *self.catalogue.notes, *_fixed_lines(works))
        answer = StudyAnswer(
            "reinforcement", peak.scenario, tuple(variants), figures, named, study.referee(), notes
        )
        return answer, works, [plan.built for plan in plans]

    def _seasons(self, study: Study, peak: Inputs) -> tuple[list[Season], str]:
        """Generation strains a network in another season than load does."""
        scenario, consumers = self.scenario, peak.network.consumers
        solar = peak.scenario.grid.solar
        runs = consumers.profiles or solar.generators or solar.profile
        generates = bool(solar.share or (runs and consumers.generation.p_kw.nnz))
        alone = [Season({}, tests_load=True, tests_export=generates)]
        named = "start" in scenario.model_fields_set or scenario.base_load.start is not None
        if named or not generates:
            return alone, ""
        if (start := day_of_most_export(study, peak)) is None:
            return alone, " The files cover no other season, so solar's best days may be missed."
        seasons = [
            Season({}, tests_load=True, tests_export=False),
            Season({"start": start}, tests_load=False, tests_export=True),
        ]
        return seasons, f" For solar, a second period begins on {start:%a %d %b %Y}."

    def _replaced(self) -> list[str]:
        given = tree(self.scenario)
        keys = [KEYS[column] for column in self.growth]
        keys += ["fleet.vehicles"] * ("penetration" in self.growth)
        replaced = [key for key in keys if value_at(given, key) is not None]
        notes = [f"The growth table takes the place of {key}." for key in replaced]
        if set(self.growth) - {"penetration"}:
            notes.append("Figures in the notes above are for the growth table's largest values.")
        return notes

    def _plan(self, years: Years, effects: Effects, inputs: Inputs) -> _Planned:
        question, label = self.question, strategy_name(inputs.scenario.charging.strategy)
        runs, study = question.runs, years.study
        search = PlanSearch(years, effects, self.discount_rate, label)
        seeds = seeds_from(inputs.scenario.seed, runs)
        # Seeds that refute a plan join the search, and the next plan meets others again.
        for attempt in range(1, _CONFIRMATIONS + 1):
            search.mend(years.draws(seeds))
            fresh = seeds_from(inputs.scenario.seed + len(seeds), runs)
            failures = years.failures(search.plan, years.draws(fresh), f"{label}, confirming")
            failed = tables.failed_seeds(failures, list(search.plan))
            most = int(failed.to_numpy().max(initial=0))
            confirmation = {
                "first_seed": fresh[0],
                "attempt": attempt,
                "risk": most / runs,
                "high": float(bounds(np.array(most), runs, question.confidence)[1]),
            }
            if most <= question.risk * runs or attempt == _CONFIRMATIONS:
                break
            seeds += fresh

        nothing: dict[int, Stage] = dict.fromkeys(self.growth.index, ())
        as_it_is = years.failures(nothing, years.draws(seeds), f"{label}, nothing done")
        last, stage = max(search.plan.items(), default=(0, ()))
        if stage:  # The reinforced network has a referee too.
            trial = years.trial(last, stage, (0, seeds[0]))
            reinforced = study.inputs[trial.variant]
            study.refereed[trial] = trial.judged(reinforced)[1].worst.referee(reinforced.grid)
        names = elements.names(inputs.network)
        upgrades = tables.upgrades(search.plan, effects.fixes, names, self.discount_rate)
        remaining = asdict(search.remaining) if search.remaining else None
        if remaining:
            remaining["name"] = names.get(remaining["element"], remaining["element"])
        figures = PlanFigures(
            label,
            min(as_it_is, default=None),
            float(upgrades["present_cost"].sum()),
            float(upgrades["cost"].sum()),
            remaining,
            confirmed=most <= question.risk * runs,
            confirmation=confirmation,
        )
        limits = tables.limits(years, as_it_is, inputs, len(seeds))
        own = {
            "years": tables.years(years, as_it_is, len(seeds), failed / runs, question.confidence),
            "assets": limits,
            "upgrades": upgrades,
        }
        return _Planned(figures, own, [effects.fixes[number] for number in stage])
