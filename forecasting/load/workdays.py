"""Work days, weekends and public holidays."""

import numpy as np
import pandas as pd

from feederfleet.errors import InputError
from feederfleet.forecasting.load.days import dates

WORK, SATURDAY, REST = range(3)
NEAR_DAYS = 21


def calendar(days: np.ndarray | pd.Index, country: str | None) -> pd.DataFrame:
    """For consecutive days: the `kind` of each, and where it lies among holidays.

    A break is a holiday with the days off that join it. `length` is that of the day's own break,
    and the `before` and `after` columns fade with the distance to the next and the last break.
    """
    margin = 2 * NEAR_DAYS
    wide = np.arange(days[0] - margin, days[-1] + margin + 1)
    when = dates(wide)
    holiday, off = _days_off(when, country)
    stretch = np.cumsum(~off)
    in_break = off & (np.bincount(stretch, holiday)[stretch] > 0)
    length = np.bincount(stretch, off)[stretch] * in_break
    eve = np.roll(off & ~in_break, -1)
    table = pd.DataFrame(
        {
            "kind": np.select([~off, eve & ~in_break], [WORK, SATURDAY], REST),
            "off": off,
            "holiday": holiday,
            "in_break": in_break,
            "length": np.minimum(length, 7) / 7,
        },
        wide,
    )
    for name, marked, fading_d in (("", in_break, 1.5), ("long_", length >= 5, 7.0)):
        marks = pd.Series(np.where(marked, wide, np.nan), wide)
        for side, nearest in (("before", marks.bfill), ("after", marks.ffill)):
            distance_d = (nearest(limit=NEAR_DAYS) - wide).abs().where(~marked)
            table[name + side] = np.exp(-(distance_d - 1) / fading_d).fillna(0)
    return table.loc[days].astype(float)


def _days_off(when: pd.DatetimeIndex, country: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Which dates are public holidays, and which are not worked."""
    if country is None:
        return np.zeros(len(when), dtype=bool), np.asarray(when.dayofweek >= 5)
    import holidays

    code, _, region = country.upper().partition("-")
    try:
        listed = holidays.country_holidays(code, region or None, years=set(when.year))
    except NotImplementedError as error:
        raise InputError(
            f'base_load.country = "{country}": {error}. Give an ISO 3166 code such as "CN", '
            'with a region if need be, as in "GB-ENG".'
        ) from error
    return (
        np.array([date in listed for date in when.date]),
        np.array([not listed.is_working_day(date) for date in when.date]),
    )
