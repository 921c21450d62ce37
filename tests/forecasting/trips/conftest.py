import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.trips.drivers import prepare_drivers
from feederfleet.forecasting.trips.settings import TripModelSettings

MONDAY = pd.Timestamp("2021-03-01")
MONDAY_H = (MONDAY - pd.Timestamp(0)) / pd.Timedelta(hours=1)


@pytest.fixture(scope="session")
def day():
    """Wall-clock hours at a number of days after the logs' first midnight, a Monday."""
    return lambda number: MONDAY_H + 24.0 * number


@pytest.fixture(scope="session")
def table():
    """A tidy table from rows of driver, two times in hours after that midnight, and an amount."""

    def build(rows, columns=("plug_in", "plug_out", "energy_kwh")):
        frame = pd.DataFrame(list(rows), columns=["vehicle", *columns])
        for name in columns[:2]:
            times = MONDAY + pd.to_timedelta(frame[name], unit="h").dt.round("s")
            frame[name] = times.dt.tz_localize("Asia/Shanghai")
        return frame.astype({"vehicle": "string"})

    return build


@pytest.fixture(scope="session")
def habits(table):
    """Ten weeks of 12 drivers. Driver d leaves at about 05:00 + d/3 h and uses about 4 + 2d kWh."""
    rng = np.random.default_rng(0)
    return table(
        (
            f"driver {d}",
            24 * day + 16 + d / 3 + rng.normal(0, 0.5),
            24 * day + 29 + d / 3 + rng.normal(0, 0.25),
            (4 + 2 * d) * rng.lognormal(0, 0.15),
        )
        for d in range(12)
        for day in range(70)
        if day == 0 or rng.random() < 0.9
    )


@pytest.fixture(scope="session")
def quick():
    return TripModelSettings(units=8, epochs=25, max_patterns=3)


@pytest.fixture(scope="session")
def prepared(habits, quick, day):
    """Drivers whose models know the first six weeks."""

    def prepare(trips, forecast="lstm", log=habits, settings=quick, **more):
        more = {"before_h": day(42)} | more
        return prepare_drivers(log, settings, trips=trips, forecast=forecast, **more)

    return prepare


@pytest.fixture(scope="session")
def fleet(day):
    """A fleet for some days, with three of warm-up and two of look-ahead."""

    def build(drivers, vehicles, first=45, days=7, seed=1, **more):
        required = day(first), day(first + days)
        start_h, end_h = required[0] - 72, required[1] + 48
        return drivers.fleet(vehicles, start_h, end_h, seed, required=required, **more)

    return build
