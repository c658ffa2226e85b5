"""Checks LightGBM's text of trees before LightGBM parses it.

Its parser trusts the text: a cut one aborts the process, and a cyclic tree never finishes a
prediction.
"""

import re

import numpy as np
from numpy.typing import NDArray

_HEADER = re.compile(
    r"tree\nversion=v\d\nnum_class=(?P<classes>[1-9]\d{0,5})\n"
    r"num_tree_per_iteration=(?P=classes)\nlabel_index=0\nmax_feature_idx=(?P<last>\d{1,9})\n"
    r"objective=(?P<objective>[^\n]+)\nfeature_names=(?P<names>\w+(?: \w+)*+)\n"
    r"feature_infos=(?P<ranges>[^\s=]+(?: [^\s=]+)*+)\ntree_sizes=(?P<sizes>[\d ]*)\n\n"
)
_FOOTER = re.compile(
    r"end of trees\n\nfeature_importances:\n(?:\w+=\d+\n)*+"
    r"(?:\nparameters:\n(?:\[\w+: [^\n]*\]\n)*+\n*end of parameters\n)?\npandas_categorical:null\n"
)
_NUMBER = r"-?(?:\d{1,20}(?:\.\d{1,24})?(?:e[+-]\d{1,3})?|inf)"
_REALS = rf"(?:{_NUMBER}(?: {_NUMBER})*+)?"
_WHOLES = r"(?:-?\d{1,9}(?: -?\d{1,9})*+)?"
_OF_NODES = {
    "split_feature": _WHOLES,
    "split_gain": _REALS,
    "threshold": _REALS,
    "decision_type": _WHOLES,
    "left_child": _WHOLES,
    "right_child": _WHOLES,
}
_OF_LEAVES = {"leaf_value": _REALS, "leaf_weight": _REALS, "leaf_count": _WHOLES}
_OF_INNER_NODES = {"internal_value": _REALS, "internal_weight": _REALS, "internal_count": _WHOLES}
_TREE = re.compile(
    r"Tree=\d+\nnum_leaves=(?P<leaves>[1-9]\d{0,5})\nnum_cat=(?P<sets>\d{1,6})\n"
    + "".join(
        rf"{name}=(?P<{name}>{values})\n"
        for name, values in (_OF_NODES | _OF_LEAVES | _OF_INNER_NODES).items()
    )
    + rf"(?:cat_boundaries=(?P<ends>{_WHOLES})\n"
    + r"cat_threshold=(?P<bits>\d{1,10}(?: \d{1,10})*+)\n)?"
    + rf"is_linear=0\nshrinkage={_NUMBER}\n\n\n"
)
_OF_ONE_OUTPUT = ("binary sigmoid:1", "regression")
_CATEGORICAL_SPLIT = 1  # a bit of decision_type


def checked_tree_text(text: str) -> str:
    """Return `text`, or raise `ValueError` unless it holds whole trees of labconsole's kind."""
    header = _HEADER.match(text)
    if not header or not text.isascii() or "\0" in text or "\r" in text:
        raise ValueError("the trees' header is damaged")
    classes, features = int(header["classes"]), int(header["last"]) + 1
    objectives = _OF_ONE_OUTPUT if classes == 1 else (f"multiclass num_class:{classes}",)
    sizes = [int(size) for size in header["sizes"].split()]
    listed = {_count(header["names"]), _count(header["ranges"])}
    if header["objective"] not in objectives or listed != {features} or len(sizes) % classes:
        raise ValueError("the trees' header contradicts itself")
    start = header.end()
    for size in sizes:
        tree = _TREE.fullmatch(text, min(start, len(text)), min(start + size, len(text)))
        if not tree:
            raise ValueError("a tree is cut off or damaged")
        _check_tree(tree, features)
        start += size
    if not _FOOTER.fullmatch(text, min(start, len(text))):
        raise ValueError("the trees' text is cut off")
    return text


def check_children(left: NDArray[np.integer], right: NDArray[np.integer]) -> None:
    """Raises `ValueError` unless every path from node 0 ends. A negative child is no node."""
    children = np.concatenate([left, right])
    nodes = children[children >= 0]
    # A cycle that the root reaches has a node with two parents, or else holds the root.
    if len(nodes) and (nodes.min() < 1 or nodes.max() >= len(left) or np.bincount(nodes).max() > 1):
        raise ValueError("a tree has a cycle, or a child that does not exist")


def _check_tree(tree: re.Match[str], features: int) -> None:
    leaves = int(tree["leaves"])
    expected = {"leaf_value": leaves}
    if leaves > 1:  # LightGBM reads nothing else of a lone leaf
        expected = dict.fromkeys(_OF_LEAVES, leaves)
        expected |= dict.fromkeys(_OF_NODES | _OF_INNER_NODES, leaves - 1)
    if any(_count(tree[name]) != count for name, count in expected.items()):
        raise ValueError("a tree has too many or too few values")
    sets, ends = int(tree["sets"]), np.array((tree["ends"] or "0").split(), dtype=np.int64)
    words = _count(tree["bits"] or "")
    if len(ends) != sets + 1 or ends[0] or ends[-1] != words or (np.diff(ends) < 0).any():
        raise ValueError("a tree's sets of categories are damaged")
    if leaves == 1:
        return
    left, right, feature, decision = (
        np.array(tree[name].split(), dtype=np.int64)
        for name in ("left_child", "right_child", "split_feature", "decision_type")
    )
    check_children(left, right)
    if min(left.min(), right.min()) < -leaves or feature.min() < 0 or feature.max() >= features:
        raise ValueError("a tree names a leaf or a feature that does not exist")
    chosen = np.array(tree["threshold"].split(), dtype=float)[decision & _CATEGORICAL_SPLIT > 0]
    if ((chosen < 0) | (chosen >= sets)).any():
        raise ValueError("a tree splits on categories that it does not list")


def _count(words: str) -> int:
    return words.count(" ") + 1 if words else 0
