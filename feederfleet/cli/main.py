"""The `feederfleet` command."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

import feederfleet
from feederfleet.cli import data, network_studies, runs, studies
from feederfleet.cli.terminal import say
from feederfleet.errors import FeederfleetError, InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
STUDIES = (studies.compare, studies.capacity, studies.sweep)
NETWORK_STUDIES = (network_studies.headroom, network_studies.screen, network_studies.reinforce)
for command in (
    runs.run,
    *STUDIES,
    *NETWORK_STUDIES,
    data.forecast,
    data.check,
    runs.init,
    runs.report,
):
    app.command(cls=network_studies.ManyNetworks if command is network_studies.screen else None)(
        command
    )


def _print_version(asked: bool) -> None:
    if asked:
        print(f"feederfleet {feederfleet.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate plug-in vehicles on a distribution feeder.

    Start with `feederfleet run`, which needs no files.
    """


def main() -> None:
    """Exit with 0 if the job ran, 2 for bad input, and 1 if a result can't be trusted."""
    # Being asked to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries make a million lasting objects. Looking for garbage among them, as they are
    # imported and again at exit, would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="feederfleet")
    except FeederfleetError as error:
        say((f"Error: {problem}" for problem in error.problems), "red", error=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
