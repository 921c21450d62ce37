"""One power flow at rated load, to show whether a network's figures make sense."""

from typing import Any

import numpy as np

from feederfleet.common.wording import called
from feederfleet.grid.demand import rated_demand
from feederfleet.grid.flow.model import EXTREME_PU, build_grid
from feederfleet.grid.networks.consumers import NO_LOAD
from feederfleet.grid.networks.network import Network
from feederfleet.grid.settings import GridSettings

# No network is built for a highest loading outside these.
LIKELY_PERCENT = (0.1, 300.0)
ADVICE = "Check the units of p_mw, length_km and max_i_ka, and each vn_kv."


def rated_flow(network: Network, settings: GridSettings) -> tuple[dict[str, Any], list[str]]:
    """Its figures, and what they mean in words."""
    if NO_LOAD in network.notes:
        return {}, []
    grid = build_grid(network, settings, single_phase=False)
    flow = grid.solve(rated_demand(network, np.ones(1)))
    at = "At rated load, without generation or vehicles,"
    if not flow.solved[0]:
        return {"plausible": False}, [f"{at} the power flow has no solution. {ADVICE}", *grid.notes]
    low, high = float(flow.lowest_vm_pu.min()), float(flow.highest_vm_pu.max())
    text, loading = f"{at} voltages lie between {low:.5f} and {high:.5f} pu", None
    plausible = max(1 - low, high - 1) < EXTREME_PU
    if network.rated.any():
        worst = int(np.argmax(np.where(network.rated, flow.loading_percent[0], -1)))
        loading = float(flow.loading_percent[0, worst])
        label = network.branch_labels[worst]
        text += f", and {called(label, network.name(label))} is loaded most, to {loading:,.4g}%"
        plausible &= LIKELY_PERCENT[0] < loading < LIKELY_PERCENT[1]
    facts = {"min_vm_pu": low, "max_vm_pu": high, "max_loading_percent": loading}
    text += "." if plausible else f". That is absurd for a working network. {ADVICE}"
    return facts | {"plausible": plausible}, [text, *grid.notes]
