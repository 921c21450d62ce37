"""The words of an OpenDSS script, and the files that it names."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feederfleet.errors import InputError

MOST_BYTES = 2**30
_CLOSING = {'"': '"', "'": "'", "(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(
    r"""\s*(?:(?P<comment>!|//)
    |(?P<word>"[^"]*"?|'[^']*'?|\([^)]*\)?|\[[^\]]*\]?|\{[^}]*\}?|(?:[^\s,=!/]|/(?!/))*)
    \s*(?P<after>[,=]?))""",
    re.VERBOSE,
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff]")


class Word(NamedTuple):
    """A value, with the name before its equals sign and the bracket or quote that it opens with."""

    name: str
    value: str
    quote: str = ""

    def __str__(self) -> str:
        quote = self.quote or '"' * (not self.value)
        return f"{self.name}{'=' * bool(self.name)}{quote}{self.value}{_CLOSING.get(quote, '')}"


def split(line: str) -> list[Word]:
    found, name = [], None
    for token in _TOKEN.finditer(line):
        word, after = token["word"], token["after"]
        if token["comment"] or not (word or after):
            break
        quote = word[:1] if word[:1] in _CLOSING else ""
        value = word[1:].removesuffix(_CLOSING[quote]) if quote else word
        if after == "=" and name is None:
            name = value
        elif word or name:
            found.append(Word(name or "", value, quote))
            name = None
    return found


def statements(path: Path) -> Iterator[tuple[int, list[Word]]]:
    """Each line that says something, with its number."""
    in_comment = False
    for number, line in enumerate(lines(path), 1):
        line = line.lstrip()
        if in_comment or line.startswith("/*"):
            in_comment = "*/" not in line
        elif found := split("~ " + line[1:] if line.startswith("~") else line):
            yield number, found


def lines(path: Path) -> list[str]:
    from feederfleet.readers.files import encoding_of

    data = content(path)
    text = data.decode(encoding_of(data), "backslashreplace")
    return re.split(r"\r\n?|\n", _CONTROL_CHARACTERS.sub(" ", text))


def content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} holds more than 1 GiB. Study a part of the model.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None


@cache
def spelled_out(word: str, known: tuple[str, ...]) -> str | None:
    """OpenDSS takes any beginning of a word for the first in its list that begins so."""
    word = word.lower()
    return word if word in known else next((k for k in known if word and k.startswith(word)), None)


def find(folder: Path, name: str) -> Path | None:
    """A path as Windows would find it: with either slash, in any letter case.

    One that starts from a drive of the author's is sought by ever shorter ends of it.
    """
    parts = [part for part in re.split(r"[\\/]", name.strip()) if part]
    rooted = re.match(r"[\\/]|[A-Za-z]:", name.strip())
    if rooted and (own := Path(name.strip())).is_absolute() and own.exists():
        return own
    for first in range(len(parts) if rooted else 1):
        path = folder
        for part in parts[first:]:
            if not (path / part).exists() and path.is_dir():
                part = min((p.name for p in path.iterdir() if _same(p.name, part)), default=part)
            path /= part
        if path.exists():
            return path
    return None


def _same(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


def numbers(path: Path, kind: str, header: bool = False) -> np.ndarray:
    """A file's numbers, a row a line; those of a binary one are one column."""
    if kind != "text":
        data, size = content(path), 4 if kind == "sng" else 8
        return np.frombuffer(data, f"<f{size}", len(data) // size).astype(float)[:, None]
    rows = [re.split(r"[\s,]+", line.strip(" \t,")) for line in lines(path)]
    rows = [row for row in rows if row != [""]][header:]
    if rows and ";" in "".join(rows[0]):
        raise InputError(
            f"{path.name} has semicolons between its columns. OpenDSS takes commas there, and a "
            "point in decimals."
        )
    table = np.full((len(rows), max(map(len, rows), default=1)), np.nan)
    for at, row in enumerate(rows):
        table[at, : len(row)] = [_number(cell) for cell in row]
    return table


def _number(text: str) -> float:
    try:
        return float(text.strip("\"'"))
    except ValueError:
        return np.nan
