"""The part of an observation that no action changes: time, prices and the base load."""

import numpy as np

from feederfleet.agents.strategies.view import View, at_step, sources_of
from feederfleet.sim.feeder import Span

_AHEAD_H = (0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20)
_RANK_H = (6, 12)
# Per MWh: the mean price that is observed as a half, and the least that others are scaled by.
_USUAL_PRICE, _LEAST_PRICE = 100.0, 1.0
_WIDE_MARGIN_PU = 0.1

MARKET = (
    "hour_sin",
    "hour_cos",
    "weekend",
    "mean_price",
    *(f"price_in_{hours}_h" for hours in _AHEAD_H),
    *(f"cheaper_within_{hours}_h" for hours in _RANK_H),
)
GRID = ("base_loading", "base_drop_margin", "base_rise_margin")


def market_rows(view: View, step: int) -> np.ndarray:
    """MARKET for the steps from this one until midnight, or until more prices are published."""
    sources, view = sources_of(view), at_step(view, step)
    clock, published = sources.clock, sources.prices.published
    known = published(step)
    end = clock.day_starts[clock.day_starts.searchsorted(step, side="right")]
    end = next((s for s in range(step, end) if published(s) != known), end)
    path = view.forecast_step_prices(48)[0] + view.forecast_step_surcharges(48)[0]
    per_hour = 60 // clock.step_minutes
    ahead = path.take(np.arange(end - step)[:, None] + np.arange(24 * per_hour), mode="clip")
    mean, size = ahead.mean(axis=1), np.abs(ahead).mean(axis=1).clip(_LEAST_PRICE)
    relative = (ahead[:, np.multiply(_AHEAD_H, per_hour)] - mean[:, None]) / size[:, None]
    cheaper = ahead < ahead[:, :1] - 1e-9
    angle = clock.hour_of_day[step:end] * (2 * np.pi / 24)
    columns = (
        np.sin(angle),
        np.cos(angle),
        np.full(end - step, view.time.dayofweek >= 5),
        mean / (np.abs(mean) + _USUAL_PRICE),
        relative.clip(-1, 1),
        *(cheaper[:, : hours * per_hour].mean(axis=1) for hours in _RANK_H),
    )
    return np.column_stack(columns).astype(np.float32)


def grid_rows(span: Span) -> np.ndarray:
    """GRID for each step of a span. A step without a solution has no margin at all."""
    flow, edges = span.base_flow, span.judge.edges
    columns = (
        np.where(flow.solved, (flow.loading_percent / edges.loading_percent).max(1, initial=0), 1),
        (flow.lowest_vm_pu - edges.low_pu).min(axis=1) / _WIDE_MARGIN_PU,
        (edges.high_pu - flow.highest_vm_pu).min(axis=1) / _WIDE_MARGIN_PU * flow.solved,
    )
    return np.column_stack(columns).clip(-1, 1).astype(np.float32)
