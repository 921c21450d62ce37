import numpy as np
import pytest

from feederfleet.forecasting.trips.layers import LOGIT_LIMIT, accumulate, exponentiate


def test_the_exponential_is_numpys_within_its_limits():
    values = np.linspace(-40, 40, 10_001, dtype=np.float32)
    expected = np.exp(values.clip(-LOGIT_LIMIT, LOGIT_LIMIT).astype(float))
    exponentiate(values)
    assert values == pytest.approx(expected, rel=2e-7, abs=0)


@pytest.mark.parametrize("rows", [0, 3, 8, 33])
def test_a_layer_adds_the_matrix_product(rows):
    rng = np.random.default_rng(rows)
    inputs, total = rng.random(rows, np.float32), np.ones(21, np.float32)
    matrix = rng.random((rows + 1, 21), np.float32)  # The last row is the bias.
    accumulate(inputs, matrix, total)
    assert total == pytest.approx(1 + inputs @ matrix[:-1], rel=1e-5)
