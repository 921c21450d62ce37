"""Doing only once the work that several scenarios have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd

from feederfleet.scenarios.scenario_file import tree

T = TypeVar("T")


class Once:
    """Calls a function, or gives what it returned before for the same arguments."""

    def __init__(self) -> None:
        self._done: dict[tuple[Callable, str], tuple] = {}

    def __call__(self, make: Callable[..., T], *arguments: Any, **options: Any) -> T:
        key = make, repr((_identity(arguments), _identity(options)))
        if key not in self._done:
            # The arguments are kept too, so that no other object can take over their ids.
            self._done[key] = make(*arguments, **options), arguments, options
        return self._done[key][0]

    def forget(self, *makers: Callable) -> None:
        self._done = {key: done for key, done in self._done.items() if key[0] not in makers}


def _identity(value: Any) -> Any:
    """Settings by their values, and large objects by which object they are."""
    if hasattr(value, "model_fields_set"):
        value = tree(value, defaults=True)
    if type(value) is dict:
        return {key: _identity(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_identity(item) for item in value]
    large = isinstance(value, pd.DataFrame | pd.Series | dict) or hasattr(
        value, "__dataclass_fields__"
    )
    return id(value) if large else value
