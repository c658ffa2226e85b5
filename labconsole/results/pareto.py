"""The Pareto set. Standard library only, so the console can use it while it draws."""

import math
from collections.abc import Sequence


def pareto_front(costs: Sequence[float | None], gains: Sequence[float | None]) -> list[int]:
    """Indices of the points that no other beats on one count and matches on the other.

    They come cheapest first. Equal points all stay, and one with an unknown value is left out.
    """
    known = sorted(
        (cost, -gain, index)
        for index, (cost, gain) in enumerate(zip(costs, gains, strict=True))
        if cost is not None and gain is not None and not math.isnan(cost) and not math.isnan(gain)
    )
    front: list[int] = []
    best: tuple[float, float] | None = None
    for cost, loss, index in known:
        if best is None or loss < best[1] or (cost, loss) == best:
            front.append(index)
            best = (cost, loss)
    return front
