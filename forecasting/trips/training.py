"""The training loop that every network shares: Adam, averaged weights and early stopping."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

Progress = Callable[[str, int, int], None] | None
N = TypeVar("N", bound=nn.Module)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PATIENCE = 5


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch on one thread, so that weights repeat, and leave the caller's state as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def train(
    network: N,
    optimiser: torch.optim.Optimizer,
    loss: Callable[[N, Any], torch.Tensor],
    batches: Callable[[], Iterable[Any]],
    validation: list[Any],
    epochs: int,
    label: str,
    progress: Progress,
) -> N:
    """The running average of the weights at the epoch where it validated best."""
    average = copy.deepcopy(network).eval().requires_grad_(False)
    best, best_loss, best_epoch, steps = copy.deepcopy(average), torch.inf, 0, 0
    for epoch in range(epochs):
        for batch in batches():
            optimiser.zero_grad()
            loss(network, batch).backward()
            optimiser.step()
            steps += 1
            for mean, weight in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(weight.detach(), max(4 / (steps + 3), 0.01))
        validated = sum(float(loss(average, batch)) for batch in validation)
        if validated < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(average), validated, epoch
        stop = epoch - best_epoch >= PATIENCE
        if progress:
            progress(label, epochs if stop else epoch + 1, epochs)
        if stop:
            break
    return best
