"""What the aggregator may know of a fleet's future."""

from bisect import bisect_right

import numpy as np

from feederfleet.common.streams import stream
from feederfleet.forecasting.trips.forecaster import Forecaster
from feederfleet.forecasting.trips.rollout import Present, draw, follow
from feederfleet.forecasting.trips.stays import Drawn, Expected, Stays


class Outlook:
    """Reads a stay only once it has begun, and its end only once that has passed."""

    def __init__(
        self,
        model: Forecaster,
        start: Present,
        stays: Stays,
        seed: int,
        departures: "Outlook | None" = None,
    ) -> None:
        """`departures` forecasts the real stays, if another model is to than draws the futures."""
        self._departures = departures
        self._model, self._start, self._stays, self._seed = model, start, stays, seed
        self._in_time = np.argsort(stays.plug_in_h, kind="stable")
        self._present: Present | None = None
        self._followed = 0

    def expected(self) -> Expected:
        """A row for each stay, from what was known at its plug-in."""
        if self._departures:
            return self._departures.expected()
        model = self._model
        return follow(model.forecast_weights, self._rewound(), self._stays, model.temperature, True)

    def draw(self, now_h: float, until_h: float, count: int, *, expect: bool = True) -> Drawn:
        """Futures from now_h: the stays under way, then all that begin before until_h.

        Without `expect` they come sooner, and with no forecasts of their stays.
        """
        begun = bisect_right(self._in_time, now_h, key=self._stays.plug_in_h.__getitem__)
        if self._present is None or begun < self._followed:
            self._present, self._followed = self._rewound(), 0
        new = self._stays[self._in_time[self._followed : begun]]
        follow(self._model.weights, self._present, new, self._model.temperature, False)
        self._followed = begun
        rng = stream(self._seed, "futures", abs(round(now_h * 60)))
        keys = rng.integers(2**64, size=(len(self._present.last), count), dtype=np.uint64)
        horizon = self._model.horizon(now_h, until_h, rng, count)
        return Drawn(*draw(self._model.forecast_weights, self._present, keys, horizon, expect))

    def _rewound(self) -> Present:
        """The start, with a state for each vehicle that following may change."""
        start = self._start
        own = np.arange(len(start.state))
        return start._replace(states=start.states[start.state], state=own, last=start.last.copy())
