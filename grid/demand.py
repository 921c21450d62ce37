"""What each bus draws without vehicles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from feederfleet.common.streams import stream
from feederfleet.grid import solar
from feederfleet.grid.diversity import Diversity
from feederfleet.grid.metering import Metering
from feederfleet.grid.networks.consumers import GENERATION, HOMES, NON_RESIDENTIAL, OWN, Shaped
from feederfleet.grid.networks.network import Network
from feederfleet.grid.networks.profiles import DAY_S
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.single_loads import Placed

NODE_VARIATION = 0.1


@dataclass(frozen=True)
class Demand:
    """Net demand at nominal voltage, (steps, phases, buses). Generation is negative.

    Balanced demand has one entry on the phase axis, for all three. Where loads lie between
    phases it has six, as in `CONNECTIONS`.
    """

    phase_kw: np.ndarray
    phase_kvar: np.ndarray
    load_kva: np.ndarray | None = None  # the loads' part, where they depend on voltage
    clock_s: np.ndarray | None = None  # (steps,) by the wall clock, for controls that keep time

    def __getitem__(self, steps: slice | np.ndarray | list[int]) -> "Demand":
        optional = (part if part is None else part[steps] for part in (self.load_kva, self.clock_s))
        return Demand(self.phase_kw[steps], self.phase_kvar[steps], *optional)

    @cached_property
    def p_kw(self) -> np.ndarray:
        """(steps, buses)."""
        return _total(self.phase_kw)

    @cached_property
    def q_kvar(self) -> np.ndarray:
        return _total(self.phase_kvar)


def base_demand(
    network: Network,
    settings: GridSettings,
    times: pd.DatetimeIndex,
    load_pu: np.ndarray,
    *,
    measured: bool = False,
    growth: float = 0.0,
    node_variation: float | None = 0.0,
    seed: int | None = None,
    diversity: Diversity | None = None,
    metering: Metering | None = None,
    added: Sequence[Placed] = (),
    irradiance: np.ndarray | None = None,
    generation_pu: np.ndarray | None = None,
    step_minutes: int | None = None,
) -> Demand:
    """Spread the load over the buses. Any slice of time gives the same numbers as the whole.

    Homes follow `load_pu`, which holds any `growth` already. If it is `measured` at the feeder's
    head, all the loads together come to that share of their rated power.
    Loads that have `metering` are left out. `added` is true kW: what meters and heat pumps draw.
    Without a `seed`, each load has its mean. By default `times` tell `step_minutes`.
    """
    consumers = network.consumers
    loads = metering.unmetered_loads if metering else consumers.loads
    clock_s = _clock_s(times)
    step_s = 60 * step_minutes if step_minutes else np.gcd.reduce(np.r_[clock_s, 3600])
    shapes = _shapes(network, settings, clock_s, step_s)
    load_shapes = shapes * (1 + growth)
    load_shapes[HOMES] = np.abs(load_pu) if measured else load_pu
    if node_variation is None:  # a network's own profiles differ from bus to bus as they are
        node_variation = 0.0 if consumers.profiles else NODE_VARIATION
    factor = _variation(consumers.rated_kva.real.sum(axis=0), node_variation, seed)
    p_kw, q_kvar = _at(loads, load_shapes, factor)
    if measured:
        total_kw = p_kw.sum(axis=(1, 2), keepdims=True)
        scale = consumers.rated_kw * load_pu[:, None, None] / np.where(total_kw, total_kw, 1)
        p_kw, q_kvar = p_kw * scale, q_kvar * scale
    if diversity and seed is not None:
        mean_kw = load_shapes.T[:, diversity.shape] * (
            diversity.rated_kw * factor[diversity.position]
        )
        mean_kw = mean_kw * scale[:, 0] if measured else mean_kw
        diversity.about(mean_kw, times, step_s, seed).add_to(p_kw, q_kvar)
    load_kva = None if consumers.voltage_dependence is None else p_kw + 1j * q_kvar
    for placed in added:
        placed.add_to(p_kw, q_kvar)

    roofs = settings.solar
    if roofs.generators or generation_pu is not None:
        shapes[GENERATION] = solar.output_pu(roofs, irradiance, generation_pu)
    if consumers.generation.p_kw.nnz and shapes.any():
        generated_kw, generated_kvar = _at(consumers.generation, shapes, np.ones(len(factor)))
        p_kw += generated_kw
        q_kvar += generated_kvar
    if roofs.share:
        output_pu = solar.output_pu(roofs, irradiance, generation_pu)
        p_kw -= np.multiply.outer(output_pu, _roofs_kw(network, settings))
    return Demand(p_kw, q_kvar, load_kva, clock_s)


def rated_demand(network: Network, load_pu: np.ndarray) -> Demand:
    """A step for each of these shares of the rated load, at constant power."""
    kva = np.multiply.outer(load_pu, network.consumers.rated_kva)
    return Demand(kva.real, kva.imag)


def extreme_demand(network: Network, settings: GridSettings, run: Iterable[Demand] = ()) -> Demand:
    """Two steps that bracket a usual base demand: twice the rated load, and all generation. Given
    the parts of a `run`, two more: the most and the least that each bus and phase draws in it."""
    usual = rated_demand(network, np.array([2.0, 0.0]))
    generation_kw = network.consumers.generation.p_kw.sum(axis=1).reshape(-1, len(network.buses))
    usual.phase_kw[1] = generation_kw - _roofs_kw(network, settings)
    parts = [[_range(part.phase_kw), _range(part.phase_kvar)] for part in run]
    if not parts:
        return usual
    p_kw, q_kvar = (_range(np.concatenate(ranges)) for ranges in zip(*parts, strict=True))
    return Demand(np.r_[usual.phase_kw, p_kw], np.r_[usual.phase_kvar, q_kvar])


def _range(by_step: np.ndarray) -> np.ndarray:
    return np.stack([by_step.max(axis=0), by_step.min(axis=0)])


def _total(by_phase: np.ndarray) -> np.ndarray:
    return by_phase[:, 0] if by_phase.shape[1] == 1 else by_phase.sum(axis=1)


def _shapes(
    network: Network, settings: GridSettings, clock_s: np.ndarray, step_s: int
) -> np.ndarray:
    """(shapes, steps), with those filled in that follow the clock alone."""
    consumers = network.consumers
    shapes = np.zeros((consumers.loads.p_kw.shape[1], len(clock_s)))
    if consumers.loads.follows(NON_RESIDENTIAL):
        day, second = np.divmod(clock_s, DAY_S)
        hourly = np.array([settings.non_residential_workday, settings.non_residential_weekend])
        weekend = (day + 3) % 7 // 5  # day 0 was a Thursday
        shapes[NON_RESIDENTIAL] = hourly[weekend, second // 3600]
    if consumers.profiles is not None:
        shapes[OWN:] = consumers.profiles.at(clock_s, step_s).T
    return shapes


def _at(shaped: Shaped, shapes: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Power (steps, phases, buses) under these shapes, with a factor for each bus."""
    p_kw, q_kvar = (
        np.multiply((part @ shapes).T.reshape(shapes.shape[1], -1, len(factor)), factor, order="C")
        for part in (shaped.p_kw, shaped.q_kvar)
    )
    return p_kw, q_kvar


def _roofs_kw(network: Network, settings: GridSettings) -> np.ndarray:
    """Rated rooftop solar, (phases, buses)."""
    return settings.solar.share * settings.solar.peak_kw * network.consumers.connection_homes


def _clock_s(times: pd.DatetimeIndex) -> np.ndarray:
    return times.tz_localize(None).as_unit("s").asi8


def _variation(rated_kw: np.ndarray, spread: float, seed: int | None) -> np.ndarray:
    """A lognormal factor for each bus, scaled so that the total load stays the same."""
    drawing = rated_kw > 0
    if seed is None or not spread or not drawing.any():
        return np.ones(len(rated_kw))
    rng = stream(seed, "node variation")
    factor = rng.lognormal(0, np.sqrt(np.log1p(spread**2)), len(rated_kw))
    scale = rated_kw[drawing].sum() / (rated_kw * factor)[drawing].sum()
    return np.where(drawing, factor * scale, 1.0)
