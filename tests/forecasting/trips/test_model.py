from pathlib import Path

import numpy as np
import pytest
import torch

from feederfleet.errors import InputError
from feederfleet.forecasting.store import save_model
from feederfleet.forecasting.trips import driver
from feederfleet.forecasting.trips.cleaning import clean
from feederfleet.forecasting.trips.clock import LENGTHS, WAIT_BINS
from feederfleet.forecasting.trips.lstm import Examples
from feederfleet.forecasting.trips.model import BINS, INPUTS, USE_BINS, TripModel
from feederfleet.forecasting.trips.monte_carlo import fit_monte_carlo
from feederfleet.forecasting.trips.network import TripNetwork
from feederfleet.forecasting.trips.paper import OneStepLstm
from feederfleet.forecasting.trips.patterns import find_patterns
from feederfleet.forecasting.trips.rollout import recall_rows
from feederfleet.forecasting.trips.settings import TripModelSettings
from feederfleet.forecasting.trips.training import DEVICE, seeded

FORMAT_1 = Path(__file__).parents[2] / "released/format-1/trips/model.safetensors"


@pytest.mark.parametrize("anonymous", [False, True])
def test_the_compiled_loops_compute_what_torch_trains(habits, anonymous):
    log = clean(habits.assign(vehicle=None) if anonymous else habits)
    start, pattern = fit_monte_carlo(log), np.arange(48) // 7
    temperature = np.sin(np.arange(20_000))
    examples = Examples.of(log, start, pattern, temperature)
    unseen = ~examples.states[:, -INPUTS:].any(0)
    with seeded(0), torch.no_grad():
        network = TripNetwork(start, pattern, np.full(BINS, 0.1), unseen, 5).to(DEVICE).eval()
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        batch = examples.batch(np.array([0]), np.array([30]))
        stay, away, use, forecast = (output.cpu().numpy() for output in network(batch))
    weights = network.export()
    states, scratch = recall_rows(weights, log, temperature), driver.new_scratch(weights)
    for row in range(30):
        state, out = states[row], scratch.output
        plug_in_h, arrival_h = log.stays.plug_in_h[row : row + 2]
        departure_h = log.stays.plug_out_h[row]
        driver.weigh_departure(weights, state, plug_in_h, plug_in_h, np.ones(LENGTHS), scratch)
        assert out[:WAIT_BINS] == pytest.approx(stay[row, :-1], rel=1e-3)
        driver.forecast_departure(weights, state, plug_in_h, plug_in_h, scratch)
        assert [*out[:WAIT_BINS], out[-1]] == pytest.approx(forecast[row], rel=1e-3)
        driver.weigh_arrival(weights, state, plug_in_h, departure_h, departure_h, scratch)
        assert out[:WAIT_BINS] == pytest.approx(away[row, :-1], rel=1e-3)
        driver.use_at(weights, state, departure_h, arrival_h, 0.5, scratch)
        assert out[:USE_BINS] == pytest.approx(use[row, :-1], rel=1e-3)


def test_the_published_methods_layer_is_torchs_lstm_on_one_step():
    lstm, layer, inputs = torch.nn.LSTM(2, 5), OneStepLstm(2, 5), torch.randn(9, 2)
    gates = np.r_[:5, 10:20]  # all but the forget gate
    bias = lstm.bias_ih_l0 + lstm.bias_hh_l0
    layer.load_state_dict({"weight": lstm.weight_ih_l0[gates], "bias": bias[gates]})
    torch.testing.assert_close(layer(inputs), lstm(inputs[None])[0][0])


def test_davies_bouldin_finds_planted_patterns():
    hours = np.random.default_rng(0).normal([6, 10, 14, 18, 22], 0.3, (100, 5)).ravel()
    assert find_patterns(hours, 8).centres_h == pytest.approx([6, 10, 14, 18, 22], abs=0.1)
    assert find_patterns(np.full(50, 7.0), 8).centres_h.tolist() == [7]


def test_a_saved_model_gives_the_same_fleet(prepared, fleet, day, tmp_path):
    trained, path = prepared("predicted"), tmp_path / "model.safetensors"
    TripModel(trained.lstm, "kwh", day(42)).save(path)
    settings = TripModelSettings(saved_model=path)
    loaded = prepared("predicted", settings=settings)
    assert fleet(loaded, 20).stays.used.tolist() == fleet(trained, 20).stays.used.tolist()
    assert "flatters" in prepared("replay", settings=settings, before_h=day(20)).notes[-1]
    with pytest.raises(InputError, match="predicts kwh, but the trip log holds km"):
        prepared("predicted", log=None, settings=settings)


@pytest.mark.parametrize("fault", ["version", "shape", "pattern", "missing"])
def test_a_file_that_is_not_this_format_is_refused(prepared, tmp_path, fault):
    meta, arrays = TripModel(prepared("predicted").lstm, "kwh", 0).parts()
    if fault == "version":
        meta["version"] += 1
    elif fault == "shape":
        arrays["spread"] = arrays["spread"][:5]
    elif fault == "pattern":
        arrays["pattern"] = arrays["pattern"] + 99
    else:
        del arrays["lstm"]
    save_model(tmp_path / "model", "trips", meta, arrays)
    with pytest.raises(InputError, match="upgrade" if fault == "version" else "not a whole"):
        TripModel.load(tmp_path / "model")


def test_a_format_1_model_draws_as_it_did_and_says_how_it_forecasts(prepared, fleet, day, tmp_path):
    def drivers(path, forecast):
        return prepared(
            "predicted", forecast, settings=TripModelSettings(saved_model=path), before_h=day(14)
        )

    # Two weeks of log are too few for calendar effects, so the networks alone draw.
    stays = fleet(drivers(FORMAT_1, None), 50).stays
    assert [len(stays), stays.used.sum()] == pytest.approx([651, 5805.81])  # as in 0.1.0
    assert "format 1" not in "".join(drivers(FORMAT_1, None).notes)
    TripModel.load(FORMAT_1).save(tmp_path / "again")
    for path in (FORMAT_1, tmp_path / "again"):
        assert "earlier mean instead" in drivers(path, "lstm").notes[-1]


def test_training_reports_progress_stops_early_and_leaves_torch_as_it_was(
    prepared, habits, tmp_path, monkeypatch
):
    monkeypatch.setenv("FEEDERFLEET_CACHE", str(tmp_path))
    calls, before = [], torch.get_rng_state()
    settings = TripModelSettings(units=4, epochs=999, max_patterns=2)
    log = habits[habits.vehicle == "driver 0"]
    prepared(
        "predicted", log=log, settings=settings, before_h=None, progress=lambda *c: calls.append(c)
    )
    assert len(calls) < 999
    assert calls[-1] == ("Training the trip model", 999, 999)
    assert torch.equal(torch.get_rng_state(), before)
