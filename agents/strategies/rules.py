"""The built-in strategies that follow a simple rule."""

from dataclasses import dataclass
from datetime import time
from typing import ClassVar

import numpy as np

from feederfleet.agents.strategies.view import View


class ByClock:
    """Sets every charger to a share of its rating that the time of day decides."""

    needs: ClassVar[tuple[str, ...]] = ()

    def share(self, hour: np.ndarray, step_h: float) -> np.ndarray:
        return np.ones_like(hour)

    def decide(self, view: View) -> np.ndarray:
        return view.charger_kw * self.share(np.asarray(view.hour), view.step_h)


class FullPower(ByClock):
    def decide(self, view: View) -> np.ndarray:
        return view.charger_kw


class LeastLaxity(FullPower):
    """Everybody asks for full power, and curtailment serves the most urgent first."""


class Uncontrolled(FullPower):
    """Full power from plugging in, whatever the grid can carry."""

    grid_cut = False


@dataclass(frozen=True)
class OffPeak(ByClock):
    """Full power between two clock times."""

    start: time
    end: time
    grid_cut: ClassVar[bool] = False

    def share(self, hour: np.ndarray, step_h: float) -> np.ndarray:
        start_h, end_h = (moment.hour + moment.minute / 60 for moment in (self.start, self.end))
        since_h, length_h = (hour - start_h) % 24, (end_h - start_h) % 24
        # The timer may switch off, or on, within the step.
        on_h = (length_h - since_h).clip(0, step_h) + np.maximum(since_h + step_h - 24, 0)
        return np.minimum((on_h / step_h).round(9), 1)
