"""The estimators inside scikit-learn: its own checks, and the tools that wrap a tree."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import validate_data

import fasttree as ft

RNG = np.random.default_rng(0)
# Exact in float32, and with leaves too large for ties.
X = pd.DataFrame(RNG.normal(size=(600, 4)).astype(np.float32), columns=list("abcd"), dtype=float)
VALUES = (X["a"] * X["b"] + X["c"] + RNG.normal(size=600) / 2).to_numpy()
CLASSES = np.array(["low", "middle", "high"])[np.digitize(VALUES, [-0.6, 0.6])]
WEIGHTS = RNG.integers(2**10, 2**12, 600) / 2**10
LIMITS = {"max_depth": 3, "min_samples_leaf": 40, "random_state": 0}

TREES = (
    ft.DecisionTreeClassifier,
    ft.DecisionTreeRegressor,
    ft.ExtraTreeClassifier,
    ft.ExtraTreeRegressor,
)
FORESTS = ft.RandomForestClassifier, ft.RandomForestRegressor
BOOSTERS = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor
MODELS = [
    *(kind() for kind in (*TREES, ft.CHAIDClassifier)),
    *(kind(n_estimators=5) for kind in FORESTS),
    *(kind(n_estimators=20) for kind in BOOSTERS),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@every_model
def test_check_estimator(model):
    tags = get_tags(model).input_tags
    assert (tags.allow_nan, tags.string, tags.sparse) == (True, True, True)
    failing = {
        f"check_sample_weight_equivalence_on_{form}_data": "a forest draws its rows"
        for form in ("dense", "sparse")
        if isinstance(model, FORESTS)
    }
    check_estimator(model, expected_failed_checks=failing, on_skip=None)


@every_model
def test_a_model_before_its_fit(model):
    for name in ("n_features_in_", "feature_importances_", "classes_", "tree_", "estimators_"):
        assert not hasattr(model, name)
    for method in (model.predict, model.apply, model.shap_values):
        with pytest.raises(NotFittedError):
            method(X)
    assert type(model).__name__ in model._repr_html_()


@every_model
def test_copies_predict_alike_and_prediction_leaves_no_trace(model):
    frame = X.assign(d=CLASSES[::-1])
    model = clone(model).fit(frame, VALUES > 0)
    before, expected = joblib.hash(model), model.predict(frame)
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_array_equal(other.predict(frame), expected)
    assert joblib.hash(model) == before
    assert type(model).__name__ in model._repr_html_()
    assert not hasattr(model.fit(X.to_numpy(), VALUES > 0), "feature_names_in_")


@every_model
def test_every_parameter_is_checked_and_named(model):
    for name in model.get_params().keys() - {"cv"}:
        for bad in ("nonsense", -3.5, np.nan, [[None]]):
            with pytest.raises((ValueError, TypeError), match=name):
                clone(model).set_params(**{name: bad}).fit(X[:40], VALUES[:40] > 0)


def classifier(library):
    return library.DecisionTreeClassifier(**LIMITS)


def regressor(library):
    return library.DecisionTreeRegressor(**LIMITS)


def routed(library):
    with sklearn.config_context(enable_metadata_routing=True):
        tree = classifier(library).set_fit_request(sample_weight="w")
        pipeline = make_pipeline(FunctionTransformer(), tree.set_score_request(sample_weight="w"))
        return cross_validate(pipeline, X, CLASSES, params={"w": WEIGHTS})["test_score"]


def searched(library):
    grid = {
        "decisiontreeclassifier__max_depth": [1, 2],
        "decisiontreeclassifier__ccp_alpha": [0, 0.03],
    }
    pipeline = make_pipeline(FunctionTransformer(np.negative), classifier(library))
    return GridSearchCV(pipeline, grid, cv=3).fit(X, CLASSES).cv_results_["mean_test_score"]


def shares(wrapper, **params):
    return lambda library: wrapper(classifier(library), **params).fit(X, CLASSES).predict_proba(X)


def values(wrapper, **params):
    return lambda library: wrapper(regressor(library), **params).fit(X, VALUES).predict(X)


def dependence(model, y):
    return partial_dependence(model.fit(X, y), X, ["a", "c"], method="brute", grid_resolution=5)


USES = {
    "grid search": searched,
    "metadata routing": routed,
    "cross_val_score": lambda lib: cross_val_score(regressor(lib), X, VALUES),
    "calibration": shares(CalibratedClassifierCV, cv=3),
    "one against the rest": shares(OneVsRestClassifier),
    "bagging": shares(ensemble.BaggingClassifier, n_estimators=4, max_features=3, random_state=0),
    "AdaBoost": shares(ensemble.AdaBoostClassifier, n_estimators=6, random_state=0),
    "bagged values": values(ensemble.BaggingRegressor, n_estimators=4, random_state=0),
    "AdaBoost of values": values(ensemble.AdaBoostRegressor, n_estimators=3, random_state=0),
    "permutation importance": lambda lib: permutation_importance(
        classifier(lib).fit(X, CLASSES), X, CLASSES, random_state=0
    )["importances"],
    "partial dependence": lambda lib: dependence(classifier(lib), CLASSES)["average"],
    "partial dependence of values": lambda lib: dependence(regressor(lib), VALUES)["average"],
    "selection": lambda lib: SelectFromModel(regressor(lib)).fit_transform(X, VALUES),
    "elimination": lambda lib: RFE(regressor(lib)).fit(X, VALUES).ranking_,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_tool_gives_what_it_gives_with_scikit_learns_tree(use):
    np.testing.assert_allclose(use(ft), use(sklearn.tree), atol=1e-9)


def test_tools_pass_raw_frames_through():
    frame, y = X.assign(d=CLASSES), CLASSES == "high"
    model = ft.DecisionTreeClassifier().fit(frame, y)
    assert cross_val_score(model, frame, y).tolist() == [1] * 5
    assert CalibratedClassifierCV(model).fit(frame, y).score(frame, y) == 1
    found = partial_dependence(model, frame, ["d"], categorical_features=["d"])
    assert found["average"].tolist() == [[1, 0, 0]]
    assert permutation_importance(model, frame, y)["importances_mean"].nonzero()[0].tolist() == [3]


@pytest.mark.parametrize(
    "model", [MODELS[0], MODELS[5], MODELS[7]], ids=["tree", "forest", "booster"]
)
def test_joblibs_threads(model):
    model, many = clone(model).set_params(max_depth=4, random_state=0), np.arange(9000) % 600
    expected = cross_val_score(model, X.iloc[many], VALUES[many] > 0, cv=4)
    with joblib.parallel_config("threading", n_jobs=4):
        assert cross_val_score(model, X.iloc[many], VALUES[many] > 0, cv=4).tolist() == list(
            expected
        )


def test_a_subclass_keeps_its_own_attributes():
    class Centred(ft.DecisionTreeRegressor):
        def fit(self, X, y):
            X = validate_data(self, X)
            self.centre_ = y.mean()
            return super().fit(X, y - self.centre_)

    model = Centred().fit(X, VALUES)
    np.testing.assert_allclose(model.predict(X) + model.centre_, VALUES)
    assert model.feature_names_in_.tolist() == list("abcd")


def test_a_refit_forgets_what_only_the_earlier_fit_had():
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", cv=2, cost_matrix=[[0, 1], [9, 0]])
    model.fit(X, VALUES > 0).set_params(ccp_alpha=0.0, cost_matrix=None).fit(X, CLASSES)
    assert vars(model).keys() == vars(clone(model).fit(X, CLASSES)).keys()
