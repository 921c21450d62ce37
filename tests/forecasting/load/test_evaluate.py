import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.forecasting.load.evaluate import evaluate_load
from feederfleet.forecasting.load.settings import LoadSettings

MODELS = {"sa-bp", "plain-bp", "gradient-boosting", "last-week"}


def evaluate(load, weather=None, test_from=None, seeds=1, **settings):
    first = test_from and pd.Timestamp(test_from, tz=load.index.tz)
    return evaluate_load(load, weather, LoadSettings(**settings), test_from=first, seeds=seeds)


def own(result):
    return result.predictions.query("model == 'sa-bp'").set_index("time")


def test_scores_are_those_of_the_predictions_and_beat_last_week(feeder):
    load, weather = feeder(150)
    result = evaluate(load, weather, "2023-04-03", seeds=2)
    scores, predicted = result.scores.query("seed == 0").set_index("model"), own(result)
    truth = load["load"]["2023-04-03":]
    assert set(scores.index) == MODELS
    assert scores.index[scores["default"]].tolist() == ["sa-bp"]
    assert scores["mae"]["sa-bp"] == pytest.approx((predicted["predicted"] - truth).abs().mean())
    assert scores["mae"]["last-week"] == pytest.approx(
        load["load"].diff(168)["2023-04-03":].abs().mean(), rel=0.01
    )
    assert scores["mae"]["sa-bp"] < scores["mae"]["last-week"] / 3
    assert 0.75 < truth.between(predicted["lower"], predicted["upper"]).mean() < 0.85
    assert result.evidence["paired_differences"]["seeds"].tolist() == [2, 2]
    assert "recorded weather, not a weather forecast" in result.notes[0]


@pytest.mark.parametrize(("close", "day"), [("02-19", "02-20"), ("03-01", "03-02")])
def test_no_prediction_or_interval_changes_with_load_after_its_close(feeder, close, day):
    load, weather = feeder()
    changed = load.copy()
    changed.loc[f"2023-{close} 12:00" :, "load"] *= 1.1
    one, other = (
        evaluate(table, weather, "2023-02-20").predictions.drop(columns="actual")
        for table in (load, changed)
    )
    known = one["time"].dt.strftime("%m-%d") <= day
    assert one[known].equals(other[known])
    assert not one.equals(other)


def test_holidays_are_expected_once_the_country_is_given(feeder):
    load, _ = feeder(150)
    holidays = ["2023-01-06", "2023-04-07", "2023-04-10", "2023-05-01", "2023-05-18"]
    load.loc[load.index.strftime("%F").isin(holidays), "load"] *= 0.75
    load["load"] += 4 * feeder(150)[1]["temperature"].rolling(24, 1, center=True).mean()
    errors = [
        own(evaluate(load, None, "2023-05-08", country=country))
        .loc["2023-05-18"]
        .eval("abs(predicted - actual)")
        .mean()
        for country in (None, "SE")
    ]
    assert errors[1] < errors[0] / 2


def test_the_paper_preset_gives_both_splits_and_its_evidence(feeder):
    load, weather = feeder(120)
    daily = weather["temperature"].resample("D").agg(temperature_max="max", temperature_min="min")
    daily[["humidity", "rain"]] = np.random.default_rng(0).uniform(0, 90, (len(daily), 2))
    load.loc["2023-02-01", "load"] = np.nan
    result = evaluate(load, daily, seeds=3, preset="paper")
    mape = result.scores.groupby(["split", "model"])["mape"].mean().unstack()
    assert set(mape.index) == {"test", "shuffled"}
    assert set(mape.columns) == MODELS
    assert (mape["sa-bp"] < mape["last-week"]).all()
    assert own(result)["actual"].to_numpy() == pytest.approx(
        load["load"].resample("D").mean()[own(result).index]
    )
    assert result.evidence["pca"]["used"].tolist() == [True, True, True, False]
    assert result.evidence["annealing"]["temperature"][:2].tolist() == [8, 6.4]
    assert sum("3 paired seeds" in finding for finding in result.findings) == 2


def test_net_load_below_zero_is_forecast_and_judged_by_rmse(feeder):
    load, weather = feeder()
    result = evaluate(load.assign(load=load["load"] - 190), weather)
    assert own(result)["predicted"].min() < -40
    assert result.scores.set_index("model")["r2"]["sa-bp"] > 0.95
    assert "RMSE" in result.findings[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_constant_series_has_no_error(feeder, preset):
    load, weather = feeder(30)
    result = evaluate(load.assign(load=80.0), weather, preset=preset)
    assert result.scores["mae"].max() < 1e-6


def test_three_weeks_without_weather_are_enough_and_give_the_next_day(feeder):
    load, _ = feeder(22)
    result = evaluate(load[:"2023-01-22"])
    tomorrow = result.evidence["next_day"].set_index("time")
    assert result.scores.set_index("model")["mape"]["sa-bp"] < 10
    assert tomorrow["predicted"].to_numpy() == pytest.approx(load["load"][tomorrow.index], rel=0.25)


def test_faulty_readings_are_not_scored(feeder):
    load, _ = feeder(40)
    load.loc["2023-02-08", "load"] = 0
    result = evaluate(load)
    assert result.predictions["actual"].min() > 0
    assert "Not scored: outages read as zero, 24 readings on 2023-02-08." in result.notes


@pytest.mark.parametrize(
    ("days", "arguments", "message"),
    [
        (10, {}, "10 usable days.*longer file"),
        (30, {"test_from": "2023-01-05"}, "--test-from.*from 2023-01-16 to 2023-01-31"),
        (30, {"test_from": "2024-01-05"}, "--test-from"),
        (30, {"seeds": 0}, "--seeds"),
        (30, {"growth": 0.1}, "base_load.growth applies to a run"),
    ],
)
def test_what_cannot_be_scored_is_refused(feeder, days, arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(feeder(days)[0], **arguments)


def test_a_saved_model_forecasts_a_run_as_it_did_when_scored(feeder, week, tmp_path):
    load, weather = feeder()
    result, path = evaluate(load, weather, "2023-02-20"), tmp_path / "model.safetensors"
    result.model.save(path)
    table, notes = week(load, weather, saved_model=path)
    assert table["forecast"].to_numpy() == pytest.approx(own(result)["predicted"][table.index])
    assert "doesn't end before the run" not in notes
    assert "doesn't end before the run" in week(load, weather, "2023-02-01", saved_model=path)[1]
    for other, its_weather, message in (
        (load, None, "needs weather with temperature"),
        (load.assign(load=1000 * load["load"]), weather, "its load averaged"),
        (feeder(step="30min")[0], weather, "24 steps a day and the load has 48"),
    ):
        with pytest.raises(InputError, match=message):
            week(other, its_weather, saved_model=path)


def test_a_real_substation_is_forecast_better_than_by_the_baselines(real_data):
    load, weather = (
        pd.read_csv(real_data / f"load/substation-{name}.csv", index_col=0, parse_dates=True)
        for name in ("load", "weather")
    )
    result = evaluate(
        load["demand_MW"].to_frame("load").tz_localize("UTC"),
        weather["temp_location1"].to_frame("temperature").tz_localize("UTC"),
        "2019-09-18",
    )
    mape = result.scores.set_index("model")["mape"]
    assert mape["sa-bp"] < mape["gradient-boosting"] < mape["last-week"]
    assert 0.75 <= result.evidence["intervals"]["covered"][0] <= 0.85
