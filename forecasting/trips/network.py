"""The default model in torch: one LSTM over a driver's trips, and four small networks on it.

The first classifies the next departure: its pattern, half hour and length of stay. The next two
give the arrival and the use, with a last layer for each pattern, pulled towards a shared one.
The fourth forecasts the departure as the first does, but without the latest use.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from feederfleet.forecasting.trips.clock import DAY_SLOTS, LENGTHS, SLOTS, WAIT_BINS
from feederfleet.forecasting.trips.layers import LOGIT_LIMIT
from feederfleet.forecasting.trips.model import (
    ANONYMOUS,
    AWAY,
    BINS,
    EARLIER_USE,
    EXTRAS,
    INPUTS,
    LAST_TRIP_USE,
    MEAN_TRIP_USE,
    MEAN_USE,
    MOMENT,
    NEXT_TRIP,
    ONE,
    STAY,
    TRIP,
    TRUST,
    USE,
    USE_BINS,
    Weights,
)

WIDTH = 32
CLOCK_BUMP_SLOTS = 3
DROPOUT = 0.2
SQUARED_ERROR = 0.3  # its weight beside the likelihood
FIRST_TRUST = -2.0  # the logarithm of the trust in habits, before training


@dataclass(frozen=True)
class Batch:
    """Runs of a driver's consecutive stays; all but `sequence` hold only the rows that count."""

    sequence: Tensor  # (runs, length, TRIP)
    counted: Tensor  # (runs, length) bool
    states: Tensor  # (rows, MEMORY), with raw counts for habits, and the next trip filled in
    pattern: Tensor
    bins: Tensor  # (rows, 5): length and slot of the stay, those of the absence, and the use
    stay_exposure: Tensor
    away_exposure: Tensor
    used: Tensor  # in typical uses
    has_trip: Tensor  # 0 for a driver's last stay


class Head(nn.Module):
    """A hidden layer, then a smooth tilt of the whole log's weights for some bins."""

    basis: Tensor
    start: Tensor

    def __init__(self, inputs: int, width: int, basis: np.ndarray, start: np.ndarray, kinds: int):
        super().__init__()
        self.hidden = nn.Linear(inputs, width, bias=False)  # one of the inputs is constant
        self.shared = nn.Parameter(torch.zeros(width + 1, len(basis) + EXTRAS))
        self.own = nn.Parameter(torch.zeros(kinds, *self.shared.shape))
        self.register_buffer("basis", torch.block_diag(_tensor(basis), torch.eye(EXTRAS)))
        self.register_buffer("start", _tensor(start).clone())
        self.start[TRUST:MEAN_USE] = FIRST_TRUST

    def forward(self, inputs: Tensor, kind: Tensor, habits: Tensor, split: int) -> Tensor:
        """Weights of the bins, and after them the mean use."""
        layer = nn.functional.dropout(self.hidden(inputs).relu(), DROPOUT, self.training)
        layer = nn.functional.pad(layer, (0, 1), value=1.0)
        tilt = (layer @ (self.shared + self.own))[kind, torch.arange(len(kind))]
        output = (tilt @ self.basis + self.start).clamp(-LOGIT_LIMIT, LOGIT_LIMIT).exp()
        first, second, trust, clock_trust, mean = output.tensor_split(
            [split, TRUST, TRUST + 1, MEAN_USE], dim=1
        )
        first = first * (1 + trust * habits[:, :split])
        return torch.cat([first, second * (1 + clock_trust * habits[:, split:]), mean], dim=1)

    def last_layers(self) -> Tensor:
        layers = (self.shared + self.own) @ self.basis
        layers[:, -1] += self.start
        return layers


class TripNetwork(nn.Module):
    kernel_index: Tensor
    inverse_frequency: Tensor
    visible: Tensor
    use_centres: Tensor

    def __init__(
        self, start: Weights, pattern: np.ndarray, share: np.ndarray, unseen: np.ndarray, units: int
    ) -> None:
        """start is the Monte Carlo model, and share the part of all trips in each of BINS.

        unseen marks the inputs that training says nothing of, and that must count for nothing.
        """
        super().__init__()
        self.pattern, self.use_edges = pattern, start.use_edges
        patterns, width, inputs = pattern.max() + 1, WIDTH, INPUTS + units
        wait = _wait_basis()
        by_pattern = np.pad(np.tile(np.eye(patterns)[pattern].T, 2), ((0, 0), (LENGTHS, 0)))
        self.lstm = nn.LSTM(TRIP, units, batch_first=True)
        stay = np.vstack([by_pattern, wait])
        self.departure = Head(inputs, width, stay, start.departure[-1], 1)
        self.arrival = Head(inputs, width, wait, start.arrival[0, -1], patterns)
        self.use = Head(inputs, width, _bumps(USE_BINS, 4), start.use[0, -1], patterns)
        self.forecast = Head(inputs, width, stay, start.forecast[-1], 1)

        kernel_index, log_kernel = _kernel_index()
        self.log_kernel = nn.Parameter(_tensor(log_kernel))
        self.register_buffer("kernel_index", torch.as_tensor(kernel_index))
        self.register_buffer("inverse_frequency", _tensor(1 / share))
        # Each network sees as much of the next trip as is drawn before it.
        visible = torch.ones(4, inputs)
        visible[:, np.flatnonzero(unseen)] = 0
        for head, moments in enumerate((0, 1, 2, 0)):
            visible[head, NEXT_TRIP - ONE + moments * MOMENT : INPUTS] = 0
        self.register_buffer("visible", visible)
        centres = (start.use_edges[:-1] + start.use_edges[1:]) / 2
        self.register_buffer("use_centres", _tensor(centres / start.use_edges[USE_BINS // 2]))

    def spread(self) -> Tensor:
        return (
            nn.functional.pad(self.log_kernel.exp(), (0, 1))[self.kernel_index]
            * self.inverse_frequency
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        states = batch.states
        outputs = nn.functional.pad(self.lstm(batch.sequence)[0], (0, 0, 1, 0))
        memory = torch.stack([outputs[:, 1:][batch.counted], outputs[:, :-1][batch.counted]])
        memory = memory * (1 - states[:, ANONYMOUS, None])
        memory = nn.functional.dropout(memory, DROPOUT, self.training)
        unmetered = states.clone()
        for use in (MEAN_TRIP_USE, LAST_TRIP_USE):
            unmetered[:, use : use + 2] = states[:, EARLIER_USE:ONE]
        inputs = torch.cat([states[:, ONE:], memory[0]], dim=1) * self.visible[:3, None]
        at_plug_in = torch.cat([unmetered[:, ONE:], memory[1]], dim=1) * self.visible[3]
        habits = states[:, :BINS] @ self.spread()
        return (
            self.departure(inputs[0], 0 * batch.pattern, habits[:, STAY:AWAY], LENGTHS),
            self.arrival(inputs[1], batch.pattern, habits[:, AWAY:USE], LENGTHS),
            self.use(inputs[2], batch.pattern, habits[:, USE:], USE_BINS),
            self.forecast(at_plug_in, 0 * batch.pattern, habits[:, STAY:AWAY], LENGTHS),
        )

    def loss(self, batch: Batch) -> Tensor:
        """The negative log-likelihood of the trips, and the squared errors of the mean use."""
        stay, away, use, forecast = self(batch)
        chance = use[:, :USE_BINS] / use[:, :USE_BINS].sum(1, keepdim=True)
        trip = (
            _negative_log_likelihood(away, batch.away_exposure, batch.bins[:, 2:4])
            - chance.gather(1, batch.bins[:, 4:])[:, 0].log()
            + SQUARED_ERROR * (chance @ self.use_centres - batch.used) ** 2
            + 0.1 * (forecast[:, MEAN_USE] - batch.used) ** 2
        )
        departures = (
            _negative_log_likelihood(weights, batch.stay_exposure, batch.bins[:, :2])
            for weights in (stay, forecast)
        )
        return (sum(departures) + batch.has_trip * trip).mean()

    @torch.no_grad()
    def export(self) -> Weights:
        lstm = dict(self.lstm.named_parameters())
        bias = lstm["bias_ih_l0"] + lstm["bias_hh_l0"]
        heads = self.departure, self.arrival, self.use, self.forecast
        layers = (
            torch.vstack([lstm["weight_ih_l0"].T, lstm["weight_hh_l0"].T, bias]),
            torch.stack([head.hidden.weight.T for head in heads]) * self.visible[:, :, None],
            self.departure.last_layers()[0],
            self.arrival.last_layers(),
            self.use.last_layers(),
            self.forecast.last_layers()[0],
            self.spread(),
        )
        arrays = (layer.cpu().contiguous().numpy() for layer in layers)
        return Weights._make([*arrays, self.use_edges, self.pattern])


def _negative_log_likelihood(weights: Tensor, exposure: Tensor, bins: Tensor) -> Tensor:
    length, slot = weights[:, :LENGTHS], weights[:, LENGTHS:WAIT_BINS]
    total = ((exposure * slot[:, None]).sum(2) * length).sum(1)
    return (
        total.log()
        - (length.gather(1, bins[:, :1]).log() + slot.gather(1, bins[:, 1:]).log())[:, 0]
    )


def _bumps(bins: int, spacing: float) -> np.ndarray:
    centres = np.linspace(0, bins - 1, round((bins - 1) / spacing) + 1)
    return np.exp(-(((np.arange(bins) - centres[:, None]) / spacing) ** 2))


def _wait_basis() -> np.ndarray:
    """Bumps over the lengths, over the clock of all days, and over the clock of weekends."""
    weekend = np.pad(_bumps(DAY_SLOTS, 8), ((0, 0), (DAY_SLOTS, 0)))
    clock = np.vstack([np.tile(_bumps(DAY_SLOTS, CLOCK_BUMP_SLOTS), 2), weekend])
    lengths = np.pad(_bumps(LENGTHS, 1.5), ((0, 0), (0, SLOTS)))
    return np.vstack([lengths, np.pad(clock, ((0, 0), (LENGTHS, 0)))])


def _kernel_index() -> tuple[np.ndarray, np.ndarray]:
    """How much a trip in one bin says about another is learnt for each distance between them.

    Returns (BINS, BINS) positions among the parameters, -1 for unrelated bins, and their start.
    """
    kernel_index, log_kernel = np.full((BINS, BINS), -1), np.zeros(0)
    blocks = [(STAY, LENGTHS), (STAY + LENGTHS, SLOTS), (AWAY, LENGTHS), (AWAY + LENGTHS, SLOTS)]
    for first, size in [*blocks, (USE, USE_BINS)]:
        distance = np.abs(np.arange(size) % DAY_SLOTS - np.arange(size)[:, None] % DAY_SLOTS)
        distance = np.minimum(distance, DAY_SLOTS - distance) if size == SLOTS else distance
        other_day = np.arange(size) // DAY_SLOTS != np.arange(size)[:, None] // DAY_SLOTS
        block = slice(first, first + size)
        kernel_index[block, block] = len(log_kernel) + distance + DAY_SLOTS * other_day
        near = -1.0 - np.minimum(np.arange(DAY_SLOTS) * 0.7, 6)
        log_kernel = np.concatenate([log_kernel, near, near - 1.5])
    return kernel_index, log_kernel


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)
