"""imlp-lean: what happens at each segment, and what is kept between them."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from labconsole.learners.base import (
    Context,
    Features,
    Labels,
    Learner,
    Monitor,
    Probabilities,
    Rows,
    State,
)
from labconsole.learners.info import Setting
from labconsole.learners.lean.blend import Blend
from labconsole.learners.lean.budget import Budget
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.forest import Forest, Routed
from labconsole.learners.lean.grid import BINS, Grid
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.lean.network import Batches, Network
from labconsole.learners.lean.output import Softmax
from labconsole.learners.plus.clusters import Clusters
from labconsole.learners.plus.scaling import FEWEST_ROWS, ColumnScaler
from labconsole.learners.runtime import Implementation

_SHRINK = 0.7  # of the way back to the first weights, at a new class
_FORGIVEN_SHIFT = 0.75  # of a change in class shares, when the blend is judged
_IMPORTANCE_POWER, _LEAST_IMPORTANCE = 0.7, 0.05
_JUDGED_LOGITS, _FEWEST_JUDGED_ROWS = 3000, 256
_PREDICTION_ROWS = 2048
_STATE_VERSION = 1


class Lesson(NamedTuple):
    """A segment's rows, followed by made-up ones."""

    positions: Floats
    targets: Floats
    real: int
    offsets: Floats  # added to the logits in training: a column for real rows, one for made-up


class IMLPLean(Learner):
    incremental = True
    uses_validation = False

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        features, chosen = context.features, self.settings
        self.segments_seen = self.age = 0  # the age is in segments since the last new class
        self.class_rows = np.zeros(context.classes, dtype=np.int64)
        self.output = Softmax(context.classes)
        self.scaling = ColumnScaler(features, BINS)
        self.memory = WeightedMemory(features, context.classes, chosen["clusters"])
        self.forest = Forest(features, self.output, chosen["trees"], chosen["tree_depth"])
        self.blend = Blend(self.output, forest=self.forest.most > 0)
        parts = features, self.output, chosen, self._random(stage=0)
        if self.implementation is Implementation.AUTOGRAD:
            from labconsole.learners.lean.torch_network import TorchNetwork

            self.network: Network = TorchNetwork(*parts, context.device)
        else:
            self.network = Network(*parts)
        self._lay_grid()

    @property
    def implementation(self) -> Implementation:
        on_torch = self.settings["autograd"] or self.context.device != "cpu"
        return Implementation.AUTOGRAD if on_torch else Implementation.HAND_WRITTEN

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        if len(train.y):
            # The matrices are too small to share out, and NumPy's and SciPy's pools would contend.
            with _blas().limit(limits=1):
                self._learn(train, monitor)

    def predict_proba(self, x: Features, *, precise: bool = False) -> Probabilities:
        """`precise` is slower, but rounds a row alike wherever it stands among the others."""
        if len(x) > _PREDICTION_ROWS:
            blocks = np.array_split(x, math.ceil(len(x) / _PREDICTION_ROWS))
            return np.concatenate([self.predict_proba(block, precise=precise) for block in blocks])
        positions = self.grid.positions(self.scaling(x))
        network = self.network.logits(positions, precise=precise)
        return self.output.answer(self.blend(network, self.forest.logits(positions)))

    def state(self) -> State:
        parts = {
            "network": self.network.state(),
            "forest": self.forest.state(),
            "clusters": {k: v.copy() for k, v in self.memory.clusters._asdict().items()},
        }
        return {
            "version": np.array(_STATE_VERSION),
            "counts": np.array([self.segments_seen, self.age]),
            "blend.losses": self.blend.losses.copy(),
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
        self.blend.restore(state["blend.losses"])
        self.forest.load_state(part("forest"))
        self.network.load_state(part("network"))
        self._lay_grid()

    def _learn(self, train: Rows, monitor: Monitor) -> None:
        random, labels = self._random(stage=1 + self.segments_seen), train.y
        scaled = self._scaled(train.x)
        positions, targets = self.grid.positions(scaled), self.output.targets(labels)
        routed = self.forest.route(positions)
        new = np.bincount(labels, minlength=self.context.classes)
        stream = self.class_rows + new

        shifted = self.memory.has_shifted(scaled, labels)
        if shifted and ((new >= FEWEST_ROWS) & (self.memory.class_rows() == 0)).any():
            # Models that have settled on the earlier classes are slow to make room for another.
            self.age = 0
            self.network.shrink(_SHRINK)
            self.forest.loosen()
        elif self.segments_seen and len(labels) >= FEWEST_ROWS:
            self._judge(positions, routed, targets, self.output.offsets(new, stream))
        if shifted:
            self.network.steps_averaged = 0
            # Otherwise a new class has only real rows, and the models learn to spot those.
            self._remember(scaled, labels, monitor)
        if len(labels) >= FEWEST_ROWS:
            self.class_rows[:] = stream
            self.forest.bias[:] = self.output.prior_scores(stream)

        budget = Budget(self.settings, self.output.outputs, self.age)
        rehearsed = (2 if shifted else 1) * bool(len(self.memory.clusters.rows))
        batches = budget.batches(len(labels), rehearsed, random)
        lesson = Lesson(positions, targets, len(labels), np.zeros((len(targets), 2), np.float32))
        if rehearsed:
            made_up = int(batches.max()) + 1 - len(labels)
            lesson = self._with_made_up(lesson, made_up, new, stream, random)
        self._train_forest(lesson, routed, budget.trees(), shifted, random, monitor)
        self._train_network(lesson, batches, monitor)
        if not shifted:
            self._remember(scaled, labels, monitor)
        self.segments_seen += 1
        self.age += 1

    def _scaled(self, x: Features) -> Features:
        live = np.count_nonzero(self.scaling.spread)
        self.scaling.update(x)
        if np.count_nonzero(self.scaling.spread) != live:
            self._lay_grid()
        return self.scaling(x)

    def _judge(self, positions: Floats, routed: Routed, targets: Floats, offsets: Floats) -> None:
        """A run of one class says little of either model, so most of a change in shares is told."""
        most = max(_JUDGED_LOGITS / len(targets), _FEWEST_JUDGED_ROWS)
        some = slice(None, None, math.ceil(len(routed.scores) / most))
        network = self.network.logits(np.ascontiguousarray(positions[:, some]))
        forest = self.output.logits(routed.scores[some])
        self.blend.judge(network, forest, targets[:, some], _FORGIVEN_SHIFT * offsets)

    def _with_made_up(
        self,
        lesson: Lesson,
        count: int,
        new: NDArray[Any],
        stream: NDArray[Any],
        random: np.random.Generator,
    ) -> Lesson:
        """Real rows have the segment's class shares, and made-up ones the memory's.

        With an offset for each kind, the models learn the stream's shares, and gain nothing by
        telling the two kinds apart.
        """
        scaled, labels = self.memory.draw(count, self.settings["spread"], random)
        positions, targets = self.grid.positions(scaled), self.output.targets(labels)
        kinds = new, self.memory.class_rows()
        return Lesson(
            np.hstack([lesson.positions, positions]),
            np.hstack([lesson.targets, targets]),
            lesson.real,
            np.hstack([self.output.offsets(counts, stream) for counts in kinds]),
        )

    def _train_forest(
        self,
        lesson: Lesson,
        routed: Routed,
        new_trees: int,
        shifted: bool,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        """Its leaves remember by themselves, so it takes made-up rows only after a change."""
        positions, targets, real, offsets = lesson
        rows = min(2 * real, positions.shape[1]) if shifted else real
        if rows > real:
            routed = self.forest.route(positions[:, :rows])
        if real < 2 * FEWEST_ROWS or (self.forest.count == self.forest.most and not shifted):
            new_trees = 0
        offsets = np.repeat(offsets, [real, rows - real], axis=1)
        live = np.flatnonzero(self.scaling.spread)
        self.forest.learn(routed, targets[:, :rows], offsets, new_trees, live, random, monitor)

    def _train_network(self, lesson: Lesson, rows: NDArray[np.uint32], monitor: Monitor) -> None:
        offsets = lesson.offsets.take(rows[0] >= lesson.real, axis=1)
        batches = Batches(lesson.positions, lesson.targets, offsets, rows)
        monitor.epoch(0, self.network.train(batches, monitor))

    def _remember(self, scaled: Features, labels: Labels, monitor: Monitor) -> None:
        if self.settings["clusters"]:
            gains = self.forest.gains + 1e-9
            importance = gains / gains.mean() + _LEAST_IMPORTANCE
            self.memory.column_weights[:] = importance**_IMPORTANCE_POWER
            self.memory.add(scaled, labels, monitor)

    def _lay_grid(self) -> None:
        self.grid = Grid(self.scaling.edges)
        self.network.use(self.grid)

    def _random(self, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.context.seed % 2**64, stage])

    def _arrays(self) -> State:
        return {
            **{f"scaling.{name}": array for name, array in vars(self.scaling).items()},
            "class_rows": self.class_rows,
            "memory.products": self.memory.products,
        }


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
