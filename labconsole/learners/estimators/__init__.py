"""IMLP as a scikit-learn classifier and regressor."""

from typing import Any

from labconsole.learners.estimators.stream import (
    StreamClassifier,
    StreamEstimator,
    StreamRegressor,
    with_settings,
)
from labconsole.learners.registry import full_settings

_DEFAULTS: dict[str, Any] = full_settings("imlp", {})


@with_settings
class _IMLPEstimator(StreamEstimator):
    """An MLP that learns segment by segment, attending to earlier segments' mean features.

    It expects scaled features with no gaps, so put it behind a scaler and an imputer.

    Parameters
    ----------
    window : earlier segments whose mean features are kept.
    hidden, depth : the last hidden layer's width (the others are twice it), and their number.
    attention, temperature : whether the memory is used, and the divisor of its scores.
    learning_rate, weight_decay, batch_size : Adam's settings.
    epochs, patience : the most epochs a segment, and how many may pass without a higher
        balanced accuracy, or R squared, on the 15% of it that is held out.
    """

    model_name = "imlp"

    window: int = _DEFAULTS["window"]
    hidden: int = _DEFAULTS["hidden"]
    depth: int = _DEFAULTS["depth"]
    attention: bool = _DEFAULTS["attention"]
    temperature: float = _DEFAULTS["temperature"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    weight_decay: float = _DEFAULTS["weight_decay"]
    batch_size: int = _DEFAULTS["batch_size"]
    epochs: int = _DEFAULTS["epochs"]
    patience: int = _DEFAULTS["patience"]


class IMLPClassifier(StreamClassifier, _IMLPEstimator):
    """IMLP for classes.

    {settings}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = IMLPClassifier(epochs=5).fit(X[:1000] / 16, y[:1000])
    >>> model.n_segments_, model.predict_proba(X[1000:1003] / 16).shape
    (2, (3, 10))
    """


class IMLPRegressor(StreamRegressor, _IMLPEstimator):
    """IMLP for a number, which it scales itself.

    {settings}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.preprocessing import scale
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = IMLPRegressor(epochs=5, segment_size=200).fit(scale(X)[:400], y[:400])
    >>> model.n_segments_, model.predict(scale(X)[400:403]).shape
    (2, (3,))
    """
