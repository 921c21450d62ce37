"""Finding the faulty readings of a load series.

Weather moves load smoothly, while outages, transfers and glitches switch it. So a stretch is
faulty when it lies far outside what its clock time usually reads and also begins or ends with a
jump. That leaves a cold snap's peak alone, however high.
"""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import at_times, by_day, locate, slots_for, step_of

WINDOW_DAYS = 35
# How far beyond the usual readings a fault lies, and how far it jumps, as a share of the load.
MARGIN = 0.3
FAULTS = (
    "outages read as zero",
    "negative glitches",
    "sudden drops",
    "surges or load transfers",
)


def find_faults(load: pd.Series, *, hindsight: bool) -> pd.Series:
    """Each reading's kind of fault, as a category that is NaN for a good one.

    Without hindsight a reading is judged by earlier ones only, as a forecast must judge it.
    """
    times, values = load.index, load.to_numpy(float)
    step = step_of(times)
    slots = slots_for(step)

    def usual(table: pd.DataFrame, quantile: float) -> pd.DataFrame:
        rolled = table.rolling(WINDOW_DAYS, min_periods=3, center=hindsight).quantile(quantile)
        return rolled.ffill().bfill() if hindsight else rolled.ffill().shift()

    def usual_a_day(daily: pd.Series, quantile: float = 0.5) -> np.ndarray:
        rolled = usual(daily.to_frame(), quantile).iloc[:, 0]
        return rolled.reindex(locate(times, slots)[0]).to_numpy()

    # Zeros are left out, or a long outage would become the usual reading.
    table = by_day(load.where(load != 0), slots)
    low, high = at_times(usual(table, 0.25), times), at_times(usual(table, 0.75), times)
    level = usual_a_day(table.abs().mean(axis=1))
    hour = max(pd.Timedelta(hours=1) // step, 1)

    def switched(edge: np.ndarray, sign: int, margin: np.ndarray) -> np.ndarray:
        beyond = sign * (values - edge)
        # Sun and small feeders are jumpy by nature: a fault must outdo an ordinary day's worst.
        jumps = by_day(pd.Series(beyond, times).diff(hour).abs(), slots).max(axis=1)
        least = np.fmax(MARGIN * np.maximum(np.abs(edge), level), 3 * usual_a_day(jumps))
        if slots == 1:
            # Between daily readings, weather jumps too.
            least = np.fmax(least, level if sign > 0 else 0.75 * level)
        found = np.zeros(len(values), dtype=bool)
        for way in (slice(None), slice(None, None, -1))[: 1 + hindsight]:
            # A holiday's flat morning is far from the usual one, but the readings don't jump.
            jump = np.minimum(_change(beyond[way], hour), _change(sign * values[way], hour))
            over = (beyond <= margin)[way] | (_change(beyond[way], hour) < -least[way])
            found[way] |= _latch(~over, jump > least[way])
        if hindsight:
            # The readings in the middle of the jump belong to it.
            found = np.convolve(found, np.ones(2 * hour + 1))[hour:-hour] > 0
        return found & (beyond > margin)

    # Net load slides below zero where the sun is strong; a glitch falls there from a normal value.
    never_low = usual_a_day(table.min(axis=1), 0.1) > 0.15 * level
    fell = np.concatenate([[False], ~(values[:-1] < 0.6 * low[1:])])
    kinds = (
        (values == 0) & (np.minimum(np.abs(low), np.abs(high)) > 0.1 * level),
        _latch(values < 0, fell & never_low),
        switched(low, -1, 0.4 * np.maximum(np.abs(low), level)),
        switched(high, 1, 0.7 * MARGIN * np.maximum(np.abs(high), level)),
    )
    codes = np.select(kinds, range(len(FAULTS)), -1)
    return pd.Series(pd.Categorical.from_codes(codes, FAULTS), times)


def no_faults(load: pd.Series) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(np.full(len(load), -1), FAULTS), load.index)


def trusted(load: pd.DataFrame, *, clean: bool, hindsight: bool) -> tuple[pd.Series, pd.Series]:
    """The readings that a model may learn from, NaN for the others, and the faults among them."""
    # A filled gap was drawn towards a later reading, so it is no more known than an empty one.
    readings = load["load"].mask(load["filled"]) if "filled" in load else load["load"]
    faults = find_faults(readings, hindsight=hindsight) if clean else no_faults(readings)
    return readings.where(faults.isna()), faults


def describe_faults(faults: pd.Series) -> list[str]:
    """A phrase for each kind of fault, with its count and dates."""
    phrases = []
    for kind, found in faults.dropna().groupby(faults, observed=True):
        days = found.index.strftime("%Y-%m-%d").unique()
        more = f" and {len(days) - 5} more days" if len(days) > 5 else ""
        phrases.append(f"{kind}, {len(found):,} readings on {', '.join(days[:5])}{more}")
    return phrases


def cleaning_notes(readings: pd.Series, faults: pd.Series) -> list[str]:
    """What was left out of a history, in sentences."""
    notes = [f"Left out of the load history: {phrase}." for phrase in describe_faults(faults)]
    if missing := int((readings.isna() & faults.isna()).sum()):
        notes.append(f"Left out of the load history: gaps, {missing:,} readings.")
    if doubled := int(readings.index.tz_localize(None).duplicated().sum()):
        notes.append(
            f"{doubled:,} load readings repeat a clock time when the clocks go back; "
            "the forecast learns from the mean of each pair."
        )
    return notes


def _change(values: np.ndarray, steps: int) -> np.ndarray:
    """The rise since `steps` readings earlier, or since the last reading before a gap."""
    series = pd.Series(values)
    return (series - series.ffill().shift(steps)).to_numpy()


def _latch(outside: np.ndarray, trigger: np.ndarray) -> np.ndarray:
    """True from a trigger to the end of its stretch of `outside`."""
    position = np.arange(len(outside))
    last_trigger = np.maximum.accumulate(np.where(outside & trigger, position, -1))
    last_inside = np.maximum.accumulate(np.where(outside, -1, position))
    return last_trigger > last_inside
