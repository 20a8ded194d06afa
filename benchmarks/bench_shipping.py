"""SHAP beside XGBoost, the exports at three sizes, and the model file beside pickle."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
from sklearn.tree import ExtraTreeRegressor

import fasttree as ft

NODES = [4_000, 40_000, 400_000]


def full_tree(nodes, kind=ft.ExtraTreeRegressor):
    """Return a tree of so many nodes, less one: a leaf for each row."""
    rng = np.random.default_rng(0)
    X = rng.random((nodes // 2, 4))
    return kind(max_features=1, random_state=0).fit(X, rng.random(len(X)))


class Shap:
    """20,000 rows of a tree of depth 10 on 28 columns. The time depends on the tree's size only."""

    params, param_names = ["fasttree", "xgboost"], ["library"]

    def setup(self, library):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(200_000, 28)).astype(np.float32)
        y = X @ rng.normal(size=28) + rng.normal(size=len(X)) > 0
        rows = X[:20_000]
        if library == "fasttree":
            model = ft.DecisionTreeClassifier(max_depth=10).fit(X, y)
            self.explain = lambda: model.shap_values(rows)
        else:
            import xgboost

            settings = {"max_depth": 10, "min_child_weight": 0, "reg_lambda": 0}
            booster, matrix = (
                xgboost.train(settings, xgboost.DMatrix(X, y), 1),
                xgboost.DMatrix(rows),
            )
            self.explain = lambda: booster.predict(matrix, pred_contribs=True)
        self.explain()

    def time_shap_values(self, library):
        self.explain()


class Exports:
    """Ten times the nodes should take ten times as long."""

    params, param_names = NODES, ["nodes"]

    def setup(self, nodes):
        self.model = full_tree(nodes)
        small = full_tree(10)
        small.to_sql(), small.to_onnx()

    def time_to_sql(self, nodes):
        self.model.to_sql("postgres")

    def time_to_onnx(self, nodes):
        self.model.to_onnx()


class ModelFile:
    """Both write to a file, and read from it."""

    params, param_names = [NODES, ["fasttree", "pickled sklearn"]], ["nodes", "library"]

    def setup(self, nodes, library):
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name) / "model"
        model = full_tree(nodes) if library == "fasttree" else full_tree(nodes, ExtraTreeRegressor)

        def dump():
            with path.open("wb") as file:
                pickle.dump(model, file)

        def undump():
            with path.open("rb") as file:
                return pickle.load(file)

        own = (lambda: model.save(path), lambda: ft.load(path))
        self.save, self.load = own if library == "fasttree" else (dump, undump)
        self.save(), self.load()

    def teardown(self, nodes, library):
        self.folder.cleanup()

    def time_save(self, nodes, library):
        self.save()

    def time_load(self, nodes, library):
        self.load()
