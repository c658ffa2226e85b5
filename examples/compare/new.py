"""Finds each point's nearest neighbour in one pass, with `math.dist`. old.py prints the same."""

import math
import random

random.seed(0)
points = [(random.random(), random.random()) for _ in range(400)]

gaps = [min(math.dist(a, b) for b in points if b is not a) for a in points]
print(f"The nearest neighbour is {sum(gaps) / len(gaps):.6f} away on average.")
