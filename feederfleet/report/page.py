"""A result's report.html."""

import html

from feederfleet.sim.result import StoredResult


def write_report(result: StoredResult) -> None:
    lines = "".join(f"<p>{html.escape(line)}</p>" for line in [*result.verdict, *result.notes])
    result.path("report.html").write_text(f'<!doctype html><meta charset="utf-8">{lines}', "utf-8")
