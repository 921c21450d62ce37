"""One seed of a headroom study."""

from dataclasses import dataclass, replace

import numpy as np

from feederfleet.grid.limits.gauges import describe
from feederfleet.grid.limits.spare import Loaded
from feederfleet.grid.limits.standards import ROUNDING
from feederfleet.scenarios.inputs import Inputs
from feederfleet.sim.monitor import Solved
from feederfleet.studies.trials import Record, Trial, play


@dataclass(frozen=True, slots=True)
class Survey(Trial):
    """Its findings are each span's spare power by bus, and the whole run's strain by branch."""

    def perform(self, inputs: Inputs) -> Record:
        network, spans = inputs.network, []
        loading_percent, overloaded = np.zeros((2, len(network.branches)))

        def watch(solved: Solved) -> None:
            span, site_kw, flow, _ = solved
            world = span.world
            loaded = Loaded(
                world.grid, world.grid_settings, span.demand, world.fleet.sites, site_kw, flow
            )
            spare = loaded.spare()
            spans.append(
                {
                    "ranks": spare.ranks.tolist(),
                    "kw": spare.kw.tolist(),
                    "limits": [describe(network, gauge) for gauge in spare.limit.tolist()],
                    "steps": (span.steps.start + spare.step).tolist(),
                }
            )
            np.maximum(loading_percent, flow.loading_percent.max(axis=0), out=loading_percent)
            overloaded[:] += (flow.loading_percent > network.limit_percent + ROUNDING).sum(axis=0)

        outcome = play(inputs, self, watch)
        findings = {
            "spans": spans,
            "loading_percent": loading_percent.tolist(),
            "overload_h": (overloaded * inputs.clock.step_h).tolist(),
            "loss_of_life_h": outcome.monitor.tracker.loss_of_life_h.tolist(),
        }
        return replace(Record.of(outcome, curves=False), findings=findings)
