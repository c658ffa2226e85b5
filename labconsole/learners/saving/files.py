"""Checkpoints and saved models: NumPy archives of plain arrays, with no pickle."""

import json
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from labconsole import __version__
from labconsole.data import limits
from labconsole.data.encoding.raw_rows import RawColumn, synthetic_rows
from labconsole.data.encoding.schema import PARTS
from labconsole.data.options import DATE_ORDERS, READING_OPTIONS, DataOptions
from labconsole.errors import LabError
from labconsole.files import drafted, made_from
from labconsole.learners.base import Context, Learner, State, answer_of
from labconsole.learners.info import Setting
from labconsole.learners.registry import create_learner
from labconsole.learners.saving import booster_trial
from labconsole.learners.saving.model import SavedModel
from labconsole.privacy.masking import is_masked, masked_setting
from labconsole.tasks import Classification, column_types, task_of
from labconsole.text import printable

# Format 2 added `task`. A file without it holds a classifier.
# Format 3 added `schema` with its encoder's arrays, `class_counts` and `rows_kept`.
FORMAT_VERSION = 3

_HEADER = "labconsole.json"
_FROM_MODEL = "$MODEL/"  # It starts a setting that was an absolute path.
_ARRAY_SUFFIX = ".npy"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_state(path: str | Path, state: State, meta: Mapping[str, Any]) -> None:
    """Writes the arrays and `meta`, which is JSON. The file appears whole or not at all."""
    header = json.dumps({"format": FORMAT_VERSION, "labconsole": __version__, "meta": dict(meta)})
    with drafted(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, header)
        for name, array in state.items():
            with archive.open(name + _ARRAY_SUFFIX, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_state(path: str | Path) -> tuple[State, dict[str, Any]]:
    """Read the arrays and `meta` of `write_state`, and check every byte against a checksum."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - failing to open it has its own message
    except OSError as error:
        raise LabError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if limits.swells(unpacked, os.fstat(file.fileno()).st_size) or archive.testzip():
                raise _damaged(path)
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise LabError(
                    f"{path} has format {header['format']}, and this labconsole reads up to "
                    f"{FORMAT_VERSION}. Upgrade labconsole."
                )
            state = {}
            for name in archive.namelist():
                if name != _HEADER:
                    with archive.open(name) as member:
                        state[name.removesuffix(_ARRAY_SUFFIX)] = _read_array(member)
            return state, dict(header["meta"])
    except _DAMAGE as error:
        raise _damaged(path) from error


def _read_array(member: IO[bytes]) -> NDArray[Any]:
    try:
        return np.lib.format.read_array(member, allow_pickle=False)
    except Exception as error:  # its header is parsed as Python, and may state any size
        raise ValueError("not an array") from error


def save_model(
    path: str | Path,
    name: str,
    learner: Learner,
    class_names: Sequence[str],
    encoding: Sequence[Mapping[str, Any]] = (),
    *,
    origin: Mapping[str, Any] | None = None,
    segments: int = 0,
    class_counts: Sequence[int] = (),
) -> bool:
    """Saves a fitted learner for `load_model`. False, and no file, if it cannot be saved.

    `encoding` says how each raw column becomes columns of the matrix; see `SavedModel`. `origin`
    is the stream's, and `segments` counts those that were learnt. With `class_counts`, the model
    makes the balanced decision.
    """
    state = learner.state()
    if state is None:
        return False
    meta = {
        "model": name,
        "task": learner.context.task.name,
        "settings": {k: _stored_setting(k, v, Path(path)) for k, v in learner.settings.items()},
        "features": int(learner.context.features),
        "class_names": list(class_names),
        "seed": int(learner.context.seed),
        "encoding": [dict(column) for column in encoding],
        "origin": dict(origin or {}),
        "segments": segments,
        "schema": [asdict(column) for column in learner.context.schema],
        "class_counts": list(class_counts),
        "rows_kept": learner.rows_kept(),
    }
    write_state(path, state, meta)
    return True


def _stored_setting(name: str, value: Setting, file: Path) -> Setting:
    if isinstance(value, str) and value.startswith("/"):
        return _FROM_MODEL + os.path.relpath(value, file.parent.resolve())
    return masked_setting(name, value)


def _loaded_setting(name: str, value: Setting, file: Path) -> Setting:
    if is_masked(value):
        raise LabError(f"Its secret {name} was not stored. Pass settings={{{name!r}: ...}}.")
    if isinstance(value, str) and value.startswith(_FROM_MODEL):
        return os.path.normpath(file.parent.resolve() / value.removeprefix(_FROM_MODEL))
    return value


def load_model(
    path: str | Path,
    *,
    allow_import: str | None = None,
    settings: Mapping[str, Setting] | None = None,
) -> SavedModel:
    """Load a model that `--save-models` or `SavedModel.save` wrote. It runs on the CPU.

    Parameters
    ----------
    path : str or Path
        The `.npz` file.
    allow_import : str, optional
        A file never decides what is imported. To load a model that was run as
        `package.module:Class`, give that same name here.
    settings : mapping, optional
        These replace stored settings. A secret one, such as an API key, must be given again.

    Returns
    -------
    SavedModel
        It has `predict`, `predict_proba`, `partial_fit`, `save`, `task` and `class_names`.

    Raises
    ------
    LabError
        If the file is damaged, foreign or of a newer format.
    """
    state, meta = read_state(path)
    name = meta.get("model")
    if not isinstance(name, str):
        raise LabError(f"{path} is not a saved model. Use a file from --save-models.")
    if ":" in name and name != allow_import:
        raise LabError(
            f"{path} holds the outside class {name!r}. "
            f"If you trust that code, pass allow_import={name!r}."
        )
    meta.setdefault("origin", {})  # early files have neither
    meta.setdefault("segments", 0)
    meta.setdefault("class_counts", [])
    try:
        context = _context(meta)
        _check_origin(meta["origin"])
        stored = dict(meta["settings"]) | dict(settings or {})
    except (LabError, AttributeError, *_DAMAGE) as error:
        raise _damaged(path) from error
    try:
        changed = {key: _loaded_setting(key, value, Path(path)) for key, value in stored.items()}
        learner = create_learner(name, context, changed)
        if name in booster_trial.LIBRARIES and "trees" in state:
            features = getattr(learner, "model", learner).context.features
            booster_trial.check_trees(name, state["trees"].tobytes(), features)
        learner.load_state(state)
        row = np.zeros((1, context.features), dtype=np.float32)
        answer = answer_of(learner, synthetic_rows(context.schema, 1) if context.schema else row)
        context.task.checked(answer, 1)
    except LabError as error:
        cause = printable(str(error))
        raise LabError(f"{path} cannot be loaded by this labconsole. {cause}") from error
    except Exception as error:  # each library has its own for arrays that do not fit
        raise _damaged(path) from error
    return SavedModel(
        name,
        learner,
        meta["class_names"],
        meta["encoding"],
        origin=meta["origin"],
        segments=meta["segments"],
        class_counts=meta["class_counts"],
        save_model=partial(_save_as_private_as, Path(path).absolute()),
    )


def _save_as_private_as(source: Path, *arguments: Any, **options: Any) -> bool:
    with made_from(source):
        return save_model(*arguments, **options)


def _context(meta: Mapping[str, Any]) -> Context:
    """Raises one of `_DAMAGE` unless the header is as `save_model` writes it."""
    features, names, encoding = meta["features"], meta["class_names"], meta["encoding"]
    columns, counts = column_types(encoding), meta["class_counts"]
    schema = tuple(
        RawColumn(**c | {"derived": tuple(c["derived"])}) for c in meta.get("schema", [])
    )
    sound = (
        _all_of(int, [features, meta["seed"], meta["segments"]])
        and 0 < features <= limits.MAX_COLUMNS + limits.MAX_ONE_HOT_WIDTH
        and 0 <= meta["segments"] < 2**31
        and _all_of(str, names)
        and len(names) <= limits.MAX_CLASSES
        and meta.get("task", Classification.name) == task_of(len(names)).name
        and _all_of(int, counts)
        and len(counts) in (0, len(names))
        and all(0 <= count < 2**62 for count in counts)
        and all(map(_is_raw_column, schema))
        and len({column.name for column in schema}) == len(schema)
        and sum(column.one_hot for column in schema) <= limits.MAX_ONE_HOT_WIDTH
        and _all_of(dict, encoding)
        and all(map(_is_column, encoding))
        and len({column.name for column in columns}) == len(columns)
        and (not columns or features == max(1, columns[-1].features.stop))
    )
    if not sound:
        raise ValueError("the header contradicts itself")
    return Context(features, len(names), meta["seed"], column_types=columns, schema=schema)


def _is_raw_column(column: RawColumn) -> bool:
    return (
        _all_of(str, [column.name, column.unit, column.date_format or ""])
        and column.kind in ("number", "date", "category")
        and set(column.derived) <= set(PARTS)
        and isinstance(column.one_hot, int)
        and column.one_hot >= 0
        and column.decimal in (".", ",")
        and column.date_order in (None, *DATE_ORDERS)
    )


def _is_column(column: Mapping[str, Any]) -> bool:
    if "levels" in column:
        return _all_of(str, column["levels"]) and _all_of(
            str, [column["name"], column.get("first", "")]
        )
    return (
        isinstance(column["name"], str)
        and all(math.isfinite(column[key]) for key in ("median", "mean", "scale"))
        and column["scale"] > 0
        and column.get("decimal", ".") in (".", ",")
        and isinstance(column.get("unit", ""), str)
    )


def _check_origin(origin: Mapping[str, Any]) -> None:
    reading = origin.get("reading", {})
    if set(reading) - set(READING_OPTIONS):
        raise ValueError("a saved model chooses nothing but how a file is read")
    for values in origin.get("replaced", {}).values():
        if not all(isinstance(value, str | None) for value in values.values()):
            raise ValueError("a value is replaced by text, or by a gap")
    DataOptions(target=origin.get("target"), **reading)


def _all_of(kind: type, values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _damaged(path: str | Path) -> LabError:
    return LabError(f"{path} is damaged, or was not saved by labconsole. Use another copy of it.")
