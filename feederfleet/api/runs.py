"""Running one scenario."""

from collections.abc import Iterable
from pathlib import Path

from feederfleet.api.progress import progress_bars
from feederfleet.api.results import RunResult, produce
from feederfleet.common.progress import Progress
from feederfleet.scenarios.inputs import Preparer
from feederfleet.scenarios.running import RecordedRun
from feederfleet.scenarios.schema import Scenario
from feederfleet.sim.garbage import rare_collections
from feederfleet.sim.simulation import Process

ScenarioLike = Scenario | str | Path | None


def as_scenario(scenario: ScenarioLike) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else Scenario.load(scenario)


def run(
    scenario: ScenarioLike = None,
    *,
    processes: Iterable[Process] = (),
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> RunResult:
    """Simulate a scenario, and return a `RunResult`.

    `processes` are SimPy generator functions. Each is called with the running simulation, whose
    members are those of `Simulation`, and can cap the fleet or send vehicles away.
    """
    chosen = as_scenario(scenario)
    replaces = None if out is None else Path(out).expanduser()
    strategies = []
    with rare_collections(), progress_bars(progress) as show:

        def fill(folder: Path) -> None:
            preparer = Preparer(show)
            inputs, forecasting = preparer.prepare(chosen), lambda: preparer.forecasting(chosen)
            outcome = RecordedRun(inputs, folder, processes, forecasting).write(replaces, show)
            strategies.append(outcome.strategy)

        result = produce(RunResult, out, fill)
    result.strategy = strategies[0]
    return result
