"""The comparators that keep raw rows: experience replay and A-GEM."""

from collections.abc import Mapping

import torch
from torch import Tensor

from labconsole.learners.base import Context, Monitor, State
from labconsole.learners.info import Setting
from labconsole.learners.nets.finetune import Finetune
from labconsole.learners.nets.tensors import TensorRows, to_array
from labconsole.learners.targets import Rescaling


class Reservoir:
    """A uniform sample of all the rows offered so far (Vitter's algorithm R)."""

    def __init__(self, capacity: int, features: int, device: torch.device) -> None:
        self.capacity = capacity
        self.x = torch.zeros(0, features, device=device)
        self.y = torch.zeros(0, dtype=torch.int64, device=device)
        self.offered = 0

    def __len__(self) -> int:
        return len(self.y)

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
        self.reservoir.y = self.reservoir.y * change.gain + change.shift

    def after_epochs(self, train: TensorRows, validation: TensorRows, monitor: Monitor) -> None:
        self.reservoir.offer(train)
        self.reservoir.offer(validation)

    def state(self) -> State:
        return super().state() | {
            "reservoir.x": to_array(self.reservoir.x),
            "reservoir.y": to_array(self.reservoir.y),
            "reservoir.offered": to_array(torch.tensor(self.reservoir.offered)),
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.reservoir.x = torch.tensor(state["reservoir.x"], device=self.device)
        self.reservoir.y = torch.tensor(state["reservoir.y"], device=self.device)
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
        gradient = self.optimiser.gradient
        super().find_gradient(*self.reservoir.draw(self.settings["batch_size"]))
        reference = gradient.clone()
        loss = super().find_gradient(x, y)
        conflict = gradient.dot(reference).clamp_(max=0)
        square = reference.dot(reference).clamp_(min=torch.finfo(torch.float32).tiny)
        gradient.addcmul_(reference, conflict / square, value=-1)
        return loss
