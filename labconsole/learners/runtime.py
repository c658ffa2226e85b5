"""Devices, threads and the warm-up: what has to be settled before a fit is measured."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from labconsole.errors import LabError, suggest
from labconsole.learners.cuda import cuda_problem
from labconsole.learners.info import Setting
from labconsole.learners.registry import create_learner, full_settings, imported_info, learner_class
from labconsole.notices.runs import CudaUnusable

if TYPE_CHECKING:
    from labconsole.learners.base import Context, Learner, Rows

_DEVICES = ("auto", "cpu", "cuda")
_WARM_UP_ROWS = 160
_WARM_UP_FEATURES = 64
_WARM_UP_CLASSES = 4
_WARM_UP_LEVELS = 8


class Implementation(StrEnum):
    """How a network finds its gradients. Only imlp-lean's compiled form is hand-written."""

    HAND_WRITTEN = "hand-written"
    AUTOGRAD = "autograd"


def resolve_device(requested: str, network: bool) -> str:
    """Choose "cpu" or "cuda" for a model. Only networks use CUDA, and only if it works."""
    if requested not in _DEVICES:
        raise LabError(f"There is no device {requested!r}. {suggest(requested, _DEVICES)}")
    if requested == "cpu" or (requested == "auto" and not network):
        return "cpu"
    problem = cuda_problem()
    if problem and requested == "cuda":
        raise LabError(f"{problem} Or use --device cpu.")
    return "cuda" if network and not problem else "cpu"


def device_warning(requested: str, network: bool) -> CudaUnusable | None:
    """Warn if `auto` leaves a network on the CPU of a machine that has a GPU."""
    problem = cuda_problem() if requested == "auto" and network else None
    return CudaUnusable(str(problem)) if problem and problem.has_gpu else None


def implementation_of(learner: Learner) -> str | None:
    """Say where a built-in network's gradients come from: "hand-written" or "autograd"."""
    implementation = getattr(learner, "implementation", None)
    return str(implementation) if isinstance(implementation, Implementation) else None


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Limits the threads of every library loaded so far. For OpenMP, only in the calling thread.

    OpenBLAS has one limit for the process, so calls that overlap can undo each other's. That can
    move a network's probabilities in their last digit.
    """
    torch, pools = sys.modules.get("torch"), _thread_pools(len(sys.modules))
    with ExitStack() as stack:
        # Asking first also makes torch set up this thread, which would otherwise undo the limit.
        before = torch.get_num_threads() if torch else threads
        if any(pool.num_threads != threads for pool in pools.lib_controllers):
            # Setting OpenBLAS directly would keep every other thread from ever limiting it.
            stack.enter_context(pools.limit(limits=threads))
        if torch and before != threads:
            torch.set_num_threads(threads)
            stack.callback(torch.set_num_threads, before)
        yield


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only when the count of modules changes."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def synchronise(device: str) -> None:
    """Waits for queued GPU work, so that it falls inside the phase that caused it."""
    if device == "cuda":
        import torch

        torch.cuda.synchronize()


def load_weights(name: str, changed: Mapping[str, Setting], task: str, device: str) -> None:
    """Reads a pretrained model's weights, unless this process has them already."""
    from labconsole.learners.plugins.pretrained import PretrainedLearner, weights_of

    if issubclass(learner := learner_class(name), PretrainedLearner):
        weights_of(learner, full_settings(name, changed), task, device)


def warm_up(name: str, context: Context, changed: Mapping[str, Setting] | None = None) -> None:
    """Runs imports and first calls before measuring, with a throwaway learner on synthetic rows."""
    from labconsole.learners.base import Monitor, Rows, answer_of

    changed, info = changed or {}, imported_info(name)
    load_weights(name, changed, context.task.name, context.device)
    small = _narrowed(context)
    x, y = _synthetic_rows(small, min(_WARM_UP_ROWS, info.limits.rows or _WARM_UP_ROWS))
    if schema := context.schema:
        from labconsole.data.encoding.raw_rows import synthetic_rows

        if learner_class(name).takes != "frame":  # Two columns of each sort make every first call.
            sorts = {(c.kind, c.derived, c.used, at % 2): c for at, c in enumerate(schema)}
            schema = tuple(replace(c, one_hot=_WARM_UP_LEVELS) for c in sorts.values())
        small, x = replace(small, schema=schema), synthetic_rows(schema, len(y))
    with limit_threads(context.threads):
        learner = create_learner(name, small, {**changed, **info.quick})
        held_out = len(y) // 5 if learner.uses_validation else 0
        train, validation = Rows(x[held_out:], y[held_out:]), Rows(x[:held_out], y[:held_out])
        # An incremental model takes other paths once it has something to remember.
        for _ in range(2 if learner.incremental else 1):
            # Settings that suit the real rows may not suit these. A true fault shows in the run.
            with suppress(Exception):
                learner.fit(train, validation, Monitor())
                answer_of(learner, x)
        synchronise(context.device)


def _narrowed(context: Context) -> Context:
    """Cut the features and classes down. Both kinds of column stay, as each has first calls."""
    features = min(context.features, _WARM_UP_FEATURES)
    columns = context.column_types
    if columns and features < context.features:
        firsts = {column.kind: column for column in reversed(columns) if column.width}
        kept, features = [], 0
        for column in dict.fromkeys((*firsts.values(), *columns)):
            width = min(column.width, _WARM_UP_LEVELS)
            if features + width <= _WARM_UP_FEATURES:
                kept.append(replace(column, start=features, width=width))
                features += width
        columns = tuple(kept)
    classes = min(context.classes, _WARM_UP_CLASSES)
    return replace(context, features=features, classes=classes, column_types=columns)


def _synthetic_rows(context: Context, rows: int) -> Rows:
    import numpy as np

    from labconsole.learners.base import Rows
    from labconsole.tasks import ColumnKind

    random = np.random.default_rng(0)
    labels = np.arange(rows, dtype=np.int64) % (context.classes or _WARM_UP_CLASSES)
    x = (random.standard_normal((rows, context.features)) + labels[:, None]).astype(np.float32)
    for column in context.column_types:
        if column.kind is ColumnKind.CATEGORICAL:
            levels = random.integers(column.width + 1, size=(rows, 1))
            x[:, column.features] = levels == np.arange(1, column.width + 1)
    # Above 0, since some losses take no other target.
    return Rows(x, labels + 1 + random.random(rows) if context.regression else labels)
