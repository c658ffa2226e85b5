"""imlp-plus as a scikit-learn classifier."""

from labconsole.learners.estimators.stream import StreamClassifier, StreamEstimator, with_settings


@with_settings
class _IMLPPlus(StreamEstimator):
    """An MLP that learns segment by segment, rehearsing rows made up from clusters of old ones.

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
    spread : the standard deviation of made-up rows, as a share of their cluster's.
    remember_first : whether a segment unlike the memory is clustered before it is learnt.
    correlate : whether made-up rows get the correlations of real ones.
    distil : the earlier model's share in a made-up row's label.
    stream_shares : whether it learns the whole stream's class shares, not a batch's.
    calibrate : whether probabilities that proved too sure on new segments are softened.
    """

    model_name = "imlp-plus"

    hidden: int = 160
    depth: int = 2
    bins: int = 24
    epochs: int = 6
    batch_size: int = 128
    learning_rate: float = 4e-3
    optimiser: str = "soap"
    average: float = 0.985
    restart: bool = True
    shrink: float = 0.7
    clusters: int = 1024
    spread: float = 0.8
    remember_first: bool = True
    correlate: bool = True
    distil: float = 0.5
    stream_shares: bool = True
    calibrate: bool = True


class IMLPPlusClassifier(StreamClassifier, _IMLPPlus):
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
