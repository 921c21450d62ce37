"""A model made ready for some days: its networks, and the calendar effects that go with them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feederfleet.forecasting.trips.clock import LENGTHS
from feederfleet.forecasting.trips.effects import Effects, fit_effects, with_forecast_effects
from feederfleet.forecasting.trips.log import Log
from feederfleet.forecasting.trips.model import Weights
from feederfleet.forecasting.trips.rollout import Factors, Horizon

# A shorter log can't tell a weekday's effect from a day's.
FEWEST_DAYS = 15
_NO_FACTORS = Factors(
    np.zeros((0, 0, 0)), np.zeros((0, 0, 0)), np.ones((1, LENGTHS)), np.zeros(LENGTHS), np.inf
)


@dataclass(frozen=True)
class Forecaster:
    """Many runs only draw trips or only forecast stays, so effects are fitted when first needed."""

    weights: Weights
    known: Log
    temperature: np.ndarray
    required: tuple[float, float]

    @cached_property
    def forecast_weights(self) -> Weights:
        if not self._has_effects:
            return self.weights
        return with_forecast_effects(self.weights, self.known, self.temperature, self.required)

    def horizon(
        self, now_h: float, until_h: float, rng: np.random.Generator, futures: int | None = None
    ) -> Horizon:
        """For so many futures as seen from now_h, or else for the one that is to come true."""
        factors = _NO_FACTORS
        if self._has_effects and until_h > now_h:
            effects = self._effects
            shared = effects.factors(now_h, until_h, rng, futures)
            factors = Factors(
                shared,
                effects.driver_factors,
                effects.stay_factors,
                effects.stay_skew,
                self.known.top_rate,
            )
        known_h = until_h if futures is None else now_h
        return Horizon(float(now_h), float(until_h), self.temperature, float(known_h), factors)

    @cached_property
    def _has_effects(self) -> bool:
        """Monte Carlo and the published method have no hidden layers, and are drawn as they are."""
        long_enough = self.known.end_h - self.known.start_h >= 24 * FEWEST_DAYS
        return bool(self.weights.hidden.any()) and self.known.dated and long_enough

    @cached_property
    def _effects(self) -> Effects:
        return fit_effects(self.weights, self.known, self.temperature, self.required)
