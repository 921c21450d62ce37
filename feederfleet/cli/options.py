"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from feederfleet.errors import InputError

if TYPE_CHECKING:
    from feederfleet.scenarios.schema import Scenario

ScenarioArgument = Annotated[
    str | None,
    Argument(
        metavar="SCENARIO",
        help="A TOML file, or a built-in name such as cold-snap. Unset: the default scenario.",
    ),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, as fleet.penetration=0.6. Repeatable; `init` lists the keys.",
    ),
]
Out = Annotated[
    Path, Option(metavar="DIR", help="The folder for the results; an earlier result is replaced.")
]
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="parquet|csv",
        help="File format of the tables. Unset: the scenario's, parquet by default.",
    ),
]
Seeds = Annotated[
    int, Option(metavar="N", help="Random draws of each case, from the scenario's seed up.")
]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Processes on this machine. Unset: one a core, for a long study."),
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Risk = Annotated[
    float, Option(help="The accepted chance that a limit breaks or drivers leave short.")
]
Confidence = Annotated[float, Option(help="How sure it must be that the risk is no higher.")]
MaxPenetration = Annotated[float, Option(help="The largest fleet to try, in vehicles a home.")]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """`key=value` texts as a dictionary."""
    split = [text.partition("=") for text in texts or ()]
    if faulty := [key for key, equals, _ in split if not equals or not key.strip()]:
        raise InputError(*(f"{option} {text}: write it as name=value." for text in faulty))
    return {key.strip(): value for key, _, value in split}


def settings(texts: list[str] | None) -> dict[str, Any]:
    from feederfleet.scenarios.scenario_file import parse_value

    return {key: parse_value(value) for key, value in pairs("--set", texts).items()}


def scenario_from(source: str | None, changes: list[str] | None, format: str | None) -> "Scenario":
    """The checked scenario. Commands call this before they import anything heavy."""
    from feederfleet.scenarios.schema import Scenario

    return Scenario.load(source, settings(changes) | ({"output.format": format} if format else {}))
