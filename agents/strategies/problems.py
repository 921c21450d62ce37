"""From what the aggregator sees to the problem that it solves: above all, each term's price."""

import numpy as np

from feederfleet.agents.market.prices import KWH_PER_MWH
from feederfleet.agents.optimisation.problem import Problem, Stays
from feederfleet.agents.strategies.planned_stays import PlannedStays
from feederfleet.agents.strategies.slots import Slots
from feederfleet.agents.strategies.view import View

# In multiples of the largest price in the horizon. That of an hour's delay only breaks ties.
_SHORTFALL_PRICE, _DELAY_PRICE = 6, 2e-4
# Unless the scenario sets it. The paper's rules charge far more for a deviation than it costs.
_IMBALANCE_WEIGHT = {"paper": 0.25, "single-price": 1.0}
# Keeps the bid at the expected demand where prices alone would leave it free.
_LEAST_PENALTY = 0.01
# A bid smaller than this share of the largest is planned for as if it were none.
_SLIGHT_BID = 0.02
_RECENT_DAYS = 14


def problem_of(view: View, slots: Slots, planned: list[PlannedStays], scenarios: int) -> Problem:
    """The problem of these stays. Its first stays are the steered ones of `planned[0]`."""
    settings, fleet = view.market, view.fleet
    day_ahead, real_time, highest, on_import, on_export = _prices(view, slots)
    bid_kwh = _bid_kwh(view, slots)
    scale = max(np.abs(day_ahead + on_import).max(), np.abs(real_time).max()) or 1.0
    extra_price, unused_price = _deviation_prices(
        view, bid_kwh, day_ahead, real_time, highest, scale
    )

    weight = settings.imbalance_weight
    weight = _IMBALANCE_WEIGHT[settings.settlement] if weight is None else weight
    extra_price = weight * extra_price + (1 - weight) * day_ahead
    unused_price = weight * unused_price - (1 - weight) * day_ahead
    delay_price = _DELAY_PRICE * scale * (slots.edges_h[:-1] - view.now_h)

    efficiency = fleet["efficiency"].mean() if len(fleet) else 1.0
    uncharged_price = settings.uncharged_penalty * (highest.mean() + _usual_spike(view))
    later_price = np.average(day_ahead + on_import, weights=slots.steps)
    later_price += view.tariff.peak_per_kwh(view.time.days_in_month)
    uncharged_price += settings.stored_value * max(later_price, 0) / efficiency
    # A higher peak serves the rest of the billing period, so this plan bears only its share.
    peak_price = view.peak_price * slots.hours / max(view.peak_until_h - view.now_h, slots.hours)
    dearest = _SHORTFALL_PRICE * scale + max(unused_price.max(), 0) + 2 * peak_price / view.step_h

    sites = view.coefficients.shape[1]
    hub_kwh = slots.total(view.forecast_hub_kw(slots.hours)) * view.step_h
    unsteered_kwh = np.tile(hub_kwh, (scenarios, 1, 1))
    steered = []
    for each in planned:
        if not each.steered.all():
            _add_full_power(each[~each.steered].in_slots(slots.edges_h), unsteered_kwh)
            each = each[each.steered]
        steered.append(each.in_slots(slots.edges_h))
    return Problem(
        stays=Stays(*map(np.concatenate, zip(*steered, strict=True))),
        slot_h=slots.steps * view.step_h,
        unsteered_kwh=unsteered_kwh,
        bid_kwh=bid_kwh,
        day_ahead_price=day_ahead,
        extra_price=extra_price,
        unused_price=unused_price,
        import_surcharge=on_import + delay_price,
        export_surcharge=on_export,
        shortfall_price=dearest,
        uncharged_price=uncharged_price,
        coefficients=view.coefficients,
        headroom_kw=slots.mean(view.forecast_headroom_kw(slots.hours)),
        meter=np.maximum(np.arange(sites) - sites + len(view.peak_kw), 0),  # stations come last
        peak_kw=view.peak_kw,
        peak_price=peak_price,
        cvar_weight=settings.cvar_weight if scenarios > 1 else 0,
        cvar_level=settings.cvar_level,
    )


def _prices(view: View, slots: Slots) -> np.ndarray:
    """Per kWh by slot: day-ahead, real-time, the day's highest, and the two surcharges."""
    hours = slots.hours + view.interval_h
    by_interval = np.array([*view.forecast_prices(hours), *view.forecast_surcharges(hours)])
    return np.ascontiguousarray(slots.mean(slots.by_step(by_interval).T).T) / KWH_PER_MWH


def _usual_spike(view: View) -> float:
    """By how much a day's highest real-time price has lately exceeded its highest day-ahead one."""
    per_day = round(24 / view.interval_h)
    days = min(view.interval // per_day, _RECENT_DAYS)
    recent = slice(view.interval - days * per_day, view.interval)
    prices = np.array([view.real_time_prices[recent], view.day_ahead_prices[recent]])
    real_time, day_ahead = prices.reshape(2, days, per_day).max(axis=2)
    spikes = (real_time - day_ahead)[np.isfinite(real_time + day_ahead)]
    return max(float(spikes.sum()) / (len(spikes) + 1), 0.0) / KWH_PER_MWH


def _bid_kwh(view: View, slots: Slots) -> np.ndarray:
    """What is left of the bid for each slot."""
    per_interval = slots.steps_per_interval
    by_step = slots.by_step(view.bid_kwh[view.interval :]) / per_interval
    left = per_interval - view.step % per_interval
    by_step[:left] = (view.bid_kwh[view.interval] - view.used_kwh[-1]) / left
    return slots.total(by_step)


def _deviation_prices(
    view: View,
    bid_kwh: np.ndarray,
    day_ahead: np.ndarray,
    real_time: np.ndarray,
    highest: np.ndarray,
    scale: float,
) -> tuple[np.ndarray, np.ndarray]:
    """What a kWh more than the bid costs, and a kWh less."""
    free = np.isnan(bid_kwh)
    if view.market.settlement == "single-price":
        price = np.where(free, day_ahead, real_time)
        return price, -price
    least = _LEAST_PENALTY * scale
    penalty = np.maximum(view.market.unused_penalty * highest, least)
    # In bidding, extra energy carries the penalty too, or the cheapest bid would be none at all.
    extra_price = np.where(free, day_ahead + penalty, real_time)
    # Buying to waste must not pay, however negative a price is.
    unused_price = np.maximum(penalty, least - np.minimum(day_ahead, extra_price))
    if view.fleet["discharge_kw"].any():
        # Export beyond a sale earns the real-time price, and a sale that isn't delivered is
        # penalised. A bid that may yet have either sign is penalised alike on both sides.
        slight_kwh = _SLIGHT_BID * np.abs(bid_kwh[~free]).max(initial=0)
        extra_price += penalty * (bid_kwh < -slight_kwh)
        unused_price = np.where(bid_kwh <= slight_kwh, -real_time, unused_price)
        unused_price = np.where(free, penalty - day_ahead, unused_price)
    return extra_price, unused_price


def _add_full_power(stays: Stays, site_kwh: np.ndarray) -> None:
    room_kwh = (stays.battery_kwh - stays.stored_kwh) / stays.efficiency
    drawn_kwh = np.minimum(
        stays.charger_kw[:, None] * stays.hours.cumsum(axis=1), room_kwh[:, None]
    )
    expected_kwh = stays.presence * np.diff(drawn_kwh, prepend=0)
    np.add.at(site_kwh.transpose(0, 2, 1), (stays.scenario, stays.site), expected_kwh)
