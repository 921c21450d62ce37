"""The strongest simple rule: each vehicle charges in the cheapest hours that it can count on."""

import numpy as np

from feederfleet.agents.market.prices import KWH_PER_MWH
from feederfleet.agents.strategies.view import View

HORIZON_H = 48
# The accepted chance of leaving before the battery is full.
NOT_FULL_RISK = 0.1


class CheapestHours:
    """The minimum charge by its deadline, and a full battery by an early departure, at the least
    day-ahead price with tariff and carbon. It never discharges."""

    def decide(self, view: View) -> np.ndarray:
        price = view.forecast_step_prices(HORIZON_H)[0]
        price = price + view.forecast_step_surcharges(HORIZON_H)[0]
        edges_h = view.now_h + view.step_h * np.arange(len(price) + 1)
        cheaper_h, spread_h = (
            np.append(0, np.cumsum(price < level)) * view.step_h
            for level in (price[0] - 1e-9, _spreading_price(view, price))
        )
        charger_kw, minimum_kw = view.charger_kw, view.minimum_kw
        start_h = np.maximum(view.ready_h, view.now_h)

        def due_kw(energy_kwh: np.ndarray, by_h: np.ndarray) -> np.ndarray:
            """The power for what the cheaper hours before `by_h` can't give."""
            steady_kw = energy_kwh / np.maximum(np.interp(by_h, edges_h, spread_h), 1e-12)
            rate_kw = steady_kw.clip(minimum_kw, charger_kw)
            due_kwh = energy_kwh - rate_kw * np.interp(by_h, edges_h, cheaper_h)
            hours = np.maximum(np.minimum(by_h, edges_h[1]) - start_h, 1e-9)
            return (due_kwh / hours).clip(minimum_kw, rate_kw) * (due_kwh > 1e-9)

        needed_kw = due_kw(view.needed_kwh, view.deadline_h)
        power_kw = np.maximum(needed_kw, due_kw(view.room_kwh, view.departure_h(NOT_FULL_RISK)))
        return np.where(view.plug_needed, charger_kw, power_kw)


def _spreading_price(view: View, price: np.ndarray) -> float:
    """Under a peak charge, charging is spread evenly over the hours below this price: the one at
    which a kW more in all of them would save just what it adds to a day's share of the charge."""
    if not view.tariff.peak_per_kw:
        return -np.inf
    per_mw_day = view.tariff.peak_per_kw * KWH_PER_MWH / view.time.days_in_month
    day = np.sort(price[: round(24 / view.step_h)])
    return ((per_mw_day / view.step_h + day.cumsum()) / np.arange(1, len(day) + 1)).min()
