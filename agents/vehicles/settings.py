"""Settings of the vehicles."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from feederfleet.common.settings import STRICT

MOST_VEHICLES = 200_000
V2G_BATTERY_PRICE_PER_KWH = 130.0


class VehicleSettings(BaseModel):
    """What a fleet, or one group of it, drives and how it plugs in."""

    model_config = STRICT

    battery_kwh: float = Field(60, ge=1, le=2000)
    """Usable capacity of the battery."""
    charger_kw: float = Field(11, ge=0.1, le=2000)
    """Rating of the charger."""
    discharge_kw: float = Field(0, ge=0, le=2000)
    """The most that a managed vehicle may export (V2G), up to `charger_kw`."""
    discharge_floor_soc: float = Field(0.3, ge=0, le=1)
    """State of charge below which nothing is exported."""
    battery_price_per_kwh: float | None = Field(None, ge=0, le=1e9)
    """Price of a kWh of capacity lost to wear. Unset: 130 if any vehicle may export, else 0."""
    phases: Literal[1, 3] | None = None
    """Phases of the charger. Unset: one up to 7.4 kW, otherwise three."""
    kwh_per_km: float = Field(0.18, ge=0.01, le=5)
    """Consumption from the battery on a mild day."""
    efficiency: float = Field(0.9, ge=0.1, le=1)
    """Share of the energy from the grid that reaches the battery, and the same on the way back."""
    min_soc: float = Field(0.75, ge=0, le=1)
    """State of charge that a vehicle must leave with."""
    plug_in_chance: float = Field(1, ge=0, le=1)
    """Chance of plugging in on coming home. A driver who has used half the battery always does."""
    product: Literal["managed", "priority", "opted-out"] = "managed"
    """Steered by the strategy; charged at once and curtailed last; or at once and never."""
    priority_premium: float = Field(0.25, ge=0, le=100)
    """What priority charging costs on top, as a share of its part of the bill."""
    fuel_l_per_100km: float | None = Field(None, gt=0, le=100)
    """Set for a plug-in hybrid, which burns this much once its battery is empty."""
    taper_soc: float = Field(1, ge=0.5, le=1)
    """State of charge from which power falls, to a fifth of the rating when full. 1 is no taper."""
    min_current_a: float = Field(0, ge=0, le=63)
    """Current a phase below which the charger switches off: 6 under IEC 61851."""
    home_charger: bool = True
    """False for drivers who charge only at [[stations]]."""
    low_soc: float = Field(0.1, ge=0, le=0.9)
    """State of charge at which a driver who must charge on the way stops at a hub or swaps."""
    start_delay_s: float = Field(0, ge=0, le=3600)
    """Longest random wait before charging starts: 600 in Britain."""
    dimming_floor_kw: float = Field(0, ge=0, le=2000)
    """Power that curtailment always leaves a charger: 4.2 under Germany's §14a."""

    @property
    def may_export(self) -> bool:
        return self.discharge_kw > 0 and self.product == "managed"


class GroupSettings(VehicleSettings):
    """A share of the drivers. What it leaves unset is as in the rest of the fleet."""

    name: str = Field(min_length=1)
    """Name of the group in results."""
    share: float = Field(ge=0, le=1)
    """Share of the fleet. What the groups leave over is the group "other"."""


class FleetSettings(VehicleSettings):
    """How many vehicles there are, where, and of what kinds."""

    penetration: float = Field(0.6, ge=0, le=100)
    """Vehicles per home."""
    vehicles: int | None = Field(None, ge=0, le=MOST_VEHICLES)
    """Number of vehicles, in place of the penetration."""
    placement: (
        Literal["random", "clustered", "far-end"] | dict[int | str, Annotated[int, Field(ge=0)]]
    ) = "random"
    """Where vehicles live: "random", "clustered" or "far-end", or a table of vehicles by bus."""
    trips: Literal["predicted", "replay", "monte-carlo"] = "predicted"
    """What vehicles drive: draws from the trip model, the log itself, or independent draws."""
    cold_consumption: bool = False
    """Whether driving takes more energy in the cold, by the base load's weather."""
    groups: tuple[GroupSettings, ...] = ()
    """Groups of drivers, each a [[fleet.groups]] table."""

    @model_validator(mode="after")
    def _check_fleet(self) -> Self:
        if self.vehicles is not None and "penetration" in self.model_fields_set:
            raise ValueError("vehicles and penetration are both set; keep one")
        if sum(group.share for group in self.groups) > 1 + 1e-9:
            raise ValueError("the shares of the groups add up to more than 1; lower them")
        names = [group.name for group in self.resolved_groups()]
        if len(set(names)) < len(names):
            raise ValueError(f"two groups have the same name among {names}; rename one")
        for group in self.resolved_groups():
            if group.discharge_kw > group.charger_kw:
                whose = f' in the group "{group.name}"' * bool(self.groups)
                raise ValueError(
                    f"discharge_kw ({group.discharge_kw:g}) is above charger_kw "
                    f"({group.charger_kw:g}){whose}; lower it"
                )
        return self

    def resolved_groups(self) -> tuple[GroupSettings, ...]:
        """Every group with the fleet's values filled in, and the rest of the fleet as a group."""
        common = {key: getattr(self, key) for key in VehicleSettings.model_fields}
        own = [group.model_dump(exclude_unset=True) for group in self.groups]
        rest = 1 - sum(group.share for group in self.groups)
        if rest > 1e-9:
            own.append({"name": "other" if own else "all", "share": rest})
        groups = [GroupSettings(**common | values) for values in own]
        exports = any(group.may_export for group in groups)
        price = {"battery_price_per_kwh": V2G_BATTERY_PRICE_PER_KWH * exports}
        return tuple(
            group.model_copy(update=price) if group.battery_price_per_kwh is None else group
            for group in groups
        )

    def count(self, homes: int) -> int:
        """The size of the fleet on a network with this many homes."""
        if self.vehicles is not None:
            return self.vehicles
        if isinstance(self.placement, dict) and "penetration" not in self.model_fields_set:
            return sum(self.placement.values())
        return round(self.penetration * homes)
