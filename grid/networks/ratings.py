"""The limits that a network states itself: on loading, on voltage, and by its switches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.grid.networks.saved import with_rows
from feederfleet.grid.wording import named

# Ratings from here up are placeholders, such as the 99999 kA of converted cases.
UNRATED_KA = 50.0
_SWITCHED = {"line": "l", "trafo": "t", "trafo3w": "t3"}


def voltage_bounds(bus: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each bus's min_vm_pu and max_vm_pu. Two that are equal are a set point, not limits."""
    low, high = _stated(bus, "min_vm_pu"), _stated(bus, "max_vm_pu")
    return (
        np.where(np.isnan(low) | (low == high), 0.0, low),
        np.where(np.isnan(high) | (low == high), np.inf, high),
    )


def rated_switches(net: Any, kind: str) -> pd.DataFrame:
    """The closed switches of pandapower's type `kind` that have a real rating."""
    switch = net.switch
    if switch.empty:
        return switch
    switch = switch.assign(in_ka=_stated(switch, "in_ka"))
    return switch[(switch.et == kind) & switch.closed.astype(bool) & (switch.in_ka < UNRATED_KA)]


def switches_of(net: Any, table: str, indices: list[int]) -> pd.Index:
    switch = rated_switches(net, _SWITCHED[table])
    return switch.index[switch.element.isin(indices)]


def loading_limits_percent(net: Any, table: str) -> pd.Series:
    """The loading that each branch may reach: 100, its max_loading_percent, or its switches'."""
    limit = pd.Series(np.fmin(_stated(net[table], "max_loading_percent"), 100), net[table].index)
    switch = rated_switches(net, _SWITCHED[table])
    if switch.empty:
        return limit
    branch = net[table].reindex(switch.element)
    if table == "line":
        rated_ka = (branch.max_i_ka * branch.df * branch.parallel).to_numpy(float)
    else:
        rated_ka = np.full(len(branch), np.nan)
        for side in ("hv", "lv") if table == "trafo" else ("hv", "mv", "lv"):
            two = table == "trafo"
            mva = branch.sn_mva * branch.parallel * branch.df if two else branch[f"sn_{side}_mva"]
            here = branch[f"{side}_bus"].to_numpy() == switch.bus.to_numpy()
            rated_ka[here] = (mva / (np.sqrt(3) * branch[f"vn_{side}_kv"]))[here]
    by_switch = (100 * switch.in_ka / rated_ka).groupby(switch.element).min()
    return np.fmin(limit, by_switch.reindex(limit.index))


def own_limit_notes(net: Any) -> Iterator[str]:
    for table in with_rows(net, _SWITCHED):
        if len(held := net[table].index[loading_limits_percent(net, table) < 100]):
            yield (
                f"The loading of {named(net, table, held)} is limited to under 100%, by "
                "max_loading_percent or a switch's in_ka."
            )
    low, high = voltage_bounds(net.bus)
    # pandapower fills in 0 and 2 where a bus states none.
    if len(bounded := net.bus.index[(low > 0) | (high < 2)]):
        yield (
            f"The min_vm_pu and max_vm_pu of {named(net, 'bus', bounded)} apply where they are "
            "tighter than grid.criterion."
        )


def _stated(table: pd.DataFrame, column: str) -> np.ndarray:
    """NaN where there is none, which pandapower also writes as 0."""
    if column not in table:
        return np.full(len(table), np.nan)
    values = table[column].to_numpy(float, na_value=np.nan)
    return np.where(values > 0, values, np.nan)
