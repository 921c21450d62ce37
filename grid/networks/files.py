"""pandapower's files: writing JSON, and reading JSON and Excel as data only.

pandapower's own readers import the modules that a file names, call its classes, and open paths
that stand in place of tables, at any depth. So they are never given a user's file: this module
builds the tables from plain values, and pandapower only brings older formats up to date.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import pandapower as pp
import pandas as pd
from pandapower.control import (
    Characteristic,
    ContinuousTapControl,
    DiscreteTapControl,
    SplineCharacteristic,
)
from pandapower.std_types import basic_std_types

from feederfleet.errors import InputError
from feederfleet.grid.networks.foreign import refuse_foreign
from feederfleet.grid.networks.network import MOST_BUSES
from feederfleet.grid.networks.saved import Unbuilt, decode, saved_parts, typed
from feederfleet.grid.wording import reason
from feederfleet.readers.workbooks import refuse_stray_cells

MOST_BYTES = 2**30
TAP_CONTROLS = {
    "DiscreteTapControl": (DiscreteTapControl, ("vm_lower_pu", "vm_upper_pu")),
    "ContinuousTapControl": (ContinuousTapControl, ("vm_set_pu",)),
}
DEFAULTS = {
    **dict.fromkeys(("scaling", "df", "parallel", "slack_weight"), 1),
    **dict.fromkeys(("va_degree", "shift_degree", "g_us_per_km", "q_mvar", "z_ohm"), 0.0),
    **dict.fromkeys(("in_service", "closed"), True),
    **dict.fromkeys(("slack", "tap_dependency_table"), False),
}
FORMER_NAMES = {"u_set": "vm_set_pu", "u_lower": "vm_lower_pu", "u_upper": "vm_upper_pu"}


def check_size(buses: int) -> None:
    if buses > MOST_BUSES:
        raise InputError(
            f"grid.network has more than the {MOST_BUSES:,} buses that can be simulated. "
            "Cut out a part with pandapower.select_subnet."
        )


def read_net(path: Path) -> pp.pandapowerNet:
    refuse_foreign(path)
    read = {".json": _read_json, ".xlsx": _read_excel}.get(path.suffix.lower())
    if read is None:
        raise InputError(
            f"{path} is not a .json, .xlsx or .dss file, and no other kind is opened (a pickle "
            "could run code). Save the network with pandapower.to_json."
        )
    try:
        _check_bytes(path, path.stat().st_size)
        return _assemble(read(path))
    except InputError:
        raise
    except Exception as error:  # a damaged file can trip pandas or pandapower in any way
        raise InputError(
            f"{path} can't be read as a pandapower network ({reason(error)}). "
            "Save it with pandapower.to_json."
        ) from error


def write_net(net: pp.pandapowerNet, path: Path) -> None:
    """As pandapower.to_json, without the empty tables and the standard types that every reader
    starts from. Writing those takes longer than writing a feeder."""
    own = {key: v for key, v in net.items() if not isinstance(v, pd.DataFrame) or len(v)}
    if own.get("std_types") == basic_std_types():
        del own["std_types"]
    pp.to_json(pp.pandapowerNet(own), str(path))


def _check_bytes(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} holds more than 1 GiB. Save it without results and profiles.")


def _read_json(path: Path) -> dict[str, Any]:
    saved = saved_parts(path)
    check_size(len(decode(saved["bus"])))
    return {key: decode(value) for key, value in saved.items()}


def _read_excel(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        _check_bytes(path, sum(entry.file_size for entry in archive.infolist()))
        refuse_stray_cells(path.name, archive)
    with pd.ExcelFile(path, engine="openpyxl") as book:
        check_size(len(book.parse("bus", nrows=MOST_BUSES + 1)))
        sheets = book.parse(None, index_col=0)
    # A workbook made by hand has only the elements' sheets, in today's format.
    saved = sheets.pop("parameters", pd.DataFrame(index=[0]))
    parts = (saved["parameter"] if "parameter" in saved else saved.iloc[0]).dropna().to_dict()
    dtypes = sheets.pop("dtypes", pd.DataFrame(columns=["element", "column", "dtype"]))
    for name, sheet in sheets.items():
        sheet = sheet.rename_axis(None)
        if name == "user_pf_options":
            parts[name] = sheet.iloc[0].to_dict()
        elif name.endswith("_profiles"):
            parts.setdefault("profiles", {})[name.removesuffix("_profiles")] = sheet
        elif not name.endswith(("_std_types", "line_geodata")):
            if "object" in sheet:
                sheet["object"] = sheet["object"].map(json.loads)
            own = dtypes[dtypes.element == name]
            parts[name] = typed(sheet, dict(zip(own.column, own.dtype, strict=True)))
    return parts


def _assemble(parts: dict[str, Any]) -> pp.pandapowerNet:
    net = pp.create_empty_network()
    controllers = parts.pop("controller", net.controller).rename(columns={"controller": "object"})
    net.format_version = parts.get("version", net.format_version)
    for key, value in parts.items():
        if isinstance(value, pd.DataFrame) and "object" in value:
            value = value.iloc[:0]  # objects are built below, if a power flow needs them
        elif isinstance(value, pd.DataFrame) and "version" not in parts and key in net:
            value = _with_defaults(value, net[key])
        if not key.startswith(("_", "res_")) and not isinstance(value, Unbuilt):
            net[key] = value
    pp.convert_format(net)
    for index, saved in parts.get("characteristic", {}).get("object", {}).items():
        _add_characteristic(net, index, saved)
    others = []
    for saved in controllers.object[controllers.in_service.astype(bool)]:
        if saved.name in TAP_CONTROLS:
            _add_tap_control(net, saved)
        else:
            others.append(saved)
    for saved in others:  # left in the table so that cleaning can say what it leaves out
        net.controller.loc[len(net.controller), ["object", "in_service"]] = saved, True
    return net


def _with_defaults(table: pd.DataFrame, empty: pd.DataFrame) -> pd.DataFrame:
    """The columns that pandapower's create functions would have filled in."""
    missing = empty.columns.difference(table.columns)
    blank = empty[missing].reindex(table.index)
    return table.join(blank.assign(**{key: DEFAULTS[key] for key in missing if key in DEFAULTS}))


def _add_characteristic(net: pp.pandapowerNet, index: int, saved: Unbuilt) -> None:
    """A curve such as a transformer's impedance by tap, from numbers and fixed words only."""
    if saved.name not in ("Characteristic", "SplineCharacteristic"):
        return
    values = saved.values
    x, y = ([float(number) for number in values[axis]] for axis in ("x_vals", "y_vals"))
    if saved.name == "Characteristic":
        curve = Characteristic(net, x, y)
    elif values.get("interpolator_kind") == "Pchip":
        curve = SplineCharacteristic(net, x, y, "Pchip")
    else:
        kind = str(values.get("kwargs", values).get("kind", "quadratic"))
        curve = SplineCharacteristic(net, x, y, kind=kind)
    net.characteristic = net.characteristic.rename(index={curve.index: index})


def _add_tap_control(net: pp.pandapowerNet, saved: Unbuilt) -> None:
    """Through its constructor, from numbers and fixed words only."""
    values = {FORMER_NAMES.get(key, key): value for key, value in saved.values.items()}
    control, voltages = TAP_CONTROLS[saved.name]
    three_windings = values.get("element", values.get("trafotable")) == "trafo3w"
    indices = values.get("element_index", values.get("tid"))
    rows = pd.DataFrame({"index": indices if isinstance(indices, list) else [indices]})
    rows = rows.assign(**{key: values[key] for key in (*voltages, "tol", "side")})
    for row in rows.to_dict("records"):
        control(
            net,
            int(row["index"]),
            *(float(row[key]) for key in voltages),
            tol=float(row["tol"]),
            side={"hv": "hv", "mv": "mv", "lv": "lv"}[row["side"]],
            element="trafo3w" if three_windings else "trafo",
        )
