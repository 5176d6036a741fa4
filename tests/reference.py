"""Public data with published answers, which is not part of the repository."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def path(name):
    folder = os.environ.get("POLYCV_REFERENCE_DATA")
    if not folder:
        pytest.skip("POLYCV_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder, name)


def answers(name):
    return json.loads(path(name).read_text())


def columns(name):
    return np.loadtxt(path(name), delimiter=",", skiprows=1, unpack=True)


def hard_cases():
    return answers("../cases/hard.json")


def as_printed(text):
    """A number that equals whatever rounds to `text`."""
    return pytest.approx(float(text), abs=0.5 * 10.0 ** -len(text.partition(".")[2]), rel=0)


def table(name):
    return pd.read_csv(path(f"real/{name}.csv"))


def published(name):
    return answers("real/published.json")[name]
