"""From clock times to instants: which zone a column is in, and both clock changes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from feederfleet.common.zones import extend_clock_changes
from feederfleet.readers.names import ZONE, has
from feederfleet.readers.stamps import Stamps
from feederfleet.readers.table import Table, quoted, setting

_HEADER_ZONES = {
    "cet|cest|mez|mesz": "Europe/Berlin",
    "eet|eest": "Europe/Athens",
    "bst|gmt standard": "Europe/London",
    "wet west": "Europe/Lisbon",
}
_OFFSET = r"(?i)(?:utc|gmt) ?([-+])(\d\d?):?(\d\d)?"
_ZONE_TITLE = re.compile(
    r"(?i)(?:(?:^\W*|, )(?:time ?zone|zeitzone|tz|时区)[\s:=：]+"
    r"|\b(?:times?|timestamps?) (?:are )?(?:in )?\(?(?=[a-z])"
    r"|\bin (?=utc|gmt))(.+)"
)
# One zone for each of the widely used rules for changing the clocks.
_RULES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens"),
    *("America/New_York", "Australia/Sydney", "Pacific/Auckland"),
)


@dataclass(frozen=True)
class Zone:
    tz: str | tzinfo
    decided: bool  # by the user, for this very section


def zone_of(table: Table, header: str, stamps: Stamps, default: str) -> Zone:
    """The zone of a column's naive stamps: the file's own, the section's, or the scenario's."""
    given = table.source.timezone
    zone, reason = Zone(given or default, bool(given)), "" if given else ", the scenario's zone"
    naive = np.isnan(stamps.offset_s) & ~np.isnat(stamps.day)
    columns = [h for h in table.headers if ZONE.rank(h) and naive.any()]
    marks = set(table.labels(columns[0]).categories) if columns else set()
    statements = [("the header", _zone_in_words(header))]
    if len(marks) == 1:
        statements.append((f'"{columns[0]}"', _zone_named(min(marks))))
    statements += [("the file", tz) for tz in _zones_in_titles(table.titles)]
    where, stated = next(((where, tz) for where, tz in statements if tz), ("", None))
    if stated:
        marks = set()
        # "CET" leaves room for the section's zone, which may be the more exact one.
        vague = stated in _HEADER_ZONES.values()
        if not (vague and given and _winter_offset(given) == _winter_offset(stated)):
            zone, reason = Zone(stated, not vague), f", as {where} says"
    extend_clock_changes(str(zone.tz))
    year = pd.Timestamp(stamps.wall.max()).year
    seasons = [pd.Timestamp(datetime(year, month, 1), tz=zone.tz) for month in (1, 7)]
    known = {name for time in seasons for name in (time.tzname(), timezone(time.utcoffset()))}
    if foreign := [m for m in stamps.zone_names | marks if not {m, _zone_named(m)} & known]:
        raise table.error(
            f'the times in "{header}" are marked {" and ".join(sorted(foreign)[:5])}, which '
            f"{zone.tz} does not keep. Name their zone with {setting('timezone', '…')}."
        )
    note = (
        f"Times without an offset were read in {zone.tz}{reason}."
        if naive.any()
        else f"The times state their offset from UTC, and are given here in {default}."
    )
    if note not in table.notes:
        table.notes.append(note)
    return zone


def _zone_in_words(text: str) -> str | tzinfo | None:
    if shift := re.search(_OFFSET, text):
        ahead = timedelta(hours=int(shift[2]) % 24, minutes=int(shift[3] or 0))
        return timezone(ahead if shift[1] == "+" else -ahead)
    # MESS_DATUM is the German weather service's.
    if has(text, "utc|gmt|mess datum") and not has(text, "bst|gmt standard"):
        return timezone(timedelta(0))
    return next((tz for names, tz in _HEADER_ZONES.items() if has(text, names)), None)


def _zone_named(text: str) -> str | tzinfo | None:
    """The zone that a text begins with: Europe/Oslo, UTC+1, CET, +01:00, or hours from UTC."""
    if name := re.match(r"[A-Z][A-Za-z]+/[A-Z][\w/+-]+", text):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name[0]).key
    if hours := re.fullmatch(r"[-+]?(?:\d|1[0-4])(?:\.\d+)?", text):
        return timezone(timedelta(hours=float(hours[0])))
    # Windows' "(UTC+01:00) Amsterdam, Berlin" gives the winter's offset, so its cities decide.
    if cities := re.match(r"\((?:UTC|GMT)[-+\d:]*\) (\w.*)", text):
        names = {"/" + city.strip().replace(" ", "_") for city in re.split("[,:]", cities[1])}
        return min((z for z in available_timezones() if z.endswith(tuple(names))), default=None)
    first = re.match(r"(?i)\(?([a-z]*(?:/[a-z]+| standard)?) ?([-+][\d:]+)?", text)
    return first and _zone_in_words((first[1] or "UTC" * bool(first[2])) + (first[2] or ""))


def _zones_in_titles(titles: list[str]) -> list[str | tzinfo | None]:
    """An offset comes first: Open-Meteo names a zone beside it, but keeps the offset all year."""
    offsets = [
        re.fullmatch(r"(?i)utc.offset.seconds: (-?[0-5]?\d{1,4})(?:\.0)?", t) for t in titles
    ]
    return [timezone(timedelta(seconds=int(s[1]))) for s in offsets if s] + [
        _zone_named(found[1]) for title in titles if (found := _ZONE_TITLE.search(title))
    ]


def to_instants(
    wall: pd.DatetimeIndex, offset_s: np.ndarray, zone: Zone, first_pass: np.ndarray
) -> pd.DatetimeIndex:
    """UTC instants; NaT in the hour that spring skips. `first_pass` places autumn's double hour."""
    instants = wall.tz_localize(zone.tz, ambiguous=first_pass, nonexistent="NaT").tz_convert("UTC")
    stated = ~np.isnan(offset_s)
    if not stated.any():
        return instants
    offset = np.where(stated, offset_s, 0).astype("int64").astype("timedelta64[s]")
    return instants.where(~stated, (wall - offset).tz_localize("UTC"))


def report_mismatch(
    table: Table, zone: Zone, finding: str, likely: list[str], outcome: str
) -> None:
    """The file's clock changes are not the zone's: stop, unless the user chose that zone."""
    if zone.decided:
        table.notes.append(f"{finding}; {outcome}. Check `timezone`: {quoted(likely)} would fit.")
        return
    raise table.error(
        f"{finding[0].lower()}{finding[1:]}. Name the file's zone in its section: "
        f"{' or '.join(setting('timezone', name) for name in likely)} would fit, as would any zone "
        f'with the same changes, so ask its source. "{zone.tz}" there insists on that zone.'
    )


def _winter_offset(tz: str | tzinfo) -> timedelta:
    return min(pd.Timestamp(2024, month, 1, tz=tz).utcoffset() or timedelta(0) for month in (1, 7))


def fixed_zones(zone: Zone) -> list[str]:
    """The likely zones of clocks that never change: UTC, and this zone's winter time."""
    hours = round(_winter_offset(zone.tz) / timedelta(hours=1))
    return ["UTC", f"Etc/GMT{-hours:+}"] if hours else ["UTC"]


def check_clock_changes(table: Table, wall: pd.DatetimeIndex, zone: Zone) -> None:
    """Report a series that skips or repeats an hour as other clocks do, or not as the zone's."""
    counts = wall.floor("h").value_counts().sort_index()
    hours, count, usual = pd.DatetimeIndex(counts.index), counts.to_numpy(), counts.median()
    apart = np.diff(hours.asi8) // pd.Timedelta(hours=1).value
    whole = count == usual
    missing = hours[:-1][(apart == 2) & whole[:-1] & whole[1:]] + pd.Timedelta(hours=1)
    doubled = hours[1:-1][(count[1:-1] == 2 * usual) & whole[:-2] & whole[2:]]
    single = hours[1:-1][_repeated(hours, zone.tz)[1:-1] & whole[1:-1]]
    if len(single) and not _skipped(missing, zone.tz).any() and doubled.empty:
        finding = f"It has {single[0]:%Y-%m-%d %H:%M} once, where the clocks of {zone.tz} repeat it"
        report_mismatch(table, zone, finding, fixed_zones(zone), "the second pass is a gap")
    missing, doubled = missing[~_skipped(missing, zone.tz)], doubled[~_repeated(doubled, zone.tz)]
    if missing.empty and doubled.empty:
        return
    signs = {
        rule: [f"skip {hour:%Y-%m-%d %H:%M}" for hour in missing[_skipped(missing, rule)]]
        + [f"repeat {hour:%Y-%m-%d %H:%M}" for hour in doubled[_repeated(doubled, rule)]]
        for rule in _RULES
        if not _skipped(hours, rule).any()
    }
    most = max(map(len, signs.values()), default=0)
    if likely := [rule for rule in signs if len(signs[rule]) == most > 0]:
        rule = likely[0]
        finding = f"The times {' and '.join(signs[rule][:2])}, a clock change that {zone.tz} lacks"
        report_mismatch(table, zone, finding, likely, "they were read as they stand")


def _skipped(wall: pd.DatetimeIndex, tz: str | tzinfo) -> np.ndarray:
    return wall.tz_localize(tz, ambiguous=True, nonexistent="NaT").isna()


def _repeated(wall: pd.DatetimeIndex, tz: str | tzinfo) -> np.ndarray:
    return wall.tz_localize(tz, ambiguous="NaT", nonexistent="shift_forward").isna()
