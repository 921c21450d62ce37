"""Settings of what a run writes."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from feederfleet.agents.settings import STRICT

LargeTable = Literal["buses", "lines", "transformers", "sessions"]


class OutputSettings(BaseModel):
    """What a result holds besides its summary and its small tables."""

    model_config = STRICT

    format: Literal["parquet", "csv"] = "parquet"
    """File format of the tables."""
    tables: tuple[LargeTable, ...] = ("buses", "lines", "transformers", "sessions")
    """Which of the tables that grow with the network or the fleet to write."""
    trace: tuple[Annotated[int, Field(ge=0)], ...] = Field((0,), max_length=1000)
    """Vehicles whose charge and power are recorded at every step."""
