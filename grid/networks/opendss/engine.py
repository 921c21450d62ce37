"""The OpenDSS engine: one of our own, apart from any that the user's program drives."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from feederfleet.errors import InputError

SOLVE = "Solve"
_lock = threading.RLock()
_loaded: list[object] = [None]


class Command(NamedTuple):
    text: str
    place: str = "grid.network"  # such as "Lines.dss, line 12"


@cache
def _engine() -> Any:
    """A context is never freed, so there is one. Making it would change the working directory."""
    try:
        from opendssdirect import dss
    except ImportError as error:
        raise InputError(
            "grid.network: OpenDSS is not installed. Run pip install 'feederfleet[opendss]'."
        ) from error
    allowed = dss.Basic.AllowChangeDir()
    dss.Basic.AllowChangeDir(False)
    try:
        return dss.NewContext()
    finally:
        dss.Basic.AllowChangeDir(allowed)


@contextmanager
def circuit(commands: tuple[Command, ...]) -> Iterator[Any]:
    """The engine after these commands. Given the very same tuple again, it is as it was left."""
    with _lock:
        dss = _engine()
        if _loaded[0] is not commands:
            _loaded[0] = None
            run(dss, Command("Clear"), Command("Set DefaultBaseFrequency=60"), *commands)
            _loaded[0] = commands
        yield dss


def run(dss: Any, *commands: Command) -> None:
    for text, place in commands:
        try:
            dss.Text.Command(text)
        except dss.DSSException as error:
            if text != SOLVE:  # controls that hunt are left where they stop, as in a script
                raise InputError(f"{place}: OpenDSS says: {message_of(error)}") from None


def message_of(error: Exception) -> str:
    return " ".join(str(error.args[-1]).split())[:300]


@cache
def words(kind: str) -> tuple[str, ...]:
    """OpenDSS's "command"s, its "option"s or a class's properties, in its own order."""
    with circuit((Command("New Circuit.words"),)) as dss:
        executive = dss.Executive
        if kind == "command":
            names = [executive.Command(n + 1) for n in range(executive.NumCommands())]
        elif kind == "option":
            names = [executive.Option(n + 1) for n in range(executive.NumOptions())]
        else:
            with suppress(dss.DSSException):  # a control with nothing to control is still made
                dss.Text.Command(f"New {kind}.words")
            dss.Basic.SetActiveClass(kind)
            dss.ActiveClass.First()
            names = dss.Element.AllPropertyNames()
    return tuple(name.lower() for name in names)


def each(dss: Any, kind: str) -> Iterator[tuple[int, str]]:
    """Make each enabled element of a class the active one. Gives its index and name."""
    dss.Basic.SetActiveClass(kind)
    for index, name in enumerate(dss.ActiveClass.AllNames() if dss.ActiveClass.Count() else ()):
        dss.Circuit.SetActiveElement(f"{kind}.{name}")
        if dss.CktElement.Enabled():
            yield index, name
