"""The largest fleet whose chance of failure is shown to be within a risk.

A seed counts as failing at a level once it has failed with that fleet or a smaller one. The count
then only grows with the level, so passing a level whose true risk is too high means passing the
first such level too. That is one test, however many levels are tried, and it spends no confidence.
What has to be made sure of is that no failure at that first level goes unseen:

- `bisect` serves where more vehicles can't mend a seed, so a pass vouches for all smaller fleets.
- `climb` assumes nothing. It runs every seed at every level of a ladder, from the bottom, and
  other seeds choose the ladder, so that the choice can't favour the ones that are counted.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import bdtr, betaincinv

PILOT_SEEDS = 20
# The ladder, as multiples of the pilot's smallest failing fleet: dense where the bound will lie.
_RUNGS = (0.3, 0.5, 0.62, 0.72, 0.8, 0.87, 0.94, 1, 1.08, 1.17, 1.3, 1.5, 1.8, 2.4)
# As shares of the largest fleet, if the whole pilot passes with that.
_RUNGS_TO_TOP = (0.3, 0.6, 0.8)
_CURVE_LEVELS = 6
# A level far too high is ruled out by so few seeds, before the others are run.
_FIRST_SEEDS, _FIRST_PILOT_SEEDS = 8, 2

Fails = Callable[[int, Sequence[int]], Sequence[bool]]
"""Runs a fleet of that many vehicles on these seeds, and tells which fail."""


def fewest_runs(risk: float, confidence: float) -> int:
    """How many clean runs show the risk: 59 for 5% at 95%."""
    return max(math.ceil(math.log1p(-confidence) / math.log1p(-risk) - 1e-9), 1)


def allowed_failures(runs: int, risk: float, confidence: float) -> int:
    """The most failures whose Clopper-Pearson bound is within the risk; -1 if even none isn't."""
    return int((bdtr(np.arange(runs), runs, risk) <= (1 - confidence) * (1 + 1e-9)).sum()) - 1


def bounds(failures: np.ndarray, runs: int, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """One-sided Clopper-Pearson bounds on the chance of failure, below and above."""
    low = betaincinv(failures, runs - failures + 1, 1 - confidence)
    high = betaincinv(failures + 1, runs - failures, confidence)
    return np.where(failures == 0, 0.0, low), np.where(failures == runs, 1.0, high)


@dataclass(frozen=True)
class Answer:
    vehicles: int
    """The bound."""
    estimate: int
    """The largest level at which no more than the risk's share of the seeds fail."""


class Search:
    """What is known of each seed: its largest fleet that passed, and its smallest that failed."""

    def __init__(self, fails: Fails, seeds: Sequence[int], top: int) -> None:
        self._fails, self._top, self._first_seeds = fails, top, _FIRST_SEEDS
        self.passed = dict.fromkeys(seeds, 0)
        self.failed = dict.fromkeys(seeds, top + 1)
        self.levels = {0}
        """Where every seed is decided."""

    def failures(self, level: int) -> int:
        return sum(size <= level for size in self.failed.values())

    def bisect(self, risk: float, confidence: float) -> Answer:
        allowed, expected = self._counts(risk, confidence)
        bound = self._highest(allowed)
        # The answer rests on a real run of every seed with that very fleet.
        while bound:
            self._run(bound, [seed for seed, size in self.failed.items() if size > bound])
            self.levels.add(bound)
            if self.failures(bound) <= allowed:
                break
            bound = self._highest(allowed)
        return Answer(bound, self._highest(expected))

    def fill_curve(self) -> None:
        """Decide levels up to where all seeds fail, and then more where the curve rises most."""
        everyone = len(self.failed)
        while (level := max(self.levels)) < self._top and self.failures(level) < everyone:
            self._within(min(2 * level + 1, self._top), everyone)
        for _ in range(_CURVE_LEVELS):
            rises = [
                (self.failures(high) - self.failures(low), (low + high) // 2)
                for low, high in pairwise(sorted(self.levels))
                if high - low > 1
            ]
            self._within(max(rises, default=(0, 0))[1], everyone)
        last = min(max(self.failed.values()), self._top)
        self.levels = {level for level in self.levels if level < last} | {last}

    def climb(
        self, ladder: Iterable[int], risk: float, confidence: float, whole: bool = False
    ) -> Answer:
        """With `whole` it goes on past the answer, for the curve, until all seeds have failed."""
        allowed, expected = self._counts(risk, confidence)
        for level in ladder:
            self._run(level, self._undecided(level))
            self.levels.add(level)
            if self.failures(level) > (len(self.failed) - 1 if whole else expected):
                break
        bound, estimate = (
            max(level for level in self.levels if self.failures(level) <= most)
            for most in (allowed, expected)
        )
        return Answer(bound, estimate)

    def _counts(self, risk: float, confidence: float) -> tuple[int, int]:
        runs = len(self.failed)
        allowed = allowed_failures(runs, risk, confidence)
        return allowed, max(math.floor(risk * runs + 1e-9), allowed)

    def ladder(self) -> list[int]:
        """The levels for other seeds to climb, as these seeds suggest them."""
        self._first_seeds = _FIRST_PILOT_SEEDS  # One failure decides a level, and none is counted.
        first = self._highest(0, precision=0.05) + 1
        if first > self._top:
            sizes = self._top * np.array(_RUNGS_TO_TOP)
        else:
            sizes = first * np.r_[_RUNGS, 1.5 ** np.arange(3, 31)]
        return sorted({*sizes.round().clip(1, self._top).astype(int).tolist(), self._top})

    def _highest(self, most: int, precision: float = 0) -> int:
        """The largest level at which at most so many seeds fail."""
        high = sorted(self.failed.values())[most]
        low = min(sorted(self.passed.values())[most], high - 1)
        if low == 0 and high > self._top and self._within(self._top, most):
            return self._top
        while high - low > max(1, precision * low):
            # Failures are cheap to find, and passes cost a run a seed: so rise with care.
            level = min((low + high) // 2, low + max(low // 2, 1) if low else high)
            low, high = (level, high) if self._within(level, most) else (low, level)
        return low

    def _within(self, level: int, most: int) -> bool:
        """Whether at most so many seeds fail. Undecided ones are run until that is known."""
        undecided = self._undecided(level)
        undecided.sort(key=self.failed.__getitem__)  # The likeliest to fail come first.
        count = max(self._first_seeds, 2 * most)
        while undecided and self.failures(level) <= most:
            self._run(level, undecided[:count])
            undecided, count = undecided[count:], 4 * count
        if not undecided:
            self.levels.add(level)
        return self.failures(level) <= most

    def _undecided(self, level: int) -> list[int]:
        return [seed for seed, size in self.failed.items() if self.passed[seed] < level < size]

    def _run(self, level: int, seeds: Sequence[int]) -> None:
        for seed, failed in zip(seeds, self._fails(level, seeds), strict=True):
            if failed:
                self.failed[seed] = level
            else:
                self.passed[seed] = max(self.passed[seed], level)
