"""A role's numbers in their tidy unit, which is found where the file states it, and checked."""

import re

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.readers.names import RETAIL, UNIT, has
from feederfleet.readers.numbers import affix, read_numbers
from feederfleet.readers.placeholders import drop_nines
from feederfleet.readers.roles import terms
from feederfleet.readers.rows import offer
from feederfleet.readers.table import Table, quoted, setting
from feederfleet.readers.units import UNITS, Unit, currency, is_unit, quantity, stated_unit

AIR_C = (-65, 52)
WIDEST_USUAL_DAY_C = 25
_PLAUSIBLE = {"energy": (0.05, 500), "distance": (0.05, 700)}  # of a typical session or leg
# "Unit: kWh", "in kWh" or "(kWh)", but not the "(kWh): 1234" of a total.
_TITLE_UNIT = re.compile(
    r"(?i)(?:\b(?:units?|uom|einheit|in)\b|单位|[(\[（])[\s:=：]*([^\s,;:()\[\]（）]{2,}|W)"
    r"(?=[\s,;:)\]）]|$)(?![)\]）]?\s*[:=]\s*\d)"
)


def read_quantity(table: Table, role: str, expression: str) -> tuple[np.ndarray, Unit]:
    """A column, or a sum of columns, in its tidy unit, but for the division by an interval."""
    signs = terms(table, expression)
    written = {
        header: stated_unit(role, f"{header} {affix(table, header)}") or table_unit(table, role)
        for header in signs
    }
    chosen = _set_unit(table, role)
    common = next(filter(None, written.values()), None)
    stated = (chosen or common) if role in table.source.units else (common or chosen)
    if common and stated and stated != common:
        table.notes.append(f'"{expression}" was read as {stated.name}, as `units` says.')
    parts = []
    for header, sign in signs.items():
        values = read_numbers(table, header)
        drop_nines(table, header, quantity(role), values)
        if (own := written[header]) and stated and stated == common and own != stated:
            if own.summed != stated.summed or own.zero != stated.zero:
                raise table.error(f'"{expression}" mixes {own.name} with {stated.name}.')
            values *= own.factor / stated.factor
        parts.append(sign * values)
    values = parts[0] if len(parts) == 1 else _added(np.array(parts), min(signs.values()) > 0)
    if role == "humidity" and not stated and 0 < np.nanmax(values, initial=0) <= 1:
        stated = UNITS["humidity"][1]
    unit = stated or UNITS[quantity(role)][0]
    if stated:
        table.units[role] = unit.name
    else:
        table.units[role] = "not stated" if role == "load" else f"{unit.name}, assumed"
    if table.source.cumulative and quantity(role) == "load" and stated and not stated.summed:
        table.report(
            f'"{expression}" is in {unit.name}, but a register counts energy. '
            f"Unset `cumulative`, or set {setting(f'units.{role}', unit.name + 'h')}."
        )
    if not (table.source.cumulative and quantity(role) in _PLAUSIBLE):
        _check(table, role, expression, values, stated, bool(chosen))
    return unit.tidy(values), unit


def _added(parts: np.ndarray, all_plus: bool) -> np.ndarray:
    """Columns that take turns, as tariffs do, may leave each other's cells blank."""
    filled = (~np.isnan(parts)).sum(axis=0)
    if all_plus and np.mean(filled > 1) < 0.1:
        return np.where(filled > 0, np.nansum(parts, axis=0), np.nan)
    return parts.sum(axis=0)


def table_unit(table: Table, role: str) -> Unit | None:
    """The unit in a column of units, or else in a title."""
    for column in [h for h in table.headers if UNIT.rank(h)]:
        names = list(table.labels(column).categories)
        units = {stated_unit(role, name) for name in names}
        if len(units) > 1:
            raise table.error(f'"{column}" mixes units. Keep one with {offer(column, names)}.')
        if units and (unit := units.pop()):
            return unit
        if names and role == "load" and role not in table.source.units:
            raise table.error(
                f'"{column}" says {quoted(names)}, which is no unit of electric load. If that is '
                f"wrong, set {setting('units.load', '…')}."
            )
    said = [text.rstrip(".") for title in table.titles for text in _TITLE_UNIT.findall(title)]
    titled = {unit for text in said if is_unit(text) and (unit := stated_unit(role, text))}
    if len(titled) > 1 and not _set_unit(table, role):
        mends = " or ".join(sorted(setting(f"units.{role}", unit.name) for unit in titled))
        raise table.error(f"its titles name several units that its {role} may have. Set {mends}.")
    return titled.pop() if len(titled) == 1 else None


def _set_unit(table: Table, role: str) -> Unit | None:
    """The unit that the user set for this role, or for another role of the same quantity."""
    given = table.source.units
    key = role if role in given else next((k for k in given if quantity(k) == quantity(role)), None)
    if key is None:
        return None
    if unit := stated_unit(role, given[key]):
        return unit
    names = ", ".join(unit.name for unit in UNITS[quantity(role)])
    raise table.error(f'"{given[key]}" is no unit of {key}. In `units`, use one of: {names}.')


def _check(
    table: Table, role: str, header: str, values: np.ndarray, stated: Unit | None, chosen: bool
) -> None:
    """Report values that can't be in their unit, or a unit that the file gives cause to doubt."""
    kind = quantity(role)
    known = np.isfinite(values) & ((values != 0) | (kind == "temperature"))
    if not known.any() or kind in {"load", "humidity", "duration"}:
        return
    unit, spread = stated or UNITS[kind][0], np.percentile(values[known], [5, 50, 95])
    whole = kind in {"temperature", "rain"} and not np.any(values[known] % 1)
    fitting = [
        other
        for other in UNITS[kind]
        if _fits(kind, other, spread, header) and (whole or not other.name.startswith("0.1"))
    ]
    # Currencies differ so much that a price in the unit that the user set is believed.
    if _fits(kind, unit, spread, header) or (chosen and kind == "price"):
        reason = "" if stated else _doubt(table, kind, header, whole)
        if not reason or len(fitting) < 2:
            return
    elif kind == "temperature" and _report_faulty_stretch(table, header, unit.tidy(values)):
        return
    else:
        reason = f"that is implausible for {role} in {unit.name}"
    typical, tidy = spread[1], UNITS[kind][0].name
    # One setting covers a day's highest and lowest temperatures.
    key = kind if kind == "temperature" and role not in table.source.units else role
    if any(f"--set units.{key}=" in problem for problem in table.problems):
        return
    mends = [
        setting(f"units.{key}", unit.name)
        + ("" if unit.summed else f" to make it {unit.tidy(typical):.4g} {tidy}")
        for unit in fitting
    ]
    mend = f"Set {'; or '.join(mends)}" if mends else "No known unit fits; name another column"
    table.report(f'"{header}" is typically {typical:.6g}, and {reason}. {mend}.')


def _fits(kind: str, unit: Unit, spread: np.ndarray, header: str) -> bool:
    low, middle, high = unit.tidy(spread)
    match kind:
        case "energy" | "distance":
            return _PLAUSIBLE[kind][0] < abs(middle) < _PLAUSIBLE[kind][1]
        case "temperature":
            return AIR_C[0] <= low and high <= AIR_C[1]
        case "carbon":
            return 2 < high < 2000
        case "rain":
            return high <= 500
        case "irradiance":  # a sum may be over a day
            return high <= (24 * 500 if unit.summed else 2000)
        case "price" if unit.name == "per kWh":
            return middle <= 5000 or currency(header) in {"JPY", "¥", "HUF", "KRW", "INR", "CZK"}
        case "price":
            return max(-low, high) >= 3
    return True


def _doubt(table: Table, kind: str, header: str, whole: bool) -> str:
    """What in the file speaks against assuming the usual unit."""
    if kind == "price" and has(header, RETAIL):
        return "has no unit, though retail prices are seldom per MWh"
    if kind == "distance" and any(has(other, "sampno|houseid") for other in table.headers):
        return "has no unit, in the layout of American surveys, which count miles"
    if kind == "temperature" and whole:
        if has(header, "t max|t min|t avg|tx|tn") and has(" ".join(table.headers), "station|stn"):
            return "has no unit, in a layout that weather services fill with °F or tenths of °C"
        if {"temperature_max", "temperature_min"} <= table.roles.keys():
            high, low = (
                pd.to_numeric(table.sample(next(iter(terms(table, table.roles[role])))), "coerce")
                for role in ("temperature_max", "temperature_min")
            )
            if ((high - low).dropna() > WIDEST_USUAL_DAY_C).mean() > 0.5:
                return f"most days span more than {WIDEST_USUAL_DAY_C} degrees"
    if kind == "rain" and {"°F", "0.1 °C"} & set(table.units.values()):
        return "has no unit, beside temperatures that are not in °C"
    return ""


def _report_faulty_stretch(table: Table, header: str, values_c: np.ndarray) -> bool:
    """Name the impossible readings if the series leaps to them, which no unit would explain."""
    known = ~np.isnan(values_c)
    values_c, lines = values_c[known], table.cells.index[known]
    faulty = (values_c < AIR_C[0]) | (values_c > AIR_C[1])
    jumps, crossing = np.abs(np.diff(values_c)), np.diff(faulty)
    usual = jumps[~crossing & ~faulty[1:] & (jumps > 0)]
    if not (crossing.any() and len(usual)) or np.median(jumps[crossing]) < 15 * np.median(usual):
        return False
    at = np.flatnonzero(faulty)
    which = "the last " if at[0] == len(faulty) - len(at) else ""
    table.report(
        f'"{header}" leaps to values that no air has in {which}{counted(len(at), "reading")}, '
        f"from {table.place(lines[at[0]])} ({values_c[at[0]]:g} °C) to "
        f"{table.place(lines[at[-1]])}. No one unit fits them and the others: mend or delete them."
    )
    return True
