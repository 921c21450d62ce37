"""The read-only view of a run that every strategy gets."""

import copy
from typing import NamedTuple, Protocol

import numpy as np

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.price_forecasts import PriceForecasts
from feederfleet.agents.market.settings import MarketSettings
from feederfleet.agents.market.settlement import Account
from feederfleet.agents.market.tariff import Tariff
from feederfleet.agents.strategies.departures import Departures
from feederfleet.agents.strategies.market_view import MarketView, read_only
from feederfleet.agents.strategies.trip_forecasts import Futures, TripForecasts
from feederfleet.agents.vehicles.fleet import MANAGED, Fleet
from feederfleet.agents.vehicles.sessions import Sessions


class GridView(Protocol):
    """The grid as strategies see it: `coefficients @ power by site <= headroom`."""

    @property
    def coefficients(self) -> np.ndarray: ...

    @property
    def limit_names(self) -> tuple[str, ...]: ...

    def site_vm_pu(self, step: int) -> np.ndarray: ...

    def headroom_kw(self, step: int) -> np.ndarray: ...

    def forecast_headroom_kw(self, steps: slice) -> np.ndarray: ...

    def forecast_base_kw(self, steps: slice) -> np.ndarray: ...


class View(MarketView):
    """What is known at one step. Nothing here lets a strategy change the run or see its future.

    Arrays about vehicles have an entry for each one that is plugged in, in the order in which
    `decide` returns powers. Energies are from the grid, prices are per MWh, and times that end in
    `_h` are hours since the warm-up began.
    """

    def __init__(
        self,
        fleet: Fleet,
        sessions: Sessions,
        account: Account,
        market: MarketSettings,
        trips: TripForecasts,
        prices: PriceForecasts,
        tariff: Tariff,
        grid: GridView,
    ) -> None:
        super().__init__(account, market, prices, tariff)
        self._fleet, self._sessions, self._trips, self._grid = fleet, sessions, trips, grid

    # Vehicles

    @property
    def fleet(self) -> np.ndarray:
        """A record for every vehicle, plugged in or not, with `battery_kwh`, `bus` and `group`.
        After them come the bays of swap stations."""
        return read_only(self._fleet.vehicles)

    @property
    def fleet_stored_kwh(self) -> np.ndarray:
        """Energy in every battery; for a vehicle that is away, as it left."""
        return read_only(self._sessions.batteries["stored_kwh"])

    @property
    def driven_kwh(self) -> float:
        """What the trips that ended before this step have taken from all the batteries."""
        total_kwh = float(self._sessions.ledger["driven_kwh"][: self._step].sum())
        # To the Wh, so that the order in which sessions were booked makes no difference.
        return round(total_kwh + self._trips.stations.swapped_kwh(self.now_h), 3)

    @property
    def stay(self) -> np.ndarray:
        """A number that a vehicle keeps from plugging in until it leaves."""
        return self._of_session("visit").astype(np.int64)

    @property
    def vehicle(self) -> np.ndarray:
        """Number of each vehicle, and its row in `fleet`."""
        return self._sessions.present_vehicle.copy()

    @property
    def charger_kw(self) -> np.ndarray:
        """The highest power that may be asked."""
        return self._sessions.present_charger_kw.copy()

    @property
    def discharge_kw(self) -> np.ndarray:
        """The most that each may export; ask for it with a minus sign."""
        return self._of_session("discharge_kw")

    @property
    def minimum_kw(self) -> np.ndarray:
        """Asked for less than this, either way, the charger is off."""
        return self._of_session("minimum_kw")

    @property
    def wear_price(self) -> np.ndarray:
        """The wear of exporting a MWh and charging it again."""
        return self._fleet.vehicles["wear_price"][self._sessions.present_vehicle]

    @property
    def meter(self) -> np.ndarray:
        """The position of each charger's meter in `peak_kw`."""
        return self._of_session("meter")

    @property
    def site(self) -> np.ndarray:
        """The bus and phase of each charger, as its column in `coefficients`."""
        return self._of_session("site")

    @property
    def steered(self) -> np.ndarray:
        """False for priority and opted-out drivers, who charge at full power whatever is asked."""
        return self._of_session("product") == MANAGED

    @property
    def soc(self) -> np.ndarray:
        """State of charge, from 0 to 1."""
        return self._of_session("stored_kwh") / self._of_battery("capacity_kwh")

    @property
    def required_kwh(self) -> np.ndarray:
        """The charge to leave with, in the battery: `min_soc`, or the predicted trip's need."""
        return self._trips.required_kwh(self._sessions.present)

    @property
    def needed_kwh(self) -> np.ndarray:
        """Energy missing to `min_soc`, or to the predicted trip's need if that is more."""
        return self._missing_kwh(self.required_kwh)

    @property
    def room_kwh(self) -> np.ndarray:
        """Energy missing to a full battery."""
        return self._missing_kwh(self._of_battery("capacity_kwh"))

    @property
    def spare_kwh(self) -> np.ndarray:
        """Energy that could be exported before the floor of charge is reached."""
        above_kwh = np.maximum(self._of_session("stored_kwh") - self._of_battery("floor_kwh"), 0)
        return above_kwh * self._of_battery("efficiency") * (self.discharge_kw > 0)

    @property
    def ready_h(self) -> np.ndarray:
        """When each could start charging, which may be within this step."""
        return self._of_session("ready_h")

    @property
    def deadline_h(self) -> np.ndarray:
        """When `needed_kwh` should be aboard to meet the service level."""
        return self._trips.deadline_h(self._sessions.present)

    @property
    def plug_needed(self) -> np.ndarray:
        """True at a workplace or depot where putting charging off could leave a driver who waits
        for a plug without one in time."""
        return self._trips.plug_needed(self._step)

    @property
    def risk(self) -> float:
        """The chance of an earlier departure that deadlines now accept."""
        return self._trips.risk.at(self._step)

    @property
    def departures(self) -> Departures:
        """When each stay began, and the quantiles of its length as they were predicted then."""
        return self._trips.departures(self._sessions.present)

    def departure_h(self, probability: float = 0.5) -> np.ndarray:
        """The time by which each vehicle will have left with this probability."""
        after_h = np.maximum(self.ready_h, self.now_h)
        return self._trips.departure_h(self._sessions.present, probability, after_h)

    def forecast_stays(self, hours: float, count: int) -> Futures:
        """`count` draws of the stays that begin in the next `hours`."""
        return self._trips.futures(self._step, hours, count)

    # Grid

    @property
    def vm_pu(self) -> np.ndarray:
        """The last step's voltage at each charger: its lowest phase, or 0 with no solution."""
        return self._grid.site_vm_pu(self._step)[self.site]

    @property
    def limit_names(self) -> tuple[str, ...]:
        """What each row of `coefficients` limits, such as "line 0" or "bus 18"."""
        return self._grid.limit_names

    @property
    def coefficients(self) -> np.ndarray:
        """(limits, sites): the grid holds while `coefficients @ power by site <= headroom_kw`."""
        return read_only(self._grid.coefficients)

    @property
    def headroom_kw(self) -> np.ndarray:
        """What the measured base load leaves of each limit."""
        return read_only(self._grid.headroom_kw(self._step))

    def forecast_headroom_kw(self, hours: float) -> np.ndarray:
        """(steps, limits) from this step on, under the base-load forecast."""
        return self._grid.forecast_headroom_kw(self._ahead(hours))

    def forecast_hub_kw(self, hours: float) -> np.ndarray:
        """(steps, sites) from this step on: what hubs are expected to draw. It is on the fleet's
        bill, can't be steered, and is not yet taken from the headroom."""
        return self._trips.stations.hub_kw(self._ahead(hours))

    def forecast_base_kw(self, hours: float) -> np.ndarray:
        """The feeder's forecast base load for each step from this one on."""
        return self._grid.forecast_base_kw(self._ahead(hours))

    def _of_session(self, field: str) -> np.ndarray:
        return self._sessions.records[field][self._sessions.present]

    def _of_battery(self, field: str) -> np.ndarray:
        return self._sessions.batteries[field][self._of_session("battery")]

    def _missing_kwh(self, level_kwh: np.ndarray) -> np.ndarray:
        missing_kwh = np.maximum(level_kwh - self._of_session("stored_kwh"), 0)
        return missing_kwh / self._of_battery("efficiency")


class Sources(NamedTuple):
    """What a view reads. Strategies don't get these, since they hold the future too."""

    clock: Clock
    sessions: Sessions
    trips: TripForecasts
    prices: PriceForecasts
    grid: GridView


def sources_of(view: View) -> Sources:
    return Sources(view._clock, view._sessions, view._trips, view._prices, view._grid)


def at_step(view: View, step: int) -> View:
    """A view of the time and the prices as they are known at another step."""
    moved = copy.copy(view)
    moved._step = step
    return moved
