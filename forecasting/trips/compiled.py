"""The decorator of the trip model's compiled loops."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Numba recompiles a loop when its own file changes, but these loops also build in constants and
# loops from other files. Naming them after all those files keeps stale code from being loaded.
SOURCES = ("stays", "clock", "model", "driver", "rollout")
STAMP = zlib.crc32(b"".join(Path(__file__).with_stem(name).read_bytes() for name in SOURCES))


def kernel(function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{STAMP:08x}"
    # Every fast-math licence but those that would break the tests for NaN.
    fastmath = {"contract", "reassoc", "arcp", "nsz"}
    return njit(cache=True, error_model="numpy", fastmath=fastmath)(function)
