"""NIST's nonlinear regression problems, as functions and arrays."""

from types import SimpleNamespace

import numpy as np

from tests import reference


def problems():
    for name, case in reference.answers("nist-nonlinear/certified.json").items():
        *columns, y = reference.columns(f"nist-nonlinear/{name}.csv")
        numbers = {key: np.array(case[key], float) for key in ("start1", "start2", "params", "sd")}
        names = ", ".join(f"b{i + 1}" for i in range(len(case["params"])))
        model = case["model"].replace("x1", "x[:, 0]").replace("x2", "x[:, 1]")
        yield SimpleNamespace(
            name=name,
            f=eval(f"lambda x, {names}: {model}", {"np": np}),
            x=columns[0] if len(columns) == 1 else np.column_stack(columns),
            y=eval(case["response"], {"np": np, "y": y}),
            enough=float(case["rss"]) * (1 + 1e-6) + 1e-18,
            **numbers,
        )
