"""A `StreamJob` streams one dataset through one model."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from labconsole.errors import LabError
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.streaming.checkpoints import Checkpoints, FinishedSegment
from labconsole.experiment.streaming.holdout import HoldoutRun
from labconsole.experiment.streaming.model import StreamModel
from labconsole.experiment.streaming.serving import serve
from labconsole.experiment.streaming.temporal import TemporalRun
from labconsole.learners.registry import imported_info
from labconsole.notices.runs import NotSaved


@dataclass(eq=False, kw_only=True)
class StreamJob(Job):
    checkpoints: Checkpoints | None = None
    earlier: list[FinishedSegment] = field(default_factory=list)  # by earlier attempts

    def work(self, running: RunContext) -> None:
        protocol = TemporalRun if self.stream.temporal else HoldoutRun
        # The path is fixed now, since the model may change directory. Repeats are not saved.
        folder = None if self.spec.repeat else self.plan.save_models
        path = self.model_file(folder).absolute() if folder else None
        predictions = None if self.spec.repeat else self.predictions_file()
        with running.warmed_up(self.spec):
            run = protocol(self.spec, self.stream, running, self.checkpoints)
            learner = run.to_the_end(self.earlier)
            if predictions:
                from labconsole.experiment.streaming.predictions import write_part  # imports Arrow

                write_part(predictions, self.run, self.stream, run.objective, run.scorer.rows())
            if path and imported_info(self.run.model).savable:
                self._save(path, run.model, running)
            if self.plan.leakage and not self.spec.repeat:
                from labconsole.experiment.leakage.audit import audit  # imports SciPy

                audit(self, running, run.model)
            if self.plan.serve and not self.spec.repeat:
                serve(
                    running, self.spec, self.stream, learner, run.predicted_rows(), self.plan.serve
                )

    def predictions_file(self) -> Path | None:
        given = self.plan.save_predictions
        return Path(given).expanduser().absolute() if given else None

    def model_file(self, folder: str | Path) -> Path:
        """Return a path that no other run of any session can have."""
        run = self.run
        dataset = Path(self.stream.summary.name).name  # Namesakes are called by their paths.
        words = f"{dataset[:60]}_{run.variant[:80]}_seed{run.seed}_{run.uid[:8]}"
        name = re.sub(r"[^\w=.-]+", "-", words, flags=re.ASCII).strip(".-")
        return Path(folder).expanduser() / f"{name}.npz"

    def _save(self, path: Path, model: StreamModel, running: RunContext) -> None:
        stream = self.stream
        try:
            if not model.write(path, stream.summary.class_names, stream.encoding, stream.origin):
                raise LabError(f"{self.run.model} gave no state, so it was not saved.")
        except LabError as error:
            running.run.recorder.warn(NotSaved(str(error)), run_id=self.run.run_id)
