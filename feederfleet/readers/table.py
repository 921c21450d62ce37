"""A user's table as it is being read: its cells, and the account of what was done to them."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from feederfleet.common.wording import counted
from feederfleet.errors import InputError
from feederfleet.readers.settings import Source, label

TEXT = pd.StringDtype("pyarrow")
_MISSING_WORDS = "na n/a n.a. n/e nan nat null none <na> #n/a #na #value! #div/0! missing 无 缺失"
MISSING = frozenset(
    spelling
    for word in ["", "-", "--", "---", "–", "—", "?", ".", *_MISSING_WORDS.split()]
    for spelling in (word, word.upper(), word.title())
) | {"NaN", "NaT"}
_MISSING = pa.array(sorted(MISSING), pa.large_string())
# Not evenly spaced, which could meet the same time of day in every row.
_SAMPLED = np.linspace(0, 1, 200) ** 2


@dataclass
class Table:
    """Cells under unique headers. Each column holds text, coded text, numbers or datetimes."""

    name: str
    cells: pd.DataFrame  # indexed by line in the file
    source: Source
    separator: str | None = None
    guessed_encoding: str | None = None
    titles: list[str] = field(default_factory=list)  # what stands above the header
    typical_year: bool = False
    tolerance: float = 0.05  # the share of a column's cells that may be unreadable
    filtered: list[str] = field(default_factory=list)  # the keys of `rows` that applied
    contents: dict[str, str] = field(default_factory=dict)  # what each column was seen to hold
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[np.ndarray]] = field(default_factory=dict)  # lines by reason
    roles: dict[str, str] = field(default_factory=dict)  # header by role
    units: dict[str, str] = field(default_factory=dict)  # the file's unit by role

    @property
    def headers(self) -> list[str]:
        return list(self.cells.columns)

    def column(self, header: str) -> pd.Series:
        """A column's cells, trimmed, with NA for each way of writing a missing value."""
        return _trimmed(self.cells[header])

    def distinct(self, header: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's place among a column's distinct cells, and those, by their first lines."""
        codes, first = first_rows(codes_of(self.cells[header]))
        return codes, _trimmed(self.cells[header].iloc[first])

    def labels(self, header: str) -> pd.Categorical:
        """A column of names, in the order in which they first appear."""
        codes, distinct = self.distinct(header)
        merged, names = pd.factorize(distinct.astype(object).map(label, na_action="ignore"))
        return pd.Categorical.from_codes(merged, names.astype(object))[codes]

    def sample(self, header: str) -> pd.Series:
        """Filled cells from all over a column: enough to tell what it holds."""
        cells = self.cells[header]
        rows = np.unique((_SAMPLED * (len(cells) - 1)).astype(int))
        sample = _trimmed(pd.Series(cells.array.take(rows), cells.index.take(rows)))
        if sample.hasnans:
            sample = sample.dropna()
        return sample if len(sample) else _trimmed(cells).dropna().head(len(_SAMPLED))

    def place(self, line: int) -> str:
        return f"{'line' if self.separator else 'row'} {line}"

    def error(self, problem: str) -> InputError:
        """A problem that ends the reading, with those reported before it."""
        return InputError(*self.problems, " ".join([f"{self.name}: {problem}", *self.doubts]))

    def report(self, problem: str) -> None:
        """Note a problem and read on, so that the user learns of them all at once."""
        self.problems[:] = dict.fromkeys(self.error(problem).problems)

    @contextmanager
    def reading_on(self) -> Iterator[None]:
        """Turn an error into a report, for a step that the next ones can do without."""
        try:
            yield
        except InputError as error:
            self.problems[:] = dict.fromkeys([*self.problems, *error.problems])

    def require_no_problems(self) -> None:
        if self.problems:
            raise InputError(*self.problems)

    @property
    def doubts(self) -> list[str]:
        if not self.guessed_encoding:
            return []
        return [f"The text was read as {self.guessed_encoding}; `encoding` changes that."]

    def skip(self, lines: ArrayLike, reason: str) -> None:
        if len(found := np.asarray(lines, int)):
            self.skipped.setdefault(reason, []).append(found)

    def tolerate(self, header: str, unreadable: np.ndarray, expected: str, mend: str) -> None:
        """Let a few unreadable cells pass as missing; many mean that the column is misread."""
        count = int(unreadable.sum())
        if not count:
            return
        cells = self.column(header)
        line, cell = cells.index[unreadable][0], str(cells[unreadable].iloc[0])
        filled = int(cells.notna().sum())
        problem = (
            f'"{header}" has {counted(count, "cell")} with no {expected}, '
            f'such as "{cell[:60]}" in {self.place(line)}'
        )
        if count > filled / 2 or count > max(5, filled * self.tolerance):
            raise self.error(f"{problem}. {mend}")
        self.notes.append(f"{problem}: read as missing.")


def is_coded(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.CategoricalDtype)


def coded(cells: pd.Series) -> pd.Series:
    """Text as a code a cell, so that a text that comes back is held and read only once."""
    if cells.dtype != TEXT or not worth_coding(cells):
        return cells
    codes, distinct = pd.factorize(cells)
    return pd.Series(pd.Categorical.from_codes(codes, distinct), cells.index)


def stacked(cells: pd.DataFrame) -> pd.api.extensions.ExtensionArray:
    """The columns end to end, so that they are read as one."""
    columns = [column for _, column in cells.items()]
    if not all(column.dtype.kind in "iuf" for column in columns):
        columns = [own if own.dtype == TEXT else uncoded(own).astype(TEXT) for own in columns]
    return coded(pd.concat(columns, ignore_index=True)).array


def worth_coding(cells: pd.Series) -> bool:
    """Times come back with the next meter, but numbers with many decimals never do."""
    head = cells.head(20_000)
    return head.nunique() < len(head) / 2 or not head.str.fullmatch(r" *-?\d+[.,]\d+ *").any()


def uncoded(cells: pd.Series) -> pd.Series:
    if not is_coded(cells):
        return cells
    if len(cells) < len(cells.cat.categories):
        return pd.Series(np.asarray(cells), cells.index, TEXT)
    texts = pd.array(cells.cat.categories, dtype=TEXT)
    return pd.Series(texts.take(cells.array.codes, allow_fill=True), cells.index)


def codes_of(cells: pd.Series) -> np.ndarray:
    """A number from 0 for each cell, which is the same for cells that are."""
    if is_coded(cells):
        return cells.array.codes + 1  # a missing cell has -1
    return pd.factorize(cells, use_na_sentinel=False)[0]


def first_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes numbered anew in the order of their appearance, and the first row of each."""
    first = np.full(int(codes.max(initial=0)) + 1, len(codes), np.int32)
    np.minimum.at(first, codes, np.arange(len(codes), dtype=np.int32))
    order = np.argsort(first)[: (first < len(codes)).sum()]
    number = np.empty(len(first), np.int32)
    number[order] = np.arange(len(order))
    return number[codes], first[order]


def _trimmed(cells: pd.Series) -> pd.Series:
    cells = uncoded(cells)
    if cells.dtype != TEXT:
        return cells
    text = pc.utf8_trim_whitespace(pa.array(cells))
    return pd.Series(pd.array(pc.if_else(pc.is_in(text, _MISSING), None, text), TEXT), cells.index)


def quoted(names: Iterable[str], most: int = 30) -> str:
    shown = [f'"{name[:80]}"' for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def setting(key: str, value: str | bool) -> str:
    """A setting as it is written in a scenario, and on the command line."""
    group, _, name = key.partition(".")
    toml = json.dumps(value, ensure_ascii=False)
    inner = (
        name if re.fullmatch(r"[\w-]*", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
    )
    written = f"{group} = {{ {inner} = {toml} }}" if name else f"{key} = {toml}"
    # A dot would nest the key, and a header is found without its punctuation too.
    name = re.sub(r"[.=]", " ", name)
    option, path = ("--column", name) if group == "columns" else ("--set", f"{group}.{name}")
    path, text = path.rstrip("."), value if isinstance(value, str) else toml
    return f"`{written}` (or `{option} {_for_shell(path)}={_for_shell(text)}`)"


def _for_shell(text: str) -> str:
    if re.fullmatch(r"[\w/.,+…-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'
