"""A scenario's prices on its market intervals."""

import math

import numpy as np
import pandas as pd

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.prices import MarketPrices
from feederfleet.agents.vehicles.settings import V2G_BATTERY_PRICE_PER_KWH
from feederfleet.errors import InputError
from feederfleet.forecasting.prices import synthetic_prices
from feederfleet.readers.read import Reading
from feederfleet.readers.steps import on_steps, require_cover
from feederfleet.readers.units import currency as currency_in
from feederfleet.scenarios.schema import FleetSection, MarketSection

_HISTORY = pd.Timedelta(days=14)
_NEAR_THE_EURO = {"EUR", "USD", "GBP", "CHF"}
# Signs and words that are not one currency's code.
_MEANINGS = {
    "$": "USD AUD CAD NZD SGD HKD TWD MXN ARS CLP COP BRL",
    "¥": "JPY CNY",
    "KR": "DKK NOK SEK",
    "EURO": "EUR",
    "EUROS": "EUR",
}


def market_prices(market: MarketSection, clock: Clock, reading: Reading | None) -> MarketPrices:
    """The file's prices, or synthetic ones without a file."""
    times = clock.shifted_times(market.start)
    if reading is None:
        table = synthetic_prices(times[0] - _HISTORY, times[-1] + pd.Timedelta(hours=2))
    else:
        table = reading.table
        for column in ("day_ahead", "real_time"):
            name = f"market.file: {reading.name} ({column.replace('_', '-')} price)"
            require_cover(name, table[column], *clock.recorded_range(market.start))
        if "carbon" in table:
            name = f"market.file: {reading.name} (carbon intensity)"
            require_cover(name, table["carbon"], *clock.recorded_range(market.start))

    own_minutes = (table.index[1] - table.index[0]).total_seconds() / 60 if len(table) > 1 else 60
    minutes = market.interval_minutes or next(
        m for m in (15, 30, 60) if own_minutes <= m or m == 60
    )
    # An interval holds whole steps.
    steps = math.lcm(minutes, clock.step_minutes) // clock.step_minutes
    interval, starts = steps * clock.step, times[::steps]
    earlier = pd.date_range(end=starts[0] - interval, periods=_HISTORY // interval, freq=interval)
    return MarketPrices(
        clock,
        steps,
        day_ahead=market.price_factor * on_steps(table["day_ahead"], starts, interval),
        real_time=market.price_factor * on_steps(table["real_time"], starts, interval),
        history=market.price_factor * on_steps(table["day_ahead"], earlier, interval),
        start=market.start,
        carbon=on_steps(table["carbon"], starts, interval) if "carbon" in table else None,
    )


def price_notes(market: MarketSection, reading: Reading | None) -> list[str]:
    notes = []
    if reading is None:
        notes.append("The prices are synthetic, at the level of eastern Denmark's in 2019-2020.")
        if market.currency and not _may_be_the_same(market.currency, "EUR"):
            notes.append(f"That level is in euros, and market.currency calls it {market.currency}.")
    if market.price_factor != 1:
        notes.append(f"market.price_factor multiplies those prices by {market.price_factor:g}.")
    return notes


def currency_of(market: MarketSection, reading: Reading | None) -> str | None:
    """What costs are labelled with: the setting, or else what the price file names, if anything."""
    if reading is None:
        return market.currency or "EUR"
    named = reading.facts["currency"]
    if market.currency and named and not _may_be_the_same(market.currency, named):
        raise InputError(
            f'market.currency is "{market.currency}", but the prices of {reading.name} are in '
            f'{named}. It converts nothing: remove it, or set it to "{named}".'
        )
    return market.currency or named


def _may_be_the_same(label: str, named: str) -> bool:
    return bool(_codes(label) & _codes(named))


def _codes(label: str) -> set[str]:
    """The currencies that a label may stand for."""
    code = currency_in(label) or label.upper().rstrip(".")
    return set(_MEANINGS.get(code, code).split())


def require_battery_price(fleet: FleetSection, currency: str | None) -> None:
    """The default price would make wear almost free in a currency of small units."""
    if currency is None or _codes(currency) <= _NEAR_THE_EURO:
        return
    if not any(group.may_export for group in fleet.resolved_groups()):
        return
    priced = sum(group.share for group in fleet.groups if group.battery_price_per_kwh is not None)
    if fleet.battery_price_per_kwh is None and priced < 1 - 1e-9:
        raise InputError(
            f"Vehicles may export, and prices are in {currency}: set fleet.battery_price_per_kwh "
            f"in {currency}. Its default of {V2G_BATTERY_PRICE_PER_KWH:g} is for euros."
        )


def no_prices(clock: Clock) -> MarketPrices:
    """For a study whose strategies don't look at prices."""
    steps = 60 // clock.step_minutes
    unknown = np.full(len(clock.times[::steps]), np.nan)
    return MarketPrices(clock, steps, unknown, unknown, unknown[:0])
