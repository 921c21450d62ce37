"""A forecasting model scored on a user's file, and written to a folder."""

from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd

from feederfleet.common.progress import Progress
from feederfleet.scenarios.forecast_verdict import verdict
from feederfleet.scenarios.schema import Scenario
from feederfleet.sim.result import StoredResult, Table, write_summary
from feederfleet.sim.tables import TableWriter

MODEL_FILE = "model.safetensors"


class StoredForecast(StoredResult):
    """A model's scores beside its baselines, on days that it never saw."""

    scores = Table("A row for each model, target, split and seed.")
    predictions = Table("Actual and predicted values on the test days.")

    @property
    def evidence(self) -> dict[str, pd.DataFrame]:
        """The method's further tables, by name."""
        return {name: self.table(name) for name in self.summary["evidence"]}

    def mean_scores(self) -> pd.DataFrame:
        """The scores on held-out days, as means over the seeds."""
        held_out = self.scores[~self.scores["split"].isin(["train", "validation"])]
        by_model = held_out.groupby(["target", "split", "model"], sort=False)
        return by_model[["mae", "rmse", "mape", "r2"]].mean().reset_index()

    @property
    def model(self) -> Path:
        """The saved model, which a scenario can name as `saved_model`."""
        return self.path(MODEL_FILE)

    @property
    def findings(self) -> list[str]:
        """What the scores show, in a forecaster's terms and with their intervals."""
        return self.summary["findings"]

    @property
    def verdict(self) -> list[str]:
        return verdict(self.scores, self.predictions, self.evidence)

    def __str__(self) -> str:
        return "\n".join([*self.verdict, "", "Findings:", *self.findings])


def write_forecast(
    of: Literal["trips", "load"],
    scenario: Scenario,
    folder: Path,
    test_from: date | None,
    seeds: int | None,
    progress: Progress | None,
) -> None:
    """Score the trip or load model on the scenario's files, with the scenario's settings."""
    # Opening a stored forecast needs none of these, and they load numba and SciPy.
    from feederfleet.agents.clock import midnight
    from feederfleet.scenarios.files import load_settings
    from feederfleet.scenarios.inputs import Preparer

    files = Preparer().files(scenario)
    weather = files.weather and files.weather.table
    first_test = test_from and midnight(test_from, scenario.timezone)
    if of == "trips":
        from feederfleet.forecasting.trips.evaluate import evaluate_trips

        assert files.trips is not None
        name, preset = files.trips.name, scenario.fleet.model.preset
        evaluation = evaluate_trips(
            files.trips.table,
            scenario.fleet.model,
            test_from=first_test,
            seeds=seeds,
            temperature=files.temperature(),
            progress=progress,
        )
    else:
        from feederfleet.forecasting.load.evaluate import evaluate_load

        assert files.load is not None
        name, preset = files.load.name, scenario.base_load.preset
        evaluation = evaluate_load(
            files.load.table,
            weather,
            load_settings(scenario),
            test_from=first_test,
            seeds=seeds,
            progress=progress,
        )
    with TableWriter(folder, "csv") as writer:
        writer.add("scores", evaluation.scores)
    with TableWriter(folder) as writer:
        for table, rows in {"predictions": evaluation.predictions, **evaluation.evidence}.items():
            writer.add(table, rows)
    evaluation.model.save(folder / MODEL_FILE)
    summary = {
        "of": of,
        "file": name,
        "preset": preset,
        "timezone": scenario.timezone,
        "findings": list(evaluation.findings),
        "evidence": list(evaluation.evidence),
        "notes": [*files.notes, *evaluation.notes],
    }
    write_summary(folder, "forecast", summary)
