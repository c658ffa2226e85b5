"""How often the 95% intervals cover a known truth, in seeded simulations."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Targets, is_quick
from labconsole.statistics.intervals import (
    Interval,
    Sample,
    Verdict,
    cost_interval,
    is_precise,
    paired_ratio,
    score_interval,
    verdict_of,
)

Floats = NDArray[np.float64]
Random = np.random.Generator
MOST_ROUNDS = 40


def _normal(random: Random, shape: tuple[int, ...]) -> Floats:
    return 1 + 0.04 * random.normal(size=shape)


def _skewed(random: Random, shape: tuple[int, ...]) -> Floats:
    return 1 + 0.05 * (random.exponential(size=shape) - 1)


def _lognormal(random: Random, shape: tuple[int, ...]) -> Floats:
    return np.exp(0.3 * random.normal(size=shape) - 0.3**2 / 2)


def _outliers(random: Random, shape: tuple[int, ...], extra: float = 0.5) -> Floats:
    """One run in twenty costs more. The truth includes those."""
    return (1 + extra * (random.random(shape) < 0.05)) / (1 + 0.05 * extra)


def _drift(random: Random, shape: tuple[int, ...]) -> Floats:
    """2%, correlated by 0.8 from round to round, and the same for all that a round measures."""
    level = random.normal(size=shape[-1])
    for index in range(1, len(level)):
        level[index] = 0.8 * level[index - 1] + 0.6 * level[index]
    return 1 + 0.02 * level


# Each gives factors whose mean is 1. The last axis is the round.
NOISES: dict[str, Callable[[Random, tuple[int, ...]], Floats]] = {
    "normal 4%": _normal,
    "exponential 5%": _skewed,
    "log-normal 30%": _lognormal,
    "outliers": lambda *given: _normal(*given) * _outliers(*given),
    "drift": lambda *given: _normal(*given) * _drift(*given),
    "all three": lambda *given: _skewed(*given) * _outliers(*given, 0.25) * _drift(*given),
}
# A number of rounds, or a precision to stop at.
DESIGNS = (2, 3, 5, 10, 40, 0.05, 0.02)


def covers(interval: Interval, truth: float) -> bool:
    return interval.low is not None and interval.low <= truth <= (interval.high or 0)


def rounds_run(commands: list[list[float]], design: float) -> int:
    if design >= 1:
        return int(design)
    for rounds in range(2, MOST_ROUNDS):
        if all(is_precise(cost_interval(map(Sample, c[:rounds])), design) for c in commands):
            return rounds
    return MOST_ROUNDS


def cost_coverage(noise: str, design: float, trials: int) -> float:
    random, covered = np.random.default_rng(11), 0
    for _ in range(trials):
        values = NOISES[noise](random, (MOST_ROUNDS,)).tolist()
        covered += covers(cost_interval(map(Sample, values[: rounds_run([values], design)])), 1)
    return covered / trials


def twins_told_apart(noise: str, design: float, trials: int) -> float:
    """Also the share of ratio intervals that miss the truth, whatever that is."""
    random, different = np.random.default_rng(12), 0
    for _ in range(trials):
        first, second = both = NOISES[noise](random, (2, MOST_ROUNDS)).tolist()
        rounds = rounds_run(both, design)
        different += verdict_of(paired_ratio(first[:rounds], second[:rounds])) != Verdict.UNCLEAR
    return different / trials


def nested_cost_coverage(seeds: int, splits: int, repeats: int, trials: int) -> float:
    """Seeds and splits each change the work by 5%, beside skewed noise."""
    random, covered = np.random.default_rng(13), 0
    for _ in range(trials):
        of_seed, of_split = (1 + 0.05 * (n > 1) * random.normal(size=n) for n in (seeds, splits))
        noise = _skewed(random, (repeats, seeds, splits))
        samples = [
            Sample(float(factor * of_seed[seed] * of_split[split]), seed, split)
            for (_, seed, split), factor in np.ndenumerate(noise)
        ]
        covered += covers(cost_interval(samples), 1)
    return covered / trials


def score_coverage(seeds: int, splits: int, trials: int) -> float:
    """Test sets of 15% drawn from the same 1,000 rows, against the population's accuracy."""
    random, covered = np.random.default_rng(14), 0
    for _ in range(trials):
        right = random.random(1000) < 0.8
        of_seed = 0.01 * (seeds > 1) * random.normal(size=seeds)
        tested = [right[random.permutation(1000)[:150]].mean() for _ in range(splits)]
        samples = [
            Sample(float(score + of_seed[seed] + 0.005 * random.normal()), seed, split)
            for split, score in enumerate(tested)
            for seed in range(seeds)
        ]
        covered += covers(score_interval(samples, 0.15), 0.8)
    return covered / trials


def _table(title: str, share: Callable[[str, float, int], float], trials: int) -> Iterator[float]:
    heads = (f"{design} runs" if design >= 1 else f"to {design:.0%}" for design in DESIGNS)
    print(f"\n| {title} | {' | '.join(heads)} |\n|{'---|' * (len(DESIGNS) + 1)}")
    for noise in NOISES:
        row = [100 * share(noise, design, trials) for design in DESIGNS]
        print(f"| {noise} | {' | '.join(f'{cell:.1f}' for cell in row)} |", flush=True)
        yield from row


def main() -> None:
    trials, targets = 50 if is_quick(__doc__) else 1000, Targets()
    covered = min(_table("Mean cost covered, %", cost_coverage, trials))
    apart = max(_table("Twins called different, %", twins_told_apart, trials))
    print()
    targets.at_least("worst coverage of a mean cost", covered, 92, "%")
    targets.at_most("twins called different, at worst", apart, 7, "%")
    for shape in ((2, 1, 10), (5, 1, 1), (3, 3, 2), (2, 5, 1)):
        name = "cost, {} seeds x {} splits x {} repeats".format(*shape)
        targets.at_least(name, 100 * nested_cost_coverage(*shape, trials), 92, "%")
    for seeds, splits in ((1, 3), (1, 20), (2, 5), (5, 10)):
        name = f"score, {seeds} seeds x {splits} splits"
        targets.at_least(name, 100 * score_coverage(seeds, splits, trials), 92, "%")
    targets.finish()


if __name__ == "__main__":
    main()
