"""The interface between the runner and a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.raw_rows import Schema
from labconsole.learners.info import Setting
from labconsole.tasks import Answer, ColumnType, Targets, Task, task_of

Features = NDArray[np.float32]
Labels = NDArray[np.int64]
Probabilities = NDArray[np.float64]
State = dict[str, NDArray[Any]]


class Rows(NamedTuple):
    x: Any  # This is a float32 matrix, unless the model `takes` another form.
    y: Targets


@dataclass(frozen=True)
class Context:
    """What a model may know before it sees a row.

    Parameters
    ----------
    features : int
        The columns of the matrix, after encoding.
    classes : int
        The classes of the whole stream. Labels run from 0 to ``classes - 1``. It is 0 for
        regression.
    seed : int, default 42
        The run's seed, for every random choice that the model makes.
    threads : int, default 1
        How many threads or worker processes the model may use.
    device : {"cpu", "cuda"}, default "cpu"
        Where a model with ``network = True`` runs.
    column_types : tuple of ColumnType, default ()
        For each given or derived column, its ``name``, its ``kind`` ("numeric", "categorical" or
        "code") and the slice of the matrix that holds it, ``features``.
    schema : tuple, default ()
        The runner sets this while the rows are still raw. A model always finds it empty.
    unscaled : bool, default False
        Whether `x` comes in the form that the model `takes`, and that is not the matrix.
    temporal : bool, default False
        Whether the order of the rows is time, so that the model is judged on what comes next.

    Examples
    --------
    >>> from labconsole.learners.base import Context
    >>> Context(features=4, classes=3).task.name
    'classification'
    """

    features: int
    classes: int
    seed: int = 42
    threads: int = 1
    device: str = "cpu"
    column_types: tuple[ColumnType, ...] = ()
    schema: Schema = ()
    unscaled: bool = False
    temporal: bool = False

    @property
    def task(self) -> Task:
        """What is predicted: it has the loss, the split and the check of an answer."""
        return task_of(self.classes)

    @property
    def regression(self) -> bool:
        return not self.classes


class Monitor:
    """Watches one fit. Either call raises `Cancelled` once the user has stopped the run."""

    def check(self) -> None:
        """Call it often: once a batch, or once a boosting round."""

    def epoch(
        self,
        epoch: int,
        train_loss: float | None = None,
        validation_loss: float | None = None,
        validation_score: float | None = None,
    ) -> None:
        """Report an epoch or round, from 0. The score is balanced accuracy, or R squared."""
        self.check()

    def log(self, name: str, value: float) -> None:
        """Report a figure of the model's own. It is stored with this segment's scores."""


class Learner(ABC):
    """The base of a model that learns a stream. Give it `fit` and `predict_proba`.

    For regression, name it in `tasks` and give it `predict(x)`, which returns one number a row in
    the target's own units and changes nothing in the learner.

    Parameters
    ----------
    context : Context
        The features, classes, seed, threads and device.
    settings : mapping
        A value for each of the class's `parameters`.

    Attributes
    ----------
    incremental : bool, default False
        If true, one object lives for the whole run and is given each segment once. If false, a
        new one is built for each fit, when `--retrain` says, on the segments of `--history`.
    uses_validation : bool, default True
        If false, nothing is held out: `train` has every row, in order, and `validation` none.
    tasks : tuple of str, default ("classification",)
        What it can predict: "classification", "regression" or both.
    takes : str, default "matrix"
        The form of `x` under `--preprocess running`. "matrix" is standardised and has no gaps.
        "codes" has unscaled numbers, NaN for a gap and a code for each level. "trees" is the same
        without the codes that would overfit, and "keys" adds a hash of each level. "dicts" has a
        dict a row, and "frame" is a pandas DataFrame of the raw columns. "nothing" is for a model
        that ignores the features. "hashed" learns nothing from the rows, for a private model.
    limits : Limits, optional
        The most rows, features and classes that it takes.
    parameters : dict of str to Parameter, optional
        The model's settings.
    quick : dict, optional
        Cheap settings for the unmeasured warm-up, such as ``{"epochs": 2}``.
    network : bool, default False
        Whether it runs on torch, on ``context.device``.

    Examples
    --------
    >>> import numpy as np
    >>> from labconsole import Learner
    >>> from labconsole.learners.base import Context, Monitor, Rows
    >>> class Shares(Learner):
    ...     def fit(self, train, validation, monitor):
    ...         self.counts = np.bincount(train.y, minlength=self.context.classes)
    ...     def predict_proba(self, x):
    ...         return np.tile(self.counts / self.counts.sum(), (len(x), 1))
    >>> model = Shares(Context(features=1, classes=2), {})
    >>> rows = Rows(np.zeros((4, 1), np.float32), np.array([0, 1, 1, 1]))
    >>> model.fit(rows, rows, Monitor())
    >>> model.predict_proba(rows.x[:1]).tolist()
    [[0.25, 0.75]]
    """

    incremental: ClassVar[bool] = False
    uses_validation: ClassVar[bool] = True
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    takes: ClassVar[str] = "matrix"

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        self.context = context
        self.settings: dict[str, Any] = dict(settings)

    @classmethod  # noqa: B027 - optional
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        """Lets an outside model refuse its settings with `LabError` before anything runs."""

    @abstractmethod
    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        """Learn from the rows, without changing them.

        Parameters
        ----------
        train, validation : Rows
            Each has a float32 matrix `x` and targets `y`: integer labels, or for regression
            numbers in their own units. Any class may be absent, and `validation` may be empty.
        monitor : Monitor
            Call its `check` often, or its `epoch` to record a curve, so that a run can be stopped.
            Its `log(name, value)` records any other figure.
        """

    def predict_proba(self, x: Features) -> Probabilities:
        """Predict, and change nothing in the learner.

        Parameters
        ----------
        x : ndarray of shape (rows, context.features)

        Returns
        -------
        ndarray of shape (rows, context.classes)
            Probabilities. Each row sums to 1.
        """
        raise NotImplementedError(f"{type(self).__name__} does not predict classes")

    # Not defined at run time, where it would hide the `predict` of a plug-in's other base.
    if TYPE_CHECKING:

        def predict(self, x: Features) -> Answer:
            raise NotImplementedError

    def state(self) -> State | None:
        """All that `load_state` needs to predict, and to go on learning, exactly as this would.

        The arrays hold numbers or bytes, never objects. None: this model cannot be saved.
        """
        return None

    def load_state(self, state: State) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot be loaded")

    def with_classes(self, classes: int, places: Labels) -> "Learner | None":
        """Return this model with more classes, of which `places` are its present ones.

        None says that it cannot gain a class.
        """
        return None

    def rows_kept(self) -> int | None:
        """Return how many training rows the model keeps on purpose, or None if it does not say."""
        return None

    def state_bytes(self) -> int | None:
        """Return the size of what the model keeps after a fit, or None if that is unknown."""
        state = self.state()
        return None if state is None else sum(array.nbytes for array in state.values())


def answer_of(learner: Learner, x: Any) -> Answer:
    """Return the numbers or the probabilities, whichever the learner's task asks for."""
    return learner.predict(x) if learner.context.regression else learner.predict_proba(x)
