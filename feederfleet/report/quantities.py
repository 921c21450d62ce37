"""How the figures of a summary are named and written."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import pandas as pd

from feederfleet.common.wording import counted, money_unit
from feederfleet.report.content import Column, Tile

Summary = dict[str, Any]
MISSING = "–"
_ANY, _SHARE = (-math.inf, math.inf), (0, 1)


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str = ""
    digits: int = 0
    scale: float = 1
    bounds: tuple[float, float] = (0, math.inf)
    """The values that it can take."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def text(self, value: Any, sign: str = "-") -> str:
        return MISSING if pd.isna(value) else f"{value * self.scale:{sign}z,.{self.digits}f}"

    def column(self, values: Iterable[Any]) -> Column:
        return Column(self.title, [self.text(value) for value in values], numeric=True)

    def interval_column(self, table: pd.DataFrame, sign: str = "-") -> Column:
        """A table's `mean` with its interval. A difference, which has a sign, has no bounds."""
        least, most = self.bounds if sign == "-" else _ANY

        def cell(mean: float, low: float, high: float) -> str:
            if low < least or high > most:
                ends = self.text(max(low, least)), self.text(min(high, most))
                return f"{self.text(mean)} ({' to '.join(ends)})"
            return self.text(mean, sign) + f" ± {self.text(high - mean)}" * bool(high > mean)

        cells = [cell(*row) for row in table[["mean", "low", "high"]].to_numpy(float)]
        return Column(self.title, cells, numeric=True)


_QUANTITIES = {
    "vehicles": Quantity("Vehicles"),
    "failed": Quantity("Runs that fail", "%", 0, 100, _SHARE),
    "violation_steps": Quantity("Steps outside limits"),
    "peak_kw": Quantity("Peak demand", "kW", bounds=_ANY),
    "max_current_a": Quantity("Highest current", "A"),
    "max_loading_percent": Quantity("Highest loading", "%"),
    "min_vm_pu": Quantity("Lowest voltage", "pu", 3),
    "max_vm_pu": Quantity("Highest voltage", "pu", 3),
    "max_unbalance_percent": Quantity("Voltage unbalance", "%", 2),
    "hot_spot_c": Quantity("Transformer hot spot", "°C", bounds=_ANY),
    "loss_of_life_h": Quantity("Transformer life lost", "h", 2),
    "loss_kwh": Quantity("Losses", "kWh"),
    "ev_energy_kwh": Quantity("Energy charged", "kWh"),
    "exported_kwh": Quantity("Energy exported", "kWh"),
    "capacity_lost_percent": Quantity("Battery capacity lost", "%", 3),
    "carbon_kg": Quantity("CO2", "kg"),
    "shortfall_kwh": Quantity("Shortfall", "kWh", 1),
    "uncharged_kwh": Quantity("Uncharged", "kWh"),
    "service_level": Quantity("Departures served", "%", 1, 100, _SHARE),
    "left_unserved": Quantity("Left unserved"),
    "mean_wait_minutes": Quantity("Mean wait", "min", 1),
    "bid_kwh": Quantity("Bid", "kWh"),
    "extra_kwh": Quantity("Extra energy", "kWh"),
    "unused_kwh": Quantity("Unused bid", "kWh"),
    "energy_cost": Quantity("Energy cost", "{money}", 2, bounds=_ANY),
    "spot_cost": Quantity("At day-ahead prices", "{money}", 2, bounds=_ANY),
    "tariff_cost": Quantity("Network tariff", "{money}", 2, bounds=_ANY),
    "wear_cost": Quantity("Battery wear", "{money}", 2, bounds=_ANY),
    "imbalance_cost": Quantity("Imbalance cost", "{money}", 2, bounds=_ANY),
    "schedule_cost": Quantity("Schedule cost", "{money}", 2, bounds=_ANY),
    "total_cost": Quantity("Total cost", "{money}", 2, bounds=_ANY),
    "uncharged_cost": Quantity("Uncharged penalty", "{money}", 2, bounds=_ANY),
    "other_cost": Quantity("Other energy", "{money}", 2, bounds=_ANY),
    "premium_cost": Quantity("Priority premium", "{money}", 2, bounds=_ANY),
    "cost_per_kwh": Quantity("Cost of a kWh", "{money}", 4, bounds=_ANY),
    "saving_share": Quantity("Of the yardstick's saving", "%", scale=100),
}


def quantity(key: str, summary: Summary) -> Quantity:
    known = _QUANTITIES[key]
    return replace(known, unit=known.unit.format(money=money_unit(summary["currency"])))


def tile(key: str, summary: Summary, remark: str = "", alarm: bool = False) -> Tile:
    shown = quantity(key, summary)
    return Tile(key, shown.label, shown.text(summary[key]), shown.unit, remark, alarm)


def columns(table: pd.DataFrame, keys: Iterable[str], summary: Summary) -> list[Column]:
    """Those of the figures that the table has any value for."""
    return [quantity(key, summary).column(table[key]) for key in known(table, keys)]


def known(table: pd.DataFrame, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key in table and table[key].notna().any()]


def nonzero(table: pd.DataFrame, keys: Iterable[str]) -> list[str]:
    return [key for key in known(table, keys) if table[key].any()]


def words(header: str, values: Iterable[Any], alarms: Iterable[bool] = ()) -> Column:
    cells = [MISSING if pd.isna(value) or value == "" else str(value) for value in values]
    return Column(header, cells, False, list(alarms))


def elements(header: str, labels: Iterable[Any], names: Mapping[str, str]) -> Column:
    return words(header, (described(label, names) for label in labels))


def described(element: Any, names: Mapping[str, str]) -> Any:
    """The user's name, with the label that the stored tables use: "Mill Lane (line 0)"."""
    name = None if pd.isna(element) else names.get(element)
    return f"{name} ({element})" if name else element


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def subject(summary: Summary) -> str:
    """The network and the days of a run or a study."""
    first = date.fromisoformat(summary["start"])
    last = first + timedelta(summary["days"] - 1)
    days = " to ".join(f"{day.day} {day:%b %Y}" for day in sorted({first, last}))
    network, varied = (
        f"{summary['network']} · {counted(summary['homes'], 'home')}",
        summary.get("varied", {}),
    )
    if "grid.network" in varied:
        network = counted(len(varied["grid.network"]), "network")
    return f"{network} · {'several periods' if {'start', 'days'} & set(varied) else days}"


def has_charging(summary: Summary) -> bool:
    """A station's visitors charge even where no vehicle lives."""
    return bool(summary["vehicles"] or summary["stations"])


def limits_caption(limits: Mapping[str, float]) -> str:
    """For a figure that has no legend."""
    if len(limits) > 1:
        tightest, loosest = limits.values()
        return (
            f"The lines are the tightest limit, {tightest:.4g}%, and the loosest, {loosest:.4g}%. "
        )
    return "The dashed line is the limit. " * bool(limits)


def loading_limits(summary: Summary) -> dict[str, float]:
    """The lines to draw across a figure of loadings, by name."""
    *tighter, loosest = summary["loading_limits_percent"]
    if tighter:
        return {
            f"Tightest limit, {tighter[0]:.4g}%": tighter[0],
            f"Loosest, {loosest:.4g}%": loosest,
        }
    return {"Rating" if loosest == 100 else f"Limit, {loosest:.4g}%": loosest}
