"""Notes on the settings that only another strategy, or the fitting of a model, would read.

They are not refused, as those in `unused.py` are: one scenario also serves to compare strategies
and to fit models, and each run of a comparison is stored with all of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from feederfleet.agents.strategies.choice import BUILT_IN
from feederfleet.agents.strategies.protocol import PRICES, TRIPS
from feederfleet.scenarios.inputs import Inputs, needs
from feederfleet.scenarios.scenario_file import tree
from feederfleet.scenarios.schema import Scenario
from feederfleet.scenarios.unused import is_set

# A section, those of its keys that nothing reads, and a sentence with {} in their place.
Unread = tuple[str, Iterable[str], str]

_BIDDING = ("bid", "scenarios", "cvar_weight", "cvar_level", "imbalance_weight", "stored_value")
_SOLVING = ("solver", "gap", "time_limit_s")
_FITTING = ("preset", "units", "epochs", "max_patterns")


def unread_notes(variants: Iterable[Inputs]) -> list[str]:
    """Of a run's inputs, or of all those of a study: a key that any of them reads is left out."""
    each = [(tree(inputs.scenario, defaults=True), _unread(inputs)) for inputs in variants]
    by_sentence = defaultdict(list)
    for key in dict.fromkeys(key for _, unread in each for key in unread):
        sentences = [unread.get(key) for values, unread in each if is_set(values, key)]
        if sentences and all(sentences):
            by_sentence[str(sentences[0])].append(key)
    return [sentence.format(", ".join(keys)) for sentence, keys in by_sentence.items()]


def _unread(inputs: Inputs) -> dict[str, str]:
    return {
        f"{section}.{key}": sentence
        for section, keys, sentence in (*_strategy(inputs.scenario), *_models(inputs))
        for key in keys
    }


def _strategy(scenario: Scenario) -> Iterator[Unread]:
    strategy = scenario.charging.strategy
    if strategy != "off-peak":
        sentence = 'Only the strategy "off-peak" reads {}, and it didn\'t run.'
        yield "charging", ["off_peak_start", "off_peak_end"], sentence
    if not isinstance(strategy, str) or strategy not in BUILT_IN:
        return  # A user's strategy may read anything in the view.
    if strategy == "aggregator":
        yield "charging", ["standard_bid"], "The aggregator makes its own bid, and doesn't read {}."
        if not scenario.market.cvar_weight:
            yield "market", ["cvar_level"], "Without market.cvar_weight, {} has no effect."
    else:
        yield "market", (*_BIDDING, *_SOLVING), "Only the aggregator reads {}, and it didn't run."
    needed = needs(scenario)
    if PRICES not in needed:
        sentence = "The strategy doesn't plan by prices, so it doesn't read {}."
        yield "market", ["forecast", "carbon_price"], sentence
    if TRIPS not in needed:
        sentence = "The strategy uses no forecast of trips, so it doesn't read {}."
        yield "market", ["trip_forecast"], sentence
        yield "charging", ["departure_forecast"], sentence
        yield "fleet", ["forecast"], sentence
    blind = {"market.foresight": "none", "charging.departures": "predicted"}
    if not needed and not needs(scenario.with_values(blind)):
        sentence = "The strategy doesn't look ahead, so it doesn't read {}."
        yield "market", ["foresight"], sentence
        yield "charging", ["departures"], sentence


def _models(inputs: Inputs) -> Iterator[Unread]:
    sentence = "A saved model is used as it was fitted, whatever is set in {}."
    if inputs.scenario.base_load.saved_model:
        yield "base_load", ["preset", "country"], sentence
    if inputs.drivers.lstm is None:
        sentence = "Neither the trips nor the strategy take the trip model that is set in {}."
        yield "fleet.model", (*_FITTING, "saved_model"), sentence
    elif inputs.scenario.fleet.model.saved_model:
        yield "fleet.model", _FITTING, sentence
