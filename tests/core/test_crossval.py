"""The driver and its rules, on scores small enough to check by eye."""

from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from polycv import Dataset, NumericalError
from polycv.core.crossval.choice import Choice
from polycv.core.crossval.scores import Sample, Scores
from polycv.core.folds.folds import Split
from polycv.core.folds.levels import Ordered
from polycv.models.rivals import Rival, Rivals

DATA = Dataset(np.arange(9.0), np.arange(9.0))
SAMPLE = Sample(DATA, Ordered.of(DATA).levels(), Split((), "made up"))


@attrs.frozen(eq=False)
class Given:
    scores: Scores

    def score(self, sample):
        return self

    def among(self, labels):
        return self

    def fitted(self, labels):
        return self, labels


def given(by_fold, floor=0.0):
    by_fold = np.array([by_fold], float)
    labels, mean = tuple(range(by_fold.shape[1])), by_fold.mean(axis=2)
    widths = tuple(label + 1 for label in labels)
    return Given(Scores(labels, widths, mean, np.full(mean.shape, floor), by_fold, np.ones(1)))


@pytest.mark.parametrize(("rule", "pick"), [("min", 2), ("paired", 1), ("one-se", 0)])
def test_rules(rule, pick):
    scored = given([[2.4, 4.4, 6.4], [2.3, 3.8, 6.2], [2, 4, 6]])
    assert Choice(SAMPLE, scored, rule).labels == [pick]


def test_the_simplest_exact_candidate_wins():
    scored = given([[1, 1], [1e-31, 1e-31], [0, 0]], floor=1e-30)
    assert Choice(SAMPLE, scored, "min").labels == [1]


def test_the_driver_fits_what_it_chose():
    scored = given([[3, 3], [1, 1], [2, 2]])
    assert Choice(SAMPLE, scored, "min").fitted == (scored, [1])


def test_joined_candidates_go_on_without_one_that_fails():
    def broken(sample):
        raise NumericalError("it broke")

    best = given([[1, 1]])
    kinds = {"a": SimpleNamespace(score=broken), "b": given([[2, 2]]), "c": best}
    kinds["a"].among = lambda labels: kinds["a"]
    joined = Rivals([Rival(name, kind, 0) for name, kind in kinds.items()]).score(SAMPLE)
    assert (Choice(SAMPLE, joined, "min").fitted[0], joined.failures) == (best, {0: "it broke"})
