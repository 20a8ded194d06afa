"""`to_text` and `explain` say what `predict` does."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import fasttree as ft
from fasttree.data.fields import Field
from fasttree.export.thresholds import Gap, short_text
from tests import reader
from tests.reader import AWKWARD, STEP, assert_text_predicts, awkward, fitted
from tests.shared import REAL_DATA


@pytest.mark.parametrize("multiway", [False, True])
@pytest.mark.parametrize("name", ["mixed", *REAL_DATA])
def test_the_text_routes_rows_as_predict_does(name, multiway):
    model, X, held_out = fitted(name, multiway)
    assert_text_predicts(model, X)
    assert_text_predicts(model, held_out, exact=True)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_columns_print_truly(name):
    model, X = awkward(name)
    assert model.predict(X).tolist() == STEP
    assert_text_predicts(model, X)
    assert_text_predicts(model, X, exact=True)
    for i in range(len(X)):
        for step in model.explain(X.iloc[[i]]).steps:
            _, passes, missing = reader.read_condition(step.condition, X)
            assert missing if step.value == "missing" else passes[i]


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("thousandths", "x <= 0.002"),
        ("billions", "x <= 4000000000"),
        ("infinite", "x <= 4"),
        ("minus infinite", "x <= 2"),
        ("one value and gaps", "x is missing"),
        ("float32", "x <= 0.18"),
        ("booleans", "x is true"),
        ("dates", "x <= 2020-01-02"),
        ("zoned", "x <= 2021-02-28 00:00 +01:00"),
        ("durations", "x <= 1 day 1 h 1 min 1.25 s"),
        ("ordered", "x > medium"),
        ("keywords", 'x in {"", "nan"}'),
    ],
)
def test_wording(name, condition):
    assert f"── {condition} " in awkward(name)[0].to_text()


def test_a_threshold_has_the_fewest_digits():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        low = round(rng.normal() * 100, rng.integers(0, 6))
        high = low + 10 ** rng.uniform(-6, 3)
        shown = float(short_text(Field(), Gap(rng.uniform(low, high), low, high)))
        assert low <= shown < high
        for places in range(-4, 8):
            if round(shown, places) != shown:
                near = round(low, places)
                assert not any(low <= round(near + k * 0.1**places, places) < high for k in (0, 1))


def test_the_whole_text():
    X = pd.DataFrame({"age": [20, 30, 50, 60, 70], "fare": [1, 1, 1, np.nan, 1]})
    model = ft.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "no", "yes"])
    assert model.to_text() == (
        "all rows (5 rows)\n"
        "├── age <= 40 → no (100%, 2 rows)\n"
        "└── age > 40 (3 rows)\n"
        "    ├── fare is not missing → yes (100%, 2 rows)\n"
        "    └── fare is missing → no (100%, 1 row)\n\n"
        "Unless stated, missing values take the branch with most rows (the last on a tie)."
    )
    assert "age > 40 … 2 leaves not shown, overall yes (67%, 3 rows)" in model.to_text(max_depth=1)


def test_a_multiway_split_of_numbers_without_counts():
    model, X = reader.banded_model()
    assert model.to_text().splitlines()[1:] == [
        "├── x <= 1 → a",
        "├── 1 < x <= 2.5 → b",
        "├── x > 2.5 → c",
        "└── x is missing → d",
    ]
    assert str(model.explain([2])) == "1 < x <= 2.5, as it is 2\n→ b"
    assert_text_predicts(model, X)


def test_costs_and_several_outputs():
    costly = ft.DecisionTreeClassifier(cost_matrix=[[0, 1], [9, 0]]).fit([[0]] * 4, [0, 0, 0, 1])
    assert costly.to_text() == "all rows → 1 (25%, 4 rows)"
    twofold = ft.DecisionTreeClassifier().fit([[0], [1]], [["a", "c"], ["b", "c"]])
    assert "x0 > 0 → [b, c] (100% / 100%, 1 row)" in twofold.to_text()
    assert twofold.explain([1]).prediction.tolist() == ["b", "c"]


@pytest.mark.parametrize("y", [[1e9, 1e9 + 1], [1e-9, 2e-9], [0.5, 1e15], [123.4, 123.4]])
def test_values_keep_the_digits_that_tell_them_apart(y):
    text = ft.DecisionTreeRegressor().fit([[0], [1]], y).to_text()
    lines = reader.follow_text(text, pd.DataFrame({"x0": [0, 1]}))
    assert [float(line.split(" → ")[1].split()[0]) for line in lines] == y


def test_a_column_named_by_a_number_does_not_read_as_one():
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame([[1], [3]]), [0, 1])
    assert model.explain([3]).steps[0][1:3] == (0, "x[0] > 2")


def test_a_deep_tree():
    model = reader.deep_model()
    assert model.to_text().count("→") == 1500
    deepest = model.tree_.depths[model.apply(np.arange(1500)[:, None])].argmax()
    assert len(model.explain([deepest]).steps) == 1499


def test_users_text_stays_on_its_line():
    text = reader.hostile_model().to_text()
    assert len(text.split("\n\n")[0].splitlines()) == 5
    assert f"{reader.CODE} = two\\nlines" in text


def test_levels_of_mixed_types_are_told_apart():
    X = pd.DataFrame({"x": [1, "1", pd.Timestamp("2020-01-02"), 2.5]})
    text = ft.DecisionTreeClassifier(multiway=True).fit(X, range(4)).to_text()
    for condition in ("x = 1 → 0", 'x = "1" → 1', "x = 2020-01-02 → 2", "x = 2.5 → 3"):
        assert condition in text


@pytest.mark.parametrize("multiway", [False, True])
def test_explanations_hold_for_new_rows(multiway):
    model, _, X = fitted("mixed", multiway)
    X = X[:25]
    paths = model.decision_path(X)
    for i, prediction in enumerate(model.predict(X)):
        explained = model.explain(X.iloc[i])
        assert explained.prediction == prediction
        assert [*(step.node for step in explained.steps), explained.leaf] == list(paths[i].indices)
        for step in explained.steps:
            name, passes, missing = reader.read_condition(step.condition, X.iloc[[i]])
            assert name == step.column
            assert passes[0] or missing


def test_an_explained_threshold_makes_room_for_the_row():
    model = ft.DecisionTreeClassifier().fit([[3], [4]], [0, 1])
    assert str(model.explain([3.0])).startswith("x0 <= 3, as it is 3\n")
    assert str(model.explain([3.25])).startswith("x0 <= 3.5, as it is 3.25\n")


def test_an_explanation_names_a_new_level():
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame({"t": ["ash", "elm", "elm"]}), [0, 1, 1])
    assert str(model.explain({"t": "oak"})) == (
        "t = elm (or missing), as it is oak, which was not in the training data\n→ 1 (100%, 2 rows)"
    )


def test_every_form_of_a_row():
    model, X, _ = fitted("mixed")
    for i in (0, int(X["when"].isna().argmax()), int(X["tree"].isna().argmax())):
        row, frame = X.iloc[i], X.iloc[[i]]
        forms = [row, row[::-1], dict(row), list(row), row.to_numpy(), pd.Series(list(row))]
        forms += [next(frame.itertuples()), pl.from_pandas(frame), [dict(row)]]
        assert {str(model.explain(form)) for form in forms} == {str(model.explain(frame))}
    model, row = ft.DecisionTreeClassifier().fit([[0, 1], [0, 3]], [0, 1]), np.array([0, 3])
    forms = [row, row[None], (0, 3), {1: 3, 0: 0}, {"x1": 3, "x0": 0}, pl.Series(row)]
    forms += [scipy.sparse.csr_array(row[None]), pd.Series(row)]
    assert {model.explain(form).steps[0].value for form in forms} == {"3"}
    for gap in (np.ma.masked_array(row, [0, 1]), [0, None], [0, math.nan]):
        assert model.explain(gap).steps[0].value == "missing"


def test_bad_arguments():
    model, X, _ = fitted("mixed")
    with pytest.raises(ValueError, match="row must be one row"):
        model.explain(X[:2])
    with pytest.raises(ValueError, match="wait"):
        model.explain(X.iloc[0].drop("wait"))
    with pytest.raises(TypeError, match="row must be"):
        model.explain("row")
    with pytest.raises(ValueError, match="max_depth"):
        model.to_text(max_depth=-1)
    with pytest.raises(ValueError, match="exact"):
        model.to_text(exact="yes")


@pytest.mark.parametrize(
    "method",
    ["to_text", "to_rules", "to_dot", "to_html", "plot", "plot_importances", "plot_pruning"],
)
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(ft.DecisionTreeRegressor(), method)()
