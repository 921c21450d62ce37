"""What a result rests on, beyond its notes: its inputs, seed, version and settings."""

import tomllib
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from feederfleet.common.wording import counted
from feederfleet.grid.networks.network import refereed
from feederfleet.report.quantities import percent
from feederfleet.scenarios.forecasts import StoredForecast
from feederfleet.scenarios.scenario_file import path_keys
from feederfleet.sim.result import StoredResult
from feederfleet.studies.reinforce.result import KEYS as GROWTH_KEYS

_VARIED = "varied: "
_PERIOD_KEYS = ("start", "days", "step_minutes", "timezone")


def settings(result: StoredResult) -> dict[str, str]:
    """The scenario by dotted key. Files are named without their folders: reports get forwarded."""
    path = result.path("scenario.toml")
    # A link in somebody else's folder could bring one of the reader's own files into the page.
    if path.is_symlink() or not path.exists():
        return {}
    tree = tomllib.loads(path.read_text("utf-8"))
    values = dict(_flat(tree))
    varied = _varied(result)
    # This kind of path splits at both kinds of slash.
    for key in path_keys(tree):
        if key in values:
            values[key] = PureWindowsPath(values[key]).name
        if key in varied:
            varied[key] = [PureWindowsPath(str(each)).name for each in varied[key]]
    if {"fleet.vehicles", "fleet.penetration"} & set(varied):  # One takes the other's place.
        values = {
            k: v for k, v in values.items() if k not in ("fleet.vehicles", "fleet.penetration")
        }
    for key, each in varied.items():
        values = {own: value for own, value in values.items() if not own.startswith(f"{key}.")}
        values[key] = f"{_VARIED}{', '.join(map(str, each))}"
    return values


def _varied(result: StoredResult) -> dict[str, list]:
    """The settings whose value in scenario.toml a study replaced."""
    summary = result.summary
    match summary["kind"]:
        case "sweep":
            return dict(summary["varied"])
        case "comparison":
            return {"charging.strategy": list(summary["folders"])}
        case "screen":
            return {"grid.network": [summary["network"]]}
        case "capacity":
            return {
                "charging.strategy": [answer["strategy"] for answer in summary["strategies"]],
                "fleet.vehicles": [f"0 to {summary['top_vehicles']:,}"],
            }
        case "reinforcement":
            years = result.table("years")
            ends = years.iloc[[0, -1]].drop_duplicates("year").to_dict("records")
            grown = {
                key: [" to ".join(f"{row[column]:.4g} in {row['year']}" for row in ends)]
                for column, key in GROWTH_KEYS.items()
                if column in years
            }
            if managed := summary["managed"]:
                grown["charging.strategy"] = [summary["strategy"], managed["strategy"]]
            return grown
    return {}


def facts(result: StoredResult, scenario: dict[str, str]) -> dict[str, str]:
    summary = result.summary
    keys = dict.fromkeys([*path_keys({})[1:], *(key for key in scenario if key.endswith(".file"))])
    files = [f"{scenario[key]} ({key})" for key in keys if key in scenario]
    rows = {"Network": summary.get("network"), "Files": summary.get("file") or ", ".join(files)}
    if "days" in summary:
        rows["Synthetic"] = ", ".join(summary["synthetic"]) or "nothing"
        start = summary["start"] or "each network's own first day"
        rows["Period"] = (
            f"{counted(summary['days'], 'day')} from {start}, in "
            f"{summary['step_minutes']}-minute steps ({summary['timezone']})"
        )
    if varied := summary.get("varied"):
        rows["Varied"] = "; ".join(
            f"{key} ({scenario.get(key, '').removeprefix(_VARIED)})" for key in varied
        )
        rows["Strategy"] = scenario.get("charging.strategy")
        if "grid.network" in varied:
            rows["Network"] = "varied"
        if any(key in varied for key in _PERIOD_KEYS):
            rows["Period"] = f"varied; the first variant has {rows['Period']}"
    rows["Preset"] = summary.get("preset")
    if isinstance(result, StoredForecast):
        rows["Seeds"] = f"{result.scores['seed'].nunique()}, counting up from 0"
    elif (seeds := summary.get("seeds", 1)) > 1:
        rows["Seeds"] = f"{seeds:,}, counting up from {summary['seed']}"
        rows["Confidence"] = percent(summary["confidence"])
    else:
        rows["Seed"] = str(summary["seed"])
    for referee, error_pu in refereed(summary).items():
        rows["Power flow"] = f"within {error_pu:.1e} pu of {referee} at the worst steps"
    rows["Version"] = f"feederfleet {summary['version']}"
    return {name: value for name, value in rows.items() if value}


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for part, item in value.items():
            yield from _flat(item, f"{key}.{part}".lstrip("."))
    elif value not in ("", []):
        yield key, str(value).lower() if isinstance(value, bool) else str(value)
