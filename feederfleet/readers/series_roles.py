"""Which columns of a table hold its load, weather or prices, and their values."""

import re
from dataclasses import replace

import numpy as np

from feederfleet.readers.names import EXPORT, NAMES, has, words
from feederfleet.readers.numbers import holds_numbers
from feederfleet.readers.quantities import read_quantity
from feederfleet.readers.roles import (
    WEATHER,
    candidates,
    choose,
    free_headers,
    measured_columns,
    sole_values,
    undecided,
)
from feederfleet.readers.table import Table, quoted, setting


def assign_roles(table: Table, main: str) -> None:
    if main == "temperature":
        assign_weather(table, WEATHER[:3])
        if not set(WEATHER) & set(table.roles):
            choose(table, main, sole_values(table))
        elif not set(WEATHER[:3]) & set(table.roles):
            mend = setting("columns.temperature", "…")
            table.notes.append(f"No column was recognised as temperature; {mend} names one.")
        return
    if main == "load" and _assign_buses(table):
        assign_weather(table, ())
        return
    found = candidates(table, main)
    if main == "real_time" and not found:  # its own file may call it just the price
        found = [h for h in candidates(table, "day_ahead") if not has(h, "day ahead|da|日前")]
    header = choose(table, main, found or sole_values(table))
    if main == "day_ahead" and (found := candidates(table, "real_time")):
        choose(table, "real_time", found)
    if main == "day_ahead" and (found := candidates(table, "carbon")):
        _assign_optional(table, "carbon", found)
    if main == "load":
        assign_weather(table, ())
        exports = [h for h in free_headers(table) if has(h, EXPORT)]
        exports = [h for h in exports if h in measured_columns(table)]
        if exports := [h for h in exports if table.sample(h).nunique() > 1]:
            net = setting("columns.load", " - ".join([header, *exports]))
            table.notes.append(f"Exports are left out of the load; {net} gives the net load.")


def _assign_buses(table: Table) -> bool:
    for role in table.source.columns:
        if role.startswith("bus_"):
            choose(table, role, candidates(table, role))
    if "load" not in table.source.columns or _has_buses(table):
        for header in free_headers(table):
            number = re.fullmatch(r"(?:bus|节点) ?(\d+)(?: p)?(?: [kmg]?wh?)?", words(header))
            if number and holds_numbers(table, header):
                role = f"bus_{int(number[1])}"
                choose(
                    table, role, [table.roles[role], header] if role in table.roles else [header]
                )
    return _has_buses(table)


def _has_buses(table: Table) -> bool:
    return any(role.startswith("bus_") for role in table.roles)


def assign_weather(table: Table, needed: tuple[str, ...]) -> None:
    """Find the weather's columns. Doubt over one that is not needed only leaves it out."""
    for role in WEATHER:
        found = [header for header in candidates(table, role) if header != table.roles.get("load")]
        if role == "irradiance" and not needed and role not in table.source.columns:
            # Beside a load, "solar" is generation.
            found = [header for header in found if not has(header, "solar$")]
        if len(found) > 1 and (taken := [table.roles[r] for r in WEATHER if r in table.roles]):
            # Columns for several places end alike, so take the temperature's place.
            place = words(taken[0]).split()[-1:]
            found = [header for header in found if words(header).split()[-1:] == place] or found
        if len(found) > 1 and role in needed and not set(needed) & set(table.roles):
            raise undecided(table, role, found)
        _assign_optional(table, role, found)
        unread = [h for h in free_headers(table) if not found and NAMES[role].rank(h)]
        for header in [h for h in unread if not holds_numbers(table, h)][:1]:
            cells = quoted(map(str, table.sample(header)[:1]))
            holds = f"cells such as {cells}, which are no numbers" if cells else "nothing"
            table.notes.append(f'No {role} was read, since "{header}" holds {holds}.')


def _assign_optional(table: Table, role: str, found: list[str]) -> None:
    if len(found) == 1:
        choose(table, role, found)
    elif found:
        table.notes.append(
            f"No {role} was read, since it could be any of {quoted(found)}; "
            f"{setting(f'columns.{role}', '…')} names one."
        )


def read_values(table: Table, main: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """The values of each role that has a column, and the roles that are sums over an interval."""
    columns, summed = {}, []
    for role in [role for role in table.roles if role not in {"time", "meter", *table.units}]:
        # Trouble in a column that nobody asked for only leaves that column out.
        optional = role in {"rain", "carbon"} or (role in WEATHER and main == "load")
        optional &= role not in {*table.source.columns, *table.source.units}
        trial = replace(table, problems=[]) if optional else table
        with trial.reading_on():
            columns[role], unit = read_quantity(trial, role, table.roles[role])
            summed += [role] * unit.summed
        if optional and trial.problems:
            reason = trial.problems[0].removeprefix(f"{table.name}: ")
            table.notes.append(f"No {role} was read, since {reason}")
            for by_role in (columns, table.roles, table.units):
                by_role.pop(role, None)
    return columns, [role for role in summed if role in columns]
