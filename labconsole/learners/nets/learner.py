"""What every network shares: seeding, the loop, prediction and saving."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.loop import in_chunks, train_epochs
from labconsole.learners.nets.objectives import ValidationScore, objective_of
from labconsole.learners.nets.tensors import (
    TensorRows,
    fast_arithmetic,
    seeded,
    to_array,
    to_tensor,
)
from labconsole.learners.runtime import Implementation
from labconsole.learners.targets import Rescaling
from labconsole.tasks import Answer

_WEIGHTS = "weights."


class NetworkLearner(Learner):
    """A torch module on the shared loop. Only `build` must be supplied.

    It reads the settings `epochs`, `patience` and `batch_size`, and the default optimiser reads
    `learning_rate` and `weight_decay`. Every hook may draw from torch's global generator, which
    is seeded for it. Each fit has a new optimiser, in `self.optimiser` while the epochs run.

    For regression a subclass sets `tasks`, and ends its module in `context.task.outputs` units.
    The hooks then see standardised float32 targets, and `objective` has their loss.
    """

    max_grad_norm: float | None = None
    optimiser: torch.optim.Optimizer
    implementation = Implementation.AUTOGRAD

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.device = torch.device(context.device)
        self.objective = objective_of(context)
        self.segments_seen = 0

    @abstractmethod
    def build(self) -> nn.Module:
        """Return the untrained module, on the CPU. It must update its buffers in place."""

    def make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.module.parameters(),
            lr=self.settings["learning_rate"],
            weight_decay=self.settings["weight_decay"],
            fused=True,
        )

    def logits(self, x: Tensor) -> Tensor:
        return self.module(x)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return self.objective.loss(self.logits(x), y)

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        """Leave one batch's gradient in the parameters, and return its loss."""
        self.optimiser.zero_grad()
        loss = self.loss(x, y)
        loss.backward()
        return loss.detach()

    def clip_gradient(self) -> None:
        if self.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self.module.parameters(), self.max_grad_norm, foreach=True)

    def update_weights(self) -> None:
        self.clip_gradient()
        self.optimiser.step()

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        """Learn from one batch, and return its loss."""
        loss = self.find_gradient(x, y)
        self.update_weights()
        return loss

    def step_on(self, train: TensorRows, batch: Tensor) -> Tensor:
        """Take a `step`. A method that must know which rows the batch holds overrides this."""
        return self.step(train.x.index_select(0, batch), train.y.index_select(0, batch))

    def rescale(self, change: Rescaling) -> None:
        """The targets' scale has moved. An incremental model moves what it has learnt with it."""

    def before_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        """Work such as pretraining. The optimiser is made after it."""

    def after_epoch(self, epoch: int, score: ValidationScore | None) -> None:
        """Work such as a schedule. `score` is None when there are no validation rows."""

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        """Work on the best weights, with the module in evaluation mode."""

    @cached_property
    def module(self) -> nn.Module:
        # Built on first use, so that a fit is billed for drawing its weights.
        with seeded(self.device, self.context.seed, stage=0):
            return self.build().to(self.device).eval()

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        if not len(train.y):
            return
        if change := self.objective.observe(train.y, validation.y):
            self.rescale(change)
        rows = self._tensors(train), self._tensors(validation)
        with (
            seeded(self.device, self.context.seed, stage=1 + self.segments_seen),
            torch.enable_grad(),
            fast_arithmetic(self.device),
        ):
            self.before_epochs(*rows, monitor)
            self.optimiser = self.make_optimiser()
            try:
                train_epochs(
                    self,
                    *rows,
                    monitor,
                    epochs=self.settings["epochs"],
                    patience=self.settings["patience"],
                    batch_size=self.settings["batch_size"],
                )
            finally:
                self.release()
            self.after_epochs(*rows, monitor)
        self.segments_seen += 1

    def release(self) -> None:
        """Drop all that only the epochs needed. It runs after a cancelled fit too."""
        del self.optimiser
        self.module.zero_grad()
        self.module.eval()

    def predict(self, x: Features) -> Answer:
        with fast_arithmetic(self.device):
            logits = in_chunks(self.logits, to_tensor(x, np.float32, self.device), Monitor())
        # A row far outside the training data can overflow float32; it still gets an answer.
        return self.objective.answer(logits.nan_to_num())

    def predict_proba(self, x: Features) -> Probabilities:
        return self.predict(x)

    def state(self) -> State:
        weights = self.module.state_dict()
        state = {_WEIGHTS + name: to_array(tensor) for name, tensor in weights.items()}
        return state | self.objective.state() | {"segments_seen": np.array(self.segments_seen)}

    def load_state(self, state: State) -> None:
        self.module.load_state_dict(
            {
                name.removeprefix(_WEIGHTS): torch.tensor(array)
                for name, array in state.items()
                if name.startswith(_WEIGHTS)
            }
        )
        self.objective.load_state(state)
        self.segments_seen = int(state["segments_seen"])

    def _tensors(self, rows: Rows) -> TensorRows:
        y = self.objective.encoded(rows.y)
        return TensorRows(
            to_tensor(rows.x, np.float32, self.device), to_tensor(y, y.dtype.type, self.device)
        )
