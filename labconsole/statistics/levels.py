"""What a test over datasets must reach, and how many datasets that takes. Light to import."""

import math

LEVEL = 0.05
# With five datasets even a clean sweep has p = 0.0625, so no test could reach LEVEL.
FEWEST_DATASETS = 6


def datasets_needed(pairs: int) -> int:
    """The fewest datasets on which Wilcoxon-Holm can tell any one of so many pairs apart."""
    return math.ceil(math.log2(2 * max(pairs, 1) / LEVEL))
