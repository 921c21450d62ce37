import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.load.base_load import prepare_base_load
from feederfleet.forecasting.load.settings import LoadSettings

ZONE = "Europe/Berlin"
DAY = pd.Timedelta(days=1)


@pytest.fixture
def feeder():
    """Makes load and weather from 2023-01-02, where each degree colder adds 4 kW."""

    def make(days=70, step="h"):
        rng = np.random.default_rng(1)
        first = pd.Timestamp("2023-01-02")
        times = pd.date_range(first, first + days * DAY, freq=step, tz=ZONE, inclusive="left")
        day = (times.tz_localize(None) - first).days
        hour = np.asarray(times.hour + times.minute / 60)
        daily = np.convolve(rng.normal(0, 2, days + 3), np.ones(4), "valid")
        outdoors = np.interp(day + hour / 24, np.arange(days) + 0.5, daily)
        shape = 200 - 60 * np.cos(np.pi * (hour - 5) / 12) - 20 * (times.dayofweek >= 5)
        load = shape - 4 * outdoors + rng.normal(0, 2, len(times))
        temperature = 3 + outdoors - 2 * np.cos(np.pi * (hour - 3) / 12)
        return (
            pd.DataFrame({"load": load, "filled": False}, times),
            pd.DataFrame({"temperature": temperature}, times),
        )

    return make


@pytest.fixture
def week():
    """Gives a run's recorded days and all its notes, with two days before and after as margin."""

    def run(load, weather=None, start="2023-03-01", days=7, seed=1, zone=ZONE, **settings):
        first, last = (pd.Timestamp(start) + n * DAY for n in (0, days))
        first, last = first.tz_localize(zone), last.tz_localize(zone)
        base = prepare_base_load(
            load, weather, LoadSettings(**settings), timezone=zone, before=first - 2 * DAY
        )
        table, notes = base.period(first - 2 * DAY, last + 2 * DAY, seed, required=(first, last))
        assert np.isfinite(table).all(axis=None)
        recorded = table[(table.index >= first) & (table.index < last)]
        kw = recorded.assign(**{n: recorded[n] * base.peak for n in ("actual", "forecast")})
        return kw.assign(peak=base.peak), " ".join(base.notes + notes)

    return run
