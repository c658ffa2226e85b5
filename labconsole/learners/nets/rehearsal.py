"""The comparators that keep raw rows: experience replay and A-GEM."""

from collections.abc import Mapping

import torch
from torch import Tensor

from labconsole.learners.base import Context, Monitor, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.kept_rows import KeptRows
from labconsole.learners.nets.tensors import TensorRows, to_array
from labconsole.learners.targets import Rescaling


class Reservoir(KeptRows):
    """A uniform sample of all the rows offered so far (Vitter's algorithm R)."""

    offered = 0

    def offer(self, rows: TensorRows) -> None:
        free = min(self.capacity - len(self), len(rows.y))
        self.x, self.y = torch.cat([self.x, rows.x[:free]]), torch.cat([self.y, rows.y[:free]])
        late = torch.arange(free, len(rows.y))
        slots = (torch.rand(len(late), dtype=torch.float64) * (self.offered + late + 1)).long()
        kept = slots < self.capacity
        # Of two rows that draw one slot, the later stays.
        row_in_slot = dict(zip(slots[kept].tolist(), late[kept].tolist(), strict=True))
        if row_in_slot:
            targets, sources = list(row_in_slot), list(row_in_slot.values())
            self.x[targets], self.y[targets] = rows.x[sources], rows.y[sources]
        self.offered += len(rows.y)

    def draw(self, rows: int) -> TensorRows:
        chosen = torch.randint(len(self), (rows,)).to(self.y.device)
        return TensorRows(self.x.index_select(0, chosen), self.y.index_select(0, chosen))


class _Rehearsal(Finetune):
    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.reservoir = Reservoir(self.settings["memory_rows"], context.features, self.device)

    def rescale(self, change: Rescaling) -> None:
        super().rescale(change)
        self.reservoir.rescale(change)

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.reservoir.offer(train)
        self.reservoir.offer(validation)

    def state(self) -> State:
        offered = {"reservoir.offered": to_array(torch.tensor(self.reservoir.offered))}
        return super().state() | self.reservoir.state("reservoir") | offered

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.reservoir.load_state(state, "reservoir")
        self.reservoir.offered = int(state["reservoir.offered"])


class Replay(_Rehearsal):
    """Each batch is joined by as many rows from the reservoir (Chaudhry et al. 2019)."""

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        if self.reservoir:
            earlier = self.reservoir.draw(len(y))
            x, y = torch.cat([x, earlier.x]), torch.cat([y, earlier.y])
        return super().find_gradient(x, y)


class AGEM(_Rehearsal):
    """A gradient that would raise the loss on remembered rows is projected until it does not."""

    def find_gradient(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.reservoir:
            return super().find_gradient(x, y)
        super().find_gradient(*self.reservoir.draw(self.settings["batch_size"]))
        references = self._gradients()
        loss = super().find_gradient(x, y)
        gradients = self._gradients()
        conflict = _dot(gradients, references).clamp_(max=0)
        share = conflict / _dot(references, references).clamp_(min=torch.finfo(torch.float32).tiny)
        for gradient, reference in zip(gradients, references, strict=True):
            gradient.addcmul_(reference, share, value=-1)
        return loss

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.module.parameters() if weight.grad is not None]


def _dot(first: list[Tensor], second: list[Tensor]) -> Tensor:
    pairs = zip(first, second, strict=True)
    return torch.stack([one.flatten().dot(other.flatten()) for one, other in pairs]).sum()
