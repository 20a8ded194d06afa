"""Draw docs/tree.png: a small tree on the wine data that scikit-learn ships."""

from pathlib import Path

from sklearn.datasets import load_wine

import fasttree as ft

X, y = load_wine(return_X_y=True, as_frame=True)
cultivars = y.map({0: "cultivar A", 1: "cultivar B", 2: "cultivar C"})
model = ft.DecisionTreeClassifier(max_leaf_nodes=6).fit(X, cultivars)
model.plot().figure.savefig(Path(__file__).parents[1] / "docs" / "tree.png", dpi=130)
