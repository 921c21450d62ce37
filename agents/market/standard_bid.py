"""A bid for strategies that have none: what the fleet has lately used at the same time of day."""

import numpy as np

from feederfleet.agents.market.settlement import Account
from feederfleet.common.weekend import is_weekend

_MEMORY_DAYS = 28
# A day's weight a day later, and that of a workday for a weekend or the other way round.
_FADING, _OTHER_KIND_OF_DAY = 0.9, 0.2


def standard_bid_kwh(account: Account, finished: int, day: slice) -> np.ndarray:
    """A weighted mean over the `finished` intervals, and so 0 at a time of day not yet seen."""
    prices = account.prices
    first = max(finished - round(_MEMORY_DAYS * 24 / prices.interval_h), 0)
    wall_h = prices.clock.wall_h[:: prices.steps_per_interval]
    (days, hour), (bid_days, bid_hour) = (
        np.divmod(wall_h[intervals], 24) for intervals in (slice(first, finished), day)
    )
    alike = is_weekend(days) == is_weekend(bid_days[0])
    weight = _FADING ** (bid_days[0] - days) * np.where(alike, 1, _OTHER_KIND_OF_DAY)
    weights = (np.abs(bid_hour[:, None] - hour) < prices.interval_h / 2) * weight
    return weights @ account.used_kwh[first:finished] / np.maximum(weights.sum(axis=1), 1e-12)
