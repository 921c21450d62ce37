"""One run of one year, and the limits that it breaks."""

from dataclasses import dataclass, replace

import numpy as np

from feederfleet.grid.limits.gauges import LimitGauges
from feederfleet.grid.limits.standards import ROUNDING
from feederfleet.scenarios.inputs import Inputs
from feederfleet.sim.monitor import Solved
from feederfleet.studies.replay import Check
from feederfleet.studies.trials import Record

UNSOLVED = -1


@dataclass(frozen=True, slots=True)
class Strain(Check):
    """Its findings are each broken gauge with its largest excess.

    Growth needs works whether vehicles have a part in it or not, so every broken limit counts.
    """

    def perform(self, inputs: Inputs) -> Record:
        if self.is_within_limits(inputs):
            return Record({}, findings=[])
        excesses, solved = [], []

        def watch(each: Solved) -> None:
            flow = each.flow
            gauges = LimitGauges.of(inputs.grid, inputs.scenario.grid, flow)
            excesses.append(gauges.read(flow)[flow.solved].max(axis=0, initial=-1) - gauges.limit)
            solved.append(flow.solved.all())

        record, monitor = self.judged(inputs, watch)
        excess = np.max(excesses, axis=0)
        if inputs.scenario.grid.criterion == "en50160":  # It excuses a part of the week.
            passed = monitor.tracker.figures().standards["en50160"].passed
            if passed and (record.failure or {}).get("kind") in (None, "overload", "shortfall"):
                excess = excess[: len(inputs.network.branches)]
        broken = [[int(gauge), float(excess[gauge])] for gauge in np.flatnonzero(excess > ROUNDING)]
        return replace(record, findings=broken + [[UNSOLVED, 1.0]] * (not all(solved)))


def fails(record: Record) -> bool:
    return bool(record.failure or record.findings)
