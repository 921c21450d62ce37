"""What a schedule costs on one basis for every strategy, step by step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from feederfleet.agents.market.prices import KWH_PER_MWH, MarketPrices
from feederfleet.agents.market.settings import MarketSettings
from feederfleet.agents.market.tariff import Tariff
from feederfleet.agents.vehicles.wear import Wear

# What a kWh costs in one step.
RATES = np.dtype(
    [(name, "f8") for name in ("spot", "unbought", "uncharged", "on_import", "on_export")]
)


@dataclass(frozen=True)
class StepCosts:
    spot: np.ndarray
    tariff: np.ndarray
    wear: np.ndarray
    uncharged: np.ndarray
    unbought: np.ndarray
    """Energy that came from elsewhere, less the gain in stored energy, at what it would cost to
    charge it evenly over the recorded days: with losses, and with the tariff."""

    @property
    def schedule(self) -> np.ndarray:
        return self.spot + self.tariff + self.wear + self.uncharged + self.unbought


@register_jitable(inline="always")
def ledger_costs(totals: Any, rates: Any) -> tuple[Any, Any, Any, Any]:
    """Spot, tariff on energy, uncharged and unbought: of one LEDGER record, or of many."""
    charged_kwh, exported_kwh = totals["charged_kwh"], totals["exported_kwh"]
    return (
        (charged_kwh - exported_kwh) * rates["spot"],
        charged_kwh * rates["on_import"] + exported_kwh * rates["on_export"],
        totals["uncharged_kwh"] * rates["uncharged"],
        totals["unbought_kwh"] * rates["unbought"],
    )


class Costing:
    def __init__(
        self, prices: MarketPrices, market: MarketSettings, tariff: Tariff, wear: Wear
    ) -> None:
        self.tariff, self.wear = tariff, wear
        steps, day_ahead = prices.steps_per_interval, prices.day_ahead / KWH_PER_MWH
        highest = prices.highest(prices.real_time) / KWH_PER_MWH
        self.rates = rates = np.empty(end := prices.clock.recorded.stop, RATES)
        rates["spot"] = day_ahead.repeat(steps)[:end]
        rates["unbought"] = day_ahead[prices.recorded].mean() + tariff.even_load_per_kwh()
        rates["uncharged"] = market.uncharged_penalty * highest.repeat(steps)[:end]
        rates["on_import"] = tariff.import_per_kwh[:end]
        rates["on_export"] = tariff.settings.export_per_kwh

    def of(self, ledger: np.ndarray, steps: slice) -> StepCosts:
        spot, on_energy, uncharged, unbought = ledger_costs(ledger[steps], self.rates[steps])
        tariff, wear = on_energy + self.tariff.peak_cost(steps), self.wear.cost(steps).sum(axis=1)
        return StepCosts(spot, tariff, wear, uncharged, unbought)
