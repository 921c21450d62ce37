"""The commands `check` and `forecast`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import feederfleet
from feederfleet.cli.options import pairs, settings
from feederfleet.cli.terminal import say, show


class Kind(StrEnum):
    trips = "trips"
    load = "load"
    meters = "meters"
    weather = "weather"
    prices = "prices"
    network = "network"


class Subject(StrEnum):
    trips = "trips"
    load = "load"


File = Annotated[str, Argument(metavar="FILE", help="The file to read.")]
Timezone = Annotated[
    str, Option(metavar="ZONE", help="The zone of times that state none, as Europe/Oslo.")
]
Column = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=HEADER", help="Name a role's column, as load=Total. Repeatable."
    ),
]
FileSet = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A key of the file's section in a scenario, as units.load=kWh. Repeatable.",
    ),
]


def check(
    file: File,
    kind: Annotated[Kind, Option("--as", case_sensitive=False, help="What the file holds.")],
    as_json: Annotated[bool, Option("--json", help="Print the facts as JSON.")] = False,
    timezone: Timezone = "UTC",
    columns: Column = None,
    changes: FileSet = None,
) -> None:
    """Read a file as a run would, and say what was understood."""
    checked = feederfleet.check(
        file,
        kind.value,
        timezone=timezone,
        columns=pairs("--column", columns),
        settings=settings(changes),
    )
    if as_json:
        print(json.dumps(checked.facts | {"notes": checked.notes}, indent=2))
    else:
        say(checked.notes)


def forecast(
    of: Annotated[Subject, Argument(metavar="trips|load", help="What the file holds.")],
    file: File,
    weather: Annotated[
        Path | None, Option(metavar="FILE", help="The weather on the same days.")
    ] = None,
    preset: Annotated[
        str, Option(metavar="default|paper", help="paper is the published method.")
    ] = "default",
    test_from: Annotated[
        str | None,
        Option(
            metavar="DATE",
            help="The first day to score on, as 2024-10-01. Unset: the last tenth of the trips, or "
            "quarter of the load's days (at most a year).",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        Option(metavar="N", help="Fits to average over. Unset: 5 (20 for the paper's load model)."),
    ] = None,
    timezone: Timezone = "UTC",
    columns: Column = None,
    changes: FileSet = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder for the results. Unset: results/trips or /load."),
    ] = None,
) -> None:
    """Fit the trip or load model to a file, and score it beside baselines on later days."""
    fit = feederfleet.forecast_trips if of is Subject.trips else feederfleet.forecast_load
    out = out or Path("results", of.value)
    result = fit(
        file,
        weather=weather,
        preset=preset,
        test_from=test_from,
        seeds=seeds,
        timezone=timezone,
        columns=pairs("--column", columns),
        settings=settings(changes),
        out=out,
    )
    show(result, out, result.mean_scores(), result.findings)
