"""A forecast's answer in words: how far off it is, in hours, kWh or percent, beside a baseline."""

from dataclasses import dataclass

import pandas as pd

from feederfleet.common.wording import significant

_TARGETS = {
    "arrival": ("time of return", "h"),
    "energy": ("energy", "kWh"),
    "distance": ("distance", "km"),
    "load": ("load", ""),
}
# The scores also hold versions of the model itself, which are no simpler.
_OWN_VERSIONS = ["plain-bp", "paper-unclustered"]
# A percentage error misleads if the load comes within this share of its mean of zero.
_NEAR_ZERO = 0.02


@dataclass(frozen=True)
class MeanError:
    """The model's mean error in one target, and that of the best baseline."""

    key: str
    what: str
    unit: str
    own: float
    baseline: str
    baseline_error: float

    def text(self, error: float) -> str:
        return f"{significant(error)} {self.unit}".replace(" %", "%").strip()


def own_model(scores: pd.DataFrame) -> str:
    return str(scores.loc[scores["default"], "model"].iloc[0])


def mean_errors(scores: pd.DataFrame, predictions: pd.DataFrame) -> list[MeanError]:
    model, actual, errors = own_model(scores), predictions["actual"], []
    for target, rows in scores[scores["split"] == "test"].groupby("target", sort=False):
        what, unit = _TARGETS[str(target)]
        by_percent = target == "load" and actual.min() > _NEAR_ZERO * actual.abs().mean()
        metric, unit = ("mape", "%") if by_percent else ("mae", unit)
        means = rows.groupby("model")[metric].mean()
        best = str(means.drop([model, *_OWN_VERSIONS], errors="ignore").idxmin())
        errors.append(MeanError(f"{target}.{metric}", what, unit, means[model], best, means[best]))
    return errors


def verdict(
    scores: pd.DataFrame, predictions: pd.DataFrame, evidence: dict[str, pd.DataFrame]
) -> list[str]:
    errors = mean_errors(scores, predictions)
    if (first := errors[0]).what == "load":
        off = first.text(first.own) + ", in the file's unit," * (not first.unit)
        sentences = [f"The load forecast is off by {off} on average."]
    else:
        off = " and ".join(f"the {error.what} by {error.text(error.own)}" for error in errors)
        sentences = [f"Told when a driver leaves, the model misses {off}, on average."]
    if len(peaks := evidence.get("peak_scores", pd.DataFrame())):
        own, drawn = (peaks.set_index("model").loc[m] for m in (own_model(scores), "monte-carlo"))
        sentences.append(
            f"What strains a network is the whole fleet's daily peak. Over {own['days']:,.0f} "
            f"days, the simulated peak is on average {_bias(own)} the real one. With trips drawn "
            f"at random from the log, it is {_bias(drawn)}."
        )
    chance = "A small difference may be chance: see the findings."
    return [*sentences, *map(_comparison, errors), chance]


def _comparison(error: MeanError) -> str:
    change = error.own / error.baseline_error - 1 if error.baseline_error else 0
    size = f"{abs(change):.0%} {'larger' if change > 0 else 'smaller'} than"
    return (
        f"The error in {error.what} is {size if abs(change) >= 0.01 else 'about the same as'} "
        f"that of the best baseline ({error.baseline}, {error.text(error.baseline_error)})."
    )


def _bias(scores: pd.Series) -> str:
    return f"{abs(scores['peak_bias']):.1%} {'above' if scores['peak_bias'] > 0 else 'below'}"
