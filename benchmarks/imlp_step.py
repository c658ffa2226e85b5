"""How many times as fast IMLP's training step is as the literal form with torch's default Adam.

Both start from the same weights and a full memory, and take turns on the same batches of 128 rows,
on one thread. A step is the forward pass, the backward pass, clipping and Adam.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.common import Targets
from labconsole.learners.base import Context
from labconsole.learners.nets.imlp import IMLP
from labconsole.learners.nets.tensors import fast_arithmetic
from labconsole.learners.registry import full_settings
from labconsole.learners.runtime import limit_threads
from tests.learners.nets.literal import LiteralIMLP

Batches = list[tuple[Tensor, Tensor]]

TARGETS = {16: 4, 2000: 2}
STRETCH_AT_16 = 8
STEPS_A_TURN = 8
CLASSES = 2


def take_turn(step: Callable[[Tensor, Tensor], Tensor], batches: Batches) -> tuple[float, float]:
    """CPU milliseconds a step, and the first step's loss."""
    start = time.process_time()
    losses = [step(x, y) for x, y in batches]
    return (time.process_time() - start) * 1000 / len(batches), losses[0].item()


def compare(features: int, seconds: float) -> tuple[float, float]:
    """The median speed-up over the turns, and how far apart the two forms' first losses were."""
    settings = full_settings("imlp", {})
    learner = IMLP(Context(features, CLASSES), settings)
    assert learner.module.attention is not None
    vectors = torch.rand(learner.settings["window"], learner.settings["hidden"])
    learner.module.attention.memory = torch.nn.functional.normalize(vectors)
    literal = LiteralIMLP(learner.module)
    adam = torch.optim.Adam(
        literal.parameters(),
        lr=learner.settings["learning_rate"],
        weight_decay=learner.settings["weight_decay"],
    )
    learner.optimiser = learner.make_optimiser()

    slow: list[float] = []
    fast: list[float] = []
    gaps: list[float] = []
    end = time.monotonic() + seconds
    while len(fast) < 3 or time.monotonic() < end:
        rows = torch.randn(STEPS_A_TURN, learner.settings["batch_size"], features)
        batches = [(x, (x[:, 0] + x[:, 1] * x[:, 2] > 0).long()) for x in rows]
        # The literal form gets the flushed denormals too, so that they add nothing to the ratio.
        with fast_arithmetic(learner.device):
            slow_ms, slow_loss = take_turn(partial(literal.step, adam), batches)
            fast_ms, fast_loss = take_turn(learner.step, batches)
        slow.append(slow_ms)
        fast.append(fast_ms)
        gaps.append(abs(slow_loss - fast_loss))

    del slow[0], fast[0]  # first-call costs
    ratios = [one / other for one, other in zip(slow, fast, strict=True)]
    low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
    print(
        f"{features} features: literal {statistics.median(slow):.2f} ms, "
        f"fast {statistics.median(fast):.2f} ms; "
        f"ratio's quartiles {low:.2f} to {high:.2f} over {len(ratios)} turns"
    )
    return median, gaps[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="1 s at each width instead of 12")
    seconds = 1 if parser.parse_args().quick else 12
    targets = Targets()
    torch.manual_seed(0)
    for features, target in TARGETS.items():
        with limit_threads(1):
            ratio, gap = compare(features, seconds)
        targets.at_most(f"difference in the first loss at {features} features", gap, 1e-5)
        targets.at_least(f"speed-up at {features} features", ratio, target, "x")
        if features == 16:
            verdict = "reached" if ratio >= STRETCH_AT_16 else "not reached"
            print(f"        the stretch goal of {STRETCH_AT_16}x is {verdict}")
    targets.finish()


if __name__ == "__main__":
    main()
