"""The commands `headroom`, `screen` and `reinforce`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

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
from feederfleet.cli.studies import resumable
from feederfleet.cli.terminal import show

_ROWS_SHOWN = 20


class ManyNetworks(TyperCommand):
    """Lets one --networks take all the values that follow it, as a shell's pattern gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option == "--networks" and spelt[-1] != option:
                spelt.append(option)
            spelt.append(word)
        return super().parse_args(ctx, spelt)


@resumable()
def headroom(
    scenario: ScenarioArgument = None,
    seeds: Seeds = 10,
    request: Annotated[
        list[str] | None,
        Option(
            metavar="BUS=KW",
            help="Ask whether a bus, by name or index, can take this load. Repeatable.",
        ),
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/headroom"),
    format: Format = None,
) -> None:
    """Find how much more load each bus can take, and what limits it."""
    chosen = scenario_from(scenario, changes, format)
    from feederfleet.scenarios.scenario_file import parse_value

    requests: dict[Any, Any] = {b: parse_value(kw) for b, kw in pairs("--request", request).items()}
    result = feederfleet.headroom(
        chosen, seeds=seeds, requests=requests, workers=workers, cluster=cluster, out=out
    )
    show(result, out)


@resumable()
def screen(
    scenario: ScenarioArgument = None,
    networks: Annotated[
        list[str] | None,
        Option(
            metavar="FILE_OR_NAME...",
            help="Network files, patterns such as feeders/*.json, or names.",
        ),
    ] = None,
    risk: Risk = 0.05,
    confidence: Confidence = 0.95,
    max_penetration: MaxPenetration = 2.0,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/screen"),
    format: Format = None,
) -> None:
    """Rank many networks by the vehicles that they take, with what fails first."""
    chosen = scenario_from(scenario, changes, format)
    result = feederfleet.screen(
        chosen,
        networks or (),
        risk=risk,
        confidence=confidence,
        max_penetration=max_penetration,
        workers=workers,
        cluster=cluster,
        out=out,
    )
    shown = result.ranking[["network", "homes", "vehicles", "penetration", "limit_name"]]
    shown = shown.dropna(subset="homes").head(_ROWS_SHOWN).fillna({"limit_name": "-"})
    show(
        result,
        out,
        shown.set_axis(["network", "homes", "vehicles", "a home", "fails first"], axis=1),
    )


@resumable()
def reinforce(
    growth: Annotated[
        Path,
        Option(metavar="FILE", help="A table of vehicles, heat pumps, solar and load by year."),
    ],
    scenario: ScenarioArgument = None,
    catalogue: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of works and their prices. Unset: illustrative ones."),
    ] = None,
    risk: Risk = 0.05,
    confidence: Confidence = 0.95,
    discount_rate: Annotated[float, Option(help="For present costs, as a fraction a year.")] = 0.04,
    managed: Annotated[
        bool, Option(help="Also plan for the scenario's strategy, or else for least-laxity.")
    ] = True,
    workers: Workers = None,
    cluster: Cluster = None,
    changes: Set = None,
    out: Out = Path("results/reinforce"),
    format: Format = None,
) -> None:
    """Find the year in which the network breaks, and the cheapest works that prevent it."""
    chosen = scenario_from(scenario, changes, format)
    result = feederfleet.reinforce(
        chosen,
        growth=growth,
        catalogue=catalogue,
        risk=risk,
        confidence=confidence,
        discount_rate=discount_rate,
        managed=managed,
        workers=workers,
        cluster=cluster,
        out=out,
    )
    plan = result.upgrades[["year", "name", "action", "cost"]]
    show(result, out, plan if len(plan) else None)
