"""Network tariffs: charges on energy by clock time, and on each meter's monthly peak."""

from functools import cached_property
from itertools import pairwise
from statistics import fmean

import numpy as np

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.settings import TariffSettings
from feederfleet.common.compiled import compiled

PEAK_RATE = np.dtype([("price", "f8"), ("ends_period", "?")], align=True)


class Tariff:
    """One run's tariff. `meter_kw` is (steps, meters), and is filled in as the run goes.

    Peaks are billed by period: the warm-up, and then the recorded part of each calendar month.
    """

    def __init__(self, settings: TariffSettings, clock: Clock, meter_kw: np.ndarray) -> None:
        self.settings, self._clock, self._meter_kw = settings, clock, meter_kw

    @cached_property
    def import_per_kwh(self) -> np.ndarray:
        """At each step of the clock: the mean over its minutes."""
        settings, clock = self.settings, self._clock
        if not settings.bands:
            return np.full(len(clock.times), settings.per_kwh)
        by_minute = np.full((12, 7, 24 * 60), settings.per_kwh, float)
        for band in settings.bands:
            by_minute[np.ix_(*map(list, band.covers()))] = band.per_kwh
        by_step = by_minute.reshape(12, 7, -1, clock.step_minutes).mean(axis=3)
        step_of_day = np.round(clock.hour_of_day / clock.step_h).astype(int)
        return by_step[clock.times.month - 1, clock.times.dayofweek, step_of_day]

    def even_load_per_kwh(self) -> float:
        """What a load that is constant over the recorded days pays, for its energy and its peak."""
        clock, settings = self._clock, self.settings
        per_kwh = float(self.import_per_kwh[clock.recorded].mean())
        if settings.peak_per_kw:
            month_days = clock.times[clock.recorded].days_in_month
            per_kwh += fmean(map(settings.peak_per_kwh, month_days))
        return per_kwh

    def period(self, step: int) -> slice:
        number = int(self._period_starts.searchsorted(step, side="right")) - 1
        number = min(number, len(self._period_starts) - 2)
        return slice(*self._period_starts[number : number + 2].tolist())

    def peak_price(self, step: int) -> float:
        """Of a kW in this step's period, which pays for its share of the month's days.

        The warm-up has the price of the first recorded period, so that strategies settle to it.
        """
        if not self.settings.peak_per_kw:
            return 0.0
        clock = self._clock
        period = self.period(max(step, clock.recorded.start))
        first, end = clock.day_starts.searchsorted([period.start, period.stop])
        month_days = clock.times[period.start].days_in_month
        return float(self.settings.peak_per_kw * (end - first) / month_days)

    def peak_kw(self, step: int) -> np.ndarray:
        """Each meter's highest power in the period, before this step."""
        return self._meter_kw[self.period(step).start : step].max(axis=0, initial=0)

    def peak_cost(self, steps: slice) -> np.ndarray:
        if not self.settings.peak_per_kw:
            return np.zeros(steps.stop - steps.start)
        return _peak_costs(self.peak_kw(steps.start), self._meter_kw[steps], self.peak_rates[steps])

    @cached_property
    def peak_rates(self) -> np.ndarray:
        """A PEAK_RATE record for each step."""
        rates = np.zeros(self._clock.recorded.stop, PEAK_RATE)
        for first, end in pairwise(self._period_starts.tolist()):
            rates["price"][first:end] = self.peak_price(first)
        rates["ends_period"][self._period_starts[1:-1] - 1] = True
        return rates

    @cached_property
    def _period_starts(self) -> np.ndarray:
        clock, recorded = self._clock, self._clock.recorded
        months = clock.day_starts[clock.midnights.day == 1].clip(recorded.start, recorded.stop)
        return np.unique([0, recorded.start, *months, recorded.stop])


@compiled(inline=True)
def bill_peaks(peak_kw: np.ndarray, meter_kw: np.ndarray, rate: np.void) -> float:
    """A step pays for as much as it raises the meters' peaks, which are brought up to date."""
    rise_kw = 0.0
    if rate["price"] > 0:
        for meter, power_kw in enumerate(meter_kw):
            rise_kw += max(power_kw - peak_kw[meter], 0.0)
            peak_kw[meter] = 0.0 if rate["ends_period"] else max(power_kw, peak_kw[meter])
    return rise_kw * rate["price"]


@compiled
def _peak_costs(peak_kw: np.ndarray, meter_kw: np.ndarray, rates: np.ndarray) -> np.ndarray:
    cost = np.empty(len(rates))
    for step, rate in enumerate(rates):
        cost[step] = bill_peaks(peak_kw, meter_kw[step], rate)
    return cost
