"""Choose the degree of a trend over calendar years, where raw powers of x fail."""

import random

from polycv import cv_degree

noise = random.Random(0)
years = list(range(1970, 2030))
levels = [(t - 1980) * (t - 2000) * (t - 2020) / 1000 + noise.gauss(0, 1) for t in years]

degrees = range(8)
scores, best, weights = cv_degree(years, levels, degrees, k=5, seed=0)

for degree, score in zip(degrees, scores, strict=True):
    print(f"degree {degree}: held-out error {score:7.3f}")
print(f"best degree: {best}")
print("weights, lowest power first:", ", ".join(f"{w:.6g}" for w in weights))
