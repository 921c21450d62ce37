"""Defaults for the data that only a three-phase power flow needs."""

from typing import Any

import numpy as np
import pandas as pd

from feederfleet.grid.networks.saved import with_rows
from feederfleet.grid.wording import named

# The only vector groups whose zero sequence runpp_3ph models.
VECTOR_GROUPS = ("dyn", "ynyn", "yzn")


def fill_zero_sequence(net: Any) -> tuple[str, ...]:
    """Fill in what is missing, and say what was assumed. A balanced flow reads none of it."""
    notes = []
    for name in with_rows(net, _DEFAULTS):
        assumed, defaults_of = _DEFAULTS[name]
        table, missing = net[name], np.zeros(len(net[name]), bool)
        for column, default in defaults_of(net).items():
            kind = object if isinstance(default, str) else float
            given = table[column].to_numpy(kind, na_value=np.nan) if column in table else np.nan
            missing |= pd.isna(given)
            table[column] = np.where(pd.isna(given), np.full(len(table), default, kind), given)
        if missing.any():
            elements = named(net, name, table.index[missing])
            notes.append(f"Zero-sequence data is missing on {elements}: assumed {assumed}.")
    return tuple(notes)


def _line_defaults(net: Any) -> dict[str, Any]:
    # Z0 = Z1 + 3 Zn: four times Z1 where a neutral like the phases carries the return.
    ratio = np.where(net.bus.vn_kv.loc[net.line.from_bus] < 1, 4.0, 3.0)
    return {
        "r0_ohm_per_km": net.line.r_ohm_per_km * ratio,
        "x0_ohm_per_km": net.line.x_ohm_per_km * ratio,
        "c0_nf_per_km": net.line.c_nf_per_km,
    }


def _transformer_defaults(net: Any) -> dict[str, Any]:
    """Also tidies the vector groups that are given."""
    trafo = net.trafo
    # The clock number, as in Dyn5, is in shift_degree.
    group = trafo.get("vector_group", pd.Series(index=trafo.index, dtype=object)).astype("string")
    group = group.str.replace(r"\d+$", "", regex=True).replace(["", "nan", "None"], pd.NA)
    # Above low voltage no single-phase load is connected, so the earthing hardly matters.
    group = group.where(group.str.lower().isin(VECTOR_GROUPS) | (trafo.vn_lv_kv < 1))
    trafo["vector_group"] = group.astype(object)
    return {
        "vector_group": "Dyn",
        "vk0_percent": trafo.vk_percent,
        "vkr0_percent": trafo.vkr_percent,
        # pandapower earths a zigzag winding through this branch; in others it is a leak.
        "mag0_percent": np.where(group.fillna("").str.lower() == "yzn", 100.0, 10_000.0),
        "mag0_rx": np.tan(np.arcsin(trafo.vkr_percent / trafo.vk_percent)),
        "si0_hv_partial": 0.9,
    }


def _source_defaults(net: Any) -> dict[str, Any]:
    return {"s_sc_max_mva": 1000.0, "rx_max": 0.1, "x0x_max": 1.0, "r0x0_max": 0.1}


_DEFAULTS = {
    "line": (
        "4 times the positive-sequence impedance below 1 kV, and 3 times above",
        _line_defaults,
    ),
    "trafo": (
        "the positive-sequence impedance, and a Dyn winding unless another is given",
        _transformer_defaults,
    ),
    "ext_grid": ("an earthed source of 1,000 MVA", _source_defaults),
}
