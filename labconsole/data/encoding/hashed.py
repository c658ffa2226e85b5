"""A `HashedEncoder` learns nothing, so each row's features depend on that row alone."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.raw_rows import RawRows, Schema, split_by_kind
from labconsole.tasks import ColumnKind, ColumnType, Targets

_BITS = 8  # Two levels get the same features once in 256 times.


class HashedEncoder:
    """A number or a date becomes its asinh, and a level becomes a sign for each bit of its hash.

    It stands in for an `Encoder`. Its `schema` omits what the first segment's rows decided.
    """

    nbytes = 0

    def __init__(self, schema: Schema) -> None:
        self.schema = tuple(
            replace(c, flags_gaps=False, one_hot=0, derived=c.derived if c.kind == "date" else ())
            for c in schema
        )
        numeric, categorical = split_by_kind(schema)
        self._numbers = [
            at
            for at, c in enumerate(numeric)
            if c.used and (c.kind == "number" or {"days", "age"} & set(c.derived))
        ]
        self._categories = [at for at, c in enumerate(categorical) if c.used]
        types = [
            ColumnType(numeric[at].name, ColumnKind.NUMERIC, place)
            for place, at in enumerate(self._numbers)
        ]
        for place, at in enumerate(self._categories):
            start = len(self._numbers) + place * _BITS
            types.append(ColumnType(categorical[at].name, ColumnKind.CATEGORICAL, start, _BITS))
        self.column_types, self.features = tuple(types), max(1, sum(t.width for t in types))

    def transform(self, rows: RawRows) -> NDArray[np.float32]:
        """A gap in a numeric column stays NaN."""
        x, start = np.zeros((len(rows), self.features), np.float32), len(self._numbers)
        x[:, :start] = np.arcsinh(rows.numbers[:, self._numbers])
        if self._categories and len(rows):
            levels, cells = rows.distinct_levels(self._categories)
            texts = (text.casefold().encode(errors="backslashreplace") for _, text in levels)
            hashes = np.array([blake2b(text).digest()[0] for text in texts], np.uint8)
            x[:, start:] = np.unpackbits(hashes[cells], axis=1) - 0.5
        return x

    def learn(self, rows: RawRows, y: Targets, taught: object = None) -> NDArray[np.float32]:
        return self.transform(rows)

    def with_stand_ins(self, rows: RawRows) -> tuple[NDArray[np.float32], None]:
        return self.transform(rows), None

    def known_levels(self) -> dict[str, list[str]]:
        return {}

    def state(self) -> dict[str, NDArray[Any]]:
        return {}

    def load_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        pass
