"""A reader of printed trees that knows only the words, and the inputs that it is tried on."""

import datetime
import re
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd

import fasttree as ft
from tests.shared import real_data

CODE = """a"b'; --<b>$x$"""
HOSTILE = [CODE, "</script><img src=x onerror=alert(1)>", r"\N &amp; $\frac$ \\", "two\nlines"]
STEP = [0, 0, 1, 1]
NOON = pd.Timestamp("2021-03-27 12:00")
SIZES = pd.CategoricalDtype(["small", "medium", "large", "huge"], ordered=True)
# A column that one tree must split into the labels STEP.
AWKWARD = {
    "large floats": 1.8e9 + np.arange(4),
    "large integers": 1_800_000_000 + np.arange(4),
    "tiny": np.arange(1, 5) * 1e-40,
    "subnormal": np.arange(1, 5) * 5e-324,
    "adjacent": [0.3, 0.3, np.nextafter(0.3, 1), np.nextafter(0.3, 1)],
    "huge": [1.2e308, 1.2e308, 1.6e308, 1.6e308],
    "widest": [-1.7e308, -1.7e308, 1.7e308, 1.7e308],
    "infinite": [3, 4, np.inf, np.inf],
    "huge and infinite": [3, 1.75e308, np.inf, np.inf],
    "minus infinite": [-np.inf, -np.inf, 3, 4],
    "both infinite": [-np.inf, -np.inf, np.inf, np.inf],
    "one value and gaps": [7, 7, np.nan, np.nan],
    "infinite and gaps": [7, np.inf, np.nan, np.nan],
    "nullable": pd.array([1, 2, None, None], "Int64"),
    "thousandths": [0.001, 0.001, 0.003, 0.003],
    "billions": [3 * 10**9, 3 * 10**9, 5 * 10**9, 5 * 10**9],
    "crowded integers": 2**60 + np.array([0, 100, 200, 300]),
    "crowded and round": 10**18 + np.array([0, 50, 5000, 6000]),
    "crowded and negative": -(2**60) + np.array([-300, -200, -100, 0]),
    "float32": np.float32([0.11, 0.15, 0.2, 0.3]),
    "adjacent float32": np.float32([0.7, 0.7, *[np.nextafter(np.float32(0.7), 1)] * 2]),
    "booleans": [False, False, True, True],
    "nullable booleans": pd.array([True, False, None, None], "boolean"),
    "dates": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
    "microseconds": NOON + pd.to_timedelta([0, 1, 2, 3], "us"),
    "far future": np.datetime64("2900-01-01", "us") + np.array([0, 1, 4, 8]),
    "zoned": pd.date_range("2021-02-27 12:00", periods=4, freq="11h", tz="Europe/Berlin"),
    "times and gaps": pd.to_datetime([NOON, NOON, None, None]),
    "durations": pd.to_timedelta([3600.5, 90_061.25, 90_061.26, 100_000], "s"),
    "negative durations": pd.to_timedelta([-7200, -5500, -5300, 0], "s"),
    "ordered": pd.Categorical(["small", "medium", "large", "huge"], dtype=SIZES),
    "intervals": pd.cut([1, 2, 3, 4], 4),
    "keywords": ["nan", "", "missing", None],
    "punctuation": ["a, b", "{c}", " d", "e or f"],
}


def tokens(listed):
    """Split a list of levels, and take their quotes off."""
    return [
        quoted or plain for quoted, plain in re.findall(r'"(.*?)"(?:, |$)|(.+?)(?:, |$)', listed)
    ]


def at_most(column, text):
    """Compare a column with a printed limit, in the column's own type."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes <= list(map(str, column.cat.categories)).index(text.strip('"'))
    if column.dtype.kind == "m":
        return column <= pd.Timedelta(text)
    if column.dtype.kind in "MO":
        return pd.to_datetime(column) <= pd.Timestamp(text)
    if column.dtype.kind in "iu":
        return column.fillna(0) <= Fraction(text).__floor__()
    if column.dtype == np.float32 and len(text) < 15:  # with all its digits, it is for float64
        narrow, wide = column <= np.float32(text), column.astype(float) <= float(text)
        assert narrow.equals(wide)
    return column.astype(float) <= float(text)


def read_condition(text, X):
    """Return a condition's column, the present values that pass, and whether it takes missing."""
    text, or_missing = text.removesuffix(" (or missing)"), text.endswith(" (or missing)")
    above, name, rest = re.fullmatch(r"(?:(.+?) < )?(\S+) (.+)", text).groups()
    column, present = X[name], X[name].notna()
    sign, argument = re.fullmatch(r"(not in|\S+) +(.+)", rest).groups()
    if sign == "is":
        if argument in ("true", "false"):
            return name, (present & (column == (argument == "true"))).to_numpy(bool), or_missing
        passes = present & (argument != "missing")
        return name, passes.to_numpy(bool), argument in ("missing", "anything")
    if sign in ("<=", ">"):
        passes = at_most(column, argument) ^ (sign == ">")
        passes &= ~at_most(column, above) if above else True
    else:
        listed = tokens(argument[1:-1] if sign.endswith("in") else argument)
        passes = column.astype(object).map(str).isin(listed) ^ (sign in ("!=", "not in"))
    return name, (present & passes).to_numpy(bool), or_missing


def follow_text(text, X):
    """Return the line of the leaf that each row reaches, going by `to_text` and its notes."""
    lines, children, open_lines = text.split("\n\n")[0].split("\n"), {}, [0]
    for at, line in enumerate(lines[1:], 1):
        depth = line.index("── ") // 4 + 1
        children.setdefault(open_lines[depth - 1], []).append(at)
        open_lines[depth:] = [at]
    reached = np.zeros(len(X), int)
    for parent, below in children.items():
        conditions = [re.sub(r" → .*| \([\d,]+ rows?\)$", "", lines[at]) for at in below]
        read = [read_condition(condition.split("── ", 1)[1], X) for condition in conditions]
        takers = [at for at, (_, _, missing) in zip(below, read, strict=True) if missing]
        if not takers:
            assert "missing values take the branch with most rows (the last on a tie)" in text
            rows = {at: re.search(r"([\d,]+) rows?\)$", lines[at])[1] for at in below}
            takers = [max(reversed(below), key=lambda at: int(rows[at].replace(",", "")))]
        here, (taker,) = reached == parent, takers
        assert np.sum([passes for _, passes, _ in read], axis=0).max() <= 1
        reached[here] = taker
        for at, (_, passes, _) in zip(below, read, strict=True):
            reached[here & passes] = at
    return [lines[at] for at in reached]


def assert_text_predicts(model, X, exact=False):
    """Check that the printed tree sends each row to its leaf, and names its prediction."""
    lines = follow_text(model.to_text(exact=exact), X)
    printed = [line.split(" → ")[1].split(" (")[0] for line in lines]
    if hasattr(model, "classes_"):
        assert printed == list(map(str, model.predict(X)))
    else:
        np.testing.assert_allclose(np.array(printed, float), model.predict(X), 5e-4 * (not exact))


def mixed_table(rows, seed=0):
    """Return a frame with every kind of column, most with gaps, and labels that use them all."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "number": rng.normal(size=rows),
            "count": rng.integers(0, 20, rows),
            "flag": rng.random(rows) < 0.5,
            "tree": rng.choice(["ash", "elm", "fir", "oak", "yew", "box", "bay"], rows),
            "size": pd.Categorical.from_codes(rng.integers(0, 4, rows), dtype=SIZES),
            "when": (NOON + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")).tz_localize("UTC"),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, rows), "s"),
        }
    )
    X["when"] = X["when"].dt.tz_convert("America/St_Johns")
    y = (X["flag"] ^ X["tree"].isin(["ash", "yew"])) + (X["size"] > "medium") * 1
    for name in ("number", "tree", "size", "when", "wait"):
        X[name] = X[name].mask(rng.random(rows) < 0.1)
    return X, np.where(rng.random(rows) < 0.3, rng.integers(0, 3, rows), y)


def with_surprises(X):
    """Return a frame with gaps in every numeric column, and new levels in every text column."""
    rng, X = np.random.default_rng(1), X.copy()
    for name, column in X.items():
        if column.dtype == "str":
            X[name] = column.mask(rng.random(len(X)) < 0.05, "never seen")
        elif column.dtype.kind in "fi":
            X[name] = column.astype(float).mask(rng.random(len(X)) < 0.05)
    return X


@cache
def fitted(name, multiway=False):
    """Return a model of a real data set or of the mixed table, its rows, and rows held out."""
    rows = 300 if multiway else 1200  # a column of many levels gives nearly each row a branch
    X, y = mixed_table(1200) if name == "mixed" else real_data(name, rows)
    X, half = X.rename(columns=lambda column: column.replace(" ", "_")), len(X) // 2
    estimator = ft.DecisionTreeRegressor if y.dtype.kind == "f" else ft.DecisionTreeClassifier
    model = estimator(max_depth=2 if multiway else 6, multiway=multiway).fit(X[:half], y[:half])
    return model, X[:half], with_surprises(X[half:])


def awkward(name):
    """Return a model of one awkward column, and its frame."""
    X = pd.DataFrame({"x": AWKWARD[name]})
    return ft.DecisionTreeClassifier().fit(X, STEP), X


@cache
def deep_model():
    """Return a tree that is one chain of 1,499 splits."""
    x = np.arange(1500)
    return ft.DecisionTreeClassifier().fit(x[:, None], x % 2)


@cache
def hostile_model():
    """Return a tree whose column, levels and classes all look like code."""
    X = pd.DataFrame({CODE: HOSTILE})
    return ft.DecisionTreeClassifier(multiway=True).fit(X, HOSTILE)


def banded_model():
    """Return a tree without counts, with one four-way split: up to 1, 2.5, above, and missing."""
    X = pd.DataFrame({"x": [0.0, 2, 3, np.nan]})
    model, leaf = ft.DecisionTreeClassifier().fit(X, list("abcd")), [-1] * 4
    cuts, none = [np.inf, 1, 2.5, *leaf], np.zeros(7)
    model.tree_ = ft.Tree(
        model.schema_,
        children_left=[1, 3, 4, *leaf],
        children_right=[6, 2, 5, *leaf],
        feature=[0, 0, 0, *leaf],
        threshold=cuts,
        low=cuts,
        high=cuts,
        missing_go_to_left=none,
        joint=[0, 1, 1, 0, 0, 0, 0],
        level_offsets=np.zeros(8),
        levels=[],
        level_goes_right=[],
        value=np.vstack([np.full((3, 4), 0.25), np.eye(4)])[:, None],
        impurity=none,
        n_node_samples=none,
        weighted_n_node_samples=none,
        n_classes=[4],
    )
    return model, X
