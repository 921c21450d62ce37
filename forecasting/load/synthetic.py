"""A made-up history of a heating-led residential feeder in northern Europe, with its weather."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.days import dates
from feederfleet.forecasting.load.weather import Weather

DAYS = np.arange(np.datetime64("2024-01-01"), np.datetime64("2026-01-01")).astype(int)
SLOTS = 96
PEAK_KW = 310.0
LATITUDE = np.radians(55.7)


def household_shape(slots: int, weekend: np.ndarray) -> np.ndarray:
    """(days, slots): what homes draw on a winter's day, as a share of the evening peak."""
    hour = (np.arange(slots) + 0.5) * 24 / slots

    def bump(centre_h: float, width_h: float) -> np.ndarray:
        return np.exp(-0.5 * (((hour - centre_h + 12) % 24 - 12) / width_h) ** 2)

    evening = 0.32 + 0.53 * bump(18.2, 1.7) + 0.28 * bump(21.3, 1.5)
    morning = np.where(weekend[:, None], 0.24 * bump(9.6, 1.7), 0.30 * bump(7.4, 1.1))
    return evening + morning + np.where(weekend[:, None], 0.28, 0.2) * bump(13, 3.2)


def synthetic_history() -> tuple[pd.DataFrame, Weather]:
    """Load in kW and weather by day and slot: always the same, in any time zone's clock."""
    rng = np.random.default_rng(2024)
    when = dates(DAYS)
    hour = (np.arange(SLOTS) + 0.5) * 24 / SLOTS
    year = 2 * np.pi * when.dayofyear.to_numpy()[:, None] / 365.25

    def wander(memory_h: float) -> np.ndarray:
        # The extra month lets the filters forget their first draw.
        noise = _lagged(rng.normal(size=(30 + len(DAYS), SLOTS)), memory_h)
        smooth = _lagged(noise, memory_h / 4)[30:]
        return smooth / smooth.std()

    cloud = 1 / (1 + np.exp(-0.4 - 1.5 * wander(16)))
    tilt = np.radians(-23.44) * np.cos(year + 0.17)
    sun = np.sin(LATITUDE) * np.sin(tilt) - np.cos(LATITUDE) * np.cos(tilt) * np.cos(
        np.pi * hour / 12
    )
    irradiance = 1000 * np.maximum(sun, 0) ** 1.15 * (1 - 0.75 * cloud**2)
    swing = (2.8 - 1.6 * np.cos(year)) * (1.3 - 0.7 * cloud) * np.cos(np.pi * (hour - 15) / 12)
    temperature = 9 - 8.5 * np.cos(year - 0.4) + (2.8 + 0.6 * np.cos(year)) * wander(72) + swing

    shape = household_shape(SLOTS, np.asarray(when.dayofweek >= 5))
    # Walls hold heat for half a day, and thermostats are set back at night.
    heating = 0.02 * np.maximum(15.5 - _lagged(temperature - irradiance / 120, 12), 0)
    lighting = 0.12 * np.exp(-irradiance / 40)
    load = shape * (0.62 + lighting + 0.8 * heating) + 0.25 * heating
    load *= 1 + 0.018 * wander(20) + 0.015 * wander(0.7)
    weather = {
        "temperature": temperature,
        "temperature_max": temperature.max(axis=1),
        "temperature_min": temperature.min(axis=1),
        "humidity": 62 + 28 * cloud.mean(axis=1) + 6 * np.cos(year[:, 0]),
        "rain": 80 * np.maximum(cloud - 0.8, 0).mean(axis=1),
        "irradiance": irradiance,
    }
    # Rounded like readings, so that the last digits of a machine's sines don't change the fit.
    return pd.DataFrame(load * PEAK_KW / load.max(), DAYS).round(2), {
        name: pd.DataFrame(values, DAYS).round(1) for name, values in weather.items()
    }


def _lagged(values: np.ndarray, memory_h: float) -> np.ndarray:
    series = pd.Series(values.ravel()).ewm(span=max(2 * memory_h * SLOTS / 24, 1), adjust=False)
    return series.mean().to_numpy().reshape(values.shape)
