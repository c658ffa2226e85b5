"""A `Deployment` predicts, updates and reports from Python, as the commands do."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from labconsole.data.table import Column
from labconsole.deployment.columns import ColumnWatch
from labconsole.deployment.folder import SESSION, Folder
from labconsole.deployment.rows import read_rows
from labconsole.errors import LabError
from labconsole.learners.info import Setting
from labconsole.learners.runtime import limit_threads
from labconsole.learners.saving.model import SavedModel

if TYPE_CHECKING:
    from labconsole.deployment.status import DeploymentStatus
    from labconsole.deployment.updating import Update
    from labconsole.power.settings import MeterSettings


class Answers(NamedTuple):
    answers: NDArray[Any]  # Each row has a class name, or a number.
    probabilities: NDArray[Any] | None  # There is a column for each of `classes`.
    classes: tuple[str, ...]
    problems: dict[str, str]  # This says what is wrong with each faulty column.
    copied: dict[str, Column]


class Deployment:
    """This opens a folder that `deploy` made. It follows the updates of other processes.

    Parameters
    ----------
    path : str or path
    allow_import : str or collection of str, optional
        A folder never decides what is imported. Name an outside model or metric here.
    settings : mapping, optional
        The model's secret settings, which are not stored.

    Attributes
    ----------
    session : pathlib.Path
        The session that the updates are measured into.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        allow_import: str | Collection[str] = (),
        settings: Mapping[str, Setting] | None = None,
    ) -> None:
        trusted = [allow_import] if isinstance(allow_import, str) else allow_import
        self._folder = Folder(Path(path).expanduser().absolute(), trusted, settings or {})
        self._folder.read()
        self.session = self._folder.path / SESSION
        self._index = os.fspath(self._folder.index)
        self._loaded: tuple[object, SavedModel, ColumnWatch] | None = None

    def predict(self, rows: Any, *, copy: Sequence[str] = ()) -> Answers:
        """Predict a file's path, a pandas DataFrame, or a dict of one row. None needs labels.

        The result has `answers`, `probabilities` for its `classes`, and `problems` by column.
        """
        model, watch = self._present()
        problems, copied = {}, {}
        if copy or not isinstance(rows, dict) or (x := model.plain_row(rows)) is None:
            read = read_rows(model, rows, [{"name": name, "levels": ()} for name in copy])
            x, copied = model.encode(read), {name: read.columns[name] for name in copy}
            problems = watch.problems(x, read)
        with nullcontext() if len(x) == 1 else limit_threads(1):  # It would cost more than a row.
            answer = model.answer(x)
        probabilities = answer if model.class_names else None
        return Answers(model.decide(answer), probabilities, model.class_names, problems, copied)

    def update(self, rows: Any, *, meter: "str | MeterSettings" = "auto") -> "Update":
        """Score the model on new labelled rows, and then update or refit it by its policy.

        The result has `steps`, and counts the rows that are `waiting` for a label or `skipped`.
        """
        from labconsole.deployment.updating import update
        from labconsole.power.settings import MeterSettings

        return update(self._folder, rows, MeterSettings(meter) if isinstance(meter, str) else meter)

    def roll_back(self) -> None:
        """Undo the last update."""
        from labconsole.deployment.updating import roll_back

        roll_back(self._folder)

    def status(self) -> "DeploymentStatus":
        """The result has `ok`, `surely_worse`, `problems`, and a record for each of `periods`."""
        from labconsole.deployment.status import DeploymentStatus

        return DeploymentStatus(*self._folder.read()[:2])

    def _present(self) -> tuple[SavedModel, ColumnWatch]:
        while True:
            version = self._version()
            if self._loaded and self._loaded[0] == version:
                return self._loaded[1:]
            terms, state, _ = self._folder.read()
            try:
                model = self._folder.model(terms, state)
                levels = self._folder.arrays(state, "levels")[0]["levels"]
            except LabError:
                if self._version() == version:  # Otherwise an update has just deleted the files.
                    raise
            else:
                self._loaded = version, model, ColumnWatch(model, state.bands, levels)

    def _version(self) -> object:
        try:
            status = os.stat(self._index)  # noqa: PTH116 - this is paid for every row
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
