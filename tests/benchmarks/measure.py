"""Timing, memory and tables."""

import time
import tracemalloc

import numpy as np


def wave(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, n)
    return x, np.sin(3 * x) + random.normal(0, 0.3, n)


def race(*calls, rounds=3, budget=0.25):
    """Return each call's best time. They take turns, so that a noisy spell hits them all."""
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            # A call that takes many seconds is timed once.
            deadline = time.perf_counter() + (0 if 5 < best[i] < np.inf else budget)
            while (start := time.perf_counter()) < deadline:
                call()
                best[i] = min(best[i], time.perf_counter() - start)
    return best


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
