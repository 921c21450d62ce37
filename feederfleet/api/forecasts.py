"""How well one file's trips or load can be forecast."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal

from feederfleet.api.checking import scenario_for
from feederfleet.api.progress import progress_bars
from feederfleet.api.results import ForecastResult, produce
from feederfleet.common.progress import Progress
from feederfleet.errors import InputError
from feederfleet.scenarios.forecasts import write_forecast

MOST_SEEDS = 1000


def forecast_trips(
    data: Any,
    *,
    weather: Any = None,
    preset: str = "default",
    test_from: date | str | None = None,
    seeds: int | None = None,
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> ForecastResult:
    """Fit the trip model to a log, and score it beside baselines on later trips.

    `data` is a charging log or trip log, and `weather` gives its temperatures; each is a path or a
    DataFrame. `preset` is "default", or "paper" for the published method. The test runs from the
    date `test_from`; unset, it is the last tenth of the trips. Scores are means over `seeds` fits,
    by default 5. `timezone`, `columns` and `settings` are as in `check`, and `settings` may also
    hold keys of `[fleet.model]`. It returns a `ForecastResult`.
    """
    return _forecast("trips", **locals())


def forecast_load(
    data: Any,
    *,
    weather: Any = None,
    preset: str = "default",
    test_from: date | str | None = None,
    seeds: int | None = None,
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool | Progress = True,
) -> ForecastResult:
    """Fit the base-load model, SA-BP, to a history, and score it beside baselines on later days.

    `data` is the load and `weather` its recorded weather; each is a path or a DataFrame. `preset`
    is "default", or "paper" for the published method. The test runs from the date `test_from`;
    unset, it is the last quarter of the days, and at most a year. Scores are means over `seeds`
    fits, by default 5, or 20 for the paper's. `timezone`, `columns` and `settings` are as in
    `check`: `settings={"country": "NO"}` adds public holidays. It returns a `ForecastResult`.
    """
    return _forecast("load", **locals())


def _forecast(
    of: Literal["trips", "load"],
    *,
    data: Any,
    weather: Any,
    preset: str,
    test_from: date | str | None,
    seeds: int | None,
    timezone: str,
    columns: Mapping[str, str] | None,
    settings: Mapping[str, Any] | None,
    out: str | Path | None,
    progress: bool | Progress,
) -> ForecastResult:
    if seeds is not None and not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds: {seeds} won't do; use 1 to {MOST_SEEDS:,}.")
    try:
        first_test = date.fromisoformat(str(test_from)[:10]) if test_from else None
    except ValueError:
        raise InputError(
            f'test-from: "{test_from}" is no date; write it as in 2019-12-06.'
        ) from None
    values = {"preset": preset, "base_load.weather": weather, **(settings or {})}
    scenario = scenario_for(of, data, timezone, columns, values)
    with progress_bars(progress) as show:
        return produce(
            ForecastResult,
            out,
            lambda folder: write_forecast(of, scenario, folder, first_test, seeds, show),
        )
