"""Settings of the base load."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from feederfleet.common.settings import STRICT


class LoadSettings(BaseModel):
    """The feeder's load without vehicles, and how it is forecast."""

    model_config = STRICT

    model: Literal["sa-bp", "measured"] = "sa-bp"
    """"sa-bp" forecasts the load; "measured" replays the file and fits nothing."""
    preset: Literal["default", "paper"] = "default"
    """"paper" is the published 3-9-1 network, which knows the day's weather alone."""
    saved_model: Path | None = None
    """A model saved by `feederfleet forecast load`, used in place of fitting one."""
    country: str | None = Field(None, pattern=r"^[A-Za-z]{2,3}(-\w+)?$")
    """Whose public holidays apply, as "CN" or "GB-ENG". Unset: those of the file's time zone."""
    clean: bool = True
    """Leave out outages, glitches, surges and load transfers; false believes every reading."""
    temperature_offset: float = Field(0.0, ge=-30, le=30)
    """Degrees Celsius added to the weather of the run: -10 is a cold snap."""
    growth: float = Field(0.0, gt=-1, le=10)
    """Growth of the base load, as a fraction: 0.2 is 20% more at every step."""
    scale: Literal["measured", "rated"] | None = None
    """"measured" believes the file's kW; "rated" maps its peak to the network's rated load."""
    peak: float | None = Field(None, gt=0)
    """The reading that maps to rated load, in kW where the file states a unit; else its peak."""
    node_variation: float | None = Field(None, ge=0, le=1)
    """Relative spread of each bus's load about its share. Unset: 0.1, or 0 with own profiles."""
    diversity: bool | None = None
    """Whether small loads vary at random. Unset: not on the built-in feeders or own profiles."""
    heat_pump_share: float = Field(0.0, ge=0, le=1)
    """The share of homes that get an air-source heat pump, on top of the base load."""
    home_heat_kwh: float = Field(38.0, gt=0, le=1000)
    """The heat and hot water that such a home needs on a day of 8 °C."""
