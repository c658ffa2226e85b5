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
from labconsole.learners.lean.classification.blend import Blend, Sharpness
from labconsole.learners.lean.classification.shares import RecentShares, looks_sorted
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.forest import Forest, Growth, Routed
from labconsole.learners.lean.memory import WeightedMemory
from labconsole.learners.lean.network import Batches
from labconsole.learners.lean.output import SoftmaxOutput
from labconsole.learners.lean.parts import REPLAYED, Parts

_SHRINK = 0.7  # of the way back to the first weights, at a new class
_FORGIVEN_SHIFT = 0.75  # of a change in class shares, when the blend is judged
_JUDGED_LOGITS, _FEWEST_JUDGED_ROWS = 3000, 256


class Lesson(NamedTuple):
    """A segment's rows, followed by synthetic ones."""

    positions: Floats
    targets: Floats
    levels: Floats  # These are the sums of each row's level values.
    real: int
    offsets: Floats  # added to the logits in training: a column for real rows, one for synthetic


class Classifier(Parts):
    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        self.output = SoftmaxOutput(context.classes)
        super().__init__(context, settings, self.output)
        self.memory = WeightedMemory(self.features, context.classes, settings["clusters"])
        self.forest = Forest(self.features, self.output.width, settings["trees"])
        self.class_rows = np.zeros(context.classes, dtype=np.int64)
        self.blend = Blend(self.output, forest=self.forest.most > 0)
        self.sharpness, self.shares = Sharpness(self.output), RecentShares(self.output)

    def answer(self, x: Features, *, precise: bool) -> Probabilities:
        positions = self.grid.positions(self.scaling(x))
        network = self._network_logits(positions, precise=precise)
        forest = self.output.logits(self._scores(x, positions))
        return self.output.answer(self._blended(network, forest) + self.shares.offsets)

    def state(self) -> State:
        return super().state() | {"blend.losses": self.blend.losses.copy()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.sharpness.settle()
        self.blend.restore(state["blend.losses"])
        self.shares.settle(self.class_rows)

    def _learn(
        self, segment: Rows, keys: Features, random: np.random.Generator, monitor: Monitor
    ) -> None:
        scaled, labels = segment
        positions, targets = self.grid.positions(scaled), self.output.targets(labels)
        routed, (slots, levels) = self.forest.route(positions), self.levels.find(keys, enter=True)
        new = np.bincount(labels, minlength=self.context.classes)
        stream, rows = self.class_rows + new, len(labels)
        offsets = self.output.offsets(new, stream)

        if looks_sorted(new, stream):
            self.spending.note_change()
        shifted = not self.spending.resting and self.memory.has_shifted(scaled, labels)
        known = self.memory.class_rows() if shifted else self.class_rows
        watching = shifted or (self.segments_seen and (self.spending.resting or self.kept.most))
        if watching and ((new >= FEWEST_ROWS) & (known == 0)).any():
            # Models that have settled on the earlier classes are slow to make room for another.
            self.age = 0
            self.network.shrink(_SHRINK)
            self.forest.loosen()
            self.spending.wake()
        elif self.segments_seen and self._is_judged(rows):
            self._judge(positions, routed.scores + levels, targets, offsets)
        if shifted:
            self.spending.note_change()
            self.network.steps_averaged = 0
            # Otherwise a new class has only real rows, and the models learn to spot those.
            self._remember(scaled, labels, monitor)
        old_bias = self.forest.bias.copy()
        if rows >= FEWEST_ROWS:
            self.class_rows[:] = stream
            self.forest.bias[:] = self.output.prior_scores(stream)
            self.shares.add(new, stream)

        budget = Budget(self.settings, self.output.outputs, self.age, self.spending.effort)
        resting, past = self.spending.resting, len(self.kept) or len(self.memory.clusters.rows)
        lesson = Lesson(positions, targets, levels, rows, np.zeros((len(targets), 2), np.float32))
        replayed = min(len(self.kept), REPLAYED) or rows * shifted  # The forest gets these.
        if resting:
            lesson.offsets[:, :1], drawn = offsets, replayed
        else:
            batches = budget.batches(rows, (2 if shifted else 1) * bool(past), random)
            drawn = max(int(batches.max()) + 1 - rows, replayed * bool(self.kept.most))
        if past and drawn:
            lesson = self._with_past(lesson, drawn, new, stream, random)
        if slots.size:
            scores = routed.scores + levels + (self.forest.bias - old_bias)
            scores += self.output.scores(lesson.offsets[:, :1])
            first, second = self.output.derivatives(scores, self.output.score_targets(targets))
            # A confident mistake has almost no curvature, and Newton's step would be huge.
            second = np.maximum(second, first * first / 4)
            order = random.permutation(rows).astype(np.uint32)
            self.levels.learn(slots, lesson.levels[:rows], first, second, order)
        growth = self._growth(budget, positions, shifted, random)
        self._train_forest(lesson, routed, growth, min(replayed, drawn), random, monitor)
        if not resting:
            self._train_network(lesson, batches, monitor)
        if self.kept.most:
            self.kept.add(scaled, labels, lesson.levels[:rows], random)
        if not shifted:
            self._remember(scaled, labels, monitor)

    def _judge(self, positions: Floats, scores: Floats, targets: Floats, offsets: Floats) -> None:
        """Score both models. Most of a change in class shares is forgiven: it says little."""
        most = max(_JUDGED_LOGITS / len(targets), _FEWEST_JUDGED_ROWS)
        some = slice(None, None, math.ceil(len(scores) / most))
        network, forest = self._network_logits(positions[:, some]), self.output.logits(scores[some])
        judged, offsets = targets[:, some], _FORGIVEN_SHIFT * offsets
        self.shares.judge(self._blended(network, forest), judged)
        alone, constant = self.sharpness.judge(forest, self._prior, judged, offsets)
        both = alone if network is None else self.blend.judge(network, forest, judged, offsets)
        # A run of one class tells no model from another.
        if self.forest.count and not judged.all(axis=1).any():
            self.spending.judge(np.array([both, alone, constant]) / judged.shape[1], len(scores))

    @property
    def _prior(self) -> Floats:
        return self.output.logits(self.forest.bias[None])

    def _blended(self, network: Floats | None, forest: Floats) -> Floats:
        if network is None:
            return self.sharpness(forest, self._prior)
        return self.blend(network, forest)

    def _with_past(
        self,
        lesson: Lesson,
        count: int,
        new: NDArray[Any],
        stream: NDArray[Any],
        random: np.random.Generator,
    ) -> Lesson:
        """Add kept or synthetic rows, which have the memory's class shares and not the segment's.

        With an offset for each kind, the models learn the stream's shares, and gain nothing by
        telling the two kinds apart.
        """
        if self.kept.most:
            scaled, labels, levels = self.kept.draw(count, random)
            past = self.output.targets(labels).sum(axis=1)
        else:
            scaled, labels = self.memory.draw(count, self.settings["spread"], random)
            past, levels = self.memory.class_rows(), np.zeros((count, self.output.width), "f4")
        return Lesson(
            np.hstack([lesson.positions, self.grid.positions(scaled)]),
            np.hstack([lesson.targets, self.output.targets(labels)]),
            np.vstack([lesson.levels, levels]),
            lesson.real,
            np.hstack([self.output.offsets(counts, stream) for counts in (new, past)]),
        )

    def _train_forest(
        self,
        lesson: Lesson,
        routed: Routed,
        growth: Growth,
        replayed: int,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        """Its leaves remember by themselves, so it takes synthetic rows only after a change."""
        positions, targets, levels, real, offsets = lesson
        output, forest, rows = self.output, self.forest, real + replayed
        if replayed:
            routed = forest.route(positions[:, :rows])
        offsets = output.scores(np.repeat(offsets, [real, replayed], axis=1)) + forest.bias
        offsets += levels[:rows]
        targets = output.score_targets(targets[:, :rows])
        # Boosting starts afresh: new trees that fit the old ones' errors proved less accurate.
        derivatives = partial(output.derivatives, targets=targets)
        leaves = forest.grow(routed, offsets.copy(), derivatives, growth, random, monitor)
        if self.spending.resting or self.spending.clarity < 1:
            forest.tighten(self.spending.clarity)
        for _ in range(self._passes):
            order = random.permutation(rows).astype(np.uint32)
            output.refine(leaves, order, targets, offsets, forest.values, forest.variances)

    def _train_network(self, lesson: Lesson, rows: NDArray[np.uint32], monitor: Monitor) -> None:
        offsets = lesson.offsets.take(rows[0] >= lesson.real, axis=1)
        batches = Batches(lesson.positions, lesson.targets, offsets, rows)
        monitor.epoch(0, self.network.train(batches, monitor))

    def _arrays(self) -> State:
        shares = {"shares.rows": self.shares.rows, "shares.losses": self.shares.losses}
        return (
            super()._arrays()
            | shares
            | {"class_rows": self.class_rows, "sharpness": self.sharpness.losses}
        )
