"""A simulation that users step themselves."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from feederfleet.agents.strategies.view import View
from feederfleet.api.progress import progress_bars
from feederfleet.api.results import RunResult, produce
from feederfleet.api.runs import ScenarioLike, as_scenario
from feederfleet.common.progress import Progress
from feederfleet.errors import InputError
from feederfleet.scenarios.inputs import Preparer
from feederfleet.scenarios.resolved import write_scenario
from feederfleet.scenarios.running import RecordedRun
from feederfleet.sim.result import SUMMARY
from feederfleet.sim.simulation import Process


class ByHand:
    """Stands in where the scenario names no strategy: it places no bid, and is curtailed."""

    name, needs = "by hand", ()

    def decide(self, view: View) -> NoReturn:
        raise InputError("The scenario names no strategy to ask; set charging.strategy.")


class Simulation(RecordedRun):
    """A run that you step yourself, from the first step of the warm-up.

    >>> sim = Simulation(scenario, processes=[my_process])
    >>> while not sim.done:
    ...     view = sim.observe()
    ...     step = sim.apply(view.charger_kw)
    >>> result = sim.result()

    A strategy that the scenario names gives the run its name, its bids and its curtailment, and
    is `sim.strategy`. With none named there are no bids, and powers are curtailed.
    `processes` are as in `run`, and `done` is True once the last step has been applied.
    """

    def __init__(
        self,
        scenario: ScenarioLike = None,
        *,
        processes: Iterable[Process] = (),
        progress: bool | Progress = True,
    ) -> None:
        chosen = as_scenario(scenario)
        if "strategy" not in chosen.charging.model_fields_set:
            chosen = chosen.with_values({"charging.strategy": ByHand()})
        self._scratch = Path(tempfile.mkdtemp(prefix="feederfleet-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        with progress_bars(progress) as show:
            inputs = Preparer(show).prepare(chosen)
        super().__init__(inputs, self._scratch, processes, lambda: Preparer().forecasting(chosen))

    def result(self, out: str | Path | None = None) -> RunResult:
        """The result, as `run` gives it. With `out` it is written there, with its report."""
        strategy, scenario = self.outcome().strategy, self._draws.inputs.scenario
        if not (self._scratch / SUMMARY).exists():
            self.write()

        def fill(folder: Path) -> None:
            shutil.copytree(self._scratch, folder, dirs_exist_ok=True)
            write_scenario(scenario, folder, None if out is None else Path(out).expanduser())

        result = produce(RunResult, out, fill)
        result.strategy = strategy
        return result
