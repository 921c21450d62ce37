"""A comparison's answer in words."""

import pandas as pd

from feederfleet.common.wording import counted, money_unit
from feederfleet.sim.verdict import caveats
from feederfleet.studies.verdicts.phrases import Summary, confidence, listed

PASSES, YARDSTICK = "passes", "yardstick"


def sentences_of(
    summary: Summary, strategies: pd.DataFrame, differences: pd.DataFrame
) -> list[str]:
    rows = strategies.set_index("strategy")
    real = rows[(rows.index != summary["reference"]) & (rows["runs"] > 0)]
    sentences = [f"With {counted(summary['vehicles'], 'vehicle')}, {_outcomes(real)}."]
    if rows["base_violation_steps"].max() > 0:
        sentences = [
            "The network is outside its limits with no vehicles. Only what they add counts here.",
            *sentences,
        ]
    if len(real) > 1 and real["schedule_cost"].notna().any():
        sentences += _costs(summary, real, differences)
    if forecasts := summary["forecasts"]:
        missed_kwh = rows["extra_kwh"] + rows["unused_kwh"]
        parts = [f"{missed_kwh[name]:,.0f} kWh for {name}" for name in forecasts]
        sentences.append(f"On replayed days, extra and unused energy come to {listed(parts)}.")
    if swaps := [swap for swap in summary.get("swaps", ()) if swap["mean"] is not None]:
        sentences.append(_swaps(summary, swaps))
    if summary["seeds"] == 1:
        sentences.append("This is one draw; --seeds gives the differences with intervals.")
    else:
        sentences.append(f"Figures are means over {summary['seeds']:,} seeds.")
    return sentences + caveats(summary)


def standings(summary: Summary, strategies: pd.DataFrame) -> list[str]:
    """Of each row of a comparison: whether it is an option, and if not, why."""

    def standing(row: Summary) -> str:
        if row["strategy"] == summary["reference"]:
            return YARDSTICK
        if row["runs"] < summary["seeds"]:
            return "broke off"
        return "fails" if row["failed"] else PASSES

    return [standing(row) for row in strategies.to_dict("records")]


def with_other_cost(strategies: pd.DataFrame) -> pd.DataFrame:
    """The rest of the schedule's cost: energy from elsewhere, less the gain in stored energy."""
    priced = strategies[["spot_cost", "tariff_cost", "wear_cost", "uncharged_cost"]].sum(axis=1)
    return strategies.assign(other_cost=strategies["schedule_cost"] - priced)


def _swaps(summary: Summary, swaps: list[Summary]) -> str:
    money = f" {money_unit(summary['currency'])}"
    changes = [
        f"{swap['mean']:+z,.2f}{money}"
        + (f" (give or take {swap['half_width']:,.2f})" if swap["half_width"] else "")
        + f" for {swap['serves']}{' alone' * (swap['serves'] != 'both')}"
        for swap in sorted(swaps, key=lambda swap: swap["serves"], reverse=True)
    ]
    return (
        f"Forecasting with {swaps[0]['model']} instead changes the total cost of "
        f"{summary['forecasts'][0]} by {listed(changes)}."
    )


def _outcomes(rows: pd.DataFrame) -> str:
    groups = {
        "the limits break under": rows["grid_failed"] > 0,
        "too many drivers leave short under": rows["service_failed"] > 0,
        "the limits hold and drivers are served under": rows["service_failed"].eq(0)
        & rows["failed"].eq(0),
        "the limits hold under": rows["service_failed"].isna() & rows["failed"].eq(0),
    }
    return "; ".join(
        f"{what} {listed(rows.index[who])}" for what, who in groups.items() if who.any()
    )


def _costs(summary: Summary, rows: pd.DataFrame, differences: pd.DataFrame) -> list[str]:
    passed = rows.loc[rows["failed"] == 0, "schedule_cost"].dropna()
    if passed.empty:
        return ["Every strategy fails, so none is ranked by cost."]
    strategy, money = str(passed.idxmin()), f" {money_unit(summary['currency'])}"
    text = "The cheapest schedule" + " of those that pass" * (len(passed) < len(rows))
    text += f" is that of {strategy}, at {passed[strategy]:,.2f}{money}"
    own = (differences["strategy"] == strategy) & (differences["figure"] == "schedule_cost")
    for gap in differences[own].dropna(subset="mean").to_dict("records"):
        text += f": {abs(gap['mean']):,.2f}{money}"
        if pd.notna(gap["high"]):
            half = gap["high"] - gap["mean"]
            text += f" (give or take {half:,.2f} at {confidence(summary)} confidence)"
        text += f" {'less' if gap['mean'] <= 0 else 'more'} than {summary['baseline']}"
    if (share := rows["saving_share"][strategy]) > 0:
        part = "more than" if share > 1 else f"{share:.0%} of what"
        text += f", which is {part} the aggregator would save by knowing the future"
    added = [
        f"{row['imbalance_cost']:+z,.2f}{money} under {name}" + " (its bids)" * bool(row["bid_kwh"])
        for name, row in rows.iterrows()
        if name in (strategy, summary["baseline"]) or row["bid_kwh"]
    ]
    return [
        f"{text}.",
        "That is at day-ahead prices, with uncharged and stored energy counted. Apart from it, "
        f"bidding or buying in real time adds {listed(added)}.",
    ]
