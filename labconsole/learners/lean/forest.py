"""Trees whose shapes are fixed when they are grown, and whose leaves learn from every later row."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labconsole.learners.base import Monitor, State
from labconsole.learners.lean import trees
from labconsole.learners.lean.compiled import Codes, Counts, Floats, Indices
from labconsole.learners.lean.slow_columns import add_cuts

_BOOSTING_RATE = 0.3
_RIDGE = 1.0
_SHEDDING = 0.7  # A forest of over twice its room keeps this share of its trees at each segment.
_LEAST_ERROR = 0.01  # a node whose squared gradients sum to less is not split
_TRIED_COLUMNS = 2.5  # times the root of their number
_MOST_VALUES = 2**22  # with very many classes there are fewer trees
_PROTECTED = 0.25  # the newest trees, which have had no time to learn, are not replaced


class Routed(NamedTuple):
    codes: Codes  # columns x rows
    leaves: Indices  # trees x rows, with room for all the trees to come
    scores: Floats


class Growth(NamedTuple):
    trees: int
    depth: int
    room: int  # Once the forest has this many trees, a new one replaces an old one.
    columns: Counts  # A cut may use these.
    slow: list[list[int]]  # This comes from `SlowColumns.observe`.


class Forest:
    leaf_variance: ArrayLike = 0.04  # of a new leaf's values

    def __init__(self, features: int, width: int, most: int) -> None:
        self.most = most = min(most, _MOST_VALUES // (trees.LEAVES * width))
        self.columns = np.zeros((most, trees.NODES), dtype=np.uint32)
        self.nodes = np.zeros((most, trees.NODES, 4), dtype=np.uint8)
        self.values = np.zeros((most * trees.LEAVES, width), dtype=np.float32)
        self.variances = np.zeros_like(self.values)
        self.births = np.zeros(most, dtype=np.int64)  # how many trees had been grown before each
        self.bias = np.zeros(width, dtype=np.float32)
        self.gains = np.zeros(features)
        self.grown = self.count = 0

    def route(self, positions: Floats) -> Routed:
        rows, count = positions.shape[1], self.count
        codes = trees.encode(positions)
        leaves = np.empty((self.most, rows), dtype=np.uint32)
        scores = np.empty((rows, len(self.bias)), dtype=np.float32)
        scores[:] = self.bias
        trees.route(codes, self.columns, self.nodes, 0, count, leaves)
        trees.add_values(leaves[:count], self.values, scores)
        return Routed(codes, leaves, scores)

    def loosen(self) -> None:
        """Lets every leaf move as freely as a new one."""
        self.variances[:] = self.leaf_variance

    def tighten(self, share: float) -> None:
        """Let no leaf move more than that share of what a new one does."""
        variances = self.variances[: self.count * trees.LEAVES]
        np.minimum(
            variances, np.multiply(self.leaf_variance, share, dtype=np.float32), out=variances
        )

    def grow(
        self,
        routed: Routed,
        scores: Floats,
        derivatives: Callable[[Floats], tuple[Floats, Floats]],
        growth: Growth,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> Indices:
        """Grow trees by boosting `scores`. Return every row's leaves, as rows x trees.

        Boosting only shapes the new trees. Their leaves start at 0, since values fitted to the
        rows that chose the cuts would be too sure.
        """
        (codes, leaves, _), live = routed, growth.columns
        self.count = min(self.count, max(2 * growth.room, int(self.count * _SHEDDING)))
        tried = min(len(live), max(3, round(_TRIED_COLUMNS * math.sqrt(len(live)))))
        for tree in self._places(growth.trees if len(live) else 0, min(growth.room, self.most)):
            monitor.check()
            tree_leaves = slice(tree * trees.LEAVES, (tree + 1) * trees.LEAVES)
            first, second = derivatives(scores)
            chances = random.random((trees.NODES, 2), dtype=np.float32)
            search = random.permutation(live), tried, chances, growth.depth, _RIDGE, _LEAST_ERROR
            columns, nodes = self.columns[tree].copy(), self.nodes[tree].copy()
            trees.grow(codes, first, second, *search, columns, nodes, self.gains)
            if not nodes[0, trees.CHILD]:  # nothing is left to tell apart
                break
            if growth.slow:
                add_cuts(columns, nodes, growth.slow, random)
            self.columns[tree], self.nodes[tree] = columns, nodes
            trees.route(codes, self.columns, self.nodes, tree, tree + 1, leaves)
            trees.boost(leaves[tree], first, second, _BOOSTING_RATE, _RIDGE, scores)
            self.values[tree_leaves], self.variances[tree_leaves] = 0, self.leaf_variance
            self.births[tree] = self.grown
            self.grown, self.count = self.grown + 1, max(self.count, tree + 1)
        return np.ascontiguousarray(leaves[: self.count].T)

    def state(self) -> State:
        counts = {"grown": np.array(self.grown), "count": np.array(self.count)}
        return {**counts, **{k: v.copy() for k, v in self._arrays().items()}}

    def load_state(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[...] = state[name].reshape(array.shape)
        self.grown = int(state["grown"])
        self.count = min(int(state.get("count", self.grown)), self.most)
        if min(self.grown, self.count) < 0 or self.columns.max(initial=0) >= len(self.gains):
            self.count = 0
            raise ValueError("a tree asks for a column that there is not")

    def _places(self, wanted: int, room: int) -> list[int]:
        """Return the free places or, in a full forest, those of the weakest older trees."""
        if self.count < room or not (room and wanted):
            return list(range(self.count, min(self.count + wanted, room)))
        older = np.argsort(self.births[: self.count])[: math.ceil((1 - _PROTECTED) * self.count)]
        said = (
            np.square(self.values[: self.count * trees.LEAVES]).reshape(self.count, -1).sum(axis=1)
        )
        return older[np.argsort(said[older], kind="stable")[:wanted]].tolist()

    def _arrays(self) -> State:
        names = ("columns", "nodes", "values", "variances", "births", "bias", "gains")
        return {name: getattr(self, name) for name in names}
