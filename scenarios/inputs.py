"""From a scenario to its inputs: files read and models fitted, ready for any seed."""

from dataclasses import dataclass

import numpy as np

from feederfleet.agents.clock import Clock
from feederfleet.agents.market.prices import MarketPrices
from feederfleet.agents.strategies.choice import new_strategy
from feederfleet.agents.strategies.protocol import TRIPS, is_curtailed, needs_of
from feederfleet.agents.vehicles.chargers import LARGEST_SINGLE_PHASE_KW
from feederfleet.agents.vehicles.fleet import charger_phases
from feederfleet.agents.vehicles.stations.layout import StationInputs
from feederfleet.common.progress import Progress
from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.forecasting.load.base_load import prepare_base_load
from feederfleet.forecasting.load.period import BaseLoad
from feederfleet.forecasting.trips.cleaning import clean
from feederfleet.forecasting.trips.drivers import Drivers, prepare_drivers
from feederfleet.forecasting.trips.log import wall_hours
from feederfleet.forecasting.trips.pool import require_replayable
from feederfleet.grid.diversity import Diversity
from feederfleet.grid.flow.model import Grid, build_grid
from feederfleet.grid.metering import Metering
from feederfleet.grid.networks.homes import LOW_VOLTAGE_KV
from feederfleet.grid.networks.network import Network, open_network
from feederfleet.grid.placement import vehicles_by_bus
from feederfleet.readers.steps import on_steps, require_cover
from feederfleet.scenarios.files import Files, load_settings
from feederfleet.scenarios.forecasters import Forecasters
from feederfleet.scenarios.meters import metered_load
from feederfleet.scenarios.once import Once
from feederfleet.scenarios.prices import (
    currency_of,
    market_prices,
    no_prices,
    price_notes,
    require_battery_price,
)
from feederfleet.scenarios.scaling import diversity_in, follows_base_load, load_scale, metering_of
from feederfleet.scenarios.scenario_file import missing_files, tree
from feederfleet.scenarios.schema import Scenario
from feederfleet.scenarios.size import check_memory
from feederfleet.scenarios.stations import prepare_stations
from feederfleet.scenarios.unused import refuse_unused
from feederfleet.sim.events import event_steps


@dataclass(frozen=True)
class Inputs:
    """All that no seed changes. It can be sent to a worker that has none of the files."""

    scenario: Scenario
    clock: Clock
    grid: Grid
    base_load: BaseLoad
    follows_base_load: bool
    metering: Metering | None
    diversity: Diversity | None
    generation_pu: np.ndarray | None
    drivers: Drivers
    any_year: bool
    prices: MarketPrices
    forecasters: Forecasters
    stations: tuple[StationInputs, ...]
    currency: str | None
    synthetic: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def network(self) -> Network:
        return self.grid.network

    @property
    def vehicles(self) -> int:
        return self.scenario.fleet.count(int(self.network.homes.sum()))


class Preparer:
    """Prepares scenarios, and does only once what several of them have in common."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._once = Once()

    def prepare(
        self,
        scenario: Scenario,
        *,
        any_year: bool = False,
        priced: bool = True,
        within: Inputs | None = None,
    ) -> Inputs:
        """With `any_year`, trips come from the run's season in any year of the whole log.

        A scenario that is some of the days of one prepared here is `within` its inputs: it keeps
        their models, and reads no file.
        """
        if not within and (problems := missing_files(tree(scenario))):
            raise InputError(*problems)
        check_memory(scenario, scenario.fleet.vehicles or 0)
        forecasts_trips = TRIPS in needs(scenario)  # Refuses an unknown strategy or its solver.
        clock = _clock(scenario)
        for event in scenario.events:
            event_steps(event, clock)
        files = self.files(scenario)
        if scenario.fleet.trips == "replay" and files.trips and not any_year:
            days_h = wall_hours(list(clock.recorded_range(scenario.fleet.start)))
            require_replayable(self._once(clean, files.trips.table), *days_h)
        grid = self._grid(scenario)
        _check_buses(scenario, grid.network)
        _check_phases(scenario, grid)
        refuse_unused(scenario, grid.network, files)
        check_memory(scenario, scenario.fleet.count(int(grid.network.homes.sum())))
        stations, station_notes = prepare_stations(scenario, grid.network, clock, self._once)
        prices = market_prices(scenario.market, clock, files.prices) if priced else no_prices(clock)
        files.require_weather(scenario, clock)
        currency = currency_of(scenario.market, files.prices)
        require_battery_price(scenario.fleet, currency)
        generation_pu = _generation_pu(scenario, clock, files)
        base_load = within.base_load if within else self._base_load(scenario, clock, files)
        followed = follows_base_load(grid.network, files)
        metering = metering_of(grid.network, files)
        diversity = diversity_in(scenario, grid.network, metering)
        forecasters = Forecasters.of(scenario, clock, self._once)
        forecasts_trips &= forecasters.needs_trip_model
        drivers = (
            within.drivers if within else self._drivers(scenario, files, any_year, forecasts_trips)
        )
        made_up = {
            "trips": drivers.synthetic,
            "base load" if followed else "weather": base_load.synthetic and not files.weather,
            "visitors": any(s.arrivals_per_day and s.file is None for s in scenario.stations),
            "prices": priced and files.prices is None,
        }
        return Inputs(
            scenario,
            clock,
            grid,
            base_load,
            followed,
            metering,
            diversity,
            generation_pu,
            drivers,
            any_year,
            prices,
            forecasters,
            stations,
            currency=currency,
            synthetic=tuple(name for name, synthetic in made_up.items() if synthetic),
            notes=(
                *grid.network.notes,
                *grid.notes,
                *files.notes,
                *forecasters.notes,
                *base_load.notes,
                *([diversity.note] if diversity else []),
                *_charger_notes(scenario, grid),
                *drivers.notes,
                *station_notes,
                *price_notes(scenario.market, files.prices) * priced,
            ),
        )

    def forecasting(self, scenario: Scenario) -> Drivers:
        """The drivers with a trip model, for a run that turns out to ask for forecasts."""
        return self._drivers(scenario, self.files(scenario), any_year=False, forecasts=True)

    def files(self, scenario: Scenario) -> Files:
        return Files.of(scenario, self._once)

    def network(self, scenario: Scenario) -> Network:
        if scenario.base_load.meters is not None and (metered := self.files(scenario).metered):
            return metered.network
        return self._once(open_network, scenario.grid)

    def forget_networks(self) -> None:
        """Free what belongs to a network, and keep the files and the trip models."""
        self._once.forget(open_network, metered_load, build_grid, prepare_base_load)

    def _grid(self, scenario: Scenario) -> Grid:
        network = self.network(scenario)
        single_phase = any(charger_phases(group) == 1 for group in scenario.fleet.resolved_groups())
        low_voltage = isinstance(scenario.fleet.placement, dict) | (network.homes > 0)
        low_voltage &= network.vn_kv <= LOW_VOLTAGE_KV
        single_phase &= bool(low_voltage.any())
        return self._once(build_grid, network, scenario.grid, single_phase=single_phase)

    def _base_load(self, scenario: Scenario, clock: Clock, files: Files) -> BaseLoad:
        network = self.network(scenario)
        return self._once(
            prepare_base_load,
            files.load and files.load.table,
            files.weather and files.weather.table,
            load_settings(scenario),
            timezone=scenario.timezone,
            scale=load_scale(scenario, network, files),
            before=clock.shifted_times(scenario.base_load.start)[0],
            followed=follows_base_load(network, files),
            progress=self._progress,
        )

    def _drivers(
        self, scenario: Scenario, files: Files, any_year: bool, forecasts: bool
    ) -> Drivers:
        fleet, log = scenario.fleet, files.trips.table if files.trips else None
        first = _clock(scenario).shifted_times(fleet.start)[0]
        stamps = None if log is None else log.select_dtypes("datetimetz")
        # A run before the log begins, or in any year, has no earlier part of it to learn from.
        split = (
            stamps is not None and not stamps.empty and stamps.min().min() < first and not any_year
        )
        same_days = (fleet.start or scenario.start) == (scenario.base_load.start or scenario.start)
        return self._once(
            prepare_drivers,
            None if log is None else self._once(clean, log),
            fleet.model,
            trips=fleet.trips,
            forecast=scenario.market.trip_forecast if forecasts else None,
            departure_forecast=scenario.charging.departure_forecast if forecasts else None,
            before_h=first.tz_localize(None).timestamp() / 3600 if split else None,
            temperature=files.temperature() if same_days else None,
            progress=self._progress,
        )


def needs(scenario: Scenario) -> frozenset[str]:
    """What the strategy declares, and the forecast departures that sharing power out takes."""
    charging = scenario.charging
    strategy = new_strategy(charging, scenario.market)
    needed = needs_of(strategy)
    shares_out = is_curtailed(strategy, charging) or any(e.fleet_kw for e in scenario.events)
    shares_out |= any(station.can_fill_connection for station in scenario.stations)
    if shares_out and charging.departures == "predicted":
        needed |= {TRIPS}
    return needed - {TRIPS} if scenario.market.foresight == "perfect" else needed


def _clock(scenario: Scenario) -> Clock:
    return Clock(
        scenario.start,
        scenario.days,
        scenario.step_minutes,
        scenario.timezone,
        scenario.warm_up_days,
    )


def _check_buses(scenario: Scenario, network: Network) -> None:
    """Before any model is fitted. Stations check their own."""
    if isinstance(scenario.fleet.placement, dict):
        vehicles_by_bus(network, scenario.fleet.placement)
    for number, event in enumerate(scenario.events, 1):
        for bus in event.buses or ():
            network.bus_names.position(bus, f"events[{number}].buses")


def _check_phases(scenario: Scenario, grid: Grid) -> None:
    fleet, homes = scenario.fleet, grid.network.consumers.phase_homes
    if scenario.stations or isinstance(fleet.placement, dict) or not grid.three_phase:
        return
    if (
        homes.any()
        and not homes[:, 0].any()
        and any(g.phases == 3 for g in fleet.resolved_groups())
    ):
        raise InputError(
            "fleet.phases is 3, but every home of the network has a single phase. Remove it, or "
            "set it to 1 to keep the whole of charger_kw."
        )


def _charger_notes(scenario: Scenario, grid: Grid) -> list[str]:
    homes = int(grid.network.consumers.phase_homes[:, 1:].sum()) * grid.three_phase
    if not homes:
        return []
    note = f"A charger is on its home's own phase in {counted(homes, 'single-phase home')}."
    if any(charger_phases(group) == 3 for group in scenario.fleet.resolved_groups()):
        note += f" A three-phase one there is capped at {LARGEST_SINGLE_PHASE_KW:g} kW."
    return [note]


def _generation_pu(scenario: Scenario, clock: Clock, files: Files) -> np.ndarray | None:
    """Solar output at each step. A profile in kW or the like is taken to peak at rated power."""
    if files.solar is None:
        return None
    output, start = files.solar.table["load"], scenario.base_load.start
    require_cover(f"grid.solar.profile: {files.solar.name}", output, *clock.recorded_range(start))
    output_pu = on_steps(output, clock.shifted_times(start), clock.step) / max(output.max(), 1)
    return np.nan_to_num(output_pu).clip(0)
