"""A headroom study's result, and its answer in words."""

import numpy as np
import pandas as pd

from feederfleet.common.wording import called, counted
from feederfleet.sim.premises import led_by_unsupplied
from feederfleet.sim.result import StoredResult, Table
from feederfleet.sim.verdict import caveats
from feederfleet.studies.elements import limit_phrase
from feederfleet.studies.headroom.requests import Connection, connection


class StoredHeadroom(StoredResult):
    """Spare power. The summary's kind is "headroom", and it also holds:

    - `strategy` and `vehicles`: the fleet that is there already; `criterion`
    - `period`, a sentence on the days studied, and `holds_peak`
    - `requests`: for each that was made, what `request` returns
    """

    headroom = Table(
        """A row a bus: `bus`, `name`, `firm_kw`, `flexible_kw` (both infinite at a source), and of
        the limit that sets the firm figure its element `limited_by`, `limit_kind`, `limit_name`
        and `time`."""
    )
    assets = Table(
        """A row a line and transformer: `element`, `name`, `limit_percent`, `max_loading_percent`
        over all seeds, `overload_chance` (the share of seeds) with its Clopper-Pearson interval
        `low` and `high`, and the means `overload_h` and `loss_of_life_h`. A line has no loss of
        life, and an unrated one no figures."""
    )
    durations = Table("`bus`, and the `spare_kw` that is lacking in this `share` of the steps.")
    runs = Table("A row a seed: `seed`, `error`, and the figures of its summary.")

    def request(self, bus: int | str, kw: float) -> Connection:
        """Whether a bus, by name or index, can take this load, or how it would be curtailed."""
        return connection(self.headroom, self.durations, bus, kw)

    @property
    def verdict(self) -> list[str]:
        summary = self.summary
        buses = self.headroom[np.isfinite(self.headroom["firm_kw"])]
        sentences = [
            *(_request(Connection(**each), buses) for each in summary["requests"]),
            *_spare(buses),
            *_broken(self.runs),
            *_strain(self.assets),
            f"Each figure is for one new load alone, on top of "
            f"{counted(summary['vehicles'], 'vehicle')} ({summary['strategy']} charging), over "
            f"{counted(summary['seeds'], 'random draw')} of homes and trips.",
            summary["period"],
            *caveats(summary),
        ]
        return led_by_unsupplied(summary, sentences)


def _bus(row: pd.Series) -> str:
    return called(f"bus {row['bus']}", row["name"])


def _limit(row: pd.Series) -> str:
    return limit_phrase(row["limited_by"], row["limit_name"], row["limit_kind"])


def _request(asked: Connection, buses: pd.DataFrame) -> str:
    row = buses[buses["bus"] == asked.bus].iloc[0]
    if asked.fits:
        return (
            f"Yes: {_bus(row)} can take {asked.kw:,g} kW at all times, and has "
            f"{row['firm_kw'] - asked.kw:,.1f} kW to spare beyond that."
        )
    return (
        f"No: {_bus(row)} can take {row['firm_kw']:,.1f} kW at all times, not {asked.kw:,g}, "
        f"because of {_limit(row)}. The load would be curtailed {_percent(asked.curtailed_share)} "
        f"of the time, by up to {asked.deepest_cut_kw:,.1f} kW, and lose "
        f"{_percent(asked.curtailed_energy_share)} of its energy."
    )


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}"


def _spare(buses: pd.DataFrame) -> list[str]:
    if buses.empty:
        return ["Every bus is a source, and the grid above it is not modelled."]
    best = buses.sort_values(["firm_kw", "flexible_kw"]).iloc[-1]
    worst, full = buses.loc[buses["firm_kw"].idxmin()], int((buses["firm_kw"].round(1) == 0).sum())
    of_all = f"the network's {len(buses):,} buses (connection points)"
    if full == len(buses):
        state = "reached" if best["firm_kw"] else "broken"
        headline = f"None of {of_all} can take more load at all times: a limit is {state} already."
    elif full:
        headline = (
            f"There is no room at {full:,} of {of_all}. The most, {best['firm_kw']:,.1f} kW at "
            f"all times, is at {_bus(best)}."
        )
    else:
        headline = (
            f"Any one of {of_all} can take {worst['firm_kw']:,.1f} kW more at all times. The "
            f"most, {best['firm_kw']:,.1f} kW, fits at {_bus(best)}."
        )
    counts = buses["limited_by"].value_counts()
    commonest = buses[buses["limited_by"] == counts.index[0]].iloc[0]
    return [
        headline,
        f"A flexible load, which may be turned down 5% of the time, could be "
        f"{buses['flexible_kw'].min():,.1f} to {buses['flexible_kw'].max():,.1f} kW.",
        f"The commonest limit, for {counts.iloc[0]:,} of the buses, is {_limit(commonest)}.",
    ]


def _broken(runs: pd.DataFrame) -> list[str]:
    if broken := int((runs["violation_steps"] > 0).sum()):
        return [f"With no new load, a limit is broken at times in {broken} of {len(runs)} draws."]
    return []


def _strain(assets: pd.DataFrame) -> list[str]:
    rated = assets.dropna(subset="max_loading_percent")
    sentences = []
    if len(rated):
        worst = rated.sort_values(["overload_chance", "max_loading_percent"]).iloc[-1]
        which = f"{called(worst['element'], worst['name'])}, at up to "
        which += f"{worst['max_loading_percent']:.0f}% of its rating"
        overloaded = int((rated["overload_chance"] > 0).sum())
        sentences.append(
            f"Overloaded already: {overloaded:,} of the lines and transformers. The worst is "
            f"{which}, with a {worst['overload_chance']:.0%} chance of overload in the period."
            if overloaded
            else f"No line or transformer is overloaded. The busiest is {which}."
        )
    if unrated := len(assets) - len(rated):
        sentences.append(
            f"Not checked for overload, having no real rating: {counted(unrated, 'line')}."
        )
    return sentences
