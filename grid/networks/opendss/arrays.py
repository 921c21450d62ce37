"""Numbers that a script keeps in other files, written into its commands."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.networks.opendss.syntax import Word, numbers, spelled_out, split
from feederfleet.grid.networks.opendss.vocabulary import FILE_ARRAYS, FILE_PROPERTIES

_KINDS = {"file": "text", "sngfile": "sng", "dblfile": "dbl"}

Finder = Callable[[str], Path]


def inline_array(word: Word, find: Finder) -> Word:
    """Such as mult=(file=shape.csv, column=2, header=yes)."""
    source, *rest = split(word.value) or [word]
    kind = spelled_out(source.name, tuple(_KINDS))
    if kind is None:
        raise InputError(f"{word.name} holds an equals sign. Close its bracket or quote.")
    options = {spelled_out(each.name, ("column", "header")): each.value for each in rest}
    path, column = find(source.value), options.get("column", "1")
    table = numbers(path, _KINDS[kind], options.get("header", "").lower().startswith(("y", "t")))
    if "column" not in options:
        _refuse_decimal_commas(table, path)
    return _array(word.name, table, int(column) - 1 if column.isdecimal() else -1, path)


def inline_file(kind: str, word: Word, timed: bool, find: Finder) -> list[Word]:
    """Such as csvfile=shape.csv. `timed` is whether a shape's file holds its hours too."""
    path, (first, second) = find(word.value), FILE_ARRAYS[kind]
    names = [first] * (timed or first != "hour") + [second] + ["qmult"] * (word.name == "pqcsvfile")
    table = numbers(path, FILE_PROPERTIES[word.name])
    if FILE_PROPERTIES[word.name] != "text":
        table = table[: len(table) // len(names) * len(names)].reshape(-1, len(names))
    if len(names) == 1:
        _refuse_decimal_commas(table, path)
    return [_array(name, table, column, path) for column, name in enumerate(names)]


def _refuse_decimal_commas(table: np.ndarray, path: Path) -> None:
    """Where one column is expected. OpenDSS would take "0,75" for 0."""
    whole = not (table > np.floor(table)).any()
    if table.shape[1] == 2 and whole and np.isfinite(table[:, 1]).any():
        raise InputError(
            f"{path.name} has decimal commas, or a second column of whole numbers. Write points, "
            "or pick the column, as in `(file=shape.csv, column=1)`."
        )


def _array(name: str, table: np.ndarray, column: int, path: Path) -> Word:
    if not len(table) or not 0 <= column < table.shape[1]:
        raise InputError(f"{path.name} has no numbers in column {column + 1}.")
    if not (finite := np.isfinite(table[:, column])).all():
        raise InputError(
            f"data row {finite.argmin() + 1} of {path.name} has no number in column {column + 1}."
        )
    return Word(name, " ".join(map(repr, table[:, column].tolist())), "[")
