"""How imlp-lean learns a segment of classes."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Features, Monitor, Probabilities, Rows, State
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.budget import Budget
from labconsole.learners.lean.classification.blend import Blend
from labconsole.learners.lean.classification.shares import RecentShares
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.forest import Forest, Routed
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.lean.network import Batches
from labconsole.learners.lean.output import SoftmaxOutput
from labconsole.learners.lean.parts import Parts

_SHRINK = 0.7  # of the way back to the first weights, at a new class
_FORGIVEN_SHIFT = 0.75  # of a change in class shares, when the blend is judged
_JUDGED_LOGITS, _FEWEST_JUDGED_ROWS = 3000, 256
_PASSES = 2  # of the leaves' update over a segment


class Lesson(NamedTuple):
    """A segment's rows, followed by synthetic ones."""

    positions: Floats
    targets: Floats
    real: int
    offsets: Floats  # added to the logits in training: a column for real rows, one for synthetic


class Classifier(Parts):
    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        self.output = SoftmaxOutput(context.classes)
        super().__init__(context, settings, self.output)
        self.memory = WeightedMemory(context.features, context.classes, settings["clusters"])
        self.forest = Forest(
            context.features, self.output.width, settings["trees"], settings["tree_depth"]
        )
        self.class_rows = np.zeros(context.classes, dtype=np.int64)
        self.blend = Blend(self.output, forest=self.forest.most > 0)
        self.shares = RecentShares(self.output)

    def answer(self, x: Features, *, precise: bool) -> Probabilities:
        positions = self.grid.positions(self.scaling(x))
        network = self.network.logits(positions, precise=precise)
        forest = self.output.logits(self.forest.route(positions).scores)
        return self.output.answer(self.blend(network, forest) + self.shares.offsets)

    def state(self) -> State:
        return super().state() | {"blend.losses": self.blend.losses.copy()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.blend.restore(state["blend.losses"])
        self.shares.settle(self.class_rows)

    def _learn(self, segment: Rows, random: np.random.Generator, monitor: Monitor) -> None:
        scaled, labels = segment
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
            self.shares.add(new, stream)

        budget = Budget(self.settings, self.output.outputs, self.age)
        rehearsed = (2 if shifted else 1) * bool(len(self.memory.clusters.rows))
        batches = budget.batches(len(labels), rehearsed, random)
        lesson = Lesson(positions, targets, len(labels), np.zeros((len(targets), 2), np.float32))
        if rehearsed:
            synthetic = int(batches.max()) + 1 - len(labels)
            lesson = self._with_synthetic(lesson, synthetic, new, stream, random)
        new_trees = self._tree_budget(budget, len(labels), shifted)
        self._train_forest(lesson, routed, new_trees, shifted, random, monitor)
        self._train_network(lesson, batches, monitor)
        if not shifted:
            self._remember(scaled, labels, monitor)

    def _judge(self, positions: Floats, routed: Routed, targets: Floats, offsets: Floats) -> None:
        """Score both models. Most of a change in class shares is forgiven: it says little."""
        most = max(_JUDGED_LOGITS / len(targets), _FEWEST_JUDGED_ROWS)
        some = slice(None, None, math.ceil(len(routed.scores) / most))
        network = self.network.logits(np.ascontiguousarray(positions[:, some]))
        forest = self.output.logits(routed.scores[some])
        self.shares.judge(self.blend(network, forest), targets[:, some])
        self.blend.judge(network, forest, targets[:, some], _FORGIVEN_SHIFT * offsets)

    def _with_synthetic(
        self,
        lesson: Lesson,
        count: int,
        new: NDArray[Any],
        stream: NDArray[Any],
        random: np.random.Generator,
    ) -> Lesson:
        """Real rows have the segment's class shares, and synthetic ones the memory's.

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
        """Its leaves remember by themselves, so it takes synthetic rows only after a change."""
        positions, targets, real, offsets = lesson
        rows = min(2 * real, positions.shape[1]) if shifted else real
        if rows > real:
            routed = self.forest.route(positions[:, :rows])
        output, forest, live = self.output, self.forest, np.flatnonzero(self.scaling.spread)
        offsets = output.scores(np.repeat(offsets, [real, rows - real], axis=1)) + forest.bias
        targets = output.score_targets(targets[:, :rows])
        # Boosting starts afresh: new trees that fit the old ones' errors proved less accurate.
        derivatives = partial(output.derivatives, targets=targets)
        leaves = forest.grow(routed, offsets.copy(), derivatives, new_trees, live, random, monitor)
        for _ in range(_PASSES):
            order = random.permutation(rows).astype(np.uint32)
            output.refine(leaves, order, targets, offsets, forest.values, forest.variances)

    def _train_network(self, lesson: Lesson, rows: NDArray[np.uint32], monitor: Monitor) -> None:
        offsets = lesson.offsets.take(rows[0] >= lesson.real, axis=1)
        batches = Batches(lesson.positions, lesson.targets, offsets, rows)
        monitor.epoch(0, self.network.train(batches, monitor))

    def _arrays(self) -> State:
        shares = {"shares.rows": self.shares.rows, "shares.losses": self.shares.losses}
        return super()._arrays() | shares | {"class_rows": self.class_rows}
