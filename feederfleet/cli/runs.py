"""The commands `run`, `init` and `report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import feederfleet
from feederfleet.cli.options import Format, Out, ScenarioArgument, Set, scenario_from
from feederfleet.cli.terminal import say, show
from feederfleet.errors import InputError


def run(
    scenario: ScenarioArgument = None,
    changes: Set = None,
    out: Out = Path("results/run"),
    format: Format = None,
) -> None:
    """Simulate a scenario, and say whether the limits held and what charging cost."""
    chosen = scenario_from(scenario, changes, format)
    show(feederfleet.run(chosen, out=out), out)


def init(
    file: Annotated[
        Path, Argument(metavar="FILE", help="The file to write; it must not exist yet.")
    ] = Path("scenario.toml"),
) -> None:
    """Write a commented scenario to edit."""
    from feederfleet.scenarios.reference import template

    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(template())
    except FileExistsError:
        raise InputError(
            f"{file} exists already and was left as it is; name another file."
        ) from None
    except OSError as error:
        raise InputError(f"{file} can't be written: {error.strerror}.") from None
    say([f"Wrote {file}. Edit it, then: feederfleet run {file}"])


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result's folder.")],
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save each figure as a file in this folder.")
    ] = None,
    format: Annotated[
        str | None, Option(metavar="svg|pdf", help="File format of the figures. Unset: svg.")
    ] = None,
) -> None:
    """Draw a stored result's report again."""
    if format and figures is None:
        raise InputError("--format is that of the saved figures; name their folder with --figures.")
    result = feederfleet.load_result(folder)
    say([f"Wrote {result.report()}."])
    if figures is not None:
        say(f"Wrote {path}." for path in result.save_figures(figures, format or "svg"))
