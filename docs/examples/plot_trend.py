"""From dated readings with gaps to a plotted trend. Pass the name of the picture to write."""

import sys

import numpy as np

import polycv

weeks = np.arange(260)
dates = np.datetime64("2020-01-06") + weeks.astype("timedelta64[W]")
level = 40 + 2e-6 * (weeks - 20) * (weeks - 120) * (weeks - 240)
level += np.random.default_rng(1).normal(0, 0.5, len(weeks))
level[100:112] = np.nan

result = polycv.select_degree(dates, level, missing="drop")
print(result)
polycv.plot(result).savefig(sys.argv[1] if sys.argv[1:] else "trend.png", dpi=80)
