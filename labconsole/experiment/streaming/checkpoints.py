"""An incremental model's state after its latest segments, kept beside the session.

They stay out of the session file, which would grow by megabytes a segment and, for a model
that rehearses, hold rows of the data. A run's checkpoints go when it is done.
"""

from contextlib import suppress
from pathlib import Path

from labconsole.errors import LabError
from labconsole.learners.base import Learner
from labconsole.learners.saving import read_state, write_state
from labconsole.session.events import RunQueued


class Checkpoints:
    def __init__(self, session: Path, run: RunQueued) -> None:
        self._folder = session.with_name(f"{session.name}.checkpoints")
        self._run = run

    def save(self, segment: int, learner: Learner, *, keep_from: int) -> None:
        """`keep_from` is the last segment that the session is known to hold."""
        state = learner.state()
        if state is not None and not self._folder.is_symlink():
            write_state(self._path(segment), state, {"uid": self._run.uid})
            self._remove(before=keep_from)

    def load(self, segment: int, learner: Learner) -> bool:
        try:
            state, meta = read_state(self._path(segment))
        except LabError:
            return False
        if meta.get("uid") != self._run.uid:
            return False
        learner.load_state(state)
        return True

    def clear(self) -> None:
        if not self._folder.is_symlink():
            self._remove(before=None)
            with suppress(OSError):
                self._folder.rmdir()

    def _path(self, segment: int) -> Path:
        return self._folder / f"{self._run.run_id:d}-{segment:d}.npz"

    def _remove(self, before: int | None) -> None:
        for path in self._folder.glob(f"{self._run.run_id:d}-*.npz"):
            segment = path.stem.partition("-")[2]
            if segment.isdigit() and (before is None or int(segment) < before):
                path.unlink(missing_ok=True)
        if before is None:
            for cut_short in self._folder.glob(f".{self._run.run_id:d}-*.partial"):
                cut_short.unlink(missing_ok=True)
