"""The two datasets that need no file and no network."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labconsole.data.splitting import SEED
from labconsole.data.table import Column, Role, Table, numbers

_DRIFT_ROWS, _DRIFT_FEATURES, _DRIFT_CLASSES = 6000, 10, 3


def digits() -> Table:
    """scikit-learn's 1,797 handwritten digits of 8 by 8 pixels."""
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return _table([*names, "digit"], _digit_rows())


def drift() -> Table:
    """Three noisy classes whose centres go a quarter of the way round a circle, row by row."""
    random = np.random.RandomState(SEED)  # unlike a Generator, it is the same in every NumPy
    labels = random.randint(_DRIFT_CLASSES, size=_DRIFT_ROWS)
    angle = 2 * np.pi * (labels / _DRIFT_CLASSES + np.linspace(0, 0.25, _DRIFT_ROWS))
    rows = random.normal(size=(_DRIFT_ROWS, _DRIFT_FEATURES))
    rows[:, 0] += 2.5 * np.cos(angle)
    rows[:, 1] += 2.5 * np.sin(angle)
    rows[:, 2] += 0.5 * labels  # a weak signal that does not drift; the other columns are noise
    names = [f"x{place}" for place in range(_DRIFT_FEATURES)]
    return _table([*names, "class"], np.column_stack([rows.round(4), labels]))


def _digit_rows() -> NDArray[np.float64]:
    # Importing scikit-learn takes a second or two, and its file a few milliseconds to read.
    package = find_spec("sklearn")
    if package and package.origin:
        file = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
        if file.is_file():
            return np.loadtxt(file, delimiter=",")
    from sklearn.datasets import load_digits

    return np.column_stack(load_digits(return_X_y=True))


def _table(names: list[str], rows: NDArray[np.float64]) -> Table:
    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        return {place: numbers(rows[:, place].copy()) for place in roles}

    return Table(names, read, target=names[-1])
