"""These functions rebuild rows from what a model keeps, and measure how near they come to rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from labconsole.experiment.leakage.attributes import attributes_of
from labconsole.experiment.leakage.membership import Numbers
from labconsole.experiment.leakage.tables import tables_in
from labconsole.learners.base import Features, Learner

_ROWS_AT_ONCE = 1_024
_FARTHEST = 3  # In deviations. A few outliers would otherwise decide the mean distance.


class Reconstruction(NamedTuple):
    rebuilt: int  # how many rows were made
    distances: Numbers  # from each given row to the nearest of them; all equal if there is none


def reconstruct(
    model: Learner, rows: Features, check: Callable[[], None], *, whole_state: bool
) -> Reconstruction | None:
    """Only the measuring sees `rows`. None says that the model shows nothing to rebuild from."""
    state, attributes = model.state(), attributes_of(model)
    if state and "waiting" in state and hasattr(getattr(model, "module", None), "attention"):
        from labconsole.experiment.leakage.inversion import invert  # imports torch

        tables, rows = [invert(model, check)], getattr(model, "scaling", np.asarray)(rows)
    elif state and "clusters.mean" in state and attributes.transforms:
        rows = attributes.transforms[0](rows)
        tables = [state["clusters.mean"][:, : rows.shape[1]]]  # A numeric target follows them.
    else:
        arrays = state.items() if whole_state and state else attributes.arrays
        tables = list(tables_in(arrays, rows.shape[1], model.context.task.outputs))
    if not (rebuilt := sum(map(len, tables))):
        return None if state is None else Reconstruction(0, np.ones(len(rows)))
    true, guesses = (np.nan_to_num(x).astype(np.float64) for x in (rows, np.concatenate(tables)))
    centre, unit = true.mean(axis=0), true.std(axis=0)
    unit[unit < 1e-9] = np.inf  # A constant column tells no rows apart.
    true, guesses = (((x - centre) / unit).clip(-_FARTHEST, _FARTHEST) for x in (true, guesses))
    distances = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        check()
        some = true[start : start + _ROWS_AT_ONCE]
        distances.append(pairwise_distances_argmin_min(some, guesses)[1])
    return Reconstruction(rebuilt, np.concatenate(distances).round(5))
