"""Tables with categories. A table is a list of each column's levels, with None for a number."""

import numpy as np
import pytest

from labconsole.learners import registry
from labconsole.learners.base import Context, Rows
from labconsole.tasks import column_types

MIXED = [3, None, 12, None, 2, None]


def context_of(table, classes=3):
    types = column_types(
        {"name": str(at), **({"levels": range(levels - 1)} if levels else {})}
        for at, levels in enumerate(table)
    )
    return Context(sum(each.width for each in types), classes, column_types=types)


def rows_of(table, rows, seed=0):
    """The label is the level of the first column, and the other columns are noise."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % table[0])
    parts = [np.eye(table[0])[y, 1:]]
    for levels in table[1:]:
        if levels:
            parts.append(np.eye(levels)[random.integers(levels, size=rows), 1:])
        else:
            parts.append(random.standard_normal((rows, 1)))
    return Rows(np.hstack(parts).astype(np.float32), y)


def small(name, context, **settings):
    info = registry.model_info(name)
    if problem := registry.missing_extra(info):
        pytest.skip(problem)
    return registry.create_learner(name, context, {**info.quick, **settings})
