"""Provides the datasets that need no file and no network."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labconsole.data.streams.splitting import SEED
from labconsole.data.table import Column, Role, Table, numbers
from labconsole.errors import LabError
from labconsole.tasks import Regression

_DRIFT_ROWS, _DRIFT_FEATURES, _DRIFT_CLASSES = 6000, 10, 3


def digits() -> Table:
    """Returns scikit-learn's 1,797 handwritten digits of 8 by 8 pixels."""
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return _NumberTable([*names, "digit"], _scikit_learn_rows("digits.csv.gz", delimiter=","))


def drift() -> Table:
    """Generates three noisy classes whose centres slowly go a quarter of the way round a circle."""
    random = np.random.RandomState(SEED)  # unlike a Generator, it is the same in every NumPy
    labels = random.randint(_DRIFT_CLASSES, size=_DRIFT_ROWS)
    angle = 2 * np.pi * (labels / _DRIFT_CLASSES + np.linspace(0, 0.25, _DRIFT_ROWS))
    rows = random.normal(size=(_DRIFT_ROWS, _DRIFT_FEATURES))
    rows[:, 0] += 2.5 * np.cos(angle)
    rows[:, 1] += 2.5 * np.sin(angle)
    rows[:, 2] += 0.5 * labels  # a weak signal that does not drift; the other columns are noise
    names = [f"x{place}" for place in range(_DRIFT_FEATURES)]
    return _NumberTable([*names, "class"], np.column_stack([rows.round(4), labels]))


def diabetes() -> Table:
    """Returns scikit-learn's 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004).

    The target is how far the disease had gone a year after the ten measurements.
    """
    names = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6", "progression"]
    parts = [_scikit_learn_rows(f"diabetes_{part}.csv.gz") for part in ("data_raw", "target")]
    return _NumberTable(names, np.column_stack(parts), Regression.name)


def drift_regression() -> Table:
    """Generates a noisy number whose weights on two columns turn through a quarter circle."""
    random = np.random.RandomState(SEED)
    angle = 2 * np.pi * np.linspace(0, 0.25, _DRIFT_ROWS)
    rows = random.normal(size=(_DRIFT_ROWS, _DRIFT_FEATURES))
    drifting = 2 * (rows[:, 0] * np.cos(angle) + rows[:, 1] * np.sin(angle))
    steady = 1.5 * np.abs(rows[:, 2])  # which no straight line fits; the other columns are noise
    load = 100 + 10 * (drifting + steady + random.normal(scale=0.5, size=_DRIFT_ROWS))
    names = [f"x{place}" for place in range(_DRIFT_FEATURES)]
    return _NumberTable([*names, "load"], np.column_stack([rows, load]).round(4), Regression.name)


TABLES = {
    "digits": digits,
    "drift": drift,
    "diabetes": diabetes,
    "drift-regression": drift_regression,
}


def _scikit_learn_rows(name: str, delimiter: str | None = None) -> NDArray[np.float64]:
    # Importing scikit-learn takes a second or two, and its file a few milliseconds to read.
    package = find_spec("sklearn")
    file = Path((package and package.origin) or "").parent / "datasets" / "data" / name
    if not file.is_file():
        raise LabError(f"scikit-learn's file {name} is missing. Install scikit-learn again.")
    return np.loadtxt(file, delimiter=delimiter)


class _NumberTable(Table):
    def __init__(
        self, names: list[str], rows: NDArray[np.float64], task: str | None = None
    ) -> None:
        super().__init__(names, names[-1], task)
        self._rows = rows

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        return {place: numbers(self._rows[:, place].copy()) for place in roles}
