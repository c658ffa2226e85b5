"""imlp-lean as scikit-learn estimators."""

from typing import Any

from labconsole.learners.base import Features
from labconsole.learners.estimators.stream import (
    StreamClassifier,
    StreamEstimator,
    StreamRegressor,
    with_settings,
)
from labconsole.learners.registry import full_settings
from labconsole.tasks import Answer

_DEFAULTS: dict[str, Any] = full_settings("imlp-lean", {})


@with_settings
class _IMLPLeanEstimator(StreamEstimator):
    """A narrow MLP and a small forest that learn by segments, and keep clusters in place of rows.

    A DataFrame may have gaps, categories, text and dates, which it encodes from past rows. An array
    has numbers and gaps. It scales the columns itself.

    Parameters
    ----------
    hidden, depth : the hidden layers' width and number.
    embedding : embedding units, shared out among the columns.
    epochs, batch_size : passes over the first segment, and real rows in a batch.
    learning_rate : the size of a step.
    average : decay of the moving average of the weights, which predicts.
    clusters : the most clusters in the memory; 0 turns rehearsal off.
    spread : the standard deviation of synthetic rows, as a share of their cluster's.
    trees, first_trees, tree_depth : the most trees, those grown on the first segment, and the
        most cuts on the way to a leaf. With no trees the network predicts alone.
    keep_rows : the most past rows that it keeps and learns again, in place of clusters.
    autograd : whether the network runs on torch, and not compiled, even on the CPU.
    """

    model_name = "imlp-lean"
    _takes_tables = True

    hidden: int = _DEFAULTS["hidden"]
    depth: int = _DEFAULTS["depth"]
    embedding: int = _DEFAULTS["embedding"]
    epochs: int = _DEFAULTS["epochs"]
    batch_size: int = _DEFAULTS["batch_size"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    average: float = _DEFAULTS["average"]
    clusters: int = _DEFAULTS["clusters"]
    spread: float = _DEFAULTS["spread"]
    trees: int = _DEFAULTS["trees"]
    first_trees: int = _DEFAULTS["first_trees"]
    tree_depth: int = _DEFAULTS["tree_depth"]
    keep_rows: int = _DEFAULTS["keep_rows"]
    autograd: bool = _DEFAULTS["autograd"]

    def _answer(self, block: Features) -> Answer:
        learner: Any = self.learner_
        return learner.answer(block, precise=True)


class IMLPLeanClassifier(StreamClassifier, _IMLPLeanEstimator):
    """imlp-lean for classes.

    {settings}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = IMLPLeanClassifier().partial_fit(X[:500], y[:500], classes=range(10))
    >>> model.partial_fit(X[500:600], y[500:600]).n_segments_
    2
    """


class IMLPLeanRegressor(StreamRegressor, _IMLPLeanEstimator):
    """imlp-lean for a number, which it scales itself.

    {settings}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = IMLPLeanRegressor().partial_fit(X[:200], y[:200])
    >>> model.partial_fit(X[200:400], y[200:400]).predict(X[400:403]).shape
    (3,)
    """
