"""What imlp-lean has for either task: the scaling, the network, the forest and the memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from labconsole.learners.base import Context, Features, Labels, Monitor, Rows, State
from labconsole.learners.cluster_memory.clusters import Clusters
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS, ColumnScaler
from labconsole.learners.lean.budget import Budget
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.forest import Forest, Growth
from labconsole.learners.lean.grid import BINS, BinGrid
from labconsole.learners.lean.kept_rows import RowSample
from labconsole.learners.lean.levels import LevelValues
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.lean.network import Network
from labconsole.learners.lean.output import Output
from labconsole.learners.lean.scaling import TypedScaler
from labconsole.learners.lean.slow_columns import SlowColumns
from labconsole.learners.lean.spending import Spending
from labconsole.tasks import Answer, ColumnKind

_IMPORTANCE_POWER, _LEAST_IMPORTANCE = 0.7, 0.05
_STATE_VERSION = 2  # Version 1 had no spending, sharpness or slow columns.
_THRIFTY_ROOM = 0.5  # A thrifty forest has at most this share of its trees.
_RENEWAL_ROWS, _RENEWAL_SEGMENTS = 1000, 6  # It then replaces a tree after either.
_JUDGED_AT_REST = 128  # One segment is judged for this many rows.
_SHALLOW = 4  # Trees are this deep on the noisiest stream.
REPLAYED = 3000  # The forest learns this many kept rows with each segment.


def on_torch(context: Context, settings: Mapping[str, Any]) -> bool:
    return settings["autograd"] or context.device != "cpu"


class Parts(ABC):
    forest: Forest
    memory: WeightedMemory

    def __init__(
        self,
        context: Context,
        settings: Mapping[str, Any],
        output: Output,
    ) -> None:
        self.context, self.settings = context, settings
        self.segments_seen = self.age = 0  # the age is in segments since the budget began
        self.scaling = ColumnScaler(context.features, BINS)
        keys = sum(column.kind is ColumnKind.KEY for column in context.column_types)
        self.features = context.features - keys  # The keys come last.
        if context.unscaled:
            columns = context.column_types[: self.features]
            self.scaling = TypedScaler(columns, self.features, BINS)
        self.levels = LevelValues(keys, output.width)
        self.spending = Spending(context.temporal, fixed=not context.unscaled)
        self.slow = SlowColumns(self.features)
        self.kept = RowSample(self.features, output.width, settings["keep_rows"])
        arguments = self.features, output, settings, self._random(stage=0)
        if on_torch(context, settings):
            from labconsole.learners.lean.torch_network import TorchNetwork

            self.network: Network = TorchNetwork(*arguments, context.device)
        else:
            self.network = Network(*arguments)
        self._lay_grid()

    def learn(self, train: Rows, monitor: Monitor) -> None:
        spread = self.scaling.spread.copy()
        self.scaling.update(train.x)
        if (self.scaling.spread != spread).any():
            self.slow.reach[:, self.scaling.spread != spread] = np.nan
            self._lay_grid()
        scaled = Rows(self.scaling(train.x), train.y)
        keys = train.x[:, self.features :]
        self._learn(scaled, keys, self._random(stage=1 + self.segments_seen), monitor)
        self.spending.settle(len(train.y))
        self.segments_seen += 1
        self.age += 1

    @abstractmethod
    def answer(self, x: Features, *, precise: bool) -> Answer: ...

    def state(self) -> State:
        parts = {
            "network": self.network.state(),
            "forest": self.forest.state(),
            "clusters": {k: v.copy() for k, v in self.memory.clusters._asdict().items()},
        }
        return {
            "version": np.array(_STATE_VERSION),
            "counts": np.array([self.segments_seen, self.age]),
            **{name: array.copy() for name, array in self._arrays().items()},
            **{f"{part}.{k}": v for part, arrays in parts.items() for k, v in arrays.items()},
        }

    def load_state(self, state: State) -> None:
        def part(name: str) -> State:
            return {k.partition(".")[2]: v for k, v in state.items() if k.startswith(f"{name}.")}

        if (version := int(state["version"])) not in (1, _STATE_VERSION):
            raise ValueError(f"imlp-lean cannot read state of version {version}")
        if version == 1:  # What it lacks stays as it is, which is blank in a new model.
            added = ("spending", "sharpness", "slow")
            state = {k: v for k, v in self._arrays().items() if k in added} | state
        self.segments_seen, self.age = map(int, state["counts"])
        if not 0 <= self.age <= self.segments_seen:
            raise ValueError("the counts of segments contradict each other")
        for name, array in self._arrays().items():
            array[...] = state[name].reshape(array.shape)
        self.levels.check()
        self.spending.check()
        self.memory.restore(Clusters(**part("clusters")))
        self.forest.load_state(part("forest"))
        self.network.load_state(part("network"))
        self._lay_grid()

    @abstractmethod
    def _learn(
        self, segment: Rows, keys: Features, random: np.random.Generator, monitor: Monitor
    ) -> None:
        """The segment's columns are scaled already."""

    @property
    def _passes(self) -> int:
        """The leaves learn each segment this often."""
        return 1 if self.spending.effort < 1 else 2

    def _is_judged(self, rows: int) -> bool:
        """Judging has a fixed cost, so at rest only some of the small segments bear it."""
        every = math.ceil(_JUDGED_AT_REST / rows) if self.spending.resting else 1
        return rows >= FEWEST_ROWS and self.segments_seen % every == 0

    def _network_logits(self, positions: Floats, *, precise: bool = False) -> Floats | None:
        if self.spending.resting:
            return None
        return self.network.logits(np.ascontiguousarray(positions), precise=precise)

    def _scores(self, x: Features, positions: Floats) -> Floats:
        """Return the forest's scores, with the levels' values."""
        scores = self.forest.route(positions).scores
        if self.features < x.shape[1]:
            scores += self.levels.find(x[:, self.features :])[1]
        return scores

    def _growth(
        self, budget: Budget, positions: Floats, shifted: bool, random: np.random.Generator
    ) -> Growth:
        """Decide on new trees. A full forest replaces some after a change, or slowly if thrifty."""
        rows, depth, room = positions.shape[1], self.settings["tree_depth"], self.forest.most
        thrifty, clarity = self.spending.effort < 1, self.spending.clarity
        if thrifty:
            room = math.ceil(room * _THRIFTY_ROOM * clarity)
            depth = min(depth, _SHALLOW + round((depth - _SHALLOW) * clarity**2))
        trees = budget.trees() if rows >= 2 * FEWEST_ROWS else 0
        if self.forest.count >= room and not shifted:
            due = max(rows / _RENEWAL_ROWS, 1 / _RENEWAL_SEGMENTS)
            trees = min(trees, int(due + random.random())) if thrifty else 0
        live = self.scaling.spread
        if trees and self.context.unscaled:
            live = positions.min(axis=1) < positions.max(axis=1)
        slow = self.slow.observe(positions) if trees and self.spending.temporal else []
        return Growth(trees, depth, room, np.flatnonzero(live), slow)

    def _remember(self, points: Features, labels: Labels, monitor: Monitor) -> None:
        """`points` begin with the scaled columns."""
        if self.settings["clusters"] and not (self.kept.most or self.spending.resting):
            gains = self.forest.gains + 1e-9
            importance = gains / gains.mean() + _LEAST_IMPORTANCE
            self.memory.column_weights[: len(gains)] = importance**_IMPORTANCE_POWER
            some = slice(None, None, round(1 / self.spending.effort))
            self.memory.add(points[some], labels[some], monitor)

    def _lay_grid(self) -> None:
        self.grid = BinGrid(self.scaling.edges, gaps=self.context.unscaled)
        self.network.use(self.grid)

    def _random(self, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.context.seed % 2**64, stage])

    def _arrays(self) -> State:
        return {
            **{f"scaling.{name}": array for name, array in vars(self.scaling).items()},
            "memory.products": self.memory.products,
            "spending": self.spending.table,
            "slow": self.slow.reach,
            **self.levels.arrays(),
            **self.kept.arrays(),
        }
