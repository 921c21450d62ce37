"""What a reader who has never used the product needs first: the question, and the words."""

import re
from collections.abc import Iterable

from feederfleet.report.content import Report
from feederfleet.report.quantities import Summary

_QUESTIONS = {
    "run": "Can this network carry the electric vehicles' charging? The simulation checks its "
    "lines, transformers and voltages at every step.",
    "comparison": "Which way of charging keeps the network within its limits and serves the "
    "drivers, and at what cost? Each is simulated on the same days.",
    "capacity": "How many electric vehicles can this network take? Fleets of many sizes are "
    "simulated, each with many random draws of homes and trips.",
    "sweep": "Which settings matter? Every combination of their values is simulated.",
    "headroom": "How much new load could be connected, and where, within the network's limits?",
    "screen": "Which networks run out of room for electric vehicles first?",
    "reinforcement": "As demand grows, when does this network need work, and what will it cost?",
    "trips": "How well are drivers' trips and charging predicted? The model is tested on later "
    "days than it learnt from, beside simpler methods.",
    "load": "How well is the next day's load forecast? The model is tested on later days than it "
    "learnt from, beside simpler methods.",
}
# Each term: the pattern that finds it, and what it means.
_TERMS = {
    "uncontrolled": ("uncontrolled", "Every vehicle charges at full power as soon as it plugs in."),
    "off-peak": ("off-peak", "A timer lets vehicles charge only between two clock times."),
    "least-laxity": (
        "least-laxity",
        "Full power while the network has room. When it is full, those who must leave soonest for "
        "the charge that they need go first.",
    ),
    "cheapest-hours": (
        "cheapest-hours",
        "Each vehicle picks its own cheapest hours, and is slowed when the network is full.",
    ),
    "aggregator": (
        "aggregator",
        "One operator buys the fleet's energy a day ahead, and plans all charging within the "
        "network's limits.",
    ),
    "perfect-foresight": (
        "perfect.foresight|knowing the future",
        "The aggregator, told the future. It is a yardstick that nobody can run.",
    ),
    "Limits": ("limits?", "The ratings of lines and transformers, and the voltages allowed."),
    "Loading": ("loading", "What a line or transformer carries, as a share of its rating."),
    "Bus": ("bus|buses", "A point of the network where lines meet or customers connect."),
    "pu": ("pu", "Voltage as a share of its nominal value: 0.95 pu is 5% low."),
    "Source": ("source", "Where the network is fed from the grid above it."),
    "Unbalance": ("unbalance", "How much the voltages of the three phases differ."),
    "Hot spot": ("hot spot", "The hottest point of a transformer's windings, which ages them."),
    "Export": ("exported", "Energy that vehicles feed back into the network (vehicle-to-grid)."),
    "Penetration": ("fleet.penetration", "The number of vehicles for each home."),
    "Short": ("short|shortfall", "A driver leaves with less than the minimum charge."),
    "Curtailed": ("curtailed", "Turned down to keep the network within its limits."),
    "Bid": ("bids?|bidding", "Energy bought a day ahead. What it misses is settled in real time."),
    "Schedule cost": (
        "schedule",
        "Charging at day-ahead prices, with tariff, wear and a penalty for unfilled batteries, so "
        "that charging less doesn't look cheaper.",
    ),
    "Best estimate": (
        "best estimate",
        "The fleet at which the simulated failures reach the accepted risk. The true capacity is "
        "about as likely to be below it as above.",
    ),
    "Present cost": ("present cost", "Later spending, discounted to the first year."),
    "Variant": ("variants?", "One combination of the settings that were varied."),
    "Seed": ("seeds?", "One random draw of who has a vehicle, their trips and the other load."),
    "Tap": ("tap", "A transformer's setting that raises or lowers the voltage behind it."),
    "Baseline": (
        "baseline",
        "A simpler method, tested on the same days. The model should beat it.",
    ),
    "Mean error": ("mean error", "How far a prediction is from what happened, either way."),
    "Predicted range": ("predicted range", "The band in which 8 of 10 outcomes should fall."),
}
SCORES = (
    "MAE is the mean error, MAPE the same as a share of the true value, and RMSE an error that "
    "weighs large misses more. CRPS is the error of a forecast that gives a range. R² is the share "
    "of the variation that is predicted: 1 is all. Held-out days were kept from the model. "
    "lstm and sa-bp are the neural networks for trips and for load."
)


def question(summary: Summary) -> str:
    return _QUESTIONS[summary["of"] if summary["kind"] == "forecast" else summary["kind"]]


def explained(report: Report, sentences: Iterable[str]) -> dict[str, str]:
    """The terms that the answer and its tiles use, with their meanings."""
    tiles = (f"{tile.label} {tile.unit} {tile.remark}" for tile in report.tiles)
    text = " ".join([report.subject, *sentences, *tiles])
    return {
        term: meaning
        for term, (pattern, meaning) in _TERMS.items()
        if re.search(rf"(?<!\w)({pattern})(?!\w)", text, re.IGNORECASE)
    }
