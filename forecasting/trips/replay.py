"""Replaying recorded stays on the run's dates."""

import numpy as np

from feederfleet.forecasting.trips.pool import Period, Pool, ranges
from feederfleet.forecasting.trips.stays import Stays


def replay(pool: Pool, entry: np.ndarray, shift_h: np.ndarray, period: Period) -> Stays:
    """Each vehicle follows its driver's record to its end, then goes back by whole weeks."""
    log, recorded = pool.log, pool.log.stays
    driver, until_h, cycle_h = pool.driver[entry], pool.until_h[entry], pool.cycle_h[entry]
    first = np.maximum(pool.latest[entry], np.searchsorted(recorded.vehicle, driver))
    free_h = np.full(len(entry), -np.inf)  # when each vehicle's latest stay ends
    pieces = []
    while True:
        last = np.maximum(first, log.row_after(driver, np.minimum(until_h, period.end_h - shift_h)))
        vehicle, row = ranges(first, last)
        plug_in_h = recorded.plug_in_h[row] + shift_h[vehicle]
        plug_out_h = recorded.plug_out_h[row] + shift_h[vehicle]
        keep = (plug_out_h > period.start_h) & (plug_in_h < period.end_h)
        pieces.append([part[keep] for part in (vehicle, plug_in_h, plug_out_h, recorded.used[row])])
        if (until_h + shift_h >= period.end_h).all():
            break
        free_h = np.where(last > first, recorded.plug_out_h[last - 1] + shift_h, free_h)
        shift_h = shift_h + cycle_h
        first = log.row_after(driver, np.maximum(until_h - cycle_h, free_h - shift_h + 1e-3))
    stays = Stays(*map(np.concatenate, zip(*pieces, strict=True)))
    return stays[np.argsort(stays.vehicle, kind="stable")] if len(pieces) > 1 else stays
