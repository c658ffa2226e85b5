"""How imlp-lean learns a segment of numbers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.learners.base import Context, Features, Monitor, Rows, State
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS
from labconsole.learners.lean.budget import Budget
from labconsole.learners.lean.compiled import Floats
from labconsole.learners.lean.network import Batches
from labconsole.learners.lean.output import LinearOutput
from labconsole.learners.lean.parts import REPLAYED, Parts
from labconsole.learners.lean.regression.blend import NumberBlend
from labconsole.learners.lean.regression.forest import LARGEST_ERROR, NumberForest
from labconsole.learners.lean.regression.memory import NumberMemory, bands_of
from labconsole.learners.targets import TargetScaler
from labconsole.tasks import Answer

_JUDGED_ROWS = 256
_FEWEST_TELLING_ROWS = 30  # to tell a change, or a sorted order, from chance
_SURPRISE = 1.75  # times the last segment's mean absolute error
_AGE_AFTER_SURPRISE = 2
_UNSORTED_STEPS = 0.05  # against the order, for each step with it
_TAIL_REACH, _DEVIATIONS_REACH = 10, 30
_PACE, _FULL_PACE_ROWS = 0.75, 8
_SETTLED_AGE = 24  # from then on extra epochs only fit the noise
_NO_OFFSETS = np.zeros((1, 1), dtype=np.float32)


class Regressor(Parts):
    forest: NumberForest
    memory: NumberMemory

    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__(context, settings, LinearOutput())
        self.memory = NumberMemory(self.features, settings["clusters"])
        self.forest = NumberForest(self.features, settings["trees"])
        self.blend, self.targets = NumberBlend(), TargetScaler()
        self.last_error = np.zeros(())  # 0 until a segment has been judged
        self.is_sorted = np.zeros((), dtype=np.bool_)

    def answer(self, x: Features, *, precise: bool) -> Answer:
        positions = self.grid.positions(self.scaling(x))
        answers = self._answers(positions, self._scores(x, positions), precise=precise)
        return self.targets.unscale(self.blend(answers) if self.forest.count else answers[0])

    def state(self) -> State:
        return (
            super().state() | self.targets.state() | {"blend.products": self.blend.products.copy()}
        )

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.targets.load_state(state)
        self.blend.restore(state["blend.products"])
        self.blend.weights(3)  # It raises ValueError if the products are damaged.

    def _learn(
        self, segment: Rows, keys: Features, random: np.random.Generator, monitor: Monitor
    ) -> None:
        y, rows = _without_wild_values(segment.y, self.targets.deviation), len(segment.y)
        gain, shift = self.targets.update(y)
        for part in (self.network, self.forest, self.memory, self.levels, self.kept):
            part.rescale(gain, shift)
        self.last_error *= gain
        points = np.column_stack([segment.x, self.targets.scale(y).astype(np.float32)])

        if only_synthetic := self._is_sorted(y):
            self.spending.wake()
            # Real rows would teach that every row has this segment's target.
            self._remember(points, bands_of(points[:, -1]), monitor)
            points = self.memory.draw(rows, self.settings["spread"], random)[0]
        positions, targets = self._laid_out(points)
        routed = self.forest.route(positions)
        slots, levels = self.levels.find(keys * (not only_synthetic), enter=not only_synthetic)
        surprised = self._judge(positions, routed.scores + levels, targets, shift)
        resting = self.spending.resting
        shifted = surprised or (not resting and self.memory.has_moved(points))
        if surprised:
            self.age = min(self.age, _AGE_AFTER_SURPRISE)
            self.forest.adapt(routed, targets - levels[:, 0])
        if shifted:
            self.spending.note_change()
            self.network.steps_averaged = 0

        # Without a change nothing is forgotten, and after a leap the memory is out of date.
        # Real rows then get the synthetic ones' share of the work.
        rehearsed = bool(shifted or len(self.kept)) and not (surprised or resting)
        effort = 1 if rehearsed or self.age >= _SETTLED_AGE else 2
        budget = Budget(self.settings, 1, self.age, effort * self.spending.effort)
        if slots.size and not only_synthetic:
            errors = (routed.scores[:, :1] + routed.scores[:, 1:]) / 2 + levels - targets[:, None]
            limit = LARGEST_ERROR * np.sqrt(np.square(errors).mean())
            errors = errors.clip(-limit, limit)
            order = random.permutation(rows).astype(np.uint32)
            self.levels.learn(slots, levels, errors, np.ones_like(errors), order)
        growth, wanted = self._growth(budget, positions, shifted, random), targets - levels[:, 0]
        if len(self.kept) and not surprised:
            x, past, past_levels = self.kept.draw(min(len(self.kept), REPLAYED), random)
            routed = self.forest.route(np.hstack([positions, self.grid.positions(x)]))
            wanted = np.append(wanted, past - past_levels[:, 0])
        self.forest.learn(routed, wanted, growth, self._passes, random, monitor)
        if not resting:
            self._train_network(positions, targets, budget, rehearsed, random, monitor)
        if self.kept.most:
            self.kept.add(segment.x, targets, levels, random)
        if not only_synthetic:
            self._remember(points, bands_of(points[:, -1]), monitor)

    def _train_network(
        self,
        positions: Floats,
        targets: Floats,
        budget: Budget,
        rehearsed: bool,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        rows = len(targets)
        batches = budget.batches(rows, rehearsed, random)
        if rehearsed:
            count = int(batches.max()) + 1 - rows
            if self.kept.most:
                past = np.column_stack(self.kept.draw(count, random)[:2])
            else:
                past = self.memory.draw(count, self.settings["spread"], random)[0]
            more = self._laid_out(past)
            positions, targets = np.hstack([positions, more[0]]), np.hstack([targets, more[1]])
        # Steps have a fixed length, which a batch of a few rows does not deserve.
        pace = _PACE * min(1, math.sqrt(rows / _FULL_PACE_ROWS))
        lesson = Batches(positions, targets[None], _NO_OFFSETS, batches)
        loss = self.network.train(lesson, monitor, pace)
        monitor.epoch(0, 2 * loss)

    def _answers(self, positions: Floats, scores: Floats, *, precise: bool = False) -> Floats:
        network = self._network_logits(positions, precise=precise)
        return scores.T if network is None else np.vstack([network, scores.T])

    def _laid_out(self, points: Features) -> tuple[Floats, Floats]:
        return self.grid.positions(points[:, :-1]), points[:, -1].copy()

    def _is_sorted(self, y: NDArray[Any]) -> bool:
        """Tell whether the rows are sorted by target. Equal targets keep the last verdict."""
        if len(y) < _FEWEST_TELLING_ROWS or self.kept.most or not self.settings["clusters"]:
            return False
        fewer, more = sorted(map(np.count_nonzero, (y[1:] > y[:-1], y[1:] < y[:-1])))
        if more:
            self.is_sorted[...] = fewer <= _UNSORTED_STEPS * more
        return bool(self.is_sorted)

    def _judge(self, positions: Floats, scores: Floats, targets: Floats, old_mean: float) -> bool:
        """Weighs the parts on rows that they have not learnt. True if the error has leapt."""
        if not (self.forest.count and self._is_judged(len(targets))):
            return False
        some = slice(None, None, math.ceil(len(targets) / _JUDGED_ROWS))
        # Measured from the new mean, shrinking would get credit for having seen these rows.
        answers = self._answers(positions[:, some], scores[some]).astype(np.float64) - old_mean
        truth = targets[some].astype(np.float64) - old_mean
        errors = np.array([self.blend(answers) - truth, self.blend(answers[-2:]) - truth, truth])
        error, before = np.abs(errors[0]).mean(), float(self.last_error)
        self.spending.judge(np.square(errors).mean(axis=1), len(targets))
        self.blend.judge(answers, truth)
        if len(targets) < _FEWEST_TELLING_ROWS:
            return False
        self.last_error[...] = error
        return bool(0 < _SURPRISE * before < error)

    def _arrays(self) -> State:
        return super()._arrays() | {"last_error": self.last_error, "is_sorted": self.is_sorted}


def _without_wild_values(y: NDArray[Any], deviation: float) -> NDArray[Any]:
    """Clips a few targets that lie far beyond all others, or they would set the scale for good.

    The reach is long, since a heavy tail belongs to the mean that is to be predicted.
    """
    if len(y) < _FEWEST_TELLING_ROWS:
        return y
    middle = np.median(y)
    tail = np.partition(np.abs(y - middle), -FEWEST_ROWS)[-FEWEST_ROWS]
    reach = max(_TAIL_REACH * tail, _DEVIATIONS_REACH * deviation)
    return y.clip(middle - reach, middle + reach) if reach else y
