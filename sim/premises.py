"""What an answer takes for granted about its network, in words. Format 1 recorded none of it."""

from typing import Any

import numpy as np

from feederfleet.common.wording import counted
from feederfleet.grid.limits.standards import voltage_limits

# Unbalance alone commonly raises a phase by this much.
_LITTLE_ROOM_PU = 0.01


def led_by_unsupplied(summary: dict[str, Any], sentences: list[str]) -> list[str]:
    """An answer whose headline begins with any load that it leaves out."""
    if cut_off := unsupplied(summary):
        return [f"{cut_off} On the rest of the network: {sentences[0]}", *sentences[1:]]
    return sentences


def network_caveats(summary: dict[str, Any]) -> list[str]:
    sentences = []
    if source_pu := summary.get("source_pu"):
        voltages = " to ".join(dict.fromkeys(f"{pick(source_pu):g}" for pick in (min, max)))
        sentences.append(f"The source is at {voltages} pu; grid.source_pu sets another voltage.")
    if homes := summary.get("homes_above_low_voltage"):
        sentences.append(
            f"The network feeds {counted(homes, 'home')} above 1 kV: the transformers and "
            "low-voltage lines below it are not judged."
        )
    return sentences


def source_too_high(summary: dict[str, Any]) -> str:
    """For an answer with overvoltage without vehicles: its cause, if that is the source."""
    if not (source_pu := max(summary.get("source_pu") or [0])):
        return ""
    limits = voltage_limits(summary["criterion"], summary["voltage_band"], np.array([0.4]), False)
    if source_pu <= (high_pu := limits.high_pu[0]) - _LITTLE_ROOM_PU:
        return ""
    return (
        f" The source is at {source_pu:g} pu and the upper limit is {high_pu:g} pu, so even a "
        "small rise, as from unbalanced load, breaks it. Check grid.source_pu and grid.criterion."
    )


def unsupplied(summary: dict[str, Any]) -> str:
    homes, load_kw = summary.get("unsupplied_homes"), summary.get("unsupplied_kw")
    if not (homes or load_kw):
        return ""
    return (
        f"A rated load of {load_kw:,.0f} kW, with {counted(homes or 0, 'home')}, is cut off from "
        "every source."
    )
