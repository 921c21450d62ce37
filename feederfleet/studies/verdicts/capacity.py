"""A capacity study's answer in words."""

import pandas as pd

from feederfleet.common.wording import called, capitalised, counted
from feederfleet.sim.premises import source_too_high
from feederfleet.sim.verdict import caveats
from feederfleet.studies.elements import limit_phrase
from feederfleet.studies.verdicts.phrases import Summary, confidence, listed

_MOST_TRANSFORMERS = 5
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


def sentences_of(summary: Summary, limits: pd.DataFrame, uprating: pd.DataFrame) -> list[str]:
    answers = summary["strategies"]
    sentences = [f"This network takes {listed(map(_takes, answers))}.", _risk(summary)]
    if summary["base_failed"]:
        sentences = [_base_failure(summary), *sentences]
    for answer in answers:
        sentences.append(_answer(answer, summary))
        sentences += _earliest(limits[limits["strategy"] == answer["strategy"]], summary)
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


def _earliest(limits: pd.DataFrame, summary: Summary) -> list[str]:
    """The commonest failure comes first in `limits`, but a rarer one may set the capacity."""
    if limits.empty or not (row := limits["fewest_vehicles"].argmin()):
        return []
    first = limits.iloc[row]
    limit = limit_phrase(first["element"], summary["names"].get(first["element"]), first["kind"])
    fleet = counted(int(first["fewest_vehicles"]), "vehicle")
    return [f"  The smallest fleet that failed, {fleet}, was limited by {limit}."]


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
        f"{confidence(summary)} confidence."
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
    if any(answer["limit_kind"] == "overvoltage" for answer in summary["strategies"]):
        text += source_too_high(summary)
    if summary["criterion"] == "band" and band > summary["voltage_band"]:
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
