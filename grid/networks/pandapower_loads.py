"""pandapower's loads, generators and storage as the rows that consumers are gathered from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.errors import InputError
from feederfleet.grid.networks.consumers import PHASES, Consumers, gather_consumers, power_columns
from feederfleet.grid.networks.profiles import read_profiles
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import named

LOADS = ("load", "asymmetric_load", "motor")
GENERATORS = ("sgen", "asymmetric_sgen", "gen")
TABLES = (*LOADS, *GENERATORS, "storage")
VOLTAGE_DEPENDENCE = [f"const_{kind}_{part}_percent" for part in "pq" for kind in "zi"]
SIMBENCH_NON_RESIDENTIAL = r"[GL]\d|BL-|WB-|Air_|Soil_|HLS_|APLS_"


def read_consumers(net: Any, buses: np.ndarray, settings: GridSettings) -> Consumers:
    column = settings.homes_column or "homes"
    rows = pd.concat(
        [_rows(net, table, column) for table in TABLES if len(net[table]) or table == "load"]
    ).reset_index(names="index")
    if settings.homes_column and rows.counted_homes[rows.is_load & rows.in_service].isna().all():
        columns = ", ".join(map(str, net.load.columns))
        raise InputError(f'grid.homes_column: the loads have no "{column}". They have {columns}.')
    counts = rows[rows.is_load & rows.in_service & rows.counted_homes.notna()]
    if len(wrong := counts[(counts.counted_homes < 0) | (counts.counted_homes % 1 != 0)]):
        loads = (named(net, table, some["index"]) for table, some in wrong.groupby("table"))
        raise InputError(
            f'grid.network: "{column}" of {" and ".join(loads)} is not a count '
            "of homes. Give whole numbers from 0, or name another column in grid.homes_column."
        )
    rows.loc[rows.profile.str.match(SIMBENCH_NON_RESIDENTIAL), "counted_homes"] = 0
    profiles = read_profiles(net) if settings.own_profiles else None
    for part in "pq":
        rows[f"{part}_profile"] = profiles.columns_of(rows, part) if profiles else -1
    consumers = gather_consumers(rows, buses, profiles, settings)
    if not net.user_pf_options.get("voltage_depend_loads", True):
        return consumers
    dependence = _voltage_dependence(consumers.load_table, len(buses))
    return replace(consumers, voltage_dependence=dependence)


def _rows(net: Any, table: str, homes_column: str) -> pd.DataFrame:
    source = net[table]
    columns = {
        **{name: _texts(source, name) for name in ("name", "type", "profile")},
        "table": table,
        "bus": source.bus.to_numpy(),
        "vn_kv": net.bus.vn_kv.loc[source.bus].to_numpy(float),
        "in_service": source.in_service.to_numpy(bool),
        "is_load": table in LOADS,
        "non_residential": table == "motor",
        "counted_homes": np.nan,
        **{name: np.nan_to_num(_numbers(source, name, 0.0)) for name in VOLTAGE_DEPENDENCE},
    }
    if homes_column in source:  # a blank is no home, and text no count
        counts = pd.to_numeric(source[homes_column].fillna(0), errors="coerce")
        columns["counted_homes"] = counts.to_numpy(float, na_value=-1)
    factor = source.scaling.to_numpy(float) * (-1000 if table in GENERATORS else 1000)
    if table == "motor":
        p_mw = source.pn_mech_mw * source.loading_percent / source.efficiency_percent
        source = source.assign(p_mw=p_mw, q_mvar=p_mw * np.tan(np.arccos(source.cos_phi)))
    for part, unit, total in (("p", "mw", "p_kw"), ("q", "mvar", "q_kvar")):
        third = _numbers(source, f"{part}_{unit}", 0.0) / 3
        names = power_columns(part, len(PHASES))
        phases = {name: _numbers(source, f"{name}_{unit}", third) * factor for name in names}
        columns |= phases | {total: sum(phases.values())}
    rows = pd.DataFrame(columns, source.index)
    unknown = rows.index[rows.in_service & ~np.isfinite(rows.p_kw + rows.q_kvar)]
    if len(unknown):
        raise InputError(
            f"grid.network: {named(net, table, unknown)} has no power or scaling. Set it."
        )
    return rows


def _texts(table: pd.DataFrame, column: str) -> np.ndarray | str:
    return table[column].to_numpy(object, na_value="").astype(str) if column in table else ""


def _numbers(table: pd.DataFrame, column: str, default: np.ndarray | float) -> np.ndarray | float:
    return table[column].to_numpy(float, na_value=np.nan) if column in table else default


def _voltage_dependence(loads: pd.DataFrame, buses: int) -> np.ndarray | None:
    """(2, 2, buses): of the loads' P and Q, the shares of constant impedance and of constant
    current. Each load counts by its rated power."""
    shares = loads[VOLTAGE_DEPENDENCE].to_numpy(float).reshape(-1, 2, 2) / 100
    if not shares.any():
        return None
    weight = loads[["p_kw", "q_kvar"]].abs().to_numpy()[:, :, None]
    dependent, total = np.zeros((2, buses, 2, 2))
    np.add.at(dependent, loads.position, shares * weight)
    np.add.at(total, loads.position, weight)
    return np.moveaxis(dependent / np.where(total > 0, total, 1), 0, -1)
