"""The padded source gives the scores of the streaming one, for one curve or for many."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from polycv import KFold, cv_degree, fit_poly, select_degree, select_groups
from polycv.core.lstsq import padded, rows
from polycv.pipeline.batches import BatchChooser
from tests import oracle
from tests.spreads import sample


@pytest.mark.parametrize("spread", ["uniform", "years", "three far"])
@pytest.mark.parametrize(("count", "k"), [(9, 3), (25, 4), (301, 10)])
def test_padding_and_streaming_agree(spread, count, k, monkeypatch):
    x, y = sample(spread, count)
    first = select_degree(x, y, range(5), folds=k)
    monkeypatch.setattr(padded, "MAX_PADDED_FOLDS", 0)
    assert_allclose(first.fold_scores, select_degree(x, y, range(5), folds=k).fold_scores, 1e-8)


def test_many_folds_are_streamed_in_batches(monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ENTRIES", 1)
    x, y = sample("years", 120)
    expected = oracle.scores(x, y, range(4), 40, 0, rational=False)
    assert_allclose(cv_degree(x, y, range(4), 40, 0)[0], expected, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::polycv.PrecisionWarning")
@pytest.mark.parametrize("spread", ["uniform", "years", "dilutions", "tight clusters", "cauchy"])
@pytest.mark.parametrize("degree", [1, 4, 8])
def test_weights_from_floats_equal_the_refined_ones(spread, degree):
    x, y = sample(spread, 40)
    assert_allclose(cv_degree(x, y, [degree], 4, 0)[2], fit_poly(x, y, degree), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"folds": 5},
        {"folds": KFold(3, repeats=2), "rule": "paired"},
        {"through_origin": True},
        {"y_scale": "log", "sigma": 0.1},
    ],
    ids=str,
)
def test_ragged_groups_with_ties_go_together_and_equal_single_calls(options, monkeypatch):
    random = np.random.default_rng(3)
    by = np.repeat(np.arange(40), random.integers(20, 30, 40))
    x = random.integers(0, 9, len(by)).astype(float)
    y = 3 + np.sin(x / 3) + random.normal(0, 0.1, len(x))
    alone, go_alone = [], BatchChooser._alone
    monkeypatch.setattr(BatchChooser, "_alone", lambda *a: alone.append(a) or go_alone(*a))
    results = select_groups(x, y, by, **options)
    assert len(alone) < 10
    for group, (result, kinds) in enumerate(zip(results, results.table()["notes"], strict=True)):
        single = select_degree(x[by == group], y[by == group], **options)
        assert (result.degree, result.notes) == (single.degree, single.notes)
        assert kinds == ", ".join(note.kind for note in single.notes)
        assert_allclose(result.scores, single.scores, rtol=1e-8)
        assert_allclose(results.fitted[by == group], single.fitted, atol=1e-10)
