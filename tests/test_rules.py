"""Each row meets exactly one rule, its leaf's, by the rules' data and by their words."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from tests import reader
from tests.shared import REAL_DATA


def by_data(term, column):
    """Return the present values that pass a term, and whether missing ones do."""
    if term.levels is not None:
        return column.isin(term.levels).to_numpy(), term.missing
    if term.excluded is not None:
        return ~column.isin(term.excluded).to_numpy(), term.missing
    times = column.dtype.kind in "mMO"
    values = pd.to_datetime(column) if column.dtype == object else column
    values, passes = values if times else values.astype(float), np.ones(len(column), bool)
    if term.above is not None:
        passes &= term.above != np.inf and (values > term.above).to_numpy()
    if term.at_most is not None:
        passes &= (values <= term.at_most).to_numpy()
    return passes, term.missing


def by_words(term, column):
    return reader.read_condition(str(term), column.to_frame())[1:]


def assert_rules_predict(model, X, read, exact=False):
    leaves, predictions, masks = model.apply(X), model.predict(X), {}
    for rule in model.to_rules(exact=exact):
        assert len({term.column for term in rule.conditions}) == len(rule.conditions)
        for term in set(rule.conditions) - masks.keys():
            column, levels = X[term.column], model.schema_[X.columns.get_loc(term.column)].levels
            passes, missing = read(term, column)
            gaps = ~column.isin(levels) if levels and read is by_words else column.isna()
            masks[term] = np.where(gaps, missing, passes)
        met = np.all([masks[term] for term in rule.conditions], axis=0)
        np.testing.assert_array_equal(met, leaves == rule.leaf, str(rule))
        assert (predictions[met] == rule.prediction).all()


@pytest.mark.parametrize("multiway", [False, True])
@pytest.mark.parametrize("name", ["mixed", *REAL_DATA])
def test_rules_cover_the_rows_of_their_leaves(name, multiway):
    model, X, held_out = reader.fitted(name, multiway)
    assert_rules_predict(model, X, by_words)
    assert_rules_predict(model, held_out, by_data)
    assert_rules_predict(model, held_out, by_words, exact=True)
    table = model.to_rules().to_frame()
    assert table["support"].to_dict() == pd.Series(model.apply(X)).value_counts().to_dict()


@pytest.mark.parametrize("name", reader.AWKWARD)
def test_awkward_columns(name):
    model, X = reader.awkward(name)
    assert_rules_predict(model, X, by_words)
    assert_rules_predict(model, X, by_data)


@pytest.mark.parametrize("seed", range(4))
def test_merged_levels_cover_those_that_a_deep_split_never_saw(seed):
    rng = np.random.default_rng(seed)
    levels = [*"abcdefghijkl", None]
    X = pd.DataFrame({name: rng.choice(levels, 80) for name in "uv"})
    model = ft.DecisionTreeRegressor().fit(X, rng.normal(size=80))
    grid = pd.DataFrame(
        [(u, v) for u in [*levels, "z"] for v in [*levels, "z"]], columns=["u", "v"]
    )
    assert_rules_predict(model, grid, by_data)
    assert_rules_predict(model, grid, by_words)


def test_the_printed_rules():
    model = ft.DecisionTreeClassifier().fit([[1], [2], [4], [4], [7]], list("abccd"))
    assert str(model.to_rules()).splitlines() == [
        "if x0 <= 1 then a (100%, 1 row)",
        "if 1 < x0 <= 3 then b (100%, 1 row)",
        "if 3 < x0 <= 6 (or missing) then c (100%, 2 rows)",
        "if x0 > 6 then d (100%, 1 row)",
    ]
    (term,) = pickle.loads(pickle.dumps(model.to_rules()))[1].conditions
    assert (term.column, term.above, term.at_most, term.missing) == (0, 1.5, 3, False)


def test_a_single_leaf():
    model = ft.DecisionTreeRegressor().fit([[0], [1]], [2.5, 2.5], sample_weight=[1, 3])
    (rule,) = model.to_rules()
    assert str(rule) == "if true then 2.5 (2 rows)"
    assert (rule.support, rule.weight) == (2, 4)


def test_a_multiway_split_of_numbers():
    model, X = reader.banded_model()
    assert_rules_predict(model, X, by_words)
    assert_rules_predict(model, X, by_data)


def test_a_hand_written_branch_for_all_other_levels():
    inner = {"column": "t", "categories": ["elm", "fir"], "left": "b", "right": "c"}
    model = ft.from_dict({"column": "t", "categories": ["ash"], "left": "a", "right": inner})
    X = pd.DataFrame({"t": ["ash", "elm", "fir", "oak", None]})
    assert "└── t != ash (or missing)\n" in model.to_text()
    assert model.to_rules()[2].premise == "t not in {ash, elm, fir} (or missing)"
    assert str(model.explain({"t": "elm"})).startswith("t != ash, as it is elm\n")
    reader.assert_text_predicts(model, X)
    assert_rules_predict(model, X, by_words)
    assert_rules_predict(model, X, by_data)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: ft.CHAIDClassifier().fit(X, y),
        lambda X, y: ft.DecisionTreeClassifier().fit(X, y).prune_cost_complexity(0.004),
        lambda X, y: ft.DecisionTreeClassifier(max_depth=4).fit(X, y).fill(X[:40], y[:40]),
        lambda X, y: ft.ExtraTreeRegressor(max_depth=4, random_state=0).fit(X, y),
    ],
    ids=["chaid", "pruned", "filled", "random"],
)
def test_trees_that_were_made_in_other_ways(make):
    model = make(*reader.mixed_table(1000))
    held_out = reader.with_surprises(reader.mixed_table(300, seed=1)[0])
    reader.assert_text_predicts(model, held_out, exact=True)
    assert_rules_predict(model, held_out, by_data)
    assert_rules_predict(model, held_out, by_words, exact=True)


def test_a_deep_tree_has_short_rules():
    rules = reader.deep_model().to_rules()
    assert [rule.prediction for rule in rules] == [x % 2 for x in range(1500)]
    assert re.fullmatch(r"699 < x0 <= 700( \(or missing\))?", rules[700].premise)
