"""Capacity that batteries lose with time and with use.

The model is that of Schmalstieg et al., J. Power Sources 257 (2014) 325-334, for an NMC cell,
with its coefficients as NREL's BLAST-Lite 1.1.3 gives them. With V the cell's voltage:

    calendar loss = (7.543 V - 23.75) 1e6 exp(-6976 / kelvin) days^0.75
    cycle loss = (7.348e-3 (V - 3.667)^2 + 7.6e-4 + 4.081e-3 depth) sqrt(ampere-hours)

Both slow down with age, so a run takes their slopes for a battery in the middle of its life.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba.extending import register_jitable

from feederfleet.common.compiled import compiled

# What the model gives after about seven years of 50 km a day in 60 kWh, at 10 °C.
CALENDAR_LOSS_SO_FAR, CYCLE_LOSS_SO_FAR = 0.05, 0.10
TEMPERATURE_WITHOUT_WEATHER_C = 15.0
_CELL_AH = 2.15
_DAILY_DRIVING_DEPTH = 0.15
# Open-circuit voltage at each tenth of the charge.
_CELL_V = np.array([3.331, 3.491, 3.581, 3.627, 3.655, 3.697, 3.775, 3.869, 3.965, 4.073, 4.162])
_CALENDAR_STRESS = ((7.543 * _CELL_V - 23.75) * 1e6) ** (4 / 3)

# A group of vehicles in one step.
WEAR = np.dtype(
    [
        ("cycle_kwh", "f8"),  # of capacity lost
        ("stress_kwh", "f8"),  # the sum of capacity times calendar stress, which the weather scales
    ]
)


@register_jitable(inline="always")
def _at_charge(by_tenth: np.ndarray, soc: float) -> float:
    tenth = min(max(int(soc * 10), 0), 9)
    return by_tenth[tenth] + (by_tenth[tenth + 1] - by_tenth[tenth]) * (soc * 10 - tenth)


@register_jitable(inline="always")
def cycle_loss(low_soc: float, high_soc: float) -> float:
    """Capacity lost for each kWh that goes in or out, in a cycle between these charges."""
    volts = _at_charge(_CELL_V, (low_soc + high_soc) / 2)
    beta = 7.348e-3 * (volts - 3.667) ** 2 + 7.6e-4 + 4.081e-3 * (high_soc - low_soc)
    return _CELL_AH * beta**2 / (2 * CYCLE_LOSS_SO_FAR)


def loss_per_discharged_kwh(floor_soc: float) -> float:
    """What a kWh out and in again adds, when a day's driving is deepened down to the floor."""
    driven = min(_DAILY_DRIVING_DEPTH, (1 - floor_soc) / 2)
    deep, shallow = (2 * depth * cycle_loss(1 - depth, 1) for depth in (1 - floor_soc, driven))
    return (deep - shallow) / max(1 - floor_soc - driven, 1e-9)


@compiled(inline=True)
def age(battery: np.void, groups: np.ndarray) -> None:
    """Book a change of the battery's charge in the step's WEAR records.

    A cycle lasts from one departure to the next, and its depth is its whole range of charge.
    """
    capacity_kwh, wear = battery["capacity_kwh"], groups[battery["group"]]
    before, soc = battery["aged_soc"], battery["stored_kwh"] / capacity_kwh
    battery["aged_soc"] = soc
    battery["low_soc"] = min(battery["low_soc"], soc)
    battery["high_soc"] = max(battery["high_soc"], soc)
    battery["cycled_kwh"] += abs(soc - before) * capacity_kwh
    lost_kwh = battery["cycled_kwh"] * cycle_loss(battery["low_soc"], battery["high_soc"])
    wear["cycle_kwh"] += lost_kwh - battery["cycle_lost_kwh"]
    battery["cycle_lost_kwh"] = lost_kwh
    stress = _at_charge(_CALENDAR_STRESS, soc) - _at_charge(_CALENDAR_STRESS, before)
    wear["stress_kwh"] += capacity_kwh * stress


@compiled(inline=True)
def end_cycle(battery: np.void) -> None:
    battery["low_soc"] = battery["high_soc"] = battery["aged_soc"]
    battery["cycled_kwh"] = battery["cycle_lost_kwh"] = 0.0


@compiled(inline=True)
def carry_stress(wear: np.ndarray, step: int) -> None:
    """Turn the step's changes of calendar stress into its level."""
    if step > 0:
        for group in range(wear.shape[1]):
            wear[step, group]["stress_kwh"] += wear[step - 1, group]["stress_kwh"]


@register_jitable(inline="always")
def lost_capacity_kwh(wear: Any, calendar_pace: Any) -> Any:
    """Of one WEAR record, or of many."""
    return wear["cycle_kwh"] + wear["stress_kwh"] * calendar_pace


def wear_records(batteries: np.ndarray, steps: int, groups: int) -> np.ndarray:
    """(steps, groups) WEAR records, for batteries that start full."""
    wear = np.zeros((steps, groups), WEAR)
    capacity_kwh = np.bincount(batteries["group"], batteries["capacity_kwh"], groups)
    wear["stress_kwh"][0] = capacity_kwh * _CALENDAR_STRESS[-1]
    return wear


@dataclass(frozen=True)
class Wear:
    """A run's wear, as (steps, groups)."""

    records: np.ndarray
    price_per_kwh: np.ndarray
    """Of each group's lost capacity."""
    temperature_c: np.ndarray | None
    step_h: float

    def lost_kwh(self, steps: slice) -> np.ndarray:
        return lost_capacity_kwh(self.records[steps], self.calendar_pace[steps, None])

    def cost(self, steps: slice) -> np.ndarray:
        return self.lost_kwh(steps) * self.price_per_kwh

    @cached_property
    def calendar_pace(self) -> np.ndarray:
        """The share of `stress_kwh` that is lost in each step, at its temperature."""
        given_c = np.nan if self.temperature_c is None else self.temperature_c[: len(self.records)]
        kelvin = np.nan_to_num(given_c, nan=TEMPERATURE_WITHOUT_WEATHER_C) + 273.15
        per_day = 0.75 * CALENDAR_LOSS_SO_FAR ** (-1 / 3) * np.exp(-6976 / kelvin * 4 / 3)
        return np.broadcast_to(per_day * self.step_h / 24, len(self.records))
