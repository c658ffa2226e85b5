"""Models that start from pretrained weights, which a process loads once."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from labconsole.errors import LabError
from labconsole.learners.base import Learner
from labconsole.learners.info import Setting
from labconsole.text import printable


class PretrainedLearner(Learner):
    """A `Learner` whose weights are loaded before anything is measured. Give it `load_weights`.

    Parameters
    ----------
    context, settings
        As for `Learner`.

    Attributes
    ----------
    weights : object
        What `load_weights` returned. Every fit and run of the process shares it, so train a copy.
    weights_settings : tuple of str, default ()
        The settings that choose the weights, such as a checkpoint's path.

    Examples
    --------
    >>> from labconsole import PretrainedLearner
    >>> from labconsole.learners.base import Context
    >>> class Slope(PretrainedLearner):
    ...     tasks = ("regression",)
    ...     @classmethod
    ...     def load_weights(cls, settings, task, device):
    ...         print("loading")
    ...         return 2.0
    ...     def fit(self, train, validation, monitor):
    ...         self.offset = (train.y - self.weights * train.x[:, 0]).mean()
    ...     def predict(self, x):
    ...         return self.weights * x[:, 0] + self.offset
    >>> [Slope(Context(features=1, classes=0), {}).weights for _ in range(2)]
    loading
    [2.0, 2.0]
    """

    weights_settings: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @abstractmethod
    def load_weights(cls, settings: Mapping[str, Setting], task: str, device: str) -> Any:
        """Read the weights. It is called once in a process for each combination of arguments.

        Parameters
        ----------
        settings : mapping
            Only those that `weights_settings` names.
        task : {"classification", "regression"}
        device : {"cpu", "cuda"}
        """

    @property
    def weights(self) -> Any:
        return weights_of(type(self), self.settings, self.context.task.name, self.context.device)


def weights_of(
    learner: type[PretrainedLearner], settings: Mapping[str, Setting], task: str, device: str
) -> Any:
    names = learner.weights_settings
    if isinstance(names, str) or not set(names) <= settings.keys():
        raise LabError(
            f"{learner.__name__}.weights_settings cannot be {names!r}. "
            "Give a tuple of names from its parameters."
        )
    return _loaded(learner, tuple((name, settings[name]) for name in names), task, device)


@cache
def _loaded(
    learner: type[PretrainedLearner],
    chosen: tuple[tuple[str, Setting], ...],
    task: str,
    device: str,
) -> Any:
    try:
        return learner.load_weights(dict(chosen), task, device)
    except LabError:
        raise
    except (Exception, SystemExit) as error:
        cause = printable(f"{type(error).__name__}: {error}")
        blamed = " and ".join(f"{name}={value!r}" for name, value in chosen) or "its load_weights"
        raise LabError(
            f"{learner.__name__} could not load its pretrained weights ({cause}). "
            f"Check {blamed}, on the machine that runs it."
        ) from error
