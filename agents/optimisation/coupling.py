"""The few rows that tie stays together: the market's balance, the meters and the grid's limits.

Each reads `weights @ site energy - link - over + under = side`, in one scenario and slot. A link
is a free bid or a meter's peak, counted from the least that it can be.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from feederfleet.agents.optimisation.problem import Problem, Stays
from feederfleet.common.compiled import compiled

ROW = np.dtype(
    [(name, "i8") for name in ("scenario", "slot", "kind", "link")]  # link -1 is none
    + [(name, "f8") for name in ("link_weight", "side", "over_cost", "under_cost", "price")]
)


class Links(NamedTuple):
    cost: np.ndarray
    most: np.ndarray


class Coupling:
    """A problem's rows, for scenarios of these `chances`. Costs and prices are weighted by them."""

    def __init__(self, problem: Problem, chances: np.ndarray) -> None:
        self.problem, self.chances = problem, chances
        stays, shape = problem.stays, problem.unsteered_kwh.shape
        self.most_in_kwh, self.most_out_kwh = _reach(stays, shape)
        """(scenarios, slots, sites) with every charger at full power."""
        self._free = free = np.isnan(problem.bid_kwh)
        self._unsteered_kwh = problem.unsteered_kwh.sum(axis=2)
        # The balance is a plain price where deviations either way cost the same, or none need be.
        self._kinked = problem.extra_price > -problem.unused_price
        self._kinked &= ~free | (problem.scenarios > 1)
        likely = np.where(free, problem.day_ahead_price, problem.extra_price)
        self.likely_price = chances[:, None] * likely
        self.plain_price = self.likely_price * ~self._kinked

        self._meters = len(problem.peak_kw) if problem.peak_price else 0
        coefficients = problem.coefficients
        reach_kwh = self.most_in_kwh @ np.maximum(coefficients, 0).T
        if stays.discharge_kw.any():
            reach_kwh += self.most_out_kwh @ np.maximum(-coefficients, 0).T
        self._limits = np.flatnonzero((reach_kwh > problem.headroom_kwh).any(axis=(0, 1)))
        self._coefficients = coefficients[self._limits]
        self._headroom_kwh = problem.headroom_kwh[:, :, self._limits]
        self._rowless_headroom_kwh = np.array(self._headroom_kwh, order="C")
        self.weights = np.vstack(
            (np.ones(shape[2]), problem.metering[: self._meters], self._coefficients)
        )
        """(kinds, sites)"""

    @cached_property
    def initial(self) -> tuple[np.ndarray, Links]:
        """The rows that are there from the start, and all links. Limits join as they are neared."""
        problem, chances = self.problem, self.chances
        bidding = self._kinked & self._free
        scenario, slot = np.nonzero(np.broadcast_to(self._kinked, self.plain_price.shape))
        rows = _rows(scenario, slot, 0)
        rows["link"] = np.where(bidding, bidding.cumsum() - 1, -1)[slot]
        rows["side"] = (self._least_bid_kwh - self._unsteered_kwh)[scenario, slot]
        rows["over_cost"] = chances[scenario] * problem.extra_price[slot]
        rows["under_cost"] = chances[scenario] * problem.unused_price[slot]
        rows["price"] = self.likely_price[scenario, slot]
        most_kwh = (self._unsteered_kwh + self.most_in_kwh.sum(axis=2)).max(axis=0)
        links = Links(problem.day_ahead_price[bidding], (most_kwh - self._least_bid_kwh)[bidding])
        if not self._meters:
            return rows, links
        peaks, peak_links = self._peaks(len(links.cost))
        return np.append(rows, peaks), Links(*map(np.append, links, peak_links))

    @cached_property
    def _least_bid_kwh(self) -> np.ndarray:
        least_kwh = (self._unsteered_kwh - self.most_out_kwh.sum(axis=2)).min(axis=0)
        return np.where(self._free, least_kwh, self.problem.bid_kwh)

    def _peaks(self, first_link: int) -> tuple[np.ndarray, Links]:
        problem, slot_h = self.problem, self.problem.slot_h
        side_kwh = np.outer(slot_h, problem.peak_kw) - problem.unsteered_kwh @ problem.metering.T
        rise_kw = (self.most_in_kwh @ problem.metering.T - side_kwh) / slot_h[:, None]
        scenario, slot, meter = at = np.nonzero(rise_kw > 0)
        rows = _rows(scenario, slot, 1 + meter)
        rows["link"] = first_link + scenario * self._meters + meter
        rows["link_weight"], rows["side"] = slot_h[slot], side_kwh[at]
        # Dearer than raising the peak, so never used.
        rows["over_cost"] = 2 * self.chances[scenario] * problem.peak_price / slot_h[slot]
        cost = (self.chances * problem.peak_price).repeat(self._meters)
        return rows, Links(cost, rise_kw.max(axis=1).clip(0).ravel())

    def new_limit_rows(self, site_kwh: np.ndarray, share: float) -> np.ndarray:
        """If this energy passes a limit that has no row yet: new rows for the limits that it fills
        beyond `share`, as far as they are the fullest for some site."""
        use_kwh = site_kwh @ self._coefficients.T
        if not (use_kwh > self._rowless_headroom_kwh).any():
            return np.empty(0, ROW)
        fullest = _fullest(self._coefficients, use_kwh, self._rowless_headroom_kwh, share)
        scenario, slot, limit = at = np.nonzero(fullest)
        self._rowless_headroom_kwh[at] = np.inf
        rows = _rows(scenario, slot, 1 + self._meters + limit)
        rows["side"] = self._headroom_kwh[at]
        rows["over_cost"] = (
            self.chances[scenario] * self.problem.overload_price[self._limits[limit]]
        )
        return rows

    def site_price(self, rows: np.ndarray) -> np.ndarray:
        """(scenarios, slots, sites): what a kWh costs at the rows' prices, unweighted."""
        by_kind = np.zeros((*self.plain_price.shape, len(self.weights)))
        by_kind[rows["scenario"], rows["slot"], rows["kind"]] = rows["price"]
        by_kind[:, :, 0] += self.plain_price
        return by_kind @ self.weights / self.chances[:, None, None]

    def relaxed_cost(self, rows: np.ndarray) -> float:
        """The least cost of all but the stays, once the rows are priced and no longer binding."""
        links, linked = self.initial[1], rows[rows["link"] >= 0]
        earned = np.bincount(
            linked["link"], linked["price"] * linked["link_weight"], len(links.cost)
        )
        plain_kwh = self._unsteered_kwh - np.nan_to_num(self.problem.bid_kwh)
        least_bid = (self.problem.day_ahead_price * self._least_bid_kwh) @ (
            self._kinked & self._free
        )
        return float(
            (self.plain_price * plain_kwh).sum()
            + least_bid
            + np.minimum(links.cost - earned, 0) @ links.most
            - rows["price"] @ rows["side"]
        )

    def best_bid_kwh(self, site_kwh: np.ndarray) -> np.ndarray:
        """The newsvendor's quantile of the scenarios' use, or their mean if it makes no odds."""
        problem, fleet_kwh = self.problem, self.fleet_kwh(site_kwh)
        bid_kwh = np.where(self._free, fleet_kwh.mean(axis=0), problem.bid_kwh)
        if (slots := np.flatnonzero(self._kinked & self._free)).size:
            level = (problem.extra_price - problem.day_ahead_price)[slots]
            level /= (problem.extra_price + problem.unused_price)[slots]
            order = fleet_kwh[:, slots].argsort(axis=0)
            rank = (self.chances[order].cumsum(axis=0)[:-1] < level).sum(axis=0)
            bid_kwh[slots] = fleet_kwh[order[rank, np.arange(len(slots))], slots]
        return bid_kwh

    def fleet_kwh(self, site_kwh: np.ndarray) -> np.ndarray:
        return site_kwh.sum(axis=2) + self._unsteered_kwh

    def cost(self, site_kwh: np.ndarray, bid_kwh: np.ndarray) -> np.ndarray:
        """(scenarios,): the market's bill, overloads and the peak charge, unweighted."""
        problem, off_kwh = self.problem, self.fleet_kwh(site_kwh) - bid_kwh
        cost = np.maximum(off_kwh * problem.extra_price, -off_kwh * problem.unused_price).sum(
            axis=1
        )
        cost += (problem.day_ahead_price * bid_kwh) @ self._free
        overload_kwh = np.maximum(site_kwh @ self._coefficients.T - self._headroom_kwh, 0)
        cost += overload_kwh.sum(axis=1) @ problem.overload_price[self._limits]
        if self._meters:
            metered_kwh = (site_kwh + problem.unsteered_kwh) @ problem.metering.T
            peak_kw = (metered_kwh / problem.slot_h[:, None]).max(axis=1)
            cost += problem.peak_price * np.maximum(peak_kw - problem.peak_kw, 0).sum(axis=1)
        return cost


def _rows(scenario: np.ndarray, slot: np.ndarray, kind: np.ndarray | int) -> np.ndarray:
    rows = np.zeros(len(slot), ROW)
    rows["scenario"], rows["slot"], rows["kind"] = scenario, slot, kind
    rows["link"], rows["link_weight"] = -1, 1
    return rows


@compiled
def _reach(stays: Stays, shape: tuple[int, int, int]) -> tuple[np.ndarray, np.ndarray]:
    most_in_kwh, most_out_kwh = np.zeros(shape), np.zeros(shape)
    for j in range(len(stays.site)):
        for t in range(shape[1]):
            hours = stays.hours[j, t] * stays.presence[j, t]
            most_in_kwh[stays.scenario[j], t, stays.site[j]] += hours * stays.charger_kw[j]
            most_out_kwh[stays.scenario[j], t, stays.site[j]] += hours * stays.discharge_kw[j]
    return most_in_kwh, most_out_kwh


@compiled
def _fullest(
    coefficients: np.ndarray, use: np.ndarray, headroom: np.ndarray, share: float
) -> np.ndarray:
    chosen = np.zeros(use.shape, np.bool_)
    sites = coefficients.shape[1]
    score, worst = np.zeros(sites), np.zeros(sites, np.int64)
    for scenario in range(use.shape[0]):
        for slot in range(use.shape[1]):
            for limit in range(use.shape[2]):
                used, room = use[scenario, slot, limit], share * headroom[scenario, slot, limit]
                if used > room:
                    largest = 0.0
                    for site in range(sites):
                        largest = max(largest, abs(coefficients[limit, site]))
                    for site in range(sites):
                        excess = (1 - room / used) * abs(coefficients[limit, site]) / largest
                        if excess > score[site]:
                            score[site], worst[site] = excess, limit
            for site in range(sites):
                if score[site] > 0:
                    chosen[scenario, slot, worst[site]], score[site] = True, 0.0
    return chosen
