"""Folds, and the ways to assign rows to them."""

import numpy as np
import pytest

from polycv import Folds
from polycv.core.folds.assign import even_edges, hashed_labels, shuffled_folds, x_order
from polycv.core.folds.folds import Split


def test_a_gap_is_not_trained_on():
    folds = Folds(np.arange(9), np.array([0, 3, 6, 9]), gap=1)
    assert (folds.test(1).tolist(), folds.train(1).tolist()) == ([3, 4, 5], [0, 1, 7, 8])


def test_forward_folds_train_on_the_past():
    assert Folds(np.arange(6), np.array([2, 4, 6]), forward=True).train(0).tolist() == [0, 1]


def test_longer_stretches_come_first():
    assert even_edges(11, 3).tolist() == [0, 4, 8, 11]


def test_ties_in_x_keep_their_order():
    x = np.random.default_rng(0).integers(0, 9, 500).astype(float)
    assert x_order(x).tolist() == x.argsort(kind="stable").tolist()


def test_hashed_labels_do_not_depend_on_where_a_part_starts():
    assert hashed_labels(13, 9, 5, 1).tolist() == hashed_labels(0, 30, 5, 1)[13:22].tolist()


@pytest.mark.parametrize(("sizes", "repeats"), [((3, 3), 2), ((3, 2), 1)])
def test_only_like_partitions_are_repeats(sizes, repeats):
    assert Split(tuple(shuffled_folds(12, k, 0) for k in sizes), "").repeats == repeats
