"""`mlp-dp` and `imlp-dp` learn by DP-SGD, and keep nothing of their rows but noisy sums."""

import hashlib
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from labconsole.learners.base import Context, Features, Monitor, Rows, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.imlp import IMLP
from labconsole.learners.nets.loop import in_chunks
from labconsole.learners.nets.mlp import MLP
from labconsole.learners.nets.tensors import TensorRows, fast_arithmetic
from labconsole.learners.private import accounting
from labconsole.learners.private.scaling import NoisyScaler
from labconsole.metrics import EPSILON
from labconsole.privacy.digests import secret_number
from labconsole.tasks import Answer


class PrivateMLP(MLP):
    """It runs a fixed number of steps and reports no loss, since either would depend on rows."""

    tasks = ("classification",)
    takes = "hashed"
    uses_validation = False

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.scaling = NoisyScaler(context)
        self.spent = 0.0

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        if not len(train.y):
            return
        noise, random = self.noise(len(train.y), first=not self.segments_seen), self._random(train)
        if not self.segments_seen:
            self.scaling.fit(train.x, noise.scaling, random)
        rows = self._tensors(Rows(self.scaling(train.x), train.y))
        with fast_arithmetic(self.device):
            self.before_epochs(rows, rows, monitor)
            self._descend(rows, noise.gradients, random, monitor)
            self.remember(rows, noise.memory, random, monitor)
        # No row is in two segments, so a row pays for one fit only.
        self.spent = max(self.spent, accounting.epsilon_of(noise.cost, self.settings["delta"]))
        self.segments_seen += 1
        monitor.log(EPSILON.key, self.spent)

    def remember(
        self, rows: TensorRows, noise: float, random: np.random.Generator, monitor: Monitor
    ) -> None:
        """Only IMLP has a memory."""

    def noise(self, rows: int, *, first: bool) -> accounting.Noise:
        rate, steps = self._sampling(rows)
        return accounting.calibrate(
            self.settings["epsilon"],
            self.settings["delta"],
            rate,
            steps * self.settings["epochs"],
            scales=first and self.scaling.has_numbers,
            remembers=bool(self.settings.get("attention")),
        )

    def epsilon_of_fits(self, spans: Sequence[slice]) -> float:
        """Return the epsilon of new models together, each fitted on one span of a stream's rows."""
        costs = [self.noise(span.stop - span.start, first=True).cost for span in spans]
        return accounting.worst_epsilon(spans, costs, self.settings["delta"])

    def predict(self, x: Features) -> Answer:
        return super().predict(self.scaling(x))

    def state(self) -> State:
        kept = {"centre": self.scaling.centre, "spread": self.scaling.spread, "spent": self.spent}
        return super().state() | {name: np.array(value) for name, value in kept.items()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.scaling.centre[:], self.scaling.spread[:] = state["centre"], state["spread"]
        self.spent = float(state["spent"])

    def _sampling(self, rows: int) -> tuple[float, int]:
        """Return a row's chance of being in a batch, and the steps of one epoch."""
        steps = math.ceil(rows / self.settings["batch_size"])
        return 1 / steps, steps

    def _random(self, train: Rows) -> np.random.Generator:
        """Seed the noise by the user's secret and all that the fit starts from.

        The same fit gives the same model again, so a resume spends nothing more. Any other fit gets
        unrelated noise, which cannot be cancelled by subtracting two models. The generator is
        NumPy's, since torch's keeps only 32 bits of a seed.
        """
        given = hashlib.sha256(repr(sorted(self.settings.items())).encode())
        for array in (train.x, train.y, *self.state().values()):
            given.update(array.tobytes())
        return np.random.default_rng(secret_number(f"noise {given.hexdigest()}"))

    def _descend(
        self, rows: TensorRows, noise: float, random: np.random.Generator, monitor: Monitor
    ) -> None:
        from opacus.optimizers import DPOptimizer

        def loss(weights: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
            return self.objective.loss(functional_call(self.module, weights, x[None]), y[None])

        weights, bound = dict(self.module.named_parameters()), self.settings["max_grad_norm"]
        values = {name: weight.detach() for name, weight in weights.items()}
        rate, steps = self._sampling(len(rows.y))
        # Later segments take shorter steps, so that their noise averages out.
        size = self.settings["learning_rate"] / math.sqrt(1 + self.segments_seen)
        adam = torch.optim.Adam(weights.values(), size, fused=True)
        clipper = DPOptimizer(
            adam, noise_multiplier=noise, max_grad_norm=bound, expected_batch_size=None,
            loss_reduction="sum",
        )  # fmt: skip
        for epoch in range(self.settings["epochs"]):
            for _ in range(steps):
                monitor.check()
                batch = np.flatnonzero(random.random(len(rows.y)) < rate)
                if len(batch):
                    gradients = vmap(grad(loss), (None, 0, 0))(values, rows.x[batch], rows.y[batch])
                    for name, weight in weights.items():
                        weight.grad_sample = gradients[name]  # type: ignore[attr-defined]
                    clipper.clip_and_accumulate()
                for weight in weights.values():
                    total = weight.summed_grad if len(batch) else 0  # type: ignore[attr-defined]
                    weight.grad = total + _gaussian(weight, noise * bound, random)
                adam.step()
                clipper.zero_grad(set_to_none=True)
            monitor.epoch(epoch)


class PrivateIMLP(PrivateMLP, IMLP):
    def remember(
        self, rows: TensorRows, noise: float, random: np.random.Generator, monitor: Monitor
    ) -> None:
        """Keep the direction of the noisy sum of the rows' features, each of length 1 at most."""
        if self.module.attention is not None:
            features = in_chunks(self.module.features, rows.x, monitor).nan_to_num()
            total = torch.nn.functional.normalize(features).sum(dim=0)
            total += _gaussian(total, noise, random)
            self.waiting = total / total.norm()


def _gaussian(like: Tensor, deviation: float, random: np.random.Generator) -> Tensor:
    return torch.from_numpy(random.normal(0, deviation, like.shape)).to(like)
