"""`widened_state` carries what a classifier has learnt over to one with more classes."""

import numpy as np

from labconsole.learners.base import Labels, State
from labconsole.learners.lean.classification.classifier import Classifier
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.levels import slots_of

_UNSEEN_LOGIT = -4.0  # The network starts a new class this far below an average one.


def widened_state(old: Classifier, new: Classifier, places: Labels) -> State:
    """Return a state for the blank `new`, in which `places` are the classes of `old`."""
    before, state = old.state(), new.state()
    state |= {name: array for name, array in before.items() if _fits(array, state.get(name))}

    def widened(scores: Floats) -> Floats:
        logits = np.zeros((new.output.outputs, len(scores)), np.float32)
        logits[places] = old.output.logits(scores)
        return new.output.scores(logits)

    for name in ("class_rows", "shares.rows"):
        state[name][places] = before[name]
    state |= {name: array for name, array in before.items() if name.startswith("clusters.")}
    state["clusters.label"] = places[before["clusters.label"]]

    hidden = new.settings["hidden"]
    for name in ("network.weights", "network.average", "network.momentum"):
        body, head = np.split(before[name], [-len(places) * hidden])
        wider = np.zeros((new.output.outputs, hidden), np.float32)
        wider[:, 0] = 0 if name == "network.momentum" else _UNSEEN_LOGIT
        wider[places] = head.reshape(-1, hidden)
        state[name] = np.append(body, wider)

    # With very many classes, the new forest has room for fewer trees.
    for name in ("forest.columns", "forest.nodes", "forest.births"):
        state[name] = before[name][: new.forest.most]
    state["forest.values"] = widened(old.forest.values[: len(new.forest.values)])
    state["forest.variances"] = np.full_like(new.forest.variances, new.forest.leaf_variance)
    state["forest.bias"] = new.output.prior_scores(state["class_rows"] + 1e-9)

    if "levels.table" in state:
        used = np.flatnonzero(before["levels.owners"][:, 1])
        owners, table = before["levels.owners"][used], before["levels.table"][used]
        slots = slots_of(owners[:, 0], len(state["levels.table"]))
        state["levels.owners"][slots] = owners
        state["levels.table"][slots, 0] = widened(table[:, 0])
        state["levels.table"][slots, 1] = table[:, 1].mean(axis=1, keepdims=True)
    if new.kept.most:
        state["kept_rows.y"] = places[old.kept.y.astype(np.intp)]
        state["kept_rows.levels"] = widened(old.kept.levels)
    return state


def _fits(array: np.ndarray, blank: np.ndarray | None) -> bool:
    return blank is not None and array.shape == blank.shape
