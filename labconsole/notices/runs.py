"""Warnings about a plan, its runs and the file that records them."""

from collections.abc import Hashable
from typing import Any

from labconsole import text
from labconsole.notices.base import Notice


class ModelsLeftOut(Notice, kind="left-out"):
    dataset: str
    models: tuple[str, ...]
    task: str
    about_plan = missing = True

    def __str__(self) -> str:
        verb = "has" if len(self.models) == 1 else "have"
        models = text.listed(self.models, most=len(self.models))
        return f"Left out of {self.dataset}: {models} {verb} no {self.task} form."

    def concerns(self, run: Any) -> bool:
        return bool(run["dataset"] == self.dataset)


class OtherVersions(Notice, kind="versions"):
    changes: tuple[str, ...]
    about_plan = True

    def __str__(self) -> str:
        return f"The plan was made with {text.listed(self.changes, 20)}, so scores may differ."


class DecisionIgnored(Notice, kind="decision"):
    decision: str
    about_plan = True
    wording = "--decision {decision} chooses classes, so regression ignores it."

    def concerns(self, run: Any) -> bool:
        return run["decision"] is None


class CudaUnusable(Notice, kind="cuda"):
    error: str
    about_plan = True
    wording = "Networks run on the CPU. {error}"

    def concerns(self, run: Any) -> bool:
        return bool(run["network"])


class SameVariant(Notice, kind="same-variant"):
    left_out: str
    kept: str
    about_plan = True
    wording = "{left_out} is not run: on so short a stream it is the same model as {kept}."

    def concerns(self, run: Any) -> bool:
        return bool(run["variant"] == self.kept)


class ModelNote(Notice, kind="model"):
    """The model's `ModelInfo` has a note for the user, in its author's words."""

    model: str
    note: str
    about_plan = True
    wording = "{note}"

    def concerns(self, run: Any) -> bool:
        return bool(run["model"] == self.model)


class NotSavable(Notice, kind="not-saved"):
    model: str
    about_plan = missing = True
    wording = (
        "{model} will not be saved: it has no state() to write, and labconsole does not use pickle."
    )

    def concerns(self, run: Any) -> bool:
        return bool(run["model"] == self.model)


class NotSaved(Notice, kind="not-saved"):
    error: str
    missing = True
    wording = "{error}"


class NotAudited(Notice, kind="not-audited"):
    error: str
    missing = True
    wording = "Leakage was not measured: {error}"


class NotServed(Notice, kind="not-served"):
    batch: int
    error: str
    missing = True
    wording = "Serving in batches of {batch:,} was not measured: {error}"


class NoCheckpoint(Notice, kind="no-checkpoint"):
    error: str
    wording = "A resume will have to refit. {error}"


class MetricFailed(Notice, kind="metric"):
    error: str
    wording = "This run has no value of its metric. {error}"


class Crashed(Notice, kind="crash"):
    error: str
    wording = "{error} A resume tries it once more."


class ConstantPrediction(Notice, kind="constant"):
    segment: int  # from 0
    segments: int
    only_learnt: str | None  # "class" or "value", if the model had learnt only one
    one_per_kind = True

    def __str__(self) -> str:
        only = self.only_learnt
        cause = f"had learnt only one {only}" if only else "answered every row alike"
        return (
            f"At segment {self.segment + 1} of {self.segments} the model {cause}: a constant "
            "prediction, whose scores say little of the model."
        )


class TunedOnOtherStream(Notice, kind="tuning"):
    tuned_with: str
    run_with: str
    wording = "These settings were tuned with {tuned_with}, and this run has {run_with}."


class TunedBeforeEdit(Notice, kind="tuning"):
    model: str
    wording = "These settings were tuned before {model} was edited."


class TuningReplaced(Notice, kind="tuning"):
    model: str
    path: str
    backup: str
    wording = "This replaces the settings that {path} had for {model}. They are kept in {backup}."


class Busy(Notice, kind="busy"):
    cores: float
    during: str  # "run", "serving" or "idle"
    one_per_kind, topic = True, "a busy machine"

    def __str__(self) -> str:
        return (
            f"Other processes kept {text.number(self.cores, 2)} cores busy during "
            f"{BUSY_PERIODS[self.during]}, which can raise its time and energy. Close them, and "
            "measure again."
        )


BUSY_PERIODS = {
    "run": "this run",
    "serving": "the serving measurement",
    "idle": "the idle baseline",
}


class Suspended(Notice, kind="suspended"):
    seconds: float
    one_per_kind = True
    wording = (
        "labconsole stood still for about {seconds:.0f} s, as after Ctrl+Z. A phase that was open "
        "is charged that time and its energy, so measure it again."
    )


class PrecisionMissed(Notice, kind="precision"):
    name: str  # a variant or a command
    precision: float
    repeats: int
    reached: float | None
    has_joules: bool
    missing = True

    @property
    def likeness(self) -> Hashable:
        return self.kind, self.has_joules

    def __str__(self) -> str:
        asked = f"--precision {self.precision * 100:g}%"
        if not self.has_joules:
            return f"{asked} cannot be reached, since the runs of {self.name} have no joules."
        width = "no interval" if self.reached is None else f"an interval of ±{self.reached:.1%}"
        return (
            f"{asked} was not reached in {text.plural(self.repeats, 'repeat')}: the energy of "
            f"{self.name} has {width}. Raise --max-repeats, close other programs, or, if seeds or "
            "splits differ in cost, give more of them."
        )


class CommandFailed(Notice, kind="failed"):
    command: str
    error: str
    wording = "{command} failed ({error})."


class OtherMachine(Notice, kind="other-machine"):
    session: str
    changes: tuple[tuple[str, str, str], ...]  # each has a label, the old value and the new one

    def __str__(self) -> str:
        changes = "; ".join(f"{label} {old}, now {new}" for label, old, new in self.changes)
        return (
            f"The machine differs from that of {self.session} ({changes}), so a ratio may show "
            "the machine and not the command. Record the reference again here."
        )


class Unbilled(Notice, kind="unbilled"):
    wording = (
        "A run on a loaded dataset is billed for its phases `train` and `infer`, and this one has "
        "neither, so it has no joules. Mark them with run.phase()."
    )


class WorkersShareMeter(Notice, kind="shared-meter"):
    wording = (
        "Several workers share a machine, so a meter cannot tell their runs apart: their joules "
        "are unknown, and their times include each other's load. Use one worker a machine, or "
        "--meter estimate."
    )


class WorkersShareCpu(Notice, kind="shared-meter"):
    wording = "Several workers share a machine, so their times include each other's load."


class SearchUnmetered(Notice, kind="shared-meter"):
    wording = "This search is spread over a cluster, so its joules are unknown."


class FileMoved(Notice, kind="moved"):
    wording = (
        "The session's file was moved or deleted during the recording, which goes on in a whole "
        "copy under the first name. A moved file ends here."
    )


class DamagedLog(Notice, kind="damaged-log"):
    lost_bytes: int
    kept_as: str

    def __str__(self) -> str:
        return (
            "The end of this session's write-ahead log is damaged, as after a power cut, and its "
            f"last {text.size(self.lost_bytes)} cannot be used. All that came before is sound, "
            f"and a resume does the lost work again. The damaged log is kept as {self.kept_as}."
        )
