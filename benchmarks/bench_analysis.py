"""The further criteria, pruning, cross-validation, CHAID and reports, each beside its yardstick."""

from sklearn.metrics import classification_report

import fasttree as ft
from benchmarks import Slow
from benchmarks.data import generate, real


class Criteria(Slow):
    """Each should stay within 1.5 times entropy's time, and misclassification within 3."""

    params = (["entropy", "gain_ratio", "twoing", "chi_square", "misclassification"],)
    param_names = ("criterion",)

    def setup(self, criterion):
        self.X, self.y = generate(2_000_000, 28)
        self.model = ft.DecisionTreeClassifier(criterion=criterion, max_depth=10)
        self.model.fit(self.X[:100_000], self.y[:100_000])

    def time_fit(self, _):
        self.model.fit(self.X, self.y)


class Pruning(Slow):
    """Pruning a tree of about 400,000 nodes should take at most a tenth of its fit."""

    def setup(self):
        self.X, self.y = generate(1_100_000, 10, random_share=0.3)
        self.validation = generate(100_000, 10, random_share=0.3, seed=1)
        self.model = ft.DecisionTreeClassifier().fit(self.X, self.y)
        self.model.prune_reduced_error(*self.validation)

    def track_nodes(self):
        return self.model.tree_.node_count

    def time_fit(self):
        ft.DecisionTreeClassifier().fit(self.X, self.y)

    def time_cost_complexity(self):
        self.model.prune_cost_complexity(1e-7)

    def time_cost_complexity_by_error(self):
        self.model.prune_cost_complexity(1e-7, risk="error")

    def time_entropy(self):
        self.model.prune_entropy(0.5)

    def time_redundant(self):
        self.model.prune_redundant()

    def time_reduced_error(self):
        self.model.prune_reduced_error(*self.validation)


class CrossValidation(Slow):
    """Ten folds should cost at most 11 fits."""

    params = (["DecisionTreeClassifier", "DecisionTreeRegressor"], [0.0, "cv"])
    param_names = ("model", "ccp_alpha")

    def setup(self, model, ccp_alpha):
        self.X, self.y = generate(300_000, 28, classes=2 * model.endswith("Classifier"))
        self.model = getattr(ft, model)(ccp_alpha=ccp_alpha).fit(self.X[:20_000], self.y[:20_000])

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)


class Chaid(Slow):
    """Both start from the raw frame. fasttree should be at least 20 times as fast."""

    def setup(self):
        self.X, self.y = real("military")
        self.frame = self.X.assign(target=self.y)
        self.model = ft.CHAIDClassifier(min_samples_split=30, min_samples_leaf=30)
        self.model.fit(self.X[::100], self.y[::100])

    def time_fasttree(self):
        self.model.fit(self.X, self.frame["target"])

    def time_chaid_package(self):
        from CHAID import Tree

        kinds = dict.fromkeys(self.X, "nominal") | {"rank": "ordinal"}
        len(Tree.from_pandas_df(self.frame, kinds, "target", max_depth=3).tree_store)


class Evaluate(Slow):
    """`evaluate` should be at least twice as fast as a prediction and scikit-learn's report."""

    params = (["int", "str"],)
    param_names = ("labels",)

    def setup(self, labels):
        self.X, y = generate(1_000_000, 10, classes=5)
        self.y = y.astype(labels)
        self.model = ft.DecisionTreeClassifier(max_depth=8).fit(self.X, self.y)
        self.model.evaluate(self.X, self.y)

    def time_evaluate(self, _):
        self.model.evaluate(self.X, self.y)

    def time_classification_report(self, _):
        classification_report(self.y, self.model.predict(self.X))
