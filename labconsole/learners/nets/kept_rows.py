"""The raw rows that a comparator keeps."""

import torch

from labconsole.learners.base import State
from labconsole.learners.nets.tensors import to_array
from labconsole.learners.targets import Rescaling


class KeptRows:
    """It holds at most `capacity` rows. A subclass chooses which."""

    def __init__(self, capacity: int, features: int, device: torch.device) -> None:
        self.capacity = capacity
        self.x = torch.zeros(0, features, device=device)
        self.y = torch.zeros(0, dtype=torch.int64, device=device)

    def __len__(self) -> int:
        return len(self.y)

    def rescale(self, change: Rescaling) -> None:
        self.y = self.y * change.gain + change.shift

    def state(self, name: str) -> State:
        return {f"{name}.x": to_array(self.x), f"{name}.y": to_array(self.y)}

    def load_state(self, state: State, name: str) -> None:
        self.x, self.y = (
            torch.tensor(state[f"{name}.{key}"], device=self.x.device) for key in "xy"
        )
