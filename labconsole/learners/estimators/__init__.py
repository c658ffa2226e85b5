"""IMLP as a scikit-learn classifier and regressor."""

from labconsole.learners.estimators.stream import (
    StreamClassifier,
    StreamEstimator,
    StreamRegressor,
    with_settings,
)


@with_settings
class _IMLP(StreamEstimator):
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

    window: int = 10
    hidden: int = 256
    depth: int = 2
    attention: bool = True
    temperature: float = 1.0
    learning_rate: float = 1e-3
    weight_decay: float = 1e-5
    batch_size: int = 128
    epochs: int = 100
    patience: int = 10


class IMLPClassifier(StreamClassifier, _IMLP):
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


class IMLPRegressor(StreamRegressor, _IMLP):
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
