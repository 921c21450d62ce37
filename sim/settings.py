"""Settings of what happens in a run, and of what it writes."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from feederfleet.common.settings import STRICT

LargeTable = Literal["buses", "lines", "transformers", "sessions"]


class EventSettings(BaseModel):
    """A cap on charging for a while: a demand-response call, or at 0 kW an outage."""

    model_config = STRICT

    start: datetime
    """Local date and time, such as 2026-01-13 17:00:00."""
    hours: float = Field(gt=0, le=1e5)
    """How long it lasts. It holds through every step that it touches."""
    fleet_kw: float | None = Field(None, ge=0)
    """The most that the vehicles may draw together. The most urgent get it."""
    export_kw: float | None = Field(None, ge=0)
    """The most that they may export together. Unset: any, but none if `fleet_kw` is 0."""
    buses: tuple[int | str, ...] | None = Field(None, min_length=1)
    """The buses whose vehicles it covers, by name in quotes or by index. Unset: all."""

    @model_validator(mode="after")
    def _check_cap(self) -> Self:
        if self.fleet_kw is None and self.export_kw is None:
            raise ValueError("it caps nothing; give fleet_kw, or export_kw")
        return self


class OutputSettings(BaseModel):
    """What a result holds besides its summary and its small tables."""

    model_config = STRICT

    format: Literal["parquet", "csv"] = "parquet"
    """File format of the tables."""
    tables: tuple[LargeTable, ...] = ("buses", "lines", "transformers", "sessions")
    """Which of the tables that grow with the network or the fleet to write."""
    trace: tuple[Annotated[int, Field(ge=0)], ...] = Field((0,), max_length=1000)
    """Vehicles whose charge and power are recorded at every step."""
