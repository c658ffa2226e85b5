"""Checkpoints and saved models: NumPy archives of plain arrays, with no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from labconsole import __version__
from labconsole.errors import LabError
from labconsole.learners.base import Context, Learner, State
from labconsole.learners.registry import create_learner
from labconsole.learners.saved import SavedModel

FORMAT_VERSION = 1

_HEADER = "labconsole.json"
_ARRAY_SUFFIX = ".npy"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_state(path: str | Path, state: State, meta: Mapping[str, Any]) -> None:
    """Writes the arrays and `meta`, which is JSON. The file appears whole or not at all."""
    path = Path(path)
    header = json.dumps({"format": FORMAT_VERSION, "labconsole": __version__, "meta": dict(meta)})
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(_HEADER, header)
                for name, array in state.items():
                    with archive.open(name + _ARRAY_SUFFIX, "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise LabError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Free some space, or choose another folder."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def read_state(path: str | Path) -> tuple[State, dict[str, Any]]:
    """The arrays and `meta` of `write_state`. Every byte of them is checked against a checksum."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - failing to open it has its own message
    except OSError as error:
        raise LabError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            if archive.testzip() is not None:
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
                        array = np.lib.format.read_array(member, allow_pickle=False)
                    state[name.removesuffix(_ARRAY_SUFFIX)] = array
            return state, dict(header["meta"])
    except _DAMAGE as error:
        raise _damaged(path) from error


def save_model(
    path: str | Path,
    name: str,
    learner: Learner,
    class_names: Sequence[str],
    encoding: Sequence[Mapping[str, Any]] = (),
) -> bool:
    """Saves a fitted learner for `load_model`. False, and no file, if it cannot be saved.

    `encoding` says how each raw column becomes columns of the matrix; see `SavedModel`.
    """
    state = learner.state()
    if state is None:
        return False
    meta = {
        "model": name,
        "settings": learner.settings,
        "features": int(learner.context.features),
        "class_names": list(class_names),
        "seed": int(learner.context.seed),
        "encoding": [dict(column) for column in encoding],
    }
    write_state(path, state, meta)
    return True


def load_model(path: str | Path, *, allow_import: str | None = None) -> SavedModel:
    """A model that `--save-models` saved, ready to predict on the CPU.

    A file never decides what is imported: to load a model that was run as `package.module:Class`,
    give that same name as `allow_import`.
    """
    state, meta = read_state(path)
    try:
        name = meta["model"]
        if ":" in name and name != allow_import:
            raise LabError(
                f"{path} holds the outside class {name!r}. "
                f"If you trust that code, pass allow_import={name!r}."
            )
        context = Context(meta["features"], len(meta["class_names"]), meta["seed"])
        changed, encoding = dict(meta["settings"]), meta["encoding"]
    except (KeyError, TypeError, ValueError) as error:
        raise LabError(f"{path} is not a saved model. Use a file from --save-models.") from error
    try:
        learner = create_learner(name, context, changed)
    except LabError as error:
        raise LabError(f"{path} cannot be loaded by this labconsole. {error}") from error
    try:
        learner.load_state(state)
        learner.predict_proba(np.zeros((1, context.features), dtype=np.float32))
    except Exception as error:  # each library has its own for arrays that do not fit
        raise _damaged(path) from error
    return SavedModel(name, learner, meta["class_names"], encoding)


def _damaged(path: str | Path) -> LabError:
    return LabError(f"{path} is damaged, or was not saved by labconsole. Use another copy of it.")
