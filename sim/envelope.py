"""Each element's extremes over spans of time, so that a report of any run draws as much."""

import numpy as np
import pyarrow as pa

from feederfleet.grid.flow.solution import Flow
from feederfleet.sim.tables import long_table
from feederfleet.sim.world import World

_MOST_BINS = 336


class Envelope:
    """Of the buses' voltages, and then of the branches' loadings."""

    def __init__(self, world: World) -> None:
        self._network, self._first = world.network, world.clock.recorded.start
        times = world.clock.times[world.clock.recorded]
        self._bin_steps = -(-len(times) // _MOST_BINS)
        self._times = times[:: self._bin_steps]
        elements = len(world.network.buses) + len(world.network.branches)
        self._low, self._high = np.full((2, len(self._times), elements), np.nan, np.float32)

    def add(self, steps: slice, flow: Flow) -> None:
        bins = (np.arange(steps.start, steps.stop) - self._first) // self._bin_steps
        bins, firsts = np.unique(bins, return_index=True)
        for pick, kept, vm_pu in (
            (np.fmin, self._low, flow.lowest_vm_pu),
            (np.fmax, self._high, flow.highest_vm_pu),
        ):
            values = np.hstack([vm_pu, flow.loading_percent], dtype=np.float32)
            values[~flow.solved] = np.nan
            kept[bins] = pick(kept[bins], pick.reduceat(values, firsts))

    def table(self, labels: list[str]) -> pa.Table:
        limits = np.r_[np.full(len(self._network.buses), np.nan), self._network.limit_percent]
        limits = np.tile(limits.astype(np.float32), len(self._times))
        columns = {"low": self._low, "high": self._high, "limit_percent": limits}
        table = long_table(self._times, "element", np.arange(len(labels)), columns)
        labelled = pa.DictionaryArray.from_arrays(table["element"].combine_chunks(), labels)
        return table.set_column(1, "element", labelled)
