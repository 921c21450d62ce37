"""Settings of a station."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from feederfleet.common.settings import STRICT

Weight = Annotated[float, Field(ge=0, le=1e9)]
Power = Annotated[float, Field(ge=0.1, le=2000)]

PUBLIC_KINDS = ("hub", "swap")
_CHARGER_KW = {"hub": 150.0, "swap": 60.0, "workplace": 11.0, "depot": 11.0}
_PATIENCE_MINUTES = 15.0
# A stop on the way must leave a driver at least this far above their reserve.
LEAST_GAIN_SOC = 0.1


class StationSettings(BaseModel):
    model_config = STRICT

    name: str = Field(min_length=1)
    """Name of the station in results."""
    kind: Literal["hub", "workplace", "depot", "swap"] = "hub"
    """Who comes, and how they are served."""
    bus: int | str
    """The bus that it is connected to, on all three phases: its name in quotes, or its index."""
    plugs: int | None = Field(None, ge=1, le=10_000)
    """Number of plugs. A swap station's charge its batteries, and unset each battery has one."""
    charger_kw: Power | None = None
    """Rating of a plug. Unset: 150 at a hub, 60 at a swap station, otherwise 11."""
    connection_kw: float | None = Field(None, ge=0.1, le=1e6)
    """The power that the plugs share. Unset: the sum of their ratings."""
    patience_minutes: float | None = Field(None, ge=0, allow_inf_nan=True)
    """The longest wait in the queue, or inf. Unset: 15, or at a workplace or depot the stay."""
    groups: tuple[str, ...] | None = None
    """The groups of the fleet that use it. Unset: all that can."""

    arrivals_per_day: float | None = Field(None, ge=0, le=1e6)
    """Visitors to a hub or swap station, from outside the fleet. Unset: those of `file`."""
    daily_shape: tuple[Weight, ...] | None = Field(None, min_length=1, max_length=1440)
    """Relative arrivals in equal parts of the day; [1] is even. Unset: most come by day."""
    session_kwh: float = Field(30, ge=0.01, le=2000)
    """Mean energy that a visitor takes from the grid."""
    session_spread: float = Field(0.6, ge=0, le=2)
    """Its standard deviation over its mean, in a gamma distribution; 1 is exponential."""
    visitors: Literal["replay", "drawn"] | None = None
    """How `file` is used. Unset: "replay" if it covers any of the run's days, otherwise "drawn"."""
    seed: int | None = Field(None, ge=0, lt=2**32)
    """Stations with the same seed draw the same visitors. Unset: its place in the list, from 1."""
    battery_kwh: float | None = Field(None, ge=1, le=2000)
    """Capacity of a visitor's battery, or of a swap station's. Unset: the fleet's."""

    vehicle_kw: Power | Annotated[tuple[Power, ...], Field(min_length=1)] | None = None
    """The most that a vehicle takes at a hub, or a list of equally common ones. Unset: a plug's."""
    taper_soc: float = Field(0.5, ge=0, le=1)
    """State of charge from which that falls, to a fifth when full. 1 is no taper."""
    target_soc: float = Field(0.8, ge=0.2, le=1)
    """State of charge at which a driver leaves a hub."""
    flexible: bool = False
    """Whether a hub's connection is curtailed to what the grid can carry."""

    batteries: int = Field(10, ge=1, le=1000)
    """A swap station's stock."""
    swap_minutes: float = Field(5, gt=0, le=600)
    """How long a swap takes."""
    lanes: int = Field(1, ge=1, le=100)
    """How many vehicles can swap at once."""
    min_soc: float | None = Field(None, ge=0.1, le=1)
    """State of charge from which a battery is handed out. Unset: the fleet's."""
    discharge_kw: float | None = Field(None, ge=0, le=2000)
    """The most that a battery in stock may export, up to `charger_kw`. Unset: the fleet's."""

    @model_validator(mode="after")
    def _check_station(self) -> Self:
        if self.plugs is None and self.kind != "swap":
            raise ValueError(f'"{self.name}" has no plugs; give their number, as in plugs = 4')
        if self.patience_minutes is not None and math.isnan(self.patience_minutes):
            raise ValueError("patience_minutes is no number; give minutes, or inf")
        if self.daily_shape is not None and not any(self.daily_shape):
            raise ValueError(
                "daily_shape is zero all day; for no visitors set arrivals_per_day = 0"
            )
        if (self.discharge_kw or 0) > self.plug_kw:
            raise ValueError(f"discharge_kw is above charger_kw ({self.plug_kw:g}); lower it")
        return self

    @property
    def public(self) -> bool:
        """Whether drivers stop on their way, and don't park."""
        return self.kind in PUBLIC_KINDS

    @property
    def plug_count(self) -> int:
        return self.plugs or self.batteries

    @property
    def plug_kw(self) -> float:
        return self.charger_kw or _CHARGER_KW[self.kind]

    @property
    def limit_kw(self) -> float:
        """The most that it can draw."""
        return min(self.connection_kw or math.inf, self.plug_count * self.plug_kw)

    @property
    def can_fill_connection(self) -> bool:
        """Whether steered sessions could ask for more than the station can draw."""
        sessions = self.batteries if self.kind == "swap" else self.plug_count
        return self.kind != "hub" and self.limit_kw < sessions * self.plug_kw

    @property
    def patience_h(self) -> float:
        usual = _PATIENCE_MINUTES if self.public else math.inf
        return (usual if self.patience_minutes is None else self.patience_minutes) / 60
