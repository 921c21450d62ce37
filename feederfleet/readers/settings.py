"""How to read a section's files, where the files alone don't say."""

import re
from typing import Annotated, Any, Literal
from unicodedata import normalize
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, field_validator

from feederfleet.common.settings import STRICT
from feederfleet.common.zones import extend_clock_changes


def _existing_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'"{name}" is no time zone; use a name such as "Europe/Oslo" or "UTC"'
        ) from None
    extend_clock_changes(name)
    return name


def label(value: object) -> str:
    """A name in one spelling, whether it was saved as 7 or 7.0, and however its accents were."""
    return re.sub(r"^(\d+)\.0$", r"\1", normalize("NFC", str(value)))


Zone = Annotated[str, AfterValidator(_existing_zone)]


class Source(BaseModel):
    """The keys shared by every section that names a file."""

    model_config = STRICT

    columns: dict[str, str] = {}
    """The header of each role whose column has no usual name, as in { load = "T1 + T2" }."""
    rows: dict[str, str | list[str]] = {}
    """The rows to keep, by a column's value, as in { Zone = "EAST" }. A list or a * will do."""
    cumulative: bool | None = None
    """Whether the values are a register's, to be differenced. Unset, a rising column is refused."""
    timezone: Zone | None = None
    """The zone of stamps that state none. Unset, it is the scenario's."""
    units: dict[str, str] = {}
    """The unit of each role whose header states none, as in { distance = "mi" }."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read 01/02/2024 where the whole column could be either."""
    stamps: Literal["start", "end"] | None = None
    """Which end of its interval a reading's time marks. Unset, the file decides, else the start."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers such as 1,234 could be read either way."""
    gaps: Literal["hold"] | None = None
    """With "hold", each value lasts until the next, for files that leave out repeats."""
    placeholders: Literal["keep"] | None = None
    """With "keep", 9999.9, a day of one value and closing zero prices are data, not gaps."""
    sheet: str | None = None
    """The workbook's sheet, where several hold such a table."""
    encoding: str | None = None
    """The text encoding, such as "cp1252" or "gb18030". Unset, it is detected."""

    @field_validator("rows", mode="before")
    @classmethod
    def _values_as_text(cls, rows: Any) -> Any:
        if not isinstance(rows, dict):
            return rows
        return {
            header: list(map(label, value)) if isinstance(value, list | tuple) else label(value)
            for header, value in rows.items()
        }

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, name: str | None) -> str | None:
        if name is not None:
            try:
                b" ".decode(name, "replace")
            except (LookupError, UnicodeError):
                raise ValueError(
                    f'"{name}" is no text encoding; use a name such as "utf-8" or "cp1252"'
                ) from None
        return name
