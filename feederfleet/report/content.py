"""What a report is made of. All text here is plain, and is escaped where it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

Figure = dict[str, Any]
"""A Plotly figure as plain data, with NumPy arrays."""


@dataclass(frozen=True)
class Tile:
    """One of the few numbers that open a report. `key` is its name in the stored result."""

    key: str
    label: str
    value: str
    unit: str = ""
    remark: str = ""
    alarm: bool = False
    link: str = ""


@dataclass(frozen=True)
class Chart:
    kind: ClassVar = "chart"

    name: str
    title: str
    caption: str
    figure: Figure
    half: bool = False
    """Whether it shares a row with its neighbour on a wide screen."""


@dataclass(frozen=True)
class Column:
    header: str
    cells: Sequence[str]
    numeric: bool = False
    alarms: Sequence[bool] = ()
    links: Sequence[str] = ()


@dataclass(frozen=True)
class Listing:
    kind: ClassVar = "listing"

    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    half: bool = False
    key_columns: int = 1
    """How many tell the rows apart. They are repeated where print splits a wide table."""
    folds: bool = True
    """Whether a long one shows only its first rows until asked."""

    @property
    def rows(self) -> int:
        return len(self.columns[0].cells)


@dataclass(frozen=True)
class Remarks:
    kind: ClassVar = "remarks"

    name: str
    title: str
    caption: str
    sentences: Sequence[str]
    half: bool = False


Block = Chart | Listing | Remarks


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subject: str
    tiles: Sequence[Tile]
    sections: Sequence[Section]
    alarm: bool = False
    """Whether the answer is bad news."""

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]

    @property
    def charts(self) -> list[Chart]:
        return [block for block in self.blocks if isinstance(block, Chart)]

    @property
    def figures(self) -> dict[str, Figure]:
        return {chart.name: chart.figure for chart in self.charts}
