"""A result's report as one HTML file that needs nothing else."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from feederfleet.common.atomic import drafting
from feederfleet.errors import InputError
from feederfleet.report import (
    basis,
    capacity,
    comparison,
    forecast,
    headroom,
    reinforce,
    run,
    screen,
    sweep,
    terms,
)
from feederfleet.report.content import Figure, Listing, Report
from feederfleet.report.links import PAGE, comparison_of
from feederfleet.sim.folder import check_replaceable, claim
from feederfleet.sim.result import StoredResult

_COMPOSERS: dict[str, Any] = {
    "run": run.compose,
    "comparison": comparison.compose,
    "capacity": capacity.compose,
    "sweep": sweep.compose,
    "headroom": headroom.compose,
    "screen": screen.compose,
    "reinforcement": reinforce.compose,
    "forecast": forecast.compose,
}


def compose(result: StoredResult) -> Report:
    with _reading(result):
        return _COMPOSERS[result.summary["kind"]](result)


def write_report(result: StoredResult) -> None:
    """Replace the folder's report in one step, so that nobody ever finds half of one."""
    with _reading(result):
        page, folder = _page(result), result.path()
    unlisted = not (folder / PAGE).exists() and _is_replaceable(result)
    try:
        with drafting(folder / PAGE) as draft:
            draft.write_bytes(page.encode("utf-8", "replace"))
        if unlisted:
            claim(folder)
    except OSError as error:
        raise InputError(
            f"The report could not be written to {folder}: {error.strerror or error}. "
            "Make room or allow writing there, or copy the result to another folder."
        ) from error


def overview(result: StoredResult) -> str:
    """The answer and its main table as a fragment without scripts, for a notebook."""
    report = compose(result)
    listing = next((block for block in report.blocks if isinstance(block, Listing)), None)
    answer = result.verdict
    template = _templates().get_template("overview.html")
    return template.render(report=report, result=result, answer=answer, listing=listing)


def figure_json(figure: Figure | dict[str, Figure]) -> str:
    """JSON that can stand inside a script element."""
    return json.dumps(figure, default=_packed, separators=(",", ":")).replace("<", "\\u003c")


def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def _page(result: StoredResult) -> str:
    report, scenario = compose(result), basis.settings(result)
    answer, parent = result.verdict, comparison_of(result)
    own_script = (files("feederfleet.report") / "templates" / "report.js").read_text("utf-8")
    scripts = [plotly_script(), own_script]
    return (
        _templates()
        .get_template("report.html")
        .render(
            report=report,
            result=result,
            question=terms.question(result.summary),
            terms=terms.explained(report, [*answer, parent.label if parent else ""]),
            answer=answer,
            comparison=parent,
            facts=basis.facts(result, scenario),
            scenario=scenario,
            figures=Markup(figure_json(report.figures)),
            scripts=[Markup(script) for script in scripts],
            # The page's policy lets these scripts run, and no others.
            hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        )
    )


@contextmanager
def _reading(result: StoredResult) -> Iterator[None]:
    """A folder may come from anybody, and hold anything."""
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"The result in {result.folder} can't be drawn ({type(error).__name__}: {error}). "
            "If its files were changed or lost, run it again."
        ) from error


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("feederfleet.report")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _is_replaceable(result: StoredResult) -> bool:
    try:
        check_replaceable(result.path())
    except InputError:
        return False
    return True


def _packed(values: np.ndarray | np.generic) -> Any:
    if values.dtype.kind == "M":
        # Plotly would read a number as a time in the browser's zone.
        return np.datetime_as_string(np.asarray(values)).tolist()
    if values.dtype.kind != "f" or not values.ndim or not values.size:
        return values.tolist()
    shape = ",".join(map(str, values.shape))
    return {"dtype": "f4", "shape": shape, "bdata": _base64(values.astype("<f4").tobytes())}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
