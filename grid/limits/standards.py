"""Voltage limits and verdicts under EN 50160, ANSI C84.1 and GB/T 12325."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, get_args

import numpy as np

if TYPE_CHECKING:  # Results and reports read the standards, and need no solver.
    from feederfleet.grid.flow.solution import Flow
from feederfleet.grid.limits.figures import Verdict
from feederfleet.grid.networks.homes import LOW_VOLTAGE_KV
from feederfleet.grid.settings import Criterion

# Rounding must not make a source at exactly its limit a violation.
ROUNDING = 1e-9
MEASURED_MINUTES = 10
WEEK_MINUTES = 7 * 24 * 60
EN_OUTSIDE_SHARE = 0.05
EN_OUTSIDE_SHARE_MV = 0.01
EN_FLOOR_PU = 0.85
EN_CEILING_PU_MV = 1.15
EN_UNBALANCE_PERCENT = 2.0
ANSI_LOW_VOLTAGE_KV = 0.6
GB_RANGE_FROM_KV = 35.0
TITLES = {
    "band": "the voltage band",
    "en50160": "EN 50160",
    "ansi-a": "ANSI C84.1 range A",
    "ansi-b": "ANSI C84.1 range B",
    "gb12325": "GB/T 12325",
}


@dataclass(frozen=True)
class VoltageLimits:
    low_pu: np.ndarray  # (buses,)
    high_pu: np.ndarray
    unbalance_percent: float = np.inf
    range_pu: np.ndarray | float = np.inf  # the highest rise and the deepest drop together

    def within(self, low_pu: np.ndarray, high_pu: np.ndarray) -> "VoltageLimits":
        """The tighter of these limits and those."""
        low_pu, high_pu = np.maximum(self.low_pu, low_pu), np.minimum(self.high_pu, high_pu)
        return replace(self, low_pu=low_pu, high_pu=high_pu)

    def after(self, lowest_pu: np.ndarray | float, highest_pu: np.ndarray) -> "VoltageLimits":
        """What the range leaves once voltages have reached these extremes."""
        rise, drop = np.maximum(highest_pu, 1), np.minimum(lowest_pu, 1)
        return self.within(rise - self.range_pu, drop + self.range_pu)


def voltage_limits(
    criterion: Criterion, band: float, vn_kv: np.ndarray, three_phase: bool
) -> VoltageLimits:
    if criterion == "gb12325":
        # Phase voltages at low voltage are those of the standard's 220 V single-phase supply.
        single_phase, ranged = three_phase & (vn_kv < 1), vn_kv >= GB_RANGE_FROM_KV
        return VoltageLimits(
            np.where(single_phase | ranged, 0.9, 0.93),
            np.where(ranged, 1.1, 1.07),
            range_pu=np.where(ranged, 0.1, np.inf),
        )
    above = vn_kv > ANSI_LOW_VOLTAGE_KV
    low_pu, high_pu = {
        "band": (1 - band, 1 + band),
        "en50160": (0.9, 1.1),
        "ansi-a": (np.where(above, 0.975, 0.95), 1.05),
        "ansi-b": (np.where(above, 0.95, 0.917), 1.058),
    }[criterion]
    unbalance = EN_UNBALANCE_PERCENT if criterion == "en50160" else np.inf
    return VoltageLimits(np.full(len(vn_kv), low_pu), np.full(len(vn_kv), high_pu), unbalance)


class VoltageRecord:
    """What the standards need to know of a run's voltages, gathered chunk by chunk."""

    def __init__(self, vn_kv: np.ndarray, band: float, three_phase: bool, step_minutes: int):
        self._limits = {
            criterion: voltage_limits(criterion, band, vn_kv, three_phase)
            for criterion in get_args(Criterion)
        }
        self._medium = vn_kv > LOW_VOLTAGE_KV
        self._step_minutes = step_minutes
        self._week_steps = WEEK_MINUTES // step_minutes
        self.steps = self.unsolved_steps = 0
        self.lowest_pu = np.full(len(vn_kv), np.inf)
        self.highest_pu = np.full(len(vn_kv), -np.inf)
        self.unbalance_percent = 0.0
        # Steps outside EN 50160's voltage and unbalance limits, by week and then by bus.
        self._outside: dict[tuple[str, int], np.ndarray] = {}

    def add(self, flow: "Flow") -> None:
        solved = slice(None) if flow.solved.all() else flow.solved
        low, high = flow.lowest_vm_pu[solved], flow.highest_vm_pu[solved]
        unbalance = flow.state.unbalance_percent[solved]
        np.minimum(self.lowest_pu, low.min(axis=0, initial=np.inf), out=self.lowest_pu)
        np.maximum(self.highest_pu, high.max(axis=0, initial=-np.inf), out=self.highest_pu)
        self.unbalance_percent = float(unbalance.max(initial=self.unbalance_percent))
        weeks = (self.steps + np.arange(len(flow.solved)))[solved] // self._week_steps
        if not self.within(limits := self._limits["en50160"]):
            self._count("undervoltage", weeks, low < limits.low_pu - ROUNDING)
            self._count("overvoltage", weeks, high > limits.high_pu + ROUNDING)
        if self.unbalance_percent > EN_UNBALANCE_PERCENT:
            self._count("unbalance", weeks, unbalance > EN_UNBALANCE_PERCENT)
        self.steps += len(flow.solved)
        self.unsolved_steps += len(flow.solved) - len(low)

    def passes(self, criterion: Criterion) -> bool:
        if self.unsolved_steps:
            return False
        limits = self._limits[criterion]
        if criterion != "en50160":
            return self.within(limits.after(self.lowest_pu, self.highest_pu))
        steps = min(self.steps, self._week_steps)
        share = np.where(self._medium, EN_OUTSIDE_SHARE_MV, EN_OUTSIDE_SHARE)
        ceiling_pu = np.where(self._medium, EN_CEILING_PU_MV, limits.high_pu)
        return self.within(VoltageLimits(np.array(EN_FLOOR_PU), ceiling_pu)) and all(
            (count <= steps * (EN_OUTSIDE_SHARE if what == "unbalance" else share)).all()
            for (what, _), count in self._outside.items()
        )

    def band_needed(self) -> float | None:
        """The narrowest voltage band that holds every step."""
        if self.unsolved_steps or not self.steps:
            return None
        return float(max(1 - self.lowest_pu.min(), self.highest_pu.max() - 1))

    def remark(self, criterion: Criterion) -> str:
        """Where the run differs from what the standard measures."""
        remarks = []
        if criterion != "band" and self._step_minutes != MEASURED_MINUTES:
            remarks.append(
                f"Judged on {self._step_minutes}-minute steps, "
                f"though the standard measures {MEASURED_MINUTES}-minute means."
            )
        if criterion == "en50160" and self.steps < self._week_steps:
            remarks.append("The run is shorter than the standard's week.")
        return " ".join(remarks)

    def within(self, limits: VoltageLimits) -> bool:
        low, high = limits.low_pu - ROUNDING, limits.high_pu + ROUNDING
        return bool(((self.lowest_pu >= low) & (self.highest_pu <= high)).all())

    def _count(self, what: str, weeks: np.ndarray, outside: np.ndarray) -> None:
        for week in np.unique(weeks):
            count = outside[weeks == week].sum(axis=0)
            self._outside[what, week] = self._outside.get((what, week), 0) + count


def verdicts(record: VoltageRecord, base: VoltageRecord) -> dict[str, Verdict]:
    return {
        name: Verdict(TITLES[name], record.passes(name), base.passes(name), record.remark(name))
        for name in get_args(Criterion)
    }
