"""The aggregator beside simple rules on held-out real drivers: `python -m benchmarks.bidding`.

Models learn from the Trondheim log before the first day, and the weeks after it are replayed by 160
vehicles on feeder21, over the synthetic base load. It prints the tables of docs/validation.md.
"""

import argparse
from collections.abc import Iterator
from datetime import date

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.harness import DATA
from feederfleet import Scenario
from feederfleet.forecasting.scores import mean_interval
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Inputs, Preparer
from feederfleet.sim.simulation import simulate

HELD_OUT, TUNING = date(2019, 12, 6), date(2019, 10, 11)
# Each market's file, and the day of it on which the held-out weeks and the tuning weeks begin.
MARKETS = {
    "dk2": ({"file": DATA / "prices/dk2-2019-2020.csv"}, HELD_OUT, TUNING),
    # Gansu's clock times are taken as Norwegian winter time, so that its midday stays midday.
    # Its file has nothing before the held-out weeks, so tuning takes later ones.
    "gansu": (
        {"file": DATA / "prices/gansu-2024.xlsx", "timezone": "Etc/GMT-1"},
        date(2024, 1, 5),
        date(2024, 4, 12),
    ),
    "france": ({"file": DATA / "prices/entsoe-fr-2022.csv"}, date(2022, 10, 7), date(2022, 2, 4)),
}

RULE = {"charging.strategy": "cheapest-hours", "charging.standard_bid": True}
FULL_POWER = {"charging.strategy": "least-laxity", "charging.standard_bid": True}
SINGLE = {"market.settlement": "single-price"}
CROWDED = {"fleet.penetration": 3}
WEAR = SINGLE | {"fleet.battery_price_per_kwh": 100}
# The first row of a table is what the others are paired with.
CHARGING = {
    "single price": {"cheapest-hours": RULE | SINGLE, "aggregator": SINGLE},
    "paper": {
        "cheapest-hours": RULE,
        "least-laxity": FULL_POWER,
        "aggregator": {},
        "deterministic bid": {"market.bid": "deterministic"},
        "imbalance_weight 1": {"market.imbalance_weight": 1},
    },
    "paper, penetration 3": {"cheapest-hours": RULE | CROWDED, "aggregator": CROWDED},
}
V2G = {"single price": {"charging only": WEAR, "V2G": WEAR | {"fleet.discharge_kw": 11}}}


def scenario_of(market: str, weeks: int, tuning: bool) -> Scenario:
    prices, held_out_day, tuning_day = MARKETS[market]
    return Scenario(
        start=TUNING if tuning else HELD_OUT,
        days=7 * weeks,
        timezone="Europe/Oslo",
        fleet={
            "file": DATA / "trips/trondheim-sessions.csv",
            "columns": {"vehicle": "User_ID"},
            "trips": "replay",
            "penetration": 1,
        },
        market=prices | {"start": tuning_day if tuning else held_out_day},
    )


def summary_of(inputs: Inputs, seed: int) -> dict:
    return simulate(draw(inputs, seed, inputs.vehicles).world()).summary


def rows_of(runs: pd.DataFrame) -> Iterator[dict[str, str]]:
    """From summaries by strategy and seed. Costs are for a MWh of the first strategy's energy, so
    that all rows share one divisor."""
    first, *_ = names = runs.index.unique(0)
    per_mwh = 1000 / runs.ev_energy_kwh[first].mean()
    for name in names:
        row, mean = {"strategy": name}, runs.loc[name].mean(numeric_only=True)
        for key in "schedule_cost", "total_cost":
            cost = runs[key] * per_mwh
            change, low, _ = mean_interval(100 * (cost[name] - cost[first]) / cost[first].mean())
            paired = f" ({change:+.1f} ± {change - low:.1f}%)" if name != first else ""
            row[f"`{key}`"] = f"{cost[name].mean():.1f}{paired}"
        row["service level"] = f"{mean.service_level:.2%}"
        row["bid / used"] = f"{mean.bid_kwh / (mean.ev_energy_kwh - mean.exported_kwh):.0%}"
        if runs.exported_kwh.any():
            row["exported / drawn"] = f"{mean.exported_kwh / mean.ev_energy_kwh:.0%}"
        yield row


def markdown(runs: pd.DataFrame) -> str:
    """The table of docs/validation.md, from summaries by settlement, strategy and seed."""
    rows = [
        {"settlement": "" if number else settlement} | row
        for settlement, own in runs.groupby(level=0, sort=False)
        for number, row in enumerate(rows_of(own.droplevel(0)))
    ]
    header, *body = (f"| {' | '.join(cells)} |" for cells in (rows[0], *map(dict.values, rows)))
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--market", nargs="+", choices=MARKETS, default=list(MARKETS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--weeks", type=int, default=8)
    parser.add_argument("--workers", type=int, default=-1, help="by default, one for each core")
    parser.add_argument("--tuning", action="store_true", help="leave the held-out weeks alone")
    options, preparer = parser.parse_args(), Preparer()
    for market in options.market:
        base, tasks = scenario_of(market, options.weeks, options.tuning), {}
        for settlement, rows in (V2G if market == "france" else CHARGING).items():
            for name, values in rows.items():
                inputs = preparer.prepare(base.with_values(values))
                for seed in range(1, options.seeds + 1):
                    tasks[settlement, name, seed] = delayed(summary_of)(inputs, seed)
        summaries = Parallel(options.workers)(tasks.values())
        runs = pd.DataFrame(summaries, pd.MultiIndex.from_tuples(tasks))
        print(
            f"\n### {market}\n\n{markdown(runs)}\n\n"
            f"Steps with a violation that vehicles caused: {runs.vehicle_violation_steps.sum()}; "
            f"with a failed solve: {runs.fallback_steps.sum()}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
