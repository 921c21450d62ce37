"""What a step reports in `info`, and the reward that is made of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numba.extending import register_jitable

FIGURES = (
    "cost",
    "spot_cost",
    "tariff_cost",
    "wear_cost",
    "uncharged_cost",
    "unbought_cost",
    "shortfall_kwh",
    "ev_kw",
    "violation",
    "vehicle_violation",
    "vehicle_excess_pu",
)


@register_jitable(inline="always")
def in_order(
    costs: tuple[float, ...], shortfall_kwh: float, ev_kw: float, violated: bool, excess_pu: float
) -> tuple[float, ...]:
    """A step's FIGURES, from the parts of its cost and the rest."""
    spot, tariff, wear, uncharged, unbought = costs
    parts = spot + tariff + wear + uncharged + unbought, spot, tariff, wear, uncharged, unbought
    return (*parts, shortfall_kwh, ev_kw, 1.0 * violated, 1.0 * (excess_pu > 0), excess_pu)


@dataclass(frozen=True)
class Reward:
    """Minus the step's cost and penalties, in the currency of the prices."""

    per_shortfall_kwh: float = 1.0
    """For each kWh that a vehicle leaves short of its minimum charge."""
    per_violation: float = 5.0
    """For a step in which vehicles cause or worsen a violation of the grid's limits."""

    def __call__(self, info: Mapping[str, Any]) -> Any:
        return -(
            info["cost"]
            + self.per_shortfall_kwh * info["shortfall_kwh"]
            + self.per_violation * info["vehicle_violation"]
        )
