"""Checking a network, and mending what has only one sensible reading."""

from collections.abc import Iterator

import numpy as np
import pandapower as pp
import pandas as pd
from pandapower.control import ContinuousTapControl, DiscreteTapControl

from feederfleet.errors import InputError
from feederfleet.grid.networks.consumers import Consumers
from feederfleet.grid.networks.pandapower_loads import TABLES
from feederfleet.grid.networks.ratings import (
    UNRATED_KA,
    own_limit_notes,
    rated_switches,
    voltage_bounds,
)
from feederfleet.grid.networks.saved import with_rows
from feederfleet.grid.wording import listed, named

BUS_COLUMNS = "bus", "from_bus", "to_bus", "hv_bus", "mv_bus", "lv_bus"
FINITE = {
    "line": ("r_ohm_per_km", "x_ohm_per_km", "c_nf_per_km"),
    "trafo": ("vk_percent", "vkr_percent"),
}
POSITIVE = {
    "bus": ("vn_kv",),
    "ext_grid": ("vm_pu",),
    "line": ("parallel", "df"),
    "trafo": ("sn_mva", "vn_hv_kv", "vn_lv_kv", "parallel", "df"),
}
# Saved options that change the model. The others only steer pandapower's own solver.
MODEL_OPTIONS = (
    "calculate_voltage_angles",
    "consider_line_temperature",
    "enforce_q_lims",
    "switch_rx_ratio",
    "trafo3w_losses",
    "trafo_model",
    "voltage_depend_loads",
)
# A line without impedance gets that of this short-circuit power: too small to matter, and
# still large enough for Newton's method to converge in double precision.
JUMPER_MVA = 1e6
JUMPER_KM = 0.001
PLACEHOLDER_KA = 99_999.0
HIGHEST_BUS_INDEX = 50_000_000  # pandapower makes arrays this long


def clean(net: pp.pandapowerNet) -> list[str]:
    """Mend the net in place and say what was done, or raise with everything that is wrong."""
    if problems := list(_problems(net)):
        raise InputError(*(f"grid.network: {problem}" for problem in problems))
    pp.reset_results(net)
    if (net.bus.vn_kv < 1).any():
        net.sn_mva = 1.0  # only a base, but pandapower's tolerances and Yzn model scale with it
    return [
        *_rate_by_switches(net),
        *_mend_lines(net),
        *_mend_taps(net),
        *_keep_controls(net),
        *own_limit_notes(net),
    ]


def one_load_a_bus(net: pp.pandapowerNet, buses: np.ndarray, consumers: Consumers) -> None:
    """Replace all demand and generation by one load a bus, of constant rated power.

    A bus's net demand in a result can then be set on that load, and nothing counts twice.
    """
    # Costs, groups and measurements refer to the elements that go.
    for table in with_rows(
        net, {*TABLES, "poly_cost", "pwl_cost", "group", "measurement"} - {"gen"}
    ):
        net[table] = net[table].iloc[:0]
    net.pop("profiles", None)
    net.gen["p_mw"] = 0.0
    used = np.flatnonzero(consumers.connected)
    rated_mva = consumers.rated_kva.sum(axis=0)[used] / 1000
    pp.create_loads(net, buses[used], rated_mva.real, rated_mva.imag)
    net.load["homes"] = consumers.homes[used]


def _problems(net: pp.pandapowerNet) -> Iterator[str]:
    if not net.bus.index.to_series().between(0, HIGHEST_BUS_INDEX).all():
        yield (
            f"bus indices must lie between 0 and {HIGHEST_BUS_INDEX:,}. "
            "Renumber them with pandapower.create_continuous_bus_index."
        )
    elements = "bus", "ext_grid", "line", "trafo", "trafo3w", "switch", "shunt", *TABLES
    for name in with_rows(net, elements):
        table = net[name]
        if not table.index.is_unique:
            repeated = listed("index", table.index[table.index.duplicated()])
            yield f"the {name} table has {repeated} more than once. Give each row its own."
        for column in (column for column in BUS_COLUMNS if column in table):
            if len(wrong := table.index[~table[column].isin(net.bus.index)]):
                yield f"the {column} of {named(net, name, wrong)} doesn't exist. Correct it."
        for column in (*FINITE.get(name, ()), *POSITIVE.get(name, ())):
            values = pd.to_numeric(table[column], errors="coerce")
            least = 0 if column in POSITIVE[name] else -np.inf
            if len(wrong := table.index[~values.between(least, np.inf, inclusive="neither")]):
                wanted = "a positive number" if least == 0 else "a number"
                yield f"{named(net, name, wrong)} needs {wanted} for {column}."
    if len(wrong := net.line.index[~(pd.to_numeric(net.line.length_km, errors="coerce") >= 0)]):
        yield f"{named(net, 'line', wrong)} needs a length_km of 0 or more."
    if len(wrong := net.bus.index[np.greater(*voltage_bounds(net.bus))]):
        yield f"{named(net, 'bus', wrong)} has a min_vm_pu above its max_vm_pu. Correct them."


def _rate_by_switches(net: pp.pandapowerNet) -> Iterator[str]:
    """Give each rated switch a line whose current can be judged."""
    if net.switch.empty:
        return
    on_lines = rated_switches(net, "l").groupby("element").in_ka.min().reindex(net.line.index)
    unrated = ~net.line.max_i_ka.between(1e-9, UNRATED_KA, inclusive="left") & on_lines.notna()
    net.line.loc[unrated, "max_i_ka"] = on_lines / net.line.parallel / net.line.df
    # pandapower makes one node of the buses that a switch joins, and so knows no current there.
    switch = rated_switches(net, "b")
    if switch.empty:
        return
    ratio = net.user_pf_options.get("switch_rx_ratio", 2)
    x_ohm_per_km = switch.z_ohm.fillna(0).to_numpy(float) / np.hypot(1, ratio) / JUMPER_KM
    least = net.bus.vn_kv.loc[switch.bus].to_numpy() ** 2 / JUMPER_MVA / JUMPER_KM
    names = switch["name"].astype("string").fillna("")
    pp.create_lines_from_parameters(
        net,
        switch.bus.to_numpy(),
        switch.element.to_numpy(),
        JUMPER_KM,
        r_ohm_per_km=np.maximum(ratio * x_ohm_per_km, least),
        x_ohm_per_km=np.maximum(x_ohm_per_km, least),
        c_nf_per_km=0.0,
        max_i_ka=switch.in_ka.to_numpy(),
        name=[name or f"switch {index}" for index, name in names.items()],
    )
    switches = named(net, "switch", switch.index)
    net.switch = net.switch.drop(switch.index)
    yield f"To judge its current against in_ka, {switches} is solved as a line of that name."


def _mend_taps(net: pp.pandapowerNet) -> Iterator[str]:
    """pandapower 3 silently leaves a tap without a tap_changer_type at neutral."""
    for table, tap in (("trafo", "tap"), ("trafo", "tap2"), ("trafo3w", "tap")):
        if net[table].empty:
            continue
        names = ["pos", "neutral", "side", "step_percent", "step_degree", "changer_type"]
        taps = net[table].reindex(columns=[f"{tap}_{name}" for name in names])
        taps = taps.set_axis(names, axis=1).replace(["", "nan", "None"], np.nan)
        ratio, shift = (taps[name].astype(float).fillna(0) != 0 for name in names[3:5])
        if (untyped := taps.changer_type.isna() & (ratio | shift)).any():
            kind = np.where(ratio, "Ratio", "Ideal")
            net[table][f"{tap}_changer_type"] = np.where(untyped, kind, taps.changer_type)
        moved = taps.pos.notna() & (taps.pos != taps.neutral.fillna(0))
        if (idle := moved & (taps.neutral.isna() | taps.side.isna() | ~(ratio | shift))).any():
            yield (
                f"The {tap}_pos of {named(net, table, taps.index[idle])} has no effect without a "
                f"{tap}_side, a {tap}_neutral and a step."
            )


def _mend_lines(net: pp.pandapowerNet) -> Iterator[str]:
    line = net.line
    least_ohm = pd.Series(net.bus.vn_kv.loc[line.from_bus].to_numpy() ** 2 / JUMPER_MVA, line.index)
    ohm = np.hypot(line.r_ohm_per_km, line.x_ohm_per_km) * line.length_km
    if (jumper := ohm < least_ohm / 10).any():
        line.loc[jumper, ["length_km", "c_nf_per_km", "g_us_per_km"]] = JUMPER_KM, 0.0, 0.0
        for column in line.filter(like="_ohm_per_km"):
            line.loc[jumper, column] = least_ohm / JUMPER_KM
        yield (
            f"Zero length or impedance on {named(net, 'line', line.index[jumper])}: "
            "given a negligible one, so that it can be solved."
        )
    # runpp starts from a DC power flow, which divides by reactance.
    line.loc[line.x_ohm_per_km == 0, "x_ohm_per_km"] = 1e-6 * line.r_ohm_per_km
    line["max_i_ka"] = line.max_i_ka.where(line.max_i_ka.between(1e-9, 1e9), PLACEHOLDER_KA)
    if (unrated := line.in_service & (line.max_i_ka >= UNRATED_KA)).any():
        yield (
            f"There is no real rating on {named(net, 'line', line.index[unrated])}: unrated, "
            "so not known to be safe. Set max_i_ka to have the current checked."
        )


def _keep_controls(net: pp.pandapowerNet) -> Iterator[str]:
    if ignored := sorted(set(net.user_pf_options) - set(MODEL_OPTIONS)):
        yield f"These saved power flow options are ignored: {', '.join(ignored)}."
    net.user_pf_options = {k: v for k, v in net.user_pf_options.items() if k in MODEL_OPTIONS}
    active = net.controller[net.controller.in_service.astype(bool)]
    taps = np.array([type(c) in (DiscreteTapControl, ContinuousTapControl) for c in active.object])
    net.controller = active[taps] if len(active) else active
    if not taps.all():
        yield f"Only tap controllers are run: {(~taps).sum()} other controllers are left out."
    if taps.any():
        yield "Tap controllers act at every step, starting from the saved taps."
    elif net.trafo.tap_pos.notna().any() or net.trafo3w.tap_pos.notna().any():
        yield "Transformer taps stay as saved."
    if len(holding := net.gen.index[net.gen.in_service & ~net.gen.slack]):
        yield f"The voltage set point of {named(net, 'gen', holding)} holds whatever its output."
