"""Settlement rules, gate closure and the standard bid."""

from datetime import date

import numpy as np
import pytest
from pytest import approx

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.prices import MarketPrices
from feederfleet.agents.market.settings import MarketSettings
from feederfleet.agents.market.settlement import settle

DAY = np.array([25, 22, 20, 19, 21, 26, 35, 48, 52, 45, 40, 38] * 2) + np.repeat([0, 9], 12)


@pytest.mark.parametrize(
    ("settlement", "bid_kwh", "used_kwh", "cost"),
    [
        ("single-price", 100, 70, 5.00 - 2.40),
        ("single-price", 100, 120, 5.00 + 1.60),
        ("single-price", -100, -70, -5.00 + 2.40),
        ("paper", 100, 120, 5.00 + 1.60),
        ("paper", 100, 70, 5.00 + 0.90),
        ("paper", -100, -70, -5.00 + 2.40 + 0.90),
        ("paper", -100, -120, -5.00 - 1.60),
        ("paper", -100, 10, -5.00 + 8.80 + 3.00),
        ("paper", 100, -10, 5.00 - 0.80 + 3.00),
    ],
)
def test_signed_bids_settle_as_worked_out(settlement, bid_kwh, used_kwh, cost):
    clock, hour = Clock(date(2026, 1, 1), 1, 60, "UTC", 0), np.arange(72) == 3
    day_ahead = np.full(72, 50.0)
    day_ahead[19], day_ahead[30] = 100, 900  # The next day's peak must not count.
    prices = MarketPrices(clock, 1, day_ahead, np.full(72, 80.0), [])
    bill = settle(prices, hour * bid_kwh, hour * used_kwh, MarketSettings(settlement=settlement))
    assert bill.energy_cost.sum() == approx(cost)


def test_strategies_without_a_bid_pay_the_real_time_price(live):
    summary = live([(0, 18, 31, 20)], day_ahead=30, real_time=70).summary
    assert summary["energy_cost"] == approx(20 * 0.070)


def test_uncharged_energy_costs_half_the_days_highest_price(live):
    summary = live([(0, 18, 19, 21)], day_ahead=DAY).summary
    assert summary["uncharged_cost"] == approx(10 * 0.5 * DAY.max() / 1000)


@pytest.mark.parametrize(
    ("gate", "hours"),
    [
        ({"gate_closure": "10:00"}, [0, 10, 34]),
        ({"gate_timezone": "Europe/Paris"}, [0, 11, 35]),
        ({"gate_closure": 0}, [0, 0, 24]),
    ],
)
def test_bids_are_due_at_the_gate_and_prices_follow_an_hour_later(live, gate, hours):
    class Bidder:
        grid_cut = False

        def __init__(self):
            self.bids, self.known = [], []

        def bid(self, view):
            self.bids.append((view.now_h, view.bidding_for.start))
            return np.zeros(24)

        def decide(self, view):
            self.known.append(len(view.day_ahead_prices))
            return view.charger_kw

    seen = live([(0, 18, 31, 20)], Bidder(), values={"market": gate | {"foresight": "none"}})
    assert seen.strategy.bids == list(zip(hours, [0, 24, 48], strict=True))
    assert seen.strategy.known.index(48) / 4 == hours[1] + 1


def test_the_standard_bid_buys_a_habit_a_day_ahead_once_it_has_seen_it(live):
    stays = [(0, 24 * day + 18, 24 * day + 31, 20) for day in range(4)]
    run = live(stays, real_time=90, values={"days": 4, "charging.standard_bid": True})
    market = run.market_table()
    assert market.bid_kwh[:48].sum() == 0
    assert market.bid_kwh[48:].to_numpy() == approx(market.used_kwh[48:].to_numpy())
    assert run.summary["energy_cost"] == approx(40 * 0.090 + 40 * 0.030)
