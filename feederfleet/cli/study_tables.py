"""The studies' tables as the terminal shows them, in 80 columns."""

import pandas as pd

from feederfleet.api.results import ComparisonResult, SweepResult
from feederfleet.common.wording import money_unit
from feederfleet.studies.verdicts.comparison import standings, with_other_cost

_COMPARED = {
    "violation_steps": ("Violated steps", ",.{}f"),
    "max_loading_percent": ("Top loading, %", ",.0f"),
    "min_vm_pu": ("Low voltage, pu", ".3f"),
    "peak_kw": ("Peak, kW", ",.0f"),
    "ev_energy_kwh": ("Energy, kWh", ",.0f"),
    "exported_kwh": ("Exported, kWh", ",.0f"),
    "shortfall_kwh": ("Shortfall, kWh", ",.1f"),
    "service_level": ("Served", ".1%"),
    "left_unserved": ("Left unserved", ",.{}f"),
    "mean_wait_minutes": ("Mean wait, min", ",.1f"),
    "stored_change_kwh": ("Batteries, kWh", "+,.0f"),
    "schedule_cost": ("Schedule cost", ",.2f"),
    "spot_cost": ("  spot", ",.2f"),
    "tariff_cost": ("  tariff", ",.2f"),
    "wear_cost": ("  wear", ",.2f"),
    "uncharged_cost": ("  uncharged", ",.2f"),
    "other_cost": ("  stored, other", ",.2f"),
    "imbalance_cost": ("Imbalance cost", "+,.2f"),
    "total_cost": ("Total cost", ",.2f"),
    "energy_cost": ("Market's bill", ",.2f"),
    "carbon_kg": ("CO2, kg", ",.0f"),
    "saving_share": ("Saving captured", ".0%"),
}
_UNLESS_ZERO = ("exported_kwh", "tariff_cost", "wear_cost")
_HYPHENATED = {"uncontrolled": "uncon-trolled", "aggregator": "aggre-gator"}
_BIDS = {"extra_kwh": ("Extra, kWh", ",.0f"), "unused_kwh": ("Unused, kWh", ",.0f")}
_SWEPT = {
    "peak_kw": ("peak kW", ",.0f"),
    "shortfall_kwh": ("short kWh", ",.1f"),
    "left_unserved": ("unserved", ",.0f"),
    "mean_wait_minutes": ("wait min", ",.1f"),
    "schedule_cost": ("schedule cost\n({money})", ",.2f"),
}
_SIGNED = ("peak_kw", "schedule_cost")


def comparison_table(result: ComparisonResult) -> pd.DataFrame:
    """A column a strategy, since there are fewer of them than figures."""
    summary, means = result.summary, with_other_cost(result.strategies).set_index("strategy")
    several = summary["seeds"] > 1
    rows = {"Verdict": standings(summary, result.strategies)}
    rows |= {
        title: [_number(value, style.format(int(several))) for value in means[name]]
        for name, (title, style) in (_COMPARED | (_BIDS if summary["forecasts"] else {})).items()
        if (means[name] if name in _UNLESS_ZERO else means[name].notna()).any()
    }
    if several and len(means) > 1:
        gaps = result.differences.query("figure == 'schedule_cost'").set_index("strategy")
        gaps = gaps.reindex(means.index)
        rows["Over baseline"] = [_number(value, "+,.2f") for value in gaps["mean"]]
        rows["  give or take"] = [_number(value, ",.2f") for value in gaps["high"] - gaps["mean"]]
    rows["Costs are in"] = [summary["currency"] or "unnamed"] * len(means)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=means.index)
    table.columns = [_in_two_lines(label) for label in table]
    return table.reset_index(names="")


def sweep_table(result: SweepResult) -> pd.DataFrame:
    """A row a variant, with each mean give or take its interval."""
    keys = list(result.summary["varied"])
    means = result.means.set_index("variant")
    table = means[keys].groupby(level=0, sort=False).first().astype(str)
    table.columns = [key.replace(".", ".\n") for key in keys]
    failures = result.runs.groupby("variant")["failed"].sum()
    table["runs that\nfail"] = [
        f"{failures[own]:,} of {result.summary['seeds']:,}" for own in table.index
    ]
    for name, (title, style) in _SWEPT.items():
        own = means[means["figure"] == name]
        if name in ("left_unserved", "mean_wait_minutes") and own["mean"].isna().all():
            continue
        table[title.format(money=money_unit(result.summary["currency"]))] = [
            _interval(mean, high - mean, style, name in _SIGNED)
            for mean, high in zip(own["mean"], own["high"], strict=True)
        ]
    return table


def _interval(mean: float, half: float, style: str, signed: bool) -> str:
    if half > mean and not signed:
        return f"{mean:{style}} (0 to {mean + half:{style}})"
    return _number(mean, style) + (f" ±{half:{style}}" if half > 0 else "")


def _in_two_lines(label: str) -> str:
    if len(label) <= 8:
        return label
    return _HYPHENATED.get(label, label).replace("-", "-\n")


def _number(value: float, style: str) -> str:
    return "-" if pd.isna(value) else format(value, style)
