"""imlp-plus as a scikit-learn classifier."""

from typing import Any

from labconsole.learners.estimators.stream import StreamClassifier, StreamEstimator, with_settings
from labconsole.learners.registry import full_settings

_DEFAULTS: dict[str, Any] = full_settings("imlp-plus", {})


@with_settings
class _IMLPPlusEstimator(StreamEstimator):
    """An MLP that learns segment by segment, rehearsing synthetic rows from clusters of old ones.

    It scales the columns itself, but takes only numbers with no gaps: put it behind an encoder
    and an imputer where the data needs them.

    Parameters
    ----------
    hidden, depth : the hidden layers' width and number.
    bins : pieces in each column's embedding; 0 leaves the scaled value.
    epochs, batch_size : passes over a segment, and real rows in a batch.
    learning_rate, optimiser : the step size, and "soap" or "adam".
    average : decay of the moving average of the weights, which predicts.
    restart : whether that average starts again at a segment unlike the memory.
    shrink : how far the weights go back to their first values when a new class comes.
    clusters : the most clusters in the memory; 0 turns rehearsal off.
    spread : the standard deviation of synthetic rows, as a share of their cluster's.
    remember_first : whether a segment unlike the memory is clustered before it is learnt.
    correlate : whether synthetic rows get the correlations of real ones.
    distil : the earlier model's share in a synthetic row's label.
    stream_shares : whether it learns the whole stream's class shares, not a batch's.
    calibrate : whether probabilities that proved too sure on new segments are softened.
    """

    model_name = "imlp-plus"
    _small_block_rows = 16

    hidden: int = _DEFAULTS["hidden"]
    depth: int = _DEFAULTS["depth"]
    bins: int = _DEFAULTS["bins"]
    epochs: int = _DEFAULTS["epochs"]
    batch_size: int = _DEFAULTS["batch_size"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    optimiser: str = _DEFAULTS["optimiser"]
    average: float = _DEFAULTS["average"]
    restart: bool = _DEFAULTS["restart"]
    shrink: float = _DEFAULTS["shrink"]
    clusters: int = _DEFAULTS["clusters"]
    spread: float = _DEFAULTS["spread"]
    remember_first: bool = _DEFAULTS["remember_first"]
    correlate: bool = _DEFAULTS["correlate"]
    distil: float = _DEFAULTS["distil"]
    stream_shares: bool = _DEFAULTS["stream_shares"]
    calibrate: bool = _DEFAULTS["calibrate"]


class IMLPPlusClassifier(StreamClassifier, _IMLPPlusEstimator):
    """imlp-plus for classes.

    {settings}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = IMLPPlusClassifier().partial_fit(X[:500], y[:500], classes=range(10))
    >>> model.partial_fit(X[500:600], y[500:600]).n_segments_
    2
    """
