"""Which column takes which role: the one that the user names, or else the one with a usual name."""

import re
from collections.abc import Callable, Sequence

from feederfleet.errors import InputError
from feederfleet.readers.names import NAMES, NOT_ELECTRIC, SLOT, TIME, VALUE, has, words
from feederfleet.readers.numbers import holds_numbers
from feederfleet.readers.settings import Source
from feederfleet.readers.table import Table, quoted, setting

WEATHER = ("temperature", "temperature_max", "temperature_min", "humidity", "rain", "irradiance")
_BASE_LOAD = ("time", "load", "meter", *WEATHER, "bus_N")
ROLES = {
    "trips": (
        *("vehicle", "departure", "arrival", "distance"),
        *("plug_in", "plug_out", "energy", "duration"),
    ),
    "load": _BASE_LOAD,
    "meters": _BASE_LOAD,
    "weather": _BASE_LOAD,
    "prices": ("time", "day_ahead", "real_time", "carbon"),
}


def require_known_roles(kind: str, source: Source) -> None:
    problems = [
        f'{key}: "{role}" is no role of {kind}. The roles are {", ".join(ROLES[kind])}.'
        for key, roles in {"columns": source.columns, "units": source.units}.items()
        for role in roles
        if re.sub(r"^bus_\d+$", "bus_N", role) not in ROLES[kind] or role == "bus_N"
    ]
    if problems:
        raise InputError(*problems)


def header_named(table: Table, wanted: str, *, in_part: bool = False) -> str | None:
    """The one header that a user's words name."""
    if wanted in table.headers:
        return wanted
    target = words(wanted)
    tests: list[Callable[[str], bool]] = [
        lambda header: words(header) == target,
        # "Belgien" stands for "Belgien [€/MWh] Originalauflösungen".
        lambda header: words(re.split(r"[(\[（]", header)[0]) == target,
        lambda header: in_part and f" {target} " in f" {words(header)} ",
    ]
    for test in tests:
        if target and len(found := list(filter(test, table.headers))) == 1:
            return found[0]
    return None


def terms(table: Table, wanted: str, *, within: bool = False) -> dict[str, int]:
    """The headers that "A + B - C" names, with their signs; none if any is not there."""
    wanted = wanted.strip()
    if header := header_named(table, wanted, in_part=within):
        return {header: 1}
    # A header may hold a sign too, as "A+ (kWh)" does, so those between spaces are tried first.
    signs = [*re.finditer(r"(?<= )[-+−](?= )", wanted), *re.finditer(r"[+]|-(?! )", wanted)]
    for sign in signs[:50]:
        first = header_named(table, wanted[: sign.start()].strip(), in_part=True)
        if first and (rest := terms(table, wanted[sign.end() :], within=True)):
            rest[next(iter(rest))] = 1 if sign[0] == "+" else -1
            return {} if first in rest else {first: 1, **rest}
    return {}


def named(table: Table, role: str) -> dict[str, int]:
    """The headers that the user gave a role, with their signs."""
    wanted = table.source.columns.get(role)
    if wanted is None:
        return {}
    if found := terms(table, wanted):
        return found
    raise table.error(
        f'it has no column "{wanted}" for {role}. Its columns are {quoted(table.headers)}; '
        f"name one with {setting(f'columns.{role}', '…')}."
    )


def free_headers(table: Table) -> list[str]:
    """The headers with no role yet."""
    given = [*table.source.columns.values(), *table.roles.values()]
    taken = {header for wanted in given for header in terms(table, wanted)}
    return [header for header in table.headers if header not in taken]


def candidates(table: Table, role: str) -> list[str]:
    """The columns with the best claim to a role."""
    if given := named(table, role):
        return [" ".join(f"{'+-'[sign < 0]} {header}" for header, sign in given.items())[2:]]
    ranks = {header: NAMES[role].rank(header) for header in free_headers(table)}
    ranks = {
        header: rank
        for header, rank in ranks.items()
        if rank and (role in {"vehicle", "meter", "duration"} or holds_numbers(table, header))
    }
    return [header for header, rank in ranks.items() if rank == max(ranks.values())]


def measured_columns(table: Table) -> list[str]:
    """The free columns of numbers that are no time, identifier or row count."""
    found = [
        header
        for header in free_headers(table)
        if holds_numbers(table, header)
        and not (has(header, f"{TIME}|hr|id|ptid|code|station") or SLOT.rank(header))
        and not counts_rows(table, header)
    ]
    return [header for header in found if table.sample(header).nunique() > 1] or found


def sole_values(table: Table) -> list[str]:
    """The column to take where none has the role's name: a plain "value", or the only numbers."""
    found = measured_columns(table)
    if plain := [header for header in found if VALUE.rank(header)]:
        return plain
    numbers = [h for h in free_headers(table) if holds_numbers(table, h)]
    if len(found) != 1 or any(name.rank(h) for name in NAMES.values() for h in numbers):
        return []
    return [] if has(found[0], NOT_ELECTRIC) else found


def counts_rows(table: Table, header: str) -> bool:
    return table.cells.shape[1] > 2 and bool(
        re.fullmatch(r"column 1|unnamed 0|index|id|row|no|序号|", words(header))
    )


def choose(table: Table, role: str, found: Sequence[str]) -> str:
    """Give a role to the one column found for it."""
    if len(found) != 1:
        raise undecided(table, role, found)
    table.roles[role] = found[0]
    return found[0]


def undecided(table: Table, role: str, found: Sequence[str]) -> InputError:
    key = f"columns.{role}"
    problem = f"{len(found)} columns could be {role}: {quoted(found)}"
    if not found:
        problem = f"no column was recognised as {role} among {quoted(table.headers)}"
        if role in NAMES and role != "vehicle":
            if not (found := measured_columns(table)):
                return table.error(f"{problem}, and none that is left holds numbers. Add one.")
            problem += f". Numbers that could be it are in {quoted(found)}"
    mend = f"Name one with {setting(key, found[0] if len(found) == 1 else '…')}"
    parts = [header for header in found if role == "load" and not has(header, NOT_ELECTRIC)]
    if 1 < len(parts) <= 4:
        mend += f". If they are parts of one load, add them: {setting(key, ' + '.join(parts))}"
    return table.error(f"{problem}. {mend}.")
