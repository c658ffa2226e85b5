import numpy as np
from scipy.optimize import nnls

from labconsole.results.advice.training import rising_line


def test_the_line_is_that_of_non_negative_least_squares():
    random, bounds = np.random.default_rng(0), set()
    for rows in [*random.integers(2, 9, 200), 1]:
        x = random.integers(2, 6, rows) ** random.choice([1.0, 2.0])
        y = random.random(rows) * x ** random.choice([-1, 0, 2])
        expected = nnls(np.column_stack([np.ones(rows), x]), y)[0]
        np.testing.assert_allclose(rising_line(x, y), expected, atol=1e-9)
        bounds.add(tuple(expected > 0))
    assert len(bounds) == 3
