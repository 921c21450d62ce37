"""Results as users hold them: stored tables, with their figures and report."""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from feederfleet.errors import InputError
from feederfleet.scenarios.forecasts import StoredForecast
from feederfleet.sim.folder import replacing
from feederfleet.sim.result import SUMMARY, StoredResult, StoredRun, read_summary
from feederfleet.studies.headroom.result import StoredHeadroom
from feederfleet.studies.reinforce.result import StoredReinforcement
from feederfleet.studies.results import StoredCapacity, StoredComparison, StoredSweep
from feederfleet.studies.screen.result import StoredScreen

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Result(StoredResult):
    """What every result has. Its tables are DataFrames, and printing it gives the verdict."""

    summary: dict[str, Any]
    """The headline figures, as in summary.json; see [results](results.md)."""
    folder: Path
    """Where the result's files are."""

    def report(self) -> Path:
        """Draw report.html in the result's folder, and return its path."""
        from feederfleet.report.page import write_report

        write_report(self)
        return self.path("report.html")

    def figures(self) -> "dict[str, Figure]":
        """The report's figures by name, as Plotly figures to show or change."""
        from plotly.graph_objects import Figure

        from feederfleet.report.page import compose

        figures = compose(self).figures
        return {name: Figure(one).update_layout(template="none") for name, one in figures.items()}

    def save_figures(self, folder: str | Path, format: str = "svg") -> list[Path]:
        """Write each of the report's figures as "svg" or "pdf", and return their paths.

        This needs the extra `feederfleet[figures]`, and Chrome or Chromium.
        """
        from feederfleet.report.export import save_charts
        from feederfleet.report.page import compose

        return save_charts(compose(self).charts, Path(folder).expanduser(), format)

    def save(self, folder: str | Path) -> None:
        """Copy the whole result, with its report, to a folder."""
        produce(type(self), folder, lambda to: shutil.copytree(self.path(), to, dirs_exist_ok=True))

    def _repr_html_(self) -> str:
        from feederfleet.report.page import overview

        return overview(self)


class RunResult(StoredRun, Result):
    """One run. Large tables are read when they are first used."""

    strategy: Any = None
    """The strategy object that ran, with what it logged or learnt. None in a loaded result."""


class ForecastResult(StoredForecast, Result):
    """A model's scores beside its baselines, on days that it never saw."""


class ComparisonResult(StoredComparison, Result):
    """Strategies on the same days."""

    def report(self) -> Path:
        """Draw report.html, and that of each strategy's run, which links back to it."""
        for summary in self.path().glob(f"*/{SUMMARY}"):
            if not summary.parent.is_symlink():
                RunResult(summary.parent).report()
        return super().report()


class CapacityResult(StoredCapacity, Result):
    """How many vehicles the network can take, and what fails first."""


class SweepResult(StoredSweep, Result):
    """The response to settings, over several seeds."""


class HeadroomResult(StoredHeadroom, Result):
    """The load that each bus could add, and the strain on each line and transformer."""


class ScreenResult(StoredScreen, Result):
    """Networks, ranked by the vehicles that they take."""


class ReinforcementResult(StoredReinforcement, Result):
    """When the network breaks, and the cheapest works found."""


KINDS: dict[str, type[Result]] = {
    "run": RunResult,
    "forecast": ForecastResult,
    "comparison": ComparisonResult,
    "capacity": CapacityResult,
    "sweep": SweepResult,
    "headroom": HeadroomResult,
    "screen": ScreenResult,
    "reinforcement": ReinforcementResult,
}
R = TypeVar("R", bound=Result)


def load_result(folder: str | Path) -> Result:
    """Open the `folder` that a run, a study or a forecast wrote, as a result of its kind."""
    folder = Path(folder).expanduser()
    kind = read_summary(folder).get("kind")
    if kind not in KINDS:
        raise InputError(f"{folder} holds a result of unknown kind {kind!r}.")
    return KINDS[kind](folder).hold_small_tables()


def produce(kind: type[R], out: str | Path | None, fill: Callable[[Path], object]) -> R:
    """Have `fill` write a result, whole or not at all.

    Without `out` it goes to a temporary folder that lasts as long as the result, with no report.
    """
    if out is not None:
        with replacing(Path(out).expanduser()) as draft:
            fill(draft)
            try:
                kind(draft).report()
            except Exception as error:  # Whatever the fault, the runs are worth more than a page.
                logging.getLogger(__name__).warning(
                    "The result is kept in %s, but its report could not be drawn (%r). "
                    "`feederfleet report` tries again.",
                    out,
                    error.__cause__ or error,
                )
        return kind(Path(out).expanduser()).hold_small_tables()
    scratch = tempfile.TemporaryDirectory(prefix="feederfleet-")
    try:
        with replacing(Path(scratch.name, "result")) as draft:
            fill(draft)
        result = kind(Path(scratch.name, "result")).hold_small_tables()
    except BaseException:
        scratch.cleanup()
        raise
    weakref.finalize(result, scratch.cleanup)
    return result
