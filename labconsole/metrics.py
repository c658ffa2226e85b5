"""Every figure that a run has, declared once.

The SQL views, the CLI, the console and the report take their columns from `METRICS`. To add a
score, declare it here and compute it in `experiment/streaming/scoring.py`. Scores are stored by
name, so the session format stays as it is.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any

from labconsole import text
from labconsole.errors import LabError, suggest

TASKS = ("classification", "regression")
CLASSIFICATION = frozenset({"classification"})
REGRESSION = frozenset({"regression"})
# Keeps NetScore-T finite for a log loss of 0.
LOSS_FLOOR = 1e-7
# A user's function whose name has one of these words is better when lower.
_LOWER_IS_BETTER = {"error", "loss", "cost", "deviance"}


class Fold(Enum):
    """How a run's value follows from its segments."""

    LATEST = auto()  # pooled over the run where that is stored, or else the last segment's
    MEAN = auto()  # over the segments that have a value
    COST = auto()  # the sum over the billed phases
    NETSCORE = auto()  # the mean over segments of a score against its energy
    RUN = auto()  # not at all: it is measured once, on the final model


@dataclass(frozen=True)
class Metric:
    key: str  # its column in `results`
    name: str  # as it reads inside a sentence
    short: str  # as a narrow column's heading
    higher_is_better: bool
    show: Callable[[float | None], str] = text.score
    unit: str = ""
    fold: Fold = Fold.LATEST
    source: "Metric | None" = None  # the score that it is folded from, if not its own
    tasks: frozenset[str] | None = None  # None is every task
    uses_energy: bool = False
    bounds: tuple[float, float] = (0.0, math.inf)  # which no interval passes
    integer: bool = False
    headline: bool = False  # shown in the table that `run` prints
    in_target_units: bool = False  # so it is never averaged over datasets
    may_be_undefined: bool = False  # in a segment that was scored all the same

    @property
    def title(self) -> str:
        title = self.name[:1].upper() + self.name[1:]
        return f"{title} ({self.unit})" if self.unit else title

    @property
    def stored(self) -> bool:
        """Whether each segment stores a value under `key`."""
        return self.source is None and self.fold not in (Fold.COST, Fold.RUN)

    @property
    def sign(self) -> int:
        """Return the factor that makes a better value higher."""
        return 1 if self.higher_is_better else -1

    def as_error(self, value: float) -> float:
        """Return what a search minimises. Applying it again gives the score back."""
        return 1 - value if self.higher_is_better else value

    def applies_to(self, task: str) -> bool:
        return self.tasks is None or task in self.tasks


def _score(key: str, name: str, short: str, *, higher: bool, **more: Any) -> Metric:
    """A classifier's score, from 0 to 1 unless `bounds` says otherwise."""
    given: dict[str, Any] = {"bounds": (0.0, 1.0), "tasks": CLASSIFICATION, **more}
    return Metric(key, name, short, higher, **given)


def _error(key: str, name: str) -> Metric:
    return Metric(
        key, name, name, False, text.amount, tasks=REGRESSION, headline=True, in_target_units=True
    )


def _leakage(key: str, name: str, short: str) -> Metric:
    return Metric(key, name, short, False, fold=Fold.RUN, bounds=(0.0, 1.0))


def _cost(key: str, name: str, short: str, unit: str) -> Metric:
    energy = unit == "J"
    return Metric(
        key, name, short, False, text.number, unit, Fold.COST, uses_energy=energy, headline=True
    )


def _netscore(key: str, name: str, short: str, source: Metric) -> Metric:
    return Metric(
        key,
        name,
        short,
        higher_is_better=True,
        show=text.number,
        fold=Fold.NETSCORE,
        source=source,
        tasks=source.tasks,
        uses_energy=True,
        headline=True,
    )


ACCURACY = _score("balanced_accuracy", "balanced accuracy", "bal.acc", higher=True, headline=True)
F1 = _score("f1_macro", "macro F1", "F1", higher=True, headline=True)
LOG_LOSS = _score(
    "log_loss", "log loss", "log loss", higher=False, bounds=(0, math.inf), headline=True
)
AUC = _score("auc_roc", "AUC", "AUC", higher=True, headline=True, may_be_undefined=True)
AVERAGE_PRECISION = _score(
    "average_precision", "average precision", "AP", higher=True, may_be_undefined=True
)
CUSTOM = Metric(
    "custom_score",
    "custom score",
    "custom",
    higher_is_better=True,
    show=text.amount,
    bounds=(-math.inf, math.inf),
    may_be_undefined=True,
)
PREQUENTIAL = _score(
    "prequential_accuracy", "prequential accuracy", "preq.", higher=True, fold=Fold.MEAN
)
TRANSFER = _score("backward_transfer", "backward transfer", "BWT", higher=True, bounds=(-1, 1))
FORGETTING = _score("forgetting", "forgetting", "forget", higher=False, bounds=(-1, 1))
SEEN = _score("seen_accuracy", "accuracy on the tasks so far", "seen", higher=True)
MEAN_SEEN = _score(
    "mean_seen_accuracy",
    "mean accuracy on the tasks so far",
    "mean seen",
    higher=True,
    fold=Fold.MEAN,
    source=SEEN,
)
FORWARD = _score("forward_transfer", "forward transfer", "FWT", higher=True, bounds=(-1, 1))
OF_SCENARIOS = (SEEN, MEAN_SEEN, FORWARD)  # Only a run under --scenario has these.
STATE = Metric("state_bytes", "kept state", "state", False, text.size, integer=True)
TIME = _cost("seconds", "time", "time", "s")
ENERGY = _cost("joules", "energy", "energy", "J")
NET_ENERGY = replace(_cost("net_joules", "net energy", "net", "J"), bounds=(-math.inf, math.inf))
NETSCORE_BA = _netscore("netscore_ba", "NetScore-T of accuracy", "NS-BA", ACCURACY)
NETSCORE_LL = _netscore("netscore_ll", "NetScore-T of log loss", "NS-LL", LOG_LOSS)
MEAN_ACCURACY = _score(
    "mean_balanced_accuracy",
    "mean balanced accuracy over segments",
    "mean acc",
    higher=True,
    fold=Fold.MEAN,
    source=ACCURACY,
)
BRIER = _score("brier_score", "Brier score", "Brier", higher=False, bounds=(0, 2))
CALIBRATION = _score("calibration_error", "calibration error", "ECE", higher=False)
R2 = Metric(
    "r2",
    "R squared",
    "R2",
    higher_is_better=True,
    show=text.r_squared,
    tasks=REGRESSION,
    bounds=(-math.inf, 1.0),
    headline=True,
    may_be_undefined=True,
)
RMSE = _error("rmse", "RMSE")
MAE = _error("mae", "MAE")
NETSCORE_R2 = _netscore("netscore_r2", "NetScore-T of R squared", "NS-R2", R2)
MEMBERSHIP_AUC = _leakage("membership_auc", "membership AUC", "mem.AUC")
MEMBERSHIP_TPR = _leakage("membership_tpr", "members found at 1% false alarms", "found")
KEPT_ROWS = _leakage("kept_rows_share", "share of rows kept", "kept")
RECONSTRUCTION = replace(
    _leakage("reconstruction_gain", "reconstruction gain", "rebuilt"), bounds=(-math.inf, 1.0)
)
EPSILON = Metric("epsilon", "epsilon", "epsilon", False, text.number)

METRICS: tuple[Metric, ...] = (
    *(ACCURACY, F1, LOG_LOSS, AUC, PREQUENTIAL, TRANSFER, FORGETTING, STATE),
    *(TIME, ENERGY, NET_ENERGY, NETSCORE_BA, NETSCORE_LL),
    *(MEAN_ACCURACY, BRIER, CALIBRATION),
    *(R2, RMSE, MAE, NETSCORE_R2),
    *(MEMBERSHIP_AUC, MEMBERSHIP_TPR, KEPT_ROWS, RECONSTRUCTION, EPSILON),
    *(AVERAGE_PRECISION, CUSTOM),
    *OF_SCENARIOS,
)
BY_KEY = {metric.key: metric for metric in METRICS}
SEGMENT_METRICS = tuple(metric for metric in METRICS if metric.stored)
# A segment counts as scored if it has one of these.
MAIN_SCORES = (ACCURACY, LOG_LOSS, R2, RMSE)
# `--metric` takes these, or a function.
CHOICES = {
    metric.key: metric
    for metric in (
        *(ACCURACY, F1, LOG_LOSS, AUC, AVERAGE_PRECISION, BRIER, CALIBRATION, PREQUENTIAL),
        *(R2, RMSE, MAE),
    )
}

# The study ranks and tests these six.
RANKED = (ACCURACY, LOG_LOSS, ENERGY, TIME, NETSCORE_BA, NETSCORE_LL)
CONTINUAL = (PREQUENTIAL, TRANSFER, FORGETTING, STATE)
AUDITED = (MEMBERSHIP_AUC, MEMBERSHIP_TPR, KEPT_ROWS, RECONSTRUCTION)
LEAKAGE = (*AUDITED, EPSILON)  # These are shown only where a run has them.


def tasks_among(found: Iterable[object]) -> list[str]:
    """The tasks of some runs, classification first. It also stands in where no run has a task."""
    named = set(found)
    return [task for task in TASKS if task in named] or [TASKS[0]]


def is_function(name: object) -> bool:
    return isinstance(name, str) and ":" in name


@cache
def named(name: str) -> Metric:
    """Return the metric that `--metric` means. A user's function is not imported for this."""
    if is_function(name):
        function = name.rpartition(":")[2]
        higher = not _LOWER_IS_BETTER.intersection(function.lower().split("_"))
        return replace(CUSTOM, name=function, short=function, higher_is_better=higher)
    for metric in CHOICES.values():
        if name.lower() in (metric.key, metric.name.lower(), metric.short.lower()):
            return metric
    hint = suggest(name, [*CHOICES, "module:function"])
    raise LabError(f"There is no metric {name!r}. {hint}")


def canonical(name: str | None) -> str | None:
    """Return the name under which a session stores this choice of `--metric`."""
    return name if name is None or is_function(name) else named(name).key


def headline(task: str | None) -> Metric:
    """The score that ranks models by default. A run without a dataset has no task."""
    return R2 if task in REGRESSION else ACCURACY


def loss_of(task: str | None) -> Metric:
    return RMSE if task in REGRESSION else LOG_LOSS


def ranked(task: str | None) -> tuple[Metric, ...]:
    """What is ranked across datasets. RMSE is not, since each target has its own units."""
    return (R2, ENERGY, TIME, NETSCORE_R2) if task in REGRESSION else RANKED


def for_task(task: str) -> tuple[Metric, ...]:
    return tuple(metric for metric in METRICS if metric.applies_to(task))


def netscore(score: Metric, value: float, joules: float | None) -> float | None:
    """One segment's NetScore-T: its score, or the inverse of its loss, over log10(joules + 1).

    A score below 0 counts as 0, since more energy would otherwise make it look better.
    """
    if joules is None or not joules + 1 > 1:
        return None
    if score.higher_is_better:
        return max(value, 0.0) / math.log10(joules + 1)
    return 1 / (value + LOSS_FLOOR) / math.log10(joules + 1) if value + LOSS_FLOOR else None


def netscore_sql(score: Metric, value: str, joules: str) -> str:
    """`netscore` as an SQL expression of two others."""
    floored = f"CASE WHEN {value} < 0 THEN 0 ELSE {value} END"
    merit = floored if score.higher_is_better else f"1 / nullif({value} + {LOSS_FLOOR}, 0)"
    return f"CASE WHEN {joules} + 1 > 1 THEN {merit} / log10({joules} + 1) END"
