"""Theophylline in one subject of R's Theoph data. Pass the name of the picture to write."""

import sys

import polycv

hours = [0, 0.27, 0.58, 1.02, 2.02, 3.62, 5.08, 7.07, 9, 12.15, 24.17]
level = [0, 4.4, 6.9, 8.2, 7.8, 7.5, 6.2, 5.3, 4.9, 3.7, 1.05]
result = polycv.find_curve(hours, level)
print(result)
polycv.plot(result).savefig(sys.argv[1] if sys.argv[1:] else "finding.png", dpi=80)
