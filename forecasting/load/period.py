"""The base load of a run: what happens at each step, and what was forecast for it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from feederfleet.common.streams import stream
from feederfleet.errors import InputError
from feederfleet.forecasting.load.cleaning import describe_faults
from feederfleet.forecasting.load.days import at_times, dates, locate, span, step_of
from feederfleet.forecasting.load.features import LOOKBACK_DAYS
from feederfleet.forecasting.load.history import History
from feederfleet.forecasting.load.model import LoadModel
from feederfleet.forecasting.load.settings import LoadSettings
from feederfleet.forecasting.load.synthetic import household_shape
from feederfleet.forecasting.load.weather import days_with, lagged
from feederfleet.forecasting.load.whatif import season_gap_d, stand_in

Range = tuple[pd.Timestamp, pd.Timestamp]
# A simulated day takes its error from one of this many held-out days nearest in the year.
ERROR_DAYS = 40


def parts_of(load: pd.DataFrame) -> list[str]:
    """The columns that measure a bus or a load each, and add up to the whole."""
    return [name for name in load if name.startswith(("bus_", "meter_"))]


@dataclass(frozen=True)
class _Outline:
    """The part of a period that no seed changes, in the file's unit."""

    readings: pd.DataFrame
    """The good readings of `load` and of its parts, NaN where there are none."""
    forecast: np.ndarray
    simulated: np.ndarray
    weather: dict[str, np.ndarray]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class BaseLoad:
    """A load history with its model, ready to give any period."""

    settings: LoadSettings
    synthetic: bool
    peak: float
    """The highest reading, or base_load.peak."""
    notes: tuple[str, ...]
    readings: pd.DataFrame
    """`load` and any parts of it, as in the file."""
    faults: pd.Series
    history: History
    """Cleaned without hindsight, since forecasts are made from it."""
    part_profile_kw: pd.DataFrame
    """Each part's mean load by slot."""
    model: LoadModel | None
    rated_kw: float | None = None
    """The network's rated load, if the readings are believed as kW. Else `peak` maps to it."""
    own_weather: bool = False
    """Whether the weather is the user's, though the load is synthetic."""
    _last: dict[tuple, _Outline] = field(default_factory=dict, init=False, repr=False)

    @property
    def measured(self) -> bool:
        return self.rated_kw is not None

    def period(
        self, start: pd.Timestamp, end: pd.Timestamp, seed: int, *, required: Range
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The load over [start, end) at the history's step, and notes on where it came from.

        `actual` and `forecast` are per unit of rated load, the forecast as known at noon the day
        before. `temperature`, `lagged_temperature` and `irradiance` are there if known. Each part
        of the load adds its own name and `forecast_<name>`, in kW. Only the `required` range must
        have data.
        """
        key = (start, end, *required)
        outline = self._last.get(key) or self._outline(start, end, required)
        self._last.clear()
        self._last[key] = outline

        times, forecast = outline.readings.index, outline.forecast
        actual = outline.readings["load"].to_numpy()
        actual = np.where(np.isnan(actual), forecast, actual)
        if self.model and outline.simulated.any():
            errors = _drawn_errors(self.model, times, seed)
            drawn = self.model.unscaled(self.model.scaled(forecast) + errors)
            actual = np.where(outline.simulated, drawn, actual)
        grown = 1 + self.settings.growth
        rated = self.rated_kw or self.peak
        table = {"actual": actual * grown / rated, "forecast": forecast * grown / rated}
        frame = pd.DataFrame(table | outline.weather, times)
        if parts := list(self.part_profile_kw):
            usual_kw = self.part_profile_kw.to_numpy()[locate(times, len(self.part_profile_kw))[1]]
            read_kw = outline.readings[parts].to_numpy()
            read_kw = np.where(np.isnan(read_kw), usual_kw, read_kw)
            kw = np.hstack([_summing_to(actual, read_kw), _summing_to(forecast, usual_kw)])
            names = [*parts, *(f"forecast_{part}" for part in parts)]
            frame = frame.join(pd.DataFrame(grown * kw, times, names))
        return frame, outline.notes

    def _outline(self, start: pd.Timestamp, end: pd.Timestamp, required: Range) -> _Outline:
        index, slots = self.readings.index, self.history.load.shape[1]
        step = step_of(index)
        first = index[0] + (start - index[0]) // step * step
        times = pd.date_range(first, end.tz_convert(index.tz), freq=step, inclusive="left")
        needed = np.asarray((times + step > required[0]) & (times < required[1]))
        # Nearest, because daily readings are an hour off a regular grid for half the year.
        row = index.get_indexer(times, method="nearest", tolerance=step / 3)
        readings = self.readings.iloc[row].set_axis(times)
        readings[row < 0] = np.nan
        faults = self.faults.iloc[row].set_axis(times).where(row >= 0)
        beyond = (row < 0) & (self.synthetic | (times > index[-1]))
        self._require_data(times[needed], readings["load"][needed], beyond[needed])
        readings[faults.notna()] = np.nan

        day = locate(times, slots)[0]
        days = np.arange(day.min() - LOOKBACK_DAYS, day.max() + 1)
        own = self.history.load.index
        # Days after the last reading have stand-ins. Before the first they would leak the future.
        outside = days >= own[-1] if self.model else np.zeros(len(days), dtype=bool)
        if self.synthetic:
            outside = ~np.isin(days, own)
        offset = self.settings.temperature_offset
        history = stand_in(self.history, days, outside, self.model, offset)
        informed = self.model.forecast(history, day.min()) if self.model else history.last_week()
        if self.synthetic and not self.model:
            readings["load"] = at_times(history.load, times)
        forecast = at_times(informed, times)
        if (blind := np.isnan(forecast)).any():
            shape = household_shape(slots, np.asarray(dates(days).dayofweek >= 5))
            forecast[blind] = at_times(pd.DataFrame(self.peak * shape, days), times)[blind]

        notes = [
            f"Faulty load inside the run is replaced by its forecast: {phrase}. "
            "base_load.clean = false keeps every reading."
            for phrase in describe_faults(faults[needed])
        ]
        if (unforeseen := needed & blind).any():
            notes.append(
                f"No earlier load is known when the bids for {span(times[unforeseen])} close, "
                "so their forecast is a standard household day that reaches the peak."
            )
        if (needed & beyond).any():
            notes += self._notes_beyond(times[needed & beyond])
        if self.model and self.model.meta["days"][1] > day[needed][0]:
            notes.append(
                f"The load model was trained on {span(self.model.trained_on)}, which doesn't end "
                "before the run, so its forecasts are better than they would have been."
            )
        notes += self._weather_notes(history, np.unique(day[needed]))
        # A day's mean irradiance would shine all night.
        weather = {
            name: at_times(table.reindex(columns=range(slots)).ffill(axis=1).ffill().bfill(), times)
            for name, table in history.weather.items()
            if (name == "temperature" or (name == "irradiance" and table.shape[1] > 1))
            and table.notna().any(axis=None)
        }
        if "temperature" in weather:
            weather["lagged_temperature"] = lagged(history.weather["temperature"])[day].to_numpy()
        return _Outline(readings, forecast, beyond | (offset != 0), weather, tuple(notes))

    def _require_data(self, times: pd.DatetimeIndex, load: pd.Series, beyond: np.ndarray) -> None:
        if self.synthetic:
            return
        index = self.readings.index
        key = "base_load.meters" if "meter_0" in self.readings else "base_load.file"
        ranges = f"{key} covers {span(index)}, but the run needs {span(times)}."
        mend = "Move start or base_load.start into the file, shorten days, or give a longer file"
        if times[0] < index[0] - step_of(index) / 3:
            raise InputError(f"{ranges} {mend}.")
        if beyond.any() and self.settings.model == "measured":
            raise InputError(f'{ranges} {mend}; model = "sa-bp" can go past the end of a file.')
        if beyond.any() and (self.model is None or len(index) < len(times)):
            raise InputError(f"{ranges} It is too short to model the rest from. {mend}.")
        if (gap := load.isna().to_numpy() & ~beyond).any():
            raise InputError(
                f"{key} lacks {gap.sum():,} readings inside the run, on {span(times[gap])}"
                f", from {times[gap][0]:%H:%M}. Fill the gap, or move start or base_load.start."
            )

    def _notes_beyond(self, times: pd.DatetimeIndex) -> list[str]:
        source = "the history's latest days of that season"
        if self.model:
            source = f"modelled: the forecast from {source}, plus the error of a held-out day"
        notes = [
            f"The load history covers {span(self.readings.index)}, so the load of {span(times)} "
            f"is {'' if self.model else 'copied from '}{source}."
        ]
        own = self.history.days_read(1e-6).to_numpy()
        days = np.unique(locate(times, self.history.load.shape[1])[0])[:366]
        if (gap_d := season_gap_d(days, own).min(axis=1).max()) > 30:
            notes.append(
                f"The history lacks that season: its nearest days are up to {gap_d:.0f} days away "
                "in the year, so the modelled load is a rough guess."
            )
        return notes

    def _weather_notes(self, history: History, days: np.ndarray) -> list[str]:
        if not history.weather:
            return []
        notes = []
        recorded = days_with(self.history.weather)
        lacking = days[~np.isin(days, recorded)]
        if len(lacking) and (self.own_weather or not self.synthetic):
            notes.append(
                f"The weather lacks {span(dates(lacking))}; the nearest recorded days of that "
                "season stand in."
            )
        if self.model is None or "temperature_range" not in self.model.arrays:
            return notes
        low, high = self.model.arrays["temperature_range"]
        daily = history.weather["temperature"].loc[days].mean(axis=1)
        if daily.min() < low or daily.max() > high:
            notes.append(
                f"The run's daily mean temperatures, {daily.min():.1f} to {daily.max():.1f} °C, go "
                f"outside the training range of {low:.1f} to {high:.1f} °C: the load there is "
                "an extrapolation."
            )
        return notes


def _drawn_errors(model: LoadModel, times: pd.DatetimeIndex, seed: int) -> np.ndarray:
    """A held-out day's error for each day, the same in every period that contains the day."""
    errors, held_out = model.arrays["errors"], model.arrays["error_days"]
    day, slot = locate(times, errors.shape[1])
    days, position = np.unique(day, return_inverse=True)
    near = np.argsort(season_gap_d(days, held_out), axis=1, kind="stable")[:, :ERROR_DAYS]
    drawn = [
        stream(seed, "forecast errors", number % 2**32).choice(choices)
        for number, choices in zip(days, near, strict=True)
    ]
    return errors[np.array(drawn)[position], slot]


def _summing_to(total_kw: np.ndarray, part_kw: np.ndarray) -> np.ndarray:
    """(steps, parts): the parts' load, with what it lacks of the total shared out by size."""
    size = np.abs(part_kw) + 1e-12
    lacking_kw = total_kw - part_kw.sum(axis=1)
    return part_kw + size * (lacking_kw / size.sum(axis=1))[:, None]
