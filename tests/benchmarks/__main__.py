"""Run `python -m tests.benchmarks`, or name the parts to run. Each prints Markdown tables."""

import argparse
import importlib
import warnings

# The first part reports the peak memory of this process, so nothing may run before it.
PARTS = [
    "parallel",
    "speed",
    "scaling",
    "process",
    "accuracy",
    "choice",
    "plans",
    "model",
    "calibration",
    "errors_in_x",
    "calls",
    "surfaces",
    "search",
    "curves",
    "limits",
    "monotone",
    "approximation",
    "many_formulas",
    "splines",
    "finding",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        print(f"\n## {part}", flush=True)
        module = importlib.import_module(f"tests.benchmarks.{part}")
        warnings.simplefilter("ignore")
        module.main()
