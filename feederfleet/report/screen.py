"""The report of a screening: which networks come first."""

import numpy as np
import pandas as pd

from feederfleet.common.wording import counted
from feederfleet.report import plot
from feederfleet.report.capacity import bounds_column
from feederfleet.report.content import Block, Chart, Listing, Report, Section, Tile
from feederfleet.report.quantities import Quantity, words
from feederfleet.studies.screen.result import StoredScreen

_MOST_BARS = 20


def compose(result: StoredScreen) -> Report:
    summary, ranking = result.summary, result.ranking
    studied, skipped = ranking[ranking["homes"].notna()], ranking[ranking["homes"].isna()]
    studied = studied.astype({"vehicles": int, "at_least": bool, "base_failed": bool})
    blocks: list[Block] = [_bars(studied.head(_MOST_BARS), len(studied)), _ranking(studied)]
    if len(skipped):
        shown = [words("Network", skipped["network"]), words("Why", skipped["error"])]
        blocks.append(Listing("errors", "Not studied", "", shown))
    first, short = studied.iloc[0], int((studied["penetration"] < 1).sum())
    tiles = [
        Tile(
            "penetration",
            "Least room",
            f"{first['penetration']:.2f}",
            "vehicles a home",
            first["network"],
            not first["vehicles"],
        ),
        Tile("median", "Median room", f"{studied['penetration'].median():.2f}", "vehicles a home"),
        Tile("short", "Under one vehicle a home", f"{short:,}", "", f"of {len(studied):,} studied"),
        Tile("errors", "Not studied", f"{len(skipped):,}", alarm=bool(len(skipped))),
    ]
    subject = f"{summary['network']} · {counted(summary['homes'], 'home')}"
    alarm = bool(studied["base_failed"].any())
    return Report("Which networks first", subject, tiles, [Section("Ranking", blocks)], alarm)


def _bars(rows: pd.DataFrame, networks: int) -> Chart:
    # Such a network often takes no vehicle, and then has no bar to colour.
    remarks = ["outside its limits already" * bool(broken) for broken in rows["base_failed"]]
    colours = [plot.ALARM if broken else plot.BLUE for broken in rows["base_failed"]]
    trace = plot.bars("Capacity", rows["penetration"], np.arange(len(rows)), colours)
    trace |= {"orientation": "h", "hoverinfo": "x"}
    x, y = (
        plot.axis("Vehicles a home", 2, **plot.from_zero(rows["penetration"])),
        plot.rows_axis(list(rows["network"]), remarks),
    )
    figure = plot.figure(
        [trace], x, y, plot.rows_height(len(rows)), hovermode="closest", bargap=0.4
    )
    caption = f"The {len(rows)} with the least room. " * (networks > len(rows))
    return Chart("ranking", "Vehicles that each network takes", caption, figure)


def _ranking(rows: pd.DataFrame) -> Listing:
    shown = [
        words("Network", rows["network"], rows["base_failed"]),
        Quantity("Homes").column(rows["homes"]),
        bounds_column("Capacity (vehicles)", rows),
        Quantity("Vehicles a home", digits=2).column(rows["penetration"]),
        words("Fails first", rows["limit_name"]),
        words("By", rows["limit_kind"]),
        words("Studied from", rows["first_day"]),
    ]
    caption = "The stored table also has what was assumed about each."
    return Listing("networks", "Every network", caption, shown)
