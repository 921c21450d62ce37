"""The arrays that the compiled physics of a step works on."""

from typing import NamedTuple

import numpy as np

# Energies are at the battery, but for `charged_kwh`, `exported_kwh` and `withheld_kwh`.
SESSION = np.dtype(
    [
        # Who is plugged in, and where.
        *((name, "i4") for name in ("visit", "vehicle", "battery", "site")),
        ("group", "i4"),
        ("product", "i4"),
        ("meter", "i4"),  # whose peak is billed: 0 for all the homes, then each station's
        ("belief", "i4"),  # its row in the forecasts of stays
        ("charger_kw", "f8"),
        ("discharge_kw", "f8"),
        ("minimum_kw", "f8"),
        # When.
        ("plug_in_h", "f8"),
        ("ready_h", "f8"),  # after the charger's random delay
        ("start_h", "f8"),  # of the present spell of charging; infinite while a timer is off
        ("restart_delay_h", "f8"),
        ("plug_out_h", "f8"),  # infinite until it is known
        # What came of it.
        ("trip_kwh", "f8"),  # driven since the last session
        ("elsewhere_kwh", "f8"),  # what that took beyond the battery's charge
        ("arrived_kwh", "f8"),
        ("stored_kwh", "f8"),  # as of its latest step
        ("charged_kwh", "f8"),
        ("exported_kwh", "f8"),
        ("withheld_kwh", "f8"),  # asked for, but curtailed
        ("shortfall_kwh", "f8"),
        ("short_stay_kwh", "f8"),  # the shortfall that uncontrolled charging leaves too
        ("earlier_stay_kwh", "f8"),  # what more is out of reach, for want of earlier charging
    ]
)

# The whole fleet in one step.
LEDGER = np.dtype(
    [
        ("charged_kwh", "f8"),
        ("exported_kwh", "f8"),
        # What chargers would draw to replace the fall in stored energy, and that from elsewhere.
        ("unbought_kwh", "f8"),
        ("driven_kwh", "f8"),  # what the trips before the step's sessions took from batteries
        ("shortfall_kwh", "f8"),
        ("uncharged_kwh", "f8"),
        ("steered_servable", "i8"),  # departures that uncontrolled charging serves
        ("steered_missed", "i8"),
    ]
)


class Active(NamedTuple):
    """The sessions that touch the step, with copies of what every decision reads of them."""

    session: np.ndarray
    vehicle: np.ndarray
    charger_kw: np.ndarray


class Records(NamedTuple):
    sessions: np.ndarray
    batteries: np.ndarray
    # Most plugged-in vehicles are full and going nowhere. These two, by session, let a step pass
    # them by without fetching their records, which is what a large fleet would wait on.
    full: np.ndarray
    last_step: np.ndarray
    ledger: np.ndarray
    group_kw: np.ndarray  # (steps, groups), net
    meter_kw: np.ndarray  # (steps, meters), net
    wear: np.ndarray  # (steps, groups)
    step_h: float
