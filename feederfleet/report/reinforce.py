"""The report of a reinforcement study: when the network breaks, and what mends it."""

import pandas as pd

from feederfleet.common.wording import money_unit
from feederfleet.report import plot
from feederfleet.report.content import Block, Chart, Column, Listing, Report, Section, Tile
from feederfleet.report.plot import Pen
from feederfleet.report.quantities import Quantity, Summary, known, percent, subject, words
from feederfleet.studies.reinforce.result import StoredReinforcement, money

_GROWTH = {
    "vehicles": Quantity("Vehicles"),
    "heat_pump_share": Quantity("Homes with a heat pump", "%", scale=100),
    "solar_share": Quantity("Homes with solar", "%", scale=100),
    "growth": Quantity("Other load, above today's", "%", scale=100),
    "risk": Quantity("Risk with nothing done", "%", scale=100),
    "planned_risk": Quantity("Risk with the plan", "%", scale=100),
}
_OWN, _MANAGED = "Uncontrolled charging", "Managed charging"


def compose(result: StoredReinforcement) -> Report:
    summary = result.summary
    years, plans = {_OWN: result.years}, {_OWN: result.upgrades}
    if summary["managed"]:
        years[_MANAGED], plans[_MANAGED] = result.managed_years, result.managed_upgrades
    works: list[Block] = [_plan(label, plan, summary) for label, plan in plans.items() if len(plan)]
    if works:
        works.append(_spending(plans, summary))
    breaking: list[Block] = [_risk(years, summary)]
    if len(result.assets):
        breaking.append(_assets(result.assets, summary))
    shown = [_GROWTH[key].column(result.years[key]) for key in known(result.years, _GROWTH)]
    columns = [_years("Year", result.years["year"]), *shown]
    breaking.append(Listing("years", "Growth and risk", "Under uncontrolled charging.", columns))
    sections = [Section("The plan", works), Section("When it breaks", breaking)]
    alarm = bool(summary["remaining"]) or not summary["confirmed"]
    about = subject(summary).rpartition(" · ")[0]
    about += f" · {summary['first_year']} to {summary['last_year']}"
    return Report("Reinforcement plan", about, _tiles(summary), sections, alarm)


def _tiles(summary: Summary) -> list[Tile]:
    currency, remaining = money_unit(summary["currency"]), summary["remaining"]
    first = summary["first_failing_year"]
    until = f"up to {remaining['year'] - 1 if remaining else summary['last_year']}"
    until += "; illustrative prices" * summary["illustrative_prices"]
    discounted = f"in {summary['first_year']}, at {percent(summary['discount_rate'])} a year"
    tiles = [
        Tile(
            "first_failing_year",
            "Works needed from",
            str(first or "none"),
            remark="if charging is uncontrolled",
            alarm=first == summary["first_year"],
        ),
        Tile(
            "total_cost",
            "Cost of the works",
            f"{summary['total_cost']:,.0f}",
            currency,
            until,
            bool(remaining),
        ),
        Tile(
            "present_cost", "Present cost", f"{summary['present_cost']:,.0f}", currency, discounted
        ),
    ]
    if (worth := summary["managed_worth"]) is not None:
        remark = f"leaving {money(summary['managed']['present_cost'], summary)} of present cost"
        tiles.append(
            Tile("managed_worth", "Managed charging saves", f"{worth:z,.0f}", currency, remark)
        )
    return tiles


def _years(header: str, years: pd.Series) -> Column:
    return Column(header, [str(year) for year in years])


def _plan(label: str, plan: pd.DataFrame, summary: Summary) -> Listing:
    currency = money_unit(summary["currency"])
    shown = [
        _years("Year", plan["year"]),
        words("Name", plan["name"]),
        words("Element", plan["element"]),
        words("What to do", plan["action"]),
        Quantity("Length", "m", scale=1000).column(plan["length_km"]),
        Quantity("Cost", currency).column(plan["cost"]),
        Quantity("Present cost", currency).column(plan["present_cost"]),
    ]
    caption = "Each must be in service for its year's peak."
    caption += " The prices are illustrative." * summary["illustrative_prices"]
    name, title = f"plan-{label.split()[0].lower()}", f"Works under {label.lower()}"
    return Listing(name, title, caption, shown, key_columns=2, folds=False)


def _year_axis(summary: Summary) -> dict:
    step = 1 + (summary["last_year"] - summary["first_year"]) // 10
    return plot.axis("Year", separatethousands=False, hoverformat="d", tickformat="d", dtick=step)


def _spending(plans: dict[str, pd.DataFrame], summary: Summary) -> Chart:
    traces = []
    for number, (label, plan) in enumerate(plans.items()):
        remaining = (summary["managed"] if number else summary)["remaining"]
        years = range(
            summary["first_year"], remaining["year"] if remaining else summary["last_year"] + 1
        )
        spent = plan.groupby("year")["cost"].sum().reindex(years, fill_value=0).cumsum()
        traces.append(plot.line(label, years, spent, Pen.nth(number), steps=True))
    y = plot.axis(
        Quantity("Spent so far", money_unit(summary["currency"])).title, 0, rangemode="tozero"
    )
    figure = plot.figure(traces, _year_axis(summary), y, showlegend=True)
    return Chart("spending", "Spending over the years", "Not discounted.", figure)


def _risk(years: dict[str, pd.DataFrame], summary: Summary) -> Chart:
    traces = []
    for number, (label, own) in enumerate(years.items()):
        pen = Pen.nth(number)
        traces += plot.band(own["year"], 100 * own["low"], 100 * own["high"], pen)
        traces.append(
            plot.line(label, own["year"], 100 * own["risk"], pen) | {"mode": "lines+markers"}
        )
    y = plot.axis("Chance of failure (%)", 0, range=[-3, 103])
    shapes = [plot.limit("Accepted risk", 100 * summary["risk"])]
    figure = plot.figure(traces, _year_axis(summary), y, 360, shapes=shapes)
    caption = "Works begin when the first draw fails: the true chance may be anywhere in the band."
    return Chart("risk", "Chance of failure with nothing done", caption, figure)


def _assets(assets: pd.DataFrame, summary: Summary) -> Listing:
    shown = [
        _years("From", assets["first_failing_year"]),
        words("Name", assets["name"]),
        words("Element", assets["element"]),
        words("By", assets["kind"]),
        Quantity("Chance then", "%", scale=100).column(assets["risk"]),
        Quantity(f"In {summary['last_year']}", "%", scale=100).column(assets["last_risk"]),
    ]
    caption = "Under uncontrolled charging, with nothing done."
    return Listing("assets", "When each limit is reached", caption, shown)
