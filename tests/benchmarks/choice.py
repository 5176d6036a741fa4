"""How often each rule finds the true degree, and how often the notes are right."""

import numpy as np

from polycv import fit, select_degree
from tests import simulate
from tests.benchmarks.measure import heading, row

RULES = "min", "one-se", "paired"
SIZES = 24, 60, 300, 3000
TRIALS = 1000
SMOOTH = lambda x: np.sin(3 * x), lambda x: np.exp(2 * x) / 3, lambda x: 1 / (1 + 4 * x * x)


def regret(random, truth):
    """Each rule's error against the truth, over that of the best degree."""
    x, grid = random.uniform(-1, 1, 3000), np.linspace(-1, 1, 500)
    y = truth(x) + random.normal(0, 0.25, 3000)
    errors = [np.mean((fit(x, y, degree)(grid) - truth(grid)) ** 2) for degree in range(11)]
    picks = select_degree(x, y).picks
    return [errors[picks[rule]] / min(errors) for rule in RULES]


def noted(make, kind=None):
    results = (select_degree(*make()[:2]) for _ in range(TRIALS))
    return f"{np.mean([any(kind in (None, n.kind) for n in r.notes) for r in results]):.1%}"


def main():
    random, found = np.random.default_rng(0), []
    for n in SIZES:
        trials = (simulate.polynomial(random, n) for _ in range(TRIALS))
        picks = [(select_degree(x, y).picks, degree) for x, y, degree in trials]
        found.append([f"{np.mean([p[rule] == d for p, d in picks]):.0%}" for rule in RULES])
    excess = np.mean([regret(random, truth) for truth in SMOOTH for _ in range(60)], axis=0)
    heading("Rule", *(f"n = {n:,}" for n in SIZES), "Error on smooth curves")
    for rule, *shares, ratio in zip(RULES, *found, excess, strict=True):
        row(f"`{rule}`", *shares, f"{ratio:.2f}×")

    heading("Data", "Note", "Share of data sets")
    for n in SIZES[:3]:
        row(
            f"clean polynomial, {n} points",
            "any",
            noted(lambda n=n: simulate.polynomial(random, n)),
        )
    row("clean line, 12 × 5 replicates", "any", noted(lambda: simulate.replicated_line(random, 0)))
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
        row(name, f"`{kind}`", noted(make, kind))
