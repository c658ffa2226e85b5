"""These functions read a deployment's new rows, and give each a key by which it is known again."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.columns.times import oldest_first
from labconsole.data.encoding.level_matching import LevelMatcher, value_of
from labconsole.data.encoding.new_rows import KnownLevels, NewRows, reading_steps
from labconsole.data.encoding.raw_rows import Level, RawRows, Schema, split_by_kind
from labconsole.data.encoding.scales import Values
from labconsole.data.readers.spelling import is_missing_number
from labconsole.data.table import Numbers, as_categories
from labconsole.deployment.records import Terms
from labconsole.errors import LabError
from labconsole.learners.saving.model import SavedModel
from labconsole.tasks import Targets

Keys = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Labelled:
    x: Any  # These are `RawRows`, or the study's matrix.
    y: Targets
    times: Values  # These are NaN where a row has none.

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Labelled":
        return Labelled(self.x[rows], self.y[rows], self.times[rows])


def read_rows(model: SavedModel, source: Any, more: Sequence[dict[str, Any]] = ()) -> NewRows:
    """Read the model's columns, of which a few may be absent, and those of the steps in `more`."""
    steps = {step["name"]: {**step, "may_lack": True} for step in model.steps()}
    steps = {step["name"]: step for step in more} | steps
    if not (hasattr(source, "columns") or isinstance(source, str | os.PathLike | dict)):
        raise LabError("Give the rows as a file's path, a pandas DataFrame or a dict of one row.")
    return NewRows(source, list(steps.values()), model.origin, quiet=True)


class LabelledFile(NamedTuple):
    read: NewRows
    rows: Labelled
    has_label: NDArray[np.bool_]
    labelled_at: Values  # This is each row's own time if the file does not say.
    new_classes: list[str]  # Their labels follow those of the model's classes.


def read_labelled(terms: Terms, model: SavedModel, source: Any) -> LabelledFile:
    timing = tuple(column for column in (terms.time, terms.labelled_at) if column)
    extra = [{**step, "extra": True} for step in reading_steps(timing, unused=True)]
    target = model.target_step()
    read = read_rows(model, source, [target, *extra])
    moments = np.full((2, read.rows), np.nan)
    if timing:
        moments[: len(timing)] = read.raw_rows(timing, KnownLevels({})).numbers.T
    column, names = read.columns[target["name"]], model.class_names
    new: list[str] = []
    y: Targets
    if isinstance(column, Numbers) and not names:
        y, has_label = column.values, ~np.isnan(column.values)
    else:
        labels = as_categories(column)
        unknown = set(LevelMatcher(names, from_frame=read.from_frame).match(labels).unknown)
        texts = (text.strip() for text in labels.levels if text in unknown)
        new = list({value_of(t): t for t in texts if t and not is_missing_number(t)}.values())
        y = LevelMatcher([*names, *new], from_frame=read.from_frame).match(labels).places
        has_label = y >= 0
    rows = Labelled(model.encode(read), y, moments[0])
    return LabelledFile(read, rows, has_label, np.fmax(*moments), new)


def level_keys(levels: Sequence[Level]) -> Keys:
    """Spellings that a model takes for one level get one key."""
    texts = (f"{place} {value_of(text)}".removesuffix(".0") for place, text in levels)
    digests = (hashlib.blake2b(t.encode(errors="replace"), digest_size=8).digest() for t in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def row_keys(rows: Labelled, schema: Schema, *, chained: bool = False) -> Keys:
    """A key follows from the row's time, features and label, and from how many equals precede it.

    If `chained`, it follows from all the rows before it instead.
    """
    keys = cell_keys(rows, schema)
    if chained:
        return _mixed(keys + np.arange(len(keys), dtype=np.uint64)).cumsum()
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return keys


def cell_keys(rows: Labelled, schema: Schema) -> Keys:
    """Numbers count as float32, since file formats keep further digits unequally."""
    keys, x = np.zeros(len(rows), np.uint64), rows.x
    columns: list[NDArray[Any]] = [rows.times, rows.y.astype(np.float32)]
    if isinstance(x, RawRows):
        numeric, categorical = split_by_kind(schema)
        levels, cells = x.distinct_levels([at for at, c in enumerate(categorical) if c.used])
        keys += level_keys(levels)[cells].sum(axis=1, dtype=np.uint64)
        for values, column in zip(x.numbers.T, numeric, strict=True):
            if column.used:
                columns.append(values if column.kind == "date" else values.astype(np.float32))
    else:
        columns += list(x.T)
    for values in columns:
        bits = np.where(np.isnan(values), np.inf, values.astype(np.float64) + 0).view(np.uint64)
        keys = _mixed(keys + bits)
    return keys


def in_order(rows: Labelled) -> Labelled:
    """Sort the rows by time, as a stream is."""
    rows = rows[oldest_first(rows.times)]
    if isinstance(rows.x, RawRows):
        return replace(rows, x=replace(rows.x, places=np.arange(len(rows))))
    return rows


def _mixed(keys: Any) -> Keys:
    """This is the finaliser of SplitMix64."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)
