"""A saved model comes back whole, and a failed save leaves the old file."""

import datetime
import decimal
import fractions
import os
import pathlib
import uuid
import zoneinfo

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import fasttree as ft
from fasttree.engine import Dataset, Gradients, TreeParams, grow
from fasttree.export.modelfile.trees import TREE_ARRAYS
from fasttree.tree import ARRAYS
from tests.shipping_cases import CASES, Y, case

FORMAT_1 = pathlib.Path(__file__).parent / "data" / "format-1.fasttree"
X4 = np.arange(4.0)[:, None]


@pytest.fixture
def reload(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        return ft.load(tmp_path / "model")

    return reload


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, ft.Tree):
        assert repr(found.schema) == repr(wanted.schema)
        assert_same(*([getattr(tree, name) for name in ARRAYS] for tree in (found, wanted)))
    elif hasattr(wanted, "get_params"):
        kept = ({k: v for k, v in vars(m).items() if k != "_bootstrap"} for m in (found, wanted))
        assert_same(*(dict(sorted(attributes.items())) for attributes in kept))
    elif isinstance(wanted, dict):
        assert_same(list(found.items()), list(wanted.items()))
    elif isinstance(wanted, list | tuple):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_array_equal(found, wanted, strict=True)
    elif isinstance(wanted, pd.DataFrame):
        pd.testing.assert_frame_equal(found, wanted, check_exact=True)
    else:
        assert repr(found) == repr(wanted)


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_whole(name, reload):
    model, X = case(name)
    loaded = reload(model)
    assert_same(loaded, model)
    assert_same(loaded.predict(X), model.predict(X))
    if is_classifier(model):
        assert_same(loaded.predict_proba(X), model.predict_proba(X))


def test_an_engine_tree_comes_back_whole(reload):
    tree, _ = grow(Dataset(X4), Gradients(np.array(Y, float), np.ones(4)), TreeParams())
    assert_same(reload(tree), tree)
    assert set(TREE_ARRAYS) == set(ARRAYS), "a new array needs a new format"


BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")
VALUES = [
    *("", "\0é😀", b"\0\xff", True, 2**80, np.inf, -0.0, (1, ("a", None)), frozenset({1})),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), uuid.UUID(int=5), 1 + 2j),
    *(datetime.date(1, 1, 1), datetime.time(1, 2, 3, 4), datetime.timedelta(-1, 2, 3)),
    datetime.datetime(2024, 10, 27, 2, 30, tzinfo=BERLIN, fold=1),
    pd.Timestamp("2024-01-01 00:00:00.000000001", tz=BERLIN),
    pd.Timestamp("2024-01-01T00:00+05:30"),
    *(pd.Timedelta(1, "ns"), pd.Period("2024Q1"), pd.Interval(0.5, 1, "left")),
    pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021")),
]


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_odd_names_and_levels(value, reload):
    X = pd.DataFrame({0: pd.Series([value, value, "other", "other"], dtype=object)})
    X.columns = pd.Index([value], dtype=object, tupleize_cols=False)
    model = ft.DecisionTreeClassifier().fit(X, Y)
    assert_same(loaded := reload(model), model)
    assert loaded.predict(X).tolist() == Y


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "?", "U3", "S3", "O", "M8[D]", "m8[ms]"])
def test_labels_keep_their_dtype(dtype, reload):
    y = np.array(Y).astype(dtype)
    assert_same(reload(ft.DecisionTreeClassifier().fit(X4, y)).predict(X4), y)


def test_parameters_refit_to_the_same_model(reload):
    X, y = case("matrix")[1], np.arange(300) % 2
    params = {"class_weight": {0: 2, np.int64(1): 0.5}, "interaction_cst": [{0, 1}, range(2, 5)]}
    for state in (np.random.RandomState(1), np.random.default_rng(1), np.int32(1)):
        model = ft.ExtraTreeClassifier(random_state=state, **params).fit(X, y)
        loaded = reload(model)
        assert_same({name: getattr(loaded, name) for name in params}, params)
        assert_same(clone(loaded).fit(X, y).tree_, clone(model).fit(X, y).tree_)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.StratifiedKFold(2, shuffle=True, random_state=3),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=3),
        model_selection.ShuffleSplit(3, test_size=0.5),
        model_selection.PredefinedSplit([0, 1, 0, 1]),
        model_selection.LeaveOneOut(),
        [(np.array([0, 2]), [1, 3])],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters_are_saved(cv, reload):
    assert_same(reload(ft.DecisionTreeClassifier(cv=cv).fit(X4, Y)).cv, cv)


def test_code_is_left_out_with_a_warning(reload):
    class Mine(ft.RandomForestRegressor):
        pass

    model = Mine(30, oob_score=lambda truth, guess: 0.25, random_state=0).fit(X4, Y)
    with pytest.warns(UserWarning, match="oob_score"), pytest.warns(UserWarning, match="Mine"):
        loaded = reload(model)
    assert type(loaded) is ft.RandomForestRegressor
    assert (loaded.oob_score, loaded.oob_score_) == (False, 0.25)
    assert_same(loaded.predict(X4), model.predict(X4))


def test_a_wide_sparse_model(reload):
    X = scipy.sparse.csr_array(([1.0, 1.0], ([2, 3], [99_999, 99_999])), (4, 100_000))
    assert reload(ft.DecisionTreeClassifier().fit(X, Y)).predict(X).tolist() == Y


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(failure, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    case("tiny")[0].save(path := tmp_path / "model")
    old = path.read_bytes()
    monkeypatch.setattr("fasttree.export.modelfile.container._checksum", fail)
    with pytest.raises(failure):
        case("mixed")[0].save(path)
    assert path.read_bytes() == old
    assert os.listdir(tmp_path) == ["model"]


def test_saving_again_keeps_the_mode_and_a_link(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    case("tiny")[0].save(str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ft.load(path).get_n_leaves() == 2


def test_errors(tmp_path):
    with pytest.raises(NotFittedError):
        ft.DecisionTreeClassifier().save(tmp_path / "model")
    with pytest.raises(FileNotFoundError):
        ft.load(tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="model"):
        case("tiny")[0].save(tmp_path / "absent" / "model")
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame({"odd": [int, int, str, str]}), Y)
    with pytest.raises(TypeError, match="column 'odd'"):
        model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="n_jobs"):
        ft.DecisionTreeClassifier().fit(X4, Y).set_params(n_jobs=0).save(tmp_path / "model")
    assert not os.listdir(tmp_path)


def test_a_file_of_format_1_still_loads():
    model = ft.load(FORMAT_1)
    rows = pd.DataFrame(
        {
            "wood": ["ash", "elm", "elm", "elm", "oak"],
            "height": [9.0, 1.0, np.inf, np.nan, 1.0],
            "felled": pd.to_datetime(["2020-01-01"] * 5, utc=True),
        }
    )
    assert model.predict(rows).tolist() == ["burn", "keep", "sell", "sell", "keep"]
    assert model.class_weight == {"burn": 2.0}
    assert model.schema_[2].zone == "UTC"
