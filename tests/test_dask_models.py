"""What `fasttree.dask` takes and refuses, and what its models do once fitted."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fasttree as ft
from fasttree.dask import DecisionTreeClassifier, DecisionTreeRegressor
from tests.dask_cases import assert_same_tree, classes_of, mixed_frame, spread

X, VALUES = mixed_frame(0, 600)
LABELS = pd.Series(np.array(["ash", "elm", "oak"])[classes_of(VALUES, 3)])
MATRIX = X[["a", "b", "c"]].to_numpy()
WEIGHT = np.r_[np.zeros(200), np.random.default_rng(0).random(400)]


@pytest.fixture(autouse=True, scope="module")
def as_given():
    """Keep Dask from making text of every column of objects."""
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield


@pytest.fixture(scope="module")
def classifier():
    return DecisionTreeClassifier(max_depth=3).fit(spread(X, 3), spread(LABELS, 3))


def of_parts(*parts):
    """Return a collection of exactly these partitions, whatever their dtypes."""
    return dd.from_delayed(list(map(dask.delayed, parts)), parts[0][:0], verify_meta=False)


def cut(values, *stops):
    return of_parts(*(values.iloc[a:b] for a, b in zip((0, *stops), (*stops, None), strict=True)))


@pytest.mark.parametrize(
    "y",
    [
        lambda: cut(LABELS, 0, 7, 7, 450),
        lambda: spread(LABELS.astype("category"), 4),
        lambda: spread(LABELS.to_numpy(str), 1),
        lambda: spread(LABELS.to_frame(), 3),
        LABELS.tolist,
    ],
)
def test_y_is_cut_to_fit_x(classifier, y):
    model = DecisionTreeClassifier(max_depth=3).fit(cut(X, 0, 100, 100, 101, 600), y())
    assert_same_tree(model, classifier, exactly=True)
    assert model.classes_.tolist() == ["ash", "elm", "oak"]


def test_arrays_of_any_chunks():
    wanted = ft.DecisionTreeRegressor(max_depth=3).fit(MATRIX, VALUES)
    masked = np.ma.array(np.nan_to_num(MATRIX), mask=np.isnan(MATRIX))
    unknown = spread(pd.DataFrame(MATRIX), 4).to_dask_array()
    for array in (da.from_array(MATRIX, (170, 2)), da.from_array(masked, 20), unknown):
        model = DecisionTreeRegressor(max_depth=3).fit(array, spread(VALUES, 2), 1.0)
        assert_same_tree(model, wanted)
        np.testing.assert_array_equal(model.predict(array).compute(), model.predict(MATRIX))


def ordered(values, categories):
    return pd.Categorical(values, categories, ordered=True)


DAYS = pd.to_datetime(["2020-01-01", "2021-01-01"])


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        (pd.Categorical(["b", "a"], ["b", "a", "z"]), pd.Categorical(["c", "d"]), list("bacd")),
        ([np.nan, np.nan], ["a", "b"], [None, None, "a", "b"]),
        ([None, None], DAYS, [pd.NaT, pd.NaT, *DAYS]),
        ([None, None], [None, None], [None] * 4),
        ([True, False], [2.5, np.nan], [1, 0, 2.5, np.nan]),
        (np.float32([1, 2]), [0.1, 0.2], [1, 2, 0.1, 0.2]),
        (ordered([1, 3], [1, 3]), ordered([2, 4], [2, 4]), ordered([1, 3, 2, 4], [1, 2, 3, 4])),
        (
            ordered(["lo", "hi"], ["lo", "hi"]),
            ordered(["mid", "hi"], ["lo", "mid", "hi"]),
            ordered(["lo", "hi", "mid", "hi"], ["lo", "mid", "hi"]),
        ),
    ],
)
def test_partitions_of_different_dtypes(first, second, whole):
    parts, y = of_parts(*(pd.DataFrame({"x": own}) for own in (first, second))), [3, 8, 5, 9]
    model = DecisionTreeClassifier().fit(parts, spread(np.array(y), 2))
    assert_same_tree(model, ft.DecisionTreeClassifier().fit(pd.DataFrame({"x": whole}), y), True)


def test_numbers_named_as_categories():
    codes = np.random.default_rng(0).integers(0, 9, (600, 2))
    codes, params = codes[codes[:, 0].argsort()], {"categorical_features": [0], "max_depth": 3}
    model = DecisionTreeRegressor(**params).fit(spread(codes, 4), VALUES)
    assert_same_tree(model, ft.DecisionTreeRegressor(**params).fit(codes, VALUES))


@pytest.mark.parametrize(
    "params",
    [
        {"splitter": "binned"},
        {"splitter": "random"},
        {"criterion": "absolute_error"},
        {"ccp_alpha": "cv"},
        {"multiway": True, "max_leaf_nodes": 5},
    ],
    ids=str,
)
def test_parameters_that_cannot_be_distributed(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}.* cannot be distributed"):
        DecisionTreeRegressor(**params).fit(spread(X, 2), VALUES)


def two_frames(first, second):
    return of_parts(pd.DataFrame(first), pd.DataFrame(second)), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            lambda: (spread(X, 2), spread(LABELS[1:], 2)),
            ValueError,
            "y has 599 rows, and X has 600",
        ),
        (lambda: (spread(X, 2), LABELS, WEIGHT[1:]), ValueError, "sample_weight has 599 rows"),
        (lambda: (spread(X, 2), LABELS, -WEIGHT), ValueError, "negative"),
        (lambda: (spread(X, 2), LABELS, 0 * WEIGHT), ValueError, "all zero"),
        (lambda: (spread(X, 2), None), ValueError, "y is None"),
        (lambda: (spread(X, 2), LABELS.mask(X.a > 2)), ValueError, "missing value"),
        (lambda: (spread(X, 1), spread(LABELS[::-1], 1)), ValueError, "in another order"),
        (lambda: (spread(X[:0], 2), []), ValueError, "X has no rows"),
        (lambda: (spread(X.a, 2), LABELS), ValueError, "two dimensions"),
        (lambda: (X, spread(LABELS, 2)), TypeError, "X is not"),
        (lambda: (dask.delayed(X), LABELS), TypeError, "Dask array or data frame"),
        (
            lambda: (spread(MATRIX, 2).map_blocks(scipy.sparse.csr_matrix), LABELS),
            TypeError,
            "sparse",
        ),
        (lambda: two_frames({"x": [1, 2]}, {"z": [1, 2]}), ValueError, "different columns"),
        (lambda: two_frames({"x": [1, 2]}, {"x": ["a", "b"]}), ValueError, "'x' hold different"),
        (
            lambda: two_frames({"x": ordered([1, 2], [1, 2])}, {"x": ordered([1, 2], [2, 1])}),
            ValueError,
            "order its categories differently",
        ),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        DecisionTreeClassifier().fit(*arguments())


def test_prediction_is_lazy_and_keeps_the_index(classifier):
    frame, local = X.set_axis(X.index * 2), classifier.to_local()
    parts = cut(frame, 0, 250)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        labels, shares = classifier.predict(parts), classifier.predict_proba(parts)
    assert labels.compute().to_dict() == dict(zip(frame.index, local.predict(X), strict=True))
    wanted = pd.DataFrame(local.predict_proba(X), frame.index, local.classes_)
    pd.testing.assert_frame_equal(shares.compute(), wanted)
    np.testing.assert_array_equal(classifier.apply(parts).compute(), local.apply(X))


def test_several_outputs_are_predicted_and_scored():
    Y, parts = np.column_stack([classes_of(VALUES, 2), classes_of(VALUES, 3)]), spread(MATRIX, 3)
    model = DecisionTreeClassifier(max_depth=2).fit(parts, spread(Y, 2))
    local = model.to_local()
    np.testing.assert_array_equal(model.predict(parts).compute(), local.predict(MATRIX))
    logs = zip(model.predict_log_proba(parts), local.predict_log_proba(MATRIX), strict=True)
    for got, wanted in logs:
        assert got.shape == wanted.shape
        np.testing.assert_array_equal(got.compute(), wanted)
    assert model.score(parts, Y) == pytest.approx((local.predict(MATRIX) == Y).all(axis=1).mean())
    assert list(map(repr, model.evaluate(parts, Y))) == list(map(repr, local.evaluate(MATRIX, Y)))


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_classification_scores(classifier, weight):
    y, predicted = (
        LABELS.mask(X.index == 300, "yew").mask(X.index == 599, "fir"),
        classifier.predict(X),
    )
    given = cut(X, 100, 100, 400), spread(y, 2), spread(weight, 5)
    wanted = metrics.accuracy_score(y, predicted, sample_weight=weight)
    assert classifier.score(*given) == pytest.approx(wanted)
    labels, report = ["ash", "elm", "oak", "fir", "yew"], classifier.evaluate(*given)
    assert report.confusion.index.tolist() == labels
    wanted = metrics.confusion_matrix(y, predicted, labels=labels, sample_weight=weight)
    np.testing.assert_allclose(report.confusion, wanted)


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_regression_scores(weight):
    y, model = np.sort(VALUES) + 1e6, DecisionTreeRegressor(max_depth=2)
    predicted = model.fit(X, y).predict(X)
    report = model.evaluate(cut(X, 1, 100, 400), spread(y, 2), weight)
    scorers = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    wanted = [scorer(y, predicted, sample_weight=weight) for scorer in scorers]
    assert [report.r2, report.rmse, report.mae] == pytest.approx(wanted)
    assert model.score(spread(X, 7), np.full(600, 0.1), weight) == 0


def test_it_is_an_ordinary_model_too(classifier, tmp_path):
    wanted = ft.DecisionTreeClassifier(max_depth=3).fit(X, LABELS)
    classifier.save(tmp_path / "model")
    for model in (classifier.to_local(), ft.load(tmp_path / "model")):
        assert type(model) is ft.DecisionTreeClassifier
        assert model.get_params() == wanted.get_params()
        assert_same_tree(model, wanted, exactly=True)
    for method in ("to_text", "to_sql", "to_dict"):
        assert getattr(classifier, method)() == getattr(wanted, method)()
    for model in (pickle.loads(pickle.dumps(classifier)), classifier.prune_redundant()):
        np.testing.assert_array_equal(model.predict(spread(X, 2)).compute(), wanted.predict(X))
    path = classifier.cost_complexity_pruning_path(spread(X, 2), LABELS)
    assert path.ccp_alphas == pytest.approx(
        wanted.cost_complexity_pruning_path(X, LABELS).ccp_alphas
    )
    with pytest.raises(NotFittedError):
        clone(classifier).predict(spread(X, 2))
