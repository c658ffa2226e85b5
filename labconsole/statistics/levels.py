"""Sets the significance level and the datasets needed to reach it, without importing SciPy."""

import math

LEVEL = 0.05
# With five datasets even a clean sweep has p = 0.0625, so no test could reach LEVEL.
FEWEST_DATASETS = 6


def datasets_needed(pairs: int) -> int:
    """Returns the fewest datasets on which Wilcoxon-Holm can separate one of so many pairs."""
    return math.ceil(math.log2(2 * max(pairs, 1) / LEVEL))
