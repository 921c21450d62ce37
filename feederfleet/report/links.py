"""Links between a comparison's report and those of its strategies' runs."""

from dataclasses import dataclass
from urllib.parse import quote

from feederfleet.errors import InputError
from feederfleet.report.quantities import Summary
from feederfleet.sim.result import StoredResult, read_summary

PAGE = "report.html"


@dataclass(frozen=True)
class ParentComparison:
    """The comparison that a run is part of."""

    label: str
    """The run's own."""
    is_reference: bool
    links: dict[str, str]
    """By strategy, as seen from the run's folder."""


def run_links(comparison: Summary, prefix: str = "./") -> dict[str, str]:
    """By strategy. They are relative, whatever a folder is called."""
    folders = comparison["folders"].items()
    return {label: f"{prefix}{quote(name, safe='')}/{PAGE}" for label, name in folders}


def comparison_of(result: StoredResult) -> ParentComparison | None:
    try:
        parent = read_summary(result.folder.parent)
    except InputError:
        return None
    for label, name in parent.get("folders", {}).items():
        if name == result.folder.name:
            return ParentComparison(label, label == parent["reference"], run_links(parent, "../"))
    return None
