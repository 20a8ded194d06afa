"""Text, rules and pictures. Ten times the nodes should take about ten times as long."""

import io

import numpy as np

import fasttree as ft
from benchmarks import Slow


def full_tree(nodes):
    """Return a tree of about that many nodes, and its rows: noise gives each row a leaf."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(nodes // 2, 10))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    return ft.DecisionTreeRegressor().fit(X, y), X


class Exports(Slow):
    params = ([4_000, 40_000, 400_000],)
    param_names = ("nodes",)

    def setup(self, nodes):
        self.model, self.X = full_tree(nodes)
        self.model.to_text(max_depth=0)  # loads the kernels that the exports use

    def time_to_text(self, nodes):
        self.model.to_text()

    def time_to_rules(self, nodes):
        str(self.model.to_rules())

    def time_to_dot(self, nodes):
        self.model.to_dot()

    def time_to_html(self, nodes):
        self.model.to_html()

    def time_export_text(self, nodes):
        ft.export_text(self.model, max_depth=None)

    def time_explain(self, nodes):
        self.model.explain(self.X[0])

    def time_plot(self, nodes):
        from matplotlib.figure import Figure

        figure = Figure()
        self.model.plot(ax=figure.add_subplot())
        figure.savefig(io.BytesIO())


class DeepTree:
    def setup(self):
        x = np.arange(1500)
        self.model = ft.DecisionTreeClassifier().fit(x[:, None], x % 2)

    def time_to_text(self):
        self.model.to_text()

    def time_to_rules(self):
        str(self.model.to_rules())
