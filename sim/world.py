"""Everything that one run is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.prices import MarketPrices
from feederfleet.agents.market.settings import MarketSettings, TariffSettings
from feederfleet.agents.strategies.settings import ChargingSettings
from feederfleet.agents.strategies.trip_forecasts import Outlook
from feederfleet.agents.vehicles.fleet import Fleet
from feederfleet.agents.vehicles.itineraries import Driving
from feederfleet.agents.vehicles.stations.layout import Layout
from feederfleet.forecasting.prices import UsualPrices
from feederfleet.forecasting.protocols import PriceForecaster
from feederfleet.forecasting.trips.stays import Stays
from feederfleet.grid.demand import Demand, base_demand
from feederfleet.grid.diversity import Diversity
from feederfleet.grid.flow.model import Grid
from feederfleet.grid.metering import Metering
from feederfleet.grid.networks.network import Network
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.single_loads import Placed
from feederfleet.sim.settings import EventSettings


@dataclass(frozen=True)
class Load:
    total_pu: np.ndarray
    """Per unit of the network's rated load."""
    metered_kw: np.ndarray | None = None
    """(steps, series), for the profile's `metering`."""


@dataclass(frozen=True)
class BaseProfile:
    """The feeder without vehicles, at each step of the clock."""

    actual: Load
    forecast: Load
    """As forecast at noon on the day before."""
    node_variation: float | None = 0
    growth: float = 0
    """For the loads that don't follow `actual`, which holds it already."""
    measured: bool = False
    """Whether the load is that of the whole feeder, and not the homes' alone."""
    temperature_c: np.ndarray | None = None
    irradiance: np.ndarray | None = None
    generation_pu: np.ndarray | None = None
    metering: Metering | None = None
    diversity: Diversity | None = None
    heat_pumps: Placed | None = None


@dataclass(frozen=True)
class World:
    seed: int
    network: Network
    grid: Grid
    grid_settings: GridSettings
    base: BaseProfile
    driving: Driving
    stays: Stays
    outlook: Callable[[], Outlook]
    """Called when trips are first forecast."""
    prices: MarketPrices
    market: MarketSettings
    charging: ChargingSettings
    events: tuple[EventSettings, ...] = ()
    price_forecaster: PriceForecaster = field(default_factory=UsualPrices)
    tariff: TariffSettings = field(default_factory=TariffSettings)
    layout: Layout = field(default_factory=Layout)

    @property
    def clock(self) -> Clock:
        return self.driving.clock

    @property
    def fleet(self) -> Fleet:
        return self.driving.fleet

    def demand(self, steps: slice, *, forecast: bool = False) -> Demand:
        """Without vehicles: what happens in these steps, or what was forecast for them."""
        base = self.base
        load = base.forecast if forecast else base.actual
        added = [base.heat_pumps] if base.heat_pumps else []
        if base.metering and load.metered_kw is not None:
            added.append(Placed(base.metering.per_kw, load.metered_kw))
        return base_demand(
            self.network,
            self.grid_settings,
            self.clock.times[steps],
            load.total_pu[steps],
            measured=base.measured,
            growth=base.growth,
            node_variation=base.node_variation,
            seed=None if forecast else self.seed,
            diversity=base.diversity,
            metering=base.metering,
            added=[placed.over(steps) for placed in added],
            irradiance=None if base.irradiance is None else base.irradiance[steps],
            generation_pu=None if base.generation_pu is None else base.generation_pu[steps],
            step_minutes=self.clock.step_minutes,
        )

    def sites_at(self, buses: Iterable[int | str] | None) -> np.ndarray:
        """Which of the fleet's sites are at these buses; all for None."""
        at = self.fleet.sites.bus
        if buses is None:
            return np.ones(len(at), bool)
        chosen = [buses] if isinstance(buses, str) else buses
        return np.isin(at, [self.network.bus_names.position(bus, "cap") for bus in chosen])
