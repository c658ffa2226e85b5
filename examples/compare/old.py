"""Finds each point's nearest neighbour by sorting all the others. new.py prints the same."""

import random

random.seed(0)
points = [(random.random(), random.random()) for _ in range(400)]


def distance(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return sum((p - q) ** 2 for p, q in zip(a, b, strict=True)) ** 0.5


gaps = [sorted(distance(a, b) for b in points)[1] for a in points]
print(f"The nearest neighbour is {sum(gaps) / len(gaps):.6f} away on average.")
