"""imlp-plus: what happens at each segment, and what is kept between them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
from labconsole.learners.cluster_memory.clusters import Clusters
from labconsole.learners.cluster_memory.memory import ClusterMemory
from labconsole.learners.cluster_memory.scaling import FEWEST_ROWS, ColumnScaler
from labconsole.learners.info import BOTH_TASKS, Setting
from labconsole.learners.nets.objectives import objective_of
from labconsole.learners.nets.tensors import fast_arithmetic, to_array, to_tensor
from labconsole.learners.plus.network import (
    EmbeddingNetwork,
    Weights,
    affordable_bins,
    initial_weights,
)
from labconsole.learners.plus.optimiser import Soap
from labconsole.learners.runtime import Implementation
from labconsole.learners.targets import Rescaling
from labconsole.tasks import Answer, Targets

_EMBEDDING_RATE = 6  # times the layers'
_NEW_CLASS_EPOCHS = 2  # times another segment's
_FEWEST_BATCHES = 4
_BATCHES_DRAWN_AT_ONCE = 16
_ABSENT_SHARE = 0.003  # of its share in the stream, for a class that a segment lacks
# Factors for the logits (inverse temperatures), of which calibration picks one.
_SHARPNESSES = np.linspace(1, 0.4, 13, dtype=np.float32)
_CALIBRATION_DECAY = 0.6
_TARGET_WEIGHT = 0.25  # in the squared distance between rows, beside 1 for all the features
_STATE_VERSION = 1


class PreparedSegment(NamedTuple):
    """A segment, ready to be learnt."""

    x: Tensor
    truth: Tensor
    labels: Labels
    earlier_rows: NDArray[np.float64]  # of each class, in the memory before this segment
    synthetic_batches: int  # beside each real one


class IMLPPlus(Learner):
    incremental = True
    uses_validation = False
    tasks = BOTH_TASKS
    implementation = Implementation.AUTOGRAD

    _built: tuple[bytes, EmbeddingNetwork] | None = None  # the bins' edges, and their network

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.device = torch.device(context.device)
        self.segments_seen = self.steps_averaged = 0
        features, chosen = context.features, self.settings
        self.objective = objective_of(context)
        self.weights = self._initial_weights()
        self.average = self.weights.copy()
        rate = chosen["learning_rate"]
        rates = [rate * _EMBEDDING_RATE] * 2 + [rate] * (chosen["depth"] + 1)
        self.optimiser = Soap(self.weights, rates, rotate=chosen["optimiser"] == "soap")
        self.scaling = ColumnScaler(features, affordable_bins(features, chosen["bins"]))
        # For regression, the memory has one class, and the standardised target as a column.
        self._classes = context.classes or 1
        self._target_weight = math.sqrt(_TARGET_WEIGHT * features)
        columns = features + 1 if context.regression else features
        self.memory = ClusterMemory(
            columns, self._classes, chosen["clusters"], correlated=chosen["correlate"]
        )
        # The log loss that each sharpness would have had on segments before they were learnt.
        self.sharpness_losses = self.weights.flat.new_zeros(len(_SHARPNESSES))

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        if not len(train.y):
            return
        with torch.no_grad(), fast_arithmetic(self.device):
            random = self._random(stage=1 + self.segments_seen)
            self.scaling.update(train.x)
            if change := self.objective.observe(train.y):
                self.rescale(change)
            network = self._network()
            rows, labels = self._remembered(self.scaling(train.x), train.y)
            x, truth = self._recalled(rows, labels)
            x = x.contiguous()
            if self._for_classes("calibrate") and self.segments_seen and len(rows) >= FEWEST_ROWS:
                self._calibrate(network.logits(self.average, x), truth)
            shifted = self.memory.has_shifted(rows, labels)
            if shifted and self.settings["restart"]:
                self.steps_averaged = 0
            # Otherwise a new class has only real rows, and the network learns to spot those.
            early = shifted and self.settings["remember_first"]
            segment = PreparedSegment(x, truth, labels, self.memory.class_rows(), 2 if early else 1)
            if early:
                self.memory.add(rows, labels, monitor)
            self._train(network, segment, random, monitor)
            if self.settings["clusters"] and not early:
                self.memory.add(rows, labels, monitor)
        self.segments_seen += 1

    @torch.no_grad()
    def rescale(self, change: Rescaling) -> None:
        """Move the memory and the output layer to the targets' new scale."""
        gain, shift = change
        clusters = self.memory.clusters
        clusters.mean[:, -1] = clusters.mean[:, -1] * gain + shift * self._target_weight
        clusters.scatter[:, -1] *= gain**2
        for weights in (self.weights, self.average):
            weights.output.mul_(gain)
            weights.output[:, 0].add_(shift)  # The first unit is the constant one.

    def predict(self, x: Features) -> Answer:
        if not len(x):
            return self.objective.answer(torch.zeros(0, self.context.task.outputs))
        with torch.no_grad(), fast_arithmetic(self.device):
            logits = self._network().logits(self.average, self._tensor(self.scaling(x)).T)
            sharpness = float(_SHARPNESSES[int(self.sharpness_losses.argmin())])
            return self.objective.answer(logits.T.double() * sharpness)

    def predict_proba(self, x: Features) -> Probabilities:
        return self.predict(x)

    def state(self) -> State:
        return {
            "version": np.array(_STATE_VERSION),
            "counts": np.array([self.segments_seen, self.optimiser.steps, self.steps_averaged]),
            **{name: to_array(tensor) for name, tensor in self._tensors().items()},
            **{name: array.copy() for name, array in self._arrays().items()},
            **{f"clusters.{name}": array.copy() for name, array in self._clusters().items()},
            **self.objective.state(),
        }

    def load_state(self, state: State) -> None:
        if (version := int(state["version"])) != _STATE_VERSION:
            raise ValueError(f"imlp-plus reads state of version {_STATE_VERSION}, not {version}")
        self.segments_seen, self.optimiser.steps, self.steps_averaged = state["counts"].tolist()
        for name, tensor in self._tensors().items():
            tensor.copy_(self._tensor(state[name].reshape(tensor.shape)))
        for name, array in self._arrays().items():
            array[...] = state[name].reshape(array.shape)
        self.objective.load_state(state)
        self.memory.clusters = Clusters(
            *(state[f"clusters.{name}"].copy() for name in Clusters._fields)
        )

    def _train(
        self,
        network: EmbeddingNetwork,
        segment: PreparedSegment,
        random: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        x, truth, rows = segment.x, segment.truth, len(segment.labels)
        batch = min(rows, self.settings["batch_size"])
        batches, epochs = math.ceil(rows / batch), self.settings["epochs"]
        if self._has_new_class(segment):
            batches, epochs = max(batches, _FEWEST_BATCHES), epochs * _NEW_CLASS_EPOCHS
            # Weights that have settled on the earlier classes are slow to make room for another.
            self.weights.flat.lerp_(self._initial_weights().flat, self.settings["shrink"])
        remembers = bool(len(self.memory.clusters.rows))
        rehearsed = remembers * segment.synthetic_batches * self.settings["batch_size"]
        rehearsal = self._rehearsal(network, segment, rehearsed, batches * epochs, random)
        shift = self._tensor(self._prior_correction(segment, batch, rehearsed))
        for epoch in range(epochs):
            order = np.resize(random.permutation(rows), (batches, batch))
            total = x.new_zeros(())
            for chosen in self._indices(order):
                monitor.check()
                inputs, targets = x.index_select(1, chosen), truth.index_select(1, chosen)
                if rehearsed:
                    synthetic, answers = next(rehearsal)
                    inputs = torch.cat([inputs, synthetic], dim=1)
                    targets = torch.cat([targets, answers], dim=1)
                total += self._step(network, inputs, targets, shift)
            monitor.epoch(epoch, float(total) / batches)

    def _step(self, network: EmbeddingNetwork, x: Tensor, targets: Tensor, shift: Tensor) -> Tensor:
        """Learn from one batch, and return its loss."""
        with torch.enable_grad():
            loss = self.objective.loss((network.forward(self.weights, x) + shift).T, targets.T)
            loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.steps_averaged += 1
        newest = max(1 - self.settings["average"], 4 / (self.steps_averaged + 3))
        self.average.flat.lerp_(self.weights.flat, newest)
        return loss.detach()

    def _rehearsal(
        self,
        network: EmbeddingNetwork,
        segment: PreparedSegment,
        rows: int,
        batches: int,
        random: np.random.Generator,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of synthetic rows, with their clusters' targets blended with the old answers."""
        teacher, trust = self.average.copy(), self.settings["distil"]
        # The teacher's weight for a class is the share of that class's rows that it has learnt.
        learnt = (segment.earlier_rows / self.memory.class_rows().clip(min=1)).clip(max=1)
        for done in range(0, batches, _BATCHES_DRAWN_AT_ONCE):
            count = rows * min(_BATCHES_DRAWN_AT_ONCE, batches - done)
            drawn, labels = self.memory.draw(count, self.settings["spread"], random)
            x, targets = self._recalled(drawn, labels)
            if trust:
                answers = self.objective.expected(network.logits(teacher, x).T).T
                targets.lerp_(answers, self._tensor(trust * learnt[labels])[None])
            yield from zip(x.split(rows, dim=1), targets.split(rows, dim=1), strict=True)

    def _prior_correction(
        self, segment: PreparedSegment, real: int, rehearsed: int
    ) -> NDArray[np.float64]:
        """Added to a batch's logits in training, so that they learn the stream's class shares.

        Real rows have the segment's shares, and synthetic ones the memory's. With a shift for each,
        nothing is gained by telling the two kinds apart.
        """
        if not (rehearsed and self._for_classes("stream_shares")):
            return np.zeros((self._classes, 1))
        new = np.bincount(segment.labels, minlength=self.context.classes)
        counts = np.stack([new, self.memory.class_rows(), new + segment.earlier_rows], axis=1)
        drawn, stream = np.hsplit(counts / counts.sum(axis=0), [2])
        shifts = np.log(drawn + _ABSENT_SHARE * stream + 1e-6) - np.log(stream + 1e-6)
        return np.repeat(shifts, [real, rehearsed], axis=1)

    def _calibrate(self, logits: Tensor, truth: Tensor) -> None:
        losses = [
            -((logits * float(sharpness)).log_softmax(0) * truth).sum()
            for sharpness in _SHARPNESSES
        ]
        self.sharpness_losses.mul_(_CALIBRATION_DECAY).add_(torch.stack(losses))

    def _for_classes(self, switch: str) -> bool:
        """Tell whether a part that is about probabilities is on."""
        return self.settings[switch] and not self.context.regression

    def _has_new_class(self, segment: PreparedSegment) -> bool:
        """This is true of the first segment, and of one that will give the memory another class."""
        if not self.segments_seen:
            return True
        enough = np.bincount(segment.labels, minlength=self._classes) >= FEWEST_ROWS
        old = segment.earlier_rows
        has_room = np.count_nonzero(old) < self.settings["clusters"]
        return bool(has_room and (enough & (old == 0)).any())

    def _initial_weights(self) -> Weights:
        features, outputs, chosen = self.context.features, self.context.task.outputs, self.settings
        bins = affordable_bins(features, chosen["bins"])
        generator = torch.Generator().manual_seed(int(self._random(stage=0).integers(2**63)))
        drawn = initial_weights(
            features, outputs, bins, chosen["hidden"], chosen["depth"], generator
        )
        return Weights(drawn.flat.to(self.device), drawn.shapes)

    def _network(self) -> EmbeddingNetwork:
        edges = self.scaling.edges
        if self._built is None or self._built[0] != edges.tobytes():
            self._built = edges.tobytes(), EmbeddingNetwork(self._tensor(edges))
        return self._built[1]

    def _random(self, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.context.seed % 2**64, stage])

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return to_tensor(array, np.float32, self.device)

    def _indices(self, array: NDArray[Any]) -> Tensor:
        return to_tensor(array, np.int64, self.device)

    def _remembered(self, x: Features, y: Targets) -> tuple[Features, Labels]:
        """Put scaled rows and their targets into the memory's form."""
        if not self.context.regression:
            return x, y
        column = self.objective.encoded(y) * self._target_weight
        return np.column_stack([x, column]), np.zeros(len(y), dtype=np.int64)

    def _recalled(self, rows: Features, labels: Labels) -> tuple[Tensor, Tensor]:
        """Turn rows in the memory's form into the network's inputs and the outputs to learn."""
        if self.context.regression:
            return self._tensor(rows[:, :-1]).T, self._tensor(rows[:, -1:].T / self._target_weight)
        return self._tensor(rows).T, self._tensor(np.arange(self._classes)[:, None] == labels)

    def _tensors(self) -> dict[str, Tensor]:
        return {
            "weights": self.weights.flat,
            "average": self.average.flat,
            "sharpness_losses": self.sharpness_losses,
            **{f"optimiser.{name}": tensor for name, tensor in self.optimiser.tensors().items()},
        }

    def _arrays(self) -> State:
        return {
            **{f"scaling.{name}": array for name, array in vars(self.scaling).items()},
            "memory.products": self.memory.products,
        }

    def _clusters(self) -> State:
        return self.memory.clusters._asdict()
