"""Forests and boosters, against their definitions and against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from sklearn.metrics import log_loss, mean_absolute_error, r2_score

import fasttree as ft
from tests.models import assert_same_bits, trees_of

RNG = np.random.default_rng(0)
# So few distinct values that each has a bin.
BOTH = RNG.integers(-40, 40, (5000, 6)) / 16
SIGNAL = (
    BOTH[:, 0] * BOTH[:, 1] / 2 + np.sin(2 * BOTH[:, 2]) + BOTH[:, 3] + RNG.normal(size=5000) / 2
)
X, NEW, VALUES, NEW_VALUES = BOTH[:2500], BOTH[2500:], SIGNAL[:2500], SIGNAL[2500:]
CLASSES = np.digitize(VALUES, [-1, 1])
WEIGHTS = RNG.uniform(0.5, 2, 2500)
FORESTS = [(ft.RandomForestClassifier, CLASSES), (ft.RandomForestRegressor, VALUES)]
both_forests = pytest.mark.parametrize(("kind", "y"), FORESTS, ids=["classes", "values"])


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@both_forests
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 5},
        {"min_samples_leaf": 20, "max_samples": 0.5},
        {"max_leaf_nodes": 9, "max_samples": 4000},
        {"ccp_alpha": 0.01},
        {"bootstrap": False, "min_impurity_decrease": 0.01},
    ],
)
def test_a_forest_is_the_mean_of_trees_on_its_samples(kind, y, params):
    forest = kind(3, splitter="best", random_state=0, **params).fit(X, y)
    assert len(forest) == len(list(forest)) == 3
    size = params.get("max_samples", 1.0)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert len(rows) == (size if size > 1 else size * 2500)
        alone = sklearn.clone(member).fit(X, y, np.bincount(rows, minlength=2500))
        assert_same_bits(member.tree_, alone.tree_)
    np.testing.assert_allclose(output(forest, NEW), np.mean([output(m, NEW) for m in forest], 0))
    np.testing.assert_array_equal(forest.apply(NEW).T, [member.apply(NEW) for member in forest])
    paths, starts = forest.decision_path(NEW)
    assert (paths[:, starts[1] : starts[2]] != forest[1].decision_path(NEW)).nnz == 0
    importances = np.mean([member.feature_importances_ for member in forest], axis=0)
    np.testing.assert_allclose(forest.feature_importances_, importances / importances.sum())


@both_forests
@pytest.mark.parametrize(
    "params", [{}, {"min_samples_leaf": 0.02}, {"min_samples_split": 0.1, "max_features": 1}]
)
def test_a_forest_is_as_large_and_as_good_as_scikit_learns(kind, y, params):
    new_y = NEW_VALUES if y is VALUES else np.digitize(NEW_VALUES, [-1, 1])
    ours, theirs = (
        own(20, random_state=0, **params).fit(X, y, WEIGHTS)
        for own in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours.score(NEW, new_y) > theirs.score(NEW, new_y) - 0.03
    sizes = [sum(member.get_n_leaves() for member in forest) for forest in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.15)


def test_rows_are_drawn_in_proportion_to_their_weights():
    weights = np.arange(2500) % 3
    forest = ft.RandomForestRegressor(8, max_depth=1, max_samples=2.0, random_state=0)
    drawn = np.concatenate(forest.fit(X, VALUES, weights).estimators_samples_)
    assert len(drawn) == 8 * 2 * weights.sum()
    np.testing.assert_allclose(np.bincount(drawn % 3) / len(drawn), [0, 1 / 3, 2 / 3], rtol=0.03)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balanced_classes_weigh_the_same_at_the_root(class_weight, bootstrap):
    forest = ft.RandomForestClassifier(2, bootstrap=bootstrap, class_weight=class_weight)
    forest.set_params(max_depth=1, random_state=0).fit(X, VALUES > 2, WEIGHTS + (VALUES > 2))
    slack = 0.04 if bootstrap and class_weight == "balanced" else 1e-12
    np.testing.assert_allclose([tree.value[0, 0] for tree in trees_of(forest)], 0.5, atol=slack)


@both_forests
@pytest.mark.parametrize("outputs", [1, 2])
def test_out_of_bag_predictions_come_from_trees_that_did_not_see_the_row(kind, y, outputs):
    y = y if outputs == 1 else np.column_stack([y, y[::-1]])
    forest = kind(30, max_depth=4, oob_score=True, random_state=0).fit(X, y)
    unseen = np.array([~np.isin(range(2500), rows) for rows in forest.estimators_samples_])
    values = np.array([member.tree_.value[member.apply(X)] for member in forest])
    expected = np.einsum("tr,trok->rko", unseen / unseen.sum(axis=0), values)
    if kind is ft.RandomForestRegressor:
        np.testing.assert_allclose(forest.oob_prediction_, expected.squeeze())
        assert forest.oob_score_ == pytest.approx(r2_score(y, expected.squeeze()))
    else:
        np.testing.assert_allclose(forest.oob_decision_function_, expected.squeeze())
        right = expected.argmax(axis=1) == y.reshape(2500, -1)
        assert forest.oob_score_ == pytest.approx(right.all(axis=1).mean(), abs=1e-3)
    assert not hasattr(forest.set_params(oob_score=False, n_estimators=1).fit(X, y), "oob_score_")


def test_out_of_bag_takes_a_metric_and_omits_rows_that_every_tree_saw():
    forest = ft.RandomForestRegressor(2, oob_score=mean_absolute_error, random_state=0)
    with pytest.warns(UserWarning, match="out-of-bag"):
        forest.fit(X, VALUES)
    assert forest.oob_score_ == pytest.approx(np.nanmean(abs(forest.oob_prediction_ - VALUES)))
    with pytest.raises(ValueError, match="bootstrap"):
        forest.set_params(bootstrap=False).fit(X, VALUES)


@both_forests
def test_a_warm_start_gives_the_forest_of_one_fit(kind, y):
    frame = pd.DataFrame(X).assign(word=CLASSES[::-1].astype(str))
    forest = kind(2, max_depth=5, warm_start=True, random_state=0).fit(frame, y)
    first = forest[0]
    forest.set_params(n_estimators=5).fit(frame.iloc[:, ::-1], y).fit(frame, y)
    assert forest[0] is first
    whole = kind(5, max_depth=5, random_state=0).fit(frame, y)
    np.testing.assert_array_equal(output(forest, frame), output(whole, frame))
    with pytest.raises(ValueError, match="n_estimators"):
        forest.set_params(n_estimators=4).fit(frame, y)


def test_a_warm_start_keeps_the_classes():
    forest = ft.RandomForestClassifier(1, warm_start=True, random_state=0).fit(X, CLASSES)
    forest.set_params(n_estimators=2).fit(X[CLASSES > 0], CLASSES[CLASSES > 0])
    assert forest[1].predict_proba(X).any(axis=0).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="label 3"):
        forest.set_params(n_estimators=3).fit(X, CLASSES + 1)


COUNTS = RNG.poisson(np.exp(VALUES.clip(-2, 2) / 2))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("loss", "y", "params"),
    [
        ("squared_error", VALUES, {"max_leaf_nodes": 7, "l2_regularization": 5.0}),
        ("poisson", COUNTS, {}),
        ("log_loss", VALUES > 0, {}),
        ("log_loss", VALUES > 1, {"class_weight": "balanced", "l2_regularization": 1.0}),
    ],
)
def test_boosting_equals_scikit_learns_histogram_boosting(loss, y, params, weights):
    name = "GradientBoosting" + ("Classifier" if loss == "log_loss" else "Regressor")
    params = {"loss": loss, "max_depth": 4, "max_leaf_nodes": None, "min_samples_leaf": 50} | params
    ours = getattr(ft, name)(n_estimators=8, **params).fit(X, y, weights)
    theirs = getattr(sklearn.ensemble, f"Hist{name}")(max_iter=8, **params).fit(X, y, weights)
    np.testing.assert_allclose(output(ours, X), output(theirs, X), atol=1e-5)


def test_softmax_is_as_good_as_scikit_learns():
    ours = ft.GradientBoostingClassifier(n_estimators=40, max_depth=3).fit(X, CLASSES)
    theirs = sklearn.ensemble.HistGradientBoostingClassifier(max_iter=25, max_depth=3)
    y = np.digitize(NEW_VALUES, [-1, 1])
    assert log_loss(y, output(ours, NEW)) < log_loss(y, output(theirs.fit(X, CLASSES), NEW)) + 0.01


@pytest.mark.parametrize(("loss", "level"), [("absolute_error", 0.5), ("quantile", 0.9)])
def test_a_leaf_steps_to_its_quantile(loss, level):
    model = ft.GradientBoostingRegressor(loss=loss, quantile=0.9, n_estimators=1, learning_rate=1)
    predicted = model.fit(X, VALUES, WEIGHTS).predict(X)
    for rows in pd.Series(predicted).groupby(model.apply(X)[:, 0]).indices.values():
        expected = np.quantile(VALUES[rows], level, weights=WEIGHTS[rows], method="inverted_cdf")
        np.testing.assert_allclose(predicted[rows], expected, atol=1e-12)
    model.set_params(n_estimators=60, learning_rate=0.1, max_depth=3).fit(X, VALUES)
    assert np.mean(model.predict(NEW) >= NEW_VALUES) == pytest.approx(level, abs=0.04)


BOOSTERS = [
    (ft.GradientBoostingClassifier, VALUES > 0, {}),
    (ft.GradientBoostingClassifier, CLASSES, {}),
    (ft.GradientBoostingRegressor, VALUES, {}),
    (ft.GradientBoostingRegressor, VALUES, {"loss": "quantile", "quantile": 0.2}),
    (ft.GradientBoostingRegressor, COUNTS, {"loss": "poisson"}),
]
every_loss = pytest.mark.parametrize(("kind", "y", "params"), BOOSTERS, ids=range(len(BOOSTERS)))


@every_loss
def test_each_stage_is_the_model_of_so_many_rounds(kind, y, params):
    params = params | {"subsample": 0.5, "max_features": 2, "random_state": 0}
    model, shorter = (kind(n_estimators=n, **params).fit(X, y) for n in (5, 3))
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            stages = list(getattr(model, f"staged_{method}")(NEW))
            assert len(stages) == 5
            np.testing.assert_allclose(stages[2], getattr(shorter, method)(NEW), atol=1e-12)
            np.testing.assert_allclose(stages[4], getattr(model, method)(NEW), atol=1e-12)
    assert all(1100 < tree.n_node_samples[0] < 1400 for tree in trees_of(model))
    assert len({tree.feature[0] for tree in trees_of(model)}) > 1


@every_loss
def test_early_stopping_keeps_the_best_round(kind, y, params):
    params = params | {"learning_rate": 0.7, "min_samples_leaf": 5, "random_state": 0}
    model = kind(n_estimators=300, n_iter_no_change=4, validation_fraction=0.2, **params).fit(X, y)
    losses = model.validation_loss_
    assert model.n_estimators_ == len(model.trees_) == losses.argmin() + 1 == len(losses) - 4
    assert trees_of(model)[0].n_node_samples[0] == 2000


@every_loss
def test_a_booster_ignores_rows_without_weight_and_the_scale_of_weights(kind, y, params):
    kept = WEIGHTS > 1
    expected = kind(n_estimators=3, **params).fit(X[kept], y[kept])
    for scale in (1, 2.0**-40, 2.0**600):
        model = kind(n_estimators=3, **params).fit(X, y, kept * scale)
        np.testing.assert_allclose(output(model, X[kept]), output(expected, X[kept]), rtol=1e-6)


def test_boosting_stays_finite_on_separable_and_single_classes():
    for y in (X[:, 0] > 0, np.digitize(X[:, 0], [0, 1]), np.zeros(2500)):
        model = ft.GradientBoostingClassifier(n_estimators=60, learning_rate=3.0).fit(X, y)
        assert model.score(X, y) == 1
        np.testing.assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)


@pytest.mark.parametrize(
    "kind", [ft.DecisionTreeRegressor, ft.RandomForestRegressor, ft.GradientBoostingRegressor]
)
def test_verbose_shows_progress(kind, capsys):
    kind(max_depth=2).fit(X[:99], VALUES[:99])
    assert "%" not in capsys.readouterr().err
    kind(max_depth=2, verbose=1).fit(X[:99], VALUES[:99])
    assert capsys.readouterr().err.count("\n") == 1
