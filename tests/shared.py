"""The real data sets and reference trees, which lie beside the checkout and not in it."""

from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
REAL_DATA = ["adult", "california", "covertype", "military", "nycflights", "soybean"]


def shared_file(name):
    """Return a file's path, or skip the test where there is none."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is not on this machine")
    return SHARED / name


def real_data(name, rows=None):
    """Return a data set's frame and target, or a seeded sample of them."""
    frame = pd.read_parquet(shared_file(f"data/{name}.parquet"))
    if rows and rows < len(frame):
        frame = frame.sample(rows, random_state=0).reset_index(drop=True)
    return frame.drop(columns="target"), frame["target"]
