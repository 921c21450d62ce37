"""The instant at which each reading of a series starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.readers.series_times import Timing
from feederfleet.readers.stamps import DAY_S, Stamps
from feederfleet.readers.table import Table, setting
from feederfleet.readers.zones import (
    Zone,
    check_clock_changes,
    fixed_zones,
    report_mismatch,
    to_instants,
    zone_of,
)


@dataclass(frozen=True)
class RowTimes:
    """When each row of a table starts."""

    starts: pd.DatetimeIndex  # of each distinct time
    time_of: np.ndarray  # (rows,) positions in `starts`
    usable: np.ndarray  # (rows,) whether it has a start and a value
    daily: bool

    def of(self, rows: np.ndarray) -> pd.DatetimeIndex:
        return self.starts.take(self.time_of[rows])

    def local(self, times: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
        """Times such as `starts`, in a zone. Daily readings keep their dates."""
        return (_midnights(times, timezone) if self.daily else times.tz_convert(timezone)).rename(
            "time"
        )


def row_times(
    table: Table,
    role: str,
    timing: Timing,
    time_of: np.ndarray,
    leading: Iterable[np.ndarray],
    timezone: str,
) -> RowTimes:
    """A row is a reading if it has a value in any of the `leading` columns."""
    valued, nonzero = np.zeros((2, len(time_of)), bool)
    for values in leading:
        valued |= ~np.isnan(values)
        nonzero |= (values > 0) | (values < 0)
    if not valued.any():
        raise table.error(f'"{table.roles[role]}" holds no values.')
    dated = timing.stamps.wall.notna()
    any_valued, any_nonzero = np.zeros((2, len(dated)), bool)
    any_valued[time_of[valued]] = any_nonzero[time_of[nonzero]] = True
    starts, daily = _interval_starts(table, timing, any_valued, ~any_nonzero, timezone)
    lines, placed = table.cells.index, starts.notna()[time_of]
    table.skip(lines[~dated[time_of]], "no time")
    table.skip(lines[(dated & starts.isna())[time_of]], "a time that the clocks skip")
    table.skip(lines[placed & ~valued], "no value")
    return RowTimes(starts, time_of, placed & valued, daily)


def _interval_starts(
    table: Table, timing: Timing, valued: np.ndarray, zero: np.ndarray, timezone: str
) -> tuple[pd.DatetimeIndex, bool]:
    """The UTC start of each reading, NaT if it has none; or its naive midnight, if they are daily.

    `valued` marks the readings that hold a value, and `zero` those where it is 0.
    """
    stamps, wall = timing.stamps, timing.stamps.wall
    if (untimed := valued & wall.isna()).sum() > valued.sum() / 2:
        raise table.error(
            f"{counted(untimed.sum(), 'reading')} have no time. Give every row its date and time."
        )
    gaps = pd.Series(np.diff(np.unique(wall.dropna())))
    if gaps.empty:
        raise table.error("it has fewer than two different times, so it is not a series.")
    step = gaps.mode()[0]
    naive = np.isnan(stamps.offset_s)
    if gaps.median() >= pd.Timedelta(hours=23):
        if naive.all():
            return pd.DatetimeIndex(stamps.day.astype("datetime64[ns]")), True
        # The midnight of any place falls, in any zone, within these hours of that date.
        instants = to_instants(wall, stamps.offset_s, Zone(timezone, True), naive)
        local = instants.tz_convert(timezone).tz_localize(None)
        return (local + pd.Timedelta(hours=8)).floor("D"), True

    zone = zone_of(table, table.roles["time"], stamps, timezone)
    counted_on = _slots_since_midnight(table, timing, valued, zone) if timing.slots else None
    if counted_on is not None:
        return counted_on, False
    chosen = table.source.stamps
    # A register is read at an instant.
    fixed = timing.slots or timing.starts or (table.source.cumulative and "load" in table.roles)
    ending = not fixed and (chosen == "end" if chosen else timing.ending)
    back = step if ending else pd.Timedelta(0)
    starts = _in_file_order(wall - back, stamps, zone)
    if ending:
        table.notes.append("Each time was read as the end of its interval (`stamps`).")
        # At a clock change, an end is labelled by the old clock or by the new.
        by_new_clock = _in_file_order(wall, stamps, zone) - back
        if by_new_clock[valued].nunique() > starts[valued].nunique():
            starts, back = by_new_clock, pd.Timedelta(0)
    elif not (chosen or fixed) and _midnight_to_midnight(wall.min() - step, wall.max()):
        table.notes.append(
            "The times begin a step after midnight and end on midnight, as if they marked the "
            f"ends of intervals. They were read as starts; if not, set {setting('stamps', 'end')}."
        )
    impossible = starts.isna() & wall.notna() & valued & ~zero
    # A clock that doesn't change fills the skipped hour; a stray reading or two don't.
    stray = wall[impossible].nunique() <= wall[impossible].normalize().nunique() * (
        pd.Timedelta(minutes=30) // step
    )
    if not stray:
        at = wall[impossible][0]
        finding = (
            f"It has {counted(impossible.sum(), 'reading')} in the hour that the clocks of "
            f"{zone.tz} skip, first {at:%Y-%m-%d %H:%M}"
        )
        report_mismatch(table, zone, finding, fixed_zones(zone), "they were skipped")
    elif step <= pd.Timedelta(hours=1) and (plain := naive & valued & starts.notna()).any():
        check_clock_changes(table, (wall - back)[plain], zone)
    return starts, False


def _midnight_to_midnight(*times: pd.Timestamp) -> bool:
    return all(time == time.normalize() for time in times)


def _in_file_order(wall: pd.DatetimeIndex, stamps: Stamps, zone: Zone) -> pd.DatetimeIndex:
    """Instants, where the order of the rows tells the two passes through autumn's hour apart."""
    moves = np.diff(wall.dropna().asi8)
    newest_first = (moves < 0).sum() > 3 * (moves > 0).sum()
    first_pass = ~wall.duplicated(keep="last" if newest_first else "first")
    return to_instants(wall, stamps.offset_s, zone, first_pass)


def _slots_since_midnight(
    table: Table, timing: Timing, valued: np.ndarray, zone: Zone
) -> pd.DatetimeIndex | None:
    """The starts of slots that count on through a clock change, as in days of 46 or 50."""
    stamps = timing.stamps
    days = pd.DatetimeIndex(stamps.day.astype("datetime64[ns]"))
    ends_s = pd.Series(stamps.clock_s + DAY_S / timing.slots)[valued].groupby(days[valued]).max()
    dates = pd.DatetimeIndex(ends_s.index)
    next_dates = dates + pd.Timedelta(days=1)
    lengths_s = (_midnights(next_dates, zone.tz) - _midnights(dates, zone.tz)).total_seconds()
    too_long = ends_s > np.maximum(lengths_s, DAY_S)
    spring_sunday = (dates.dayofweek == 6) & (dates.month == 3) & (dates < dates.max())
    too_short = spring_sunday & (ends_s == DAY_S - 3600) & (lengths_s == DAY_S) & (not zone.decided)
    if (odd := too_long | too_short).any():
        raise table.error(
            f"the slots of {dates[odd][0]:%Y-%m-%d} fill {ends_s[odd].iloc[0] / 3600:g} hours, a "
            f"clock change that {zone.tz} lacks. Name the file's zone, as in "
            f"{setting('timezone', 'Europe/London')}."
        )
    if not ((lengths_s != DAY_S) & (ends_s == lengths_s)).any():
        return None
    return _midnights(days, zone.tz).tz_convert("UTC") + pd.to_timedelta(stamps.clock_s, unit="s")


def _midnights(dates: pd.DatetimeIndex, tz: str | tzinfo) -> pd.DatetimeIndex:
    return dates.tz_localize(tz, ambiguous=True, nonexistent="shift_forward")
