"""The worked values of each criterion, and the choices that they imply."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import fasttree as ft

SCORES = "gini", "entropy", "misclassification", "gain_ratio", "twoing", "chi_square"


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([1, 3], [0.3750, 0.8113, 0.2500]),
        ([2, 2], [0.5000, 1.0000, 0.5000]),
        ([3, 4, 2], [0.6420, 1.5305, 0.5556]),
        ([14, 27, 19], [0.6428, 1.5336, 0.5500]),
        ([0, 5], [0, 0, 0]),
    ],
)
def test_worked_impurities(counts, expected):
    assert [ft.impurity(counts, name) for name in SCORES[:3]] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("children", "expected"),
    [
        ([[1, 1], [0, 2]], [0.1250, 0.3113, 0, 0.3113, 0.0625, 1.3333]),
        ([[1, 0], [0, 3]], [0.3750, 0.8113, 0.2500, 1.0000, 0.1875, 4.0000]),
        ([[5, 21, 11], [9, 6, 8]], [0.0384, 0.0861, 0.0500, 0.0897, 0.0222, 7.0680]),
        ([[3, 3], [3, 1]], [0.0300, 0.0464, 0, 0.0478, 0.0150, 0.6250]),
        ([[4, 3], [2, 1]], [0.0038, 0.0058, 0, 0.0066, 0.0019, 0.0794]),
        ([[3, 1], [1, 2], [2, 1]], [0.0633, 0.0955, 0.1000, 0.0608, None, 1.3194]),
    ],
)
def test_worked_split_scores(children, expected):
    for name, value in zip(SCORES, expected, strict=True):
        if value is not None:
            assert ft.split_score(children, name) == pytest.approx(value, abs=5e-5), name


def test_the_ten_row_table_is_split_as_the_scores_say():
    X = pd.DataFrame(
        {
            "Trend": list("uuuudduuud"),
            "Trading": list("hhhlllhhhl"),
            "Recession": list("aaabccabbc"),
        }
    )
    y = [0] * 6 + [1] * 4
    assert pd.crosstab(X["Recession"], np.array(y)).to_numpy().tolist() == [[3, 1], [1, 2], [2, 1]]
    for criterion in ("gini", "entropy"):
        model = ft.DecisionTreeClassifier(criterion=criterion, max_depth=1)
        assert model.fit(X[["Trend", "Trading"]], y).tree_.feature[0] == 1
    model = ft.DecisionTreeClassifier(criterion="chi_square", multiway=True, max_depth=1).fit(X, y)
    assert (model.tree_.feature[0], model.get_n_leaves()) == (2, 3)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_fractional_counts_follow_the_definitions(scale):
    table = np.random.default_rng(0).random((4, 3))
    shares = table.sum(axis=1) / table.sum()
    for name in SCORES[:3]:
        after = shares @ [ft.impurity(row * scale, name) for row in table]
        fall = ft.impurity(table.sum(axis=0), name) - after
        assert ft.split_score(table * scale, name) == pytest.approx(fall, rel=1e-11)
    pearson = chi2_contingency(table).statistic * scale
    assert ft.split_score(table * scale, "chi_square") == pytest.approx(pearson, rel=1e-11, abs=0)


@pytest.mark.parametrize("name", SCORES)
def test_an_empty_class_or_child_changes_nothing(name):
    assert ft.split_score([[1, 0, 1], [0, 0, 2]], name) == ft.split_score([[1, 1], [0, 2]], name)
    assert ft.split_score([[3, 4], [0, 0]], name) == 0


def test_variance_takes_the_values():
    children = [[1.0, 2.0, 3.0], [10.0, 12.0], [7.0]]
    fall = np.var(np.concatenate(children)) - (2 + 2) / 6
    assert ft.impurity(children[0], "variance") == pytest.approx(2 / 3)
    assert ft.split_score(children, "variance") == pytest.approx(fall)
    assert ft.split_score([np.add(c, 1e12) for c in children], "variance") == pytest.approx(fall)


@pytest.mark.parametrize(
    ("function", "arguments", "named"),
    [
        (ft.impurity, ([1, -1],), "counts"),
        (ft.impurity, ([0, 0],), "counts"),
        (ft.impurity, ([],), "counts"),
        (ft.impurity, ([1, np.nan],), "counts"),
        (ft.impurity, ([[1, 2], [3, 4]],), "counts"),
        (ft.impurity, ([1, 2], "poisson"), "criterion"),
        (ft.split_score, ([1, 2],), "children"),
        (ft.split_score, ([[1, 2]],), "children"),
        (ft.split_score, ([[1, 2], [3]],), "children"),
        (ft.split_score, ([[1, 2]] * 3, "twoing"), "children"),
        (ft.split_score, ([[1, 2], []], "variance"), "children"),
    ],
)
def test_bad_arguments_are_named(function, arguments, named):
    with pytest.raises(ValueError, match=named):
        function(*arguments)
