"""A reinforcement study's result, and its answer in words."""

from typing import Any

import pandas as pd

from feederfleet.common.wording import called, counted, money_unit
from feederfleet.sim.premises import led_by_unsupplied
from feederfleet.sim.result import StoredResult, Table
from feederfleet.sim.verdict import caveats
from feederfleet.studies.elements import limit_phrase
from feederfleet.studies.verdicts.phrases import Summary, confidence, listed

KEYS = {
    "penetration": "fleet.penetration",
    "heat_pump_share": "base_load.heat_pump_share",
    "solar_share": "grid.solar.share",
    "growth": "base_load.growth",
}
"""The setting that each column of a growth table stands for."""


class StoredReinforcement(StoredResult):
    """A costed plan. The summary's kind is "reinforcement". For uncontrolled charging it holds:

    - `first_failing_year`: the first that isn't shown to be within the `risk`, or null
    - `total_cost`, and `present_cost` in `first_year` at `discount_rate`; both in `currency`
    - `remaining`: null, or the first `year` that no plan was found for, with the `element`, `name`
      and `kind` of its limit, and `gave_up` if the search ended before the catalogue did
    - `confirmed`, and the `confirmation`: its `first_seed`, which `attempt` it was, and the worst
      year's `risk` on those seeds with its upper bound `high`

    `managed` holds the same for its `strategy`, or is null. `managed_worth` is the difference in
    present cost if both plans reach `last_year`. `illustrative_prices` marks the default catalogue.
    """

    years = Table(
        """A row a year: `year`, the growth table's columns, `vehicles`; `risk`, the share of the
        seeds that fail with nothing done, with its one-sided bounds `low` and `high`; and
        `planned_risk`, that with the plan on seeds which the search never saw."""
    )
    assets = Table(
        """A row for each limit that breaks with nothing done: `element`, `name`, `kind`,
        `first_failing_year`, its `risk` then, and `last_risk` in the last year."""
    )
    upgrades = Table(
        """The plan: `year`, `element`, `name`, `kind` (tap, phase, cable, parallel or transformer),
        `action`, `length_km`, `cost` and `present_cost`."""
    )
    managed_years = Table("As `years`, under managed charging.")
    managed_assets = Table("As `assets`, under managed charging.")
    managed_upgrades = Table("As `upgrades`, under managed charging.")

    @property
    def verdict(self) -> list[str]:
        summary = self.summary
        sentences = [_headline(summary)]
        if summary["first_failing_year"]:
            sentences.append(f"The first limit to be reached is {_limit(self.assets.iloc[0])}.")
            sentences.append(_nothing_done(self.years, summary))
        if len(self.upgrades):
            sentences.append(_works(self.upgrades, summary))
        if managed := summary["managed"]:
            sentences += _managed(summary, managed, self.upgrades, self.managed_upgrades)
        if summary["illustrative_prices"]:
            sentences.append(
                "The prices are illustrative, not quotes: give yours with --catalogue."
            )
        sentences += _confirmation(summary, summary, self.upgrades, "the plan")
        if managed:
            sentences += _confirmation(summary, managed, self.managed_upgrades, "the managed plan")
        sentences.append(
            "A year passes only if no random draw of homes and trips breaks a limit or fails the "
            f"drivers. That shows a risk of at most {100 * summary['risk']:g}%, with "
            f"{confidence(summary)} confidence."
        )
        return led_by_unsupplied(summary, [*sentences, summary["period"], *caveats(summary)])


def money(amount: float, summary: Summary) -> str:
    return f"{amount:z,.0f} {money_unit(summary['currency'])}"


def _limit(limit: Any) -> str:
    return limit_phrase(limit["element"], limit["name"], limit["kind"])


def _remaining(remaining: Summary) -> str:
    found = (
        "the search found no plan" if remaining["gave_up"] else "nothing in the catalogue is enough"
    )
    return f"From {remaining['year']} {found}: {_limit(remaining)} remains the limit."


def _headline(summary: Summary) -> str:
    if not summary["first_failing_year"]:
        return f"The network needs no works up to {summary['last_year']}."
    text = f"The network needs works from {summary['first_failing_year']}."
    remaining = summary["remaining"]
    if not remaining or remaining["year"] > summary["first_failing_year"]:
        last = remaining["year"] - 1 if remaining else summary["last_year"]
        text += (
            f" The cheapest plan found up to {last} costs {money(summary['total_cost'], summary)}"
            f"{' at illustrative prices' * summary['illustrative_prices']}."
        )
    return f"{text} {_remaining(remaining)}" if remaining else text


def _nothing_done(years: pd.DataFrame, summary: Summary) -> str:
    """Works begin at the first failure, which may be years before failures become common."""
    risk = years.set_index("year")["risk"]
    common = risk.index[risk > summary["risk"]][:1]
    shown = sorted({summary["first_failing_year"], *common, summary["last_year"]})
    chances = listed(f"{risk[year]:.0%} in {year}" for year in shown)
    return f"With nothing done, the chance of breaking a limit is {chances}."


def _works(upgrades: pd.DataFrame, summary: Summary) -> str:
    nouns = {"tap": "tap change", "phase": "phase change", "cable": "larger cable"}
    nouns |= {"parallel": "parallel cable", "transformer": "larger transformer"}
    counts = [counted(n, nouns[str(kind)]) for kind, n in upgrades["kind"].value_counts().items()]
    first = upgrades.iloc[0]
    return (
        f"The plan has {listed(counts)}. It begins in {first['year']} with "
        f"{called(first['element'], first['name'])}: {first['action']}. Discounted to "
        f"{summary['first_year']} at {100 * summary['discount_rate']:g}% a year, it costs "
        f"{money(summary['present_cost'], summary)}."
    )


def _managed(summary: Summary, managed: Summary, own: pd.DataFrame, its: pd.DataFrame) -> list[str]:
    under, last = f"Under managed charging ({managed['strategy']})", summary["last_year"]
    needs = f"needs no works up to {last}"
    if managed["first_failing_year"]:
        needs = f"needs works from {managed['first_failing_year']}"
        needs += f", for {money(managed['total_cost'], summary)}" * bool(len(its))
    if managed["remaining"]:
        return [f"{under} it {needs}. {_remaining(managed['remaining'])}"]
    sentences = [f"{under} it {needs}."]
    # An element's works are put off until the managed plan first touches it.
    later = own["element"].map(its.groupby("element")["year"].min()).astype(float)
    delay = (later.fillna(last + 1) - own["year"]).clip(0)
    if cost := float(own["cost"][delay > 0].sum()):
        years = counted(round((delay * own["cost"]).sum() / cost), "year")
        text = f"Managed charging puts off {money(cost, summary)} of works by "
        text += "at least " * bool(later.isna().any()) + years
        sentences.insert(0, text + " on average" * (delay[delay > 0].nunique() > 1) + ".")
    if worth := summary["managed_worth"]:
        sentences[-1] += (
            f" That {'saves' if worth > 0 else 'adds'} {money(abs(worth), summary)} in present "
            f"cost up to {last}, before the cost of managing it."
        )
    return sentences


def _confirmation(summary: Summary, plan: Summary, upgrades: pd.DataFrame, what: str) -> list[str]:
    check = plan["confirmation"]
    if upgrades.empty and plan["confirmed"]:
        return []
    outcome = "confirmed" if plan["confirmed"] else "NOT confirmed"
    return [
        f"{what.capitalize()} is {outcome}: of {counted(summary['seeds'], 'random draw')} that the "
        f"search never saw, {check['risk']:.0%} failed in its worst year (a risk of at most "
        f"{check['high']:.0%}, with {confidence(summary)} confidence)."
    ]
