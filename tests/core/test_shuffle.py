import random

import pytest

from polycv.core.folds.shuffle import shuffled

SIZES = [0, 1, 2, 3000, 100_003, *(2**p + d for p in (9, 10, 11, 12, 15, 17) for d in (-1, 0, 1))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, -7, 2**32, -(10**40), 3**5000], ids=range(6))
def test_equals_the_standard_library(seed):
    for size in SIZES:
        expected = list(range(size))
        random.Random(seed).shuffle(expected)
        assert shuffled(size, seed).tolist() == expected, size
