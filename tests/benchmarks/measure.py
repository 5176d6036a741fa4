"""Timing, memory and tables."""

import time
import tracemalloc

import numpy as np


def wave(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, n)
    return x, np.sin(3 * x) + random.normal(0, 0.3, n)


def race(*calls, rounds=12, turn=0.1, enough=2.0):
    """Return each call's best time. They take short turns, so that a noisy spell hits them all."""
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            deadline = time.perf_counter() + (turn if sum(taken) < enough else 0)
            while (start := time.perf_counter()) < deadline:
                call()
                taken.append(time.perf_counter() - start)
    return list(map(min, times))


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ms(seconds):
    return f"{float(f'{seconds * 1e3:.3g}'):,g} ms"


def ratio(value, at_least=None, at_most=None):
    text = f"{float(f'{value:.3g}' if value >= 10 else f'{value:.2g}'):,g}×"
    if at_least is not None:
        return f"{text} (≥ {at_least}{'' if value >= at_least else ', missed'})"
    if at_most is not None:
        return f"{text} (≤ {at_most}{'' if value <= at_most else ', missed'})"
    return text


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
