"""What a strategy may know of prices: those published so far, and forecasts of the rest."""

import numpy as np
import pandas as pd

from feederfleet.agents.market.prices import MarketPrices
from feederfleet.agents.market.settings import MarketSettings
from feederfleet.errors import InputError
from feederfleet.forecasting.prices import forecast_spread
from feederfleet.forecasting.protocols import PriceForecaster, checked

# Results of the auction are out an hour later.
_AUCTION_H = 1.0
_FORECAST_DAYS = 3


class PriceForecasts:
    def __init__(
        self, prices: MarketPrices, market: MarketSettings, forecaster: PriceForecaster
    ) -> None:
        self._forecaster = forecaster
        self._prices, self._foresight = prices, market.foresight
        self.gates = prices.clock.daily_steps(market.gate_closure, market.gate_timezone)
        """The step of each day at which the auction for the next day closes."""
        self._unpriced = bool(np.isnan(prices.day_ahead[prices.recorded.start]))
        self._day_ahead, self._day_ahead_as_of = np.empty(0), (-1, -1)

    def published(self, step: int) -> int:
        """The number of intervals whose day-ahead price is known at this step."""
        prices, clock = self._prices, self._prices.clock
        if self._unpriced:
            raise InputError('The strategy reads prices; add "prices" to its `needs`.')
        if self._foresight == "perfect":
            return len(prices.day_ahead)
        wait = 0 if self._foresight == "day-ahead" else _AUCTION_H / clock.step_h
        # The first day's auction is held as the run begins.
        auctions = (step >= wait) + int(self.gates.searchsorted(step - wait, side="right"))
        return int(prices.day_starts[min(auctions, len(prices.day_starts) - 1)])

    def day_ahead(self, step: int) -> np.ndarray:
        """A price for every interval up to some days after this step: published, or forecast."""
        prices, known = self._prices, self.published(step)
        today = prices.day[step // prices.steps_per_interval]
        if self._day_ahead_as_of != (known, today):
            first, until = prices.day_starts.take([today, today + _FORECAST_DAYS + 1], mode="clip")
            self._day_ahead = self._completed(known, first, until)
            self._day_ahead_as_of = known, today
        return self._day_ahead

    def spread(self, step: int, count: int) -> np.ndarray:
        """Real-time less day-ahead price for `count` intervals from this step's on."""
        prices = self._prices
        now = step // prices.steps_per_interval
        return forecast_spread(
            prices.real_time[:now], prices.day_ahead[:now], prices.interval_h, count
        )

    def carbon(self, step: int, intervals: np.ndarray) -> np.ndarray:
        """Grams a kWh: known as far as prices are published, and then as on the last known day."""
        prices = self._prices
        if prices.carbon is None:
            return np.zeros(len(intervals))
        last, day = max(self.published(step) - 1, 0), round(24 / prices.interval_h)
        known = np.minimum(intervals, last - (last - intervals) % day)
        carbon = prices.carbon.take(known, mode="clip")
        if np.isnan(carbon).all():
            return np.zeros(len(intervals))
        return np.nan_to_num(carbon, nan=np.nanmean(carbon))

    def _completed(self, known: int, today: int, until: int) -> np.ndarray:
        """The first `known` prices, with forecasts for those missing from `today` to `until`."""
        price = self._prices.day_ahead.copy()
        price[known:] = np.nan
        missing = today + np.flatnonzero(np.isnan(price[today:until]))
        if len(missing):
            before, first = len(self._prices.history), missing[0]
            times, history = self._prices.times, np.append(self._prices.history, price[:first])
            published = pd.Series(history, times[: len(history)], name="day_ahead").dropna()
            answer = self._forecaster.forecast(published, times[before + first : before + until])
            price[missing] = checked("market.forecast", answer, until - first)[missing - first]
        return price
