"""Settings of the trip model: the scenario's [fleet.model]."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field


class TripModelSettings(
    BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
):
    preset: Literal["default", "paper"] = "default"
    """"paper" is the published method, which sees the departure time alone."""
    saved_model: Path | None = None
    """A model written by `forecast trips`, used instead of fitting one."""
    units: int | None = Field(None, ge=2, le=1024)
    """Units of an LSTM layer; the preset's own if left out."""
    epochs: int = Field(60, ge=1, le=10_000)
    """The most passes over the log; training stops once validation no longer improves."""
    max_patterns: int = Field(15, ge=2, le=48)
    """The most departure patterns that K-means tries."""
    synthetic: Literal["home", "workplace"] = "home"
    """Where the drivers of the synthetic history charge."""
