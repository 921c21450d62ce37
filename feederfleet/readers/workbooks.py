"""A guard for workbooks, whose readers lay out every cell up to the farthest one."""

import re
import zipfile

from feederfleet.errors import InputError

MOST_EMPTY_CELLS = 1_000_000
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def refuse_stray_cells(name: str, archive: zipfile.ZipFile) -> None:
    """Refuse an .xlsx sheet that a far-off cell makes huge and nearly empty, before it is read."""
    for member in filter(_SHEET.fullmatch, archive.namelist()):
        with archive.open(member) as xml:
            stated = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096))
        if stated and _column_number(stated[1]) * int(stated[2]) <= MOST_EMPTY_CELLS:
            continue
        # Formatting alone widens the stated range, so look at the cells that hold something.
        count, lowest, widest = 0, (b"A", b"0"), (b"A", b"0")
        with archive.open(member) as xml:
            while cells := xml.read(1 << 22):
                if found := _FILLED_CELL.findall(cells):
                    count, lowest = count + len(found), found[-1]
                    widest = max([widest, *dict(found).items()], key=lambda c: (len(c[0]), c[0]))
        ends = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, widest)))
        require_compact(name, int(lowest[1]) * _column_number(widest[0]), count, ends)


def require_compact(name: str, cells: int, filled: int, reach: str) -> None:
    if cells > max(MOST_EMPTY_CELLS, 10 * filled):
        raise InputError(
            f"{name}: one of its sheets reaches to {reach}, and is mostly empty. Delete the stray "
            "cell that lies far from the table (Ctrl+End goes there), and save it again."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
