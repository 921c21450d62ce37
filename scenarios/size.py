"""The largest runs that are taken on, refused before any memory is."""

import shutil
from pathlib import Path

from feederfleet.agents.vehicles.settings import MOST_VEHICLES
from feederfleet.errors import InputError
from feederfleet.grid.networks.network import Network
from feederfleet.scenarios.schema import Scenario

MOST_MEMORY_BYTES = 16e9
# Peak memory as measured: for a vehicle and day with a trip a day, and for a step.
_VEHICLE_DAY_BYTES = 400
_STEP_BYTES = 700
# A bus or a line at one step, in Parquet and in CSV.
_ROW_BYTES = {"parquet": 25, "csv": 90}


def check_memory(scenario: Scenario, vehicles: int) -> None:
    if vehicles > MOST_VEHICLES:
        raise InputError(
            f"fleet: that makes {vehicles:,} vehicles, and the limit is {MOST_VEHICLES:,}. "
            "Lower fleet.penetration, or set fleet.vehicles."
        )
    days = scenario.days + scenario.warm_up_days
    step_bytes = _STEP_BYTES + 110 * len(scenario.output.trace)
    needed = days * (vehicles * _VEHICLE_DAY_BYTES + 1440 / scenario.step_minutes * step_bytes)
    if needed > MOST_MEMORY_BYTES:
        raise InputError(
            f"{vehicles:,} vehicles over {days:,} days need about {needed / 1e9:.0f} GB of memory, "
            f"and the limit is {MOST_MEMORY_BYTES / 1e9:.0f} GB. Use fewer days or vehicles, a "
            "longer step, or a shorter output.trace."
        )


def check_disk(scenario: Scenario, network: Network, folder: Path) -> None:
    elements = {"buses": len(network.buses), "lines": len(network.lines)}
    rows = sum(count for table, count in elements.items() if table in scenario.output.tables)
    needed = (
        rows * scenario.days * 1440 / scenario.step_minutes * _ROW_BYTES[scenario.output.format]
    )
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"The tables need about {needed / 1e9:.1f} GB of disk, and {free / 1e9:.1f} GB is "
            "free. Leave buses and lines out of output.tables, or use fewer days or a longer step."
        )
