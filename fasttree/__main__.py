"""Fit, print and score a tree on real data, then time a fit on generated rows."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fasttree as ft
from fasttree.engine import thread_count

MOST_CLASSES = 20  # a numeric target with more distinct values is taken for a quantity
COLUMNS, DEPTH = 28, 10
WARM_UP_ROWS = 50_000  # enough to reach every kernel that the large fit uses


def read(path: Path | None, target: str | None) -> tuple[pd.DataFrame, pd.Series[Any]]:
    """Return a file's features and target, or else those of scikit-learn's breast cancer data."""
    if path is None:
        data = load_breast_cancer(as_frame=True)
        return data.data, pd.Series(data.target_names[data.target], name="diagnosis")
    if path.suffix.lower() in (".parquet", ".pq"):
        frame = pd.read_parquet(path)
    else:
        frame = pd.read_csv(path, low_memory=False)  # or a column's type could differ by chunk
    if target is None or target not in frame:
        raise ValueError(f"name a target column of {path}, one of {frame.columns.tolist()}")
    if gaps := frame[target].isna().sum():
        print(f"Leaving out {gaps:,} rows that have no {target}.")
    frame = frame.dropna(subset=[target])
    return frame, frame.pop(target)


def is_quantity(y: pd.Series[Any]) -> bool:
    """Tell a regression target from class labels."""
    return y.dtype.kind in "iuf" and (y.nunique() > MOST_CLASSES or bool((y != y.round()).any()))


def show_tree(X: pd.DataFrame, y: pd.Series[Any], regression: bool, max_depth: int) -> None:
    """Print a tree of three quarters of the rows, and its scores on the rest."""
    kind = ft.DecisionTreeRegressor if regression else ft.DecisionTreeClassifier
    X, X_held, y, y_held = train_test_split(X, y, random_state=0)
    model = kind(max_depth=max_depth).fit(X, y)
    print(f"{model} for {y.name}, from {len(X):,} rows of {X.shape[1]:,} columns:\n")
    print(model.to_text())
    print(f"\nOn {len(X_held):,} held-out rows:\n\n{model.evaluate(X_held, y_held)}")


def time_fit(rows: int) -> None:
    """Print how long an exact tree takes to grow on so many generated rows."""
    print(f"\nGenerating {rows:,} rows of {COLUMNS} columns ...", flush=True)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, COLUMNS), np.float32)
    y = X[:, :4].sum(axis=1) + X[:, 4] * X[:, 5] + np.sin(2 * X[:, 6]) > rng.normal(size=rows)
    model = ft.DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=20)
    model.fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    started = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - started
    print(
        f"An exact tree of depth {model.get_depth()} with {model.get_n_leaves():,} leaves "
        f"took {seconds:.2f} s (threads: {thread_count(None)})."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser("python -m fasttree", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="CSV or Parquet; breast cancer data by default")
    add("target", nargs="?", help="the column to predict")
    add(
        "--regression",
        action=argparse.BooleanOptionalAction,
        help=f"by default, if the target has fractions or over {MOST_CLASSES} distinct numbers",
    )
    add("--max-depth", type=int, default=3, help="of the printed tree (%(default)s)")
    add("--rows", type=int, default=2_000_000, help="of the timed fit, or 0 for none (%(default)s)")
    options = parser.parse_args(arguments)
    if options.rows < 0:
        parser.error("--rows must not be negative")
    try:
        X, y = read(options.file, options.target)
        regression = is_quantity(y) if options.regression is None else options.regression
        show_tree(X, y, regression, options.max_depth)
    except (ImportError, OSError, TypeError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    if options.rows:
        time_fit(options.rows)


if __name__ == "__main__":
    main()
