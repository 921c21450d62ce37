"""The commands `compare`, `capacity` and `sweep`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import feederfleet
from feederfleet.cli.options import (
    Cluster,
    Confidence,
    Format,
    MaxPenetration,
    Out,
    Risk,
    ScenarioArgument,
    Seeds,
    Set,
    Workers,
    pairs,
    scenario_from,
)
from feederfleet.cli.terminal import say, show
from feederfleet.errors import InputError


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say(["Stopped. The same command goes on from the runs that have finished."], error=True)
        raise


@resumable()
def compare(
    scenario: ScenarioArgument = None,
    strategies: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Unset: uncontrolled, off-peak, least-laxity, cheapest-hours, "
            "aggregator, and the scenario's own.",
        ),
    ] = None,
    seeds: Seeds = 1,
    reference: Annotated[
        bool | None,
        Option(help="Add the aggregator with perfect foresight. Unset: if the aggregator runs."),
    ] = None,
    forecasts: Annotated[
        bool,
        Option(
            "--forecasts",
            help="Show what the trip forecast is worth: replay the log, and run the aggregator "
            "with each trip model.",
        ),
    ] = False,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/compare"),
    format: Format = None,
) -> None:
    """Run strategies on the same days, and set limits, shortfall and cost side by side."""
    chosen = scenario_from(scenario, changes, format)
    result = feederfleet.compare(
        chosen,
        strategies=_names(strategies),
        seeds=seeds,
        reference=reference,
        forecasts=forecasts,
        workers=workers,
        cluster=cluster,
        out=out,
    )
    from feederfleet.cli.study_tables import comparison_table

    show(result, out, comparison_table(result))


@resumable()
def capacity(
    scenario: ScenarioArgument = None,
    strategies: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Unset: uncontrolled and least-laxity, led by the scenario's own unless that "
            "is the aggregator.",
        ),
    ] = None,
    risk: Risk = 0.05,
    confidence: Confidence = 0.95,
    runs: Annotated[
        int | None,
        Option(
            metavar="N", help="Seeds for each fleet size. Unset: the fewest that show the risk."
        ),
    ] = None,
    max_penetration: MaxPenetration = 2.0,
    uprate: Annotated[
        int,
        Option(metavar="N", help="How many of the limiting lines and transformers to try larger."),
    ] = 3,
    uprate_factor: Annotated[float, Option(help="How many times as large they are made.")] = 1.5,
    replay: Annotated[
        bool,
        Option(
            help="Also replay a trip log that covers the season, and give the lower answer first."
        ),
    ] = True,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/capacity"),
    format: Format = None,
) -> None:
    """Find how many vehicles the network takes, how sure that is, and what fails first."""
    chosen = scenario_from(scenario, changes, format)
    result = feederfleet.capacity(
        chosen,
        strategies=_names(strategies),
        risk=risk,
        confidence=confidence,
        runs=runs,
        max_penetration=max_penetration,
        uprate=uprate,
        uprate_factor=uprate_factor,
        replay=replay,
        workers=workers,
        cluster=cluster,
        out=out,
    )
    show(result, out)


@resumable()
def sweep(
    scenario: ScenarioArgument = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,C", help="A setting and its values. Repeat it to cross several."),
    ] = None,
    seeds: Seeds = 1,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/sweep"),
    format: Format = None,
) -> None:
    """Run every combination of some settings on the same seeds."""
    chosen = scenario_from(scenario, changes, format)
    texts = pairs("--vary", vary)
    if len(texts) < len(vary or ()):
        raise InputError("--vary names a key twice; give all its values at once, as in key=a,b,c.")
    values = {key: split_values(text) for key, text in texts.items()}
    result = feederfleet.sweep(
        chosen, values, seeds=seeds, workers=workers, cluster=cluster, out=out
    )
    from feederfleet.cli.study_tables import sweep_table

    show(result, out, sweep_table(result))


def split_values(text: str) -> list[Any]:
    """Split at the commas that aren't inside a TOML array, table or string."""
    from feederfleet.scenarios.scenario_file import parse_value

    values, begun = [], ""
    for piece in text.split(","):
        begun += piece
        value = parse_value(begun)
        # What isn't TOML comes back as it was written.
        if value == begun.strip() and value.startswith(("[", "{", '"', "'")):
            begun += ","
            continue
        if begun.strip():
            values.append(value)
        begun = ""
    if begun:
        raise InputError(f"--vary: {begun[:-1]} is not valid TOML; check its brackets and quotes.")
    return values


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
