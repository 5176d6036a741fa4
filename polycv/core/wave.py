"""Example data."""

import math
import random


def wave(count: int, seed: int) -> tuple[list[float], list[float]]:
    """Return points near sin(3x). All the x values are drawn first, then all the noise."""
    source = random.Random(seed)
    xs = [round(source.uniform(-1, 1), 2) for _ in range(count)]
    return xs, [round(math.sin(3 * x) + source.gauss(0, 0.3), 2) for x in xs]
