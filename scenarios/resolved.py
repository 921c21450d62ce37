"""The scenario that a result carries: every value spelled out, so that it reproduces the run."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from feederfleet.agents.strategies.protocol import strategy_name
from feederfleet.grid.networks.network import is_opendss
from feederfleet.grid.networks.opendss.script import read_script
from feederfleet.scenarios.scenario_file import changed, is_object, path_keys, paths, tree, value_at
from feederfleet.scenarios.schema import Scenario


def write_scenario(scenario: Scenario, folder: Path, replaces: Path | None = None) -> None:
    """Write scenario.toml, beside the inputs that would otherwise be lost: tables and nets given
    from Python, and files inside the folder that this one `replaces`."""
    values = tree(scenario, defaults=True)
    fleet = scenario.fleet
    counted = fleet.vehicles is not None or isinstance(fleet.placement, dict)
    if counted and "penetration" not in fleet.model_fields_set:
        del values["fleet"]["penetration"]

    changes: dict[str, Any] = {"charging.strategy": strategy_name(scenario.charging.strategy)}
    if isinstance(fleet.placement, dict) and is_opendss(scenario.grid.network):
        # TOML's keys are text, and there a bare number would be taken for a name.
        changes["fleet.placement"] = {
            bus if isinstance(bus, str) else f"bus {bus}": vehicles
            for bus, vehicles in fleet.placement.items()
        }
    for key, path in paths(values):
        changes[key] = path.resolve()
        if replaces is None or not replaces.exists():
            continue
        script = read_script(path) if is_opendss(path) else None
        files = script.files if script else [path.resolve()]
        if any(file.is_relative_to(replaces.resolve()) for file in files):
            changes[key] = f"input.{key}{path.suffix}"
            if script:  # as one file, since it may have others anywhere
                (folder / changes[key]).write_text(script.text, "utf-8")
            else:
                shutil.copyfile(path, folder / changes[key])
    for key in path_keys(values):
        value = value_at(values, key)
        if isinstance(value, pd.DataFrame | pd.Series):
            changes[key] = _write_table(pd.DataFrame(value), folder / f"input.{key}.parquet")
        elif isinstance(value, dict):  # A pandapower net
            from feederfleet.grid.networks.files import write_net

            changes[key] = f"input.{key}.json"
            write_net(value, folder / changes[key])
        elif is_object(value):  # A forecaster can only be named.
            changes[key] = strategy_name(value)
    (folder / "scenario.toml").write_text(tomli_w.dumps(as_toml(changed(values, changes))), "utf-8")


def as_toml(value: Any) -> Any:
    """A value as TOML can hold it, which has no null and only text as keys."""
    if isinstance(value, dict):
        return {str(key): as_toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_toml(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _write_table(table: pd.DataFrame, path: Path) -> str:
    # Parquet wants text as headers, and one type in a column.
    mixed = {name: "string" for name, kind in table.dtypes.items() if kind == object}  # noqa: E721
    table.astype(mixed).rename(columns=str).to_parquet(path, use_dictionary=list(map(str, mixed)))
    return path.name
