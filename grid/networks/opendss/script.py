"""A model's scripts as one list of commands that only define a circuit.

A .dss file can run programs, load libraries and write files, so OpenDSS is never given one. Each
line is parsed here, and what `vocabulary` allows is written out again in full words, with the
numbers of other files in place of their names.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from feederfleet.errors import InputError
from feederfleet.grid.networks.opendss import vocabulary as allowed
from feederfleet.grid.networks.opendss.arrays import inline_array, inline_file
from feederfleet.grid.networks.opendss.engine import SOLVE, Command, words
from feederfleet.grid.networks.opendss.syntax import Word, find, spelled_out, split, statements

MOST_LINES = 2_000_000
_PLAIN_NAME = re.compile(r"[^\s,=!/\"'(\[{]+")


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    places: dict[str, tuple[float, float]] = field(default_factory=dict)  # by bus, in lower case
    spelling: dict[str, str] = field(default_factory=dict)  # of "line.a" or "bus.b", as written
    origin: dict[str, str] = field(default_factory=dict)  # the file and line of each element
    left_out: dict[str, None] = field(default_factory=dict)  # commands and classes, in order
    files: set[Path] = field(default_factory=set)

    def name(self, kind: str, name: str) -> str:
        return self.spelling.get(f"{kind}.{name}", name)

    def label(self, element: str) -> str:
        """Such as "Transformer.Elm", for OpenDSS's "transformer.elm"."""
        kind, _, name = element.partition(".")
        return f"{kind.capitalize()}.{self.name(kind, name)}"

    def at(self, kind: str, name: str) -> str:
        """An element and where it is defined, to begin a message."""
        return (
            f"{self.origin.get(f'{kind}.{name}', 'grid.network')}: {kind} {self.name(kind, name)}"
        )

    @property
    def text(self) -> str:
        """The whole model as one file."""
        return as_text(self.commands, self.places)


def as_text(commands: list[Command], places: dict[str, tuple[float, float]]) -> str:
    coordinates = (f'SetBusXY bus="{bus}" x={x} y={y}' for bus, (x, y) in places.items())
    return "\n".join(["Clear", *(command.text for command in commands), *coordinates, ""])


def read_script(path: Path) -> Script:
    if not path.is_file():
        raise InputError(f"grid.network: there is no file {path}. Check the path.")
    reader = _Reader(path.parent)
    reader.read(path)
    if "vsource.source" not in reader.script.origin:
        raise InputError(
            f"{path.name} defines no circuit. Name the master file, which has `New Circuit`."
        )
    return reader.script


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.script = Script()
        self._folder, self._place = folder, ""
        self._reading: list[Path] = []
        self._lines = 0
        self._variables: dict[str, Word] = {}
        self._kind = self._name = ""  # the element that "~" goes on with
        self._shapes: dict[str, dict[str, str]] = {}  # what each has been told of its length
        self._snapshot = True

    def read(self, path: Path) -> None:
        self._reading.append(path.resolve())
        self.script.files.add(path.resolve())
        self._folder = path.parent
        for number, line in statements(path):
            self._place = place = f"{path.name}, line {number}"
            self._lines += 1
            try:
                if self._lines > MOST_LINES:
                    raise InputError(f"the model has over {MOST_LINES:,} commands. Study a part.")
                other = self._statement([self._substituted(word) for word in line])
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if other:
                folder = self._folder
                self.read(other[0])
                self._folder = self._folder if other[1] == "compile" else folder
        self._reading.pop()

    def _statement(self, line: list[Word]) -> tuple[Path, str] | None:
        """Returns a script to read next, and the command that asks for it."""
        head, *rest = line
        if head.name:  # Line.a.length=2, a.length=2 or length=2
            element, _, name = head.name.rpartition(".")
            if element:
                self._select(element)
            self._edit("Edit", [head._replace(name=name), *rest])
            return None
        command = spelled_out(head.value, words("command"))
        first = rest[0].value if rest else ""
        if command in ("redirect", "compile"):
            path = self._file(first, ".dss")
            if path.resolve() in self._reading:
                raise InputError(f"{path.name} redirects to itself. Remove the loop.")
            return path, command
        if command in ("new", "edit", "batchedit", "select"):
            self._select(first)
            if command != "select":
                self._edit(command.capitalize(), rest[1:])
        elif command in ("more", "m", "~"):
            self._edit("Edit", rest)
        elif command in allowed.ELEMENT_COMMANDS:
            self._select(first)
            if self._kind in allowed.CLASSES:
                self._emit(command.capitalize(), self._element(), *rest[1:])
        elif command in allowed.CIRCUIT_COMMANDS:
            self._emit(command.capitalize(), *rest)
        elif command in ("set", "solve"):
            self._set(rest)
            if command == "solve":
                self._solve()
        else:
            self._other(command, head.value, rest)
        return None

    def _other(self, command: str | None, typed: str, rest: list[Word]) -> None:
        if command is None:
            raise InputError(f'OpenDSS has no command "{typed[:20]}". Correct it, or add "!".')
        if command in allowed.REFUSED_COMMANDS:
            raise InputError(
                f"{command} changes the circuit, and is not run here. Run the script in OpenDSS, "
                "write the outcome with `Save Circuit`, and name that model."
            )
        if command in ("clear", "clearall"):
            kept = [c for c in self.script.commands if c.text.startswith("Set defaultbasefreq")]
            self.script = Script(kept, files=self.script.files)
            self._snapshot = True
        elif command == "var":
            self._variables |= {word.name.lower(): word for word in rest}
        elif command == "cd" and rest:
            self._folder = find(self._folder, rest[0].value) or self._folder
        elif command in ("buscoords", "latlongcoords") and rest:
            rows = [
                [word.value for word in row] for _, row in statements(self._file(rest[0].value))
            ]
            placed = [self._place_bus(row, command == "latlongcoords") for row in rows]
            if rows and not any(placed):
                raise InputError(f"{rest[0].value} has no row such as `bus, 1.5, 2`. Use commas.")
        elif command == "setbusxy":
            given = {word.name[:1].lower() or "bxy"[at]: word for at, word in enumerate(rest[:3])}
            self._place_bus([given[key].value for key in "bxy" if key in given], False)
        else:
            self.script.left_out[command] = None

    def _place_bus(self, row: list[str], latitude_first: bool) -> bool:
        try:
            x, y = float(row[1]), float(row[2])
        except (IndexError, ValueError):  # a header
            return False
        if '"' not in row[0]:
            self.script.places[row[0].lower()] = (y, x) if latitude_first else (x, y)
        return True

    def _set(self, options: list[Word]) -> None:
        for name, word in _named(options, words("option")):
            if name == "mode":
                self._snapshot = word.value.lower().startswith("s")
            elif name == "datapath":
                self._folder = find(self._folder, word.value) or self._folder
            elif name in ("object", "element"):
                self._select(word.value)
            elif name == "cktmodel" and word.value.lower().startswith("p"):
                raise InputError("a positive-sequence model has no phases. Give the full model.")
            elif name == "controlmode":
                off = word.value.lower().startswith("o")
                self._emit("Set", Word(name, "off" if off else "static"))
            elif name in allowed.OPTIONS:
                self._emit("Set", self._inlined(word._replace(name=name)))

    def _solve(self) -> None:
        """One power flow leaves taps and capacitors where the model's author saw them."""
        commands = self.script.commands
        if not self._snapshot:
            self.script.left_out["solve over time"] = None
        elif commands and commands[-1].text != SOLVE:
            self._emit(SOLVE)

    def _select(self, element: str) -> None:
        kind, dot, name = element.partition(".")
        self._kind, self._name = (kind.lower(), name) if dot else (self._kind, element)

    def _element(self) -> Word:
        if '"' in self._name:
            raise InputError(f"the name {self._name} holds a quote. Rename it.")
        element = f"{self._kind.capitalize()}.{self._name}"
        return Word("", element, "" if _PLAIN_NAME.fullmatch(element) else '"')

    def _edit(self, verb: str, given: list[Word]) -> None:
        script, element = self.script, self._element()
        if self._kind == "circuit":
            self._kind, self._name = "vsource", "source"
            element = element if verb == "New" else self._element()
        kind, key = self._kind, f"{self._kind}.{self._name.lower()}"
        if kind in allowed.LEFT_OUT_CLASSES:
            script.left_out[kind] = None
        if kind in allowed.IDLE_CLASSES | allowed.LEFT_OUT_CLASSES:
            return
        if kind not in allowed.CLASSES:
            raise InputError(
                f'elements of the class "{kind[:20]}" are not modelled. Check its spelling, or '
                "take them out."
            )
        if verb == "New":
            script.spelling[key], script.origin[key] = self._name, self._place
        properties = []
        for name, word in _named(given, words(kind)):
            if name is None:
                raise InputError(f'a {kind} has no property "{(word.name or word.value)[:20]}".')
            properties += self._property(key, word._replace(name=name))
        if properties or verb == "New":
            self._emit(verb, element, *properties)

    def _property(self, key: str, word: Word) -> list[Word]:
        name, kind = word.name, self._kind
        if name in allowed.LIBRARY_PROPERTIES and word.value.lower() not in ("", "none"):
            raise InputError(f"{name} would load a library. Nothing was run. Take it out.")
        if name in allowed.IDLE_PROPERTIES | allowed.LIBRARY_PROPERTIES:
            return []
        if name == "action" and kind not in allowed.SWITCHES:
            normalise = kind == "loadshape" and word.value.lower().startswith("n")
            return [Word(name, "normalize")] * normalise
        if name in ("bus", "bus1", "bus2", "buses"):
            for bus in (each.value.partition(".")[0] for each in split(word.value)):
                self.script.spelling.setdefault(f"bus.{bus.lower()}", bus)
        if kind not in allowed.FILE_ARRAYS:
            return [self._inlined(word)]
        told = self._shapes.setdefault(key, {})
        told[name] = word.value
        if name in allowed.FILE_PROPERTIES:
            timed = not told.get("interval", "1").strip("0.")
            arrays = inline_file(kind, word, timed, self._file)
        elif "=" in word.value:
            arrays = [inline_array(word, self._file)]
        else:
            return [word]
        # OpenDSS ends a shape with its file, but would fill up a list with zeros.
        count, stated = arrays[0].value.count(" ") + 1, told.get("npts", "")
        if stated.isdecimal() and 0 < int(stated) <= count:
            return arrays
        told["npts"] = str(count)
        return [Word("npts", str(count)), *arrays]

    def _inlined(self, word: Word) -> Word:
        return inline_array(word, self._file) if "=" in word.value else word

    def _substituted(self, word: Word) -> Word:
        variable = re.match(r"@[^.^]*", word.value)
        if not variable or variable[0].lower() not in self._variables:
            return word
        known = self._variables[variable[0].lower()]
        text = known.value + word.value[variable.end() :].removeprefix("^")
        return Word(word.name, text, known.quote or word.quote)

    def _file(self, name: str, suffix: str = "") -> Path:
        path = find(self._folder, name) or find(self._folder, name + suffix)
        if path is None or not path.is_file():
            raise InputError(f'there is no file "{name}" in {self._folder}. Copy it there.')
        self.script.files.add(path.resolve())
        return path

    def _emit(self, verb: str, *given: Word) -> None:
        text = " ".join([verb, *map(str, given)])
        # What OpenDSS will read must be what was checked, and name no file or variable.
        for word in given:
            if word.value.startswith("@"):
                raise InputError(f"the variable {word.value[:20]} is not set. Set it with `var`.")
            if "=" in word.value or split(str(word)) != [word._replace(quote=_quote(word))]:
                raise InputError(f"{str(word)[:40]} can't be read. Check its brackets and quotes.")
        self.script.commands.append(Command(text, self._place))


def _quote(word: Word) -> str:
    return word.quote or '"' * (not word.value)


def _named(given: list[Word], known: tuple[str, ...]) -> list[tuple[str | None, Word]]:
    """Each word's full name. One without a name is for the property after the last."""
    named, name = [], None
    for word in given:
        following = known.index(name) + 1 if name else 0
        unnamed = known[following] if following < len(known) else None
        name = spelled_out(word.name, known) if word.name else unnamed
        named.append((name, word))
    return named
