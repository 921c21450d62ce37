"""One run of a scenario, refereed and written to a folder."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.forecasting.trips.drivers import Drivers
from feederfleet.grid.networks.network import Network, premises, referee_figures
from feederfleet.scenarios.draws import Draws, draw
from feederfleet.scenarios.inputs import Inputs
from feederfleet.scenarios.resolved import write_scenario
from feederfleet.scenarios.size import check_disk
from feederfleet.scenarios.unread import unread_notes
from feederfleet.sim.outcome import Outcome
from feederfleet.sim.recorder import Recorder
from feederfleet.sim.result import write_summary
from feederfleet.sim.simulation import Process, Simulation
from feederfleet.sim.tables import TableWriter


class RecordedRun(Simulation):
    """A simulation that fills an empty folder with all of a run's result but its report."""

    def __init__(
        self,
        inputs: Inputs,
        folder: Path,
        processes: Iterable[Process] = (),
        forecasting: Callable[[], Drivers] | None = None,
    ) -> None:
        scenario = inputs.scenario
        check_disk(scenario, inputs.network, folder)
        self._draws, self._folder = draw(inputs, scenario.seed, inputs.vehicles), folder
        world = self._draws.world(forecasting=forecasting)
        self._writer = TableWriter(folder, scenario.output.format)
        self._tables = Recorder(world, scenario.output, self._writer)
        super().__init__(world, processes, self._tables.add, scenario.output.trace)

    def write(self, replaces: Path | None = None, progress: Progress | None = None) -> Outcome:
        """Play what is left, and write the rest. `replaces` is the folder whose place this one
        will take, from which input files must be rescued."""
        inputs, scenario = self._draws.inputs, self._draws.inputs.scenario
        with self._writer as writer:
            self.play(progress)
            outcome = self.outcome()
            error_pu = outcome.monitor.worst.referee(inputs.grid)
            self._tables.finish()
            writer.add("traces", self._traces.table(outcome.opening.batteries))
            if "sessions" in scenario.output.tables:
                for piece in outcome.session_table.pieces():
                    writer.add("sessions", piece)
            writer.add("market", outcome.market_table())
            writer.add("groups", outcome.groups())
            if inputs.stations:
                writer.add("stations", pd.DataFrame(outcome.stations.rows))
                writer.add("station_steps", outcome.stations.steps_table())
            writer.add("violations", outcome.monitor.tracker.violations())
        summary = {
            **outcome.summary,
            **referee_figures(inputs.network, error_pu),
            **context(inputs),
        }
        closest = self._tables.closest
        summary["closest_branch"] = closest.branch and asdict(closest.branch)
        summary["lowest_bus"] = closest.bus and asdict(closest.bus)
        summary["notes"] += _fleet_notes(self._draws, outcome) + unread_notes([inputs])
        write_summary(self._folder, "run", summary)
        write_scenario(scenario, self._folder, replaces)
        inputs.network.save(self._folder)
        return outcome


def context(inputs: Inputs) -> dict[str, Any]:
    """What a summary says of its scenario, so that a result can be read on its own."""
    scenario, network = inputs.scenario, inputs.scenario.grid.network
    return {
        "description": scenario.description,
        "network": Path(network).name if isinstance(network, str | Path) else "given from Python",
        "homes": int(inputs.network.homes.sum()),
        **premises([inputs.network]),
        "station_names": [station.name for station in scenario.stations],
        "start": scenario.start.isoformat(),
        "days": scenario.days,
        "step_minutes": scenario.step_minutes,
        "timezone": scenario.timezone,
        "voltage_band": scenario.grid.voltage_band,
        "loading_limits_percent": loading_limits_percent([inputs.network]),
        "min_soc": scenario.fleet.min_soc,
        "currency": inputs.currency,
        "synthetic": list(inputs.synthetic),
        "notes": list(inputs.notes),
    }


def loading_limits_percent(networks: Iterable[Network]) -> list[float]:
    """The tightest and the loosest limit of any rated branch; one number if they are the same."""
    limits = {float(limit) for each in networks for limit in each.limit_percent[each.rated]}
    return sorted({min(limits, default=100.0), max(limits, default=100.0)})


def _fleet_notes(draws: Draws, outcome: Outcome) -> list[str]:
    scenario, summary = draws.inputs.scenario, outcome.summary
    notes = list(draws.notes)
    if vehicles := summary["vehicles"]:
        weekly_kwh = summary["ev_energy_kwh"]
        if draws.inputs.stations:  # whose visitors are not of the fleet
            weekly_kwh = outcome.groups().query("vehicles > 0")["ev_energy_kwh"].sum()
        weekly_kwh *= 7 / vehicles / scenario.days
        notes.append(f"A vehicle takes {weekly_kwh:.1f} kWh a week from the grid.")
    if (
        summary["bid_kwh"]
        and scenario.fleet.trips == "predicted"
        and not draws.inputs.forecasters.trips
    ):
        notes.append(
            "The trips are draws from the model that also forecasts them, which flatters the bid. "
            'Judge a forecast\'s worth with fleet.trips = "replay".'
        )
    return notes
