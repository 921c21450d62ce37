"""The tables of a reinforcement study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from feederfleet.grid.limits.gauges import describe
from feederfleet.grid.networks.works import Fix, Line, SinglePhaseLoad
from feederfleet.scenarios.inputs import Inputs
from feederfleet.studies import elements
from feederfleet.studies.reinforce.years import Failures, Stage, Years
from feederfleet.studies.search import bounds

_UPGRADES = {
    "year": int,
    "element": "string",
    "name": "string",
    "kind": "string",
    "action": "string",
    "length_km": float,
    "cost": float,
    "present_cost": float,
}
_LIMITS = {
    "element": "string",
    "name": "string",
    "kind": "string",
    "first_failing_year": int,
    "risk": float,
    "last_risk": float,
}


def failed_seeds(failures: Failures, years: Sequence[int]) -> pd.Series:
    """How many fail in each year, in either season."""
    counts = [len({seed for _, seed in failures.get(year, ())}) for year in years]
    return pd.Series(counts, years, int)


def years(
    own: Years, as_it_is: Failures, runs: int, planned_risk: pd.Series, confidence: float
) -> pd.DataFrame:
    failed = failed_seeds(as_it_is, list(own.growth.index))
    low, high = bounds(failed.to_numpy(), runs, confidence)
    table = own.growth.assign(vehicles=own.vehicles, risk=failed / runs, low=low, high=high)
    return table.assign(planned_risk=planned_risk).reset_index()


def limits(own: Years, as_it_is: Failures, inputs: Inputs, runs: int) -> pd.DataFrame:
    seeds: dict[tuple, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for year, trials in as_it_is.items():
        for (_, seed), trial in trials.items():
            record = own.study.records[trial]
            broken = [describe(inputs.network, gauge) for gauge, _ in record.findings]
            if record.failure and (record.failure["kind"] == "shortfall" or not broken):
                broken.append((str(record.failure["element"]), str(record.failure["kind"])))
            for limit in broken:
                seeds[limit][year].add(seed)
    names, last = elements.names(inputs.network), own.growth.index[-1]
    rows = [
        (
            element,
            names.get(element, element),
            kind,
            first,
            len(by[first]) / runs,
            len(by[last]) / runs,
        )
        for (element, kind), by in seeds.items()
        for first in [min(by)]
    ]
    table = pd.DataFrame(rows, columns=list(_LIMITS)).astype(_LIMITS)
    order = ["first_failing_year", "risk", "last_risk"]
    return table.sort_values(order, ascending=[True, False, False])


def upgrades(
    plan: Mapping[int, Stage], fixes: Sequence[Fix], names: Mapping[str, str], rate: float
) -> pd.DataFrame:
    rows = []
    for year, stage in plan.items():
        for fix in (fixes[number] for number in stage if number not in plan.get(year - 1, ())):
            target = fix.target
            name = target.name if isinstance(target, SinglePhaseLoad) else names[fix.element]
            length_km = target.length_km if isinstance(target, Line) else None
            present = fix.cost / (1 + rate) ** (year - min(plan))
            rows.append(
                (year, fix.element, name, fix.kind, fix.action, length_km, fix.cost, present)
            )
    table = pd.DataFrame(rows, columns=list(_UPGRADES)).astype(_UPGRADES)
    return table.sort_values(["year", "cost"], ascending=[True, False])
