"""These rows time a training step of each retrained network, at its defaults, on one CPU thread.

The size is the number of columns. A step's arithmetic is the operations of its matrix products,
forward and backward, as torch counts them, at the speed of one large product. It has no memory
to compare. A step and its peer take turns in one process, and each figure is a median.
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from benchmarks.doors.rig import Cost, Door, script

ROWS, LEVELS, LARGE = 1024, 5, 512
TURNS, SECONDS = 5, 1  # A row times at least as many turns, and for at least as long.

Step = Callable[[], object]
Peer = Callable[..., tuple[Step, float]]  # It gives a call, and how many of them match one step.


def ready_to_step(name: str, columns: int) -> tuple[Any, Any, Any]:
    """Return a learner as it is at the start of a fit, and a batch."""
    import torch

    from labconsole.learners.base import Context, Monitor
    from labconsole.learners.nets.tensors import TensorRows
    from labconsole.learners.registry import create_learner
    from labconsole.tasks import column_types

    x, context = torch.randn(ROWS, columns), Context(columns, 2)
    y = (x[:, 0] + x[:, 1] * x[:, 2] > 0).long()
    if name == "tabtransformer":  # Its transformer reads only categories.
        x = torch.eye(LEVELS)[torch.randint(LEVELS, x.shape), 1:].flatten(1)
        types = column_types({"name": str(n), "levels": range(LEVELS - 1)} for n in range(columns))
        context = Context(x.shape[1], 2, column_types=types)
    learner: Any = create_learner(name, context)
    learner.before_epochs(TensorRows(x, y), TensorRows(x[:0], y[:0]), Monitor())
    learner.optimiser = learner.make_optimiser()
    learner.module.train()
    return learner, x[: learner.settings["batch_size"]], y[: learner.settings["batch_size"]]


def arithmetic(learner: Any, x: Any, y: Any) -> tuple[Step, float]:
    """Return a large product, and how many of them have as many operations as the step."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        learner.step(x, y)
    left, right, out = torch.randn(3, LARGE, LARGE)
    return partial(torch.mm, left, right, out=out), counter.get_total_flops() / (2 * LARGE**3)


def pytorch_tabnet(learner: Any, x: Any, y: Any) -> tuple[Step, float]:
    from pytorch_tabnet.tab_model import TabNetClassifier

    settings = learner.settings
    names = ("n_d", "n_a", "n_steps", "gamma", "n_shared", "n_independent", "momentum")
    shape = {name: settings[name] for name in names}
    model = TabNetClassifier(**shape, lambda_sparse=settings["lambda_sparse"], device_name="cpu")
    sizes = {name: settings[name] for name in ("batch_size", "virtual_batch_size")}
    model.fit(x.numpy(), y.numpy(), max_epochs=1, compute_importance=False, **sizes)
    model.network.train()
    return partial(model._train_batch, x, y), 1


def plain_stg(learner: Any, x: Any, y: Any) -> tuple[Step, float]:
    """The products of `stg` take less time than calling torch, so its peer is a plain script."""
    import torch
    from torch import nn

    mu = nn.Parameter(torch.zeros(x.shape[1]))
    layers = nn.Sequential(
        nn.Linear(len(mu), 60), nn.Tanh(), nn.Linear(60, 20), nn.Tanh(), nn.Linear(20, 2)
    )
    optimiser = torch.optim.SGD([mu, *layers.parameters()], 0.1, weight_decay=1e-3)

    def step() -> None:
        optimiser.zero_grad()
        logits = layers(x * (mu + 0.5 + 0.5 * torch.randn(len(mu))).clamp(0, 1))
        open_share = torch.special.ndtr((mu + 0.5) / 0.5).mean()
        (nn.functional.cross_entropy(logits, y) + 0.1 * open_share).backward()
        optimiser.step()

    return step, 1


def take_turns(name: str, columns: int, peer: str) -> float:
    """Print the peer's seconds, and return ours."""
    import torch

    from labconsole.learners.nets.tensors import fast_arithmetic

    torch.set_num_threads(1)
    torch.manual_seed(0)
    with fast_arithmetic(torch.device("cpu")):
        learner, x, y = ready_to_step(name, columns)
        peer_step, peer_steps = globals()[peer](learner, x, y)
        sides, times = (partial(learner.step, x, y), peer_step), ([], [])
        while len(times[0]) < TURNS or sum(map(sum, times)) < SECONDS:
            for step, seconds in zip(sides, times, strict=True):
                if not seconds or seconds[-1] < 0.1:
                    step()  # A short step is timed with the cache as its last call left it.
                began = time.process_time()
                step()
                seconds.append(time.process_time() - began)
    print(statistics.median(times[1]) * peer_steps)
    return statistics.median(times[0])


@cache
def measured(name: str, peer: str, columns: int) -> Cost:
    return script(take_turns, name, columns, peer)


def peer_cost(name: str, peer: str, columns: int) -> Cost:
    return Cost(float(measured(name, peer, columns).output.split()[-2]), math.nan)


def row(name: str, peer: Peer, ratio: float, needs: str = "torch") -> Door:
    sides = (partial(side, name, peer.__name__) for side in (measured, peer_cost))
    missing = None if find_spec(needs) else f"Run `pip install --no-deps {needs}` to time it."
    return Door(f"step-{name}", *sides, 20, ratio=ratio, missing=missing)


DOORS = (
    row("tabnet", pytorch_tabnet, 1, needs="pytorch_tabnet"),
    *(row(name, arithmetic, 3) for name in ("danet", "node", "ft-transformer", "saint", "tabm")),
    *(row(name, arithmetic, 3) for name in ("tabtransformer", "resnet", "realmlp", "vime")),
    row("stg", plain_stg, 2),
)
