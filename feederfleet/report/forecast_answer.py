"""A forecast's first screen: how far off it is, in hours, kWh or percent, beside a baseline."""

from dataclasses import dataclass

import pandas as pd

from feederfleet.report.content import Tile
from feederfleet.report.quantities import significant
from feederfleet.scenarios.forecasts import StoredForecast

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
class _Error:
    """The mean error in one target, and that of the best baseline."""

    key: str
    what: str
    unit: str
    own: float
    baseline: str
    baseline_error: float

    def text(self, error: float) -> str:
        return f"{significant(error)} {self.unit}".replace(" %", "%").strip()

    @property
    def tile(self) -> Tile:
        remark = f"{self.text(self.baseline_error)} for the best baseline"
        return Tile(
            self.key, f"Mean error in {self.what}", significant(self.own), self.unit, remark
        )

    @property
    def comparison(self) -> str:
        change = self.own / self.baseline_error - 1 if self.baseline_error else 0
        size = f"{abs(change):.0%} {'larger' if change > 0 else 'smaller'} than"
        return (
            f"The error in {self.what} is {size if abs(change) >= 0.01 else 'about the same as'} "
            f"that of the best baseline ({self.baseline}, {self.text(self.baseline_error)})."
        )


def first_screen(result: StoredForecast, model: str) -> tuple[list[str], list[Tile]]:
    tested = result.scores[result.scores["split"] == "test"]
    actual = result.predictions["actual"]
    by_percent = result.summary["of"] == "load" and actual.min() > _NEAR_ZERO * actual.abs().mean()
    errors = [
        _error(rows, str(target), "mape" if by_percent else "mae", model)
        for target, rows in tested.groupby("target", sort=False)
    ]
    sentences, tiles = [error.comparison for error in errors], [error.tile for error in errors]
    if result.summary["of"] == "load":
        off = errors[0].text(errors[0].own) + ", in the file's unit," * (not by_percent)
        headline = f"The load forecast is off by {off} on average."
    else:
        off = " and ".join(f"the {error.what} by {error.text(error.own)}" for error in errors)
        headline = f"Told when a driver leaves, the model misses {off}, on average."
    tables = result.evidence
    if len(peaks := tables.get("peak_scores", pd.DataFrame())):
        peaks = peaks.set_index("model")
        own, drawn = peaks.loc[model], peaks.loc["monte-carlo"]
        sentences.insert(
            0,
            f"What strains a network is the whole fleet's daily peak. Over {own['days']:,.0f} "
            f"days, the simulated peak is on average {_bias(own)} the real one. With trips drawn "
            f"at random from the log, it is {_bias(drawn)}.",
        )
        bias, remark = f"{100 * own['peak_bias']:+z.1f}", "simulated less real, on average"
        tiles.append(Tile("peak_bias", "The fleet's daily peak", bias, "%", remark))
        tiles.append(_coverage("Peaks", own["coverage_80"]))
    elif "covered" in tables.get("intervals", ()):
        tiles.append(_coverage("Readings", tables["intervals"]["covered"].iloc[0]))
    sentences.append('A small difference may be chance: see the findings under "Scores".')
    return [headline, *sentences], tiles


def _error(scores: pd.DataFrame, target: str, metric: str, model: str) -> _Error:
    means = scores.groupby("model")[metric].mean()
    baselines = means.drop([model, *_OWN_VERSIONS], errors="ignore")
    what, unit = _TARGETS[target]
    unit = "%" if metric == "mape" else unit
    best = str(baselines.idxmin())
    return _Error(f"{target}.{metric}", what, unit, means[model], best, baselines[best])


def _bias(scores: pd.Series) -> str:
    return f"{abs(scores['peak_bias']):.1%} {'above' if scores['peak_bias'] > 0 else 'below'}"


def _coverage(what: str, share: float) -> Tile:
    label = f"{what} in the predicted range"
    return Tile("coverage", label, f"{100 * share:.0f}", "%", "ideally 80%")
