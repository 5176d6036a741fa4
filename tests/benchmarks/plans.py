"""What select_degree's plans and options cost at a million points, against plain cv_degree."""

import io
from functools import partial

import numpy as np
from matplotlib import pyplot
from sklearn import model_selection

import polycv
from tests.benchmarks.measure import heading, ms, race, ratio, row, wave

N = 1_000_000


def draw(result):
    polycv.plot(result).savefig(io.BytesIO())
    pyplot.close()


def main():
    x, y = wave(N)
    random = np.random.default_rng(1)
    groups, sigma = random.integers(0, 1000, N), random.uniform(1, 3, N)
    select = partial(polycv.select_degree, x=x, y=y, degrees=range(10))
    cases = {
        "defaults": (partial(select, degrees=None), 2),
        "correlated errors": (partial(select, y=y + np.sin(300 * x)), 3),
        "`KFold(10, repeats=3)`": (partial(select, folds=polycv.KFold(10, repeats=3)), 9),
        "`LeaveOneOut()`": (partial(select, folds=polycv.LeaveOneOut()), 6),
        "`Grouped`, 1,000 groups": (lambda: select(folds=polycv.Grouped(groups)), 3),
        "`Grouped`, the same in 10 folds": (lambda: select(folds=polycv.Grouped(groups, 10)), 3),
        "`Grouped`, 20,000 groups": (lambda: select(folds=polycv.Grouped(x.round(4))), 3),
        "`Grouped`, 200,000 groups": (lambda: select(folds=polycv.Grouped(np.arange(N) // 5)), 3),
        "`Grouped`, 500,000 pairs": (lambda: select(folds=polycv.Grouped(np.arange(N) // 2)), 3),
        "`Blocked(10, gap=100)`": (partial(select, folds=polycv.Blocked(10, 100)), 3),
        "`Forward(10, gap=100)`": (partial(select, folds=polycv.Forward(10, 100)), 3),
        "`Hashed(10)`": (partial(select, folds=polycv.Hashed(10)), 3),
        "scikit-learn's shuffled `KFold`": (
            partial(select, folds=model_selection.KFold(10, shuffle=True)),
            3,
        ),
        "`sigma`": (partial(select, sigma=sigma), 3),
        "`through_origin`": (partial(select, degrees=range(1, 10), through_origin=True), 3),
        '`missing="drop"`': (
            partial(select, y=np.where(groups < 50, np.nan, y), missing="drop"),
            3,
        ),
        "dates": (partial(select, x=(x * 1e17).astype("datetime64[ns]")), 3),
        "replicates": (partial(select, x=x.round(2)), 3),
        "`plot`, saved as PNG": (partial(draw, select()), None),
    }
    heading("`select_degree` with", "Time", "vs `cv_degree`")
    for name, (call, limit) in cases.items():
        plain, case = race(lambda: polycv.cv_degree(x, y, range(10), 10, 0), call)
        row(name, ms(case), ratio(case / plain, at_most=limit))
