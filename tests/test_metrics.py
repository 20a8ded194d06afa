"""Reports and scores, against scikit-learn's metrics."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import fasttree as ft

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
VALUES = X[:, 0] + RNG.normal(size=300)
CODES = np.digitize(VALUES, [-1, 0.5])
NAMES = np.array(["ash", "elm", "oak"])[CODES]
WEIGHTS = RNG.integers(0, 4, 300) / 3


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(max_depth=3),
        ft.DecisionTreeClassifier(max_depth=3, cost_matrix=[[0, 1, 9], [1, 0, 1], [5, 1, 0]]),
        ft.RandomForestClassifier(n_estimators=3, random_state=0),
        ft.GradientBoostingClassifier(n_estimators=3),
    ],
)
def test_a_classifiers_report_equals_scikit_learns(model, weights):
    report, predicted = model.fit(X, NAMES).evaluate(X, NAMES, weights), model.predict(X)
    options = {"y_true": NAMES, "y_pred": predicted, "sample_weight": weights}
    expected = metrics.precision_recall_fscore_support(**options, average=None, zero_division=0)
    np.testing.assert_allclose(
        [report.precision, report.recall, report.f1, report.support], expected
    )
    np.testing.assert_allclose(report.confusion, metrics.confusion_matrix(**options))
    assert report.accuracy == pytest.approx(metrics.accuracy_score(**options))
    assert model.score(X, NAMES, weights) == pytest.approx(report.accuracy)
    assert list(report.f1.index) == list(report.confusion.columns) == ["ash", "elm", "oak"]


def test_always_predicting_the_majority_has_no_precision():
    y, same = [1] * 5 + [0] * 95, np.zeros((100, 1))
    report = ft.DecisionTreeClassifier().fit(same, y).evaluate(same, y)
    assert (report.accuracy, report.baseline) == (0.95, 0.95)
    assert (report.precision[1], report.recall[1], report.f1[1]) == (0, 0, 0)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("y", [VALUES, np.column_stack([VALUES, X[:, 1] + 1e6])])
def test_a_regressors_report_equals_scikit_learns(y, weights):
    model = ft.DecisionTreeRegressor(max_depth=3).fit(X, y)
    report = model.evaluate(X, y, weights)
    scores = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    expected = [score(y, model.predict(X), sample_weight=weights) for score in scores]
    assert [report.r2, report.rmse, report.mae] == pytest.approx(expected)
    assert model.score(X, y, weights) == report.r2
    assert "RMSE" in str(report)


def test_r2_of_a_constant_target():
    model = ft.DecisionTreeRegressor().fit(X, np.full(300, 0.1))
    assert [model.evaluate(X, np.full(300, y)).r2 for y in (0.1, 0.3)] == [1, 0]


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("y", [NAMES, CODES + 2**60, CODES > 0])
def test_targets_come_from_any_library(wrap, y):
    model = ft.DecisionTreeClassifier(max_depth=2).fit(X, y)
    assert model.score(X, wrap(y.tolist())) == np.mean(model.predict(X) == y)


def test_an_unseen_label_is_wrong_and_gets_a_row():
    model = ft.DecisionTreeClassifier().fit(X, NAMES)
    report = model.evaluate(X, ["fir"] * 30 + list(NAMES[30:]))
    assert report.accuracy == pytest.approx(0.9)
    assert (report.support["fir"], report.recall["fir"], report.confusion["fir"].sum()) == (
        30,
        0,
        0,
    )


def test_several_outputs_get_a_report_each_and_must_all_be_right():
    y = np.column_stack([CODES, X[:, 1] > 0])
    model = ft.DecisionTreeClassifier(max_depth=2).fit(X, y)
    right = model.predict(X) == y
    assert [report.accuracy for report in model.evaluate(X, y)] == list(right.mean(axis=0))
    assert model.score(X, y) == right.all(axis=1).mean()


def test_a_report_prints_and_escapes_its_labels():
    y = np.where(CODES, "<b>x</b>", "plain")
    report = ft.DecisionTreeClassifier().fit(X, y).evaluate(X, y)
    for word in ("accuracy", "baseline", "precision", "predicted"):
        assert word in repr(report)
        assert word in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;x" in report._repr_html_()


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (NAMES[1:], None, "lengths differ"),
        (CODES, None, "labels like 0"),
        (np.column_stack([NAMES, NAMES]), None, "2 outputs"),
        ([None, *NAMES[1:]], None, "missing"),
        (NAMES, -WEIGHTS, "sample_weight"),
    ],
)
def test_bad_targets_are_refused(y, weights, message):
    with pytest.raises(ValueError, match=message):
        ft.DecisionTreeClassifier().fit(X, NAMES).evaluate(X, y, weights)
