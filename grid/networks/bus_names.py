"""Finding the bus that a user means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from feederfleet.errors import InputError
from feederfleet.grid.wording import listed


class BusNames:
    """An integer is an index. Text is a name, in any letter case; if no bus has that name, it may
    also be an index, or a bus as messages write it: `bus 3` or `bus "Mill"`."""

    def __init__(self, indices: Iterable[int], names: Iterable[str]) -> None:
        self._indices, self._names = list(map(int, indices)), list(names)
        self._by_index = {index: at for at, index in enumerate(self._indices)}
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self._names):
            if name:
                self._by_name[_folded(name)].append(at)

    def position(self, bus: int | str, key: str) -> int:
        """Its place among the buses. An error begins with `key`, the setting that gave it."""
        found = self._matching(bus)
        if len(found) > 1:
            indices = listed("index", (self._indices[at] for at in found))
            raise InputError(f'{key}: several buses are called "{bus}". Give one by its {indices}.')
        if not found:
            shown = f'"{bus}"' if isinstance(bus, str) else bus
            raise InputError(f"{key}: the network supplies no bus {shown}. {self._hint(bus)}")
        return found[0]

    def _matching(self, bus: int | str) -> list[int]:
        if not isinstance(bus, str):
            return [self._by_index[bus]] if bus in self._by_index else []
        if found := self._by_name.get(_folded(bus)):
            return [at for at in found if self._names[at] == bus] or found
        if index := re.fullmatch(r"(?:bus )?(\d+)", _folded(bus)):
            return self._matching(int(index[1]))
        name = re.fullmatch(r'bus "(.+)"', _folded(bus))
        return self._by_name.get(name[1], []) if name else []

    def _hint(self, bus: int | str) -> str:
        text = _folded(str(bus))
        if text in self._by_name:
            return f'A number is an index; for the bus of that name, write "{bus}" in quotes.'
        if close := get_close_matches(text, self._by_name, n=1):
            return f'Did you mean "{self._names[self._by_name[close[0]][0]]}"?'
        name = f'a name such as "{self._names[-1]}", or ' * bool(self._names[-1])
        return f"Give {name}an index such as {self._indices[-1]}."


def _folded(name: str) -> str:
    return name.strip().casefold()
