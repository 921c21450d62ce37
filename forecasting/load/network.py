"""Networks with one hidden layer: simulated annealing and back-propagation, many at a time.

The members of an ensemble are the rows of one array of weights, so that every step of either
method is a few array operations for all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Cooling:
    """An annealing schedule. The defaults are the published ones."""

    start: float = 8.0
    decay: float = 0.8
    chain: int = 100
    step: float = 0.3
    end: float = 0.01

    @property
    def temperatures(self) -> np.ndarray:
        count = int(np.log(self.end / self.start) / np.log(self.decay)) + 1
        return self.start * self.decay ** np.arange(count)


def random_weights(members: int, inputs: int, hidden: int, rng: np.random.Generator) -> np.ndarray:
    """(members, weights), uniform within each layer's Glorot range."""
    weights = rng.uniform(-1, 1, (members, (inputs + 2) * hidden + 1)).astype(np.float32)
    first, _, second, _ = _layers(weights, inputs)
    first *= np.sqrt(6 / (inputs + hidden))
    second *= np.sqrt(6 / (hidden + 1))
    return weights


def predict(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(members, rows) from inputs (rows, inputs)."""
    block = 2048
    return np.hstack([_forward(weights, x[i : i + block])[1] for i in range(0, len(x), block)])


def anneal(
    weights: np.ndarray, x: np.ndarray, y: np.ndarray, cooling: Cooling, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's best weights, and its (current, best) energy after each temperature.

    Every member is a Metropolis chain, whose energy is half its sum of squared errors.
    """

    def energy_of(weights: np.ndarray) -> np.ndarray:
        return 0.5 * np.square(_forward(weights, x)[1] - y).sum(axis=1)

    members, size = weights.shape
    # Moving every weight at once is nearly always uphill.
    moved = (np.arange(members)[:, None], max(size // 100, 3))
    current, best = weights.copy(), weights.copy()
    energy = energy_of(current)
    lowest = energy.copy()
    trace = []
    for temperature in cooling.temperatures:
        for _ in range(cooling.chain):
            trial = current.copy()
            which = rng.integers(size, size=(members, moved[1]))
            trial[moved[0], which] += rng.uniform(-cooling.step, cooling.step, which.shape)
            tried = energy_of(trial)
            # A rise is accepted with probability exp(-rise / temperature).
            accepted = tried - energy < temperature * rng.exponential(size=members)
            current[accepted], energy[accepted] = trial[accepted], tried[accepted]
            record = energy < lowest
            best[record], lowest[record] = current[record], energy[record]
        trace.append(np.stack([energy, lowest], axis=1))
    return best, np.array(trace)


def gradient(
    weights: np.ndarray, x: np.ndarray, slope: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Back-propagate `slope(output)`, the derivative of the loss by each member's outputs."""
    hidden, output = _forward(weights, x)
    error = slope(output).astype(weights.dtype)
    result = np.empty_like(weights)
    first, thresholds, second, threshold = _layers(result, x.shape[1])
    second[:] = (hidden @ error[:, :, None])[:, :, 0]
    threshold[:] = error.sum(axis=1, keepdims=True)
    # In place, since these are the largest arrays of a fit.
    np.square(hidden, out=hidden)
    np.subtract(1, hidden, out=hidden)
    hidden *= error[:, None, :]
    outgoing = _layers(weights, x.shape[1])[2]
    first[:] = (hidden.reshape(-1, len(x)) @ x).reshape(first.shape) * outgoing[:, :, None]
    thresholds[:] = hidden.sum(axis=2) * outgoing
    return result


def _forward(weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hidden activations (members, hidden, rows) and outputs (members, rows)."""
    first, thresholds, second, threshold = _layers(weights, x.shape[1])
    hidden = (first.reshape(-1, x.shape[1]) @ x.T).reshape(*thresholds.shape, len(x))
    hidden += thresholds[:, :, None]
    np.tanh(hidden, out=hidden)
    return hidden, (second[:, None, :] @ hidden)[:, 0] + threshold


def _layers(weights: np.ndarray, inputs: int) -> list[np.ndarray]:
    """Views of the hidden layer's weights and thresholds, then the output's."""
    hidden = weights.shape[1] // (inputs + 2)
    cut = inputs * hidden
    return [
        weights[:, :cut].reshape(-1, hidden, inputs),
        weights[:, cut : cut + hidden],
        weights[:, cut + hidden : -1],
        weights[:, -1:],
    ]
