"""A `Folder` reads and changes a deployment's files.

`deployment.json` names the files of the present state and of the one before. An update writes new
files and then replaces that one, so a reader or a kill meets either the old state or the new.
"""

import fcntl
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from labconsole.deployment.records import State, Terms
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.files import made_from, try_lock, write_whole
from labconsole.learners.base import State as Arrays
from labconsole.learners.info import Setting
from labconsole.learners.saving.files import load_model, read_state, write_state
from labconsole.learners.saving.model import SavedModel

FORMAT_VERSION = 1
INDEX, SESSION, _LOCK = "deployment.json", "updates.duckdb", ".lock"
_PARTS = ("model", "levels", "learnt")
_PART_FILE = re.compile(rf"({'|'.join(_PARTS)})-\d+\.npz")


@dataclass(frozen=True)
class Folder:
    path: Path
    allow_import: Collection[str] = ()
    settings: Mapping[str, Setting] = field(default_factory=dict)

    @property
    def index(self) -> Path:
        return self.path / INDEX

    def read(self) -> tuple[Terms, State, State | None]:
        """Return the terms, the present state and the one before."""
        try:
            stored = json.loads(self.index.read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise LabError(f"{self.path} was made by a newer labconsole. Upgrade labconsole.")
            states = [State.from_json(state) for state in stored["states"]]
            if not all(_PART_FILE.fullmatch(s.files[part]) for s in states for part in _PARTS):
                raise ValueError("it names a foreign file")
            return Terms.from_json(stored["terms"]), states[0], next(iter(states[1:]), None)
        except (FileNotFoundError, NotADirectoryError):
            raise LabError(
                f"{self.path} is not a deployment. Make one with `labconsole deploy`."
            ) from None
        except OSError as error:
            raise LabError(f"Cannot read {self.index}: {error.strerror}.") from error
        except (ValueError, TypeError, LookupError) as error:
            raise LabError(f"{self.index} is damaged. Restore it, or deploy again.") from error

    def commit(self, terms: Terms, *states: State) -> None:
        """Make the first state the present one, and delete the files that none of them needs."""
        stored = {"format": FORMAT_VERSION, "terms": terms, "states": states}
        write_whole(self.index, json.dumps(stored, default=asdict))
        needed = {name for state in states for name in state.files.values()}
        for file in self.path.iterdir():
            is_ours = _PART_FILE.search(file.name) or file.name.startswith(f".{INDEX}")
            if is_ours and file.name not in needed:
                file.unlink()

    def new_file(self, state: State, part: str) -> Path:
        state.files[part] = f"{part}-{state.number}.npz"
        return self.path / state.files[part]

    def arrays(self, state: State, part: str) -> tuple[Arrays, dict[str, Any]]:
        return read_state(self.path / state.files[part])

    def write_private(self, state: State, part: str, arrays: Arrays, meta: Mapping) -> None:
        """Write a part for its owner alone. The folder must be locked."""
        with made_from(self.path / _LOCK):
            write_state(self.new_file(state, part), arrays, meta)

    def model(self, terms: Terms, state: State) -> SavedModel:
        self.check_trusted(terms.model)
        file = self.path / state.files["model"]
        return load_model(file, allow_import=terms.model, settings=self.settings)

    def check_trusted(self, name: str) -> None:
        if ":" in name and name not in self.allow_import:
            raise LabError(
                f"{self.path} would import and run {name}. If you trust it, add "
                f"--allow-import {name}, or from Python allow_import={name!r}."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other process is changing the folder."""
        lock = self.path / _LOCK
        try:
            file = lock.open("a")
            lock.chmod(0o600)
        except OSError as error:
            raise LabError(
                f"Cannot change {self.path}: {error.strerror}. Only its owner can."
            ) from error
        with file:
            if not try_lock(file):
                say(f"Waiting for another update of {self.path}")
                fcntl.flock(file, fcntl.LOCK_EX)
            yield
