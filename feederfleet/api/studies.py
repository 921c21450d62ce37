"""Studies of many runs."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from feederfleet.api.progress import progress_bars
from feederfleet.api.results import (
    CapacityResult,
    ComparisonResult,
    R,
    SweepResult,
    produce,
)
from feederfleet.api.runs import ScenarioLike, as_scenario
from feederfleet.common.progress import Progress
from feederfleet.studies.capacity import Capacity, default_strategies
from feederfleet.studies.compare import Comparison
from feederfleet.studies.executor import Executor
from feederfleet.studies.labels import Strategies, by_strategy
from feederfleet.studies.question import Question
from feederfleet.studies.study import Plan, Study
from feederfleet.studies.sweep import Sweep


def compare(
    scenario: ScenarioLike = None,
    *,
    strategies: Strategies | None = None,
    seeds: int = 1,
    reference: bool | None = None,
    forecasts: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> ComparisonResult:
    """Run strategies on the same days, and return a `ComparisonResult`.

    By default they are all the built-in ones, and the scenario's own if it is another. `reference`
    adds the aggregator with perfect foresight; unset, it does so if the aggregator is among them.

    `forecasts` shows what the trip forecast is worth. It replays the trip log, and also runs the
    aggregator with the other trip model for its bid, for its departures and for both. The
    strategies are then by default uncontrolled and the aggregator.
    """
    plan = Comparison.of(as_scenario(scenario), strategies, seeds, reference, forecasts)
    return conduct(ComparisonResult, plan, workers, cluster, out, progress)


def capacity(
    scenario: ScenarioLike = None,
    *,
    strategies: Strategies | None = None,
    risk: float = 0.05,
    confidence: float = 0.95,
    runs: int | None = None,
    max_penetration: float = 2.0,
    uprate: int = 3,
    uprate_factor: float = 1.5,
    replay: bool = True,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> CapacityResult:
    """Find the largest fleet that fails with a chance of at most `risk`, as a `CapacityResult`.

    `runs` is the number of seeds for each fleet size; unset, the fewest that can show the risk.
    Strategies are by default uncontrolled and least-laxity, led by the scenario's own unless that
    is the aggregator. Up to `uprate` of the limiting lines and transformers are each tried
    `uprate_factor` times as large, under the first strategy. With `replay`, a trip log that covers
    the season is also replayed, and the lower of the two answers is given first.
    """
    chosen = as_scenario(scenario)
    rows = by_strategy(chosen, default_strategies(chosen) if strategies is None else strategies)
    question = Question.checked(
        len(rows), risk, confidence, runs, max_penetration, uprate, uprate_factor
    )
    return conduct(
        CapacityResult, Capacity(chosen, rows, question, replay), workers, cluster, out, progress
    )


def sweep(
    scenario: ScenarioLike = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    seeds: int = 1,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> SweepResult:
    """Run every combination of some settings on the same seeds, and return a `SweepResult`.

    `vary` holds the values of each setting, by its dotted key.

    >>> sweep(None, {"fleet.penetration": [0.2, 0.6], "fleet.charger_kw": [11, 22]}, seeds=10)
    """
    plan = Sweep.of(as_scenario(scenario), vary or {}, seeds)
    return conduct(SweepResult, plan, workers, cluster, out, progress)


def conduct(
    kind: type[R],
    plan: Plan,
    workers: int | None,
    cluster: Any,
    out: str | Path | None,
    progress: bool | Progress,
) -> R:
    replaces = None if out is None else Path(out).expanduser()
    with closing(Executor(workers, cluster)) as executor, progress_bars(progress) as show:
        study = Study(executor, replaces, show)
        result = produce(kind, out, lambda folder: plan.write(study, folder))
    study.journal.clear()
    return result
