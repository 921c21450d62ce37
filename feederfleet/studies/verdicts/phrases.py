"""What the studies' answers share."""

from typing import Any

Summary = dict[str, Any]


def listed(items: Any) -> str:
    *others, last = list(items) or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def confidence(summary: Summary) -> str:
    return f"{100 * summary['confidence']:g}%"
