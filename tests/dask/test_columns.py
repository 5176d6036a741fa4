"""Dask columns whose rows cannot be paired, or whose bad row must be found."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from polycv import PolycvError
from polycv.dask import select_degree

X = np.arange(1.0, 41.0)


def array(values=X):
    return da.from_array(values, chunks=10)


def series(values=X, partitions=4):
    return dd.from_pandas(pd.Series(values), npartitions=partitions)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (array(), series(), {}, "not a mixture"),
        (array(), array(np.ones((40, 2))), {}, "y is not a single column"),
        (series(), series(partitions=2), {}, "x has 4 partitions, but y has 2"),
        (series(), series(X[:36]), {}, "a partition of x has 10 values, but that of y has 9"),
        (array(), array(X.astype(str)), {}, "counting from row 0, y at row 0 .* text"),
        (array(), array(35 - X), {"y_scale": "log"}, "counting from row 30, y at row 4 is 0"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(PolycvError, match=message):
        select_degree(x, y, **options)


def test_one_sigma_may_be_lazy():
    y = array(np.sin(X))
    lazy = select_degree(array(), y, sigma=array().max())
    np.testing.assert_array_equal(lazy.scores, select_degree(array(), y, sigma=40.0).scores)
