"""Fitted models, each with rows on which every export must agree with `predict`."""

import datetime
import decimal
import functools
import os
import sys

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from tests.shared import REAL_DATA, real_data

Y = [0, 0, 1, 1]
CODE = "a\"b'; --<b>$x$"
NAN, INF, MAX = np.nan, np.inf, sys.float_info.max
ABOVE = np.nextafter(0.1, 1)
REGRESSIONS = "california", "nycflights"


def setting(name):
    """Return an environment variable that CI must set, or skip the test."""
    if not os.environ.get(name):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not set")
    return os.environ[name]


def mixed_frame(rows, seed=0):
    """Return a column of each common kind, with gaps, and a score that depends on them all."""
    rng = np.random.default_rng(seed)
    words = np.array(["ash", "Ash", "ash ", "elm", "é", "e", "", "nan", "a\\b", "😀"], object)
    codes = rng.integers(len(words), size=(7, rows))
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=rows),
            "single": (codes[0] / 10).astype(np.float32),
            "count": pd.array(codes[1], "Int64"),
            "flag": pd.array(codes[2] > 4, "boolean"),
            "word": words[codes[3]],
            "size": pd.Categorical.from_codes(codes[4] % 4, ["s", "m", "l", "xl"], ordered=True),
            "code": pd.Categorical(codes[5] * 10),
            "when": pd.Timestamp("2024-03-31") + pd.to_timedelta(codes[6] * 7, "h"),
        }
    )
    score = frame["number"] + np.sin(codes * 2).sum(axis=0)
    return frame.mask(rng.random(frame.shape) < 0.1), score.to_numpy()


def _column(train, probe=(), dtype=None, y=Y, name="x", **params):
    rows = pd.DataFrame({name: pd.Series([*train, *probe], dtype=dtype)})
    return ft.DecisionTreeClassifier(**params).fit(rows[: len(train)], y), rows


def _pair(a, b, probe=(None,), dtype=None):
    return _column([a, a, b, b], probe, dtype)


def _mixed(model, classes=3, edit=lambda model, X, y: model):
    X, score = mixed_frame(500)
    y = (
        np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
        if classes
        else score
    )
    y = np.exp(y / 4) if getattr(model, "loss", "") == "poisson" else y
    model.fit(X[:300], y[:300])
    X.loc[480:, "word"] = "unseen"
    return edit(model, X[300:], y[300:]), X


def _matrix(model, outputs=None):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 5))
    X[:, 4] = rng.integers(-2, 5, size=300) / 2
    y = (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int) + (X[:, 4] % 1 > 0)
    y = np.column_stack([y, X[:, 3] > 0]) if outputs else y
    X[rng.random(X.shape) < 0.1] = NAN
    return model.fit(X[:200], y[:200]), X


def _real(name, kinds=(ft.DecisionTreeClassifier, ft.DecisionTreeRegressor), **params):
    X, y = real_data(name, 1200)
    cut = len(X) * 2 // 3
    return kinds[name in REGRESSIONS](**params).fit(X[:cut], y[:cut]), X


def _labels(labels):
    return _column([0.0, 1, 2, 3], y=labels)


def _levels(count):
    return _column(
        [f"L{i}" for i in range(count)], ["new", None], y=np.arange(count) % 2, max_depth=1
    )


T0, US = pd.Timestamp("2024-10-27 00:59:59.999998"), pd.Timedelta(1, "us")
OLD, DAY = pd.Timestamp("1950-01-01 12:00"), datetime.date(2020, 2, 28)
BERLIN = "datetime64[us, Europe/Berlin]"
BANDS = [{"at_most": -1, "then": "low"}, {"at_most": 0.1, "then": "middle"}, {"then": "high"}]
BY_HAND = {
    "column": "word",
    "branches": {
        "ash": {"column": "number", "branches": BANDS},
        "elm": {"column": "count", "threshold": 4, "left": "low", "right": "high"},
        "é": "middle",
    },
}
TREES = {
    "float32 merges": lambda: _column(1.8e9 + np.arange(4)),
    "large integers": lambda: _column(1_800_000_000 + np.arange(4)),
    "integers past 2^53": lambda: _pair(2**60, 2**60 + 256, [2**60 + 1, 2**60 + 129]),
    "tiny": lambda: _column(np.arange(1, 5) * 1e-40),
    "adjacent doubles": lambda: _pair(0.1, ABOVE),
    "subnormal": lambda: _pair(5e-324, 1e-323, [0.0]),
    "huge": lambda: _pair(1.2e308, 1.6e308, [1.4e308, MAX]),
    "adjacent singles": lambda: _pair(np.float32(0.1), np.nextafter(np.float32(0.1), 1), (), "f4"),
    "infinity": lambda: _column([3, 4, INF, INF], [MAX, -INF, NAN]),
    "minus infinity": lambda: _column([-INF, -INF, -MAX, -MAX], [0, INF, NAN]),
    "one value and gaps": lambda: _column([7, 7, NAN, NAN]),
    "is missing": lambda: _column([1, 2, NAN, NAN], [1e9, -1e9, INF]),
    "gap first seen": lambda: _column([1.0, 2, 3, 4, 5], [NAN], y=[0, 1, 1, 1, 1]),
    "nullable": lambda: _column([1, 2, None, None], dtype="Int64"),
    "booleans": lambda: _pair(False, True, dtype="boolean"),
    "one leaf": lambda: _column([1.0, 2, 3, 4], y=["a"] * 4),
    "unseen level": lambda: _column(["ash", "elm", "elm"], ["oak", "ASH", None], y=[0, 1, 1]),
    "nan and empty text": lambda: _column(["nan", "", None, None], ["x"]),
    "float levels": lambda: _column([0.1, 0.1, ABOVE, 7.0], [0.3, NAN], categorical_features=[0]),
    "boolean levels": lambda: _column([True, True, False, False], categorical_features=[0]),
    "time levels": lambda: _column([T0, T0, OLD, OLD], [T0 + US, None], categorical_features=[0]),
    "many levels": lambda: _levels(300),
    "names as code": lambda: _column(
        [CODE, CODE, "%s", "?"], y=[CODE, CODE, "\\", "\\"], name=CODE
    ),
    "name with a backtick": lambda: _column([1.0, 2, 3, 4], name="a`b"),
    "name of an output": lambda: _column([1.0, 2, 3, 4], name="prediction"),
    "microseconds": lambda: _column([T0, T0 + US, T0 + 2 * US, T0 + 3 * US], [None]),
    "before 1970": lambda: _pair(OLD - US, OLD),
    "time zone": lambda: _pair(
        *(t.tz_localize("UTC") for t in (T0 + US, T0 + 2 * US)), dtype=BERLIN
    ),
    "dates": lambda: _pair(DAY, DAY + datetime.timedelta(1)),
    "durations": lambda: _column([-US, 0 * US, US, pd.Timedelta(days=400)], [None]),
    "large labels": lambda: _labels([2**60, 2**60, 2**60 + 1, 2**60 + 1]),
    "boolean labels": lambda: _labels(pd.array([True, True, False, False], "boolean")),
    "deep": lambda: _column(np.arange(1500.0), y=np.arange(1500) % 2),
    "mixed": lambda: _mixed(ft.DecisionTreeClassifier()),
    "mixed regression": lambda: _mixed(ft.DecisionTreeRegressor(), 0),
    "multiway": lambda: _mixed(ft.DecisionTreeClassifier(multiway=True, min_samples_leaf=3)),
    "extra": lambda: _mixed(ft.ExtraTreeClassifier(random_state=0)),
    "extra regression": lambda: _matrix(ft.ExtraTreeRegressor(random_state=0)),
    "costs": lambda: _mixed(
        ft.DecisionTreeClassifier(max_depth=3, cost_matrix=[[0, 1], [5, 0]]), 2
    ),
    "pruned": lambda: _mixed(
        ft.DecisionTreeClassifier(), edit=lambda m, X, y: m.prune_reduced_error(X, y)
    ),
    "pruned multiway": lambda: _mixed(
        ft.DecisionTreeClassifier(multiway=True), edit=lambda m, X, y: m.prune_cost_complexity(0.01)
    ),
    "filled": lambda: _mixed(ft.DecisionTreeRegressor(), 0, lambda m, X, y: m.fill(X[:30], y[:30])),
    "cross-validated": lambda: _mixed(ft.DecisionTreeClassifier(ccp_alpha="cv", cv=3)),
    "chaid": lambda: _mixed(ft.CHAIDClassifier(alpha_merge=0.5, alpha_split=1.0)),
    "hand-written": lambda: (
        ft.from_dict(BY_HAND),
        mixed_frame(200)[0][["word", "number", "count"]],
    ),
    "matrix": lambda: _matrix(ft.DecisionTreeClassifier()),
    "matrix with levels": lambda: _matrix(ft.DecisionTreeClassifier(categorical_features=[4])),
    **{name: functools.partial(_real, name) for name in REAL_DATA},
}
ENSEMBLES = {
    "forest": (ft.RandomForestClassifier, ft.RandomForestRegressor),
    "boosted": (ft.GradientBoostingClassifier, ft.GradientBoostingRegressor),
}
SEEDED = {"n_estimators": 5, "random_state": 0}
OTHERS = {
    "two outputs": lambda: _matrix(ft.DecisionTreeClassifier(max_depth=4), 2),
    "two targets": lambda: _matrix(ft.DecisionTreeRegressor(max_depth=4), 2),
    "forest": lambda: _mixed(ft.RandomForestClassifier(min_samples_leaf=2, **SEEDED)),
    "forest of two outputs": lambda: _matrix(ft.RandomForestClassifier(**SEEDED), 2),
    "forest regression": lambda: _matrix(ft.RandomForestRegressor(**SEEDED)),
    "logistic": lambda: _mixed(ft.GradientBoostingClassifier(**SEEDED), 2),
    "softmax": lambda: _matrix(ft.GradientBoostingClassifier(**SEEDED)),
    "boosted leaves": lambda: _matrix(ft.GradientBoostingRegressor(min_samples_leaf=150, **SEEDED)),
    "boosted": lambda: _mixed(ft.GradientBoostingRegressor(**SEEDED), 0),
    "poisson": lambda: _mixed(ft.GradientBoostingRegressor(loss="poisson", **SEEDED), 0),
    **{
        f"{name} {title}": functools.partial(_real, name, kinds, n_estimators=2, random_state=0)
        for name in REAL_DATA
        for title, kinds in ENSEMBLES.items()
    },
    "intervals": lambda: _column(pd.cut([1, 1, 9, 9], 2), dtype="category"),
}
# Levels that neither SQL nor ONNX can hold.
ODD = {
    "mixed levels": lambda: _column(["a", 1, 2.5, DAY], ["b"], object),
    "bytes": lambda: _pair(b"\xff", b"a", dtype=object),
    "tuples": lambda: _pair((1, "a"), (2, ("b", None)), dtype=object),
    "decimals": lambda: _column(
        [decimal.Decimal(n) / 10 for n in range(4)], categorical_features=[0]
    ),
}
CASES = TREES | OTHERS | ODD


@functools.cache
def case(name):
    """Return a case's model and rows, which no test may change."""
    return CASES[name]()
