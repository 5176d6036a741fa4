"""How good each rule's choice is, and how often the notes are right."""

import numpy as np
from sklearn.model_selection import KFold

from polycv import select_degree
from tests import panel, simulate
from tests.benchmarks.measure import heading, row

RULES = "auto", "min", "one-se", "paired", "bic"
SIZES = 24, 60, 300, 3000
TRIALS = 500
CASES_PER_JOB = 40


def choices(x, y):
    """The default's result in plain x, and each rival's degree on scikit-learn's five folds."""
    result = select_degree(x, y, x_scale="linear")
    top = min(10, len(np.unique(x)) - 2)
    rival = select_degree(x, y, folds=KFold(5), rule="min", x_scale="linear")
    table = select_degree(x, y, range(top + 1), folds=len(x)).table()
    terms = table["degree"] + 2
    small_sample = 2 * terms * (terms + 1) / np.maximum(len(x) - terms - 1, 1e-9)
    return result, {
        "polycv's default": result.degree,
        "scikit-learn's rule": rival.degree,
        "the same, shuffled": select_degree(x, y, folds=5, rule="min", x_scale="linear").degree,
        "AICc": (table["aic"] + small_sample).argmin(),
        "BIC": table["bic"].argmin(),
    }


def run_panel():
    regrets, covers = {}, []
    for x, y, truth in panel.cases(2027, CASES_PER_JOB):
        (result, degrees), by_degree = choices(x, y), panel.regrets(x, y, truth)
        covers.append(panel.cover(result.model, x, truth))
        for name, degree in degrees.items():
            regrets.setdefault(name, []).append(by_degree[degree])
    heading("Rule", "Error over the best degree's", "Ten times worse or more")
    for name, values in regrets.items():
        row(name, f"{np.exp(np.log(values).mean()):.2f}×", f"{np.mean(np.greater(values, 10)):.1%}")
    print(f"\nThe default's 95% intervals cover {np.mean(covers):.0%}.")


def noted(make, kind=None, **options):
    results = (select_degree(*make()[:2], **options) for _ in range(TRIALS))
    return f"{np.mean([any(kind in (None, n.kind) for n in r.notes) for r in results]):.1%}"


def main():
    run_panel()
    random, found = np.random.default_rng(0), []
    for n in SIZES:
        trials = (simulate.polynomial(random, n) for _ in range(TRIALS))
        picks = [(select_degree(x, y).picks, degree) for x, y, degree in trials]
        found.append([f"{np.mean([p[rule] == d for p, d in picks]):.0%}" for rule in RULES])
    heading("Rule", *(f"n = {n:,}" for n in SIZES))
    for rule, *shares in zip(RULES, *found, strict=True):
        row(f"`{rule}`", *shares)

    heading("Data", "Note", "Share of data sets")
    for n in SIZES[:3]:
        row(
            f"clean polynomial, {n} points",
            "any",
            noted(lambda n=n: simulate.polynomial(random, n)),
        )
    row("clean line, 12 × 5 replicates", "any", noted(lambda: simulate.replicated_line(random, 0)))
    # Plain x, as the default would take the logarithm of the dilutions and need no note.
    shuffled = {"folds": 8, "rule": "min", "x_scale": "linear"}
    for name, make, kind in [
        (
            "the same, sharing an error of 2 SD",
            lambda: simulate.replicated_line(random, 0.4),
            "split-replicates",
        ),
        (
            "line, 120 points, lag-1 correlation 0.6",
            lambda: simulate.drifting_line(random, 0.6),
            "correlated-residuals",
        ),
        ("saturating curve, 8 dilutions", lambda: simulate.saturating(random), "dominant-folds"),
    ]:
        row(f"{name}; shuffled folds", f"`{kind}`", noted(make, kind, **shuffled))
