"""What a finished run amounts to: its figures and its small tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.agents.market.costs import Costing
from feederfleet.agents.market.prices import KWH_PER_MWH
from feederfleet.agents.market.settlement import Account, Bill, settle
from feederfleet.agents.strategies.protocol import Strategy, strategy_name
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.sim.figures import Costs, Drivers, Energy, as_json
from feederfleet.sim.monitor import Monitor
from feederfleet.sim.session_table import Opening, SessionTable
from feederfleet.sim.station_tables import StationResults
from feederfleet.sim.world import World


@dataclass(frozen=True)
class Outcome:
    world: World
    strategy: Strategy
    charging: Sessions
    opening: Opening
    account: Account
    costing: Costing
    monitor: Monitor
    stations: StationResults

    @property
    def failed(self) -> bool:
        """The one verdict: vehicles broke a limit, or too many drivers left short."""
        return self.grid_failed or self.drivers.service_failed

    @property
    def grid_failed(self) -> bool:
        return self.monitor.tracker.first_failure() is not None

    @cached_property
    def energy(self) -> Energy:
        ledger, by_group = self.charging.ledger[self.world.clock.recorded], self._by_group
        batteries = self.charging.batteries
        soc = (batteries["stored_kwh"] / batteries["capacity_kwh"])[: len(self.world.fleet)]
        prices, capacity_kwh = self.world.prices, batteries["capacity_kwh"].sum()
        lost_kwh = self.costing.wear.lost_kwh(self.world.clock.recorded).sum()
        used_kwh = self.account.used_kwh[prices.recorded]
        carbon_kg = (
            None if prices.carbon is None else used_kwh @ prices.carbon[prices.recorded] / 1000
        )
        return Energy(
            ev_energy_kwh=ledger["charged_kwh"].sum(),
            exported_kwh=ledger["exported_kwh"].sum(),
            ev_peak_kw=self.ev_kw.max(),
            driven_kwh=self.session_table.totals.by_group_kwh["driven_kwh"].sum(),
            charged_elsewhere_kwh=by_group["charged_elsewhere_kwh"].sum(),
            fuelled_kwh=by_group["fuelled_kwh"].sum(),
            fuel_l=by_group["fuel_l"].sum(),
            stored_change_kwh=(
                batteries["stored_kwh"] - self.opening.batteries["stored_kwh"]
            ).sum(),
            mean_soc=soc.mean() if len(soc) else None,
            capacity_lost_percent=100 * lost_kwh / capacity_kwh if capacity_kwh else None,
            carbon_kg=carbon_kg,
        )

    @cached_property
    def drivers(self) -> Drivers:
        totals, required = self.session_table.totals, self.world.charging.service_level
        kwh = {name: each.sum() for name, each in totals.by_group_kwh.items()}
        # Each station is judged alone, or many departures from homes would hide its queue.
        service = min(
            [totals.service, *self.stations.services],
            key=lambda each: (not each.fails(required), not each.servable, each.level),
        )
        return Drivers(
            departures=totals.departures,
            short_departures=totals.short_departures,
            service_level=service.level,
            required_service_level=required,
            service_failed=service.fails(required),
            uncharged_kwh=kwh["uncharged_kwh"],
            **{name: kwh[name] for name in kwh if name.startswith("shortfall")},
        )

    @cached_property
    def costs(self) -> Costs:
        bill, energy_kwh = self._bill, self.energy.ev_energy_kwh
        steps = self.costing.of(self.charging.ledger, self.world.clock.recorded)
        energy_cost, schedule_cost = bill.energy_cost.sum(), steps.schedule.sum()
        imbalance_cost = energy_cost - steps.spot.sum()
        return Costs(
            bid_kwh=np.nansum(self.account.bid_kwh[self.world.prices.recorded]),
            extra_kwh=bill.extra_kwh.sum(),
            unused_kwh=bill.unused_kwh.sum(),
            day_ahead_cost=bill.day_ahead_cost.sum(),
            real_time_cost=bill.real_time_cost.sum(),
            unused_cost=bill.unused_cost.sum(),
            energy_cost=energy_cost,
            cost_per_kwh=energy_cost / energy_kwh if energy_kwh > 0 else None,
            uncharged_cost=steps.uncharged.sum(),
            spot_cost=steps.spot.sum(),
            tariff_cost=steps.tariff.sum(),
            wear_cost=steps.wear.sum(),
            imbalance_cost=imbalance_cost,
            schedule_cost=schedule_cost,
            total_cost=schedule_cost + imbalance_cost,
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures that the run itself decides, as summary.json holds them."""
        world, recorded = self.world, self.world.clock.recorded
        fallback = np.unique(getattr(self.strategy, "fallback_steps", ()))
        return {
            "strategy": strategy_name(world.charging.strategy),
            "seed": world.seed,
            "vehicles": len(world.fleet),
            "steps": recorded.stop - recorded.start,
            **self.monitor.figures().as_json(),
            "failed": self.failed,
            "grid_failed": self.grid_failed,
            **as_json(self.energy, self.drivers, self.stations.queues, self.costs),
            "stations": {row["station"]: row for row in self.stations.rows},
            "fallback_steps": int((fallback >= recorded.start).sum()),
        }

    @cached_property
    def ev_kw(self) -> np.ndarray:
        """The fleet's net power at each recorded step."""
        return self.charging.group_kw[self.world.clock.recorded].sum(axis=1)

    def sessions(self) -> pd.DataFrame:
        return pd.concat(self.session_table.pieces(), ignore_index=True)

    def groups(self) -> pd.DataFrame:
        groups = self.world.fleet.groups
        labels = {"group": [g.name for g in groups], "product": [g.product for g in groups]}
        return pd.DataFrame(labels | self._by_group)

    def market_table(self) -> pd.DataFrame:
        prices, recorded = self.world.prices, self.world.prices.recorded
        return pd.DataFrame(
            {
                "time": self.world.clock.times[:: prices.steps_per_interval][recorded],
                "day_ahead_price": prices.day_ahead[recorded],
                "real_time_price": prices.real_time[recorded],
                "bid_kwh": np.nan_to_num(self.account.bid_kwh[recorded]),
                "used_kwh": self.account.used_kwh[recorded],
                "energy_cost": self._bill.energy_cost,
            }
        )

    @cached_property
    def session_table(self) -> SessionTable:
        return SessionTable(self.world, self.charging, self.opening, self.stations)

    @cached_property
    def _bill(self) -> Bill:
        account = self.account
        return settle(account.prices, account.bid_kwh, account.used_kwh, self.world.market)

    @cached_property
    def _by_group(self) -> dict[str, np.ndarray]:
        world, groups = self.world, self.world.fleet.groups
        kwh = self.session_table.totals.by_group_kwh
        # A group pays for its net energy at the day-ahead price. It shares the rest of each
        # interval's bill by the energy that it moved then, or in the run if nobody moved any.
        prices, group_kw = world.prices, self.charging.group_kw[world.clock.recorded]
        intervals = np.arange(0, len(group_kw), prices.steps_per_interval)
        used_kwh = np.add.reduceat(group_kw, intervals) * world.clock.step_h
        spot = used_kwh * prices.day_ahead[prices.recorded, None] / KWH_PER_MWH
        moved = np.abs(used_kwh)
        moved = np.where(moved.any(axis=1, keepdims=True), moved, moved.sum(axis=0) + 1e-12)
        rest = self._bill.energy_cost - spot.sum(axis=1)
        cost = spot.sum(axis=0) + rest @ (moved / moved.sum(axis=1)[:, None])
        premium = np.array([g.priority_premium * (g.product == "priority") for g in groups])
        litres_per_kwh = np.array([(g.fuel_l_per_100km or 0) / 100 / g.kwh_per_km for g in groups])
        beyond_kwh = kwh["elsewhere_kwh"]
        return {
            "vehicles": np.bincount(
                world.fleet.vehicles["group"][: len(world.fleet)], minlength=len(groups)
            ),
            "ev_energy_kwh": kwh["charged_kwh"],
            "exported_kwh": kwh["exported_kwh"],
            "peak_kw": group_kw.max(axis=0),
            "shortfall_kwh": kwh["shortfall_kwh"],
            "uncharged_kwh": kwh["uncharged_kwh"],
            "charged_elsewhere_kwh": beyond_kwh * (litres_per_kwh == 0),
            "fuelled_kwh": beyond_kwh * (litres_per_kwh > 0),
            "fuel_l": beyond_kwh * litres_per_kwh,
            "energy_cost": cost,
            "wear_cost": self.costing.wear.cost(world.clock.recorded).sum(axis=0),
            "premium_cost": np.maximum(cost, 0) * premium,
        }
