"""The SQL expressions, run on real databases."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import fasttree as ft
from fasttree.export.dialects import DIALECTS, MySQL
from tests.shipping_cases import ODD, TREES, Y, case
from tests.sql_engines import ENGINES, Engine


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    engine = Engine(request.param)
    yield engine
    engine.connection.close()


def assert_agrees(engine, model, X):
    engine.fill(X := X[engine.holds(X)])
    assert engine.select(model.to_sql(engine.dialect)) == model.predict(X).tolist()
    if is_classifier(model):
        expression = model.to_sql(engine.dialect, probability_of=model.classes_[-1])
        assert engine.select(expression) == model.predict_proba(X)[:, -1].tolist()


@pytest.mark.parametrize("name", TREES)
def test_sql_agrees_with_predict(engine, name):
    model, X = case(name)
    if name == "durations" and engine.dialect in ("sqlite", "mysql"):
        with pytest.raises(ValueError, match=r"column 'x'.*durations"):
            model.to_sql(engine.dialect)
    else:
        assert_agrees(engine, model, X)


def test_each_output_has_its_expression(engine):
    for name in ("two outputs", "two targets"):
        model, X = case(name)
        engine.fill(X)
        for k in range(2):
            found = engine.select(model.to_sql(engine.dialect, output=k))
            assert found == model.predict(X)[:, k].tolist()
        with pytest.raises(ValueError, match="output"):
            model.to_sql(engine.dialect)


def test_constants_are_read_to_the_last_bit(engine):
    rng = np.random.default_rng(0)
    anything = rng.integers(-(2**63), 2**63, 500).view(float)
    numbers = [*anything[np.isfinite(anything)].tolist(), *rng.normal(size=500).tolist(), 1e23, 0.0]
    dialect = DIALECTS[engine.dialect]
    engine.cursor.execute("SELECT " + ", ".join(dialect.cast(dialect.number(x)) for x in numbers))
    assert list(engine.cursor.fetchone()) == numbers


def test_thousands_of_levels_and_hundreds_of_lists(engine):
    rng = np.random.default_rng(0)
    words = pd.DataFrame(rng.integers(30, size=(2500, 4)), columns=list("abcd")).astype(str)
    assert_agrees(engine, ft.DecisionTreeRegressor().fit(words, rng.random(2500)), words[:200])
    levels = pd.DataFrame({"x": np.arange(5000).astype(str)})
    model = ft.DecisionTreeClassifier(max_depth=1).fit(levels, np.arange(5000) % 2)
    assert_agrees(engine, model, levels[::25])


def test_labels_that_are_dates(engine):
    days = [datetime.date(2020, 1, 1 + y) for y in Y]
    model = ft.DecisionTreeClassifier().fit(X := np.arange(4.0)[:, None], days)
    engine.fill(X)
    assert list(map(str, engine.select(model.to_sql(engine.dialect)))) == list(map(str, days))


def test_an_absent_column_is_an_error_and_not_a_string(engine):
    engine.fill(pd.DataFrame({"other": [1.0]}))
    with pytest.raises(Exception, match=r"(?i)column"):
        engine.select(case("tiny")[0].to_sql(engine.dialect))


def test_nesting_does_not_grow_with_depth():
    assert case("deep")[0].to_sql().count("CASE") == 1


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("name", [*ODD, "intervals"])
def test_odd_levels_are_refused_by_name(name, dialect):
    with pytest.raises(ValueError, match="column 'x'"):
        case(name)[0].to_sql(dialect)


@pytest.mark.parametrize(
    ("dialect", "names", "message"),
    [
        ("sqlite", ["a", "A"], "'a' and 'A'"),
        ("duckdb", [1, "1"], "1 and '1'"),
        ("postgres", ["a" * 63 + "b", "a" * 63 + "c"], "apart"),
        ("postgres", ["a\0", "b"], "NUL"),
        ("mysql", ["a" * 65, "b"], "too long"),
    ],
)
def test_names_that_a_database_cannot_hold(dialect, names, message):
    model = ft.DecisionTreeClassifier().fit(pd.DataFrame(np.c_[Y, Y], columns=names), Y)
    with pytest.raises(ValueError, match=message):
        model.to_sql(dialect)


def test_errors(monkeypatch):
    model = case("mixed")[0]
    with pytest.raises(NotFittedError):
        ft.DecisionTreeClassifier().to_sql()
    with pytest.raises(ValueError, match="dialect"):
        model.to_sql("oracle")
    for label in ("1", [1]):
        with pytest.raises(ValueError, match="probability_of"):
            model.to_sql(probability_of=label)
    with pytest.raises(ValueError, match="probability_of"):
        case("mixed regression")[0].to_sql(probability_of=1)
    with pytest.raises(ValueError, match="labels of y"):
        ft.DecisionTreeClassifier().fit([[0], [1]], [b"a", b"b"]).to_sql()
    monkeypatch.setattr(MySQL, "max_bytes", 1000)
    with pytest.raises(ValueError, match="too large for MySQL"):
        model.to_sql("mysql")
