"""The utility's studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from feederfleet.api.results import HeadroomResult, ReinforcementResult, ScreenResult
from feederfleet.api.runs import ScenarioLike, as_scenario
from feederfleet.api.studies import conduct
from feederfleet.common.progress import Progress
from feederfleet.errors import InputError
from feederfleet.readers.catalogue import read_catalogue
from feederfleet.readers.growth import read_growth
from feederfleet.readers.small_tables import Data
from feederfleet.studies.headroom.study import Headroom
from feederfleet.studies.labels import uncontrolled_unless_told
from feederfleet.studies.question import Question
from feederfleet.studies.reinforce.study import DEFAULT_CATALOGUE, Reinforcement
from feederfleet.studies.screen.networks import Networks, named_networks
from feederfleet.studies.screen.study import Screen
from feederfleet.studies.study import check_seeds


def headroom(
    scenario: ScenarioLike = None,
    *,
    seeds: int = 10,
    requests: Mapping[int | str, float] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> HeadroomResult:
    """Find the load that each bus alone could add to the scenario, as a `HeadroomResult`.

    Charging is uncontrolled unless the scenario names a strategy. `requests` are new loads in kW,
    by a bus's name or index; the verdict then opens with whether each can be connected.
    """
    check_seeds(seeds, 1)
    plan = Headroom(uncontrolled_unless_told(as_scenario(scenario)), seeds, requests or {})
    return conduct(HeadroomResult, plan, workers, cluster, out, progress)


def screen(
    scenario: ScenarioLike = None,
    networks: Networks = (),
    *,
    risk: float = 0.05,
    confidence: float = 0.95,
    max_penetration: float = 2.0,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> ScreenResult:
    """Rank networks by the vehicles a home that `capacity` finds, as a `ScreenResult`.

    `networks` are files, patterns such as "feeders/*.json", names or pandapower nets, as a list or
    a mapping from labels to them. Charging is uncontrolled unless the scenario names a strategy.
    """
    question = Question.checked(1, risk, confidence, max_penetration=max_penetration)
    chosen = uncontrolled_unless_told(as_scenario(scenario))
    plan = Screen(chosen, named_networks(networks), question)
    return conduct(ScreenResult, plan, workers, cluster, out, progress)


def reinforce(
    scenario: ScenarioLike = None,
    *,
    growth: Data,
    catalogue: Data | None = None,
    risk: float = 0.05,
    confidence: float = 0.95,
    discount_rate: float = 0.04,
    managed: bool = True,
    workers: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> ReinforcementResult:
    """Find when growth breaks the limits, and the cheapest works found to prevent it.

    `growth` gives vehicles, heat pumps, solar and load by year, and `catalogue` the works with
    their prices; unset, these are illustrative. Each is a path or a DataFrame, laid out as in
    [the studies' page](network-studies.md). `discount_rate` is a fraction a year. The plan is for
    uncontrolled charging. With `managed` there is a second, for the strategy that the scenario
    names or else for least-laxity. It returns a `ReinforcementResult`.
    """
    question = Question.checked(2, risk, confidence)
    if not 0 <= discount_rate < 1:
        raise InputError(f"--discount-rate {discount_rate}: give a share a year, such as 0.04.")
    chosen = uncontrolled_unless_told(as_scenario(scenario))
    strategy = (
        "least-laxity" if chosen.charging.strategy == "uncontrolled" else chosen.charging.strategy
    )
    years, notes = read_growth(growth)
    plan = Reinforcement(
        chosen.with_values({"charging.strategy": "uncontrolled"}),
        strategy if managed else None,
        years,
        read_catalogue(DEFAULT_CATALOGUE if catalogue is None else catalogue),
        catalogue is None,
        question,
        discount_rate,
        notes,
    )
    return conduct(ReinforcementResult, plan, workers, cluster, out, progress)
