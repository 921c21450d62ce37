"""What an evaluation of the load model shows, in tables and in sentences."""

import numpy as np
import pandas as pd

from feederfleet.forecasting.load.components import explained_variance
from feederfleet.forecasting.load.ensemble import COOLING
from feederfleet.forecasting.load.intervals import COVERAGE
from feederfleet.forecasting.load.model import LoadModel
from feederfleet.forecasting.load.network import Cooling
from feederfleet.forecasting.scores import mean_interval

SPLITS = {"test": "on later days", "shuffled": "on a shuffled quarter of the days"}


def evidence(model: LoadModel, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    trace = model.arrays["trace"].mean(axis=1)
    cooling = Cooling() if model.meta["preset"] == "paper" else COOLING
    tables = {
        "annealing": pd.DataFrame(
            {"temperature": cooling.temperatures, "energy": trace[:, 0], "best": trace[:, 1]}
        ),
        "paired_differences": _paired(scores),
    }
    if model.meta["weather"]:
        tables["pca"] = explained_variance(model.arrays, model.meta["weather"])
    if "response_slopes" in model.arrays:
        low, high = model.arrays["temperature_range"]
        edges = np.array([low, *model.arrays["response_knots"], high])
        slopes = model.arrays["response_slopes"].mean(axis=0)
        tables["temperature_response"] = pd.DataFrame(
            {"from_c": edges[:-1], "to_c": edges[1:], "load_a_degree": slopes}
        )
    return tables


def findings(
    scores: pd.DataFrame, tables: dict[str, pd.DataFrame], metric: str, tested: str
) -> list[str]:
    """The headline by `metric`, then annealing's gain, the intervals and the components."""
    name, unit = metric.upper(), "%" if metric == "mape" else ""
    means = scores.groupby(["split", "model"])[metric].mean()
    sentences = []
    for split in scores["split"].unique():
        mean = means[split]
        where = f"on {tested}" if split == "test" else SPLITS[split]
        sentence = (
            f"SA-BP's {name} {where} is {_figure(mean['sa-bp'])}{unit}, against "
            f"{_figure(mean['plain-bp'])}{unit} for plain BP, "
            f"{_figure(mean['gradient-boosting'])}{unit} for gradient boosting and "
            f"{_figure(mean['last-week'])}{unit} for last week's load."
        )
        rivals = {"gradient-boosting": "gradient boosting", "last-week": "last week's load"}
        if ahead := [words for key, words in rivals.items() if mean[key] < 0.999 * mean["sa-bp"]]:
            sentence += f" It loses to {' and to '.join(ahead)}."
        sentences.append(sentence)
    paired = tables["paired_differences"].dropna()
    for row in paired[paired["metric"] == metric].itertuples():
        verdict = "helps" if row.high < 0 else "hurts" if row.low > 0 else "makes no clear change"
        sentences.append(
            f"Annealing {verdict} {SPLITS[row.split]}: over {row.seeds} paired seeds it changes "
            f"{name} by {row.difference:+.3g}{' points' * bool(unit)} "
            f"(95% interval {row.low:+.3g} to {row.high:+.3g})."
        )
    if "intervals" in tables:
        covered = tables["intervals"]["covered"].iloc[0]
        sentences.append(f"The {COVERAGE:.0%} intervals hold {covered:.1%} of the tested readings.")
    if "pca" in tables:
        used = tables["pca"].query("used")
        sentences.append(
            f"The weather enters as {len(used)} of {len(tables['pca'])} principal components, "
            f"with {used['explained'].sum():.1%} of its variance."
        )
    return sentences


def _paired(scores: pd.DataFrame) -> pd.DataFrame:
    """SA-BP's score less plain BP's with the same seed, and the 95% interval of its mean."""
    rows = []
    for split, part in scores.groupby("split", sort=False):
        for metric in ("rmse", "mape"):
            by_seed = part.pivot(index="seed", columns="model", values=metric)
            differences = by_seed["sa-bp"] - by_seed["plain-bp"]
            rows.append((split, metric, len(differences), *mean_interval(differences)))
    return pd.DataFrame(rows, columns=["split", "metric", "seeds", "difference", "low", "high"])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 1 else f"{value:.2g}"
