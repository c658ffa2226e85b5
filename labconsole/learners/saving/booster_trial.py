"""Tries XGBoost's or CatBoost's saved trees in a process of their own.

Both trust their binary formats, so damaged trees can crash a process or keep it busy for ever.
"""

import json
from typing import Any

import numpy as np

from labconsole.helper_process import Child, Parent
from labconsole.learners.saving.tree_text import check_children

LIBRARIES = ("xgboost", "catboost")
_PATIENCE_SECONDS = 60
_TRIAL_ROWS = 64


def check_trees(library: str, trees: bytes, features: int) -> None:
    """Raises `ValueError` unless the trees load and predict."""
    child = Child(__name__, (library, trees, features))
    try:
        child.pipe.flush(_PATIENCE_SECONDS)
        if not child.pipe.wait_for_messages(_PATIENCE_SECONDS):
            raise ValueError(f"{library} cannot use these trees")
    finally:
        child.stop(0.0)


def _try(library: str, trees: bytes, features: int) -> None:
    x = np.random.default_rng(0).normal(size=(_TRIAL_ROWS, features)).astype(np.float32)
    if library == "catboost":
        import catboost

        from labconsole.learners.boosting.catboost import with_categories

        model = catboost.CatBoost().load_model(blob=trees)
        model.predict(with_categories(x, model.get_cat_feature_indices()), thread_count=1)
        return
    import xgboost

    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    for tree in model["trees"]:
        _check_tree(tree, features)
    booster.inplace_predict(x)


def _check_tree(tree: dict[str, Any], features: int) -> None:
    """A few rows would not reach every node."""
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    check_children(left, right)
    inner = left != -1
    whole = (left[inner] > 0).all() and (right[inner] > 0).all()
    if not whole or (np.array(tree["split_indices"])[inner] >= features).any():
        raise ValueError("a tree names a node or a feature that does not exist")


if __name__ == "__main__":
    parent = Parent()
    _try(*parent.job)
    parent.pipe.send("usable")
