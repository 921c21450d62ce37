"""What is understood of one file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from feederfleet.errors import InputError
from feederfleet.forecasting.load.cleaning import describe_faults, trusted
from feederfleet.forecasting.load.days import DAY, slots_for, step_of
from feederfleet.forecasting.load.weather import read_weather
from feederfleet.forecasting.trips.settings import TripModelSettings
from feederfleet.readers.meter_gaps import fill_meters
from feederfleet.readers.meter_map import read_meter_map
from feederfleet.readers.read import Reading, read
from feederfleet.scenarios.schema import Scenario

FileKind = Literal["trips", "load", "meters", "weather", "prices", "network"]
_KEYS = {
    "trips": "fleet.file",
    "load": "base_load.file",
    "meters": "base_load.meters",
    "weather": "base_load.weather",
    "prices": "market.file",
    "network": "grid.network",
}


@dataclass(frozen=True)
class Checked:
    """What `check` understood of a file. Printed, it gives the notes."""

    facts: dict[str, Any]
    """What `check --json` prints: the rows, range, totals, roles, units and skipped lines."""
    notes: tuple[str, ...]
    """The same in sentences, with what a run's cleaning would leave out."""
    table: Any = None
    """The tidy DataFrame. For meters it has each one's kW, with its gaps; a network has None."""

    def __str__(self) -> str:
        return "\n".join(self.notes)


def check(
    data: Any,
    kind: FileKind,
    *,
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Checked:
    """Read a file as a run would, and return what was understood as a `Checked`.

    `data` is a path, a DataFrame, a Series, or a network's name or pandapower net. `kind` is
    "trips", "load", "meters", "weather", "prices" or "network". `timezone` stands for the
    scenario's zone, and `columns` gives the header of a role, as in `{"load": "P total"}`.
    `settings` are further keys of the scenario's section for that kind, such as `date_order`.
    With `grid.network` or `meter_map` among them, meters are matched to the network's loads.
    """
    if kind not in _KEYS:
        raise InputError(f'There is no kind of file "{kind}"; use one of {", ".join(_KEYS)}.')
    scenario = scenario_for(kind, data, timezone, columns, settings or {})
    if kind == "network":
        return _checked_network(scenario)
    section, key = _KEYS[kind].split(".")
    source = getattr(scenario, section)
    reading = read(kind, getattr(source, key), source, timezone, alone=True)
    if kind == "meters":
        return _checked_meters(reading, scenario)
    cleaning = [f"In a run: {note}" for note in _cleaning_notes(kind, reading.table, scenario)]
    return Checked(reading.facts, (*reading.notes, *cleaning), reading.table)


def _checked_network(scenario: Scenario) -> Checked:
    from feederfleet.grid.flow.check import rated_flow
    from feederfleet.grid.networks.network import open_network, premises
    from feederfleet.sim.premises import led_by_unsupplied, network_caveats

    network = open_network(scenario.grid)
    facts = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in network.facts.items())
    stated = premises([network])
    figures, findings = rated_flow(network, scenario.grid)
    notes = led_by_unsupplied(
        stated, [f"The network has: {facts}.", *findings, *network_caveats(stated)]
    )
    return Checked(network.facts | stated | figures, (*notes, *network.notes))


def _checked_meters(export: Reading, scenario: Scenario) -> Checked:
    assert export.meters is not None
    given = scenario.base_load.meter_map
    if given is None and "network" not in scenario.grid.model_fields_set:
        notes = (*export.notes, *(f"In a run: {note}" for note in fill_meters(export.meters)[1]))
    else:
        from feederfleet.grid.networks.network import open_network
        from feederfleet.scenarios.meters import metered_load

        meter_map = None if given is None else read_meter_map(given, scenario.base_load.encoding)
        notes = metered_load(export, meter_map, open_network(scenario.grid)).load.notes
    return Checked(export.facts, notes, export.meters)


def _cleaning_notes(kind: FileKind, table: Any, scenario: Scenario) -> Sequence[str]:
    """What the models' cleaning would leave out of a table that was read."""
    if kind == "trips":
        from feederfleet.forecasting.trips.cleaning import clean

        try:
            return clean(table).notes
        except InputError as error:
            return error.problems
    step = step_of(table.index)
    if kind == "prices" or DAY % step:
        return []
    notes = read_weather(table, None, slots_for(step))[1]
    if kind == "load":
        faults = trusted(table, clean=scenario.base_load.clean, hindsight=True)[1]
        notes += [f"Left out of the load: {phrase}." for phrase in describe_faults(faults)]
    return notes


def scenario_for(
    kind: str,
    data: Any,
    timezone: str,
    columns: Mapping[str, str] | None,
    settings: Mapping[str, Any],
) -> Scenario:
    """A scenario that names the file, so that its settings are checked as a run's would be."""
    section = _KEYS[kind].partition(".")[0]

    def full_key(key: str) -> str:
        if "." in key and key.partition(".")[0] in Scenario.model_fields:
            return key
        in_model = kind == "trips" and key in TripModelSettings.model_fields
        # `units` sizes the LSTM, and `units.distance` tells the reader.
        in_model &= not isinstance(settings[key], Mapping)
        return f"{section}.model.{key}" if in_model else f"{section}.{key}"

    values = {full_key(key): value for key, value in settings.items()}
    values |= {f"{section}.columns.{role}": header for role, header in (columns or {}).items()}
    return Scenario.load(None, {"timezone": timezone, _KEYS[kind]: data, **values})
