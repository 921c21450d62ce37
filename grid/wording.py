"""Naming a network's elements in messages."""

from collections.abc import Iterable

import pandas as pd

MOST_LISTED = 8


def listed(noun: str, items: Iterable[object]) -> str:
    """Such as "bus 3, 7 and 2 more"."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - MOST_LISTED} more" if len(texts) > MOST_LISTED else ""
    return f"{noun} {', '.join(texts[:MOST_LISTED])}{more}"


def named(net: dict[str, pd.DataFrame], table: str, indices: Iterable[object]) -> str:
    """Rows of one of a network's tables by their own names, such as `line "Mill Lane", 7`.

    The index stands for a missing name, and follows one that several rows have.
    """
    names = net[table].reindex(columns=["name"])["name"].dropna().astype(str)
    names = names[(names != "") & ~names.index.duplicated()]
    shared = set(names[names.duplicated()])

    def text(index: object) -> object:
        if (name := names.get(index)) is None:
            return index
        return f'"{name}" (index {index})' if name in shared else f'"{name}"'

    return listed("transformer" if table.startswith("trafo") else table, map(text, indices))


def reason(error: Exception) -> str:
    """A library's error in words. A failed look-up says only what was sought."""
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return str(error) or type(error).__name__
