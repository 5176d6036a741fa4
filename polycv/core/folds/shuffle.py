"""`random.Random(seed).shuffle`, bit for bit, at the speed of arrays.

The standard library walks down from the last position, and swaps each with a position drawn
below a bound that falls by one each time. A draw is the top bits of a 32-bit Mersenne Twister
word, and is rejected if it reaches the bound.
"""

import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import slaswp

from polycv.core.arrays import Indexes

# Up to this many rows, `random.shuffle` on a list is faster than setting up arrays.
MAX_LIST_ROWS = 700
# From this bound down, a plain loop beats the fixed cost of a block.
LOW_BOUND = 511
# More words at once would leave the cache and make more draws doubtful.
WORDS = 1 << 14
WORD_BYTES = 4


def shuffled(count: int, seed: int) -> Indexes:
    """Return `range(count)` as `random.Random(seed).shuffle` leaves it."""
    source = random.Random(seed)
    if count <= MAX_LIST_ROWS:
        rows = list(range(count))
        source.shuffle(rows)
        return np.array(rows, dtype=np.int32)

    # Held backwards, because LAPACK's row swaps walk forwards.
    remaining = backwards = np.arange(count - 1, -1, -1, dtype=np.int32)
    for draws in _draws(source, count):
        # Swaps only move bits, so the integers can pass as float32.
        slaswp(remaining.view(np.float32)[:, None], len(remaining) - 1 - draws, overwrite_a=True)
        remaining = remaining[len(draws) :]
    return backwards[::-1]


def _draws(source: random.Random, bound: int) -> Iterator[NDArray[np.int32]]:
    """Yield the accepted draws below `bound`, `bound - 1` and so on down to 2, in blocks."""
    words = np.empty(0, dtype=np.uint32)
    while bound > 1:
        size = min(WORDS, max(bound // 4, 2 * LOW_BOUND))
        fresh = source.randbytes(WORD_BYTES * max(size - len(words), 0))
        words = np.concatenate((words, np.frombuffer(fresh, "<u4")))
        draws, used = (_draw_block if bound > LOW_BOUND else _draw_singly)(words, bound)
        yield draws
        words, bound = words[used:], bound - len(draws)


def _draw_block(words: NDArray[np.uint32], bound: int) -> tuple[NDArray[np.int32], int]:
    """Return the draws accepted before the bound loses a bit, and how many words they used."""
    bits = bound.bit_length()
    room = bound - (1 << bits - 1) + 1
    draws = (words >> (32 - bits)).view(np.int32)
    # Where a draw is below the lowest bound that the block can reach, it is surely accepted.
    accepted = draws <= bound - min(len(words), room)
    (doubtful,) = (accepted ^ (draws < bound)).nonzero()
    margin = bound - draws[doubtful] - accepted.nonzero()[0].searchsorted(doubtful)
    # The rest depend on how many before them were accepted. Each round settles a longer prefix.
    verdict = margin > 0
    while np.count_nonzero((again := margin > verdict.cumsum() - verdict) != verdict):
        verdict = again
    accepted[doubtful] = verdict
    places = accepted.nonzero()[0][:room]
    return draws.take(places), int(places[-1]) + 1 if len(places) == room else len(words)


def _draw_singly(words: NDArray[np.uint32], bound: int) -> tuple[NDArray[np.int32], int]:
    draws = []
    for word in words.tolist():
        if bound > 1 and (draw := word >> (32 - bound.bit_length())) < bound:
            draws.append(draw)
            bound -= 1
    return np.array(draws, dtype=np.int32), len(words)
