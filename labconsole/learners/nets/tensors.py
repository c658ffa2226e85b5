"""Rows as tensors, and torch's process-wide settings, changed for a block and then restored."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor


class TensorRows(NamedTuple):
    x: Tensor
    y: Tensor


def to_tensor(array: NDArray[Any], dtype: type, device: torch.device) -> Tensor:
    """Shares the array's memory where it can, so treat the result as read-only."""
    # torch warns about read-only arrays and refuses negative strides.
    usable: NDArray[Any] = np.require(array, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED"])
    if any(stride < 0 for stride in usable.strides):
        usable = usable.copy()
    return torch.from_numpy(usable).to(device)


def to_array(tensor: Tensor) -> NDArray[Any]:
    """Return a copy, which later training cannot change."""
    return tensor.detach().cpu().numpy().copy()


@contextmanager
def seeded(device: torch.device, seed: int, stage: int) -> Iterator[None]:
    """Makes torch's random numbers depend on `seed` and `stage` alone, then puts them back."""
    mixed = int(np.random.SeedSequence([seed % 2**64, stage]).generate_state(1)[0])
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else []):
        # torch.manual_seed would also reseed the devices that were not forked.
        torch.default_generator.manual_seed(mixed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(mixed)
        yield


def on_one_cpu_thread(device: torch.device) -> bool:
    return device.type == "cpu" and torch.get_num_threads() == 1


@contextmanager
def fast_arithmetic(device: torch.device) -> Iterator[None]:
    """On one CPU thread, counts numbers under 1e-38 as 0 and holds NumPy's BLAS to that thread.

    Weight decay takes dead units down to such numbers, which are very slow. The switch belongs
    to one thread and new threads inherit it, so with a pool it is left alone.
    """
    if not on_one_cpu_thread(device):
        yield
        return
    already_flushed = sys.float_info.min / 2 == 0
    is_held = all(pool.num_threads == 1 for pool in _blas().lib_controllers)
    # The loop reports divergence itself; NumPy would write warnings over the screen.
    with nullcontext() if is_held else _blas().limit(limits=1), np.errstate(all="ignore"):
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(already_flushed)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
