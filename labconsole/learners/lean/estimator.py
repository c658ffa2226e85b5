"""imlp-lean as a scikit-learn classifier."""

from typing import Any

from labconsole.learners.base import Features, Probabilities
from labconsole.learners.estimators import StreamClassifier


class IMLPLeanClassifier(StreamClassifier):
    """A narrow MLP and a small forest that learn segment by segment, and keep no rows.

    It scales the columns itself, but takes only numbers with no gaps: put it behind an encoder
    and an imputer where the data needs them. The first fit after installing compiles its loops.

    Parameters
    ----------
    hidden, depth : the hidden layers' width and number.
    embedding : embedding units, shared out among the columns.
    epochs, batch_size : passes over the first segment, and real rows in a batch.
    learning_rate : the size of a step.
    average : decay of the moving average of the weights, which predicts.
    clusters : the most clusters in the memory; 0 turns rehearsal off.
    spread : the standard deviation of made-up rows, as a share of their cluster's.
    trees, first_trees, tree_depth : the most trees, those grown on the first segment, and the
        most cuts on the way to a leaf. With no trees the network predicts alone.
    segment_size : rows in each of `fit`'s segments; the remainder is spread over them.
    shuffle : whether `fit` shuffles the rows before cutting them into segments.
    random_state : an int, a RandomState or None.
    device, threads : "cpu", "cuda" or "auto", and the CPU threads to use.
    autograd : whether the network runs on torch even on the CPU.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as everywhere in scikit-learn.
    n_segments_ : segments learnt so far.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = IMLPLeanClassifier().partial_fit(X[:500], y[:500], classes=range(10))
    >>> model.partial_fit(X[500:600], y[500:600]).n_segments_
    2
    """

    model_name = "imlp-lean"

    def __init__(
        self,
        *,
        hidden: int = 64,
        depth: int = 2,
        embedding: int = 96,
        epochs: int = 5,
        batch_size: int = 128,
        learning_rate: float = 4e-3,
        average: float = 0.97,
        clusters: int = 1024,
        spread: float = 0.65,
        trees: int = 224,
        first_trees: int = 48,
        tree_depth: int = 16,
        segment_size: int = 500,
        shuffle: bool = False,
        random_state: Any = 42,
        device: str = "cpu",
        threads: int = 1,
        autograd: bool = False,
    ) -> None:
        self.hidden = hidden
        self.depth = depth
        self.embedding = embedding
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.average = average
        self.clusters = clusters
        self.spread = spread
        self.trees = trees
        self.first_trees = first_trees
        self.tree_depth = tree_depth
        self.segment_size = segment_size
        self.shuffle = shuffle
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.autograd = autograd

    def _answer(self, block: Features) -> Probabilities:
        learner: Any = self.learner_
        return learner.predict_proba(block, precise=True)
