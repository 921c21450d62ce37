"""A network layer's arithmetic in single precision, written to compile to vector instructions."""

import math

import numpy as np

from feederfleet.common.compiled import compiled

LOGIT_LIMIT = 30.0
_LIMIT, _LOG2_E = np.float32(LOGIT_LIMIT), np.float32(1 / math.log(2))
# ln 2 in two parts, of which the first times a small whole number is exact.
_LN2 = np.array([355 / 512, math.log(2) - 355 / 512], np.float32)
_TAYLOR = np.array([1 / math.factorial(power) for power in range(7, -1, -1)], np.float32)


@compiled(fastmath={"contract"})
def accumulate(inputs: np.ndarray, matrix: np.ndarray, total: np.ndarray) -> None:
    """total += inputs @ matrix, four rows at a time so as to wait less on `total`."""
    whole = len(inputs) // 4 * 4
    for row in range(0, whole, 4):
        a, b, c, d = inputs[row], inputs[row + 1], inputs[row + 2], inputs[row + 3]
        for at in range(matrix.shape[1]):
            first = a * matrix[row, at] + b * matrix[row + 1, at]
            total[at] += first + c * matrix[row + 2, at] + d * matrix[row + 3, at]
    for row in range(whole, len(inputs)):
        for at in range(matrix.shape[1]):
            total[at] += inputs[row] * matrix[row, at]


@compiled(fastmath={"contract"})
def exponentiate(values: np.ndarray) -> None:
    """In place, within ±LOGIT_LIMIT, as 2ⁿ times a series. numba's exp takes one at a time."""
    for i in range(len(values)):
        x = min(max(values[i], -_LIMIT), _LIMIT)
        n = np.rint(x * _LOG2_E)
        rest, series = x - n * _LN2[0] - n * _LN2[1], np.float32(0)
        for term in range(len(_TAYLOR)):
            series = series * rest + _TAYLOR[term]
        values[i] = series * np.int32((np.int32(n) + 127) << 23).view(np.float32)
