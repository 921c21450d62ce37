"""The published method: from the departure time alone to its pattern, arrival and distance.

Tang Fei and Zheng Zhen give the steps and sizes in prose; their equations did not survive.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

from feederfleet.common.progress import Progress
from feederfleet.forecasting.trips.clock import DAY_SLOTS, LENGTHS, WAIT_BINS, bin_of, slot_of
from feederfleet.forecasting.trips.model import USE_BINS, Weights
from feederfleet.forecasting.trips.monte_carlo import fit_monte_carlo
from feederfleet.forecasting.trips.patterns import SLOT_CENTRES_H, Patterns
from feederfleet.forecasting.trips.settings import TripModelSettings
from feederfleet.forecasting.trips.split import Split
from feederfleet.forecasting.trips.training import seeded, train_on_rows

CLASSIFIER_UNITS, PREDICTOR_UNITS = 100, 300
DROPOUT = 0.5

Predictor = Callable[[np.ndarray], np.ndarray]


class OneStepLstm(nn.Linear):
    """An LSTM layer on a sequence of one step, at a quarter of nn.LSTM's cost.

    The state starts at zero, so the recurrent weights and the forget gate have nothing to act on.
    """

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__(inputs, 3 * units)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(units**-0.5), units**-0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        input_gate, candidate, output_gate = super().forward(inputs).chunk(3, dim=1)
        return output_gate.sigmoid() * (input_gate.sigmoid() * candidate.tanh()).tanh()


def deep_lstm(inputs: int, units: int, outputs: int) -> nn.Module:
    """Two layers, then a softmax over classes (left to the loss), or with one output a ReLU."""
    last = nn.Linear(units, outputs)
    # Targets are scaled to a mean of one; starting there keeps the ReLU alive.
    nn.init.ones_(last.bias)
    layers = OneStepLstm(inputs, units), nn.Dropout(DROPOUT), OneStepLstm(units, units), last
    return nn.Sequential(*layers, nn.ReLU() if outputs == 1 else nn.Identity())


@dataclass(frozen=True)
class PaperModel:
    classifier: Predictor
    by_pattern: list[Predictor]

    def pattern(self, departure_hour: np.ndarray) -> np.ndarray:
        return self.classifier(_scaled(departure_hour))

    def predict(self, departure_hour: np.ndarray) -> np.ndarray:
        """(2, trips): the clock hour of arrival, and the use."""
        pattern, means = self.pattern(departure_hour), np.empty((2, len(departure_hour)))
        for number in np.unique(pattern):
            rows = pattern == number
            means[:, rows] = self.by_pattern[number](departure_hour[rows])
        return means

    def tabulated(self, split: Split) -> Weights:
        """Something to draw from: each half hour's prediction, with its pattern's errors.

        The paper doesn't predict departures, so they and the days away are Monte Carlo's.
        """
        log = split.log.only(split.earlier)
        base = fit_monte_carlo(log)
        hours, (arrival, used) = log.departure_hour(log.trips), log.outcomes(log.trips)
        fitted, pattern = self.predict(hours), split.patterns.of(hours)
        arrival_bias, use_bias = base.arrival.repeat(DAY_SLOTS, 0), base.use.repeat(DAY_SLOTS, 0)
        for slot, (mean_arrival, mean_use) in enumerate(self.predict(SLOT_CENTRES_H).T):
            alike = pattern == split.patterns.of(SLOT_CENTRES_H[slot])
            arrivals = mean_arrival + (arrival - fitted[0])[alike]
            tilt = np.log(_shares(slot_of(arrivals)) / _shares(slot_of(arrival)))
            arrival_bias[slot, -1, LENGTHS:WAIT_BINS] += np.tile(tilt, 2)
            uses = mean_use * (used / np.maximum(fitted[1], 1e-9))[alike]
            counts = np.bincount(bin_of(base.use_edges, uses), minlength=USE_BINS)
            use_bias[slot, -1, :USE_BINS] = np.log(counts + 0.01)
        return base._replace(arrival=arrival_bias, use=use_bias, pattern=np.arange(DAY_SLOTS))


def fit_paper(
    split: Split, settings: TripModelSettings, seed: int, progress: Progress | None
) -> PaperModel:
    log, count = split.log, len(split.patterns.centres_h)
    hours, outcomes = log.departure_hour(log.trips), log.outcomes(log.trips)
    training, pattern = split.earlier[log.trips + 1], split.patterns.of(hours)

    def fit(
        inputs: np.ndarray, target: np.ndarray, rows: np.ndarray, outputs: int, label: str
    ) -> Predictor:
        units = settings.units or (PREDICTOR_UNITS if outputs == 1 else CLASSIFIER_UNITS)
        network = deep_lstm(inputs.shape[1], units, outputs)
        return train_on_rows(
            network, inputs[rows], target[rows], training[rows], settings.epochs, label, progress
        )

    def fit_pattern(number: int) -> Predictor:
        rows, name = pattern == number, f"Pattern {number + 1} of {count}"
        scale = outcomes[:, rows & training].mean(1)
        arrival = fit(_scaled(hours), outcomes[0] / scale[0], rows, 1, f"{name}: arrival")

        def with_arrival(departure_hour: np.ndarray) -> np.ndarray:
            return _scaled(departure_hour, scale[0] * arrival(_scaled(departure_hour)))

        use = fit(with_arrival(hours), outcomes[1] / scale[1], rows, 1, f"{name}: use")
        return lambda at: scale[:, None] * [arrival(_scaled(at)), use(with_arrival(at))]

    with seeded(seed):
        by_pattern = [fit_pattern(number) for number in range(count)]
        if count == 1:
            return PaperModel(lambda inputs: np.zeros(len(inputs), int), by_pattern)
        return PaperModel(fit(_scaled(hours), pattern, pattern >= 0, count, "Patterns"), by_pattern)


def unclustered(split: Split) -> Split:
    return replace(split, patterns=Patterns(split.patterns.centres_h[:1], {}))


def _scaled(*hours: np.ndarray) -> np.ndarray:
    return (np.column_stack(hours) - 14) / 3


def _shares(slots: np.ndarray) -> np.ndarray:
    counts = np.bincount(slots % DAY_SLOTS, minlength=DAY_SLOTS)
    return counts / len(slots) + 0.1 / DAY_SLOTS
