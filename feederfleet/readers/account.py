"""What was understood of a table, as facts for programs and as sentences for people."""

from typing import Any

import numpy as np

from feederfleet.common.wording import counted, duration_in_words
from feederfleet.readers.table import Table

LINES_SHOWN = 10


def facts_of(table: Table, kind: str, totals: dict[str, Any], timezone: str) -> dict[str, Any]:
    skipped = {reason: np.concatenate(lines) for reason, lines in table.skipped.items()}
    by_reason = {reason: len(lines) for reason, lines in skipped.items()}
    return {
        "file": table.name,
        "kind": kind,
        **totals,
        "timezone": timezone,
        "filtered_by": table.filtered,
        "roles": table.roles,
        "units": table.units,
        "skipped": sum(by_reason.values()),
        "skipped_by_reason": by_reason,
        "skipped_lines": {reason: np.unique(lines).tolist() for reason, lines in skipped.items()},
    }


def notes_of(table: Table, facts: dict[str, Any]) -> tuple[str, ...]:
    summary = _trips(facts) if facts["kind"] == "trips" else _series(facts)
    noun = "row" if facts["kind"] == "trips" else "reading"
    skipped = [
        f"Skipped {counted(facts['skipped_by_reason'][reason], noun)}, {reason}: "
        f"{table.place(lines[0])}{''.join(f', {line}' for line in lines[1:LINES_SHOWN])}"
        f"{' and more' if len(lines) > LINES_SHOWN else ''}."
        for reason, lines in facts["skipped_lines"].items()
    ]
    notes = (summary, _columns(table), *table.doubts, *table.notes, *skipped)
    return tuple(f"{table.name}: {note}" for note in notes)


def _columns(table: Table) -> str:
    roles = [
        f'{role} is "{header}"' + (f" ({table.units[role]})" if role in table.units else "")
        for role, header in table.roles.items()
    ]
    more = f" and {len(roles) - 12} more" if len(roles) > 12 else ""
    return f"Columns: {', '.join(roles[:12])}{more}.".replace("(not stated)", "(no unit stated)")


def _span(facts: dict[str, Any]) -> str:
    start, end = (facts[key][:16].replace("T", " ") for key in ("start", "end"))
    return f"from {start} to {end} ({facts['timezone']})"


def _trips(facts: dict[str, Any]) -> str:
    rows = counted(facts["rows"], "charging session" if facts["form"] == "sessions" else "leg")
    vehicles = counted(facts["vehicles"], "named vehicle" if facts["anonymous"] else "vehicle")
    if lost := facts["vehicles_in_file"] - facts["vehicles"]:
        vehicles += f" ({lost:,} more only in skipped rows)"
    if facts["anonymous"]:
        vehicles += f", {facts['anonymous']:,} of the rows anonymous"
    span = _span(facts) if facts["start"] else "on survey days without dates"
    energy = facts.get("energy_kwh")
    total = f"{facts['distance_km']:,.1f} km" if energy is None else f"{energy:,.2f} kWh"
    return f"{rows} of {vehicles}, {span}, with {total} in all."


def _series(facts: dict[str, Any]) -> str:
    unit = " ".join(filter(None, ("", facts.get("currency"), facts["unit"])))
    return (
        f"{counted(facts['rows'], 'reading')} {_span(facts)} in steps of "
        f"{duration_in_words(round(60 * facts['step_minutes']))}; {facts['series']} has a mean of "
        f"{facts['mean']:,.6g}{unit and f' {unit}'}, from {facts['min']:,.6g} to "
        f"{facts['max']:,.6g}"
        + (f", and {facts['energy_kwh']:,.2f} kWh in all." if "energy_kwh" in facts else ".")
    )
