"""The driver, its families and its rules, on scores small enough to check by eye."""

import numpy as np
import pytest

from polycv.core.crossval.joined import CandidateFailed, Joined
from polycv.core.crossval.rules import Evidence
from polycv.core.crossval.scores import Scores
from polycv.core.crossval.select import select
from polycv.core.folds.folds import Split

SPLIT = Split((), "made up")


def scores_of(by_fold, floor=0.0):
    by_fold = np.array([by_fold], float)
    labels, mean = tuple(range(by_fold.shape[1])), by_fold.mean(axis=2)
    widths = tuple(label + 1 for label in labels)
    return Scores(labels, widths, mean, np.full(mean.shape, floor), by_fold, np.ones(1), 0 * mean)


class Given:
    def __init__(self, by_fold):
        self.by_fold = by_fold

    def score(self, split):
        if self.by_fold is None:
            raise CandidateFailed("it broke")
        return scores_of(self.by_fold)

    def fit(self, labels, scores):
        return self, labels


@pytest.mark.parametrize(("rule", "pick"), [("min", 2), ("paired", 1), ("one-se", 0)])
def test_rules(rule, pick):
    scores = scores_of([[2.4, 4.4, 6.4], [2.3, 3.8, 6.2], [2, 4, 6]])
    assert Evidence(scores, SPLIT).picks(rule).tolist() == [pick]


def test_the_simplest_exact_candidate_wins():
    scores = scores_of([[1, 1], [1e-31, 1e-31], [0, 0]], floor=1e-30)
    assert Evidence(scores, SPLIT).picks("min").tolist() == [1]


def test_the_driver_fits_what_it_chose():
    family = Given([[3, 3], [1, 1], [2, 2]])
    assert select(family, SPLIT, "min").fitted == (family, [1])


def test_a_joined_family_goes_on_without_a_failed_member():
    members = [Given(None), Given([[2, 2]]), Given([[1, 1]])]
    selected = select(Joined(members, "abc"), SPLIT, "min")
    assert (selected.fitted[0], selected.scores.failures) == (members[2], {0: "it broke"})
