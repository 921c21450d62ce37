"""A sweep's answer in words."""

import pandas as pd

from feederfleet.common.wording import counted, money_unit
from feederfleet.sim.verdict import caveats
from feederfleet.studies.effects import main_effects
from feederfleet.studies.verdicts.phrases import Summary

_MOST_NAMED = 4
# What a sweep's settings are judged by: each figure's name and format.
_SWEPT = {
    "max_loading_percent": ("the highest loading", "{:,.0f}%"),
    "min_vm_pu": ("the lowest voltage", "{:.3f} pu"),
    "schedule_cost": ("the schedule's cost", "{:,.2f} {money}"),
}


def sentences_of(summary: Summary, means: pd.DataFrame) -> list[str]:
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
