"""Which days are Saturdays and Sundays."""

import numpy as np


def is_weekend(day: np.ndarray) -> np.ndarray:
    """1 or 0, for days since 1970, which began on a Thursday."""
    return ((day + 3) % 7 >= 5).astype(np.int64)
