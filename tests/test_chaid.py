"""CHAID against its written rules and a reference tree."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.utils.estimator_checks import check_estimator

import fasttree as ft
from fasttree.chaid.grouping import ChaidParams, group_categories, log_bonferroni
from fasttree.export.conditions import Condition, branches
from fasttree.kernels.merging import log_tail
from tests.shared import shared_file


def params_of(**changes):
    given = ft.CHAIDClassifier(**changes).get_params()
    return ChaidParams(**{name: given[name] for name in ChaidParams.__annotations__})


def p_value(table, groups, statistic):
    sums = np.array([table[group].sum(axis=0) for group in groups])
    power = "pearson" if statistic == "pearson" else "log-likelihood"
    return stats.chi2_contingency(sums[:, sums.any(axis=0)], False, power).pvalue


def written_rules(table, ordered, floating, params):
    """Merge as the rules read, testing every pair at every step."""
    groups, missing = [[i] for i in range(len(table))], [len(table) - 1] if floating else None

    def merge_best(wanted, alpha):
        pairs = [
            (p_value(table, [a, b], params.statistic), i, j)
            for (i, a), (j, b) in itertools.combinations(enumerate(groups), 2)
            if wanted(a, b) and (not ordered or j == i + 1 or b == missing)
        ]
        p, i, j = max(pairs)
        if p > alpha:
            groups[i] += groups.pop(j)
        return p > alpha

    while len(groups) > 2 and merge_best(lambda _, b: b != missing, params.alpha_merge):
        pass
    if floating and len(groups) > 2:
        merge_best(lambda _, b: b == missing, params.alpha_merge)
    while len(groups) > 1:
        small = min(groups, key=lambda group: len(group))
        if 10 * len(small) >= params.min_samples_leaf:
            break
        merge_best(lambda a, b, small=small: small in (a, b), -1)
    return [sorted(group) for group in groups]


@pytest.mark.parametrize(("ordered", "floating"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("statistic", ["pearson", "likelihood_ratio"])
def test_merging_follows_the_written_rules(ordered, floating, statistic):
    rng = np.random.default_rng(0)
    for trial in range(16):
        table = rng.random((rng.integers(2, 9), 4)) * 30
        table[:, 3] *= rng.random(len(table)) < 0.3  # so that pairs differ in degrees of freedom
        params = params_of(statistic=statistic, min_samples_leaf=1 + trial % 2 * 19)
        expected = written_rules(table, ordered, floating, params)
        found = group_categories(table, np.full(len(table), 10), ordered, floating, params)
        if len(expected) == 1:
            assert found is None
            continue
        assert [
            list(np.flatnonzero(found.groups == g)) for g in np.unique(found.groups)
        ] == expected
        assert math.exp(found.log_p) == pytest.approx(
            p_value(table, expected, statistic), abs=0, rel=1e-9
        )


def test_the_tail_is_right_where_p_underflows():
    for statistic, dof in itertools.product([0.01, 3, 40, 1190, 1210], [1, 2, 3, 10, 51]):
        assert log_tail(statistic, dof) == pytest.approx(stats.chi2.logsf(statistic, dof), abs=1e-9)
    assert log_tail(1e6, 1) == pytest.approx(math.log(2) + special.log_ndtr(-1e3), rel=1e-14)


@pytest.mark.parametrize(("c", "r"), [(2, 2), (5, 2), (7, 3), (6, 6), (90, 11)])
def test_bonferroni_multipliers(c, r):
    floating = math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1)
    expected = special.stirling2(c, r, exact=True), math.comb(c - 1, r - 1), floating
    found = [log_bonferroni(c, r, *kind) for kind in [(False, False), (True, False), (True, True)]]
    assert found == pytest.approx([math.log(ways) for ways in expected])


def test_the_titanic_tree_equals_the_reference():
    oracle = json.loads(shared_file("oracle/chaid_titanic.json").read_text())
    frame = pd.read_csv(shared_file("oracle/chaid_titanic.csv"))
    X, model = (
        frame.drop(columns="target"),
        ft.CHAIDClassifier(min_samples_split=60, min_samples_leaf=30),
    )
    leaves = model.fit(X, frame["target"]).apply(X)
    np.testing.assert_array_equal(
        pd.factorize(leaves)[0], pd.Series(oracle["row_leaf"]).factorize()[0]
    )
    splits, tests = pd.DataFrame(n for n in oracle["nodes"] if not n["leaf"]), model.split_table_
    assert list(tests["column"]) == list(splits["variable"])
    np.testing.assert_allclose(tests[["statistic", "dof"]], splits[["chi2", "dof"]])
    np.testing.assert_allclose(tests["p_adjusted"], splits["derived_p_adjusted"])
    assert model.get_depth() == 3


def test_the_stronger_column_wins_when_both_p_values_underflow():
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.5
    X = np.column_stack([y ^ (rng.random(len(y)) < noise) for noise in (0.2, 0.1)])
    model = ft.CHAIDClassifier(max_depth=1).fit(X, y)
    assert (model.tree_.feature[0], model.split_table_["p_adjusted"][0]) == (1, 0)


def test_numbers_split_into_intervals_and_missing_as_one_node():
    x = np.repeat([1, 2, 3, 4, np.inf, np.nan], 20)[:, None]
    y = np.repeat([0, 1, 1, 2, 2, 3], 20)
    model = ft.CHAIDClassifier().fit(x, y)
    assert [condition for condition, _ in branches(model.tree_, 0)] == [
        Condition(0, False, None, 1.5),
        Condition(0, False, 1.5, 3.5),
        Condition(0, False, 3.5, None),
        Condition(0, True, math.inf, None),
    ]
    assert (model.get_depth(), model.score(x, y)) == (1, 1)
    assert "1 < x0 <= 3" in str(model.to_text())
    sizes = {model.prune_cost_complexity(alpha).get_n_leaves() for alpha in np.linspace(0, 1, 30)}
    assert sizes == {1, 4}


def test_missing_floats_to_the_group_that_it_resembles():
    size = pd.Categorical(np.repeat(["s", "m", "l", None], 20), ["s", "m", "l"], ordered=True)
    X, y = pd.DataFrame({"size": size}), np.repeat([0, 1, 0, 1], 20)
    model = ft.CHAIDClassifier().fit(X, y)
    assert [condition.missing for condition, _ in branches(model.tree_, 0)] == [False, True, False]


def test_many_numbers_are_cut_into_equal_groups():
    x = np.arange(1000.0)[:, None]
    model = ft.CHAIDClassifier(max_bins=4).fit(x, x[:, 0] // 100)
    assert list(np.unique(model.apply(x), return_counts=True)[1]) == [250] * 4
    rare = np.r_[np.arange(30), np.full(970, 99)][:, None]
    assert ft.CHAIDClassifier().fit(rare, rare[:, 0] < 99).score(rare, rare[:, 0] < 99) == 1


def test_an_unseen_level_takes_the_largest_branch():
    X = pd.DataFrame({"tree": ["ash"] * 30 + ["elm"] * 60 + ["fir"] * 20})
    model = ft.CHAIDClassifier().fit(X, X["tree"])
    assert list(model.predict(pd.DataFrame({"tree": ["oak", None]}))) == ["elm", "elm"]


def test_an_identifier_does_not_win():
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.5
    X = pd.DataFrame({"id": np.arange(5000).astype(str), "x": y ^ (rng.random(5000) < 0.2)})
    assert set(ft.CHAIDClassifier().fit(X, y).split_table_["column"]) == {"x"}


def test_weights_count_as_rows_and_sizes_are_kept():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 6, (600, 3)), rng.integers(0, 4, 600)
    y = X[:, 0] + X[:, 1] + rng.normal(size=600) > 5
    weighted = ft.CHAIDClassifier().fit(X, y, weights)
    repeated = ft.CHAIDClassifier().fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))
    pd.testing.assert_frame_equal(weighted.split_table_, repeated.split_table_)
    model = ft.CHAIDClassifier(min_samples_split=150, min_samples_leaf=40).fit(X, y)
    sizes = model.tree_.n_node_samples
    assert (sizes.min() >= 40, sizes[model.split_table_.index].min() >= 150) == (True, True)
    pruned = weighted.prune_cost_complexity(0.02)
    tree = pruned.tree_
    assert list(pruned.split_table_.index) == [n for n in tree.splits if not tree.joint[n]]


@pytest.mark.parametrize("weighted", [False, True])
def test_pooling_equal_rows_changes_nothing(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = (
        rng.choice([0, 1, 2, np.nan], (2000, 3)),
        rng.integers(0, 4, 2000) if weighted else None,
    )
    y = np.nansum(X, axis=1) + rng.normal(size=2000) > 2
    model = ft.CHAIDClassifier(min_samples_split=200, min_samples_leaf=60)
    pooled = model.fit(X, y, weights).to_dict()
    monkeypatch.setattr("fasttree.chaid.growing.ROWS_PER_KIND", math.inf)
    assert model.fit(X, y, weights).to_dict() == pooled


@pytest.mark.parametrize("name", ChaidParams.__annotations__)
def test_bad_parameters_are_named(name):
    with pytest.raises(ValueError, match=name):
        ft.CHAIDClassifier(**{name: -1}).fit([[0], [1]], [0, 1])


def test_scikit_learns_checks():
    results = check_estimator(ft.CHAIDClassifier(), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not {k: v for k, v in failed.items() if "sample_weight_equivalence" not in k}
