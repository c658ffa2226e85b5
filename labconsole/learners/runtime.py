"""Devices, threads and the warm-up: what has to be settled before a fit is measured."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING

from labconsole.errors import LabError, suggest
from labconsole.learners.cuda import cuda_problem
from labconsole.learners.info import Setting
from labconsole.learners.registry import create_learner, learner_class, model_info

if TYPE_CHECKING:
    from labconsole.learners.base import Context, Learner

_DEVICES = ("auto", "cpu", "cuda")
_WARM_UP_ROWS = 160
_WARM_UP_FEATURES = 64
_WARM_UP_CLASSES = 4


class Implementation(StrEnum):
    """How a network finds its gradients. The same network costs less by the first."""

    HAND_WRITTEN = "hand-written"
    AUTOGRAD = "autograd"


def resolve_device(requested: str, network: bool) -> str:
    """Where a model runs, "cpu" or "cuda". Only networks use CUDA, and only if it works."""
    if requested not in _DEVICES:
        raise LabError(f"There is no device {requested!r}. {suggest(requested, _DEVICES)}")
    if requested == "cpu" or (requested == "auto" and not network):
        return "cpu"
    problem = cuda_problem()
    if problem and requested == "cuda":
        raise LabError(f"{problem} Or use --device cpu.")
    return "cuda" if network and not problem else "cpu"


def device_warning(requested: str, network: bool) -> str | None:
    """Why `auto` leaves a network on the CPU of a machine that has a GPU, and the fix."""
    problem = cuda_problem() if requested == "auto" and network else None
    return f"Networks run on the CPU. {problem}" if problem and problem.has_gpu else None


def implementation_of(learner: Learner) -> str | None:
    """Where a built-in network's gradients come from: "hand-written" or "autograd"."""
    with limit_threads(learner.context.threads):
        found = getattr(learner, "implementation", None)
    return str(found) if isinstance(found, Implementation) else None


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Limits the threads of every library loaded so far. For OpenMP, only in the calling thread."""
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    # Asking first also makes torch set up this thread, which would otherwise undo the limit.
    before = torch.get_num_threads() if torch else 0
    with threadpool_limits(limits=threads):
        if torch:
            torch.set_num_threads(threads)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(before)


def synchronise(device: str) -> None:
    """Waits for queued GPU work, so that it falls inside the phase that caused it."""
    if device == "cuda":
        import torch

        torch.cuda.synchronize()


def warm_up(name: str, context: Context, changed: Mapping[str, Setting] | None = None) -> None:
    """Runs imports and first calls before measuring, with a throwaway learner on made-up rows."""
    import numpy as np

    from labconsole.learners.base import Monitor, Rows

    learner_class(name)
    small = replace(
        context,
        features=min(context.features, _WARM_UP_FEATURES),
        classes=min(context.classes, _WARM_UP_CLASSES),
    )
    y = np.arange(_WARM_UP_ROWS, dtype=np.int64) % small.classes
    noise = np.random.default_rng(0).standard_normal((len(y), small.features))
    x = (noise + y[:, None]).astype(np.float32)
    with limit_threads(context.threads):
        learner = create_learner(name, small, {**(changed or {}), **model_info(name).quick})
        held_out = len(y) // 5 if learner.uses_validation else 0
        train, validation = Rows(x[held_out:], y[held_out:]), Rows(x[:held_out], y[:held_out])
        # An incremental model takes other paths once it has something to remember.
        for _ in range(2 if learner.incremental else 1):
            # Settings that suit the real rows may not suit these. A true fault shows in the run.
            with suppress(Exception):
                learner.fit(train, validation, Monitor())
                learner.predict_proba(x)
        synchronise(context.device)
