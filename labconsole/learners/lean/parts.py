"""What imlp-lean has for either task: the scaling, the network, the forest and the memory."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from labconsole.learners.base import Context, Features, Labels, Monitor, Rows, State
from labconsole.learners.cluster_memory.clusters import Clusters
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS, ColumnScaler
from labconsole.learners.lean.budget import Budget
from labconsole.learners.lean.forest import Forest
from labconsole.learners.lean.grid import BINS, BinGrid
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.lean.network import Network
from labconsole.learners.lean.output import Output
from labconsole.tasks import Answer

_IMPORTANCE_POWER, _LEAST_IMPORTANCE = 0.7, 0.05
_STATE_VERSION = 1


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
        arguments = context.features, output, settings, self._random(stage=0)
        if on_torch(context, settings):
            from labconsole.learners.lean.torch_network import TorchNetwork

            self.network: Network = TorchNetwork(*arguments, context.device)
        else:
            self.network = Network(*arguments)
        self._lay_grid()

    def learn(self, train: Rows, monitor: Monitor) -> None:
        live = np.count_nonzero(self.scaling.spread)
        self.scaling.update(train.x)
        if np.count_nonzero(self.scaling.spread) != live:
            self._lay_grid()
        scaled = Rows(self.scaling(train.x), train.y)
        self._learn(scaled, self._random(stage=1 + self.segments_seen), monitor)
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

        if (version := int(state["version"])) != _STATE_VERSION:
            raise ValueError(f"imlp-lean reads state of version {_STATE_VERSION}, not {version}")
        self.segments_seen, self.age = map(int, state["counts"])
        if not 0 <= self.age <= self.segments_seen:
            raise ValueError("the counts of segments contradict each other")
        for name, array in self._arrays().items():
            array[...] = state[name].reshape(array.shape)
        self.memory.restore(Clusters(**part("clusters")))
        self.forest.load_state(part("forest"))
        self.network.load_state(part("network"))
        self._lay_grid()

    @abstractmethod
    def _learn(self, segment: Rows, random: np.random.Generator, monitor: Monitor) -> None:
        """The segment's columns are scaled already."""

    def _tree_budget(self, budget: Budget, rows: int, shifted: bool) -> int:
        """A full forest replaces trees only after a change."""
        settled = self.forest.count == self.forest.most and not shifted
        return 0 if settled or rows < 2 * FEWEST_ROWS else budget.trees()

    def _remember(self, points: Features, labels: Labels, monitor: Monitor) -> None:
        """`points` begin with the scaled columns."""
        if self.settings["clusters"]:
            gains = self.forest.gains + 1e-9
            importance = gains / gains.mean() + _LEAST_IMPORTANCE
            self.memory.column_weights[: len(gains)] = importance**_IMPORTANCE_POWER
            self.memory.add(points, labels, monitor)

    def _lay_grid(self) -> None:
        self.grid = BinGrid(self.scaling.edges)
        self.network.use(self.grid)

    def _random(self, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.context.seed % 2**64, stage])

    def _arrays(self) -> State:
        return {
            **{f"scaling.{name}": array for name, array in vars(self.scaling).items()},
            "memory.products": self.memory.products,
        }
