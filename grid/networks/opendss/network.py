"""An OpenDSS model made ready for simulation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.grid.networks.consumers import CONNECTIONS
from feederfleet.grid.networks.layout import Layout
from feederfleet.grid.networks.network import MOST_BUSES, Network
from feederfleet.grid.networks.opendss import engine, vocabulary
from feederfleet.grid.networks.opendss.circuit import Circuit, Element, read_circuit
from feederfleet.grid.networks.opendss.connections import Connections
from feederfleet.grid.networks.opendss.controls import Control, read_controls
from feederfleet.grid.networks.opendss.engine import SOLVE, Command, each
from feederfleet.grid.networks.opendss.loads import gather, read_devices
from feederfleet.grid.networks.opendss.script import Script, as_text
from feederfleet.grid.networks.opendss.topology import Tree, branch_tables, layout_of, walk
from feederfleet.grid.settings import GridSettings
from feederfleet.grid.wording import listed

REPLAY_FILE = "network.dss"
DEFAULT_RATING_A = 400.0
UNRATED_A = 99_999_000.0
# Without load a bus is this far from its base only if that is wrong: 120 V on 240 / √3 is 0.87.
DOUBTFUL_PU, WRONG_PU = 0.12, 0.25


@dataclass(frozen=True)
class OpenDssNetwork(Network):
    """Buses, lines and transformers are numbered from 0, in OpenDSS's own order."""

    referee = "OpenDSS"

    script: Script
    settings: GridSettings
    unloaded: tuple[Command, ...]  # after the script: no load, and controls that don't act
    circuit: Circuit
    elements: list[Element]  # of the branches
    connections: Connections
    controls: list[Control]
    sources_pu: list[float]
    tree: Tree

    @cached_property
    def layout(self) -> Layout:
        labels = dict(zip((e.label for e in self.elements), self.branch_labels, strict=True))
        unrated = {self.branch_labels[at] for at in np.flatnonzero(~self.rated)}
        return layout_of(self.circuit, self.script, self.tree, labels, unrated)

    @property
    def source_pu(self) -> list[float]:
        return self.sources_pu

    @cached_property
    def line_ratings_a(self) -> np.ndarray:
        ratings_a = np.array([line.rating_a[0] for line in self.elements[: len(self.lines)]])
        return np.where(ratings_a > 0, ratings_a, UNRATED_A)

    @cached_property
    def branch_ends(self) -> np.ndarray:
        position = np.full(len(self.circuit.bus_names) + 1, -1)
        position[self.buses] = np.arange(len(self.buses))
        ends = [self.circuit.buses_of(element)[:2] for element in self.elements]
        return position[np.array(ends, np.int64).reshape(-1, 2)]

    @cached_property
    def rated(self) -> np.ndarray:
        return np.array([element.rating_a[0] > 0 for element in self.elements], bool)

    @cached_property
    def limit_percent(self) -> np.ndarray:
        return np.full(len(self.elements), 100.0)

    @cached_property
    def rating_per_nameplate(self) -> np.ndarray:
        transformers = self.elements[len(self.lines) :][: len(self.transformers)]
        return np.array([transformer.nameplate for transformer in transformers])

    @property
    def passive_and_radial(self) -> bool:
        return self.tree.radial and not self.controls

    def unquoted_bus(self, text: str) -> str:
        """Many models name their buses by numbers, and none shows its indices."""
        return text

    def load_command(self, connection: int, suffix: str = "", model: str = "model=1") -> Command:
        """A load of no power yet, named as "12_ab", that keeps to its model at any voltage."""
        kind, position = divmod(connection, len(self.buses))
        circuit, nodes = self.circuit, self.connections.nodes[connection]
        bus = ".".join(
            [circuit.bus_names[self.buses[position]], *map(str, circuit.node_number[nodes])]
        )
        return Command(
            f'New Load.{self.buses[position]}_{CONNECTIONS[kind]}{suffix} bus1="{bus}" phases=1 '
            f"kV={circuit.base_v[nodes[0]] / 1000:.12g} kW=0 kvar=0 status=fixed {model} "
            "vlowpu=0.001 vminpu=0.002 vmaxpu=100"
        )

    def save(self, folder: Path) -> None:
        loads = map(self.load_command, self.connections.offered.tolist())
        places, known = self.script.places, set(self.circuit.bus_names)
        commands = [*self.script.commands, *self.unloaded, *loads]
        text = as_text(commands, {bus: places[bus] for bus in places if bus in known})
        (folder / REPLAY_FILE).write_text(text, "utf-8")
        self.layout.save(folder)

    def edited(self, commands: Iterable[str]) -> "OpenDssNetwork":
        """The model with these commands after its own. They are run as they are."""
        added = [*self.script.commands, *map(Command, commands)]
        return open_opendss(replace(self.script, commands=added), self.settings)

    def enlarged(self, table: str, indices: list[int], factor: float) -> "OpenDssNetwork":
        commands = []
        with engine.circuit(tuple(self.script.commands)) as dss:
            for index in indices:
                label = self.elements[self.branches.index((table, index))].label
                dss.Circuit.SetActiveElement(label)
                value = dss.Properties.Value
                if table == "line":
                    length = float(value("length")) / factor
                    amps = float(value("normamps")) * factor
                    commands.append(f'Edit "{label}" length={length} normamps={amps}')
                else:
                    kvas = [factor * float(kva) for kva in value("kvas")[1:].split(",")[:-1]]
                    normal = factor * float(value("normhkva"))
                    commands.append(f'Edit "{label}" kvas={kvas} normhkva={normal}')
        return self.edited(commands)

    def lines_to_source(self, bus: int) -> list[int]:
        path = (self.circuit.elements[at] for at in self.tree.path(bus))
        return [element.number for element in path if element.kind == "line"]


def open_opendss(script: Script, settings: GridSettings) -> OpenDssNetwork:
    with engine.circuit(tuple(script.commands)) as dss:
        try:
            devices, shapes = read_devices(dss, script, settings.own_profiles)
            controls = read_controls(dss)
            unloaded = _unload(dss, controls, settings)
            sources_pu = [float(dss.Properties.Value("pu")) for _ in each(dss, "vsource")]
            circuit = read_circuit(dss)
        except dss.DSSException as error:
            said = engine.message_of(error)
            raise InputError(f"grid.network: OpenDSS can't solve it unloaded: {said}") from None
    buses = np.flatnonzero(circuit.phase_nodes.any(axis=0))
    notes = _check_bases(circuit, script)
    tree = walk(circuit)
    tables = branch_tables(circuit)
    consumers, connections = gather(devices, shapes, circuit, buses, script, settings)
    base_kv = circuit.base_v[circuit.phase_nodes.max(axis=0)[buses]] / 1000
    lines, transformers, transformers3w = (
        np.array([element.number for element in table], np.int64) for table in tables
    )
    network = OpenDssNetwork(
        buses=buses,
        lines=lines,
        transformers=transformers,
        transformers3w=transformers3w,
        vn_kv=np.round(np.sqrt(3) * base_kv, 6),
        distance_ohm=np.nan_to_num(tree.distance_ohm[buses], posinf=0),
        consumers=consumers,
        notes=(),
        script=script,
        settings=settings,
        unloaded=unloaded,
        circuit=circuit,
        elements=[element for table in tables for element in table],
        connections=connections,
        controls=controls,
        sources_pu=sources_pu,
        tree=tree,
    )
    return replace(network, notes=(*notes, *_notes(network), *consumers.notes))


def _unload(dss: Any, controls: list[Control], settings: GridSettings) -> tuple[Command, ...]:
    """Solve without load, with controlled capacitors all on. Returns the commands that did it."""
    idle = (*vocabulary.CONSUMERS, *vocabulary.PROTECTION, "regcontrol", "capcontrol")
    commands = [Command(f"Disable {kind}.*") for kind in idle if next(each(dss, kind), None)]
    if settings.source_pu is not None:
        commands.append(Command(f"BatchEdit Vsource..* pu={settings.source_pu}"))
    for control in controls:
        if control.device.startswith("capacitor."):
            commands += control.commands(float(control.record["highest"]))
    commands += [Command("Set tolerance=1e-10 maxiterations=300 algorithm=normal"), Command(SOLVE)]
    engine.run(dss, *commands[:-1])
    dss.Solution.Solve()
    if dss.Circuit.NumBuses() > MOST_BUSES:
        raise InputError(
            f"grid.network has more than the {MOST_BUSES:,} buses that can be simulated."
        )
    if not np.isfinite(dss.Circuit.YNodeVArray()).all():
        raise InputError(
            "grid.network: OpenDSS finds no voltages even without load. Look for a line or "
            "transformer without impedance, or a kV of 0."
        )
    if max(dss.Circuit.AllBusMagPu()) > 10:  # volts: some bus has no base
        engine.run(dss, *(more := [Command("CalcVoltageBases"), Command(SOLVE)]))
        commands += more
    return tuple(commands)


def _check_bases(circuit: Circuit, script: Script) -> list[str]:
    nodes = circuit.phase_nodes
    if not nodes.any(axis=0).sum() > 1:
        raise InputError("grid.network has no bus apart from its source. Connect one by a line.")
    no_load_pu = np.abs(circuit.no_load_v / circuit.base_v)[nodes].max(axis=0)
    off_pu = np.abs(no_load_pu - 1) * nodes.any(axis=0)
    if (worst := off_pu.max()) < DOUBTFUL_PU:
        return []
    bus = int(off_pu.argmax())
    volts = np.abs(circuit.no_load_v[nodes[:, bus]]).max()
    text = (
        f'without load, bus "{script.name("bus", circuit.bus_names[bus])}" is at '
        f"{no_load_pu[bus]:.2f} pu of its base voltage. If {volts:,.0f} V to neutral is right, add "
        f"{np.sqrt(3) * volts / 1000:.3g} to `Set VoltageBases`, before `CalcVoltageBases`."
    )
    if worst > WRONG_PU:
        raise InputError(f"grid.network: {text}")
    return [f"Even {text}"]


def _notes(network: OpenDssNetwork) -> Iterator[str]:
    script, circuit = network.script, network.circuit
    if script.left_out:
        yield f"The script only defines the circuit. Left out: {', '.join(script.left_out)}."
    if len(dead := np.flatnonzero(~circuit.phase_nodes.any(axis=0))):
        names = (f'"{script.name("bus", circuit.bus_names[bus])}"' for bus in dead)
        yield f"No path leads from a source to {listed('bus', names)}: no load or vehicle is there."
    if usual := int((network.line_ratings_a == DEFAULT_RATING_A).sum()):
        yield (
            f"The rating of {counted(usual, 'line')} is {DEFAULT_RATING_A:g} A, which OpenDSS "
            "assumes where a model gives none. Set NormAmps to have the real one checked."
        )
    if (network.rating_per_nameplate != 1).any():
        yield "Transformers are rated at their NormHkVA, by default 110% of their kVA."
    for kind, noun in (("regcontrol.", "regulator"), ("capcontrol.", "capacitor control")):
        if count := sum(control.label.startswith(kind) for control in network.controls):
            yield f"{counted(count, noun)} act{'s' * (count == 1)} at each step, starting as saved."
    if network.consumers.voltage_dependence is not None:
        yield "Loads follow voltage by their own models, also outside Vminpu to Vmaxpu."
