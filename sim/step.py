"""What came of one decision."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from feederfleet.agents.market.costs import Costing
from feederfleet.sim.feeder import Span


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """What came of one decision. Figures are worked out when they are read."""

    number: int
    """From the start of the warm-up."""
    granted_kw: np.ndarray
    """The mean power over the step, for each row of its view."""
    _span: Span
    _ledger: np.ndarray
    _costing: Costing
    _verdict: tuple[bool, float] | None = None

    @property
    def time(self) -> pd.Timestamp:
        """Local start of the step."""
        return self._span.world.clock.times[self.number]

    @property
    def recorded(self) -> bool:
        """False in the warm-up, which results leave out."""
        return self.number >= self._span.world.clock.recorded.start

    @property
    def ev_kw(self) -> float:
        """The fleet's net power."""
        return float(self._span.site_kw[self.number - self._span.steps.start].sum())

    @property
    def cost(self) -> float:
        """The step's part of `schedule_cost`. NaN on warm-up days that the prices don't cover."""
        return float(
            self._costing.of(self._ledger, slice(self.number, self.number + 1)).schedule[0]
        )

    @property
    def shortfall_kwh(self) -> float:
        """Missing to the minimum charge of those who left in the step."""
        return float(self._ledger[self.number]["shortfall_kwh"])

    @property
    def limits_held(self) -> bool:
        """Whether every voltage and loading was within its limit, by AC power flow."""
        return not self._judged()[0]

    @property
    def vehicle_excess_pu(self) -> float:
        """The most by which vehicles broke or worsened a limit, in pu of voltage or of rated
        current. 0 if they did neither."""
        return self._judged()[1]

    def _judged(self) -> tuple[bool, float]:
        self._verdict = self._verdict or self._span.judge_at(self.number)
        return self._verdict

    def __repr__(self) -> str:
        return f"<Step at {self.time:%Y-%m-%d %H:%M}: {self.ev_kw:,.1f} kW>"
