"""Printing results and problems. Text from users' files is never read as markup."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from feederfleet.api.results import Result

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(lines: Iterable[str], style: str = "", error: bool = False) -> None:
    console = Console(stderr=error, soft_wrap=True)
    for line in lines:
        console.print(_text(line, style))


def show(
    result: "Result", out: Path, table: "pd.DataFrame | None" = None, details: Iterable[str] = ()
) -> None:
    headline, *rest = result.verdict
    say([headline], "bold")
    say(rest)
    if table is not None:
        show_table(table)
    say(details)
    say(["", "What this rests on:", *(f"  {note}" for note in result.notes)], "dim")
    report = out / "report.html"
    say(["", f"Results are in {out}{f'; open {report}' if report.exists() else ''}."])


def show_table(frame: "pd.DataFrame") -> None:
    """The frame's columns, without its index."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, name in enumerate(frame.columns):
        table.add_column(_text(str(name)), justify="right" if position else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(_text(_cell(value)) for value in row))
    console = Console()
    # Piped output has no width to keep to.
    (console if console.is_terminal else Console(width=250)).print(table)


def _cell(value: object) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def _text(line: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(" ", line), style)
