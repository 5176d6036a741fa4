"""The trend of weekly carbon dioxide at Mauna Loa. Pass the name of the picture to write."""

import sys

import statsmodels.api as sm

import polycv

co2 = sm.datasets.co2.load_pandas().data["co2"].rename_axis("date")
result = polycv.select_degree(co2.index, co2, missing="drop")
print(result)
polycv.plot(result).savefig(sys.argv[1] if sys.argv[1:] else "trend.png", dpi=80)
