"""From a run that fails to linear conditions on the fixes, which any plan that mends it meets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from feederfleet.grid.demand import Demand
from feederfleet.grid.flow.solution import Flow, Sites
from feederfleet.grid.limits.gauges import LimitGauges, describe
from feederfleet.scenarios.inputs import Inputs
from feederfleet.sim.monitor import Solved
from feederfleet.studies.reinforce.effects import Effects, Moment
from feederfleet.studies.reinforce.strain import UNSOLVED, Strain
from feederfleet.studies.reinforce.years import Stage
from feederfleet.studies.trials import Record

_MOST_BUSES = 6
_LEAST_EXCESS = 1e-5
# Where a failure has no size, as when drivers are left short, its limit must gain this share.
_RELIEF = 0.05
_AT_LIMIT = 0.97


@dataclass(frozen=True)
class Cut:
    """In `year`, the `gains` of the fixes that are in place must come to `need`."""

    year: int
    element: str
    kind: str
    gains: np.ndarray
    need: float


@dataclass(frozen=True)
class Caution:
    optimism: float
    """The share by which estimates are raised, so that no plan that holds is ruled out."""
    margin: float
    """The share of a limit that is asked for beyond the excess."""


def cuts_of(
    effects: Effects,
    inputs: Inputs,
    trial: Strain,
    record: Record,
    year: int,
    stage: Stage,
    caution: Caution,
) -> Iterator[Cut]:
    """Plays the run again. A failure that the grid has no part in gives a cut that none meets."""
    broken = [gauge for gauge, _ in sorted(record.findings, key=lambda each: -each[1])]
    wanted = _distinct(effects, [gauge for gauge in broken if gauge != UNSOLVED])
    worst: dict[int, tuple[float, Moment]] = {}

    def watch(solved: Solved) -> None:
        span, site_kw, flow, _ = solved
        sites, demand = span.world.fleet.sites, span.demand
        if not wanted and not flow.solved.all():
            demand, site_kw, flow = _eased(
                inputs, demand[~flow.solved], sites, site_kw[~flow.solved]
            )
        gauges = LimitGauges.of(inputs.grid, inputs.scenario.grid, flow)
        values = np.where(flow.solved[:, None], gauges.read(flow), -1)
        used = values / gauges.limit.clip(_LEAST_EXCESS)
        for gauge in wanted or [_tightest(used)]:
            step = int(values[:, gauge].argmax())
            excess = values[step, gauge] - gauges.limit[gauge]
            if not wanted:
                near = broken or used[step, gauge] > _AT_LIMIT
                excess = _RELIEF * gauges.limit[gauge] if near else -np.inf
            excess += caution.margin * gauges.limit[gauge]
            if excess > worst.get(gauge, (-np.inf,))[0]:
                worst[gauge] = excess, Moment(gauges, demand[[step]], sites, site_kw[[step]])

    trial.judged(inputs, watch)
    for gauge, (excess, moment) in worst.items():
        exact, estimated = effects.gains(moment, gauge, stage)
        gains = (exact + estimated + caution.optimism * np.abs(estimated)) / max(
            excess, _LEAST_EXCESS
        )
        yield Cut(year, *describe(inputs.network, gauge), *effects.from_nothing(gains, 1.0))
    if not worst:
        failure = record.failure or {"element": "network", "kind": "no solution"}
        yield Cut(
            year, str(failure["element"]), str(failure["kind"]), np.zeros(len(effects.fixes)), 1
        )


def _distinct(effects: Effects, gauges: Sequence[int]) -> list[int]:
    """Every branch, and of the buses the worst few that aren't on the way to a worse one."""
    branches, buses = effects.share.shape
    kept: list[int] = []
    paths: list[tuple[int, np.ndarray]] = []
    for gauge in gauges:
        if gauge >= branches:
            kind, bus = divmod(gauge - branches, buses)
            own = [path for other, path in paths if other == kind]
            path = np.abs(effects.share[:, bus]) > 0.5
            if len(own) == _MOST_BUSES or any((other >= path).all() for other in own):
                continue
            paths.append((kind, path))
        kept.append(gauge)
    return kept


def _tightest(used: np.ndarray) -> int:
    """The gauge that is at its limit at the most steps, or else nearest to it."""
    highest = used.max(axis=0)
    return int(
        np.lexsort(
            (highest, ((used > _AT_LIMIT) & (used >= used.max(axis=1, keepdims=True))).sum(axis=0))
        )[-1]
    )


def _eased(
    inputs: Inputs, demand: Demand, sites: Sites, site_kw: np.ndarray
) -> tuple[Demand, np.ndarray, Flow]:
    """Steps without a solution, with their power lowered until one of them has one."""
    for _ in range(40):
        demand, site_kw = Demand(0.8 * demand.phase_kw, 0.8 * demand.phase_kvar), 0.8 * site_kw
        if (flow := inputs.grid.solve(demand, sites, site_kw)).solved.any():
            break
    return demand, site_kw, flow
