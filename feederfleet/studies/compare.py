"""Strategies side by side, on the same days, trips and prices."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from feederfleet.agents.strategies.choice import BUILT_IN
from feederfleet.errors import FeederfleetError, InputError
from feederfleet.grid.networks.network import refereed
from feederfleet.scenarios.running import RecordedRun
from feederfleet.scenarios.schema import Scenario
from feederfleet.sim.result import read_summary
from feederfleet.studies import averages
from feederfleet.studies.labels import Strategies, by_strategy, distinct, folder_names
from feederfleet.studies.study import CONFIDENCE, Study, StudyAnswer, check_seeds, seeds_from
from feederfleet.studies.trials import Record, Trial

# Every run's load curves are held until they are averaged, at about 80 bytes a step.
_MOST_CURVE_STEPS = 100_000_000


@dataclass(frozen=True)
class Swap:
    """A row in which the other trip model serves, and its total cost less the aggregator's."""

    strategy: str
    model: str
    serves: str
    mean: float | None
    half_width: float | None


@dataclass(frozen=True)
class ComparisonFigures:
    """See `StoredComparison`."""

    seeds: int
    confidence: float
    vehicles: int
    folders: dict[str, str]
    baseline: str
    reference: str | None
    forecasts: list[str]
    swaps: list[Swap]


@dataclass(frozen=True)
class Comparison:
    scenario: Scenario
    rows: dict[str, Scenario]
    seeds: int
    baseline: str
    reference: str | None
    forecasts: tuple[str, ...]
    swaps: dict[str, tuple[str, str]]
    """By row, the model that is swapped in and what it serves for."""

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        strategies: Strategies | None,
        seeds: int,
        reference: bool | None,
        forecasts: bool,
    ) -> Self:
        if forecasts:
            if scenario.market.foresight == "perfect":
                raise InputError('--forecasts needs a market.foresight other than "perfect".')
            # Trips drawn from the model that forecasts them would flatter it.
            scenario = scenario.with_values({"fleet.trips": "replay"})
            strategies = ["uncontrolled", "aggregator"] if strategies is None else strategies
        if strategies is None:
            own = scenario.charging.strategy
            strategies = [*BUILT_IN, *[own] * (own not in BUILT_IN)]
        rows = by_strategy(scenario, strategies)

        def label_of(strategy: str) -> str | None:
            return next((k for k, row in rows.items() if row.charging.strategy == strategy), None)

        def add(name: str, values: Mapping[str, object]) -> str:
            label = distinct([*rows, name])[-1]
            rows[label] = scenario.with_values({"charging.strategy": "aggregator", **values})
            return label

        bidders, swaps = [], {}
        if forecasts:
            bidders.append(label_of("aggregator") or add("aggregator", {}))
            for name, swap, values in _swaps(scenario):
                swaps[add(name, values)] = swap
            bidders += swaps
        if reference is None:
            reference = bool(label_of("aggregator")) and scenario.market.foresight != "perfect"
        # Rows are ranked by schedule_cost, so the yardstick minimises that alone. Among bidders
        # it keeps their objective.
        weight = {} if forecasts else {"market.imbalance_weight": 0}
        foreseeing = {"market.foresight": "perfect", **weight}
        perfect = add("perfect-foresight", foreseeing) if reference else None
        if perfect and forecasts:
            bidders.append(perfect)

        check_seeds(seeds, len(rows))
        steps = seeds * len(rows) * scenario.days * 1440 // scenario.step_minutes
        if steps > _MOST_CURVE_STEPS:
            raise InputError(
                f"The load curves of those runs have {steps:,} steps, and the limit is "
                f"{_MOST_CURVE_STEPS:,}. Use fewer seeds, or `sweep --vary charging.strategy=...`."
            )
        baseline = label_of("uncontrolled") or next(iter(rows))
        return cls(scenario, rows, seeds, baseline, perfect, tuple(bidders), swaps)

    def write(self, study: Study, folder: Path) -> None:
        trials, folders = self.trials(study), {}
        for (label, (first, *_)), name in zip(trials.items(), folder_names(trials), strict=True):
            study.records[first] = _full_run(study, first, folder / name)
            if not study.records[first].error:
                folders[label] = name
                study.refereed[first] = max(refereed(read_summary(folder / name)).values())
        study.write(folder, self.answer(study, trials, folders))

    def trials(self, study: Study) -> dict[str, list[Trial]]:
        variants = {label: study.variant(row) for label, row in self.rows.items()}
        vehicles = study.inputs[variants[self.baseline]].vehicles
        seeds = seeds_from(self.scenario.seed, self.seeds)
        return {
            label: [Trial(variant, seed, vehicles, curves=True) for seed in seeds]
            for label, variant in variants.items()
        }

    def answer(
        self, study: Study, trials: dict[str, list[Trial]], folders: dict[str, str]
    ) -> StudyAnswer:
        """`folders` names, by strategy, where its first seed was written in full."""
        study.run([trial for own in trials.values() for trial in own], "Running the other seeds")
        records = {label: [study.records[trial] for trial in own] for label, own in trials.items()}
        error_pu, first, notes = study.referee(), trials[self.baseline][0], []
        if self.reference:
            notes.append(
                f"{self.reference} is the aggregator told every trip, load and day-ahead price in "
                "advance. It shows what better forecasts could gain; nobody can run it."
            )
        bids = any(record.figures.get("bid_kwh") for own in records.values() for record in own)
        if bids and self.scenario.fleet.trips == "predicted":
            notes.append(
                "The trips are draws from the model that also forecasts them, which flatters the "
                "bid. --forecasts judges it on replayed days."
            )
        runs = averages.run_table(
            ({"strategy": label}, record) for label, own in records.items() for record in own
        )
        figures = averages.figures(runs, "strategy")
        clock = study.inputs[first.variant].clock
        tables = {
            "runs": runs,
            "strategies": self._means(figures),
            "differences": averages.intervals(averages.paired(figures, self.baseline)),
            "curves": _curves(records, clock.times[clock.recorded]),
        }
        head = ComparisonFigures(
            self.seeds,
            CONFIDENCE,
            first.vehicles,
            folders,
            self.baseline,
            self.reference,
            list(self.forecasts),
            self._swap_costs(figures),
        )
        variants = tuple(own[0].variant for own in trials.values())
        return StudyAnswer(
            "comparison", self.scenario, variants, head, tables, error_pu, tuple(notes)
        )

    def _swap_costs(self, figures: pd.DataFrame) -> list[Swap]:
        if not self.swaps:
            return []
        gaps = averages.intervals(averages.paired(figures[["total_cost"]], self.forecasts[0]))
        gaps = gaps.set_index("strategy").reindex(list(self.swaps))
        costs = pd.concat([gaps["mean"], gaps["high"] - gaps["mean"]], axis=1)
        costs = costs.astype(object).where(costs.notna(), None)
        return [Swap(row, *swap, *costs.loc[row]) for row, swap in self.swaps.items()]

    def _means(self, figures: pd.DataFrame) -> pd.DataFrame:
        grouped = figures.groupby(level=0)
        means = grouped.mean().reindex(list(self.rows))
        means.insert(0, "runs", grouped.size().reindex(means.index, fill_value=0))
        saving = means.at[self.baseline, "schedule_cost"] - means["schedule_cost"]
        best = saving[self.reference] if self.reference else np.nan
        saving = saving.where((means["failed"] == 0) | (means.index == self.baseline))
        means["saving_share"] = saving / best if best > 0 else np.nan
        return means.reset_index()


def _swaps(scenario: Scenario) -> list[tuple[str, tuple[str, str], dict[str, str]]]:
    """The other trip model for the bid alone, for departures alone, and for both."""
    bid = scenario.market.trip_forecast
    departures = scenario.charging.departure_forecast or bid
    other = "monte-carlo" if bid == "lstm" else "lstm"

    def models(bid: str, departures: str) -> dict[str, str]:
        return {"market.trip_forecast": bid, "charging.departure_forecast": departures}

    if scenario.charging.departures == "declared":
        return [(f"aggregator-{other}", (other, "the bid"), {"market.trip_forecast": other})]
    if departures != bid:
        raise InputError("--forecasts sets charging.departure_forecast itself. Remove one of them.")
    return [
        (f"aggregator-{other}", (other, "both"), models(other, other)),
        (f"{other}-bid", (other, "the bid"), models(other, bid)),
        (f"{other}-departures", (other, "departures"), models(bid, other)),
    ]


def _full_run(study: Study, trial: Trial, folder: Path) -> Record:
    folder.mkdir()
    inputs = study.inputs[trial.variant]
    try:
        outcome = RecordedRun(inputs, folder).write(study.replaces, study.progress)
    except (FeederfleetError, OSError):
        raise
    except Exception as error:
        shutil.rmtree(folder)
        return Record.broken(trial, error)
    return Record.of(outcome, trial.curves)


def _curves(records: dict[str, list[Record]], times: pd.DatetimeIndex) -> pd.DataFrame:
    tables = []
    for label, own in records.items():
        if not (curves := [record.curves for record in own if record.curves]):
            continue
        ev_kw = pd.DataFrame(np.array([curve["ev_kw"] for curve in curves]))
        mean_kw, half_kw = ev_kw.mean(), averages.half_width(ev_kw.std().to_numpy(), len(ev_kw))
        columns = {
            "strategy": label,
            "time": times,
            "base_kw": np.mean([curve["base_kw"] for curve in curves], axis=0),
            "ev_kw": mean_kw,
            "ev_low_kw": mean_kw - half_kw,
            "ev_high_kw": mean_kw + half_kw,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
