"""The charge and power of a few chosen vehicles at every recorded step."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from feederfleet.agents.vehicles.batteries import BATTERY
from feederfleet.sim.tables import long_table
from feederfleet.sim.world import World


class Traces:
    def __init__(self, world: World, vehicles: Iterable[int] = ()) -> None:
        self._clock = world.clock
        self.vehicles = np.unique([v for v in vehicles if v < len(world.fleet)]).astype(np.int64)
        self.batteries = np.zeros((world.clock.recorded.stop, len(self.vehicles)), BATTERY)
        """(steps, vehicles): their records at the end of each step."""

    def add(self, step: int, batteries: np.ndarray) -> None:
        batteries.take(self.vehicles, out=self.batteries[step], mode="clip")

    def table(self, opening_batteries: np.ndarray) -> pa.Table:
        clock = self._clock
        batteries = self.batteries[clock.recorded]
        opening_kwh = opening_batteries["metered_kwh"][None, self.vehicles]
        columns = {
            "soc": batteries["stored_kwh"] / batteries["capacity_kwh"],
            "power_kw": np.diff(batteries["metered_kwh"], axis=0, prepend=opening_kwh)
            / clock.step_h,
        }
        return long_table(clock.times[clock.recorded], "vehicle", self.vehicles, columns)
