"""What a scenario's base load is to its network."""

from feederfleet.errors import InputError
from feederfleet.forecasting.load.period import parts_of
from feederfleet.forecasting.load.scale import Scale
from feederfleet.grid.diversity import FEW_HOMES, Diversity, diversity_of
from feederfleet.grid.metering import Metering, bus_points, metering_at
from feederfleet.grid.networks.consumers import HOMES
from feederfleet.grid.networks.network import Network
from feederfleet.scenarios.files import Files
from feederfleet.scenarios.scenario_file import NAMED_NETWORKS
from feederfleet.scenarios.schema import Scenario


def in_parts(files: Files) -> bool:
    """Whether the load is measured bus by bus, or meter by meter."""
    return files.load is not None and bool(parts_of(files.load.table))


def follows_base_load(network: Network, files: Files) -> bool:
    return network.consumers.loads.follows(HOMES) or in_parts(files)


def metering_of(network: Network, files: Files) -> Metering | None:
    if files.metered:
        return metering_at(network.consumers, files.metered.points)
    buses = parts_of(files.load.table) if files.load else []
    return metering_at(network.consumers, bus_points(network, buses)) if buses else None


def diversity_in(
    scenario: Scenario, network: Network, metering: Metering | None
) -> Diversity | None:
    """Unless asked, a load with its own profile draws just what the model says of it."""
    wanted, consumers = scenario.base_load.diversity, network.consumers
    if wanted is False or (wanted is None and _built_in(scenario)):
        return None
    loads = metering.unmetered if metering else consumers.load_table
    diversity = diversity_of(consumers, loads if wanted else loads[loads.p_shape == HOMES])
    if wanted and diversity is None:
        raise InputError(
            "base_load.diversity would change nothing: it takes two loads without a meter, of "
            f"up to {FEW_HOMES} homes each, that follow a smooth curve. Remove it."
        )
    return diversity


def load_scale(scenario: Scenario, network: Network, files: Files) -> Scale:
    """A feeder's kW are believed on the user's own network, unless the scenario says otherwise."""
    base, rated_kw = scenario.base_load, network.consumers.rated_kw
    if files.load is None or in_parts(files) or base.peak or not rated_kw > 0:
        return Scale(rated_kw, measured=False, in_parts=in_parts(files))
    if base.scale:
        return Scale(rated_kw, base.scale == "measured")
    return Scale(rated_kw, not _built_in(scenario) and files.load.facts["unit"] is not None)


def _built_in(scenario: Scenario) -> bool:
    return isinstance(name := scenario.grid.network, str) and name in NAMED_NETWORKS
