"""Each study's answer in words. The first sentence is the headline."""

from typing import Any

import pandas as pd

from feederfleet.common.wording import called, capitalised, counted, money_unit
from feederfleet.sim.verdict import caveats
from feederfleet.studies.effects import main_effects

Summary = dict[str, Any]

PASSES, YARDSTICK = "passes", "yardstick"

_MOST_NAMED, _MOST_TRANSFORMERS = 4, 5
_TRIPS = {
    "predicted": "predicted trips",
    "monte-carlo": "Monte Carlo trips",
    "replay": "the log's replayed trips",
}
_CONDITIONS = {
    "uncontrolled": "if they charge as soon as they plug in",
    "off-peak": "if they charge on a night timer",
    "least-laxity": "if charging is slowed whenever the network is full",
    "cheapest-hours": "if they charge in cheap hours and are slowed when the network is full",
    "aggregator": "if an aggregator plans their charging",
}
# What a sweep's settings are judged by: each figure's name and format.
_SWEPT = {
    "max_loading_percent": ("the highest loading", "{:,.0f}%"),
    "min_vm_pu": ("the lowest voltage", "{:.3f} pu"),
    "schedule_cost": ("the schedule's cost", "{:,.2f} {money}"),
}


def comparison(summary: Summary, strategies: pd.DataFrame, differences: pd.DataFrame) -> list[str]:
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
            text += f" (give or take {half:,.2f} at {_percent(summary)} confidence)"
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


def capacity(summary: Summary, uprating: pd.DataFrame) -> list[str]:
    answers = summary["strategies"]
    sentences = [f"This network takes {listed(map(_takes, answers))}.", _risk(summary)]
    if summary["base_failed"]:
        sentences = [_base_failure(summary), *sentences]
    for answer in answers:
        sentences.append(_answer(answer, summary))
        if margin := answer["margin"]:
            sentences.append(_margin(margin, answer["vehicles"]))
        if other := answer.get("other_trips"):
            sentences.append(_checked(answer, other))
        if (alone := answer["grid_vehicles"]) is not None:
            sentences.append(
                f"  If drivers didn't count, the grid alone would take "
                f"{'at least ' * (alone == summary['top_vehicles'])}{counted(alone, 'vehicle')}."
            )
        for row in uprating[uprating["strategy"] == answer["strategy"]].to_dict("records"):
            what = "the lines to " * row["element"].startswith("bus")
            what += _called(row["element"], summary)
            then = ""
            if row["limited_by"]:
                then = f", and {_called(row['limited_by'], summary)} fails first"
            sentences.append(
                f"  With {what} made {row['factor']:g} times as large it takes "
                f"{'at least ' * row['at_least']}{'only ' * (row['vehicles'] < answer['vehicles'])}"
                f"{row['vehicles']:,}"
                f"{' as before' * (row['vehicles'] == answer['vehicles'])}{then}."
            )
    return [*sentences, summary["period"], *caveats(summary)]


def _takes(answer: Summary) -> str:
    strategy = answer["strategy"]
    how = f"under {strategy}"
    if strategy in _CONDITIONS:
        how = f"{_CONDITIONS[strategy]} ({strategy})"
    return f"{'at least ' * answer['at_least']}{counted(answer['vehicles'], 'vehicle')} {how}"


def _risk(summary: Summary) -> str:
    drivers = ", or leaves too many drivers short of charge," * (summary["format"] > 1)
    text = (
        f"The risk that such a fleet breaks a limit of the network{drivers} in the "
        f"{counted(summary['days'], 'day')} studied is at most {100 * summary['risk']:g}%, with "
        f"{_percent(summary)} confidence."
    )
    if any(each["estimate_vehicles"] > each["vehicles"] for each in summary["strategies"]):
        text += " Plan on these numbers, not on the best estimate, which has no safety margin."
    return text


def _called(element: str, summary: Summary) -> str:
    return called(element, summary["names"].get(element))


def _checked(answer: Summary, other: Summary) -> str:
    own, others = (_TRIPS[each["trips"]] for each in (answer, other))
    if all(answer[key] == other[key] for key in ("vehicles", "estimate_vehicles")):
        return f"  That is from {own}, and {others} give the same."
    return (
        f"  That is the lower of two answers, from {own}; {others} give {other['vehicles']:,}, "
        f"with a best estimate of {other['estimate_vehicles']:,}."
    )


def _margin(margin: Summary, top: int) -> str:
    worst = []
    if margin["service_level"] is not None:
        served, needed = margin["service_level"], margin["required_service_level"]
        worst.append(f"{served:.1%} of departures are served, where {100 * needed:g}% must be")
    if margin["max_loading_percent"] is not None:
        worst.append(f"loading reaches {margin['max_loading_percent']:.0f}%")
    if margin["min_vm_pu"] is not None:
        worst.append(f"voltage falls to {margin['min_vm_pu']:.3f} pu")
    passing, failing = margin["passing_vehicles"], margin["failing_vehicles"]
    beyond = [f"still pass with {passing:,} ({passing / top - 1:.0%} more)"] * (passing > top)
    beyond += [f"fail with {failing:,}"] if failing else []
    tried = f" Trials on {counted(margin['seeds'], 'seed')} {listed(beyond)}." * bool(beyond)
    return f"  The margin left: in the worst run {listed(worst)}.{tried}"


def _base_failure(summary: Summary) -> str:
    text = (
        "The network is outside its limits with no vehicles, in "
        f"{summary['base_failed_share']:.0%} of the runs."
    )
    band, loading = summary["base_band_needed"], summary["base_max_loading_percent"]
    if band is None:
        return text + " Its power flow has no solution at some steps."
    if band > summary["voltage_band"]:
        text += f" Its voltages need at least grid.voltage_band = {band:g}."
    if loading is not None and loading > 100:
        text += f" A branch carries {loading:.0f}% of its rating."
    return text


def _answer(answer: Summary, summary: Summary) -> str:
    text = f"Under {answer['strategy']} that is {answer['penetration']:.2f} a home"
    if not answer["vehicles"]:
        text = f"Under {answer['strategy']} no fleet is shown to be within that risk"
    if answer["at_least"]:
        return text + ", the largest fleet tried."
    more = " or more" * (answer["estimate_vehicles"] == summary["top_vehicles"])
    text += f", and the best estimate is {counted(answer['estimate_vehicles'], 'vehicle')}{more}."
    if answer["limited_by"] is None:
        return text
    element = _called(answer["limited_by"], summary)
    if answer["limit_kind"] == "shortfall":
        what = f"Too many drivers leave short because {element} is at its limit"
        if answer["limited_by"] == "drivers":
            what = "The strategy itself leaves too many drivers short"
    else:
        what = f"{capitalised(element)} fails first, by {answer['limit_kind']}"
    return f"{text} {what}, in {answer['limit_share']:.0%} of failures, {answer['limit_when']}."


def transformers(table: pd.DataFrame) -> list[str]:
    """On those that are overloaded already, and on those that vehicles overload first."""
    sentences = []
    already, later = table[table["vehicles"] == 0], table[table["vehicles"] > 0]
    for some in (already, later[later["vehicles"] == later["vehicles"].min()]):
        if some.empty:
            continue
        named = ", ".join(
            f"{row['name'] or row['element']} ({row['loading_percent']:.0f}%)"
            for row in some.head(_MOST_TRANSFORMERS).to_dict("records")
        )
        size = int(some["vehicles"].iloc[0])
        fleet = f"With {counted(size, 'vehicle')}" if size else "With no vehicles"
        noun = "more transformer" if size and len(already) else "transformer"
        sentences.append(
            f"{fleet}, some runs overload {counted(len(some), noun)}"
            f"{', above all' if len(some) > _MOST_TRANSFORMERS else ':'} {named}."
        )
    return sentences


def sweep(summary: Summary, means: pd.DataFrame) -> list[str]:
    variants = summary["variants"]
    failed = means[means["figure"] == "failed"]
    clean = failed[(failed["mean"] == 0) & (failed["runs"] == summary["seeds"])]
    ran = f"Of {counted(len(variants), 'variant')} on {counted(summary['seeds'], 'seed')}"
    ran += f" under {summary['strategy']}" * bool(summary["strategy"])
    served = " and served the drivers" * (summary["format"] > 1)
    sentences = [f"{ran}, {len(clean) or 'none'} kept the limits{served} in every run."]
    if 0 < len(clean) <= _MOST_NAMED and len(clean) < len(variants):
        sentences.append(f"What passes: {'; '.join(clean['variant'])}.")
    sentences += _what_matters(summary, means)
    cost = means[(means["figure"] == "schedule_cost") & means["variant"].isin(clean["variant"])]
    if cost["mean"].nunique() > 1:
        low, high = cost.loc[cost["mean"].idxmin()], cost.loc[cost["mean"].idxmax()]
        money = money_unit(summary["currency"])
        sentences.append(
            f"Among the variants that pass, the schedule costs from {low['mean']:,.2f} {money} "
            f"({low['variant']}) to {high['mean']:,.2f} {money} ({high['variant']})."
        )
    return sentences + caveats(summary)


def _what_matters(summary: Summary, means: pd.DataFrame) -> list[str]:
    effects, sentences = main_effects(means, summary["varied"], list(_SWEPT)), []
    for figure, (what, style) in _SWEPT.items():
        if not (rows := effects[effects["figure"] == figure].to_dict("records")):
            continue
        top, money = rows[0], money_unit(summary["currency"])
        low, high = (style.format(top[end], money=money) for end in ("low", "high"))
        span = f"from {low} (at {top['low_at']}) to {high} (at {top['high_at']})"
        if low == high:
            sentences.append(f"On average no setting moves {what} from {low}.")
        elif len(rows) == 1:
            sentences.append(f"{top['setting']} moves {what} {span}.")
        else:
            sentences.append(
                f"{top['setting']} matters most to {what}: averaged over the other settings, it "
                f"goes {span}."
            )
    return sentences


def listed(items: Any) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def _percent(summary: Summary) -> str:
    return f"{100 * summary['confidence']:g}%"
