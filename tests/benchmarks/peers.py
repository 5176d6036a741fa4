"""The same job in other libraries. Each returns the scores, and refits the best degree."""

import random

import numpy as np
from cvmatrix.cvmatrix import CVMatrix
from numpy.polynomial import chebyshev
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures


def held_out(n, k, seed):
    rows = list(range(n))
    random.Random(seed).shuffle(rows)
    rows = np.array(rows)
    return [rows[i::k] for i in range(k)]


def splits(n, k, seed):
    return [(np.delete(np.arange(n), test), test) for test in held_out(n, k, seed)]


def scikit_learn(x, y, degrees, k, seed):
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": list(degrees)},
        cv=splits(len(x), k, seed),
        scoring="neg_mean_squared_error",
    )
    return -search.fit(x.reshape(len(x), -1), y).cv_results_["mean_test_score"]


def ridge_leave_one_out(x, y, degrees):
    features = (PolynomialFeatures(degree).fit_transform(x[:, None]) for degree in degrees)
    return np.array([-RidgeCV([1e-9], fit_intercept=False).fit(f, y).best_score_ for f in features])


def numpy_loop(x, y, degrees, k, seed):
    errors = []
    for train, test in splits(len(x), k, seed):
        known, wanted = (x[train], y[train]), (x[test], y[test])
        fits = (np.polyfit(*known, degree) for degree in degrees)
        errors.append([np.mean((np.polyval(w, wanted[0]) - wanted[1]) ** 2) for w in fits])
    scores = np.mean(errors, axis=0)
    np.polyfit(x, y, degrees[scores.argmin()])
    return scores


def cvmatrix(x, y, degrees, k, seed):
    design = chebyshev.chebvander(2 * (x - x.min()) / np.ptp(x) - 1, max(degrees))
    return by_gram_matrices(design, np.add(degrees, 1), y, k, seed)


def by_gram_matrices(design, widths, y, k, seed):
    matrices = CVMatrix(center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)
    matrices.fit(design, y[:, None])
    errors = []
    for test in held_out(len(y), k, seed):
        (gram, moment), _ = matrices.training_XTX_XTY(test)
        w = np.zeros((design.shape[1], len(widths)))
        for j, width in enumerate(widths):
            w[:width, j] = np.linalg.solve(gram[:width, :width], moment[:width, 0])
        errors.append(np.mean((design[test] @ w - y[test, None]) ** 2, axis=0))
    scores = np.mean(errors, axis=0)
    width = widths[scores.argmin()]
    np.linalg.solve(matrices.XTX[:width, :width], matrices.XTY[:width])
    return scores
