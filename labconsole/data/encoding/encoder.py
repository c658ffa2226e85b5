"""An `Encoder` turns raw rows into what one model takes, and learns how from past rows alone."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.times import DAY
from labconsole.data.encoding.calendar import CYCLE_LENGTHS, WAVES, Cycle
from labconsole.data.encoding.level_table import LevelTable
from labconsole.data.encoding.raw_rows import RawRows, Schema, split_by_kind
from labconsole.data.encoding.scales import RunningScale, Values
from labconsole.data.table import LARGEST_FLOAT32
from labconsole.tasks import ColumnKind, ColumnType, Indices, Targets

MOST_CODES = 250  # LightGBM's 255 bins hold these and the unknown.
# A column with more levels than this gets target statistics.
_FEW_LEVELS = {"codes": 8, "trees": 8, "keys": 8, "dicts": 32}
SURPRISED_UP_TO = 32  # A model that has met no more levels has learnt little about new ones.
_FEWEST_ROWS_FOR_A_CODE = 2
_CLEAR_SIGNAL = 0.05  # Trees get the codes of a column that foretells this share of the variance.
_MOST_OUTPUTS = 4  # Statistics are kept for this many classes at most.
_BLOCKS = 16  # The first rows are cut into blocks, and each is encoded from those before it.
_MOST_WORDS = 24
_STAND_INS = 12
_CELLS_AT_ONCE = 2**18
_WORD = re.compile(r"\w+")


class Encoder:
    """The encoder's `form` is one of these. Its width depends on the schema alone.

    - "matrix" has standardised numbers without gaps, and one-hot levels.
    - "codes" has unscaled numbers with NaN for a gap, and a code for each level.
    - "trees" is the same, but a column of many levels has codes only if its statistics have
      predicted later rows well. A booster that may split on weak levels overfits them.
    - "keys" is like "trees", with codes for only a few levels, and then a key for every level.
    - "dicts" has a dict for each row, with raw numbers and the text of each level.

    Each adds the features of dates, and target statistics for words and for many levels.
    """

    def __init__(self, schema: Schema, form: str, classes: int) -> None:
        self.schema, self.form, self._classes = schema, form, classes
        matrix = form == "matrix"
        numeric, categorical = split_by_kind(schema)
        numbers = [(at, column) for at, column in enumerate(numeric) if column.used]
        categories = [(at, column) for at, column in enumerate(categorical) if column.used]
        parts = [(at, column, part) for at, column in numbers for part in column.derived]
        plain = [(at, column.name) for at, column in numbers if column.kind == "number"]
        spans = [(at, c.derived_name(p), p == "age") for at, c, p in parts if p in ("days", "age")]
        flagged = [(at, column) for at, column in numbers if column.flags_gaps and matrix]
        cyclic = [(at, column, part) for at, column, part in parts if part in CYCLE_LENGTHS]
        worded = [(at, column) for at, column in categories if column.derived]
        self._plain, self._spans, self._flagged, self._categories, self._worded = (
            np.array([entry[0] for entry in entries], np.intp)
            for entries in (plain, spans, flagged, categories, worded)
        )
        self._is_age = np.array([is_age for *_, is_age in spans], bool)
        self._time = next((at for at, column in enumerate(numeric) if column.is_time), 0)
        self._cycles = [(at, Cycle(part)) for at, _, part in cyclic]
        self._scale = RunningScale(len(plain) + len(spans))

        outputs = min(classes, _MOST_OUTPUTS) if classes > 2 else 1
        self._followed = np.arange(outputs) + (classes == 2)  # These classes have statistics.
        self._targets = RunningScale(outputs)
        self._levels, self._words = LevelTable(outputs), LevelTable(outputs)
        most = _FEW_LEVELS[form] if form == "keys" else MOST_CODES
        self._most_codes = np.array([c.one_hot if matrix else most for c in categorical], int)
        self._few = self._most_codes if matrix else _FEW_LEVELS[form]
        self._level_counts, self._code_counts = np.zeros((2, len(categorical)), np.intp)
        self._coded = np.full(len(categorical), form not in ("trees", "keys"))
        # Each column's statistics would have saved this much squared error on the rows so far.
        self._gains = np.zeros(len(categorical))

        def each(names: list[str], count: int, span: Any = None) -> list[ColumnType]:
            suffixes = [f" {n + 1}" for n in range(count)] if count > 1 else [""]
            names = [name + end for name in names for end in suffixes]
            return [ColumnType(name, ColumnKind.NUMERIC, 0, 1, span) for name in names]

        kind = ColumnKind.CATEGORICAL if matrix else ColumnKind.CODE
        sections = (
            each([name for _, name in plain] + [name for _, name, _ in spans], 1),
            each([column.derived_name("gap") for _, column in flagged], 1),
            each([column.derived_name(part) for _, column, part in cyclic], WAVES)
            if matrix
            else [each([c.derived_name(p)], 1, (0, CYCLE_LENGTHS[p]))[0] for _, c, p in cyclic],
            [
                ColumnType(c.name, kind, 0, c.one_hot if matrix else 1, (0, most))
                for _, c in categories
            ],
            each([column.derived_name("mean") for _, column in categories], outputs, (-1, 1)),
            each([column.derived_name("words") for _, column in worded], outputs, (-2, 2)),
            [ColumnType(c.name, ColumnKind.KEY, 0) for _, c in categories if form == "keys"],
        )
        types, starts, width = [], [0], 0
        for section in sections:
            for column_type in section:
                types.append(replace(column_type, start=width))
                width += column_type.width
            starts.append(width)
        self.column_types, self.features = tuple(types), max(width, 1)
        self._sections = [slice(*ends) for ends in pairwise(starts)]
        self._level_starts = np.array([t.start for t in types if t.kind != ColumnKind.NUMERIC], int)

    @property
    def nbytes(self) -> int:
        arrays = sum(array.nbytes for array in self._arrays().values())
        return arrays + self._levels.nbytes + self._words.nbytes

    def is_settled(self, table: RawRows) -> bool:
        """Whether each row of this table will become the same dict, whatever is learnt first."""
        first_level = partial(bisect_left, table.levels, key=itemgetter(0))
        return (
            self.form == "dicts"
            and not len(self._worded)
            and all(cycle.repeats() for _, cycle in self._cycles)
            and all(first_level(at + 1) - first_level(at) <= self._few for at in self._categories)
        )

    def learn(self, rows: RawRows, y: Targets, taught: NDArray[np.bool_] | None = None) -> Any:
        """Learn from rows that are in time order, and return them encoded for training.

        A row's target statistics come from earlier rows only. With `taught`, only those rows count.
        """
        counted = slice(None) if taught is None else taught
        if self.form == "matrix" or not self._scale.has_origins:
            for chunk in self._chunks(len(rows)):
                numbers = (
                    rows.numbers[chunk] if taught is None else rows.numbers[chunk][taught[chunk]]
                )
                self._scale.add(self._quantities(numbers))
            self._scale.settle()
        for at, cycle in self._cycles:
            cycle.add(rows.numbers[counted, at])
        x = self._blank(len(rows))
        entries = np.zeros((len(rows), 0), np.intp)
        if len(self._categories):
            entries = self._learn_levels(x, rows, y, taught)
        encoded = self._finished(x, rows, entries)
        self._levels.forget_rarest()
        self._words.forget_rarest()
        return encoded

    def transform(self, rows: RawRows) -> Any:
        return self._encoded(rows, self._entries(rows))

    def with_stand_ins(self, rows: RawRows) -> tuple[Any, Indices | None]:
        """Encode rows for prediction, and return the row that each encoded row stands for.

        A model has learnt nothing about an unknown level in a column of few levels. Such a row is
        repeated with typical levels in its place, so that the answers can be averaged.
        """
        entries = self._entries(rows)
        unknown = (entries == 0) & (self._level_counts[self._categories] <= SURPRISED_UP_TO)
        if self.form == "dicts" or not unknown.any():
            return self._encoded(rows, entries), None
        repeated = np.flatnonzero(unknown.any(axis=1)).repeat(_STAND_INS - 1)
        owners = np.sort(np.append(np.arange(len(rows)), repeated))
        entries, turns = entries[owners], np.arange(len(owners)) - np.searchsorted(owners, owners)
        for place in np.flatnonzero(unknown.any(axis=0)).tolist():
            typical = self._levels.typical(self._categories[place], _STAND_INS)
            cells = unknown[owners, place]
            entries[cells, place] = np.random.default_rng(place).permutation(typical)[turns[cells]]
        return self._encoded(rows[owners], entries), owners

    def renumbered(self, places: Indices) -> "Encoder":
        """Return a copy for labels among which `places` are the present classes."""
        encoder = Encoder(self.schema, self.form, self._classes)
        encoder.load_state(self.state() | {"followed": places[self._followed]})
        return encoder

    def known_levels(self) -> dict[str, list[str]]:
        """Return the text of the levels that have been learnt, by column. A gap is empty text."""
        names = [column.name for column in split_by_kind(self.schema)[1]]
        known: dict[str, list[str]] = {name: [] for name in names}
        for column, text in self._levels.levels:
            known[names[column]].append(text)
        return known

    def state(self) -> dict[str, NDArray[Any]]:
        state = {name: array.copy() for name, array in self._arrays().items()}
        for name, table in (("levels", self._levels), ("words", self._words)):
            state[f"{name}.text"], state[name] = table.state()
        return state

    def load_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self._arrays().items():
            array[...] = state[name].reshape(array.shape)
        for name, table in (("levels", self._levels), ("words", self._words)):
            table.load_state(state[f"{name}.text"], state[name], self._most_codes)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "scale": self._scale.table,
            "targets": self._targets.table,
            "followed": self._followed,
            "level_counts": self._level_counts,
            "code_counts": self._code_counts,
            "coded": self._coded,
            "gains": self._gains,
            **{f"cycle.{place}": cycle.turns for place, (_, cycle) in enumerate(self._cycles)},
        }

    def _learn_levels(
        self, x: NDArray[Any], rows: RawRows, y: Targets, taught: NDArray[np.bool_] | None
    ) -> Indices:
        """Fill in the target statistics, and return each cell's entry."""
        taught = np.ones(len(rows), bool) if taught is None else taught
        levels, cells = rows[taught].distinct_levels(self._categories)
        distinct = self._levels.enter(levels)
        new = np.flatnonzero(self._levels.rows[distinct] == 0).tolist()
        np.add.at(self._level_counts, [levels[place][0] for place in new], 1)
        if self.form == "keys":
            self._levels.give_keys(distinct[new], [levels[place][1] for place in new])
        words = self._word_entries(rows, learning=True)
        entries = distinct[cells] if taught.all() else self._entries(rows)
        many = self._categories[self._has_many_levels()]
        blocks = 1 if self._targets.count[0] else min(_BLOCKS, len(rows))
        for start, stop in pairwise(np.arange(blocks + 1) * len(rows) // blocks):
            block, kept = slice(start, stop), taught[start:stop]
            means = self._fill_statistics(x[block], entries[block], [w[block] for w in words])[kept]
            residuals = self._residuals(y[block][kept])
            self._gains[many] += np.einsum("rco,rco->c", means, 2 * residuals[:, None] - means)
            self._levels.add(entries[block][kept], residuals)
            for cells in words:
                self._words.add(cells[block][kept], residuals)
        self._levels.give_codes(
            distinct, self._code_counts, self._most_codes, _FEWEST_ROWS_FOR_A_CODE
        )
        # A column stays coded, since an incremental model's earlier trees may split on it.
        error = self._targets.count @ np.square(self._targets.deviation)
        self._coded |= (self._gains > _CLEAR_SIGNAL * error) | (self._level_counts <= self._few)
        return entries

    def _residuals(self, y: Targets) -> Values:
        if self._classes > _MOST_OUTPUTS and not self._targets.count[0]:
            counts = np.bincount(y, minlength=self._classes)
            self._followed[:] = np.argsort(-counts, kind="stable")[:_MOST_OUTPUTS]
        targets = (y[:, None] == self._followed if self._classes else y[:, None]).astype(float)
        self._targets.add(targets)
        return targets - self._targets.mean

    def _has_many_levels(self) -> NDArray[np.bool_]:
        return (self._level_counts > self._few)[self._categories]

    def _entries(self, rows: RawRows) -> Indices:
        if not len(self._categories):
            return np.zeros((len(rows), 0), np.intp)
        levels, cells = rows.distinct_levels(self._categories)
        return self._levels.find(levels)[cells]

    def _word_entries(self, rows: RawRows, *, learning: bool = False) -> list[Indices]:
        """Return for each text column the entries of each row's words, padded with 0."""
        columns = []
        for at in self._worded.tolist():
            levels, cells = rows.distinct_levels([at])
            words = [_WORD.findall(text.casefold())[:_MOST_WORDS] for _, text in levels]
            counts = np.array([len(some) for some in words], np.intp)
            entries = np.zeros((len(levels), counts.max(initial=0)), np.intp)
            look_up = self._words.enter if learning else self._words.find
            present = np.arange(entries.shape[1]) < counts[:, None]
            entries[present] = look_up([(at, word) for some in words for word in some])
            columns.append(entries[cells[:, 0]])
        return columns

    def _blank(self, rows: int) -> NDArray[Any]:
        return np.zeros((rows, self.features), np.float64 if self.form == "dicts" else np.float32)

    def _encoded(self, rows: RawRows, entries: Indices) -> Any:
        x = self._blank(len(rows))
        self._fill_statistics(x, entries, self._word_entries(rows))
        return self._finished(x, rows, entries)

    def _fill_statistics(self, x: NDArray[Any], entries: Indices, words: list[Indices]) -> Values:
        """Return the means of the columns with many levels, in the target's units."""
        many = np.flatnonzero(self._has_many_levels())
        if not len(many) and not words:
            return np.zeros((len(x), 0, len(self._followed)))
        means = self._levels.means(entries[:, many])
        deviation = self._targets.deviation
        deviation[deviation == 0] = np.inf
        features = many[:, None] * len(deviation) + np.arange(len(deviation))
        x[:, self._sections[4].start + features] = means / deviation
        for place, cells in enumerate(words):
            start = self._sections[5].start + place * len(deviation)
            x[:, start : start + len(deviation)] = self._words.means(cells).sum(axis=1) / deviation
        return means

    def _finished(self, x: NDArray[Any], rows: RawRows, entries: Indices) -> Any:
        """Fill in everything that owes nothing to the targets."""
        quantities, flags, calendar, levels = self._sections[:4]
        matrix = self.form == "matrix"
        for chunk in self._chunks(len(rows)):
            values = self._quantities(rows.numbers[chunk])
            if matrix:
                values = self._scale.standardised(values)
            elif self.form != "dicts":
                values = np.minimum(values - self._scale.origin, LARGEST_FLOAT32)
                values = np.maximum(values, -LARGEST_FLOAT32)
            x[chunk, quantities] = values
        if len(self._flagged):
            x[:, flags] = np.isnan(rows.numbers[:, self._flagged])
        for place, (at, cycle) in enumerate(self._cycles):
            if matrix:
                start = calendar.start + place * WAVES
                x[:, start : start + WAVES] = cycle.waves(rows.numbers[:, at])
            else:
                x[:, calendar.start + place] = cycle.positions(rows.numbers[:, at])
        codes = self._levels.codes[entries]
        if matrix:
            row, column = codes.nonzero()
            x[row, self._level_starts[column] + codes[row, column].astype(np.intp) - 1] = 1
        else:
            x[:, levels] = codes * self._coded[self._categories]
        if self.form == "keys":
            x[:, self._sections[6]] = self._levels.keys[entries]
        return self._dicts(x, rows) if self.form == "dicts" else x

    def _quantities(self, numbers: Values) -> Values:
        """Return the numeric columns, and then the dates as days since 1970 or before the time."""
        plain = numbers[:, self._plain] if len(self._plain) < numbers.shape[1] else numbers
        if not len(self._spans):
            return plain
        dates = numbers[:, self._spans]
        spans = np.where(self._is_age, numbers[:, self._time, None] - dates, dates) / DAY
        return np.concatenate([plain, spans], axis=1)

    def _dicts(self, x: Values, rows: RawRows) -> NDArray[np.object_]:
        """Leave out the gaps. A column has its text if its levels are few, or else statistics."""
        many = self._has_many_levels()
        x[:, self._sections[4]][:, ~many.repeat(len(self._followed))] = np.nan
        values = x.astype(object)
        levels, cells = rows.distinct_levels(self._categories)
        texts = np.array([text or np.nan for _, text in levels], object)
        values[:, self._sections[3]] = np.where(many, np.nan, texts[cells])
        names = [column.name for column in self.column_types]
        pairs = (zip(names, row, strict=False) for row in values.tolist())
        return np.array([{key: value for key, value in row if value == value} for row in pairs])

    def _chunks(self, rows: int) -> Iterator[slice]:
        step = max(64, _CELLS_AT_ONCE // self.features)
        return (slice(start, start + step) for start in range(0, rows, step))
