"""One run of a study: what is asked for, and the little of it that is kept."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feederfleet.agents.strategies.rules import OffPeak, Uncontrolled
from feederfleet.errors import InputError
from feederfleet.grid.limits.violations import bus_limits
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Inputs
from feederfleet.sim.monitor import Monitor, Watch
from feederfleet.sim.outcome import Outcome
from feederfleet.sim.simulation import Simulation
from feederfleet.studies.elements import DRIVERS, STATION

# A strategy that watches the grid, and takes it this near a limit, is held back by that limit.
_NEAR_LIMIT = 0.9


@dataclass(frozen=True, slots=True)
class Trial:
    """A study that wants more of a run, or less, derives its own kind."""

    variant: str
    """The key of its inputs."""
    seed: int
    vehicles: int
    curves: bool = False

    def perform(self, inputs: Inputs) -> "Record":
        return Record.of(play(inputs, self), self.curves)


@dataclass(frozen=True, slots=True)
class Record:
    """Plain values only, so that it is stored and read back exactly."""

    figures: dict[str, Any]
    strain: float = 0.0
    failure: dict[str, str | None] | None = None
    """The element, kind and time of the first limit broken, or of the first driver left short."""
    base_failed: bool = False
    curves: dict[str, list[float]] | None = None
    error: str = ""
    findings: Any = None
    """What a derived kind of trial adds."""

    @classmethod
    def of(cls, outcome: Outcome, curves: bool) -> Self:
        summary, monitor = outcome.summary, outcome.monitor
        figures = {name: value for name, value in summary.items() if not isinstance(value, dict)}
        del figures["strategy"]  # A study has its own labels.
        loads = {"base_kw": monitor.base_kw, "ev_kw": outcome.ev_kw}
        kept = {name: load.tolist() for name, load in loads.items()} if curves else None
        return cls(figures, monitor.worst.strain, _failure(outcome), _base_failed(monitor), kept)

    @classmethod
    def of_grid(cls, monitor: Monitor) -> Self:
        """The verdict alone, of a run that can't fail its drivers."""
        failure = _violation(monitor)
        figures = {"grid_failed": failure is not None}
        return cls(figures, monitor.worst.strain, failure, _base_failed(monitor))

    @property
    def grid_failed(self) -> bool:
        return self.figures.get("grid_failed", True)

    @classmethod
    def broken(cls, trial: Trial, error: BaseException) -> Self:
        return cls(
            {"seed": trial.seed, "vehicles": trial.vehicles, "failed": True},
            failure={"element": None, "kind": "error", "time": None},
            error=f"{type(error).__name__}: {' '.join(str(error).split())[:300]}",
        )


def play(inputs: Inputs, trial: Trial, watch: Watch | None = None) -> Outcome:
    world = draw(inputs, trial.seed, trial.vehicles).world()
    simulation = Simulation(world, watch=watch)
    simulation.play()
    return simulation.outcome()


def perform(inputs: Inputs, trial: Trial) -> Record:
    """Bad input stops the study. Any other fault ends this run alone."""
    try:
        return trial.perform(inputs)
    except InputError:
        raise
    except Exception as error:
        return Record.broken(trial, error)


def _base_failed(monitor: Monitor) -> bool:
    figures = monitor.tracker.figures()
    passed = figures.standards[figures.criterion].base_passed
    return not passed or (figures.base_max_loading_percent or 0) > 100


def _violation(monitor: Monitor) -> dict[str, str | None] | None:
    first = monitor.tracker.first_failure()
    if first is None:
        return None
    return {"element": first.element, "kind": first.kind, "time": first.time.isoformat()}


def _failure(outcome: Outcome) -> dict[str, str | None] | None:
    if not outcome.failed:
        return None
    if violation := _violation(outcome.monitor):
        return violation
    if unserved := outcome.stations.first_failure():
        return {
            "element": STATION + unserved[0],
            "kind": "shortfall",
            "time": unserved[1].isoformat(),
        }
    sessions = outcome.sessions()
    missed = (sessions["shortfall_kwh"] > 0) & (sessions["shortfall_short_stay_kwh"] == 0)
    watches_grid = not isinstance(outcome.strategy, OffPeak | Uncontrolled)
    held_back = watches_grid and outcome.monitor.worst.strain > _NEAR_LIMIT
    by_grid = held_back or outcome.drivers.shortfall_full_grid_kwh > 0
    return {
        "element": _most_strained(outcome) if by_grid else DRIVERS,
        "kind": "shortfall",
        "time": sessions.loc[missed, "plug_out"].min().isoformat(),
    }


def _most_strained(outcome: Outcome) -> str:
    """The element that comes nearest its limit, and so holds managed charging back."""
    world, worst = outcome.world, outcome.monitor.worst
    flow = world.grid.solve(worst.base, worst.sites, worst.site_kw)
    low_pu = bus_limits(world.grid, world.grid_settings).low_pu
    sag = (1 - flow.lowest_vm_pu) / np.maximum(1 - low_pu, 1e-3)
    strain = np.hstack([flow.loading_percent / world.network.limit_percent, sag]).max(axis=0)
    labels = [*world.network.branch_labels, *(f"bus {bus}" for bus in world.network.buses)]
    return labels[strain.argmax()]
