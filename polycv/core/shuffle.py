"""`random.Random(seed).shuffle`, bit for bit, at the speed of arrays.

The standard library walks down from the last position, and swaps each with a position drawn
below a bound that falls by one each time. A draw is the top bits of a 32-bit Mersenne Twister
word, and is rejected if it reaches the bound.
"""

import random

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import slaswp

from polycv.core.arrays import Indexes

# Below this bound the standard library beats the fixed cost of a block of arrays.
SHORT = 511
# More words at once would leave the cache and make more draws doubtful.
WORDS = 1 << 15


def shuffled(count: int, seed: int) -> Indexes:
    """Return `range(count)` as `random.Random(seed).shuffle` leaves it."""
    source = random.Random(seed)
    if count <= 4 * SHORT:
        rows = list(range(count))
        source.shuffle(rows)
        return np.array(rows, dtype=np.int32)

    *key, position = source.getstate()[1]
    twister = np.random.MT19937(0)
    twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
    # Held backwards, because LAPACK's row swaps walk forwards.
    backwards = np.arange(count - 1, -1, -1, dtype=np.int32)
    bound = count
    while bound > SHORT:
        draws = _draw_block(twister, bound)
        # Swaps only move bits, so the integers can pass as float32.
        remaining = backwards[count - bound :].view(np.float32)[:, None]
        slaswp(remaining, bound - 1 - draws, overwrite_a=True)
        bound -= len(draws)

    state = twister.state["state"]
    source.setstate((source.VERSION, (*state["key"].tolist(), state["pos"]), None))
    order = backwards[::-1]
    head = order[:bound].tolist()
    source.shuffle(head)
    order[:bound] = head
    return order


def _draw_block(twister: np.random.MT19937, bound: int) -> NDArray[np.int32]:
    """Return accepted draws below `bound`, `bound - 1` and so on, using up every word taken."""
    bits = bound.bit_length()
    # With at most `room` words the bound keeps its bit length. The last few go one by one.
    room = bound - (1 << bits - 1) + 1
    size = min(WORDS, max(room, 32))
    words = twister.random_raw(size)
    if size > room:
        return _draw_singly(words.tolist(), bound)
    draws = (words >> (32 - bits)).astype(np.int32)
    # Where a draw is below the lowest bound that the block can reach, it is surely accepted.
    accepted = draws <= bound - size
    doubtful = np.flatnonzero(accepted ^ (draws < bound))
    sure = np.flatnonzero(accepted)
    margin = bound - draws[doubtful] - sure.searchsorted(doubtful)
    # The rest depend on how many before them were accepted. Each round settles a longer prefix.
    verdict = margin > 0
    while ((again := margin > verdict.cumsum() - verdict) != verdict).any():
        verdict = again
    accepted[doubtful] = verdict
    return draws.compress(accepted)


def _draw_singly(words: list[int], bound: int) -> NDArray[np.int32]:
    draws = []
    for word in words:
        if (draw := word >> (32 - bound.bit_length())) < bound:
            draws.append(draw)
            bound -= 1
    return np.array(draws, dtype=np.int32)
