"""What is compared, and the ratio that each step should reach."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.compare.corners import CHANGES
from benchmarks.data import generate, real

HISTOGRAM_PEERS = ("hist_boosting", "lightgbm", "xgboost", "catboost", "ydf", "onedal")
HELD_OUT = 200_000


@dataclass(frozen=True)
class Workload:
    """`targets` maps each step to time to its ratio, or to None where it is only reported."""

    shape: tuple[int, int] | str
    targets: dict
    depth: int | None = 10
    classes: int = 2
    model: str = "tree"
    trees: int = 1
    options: dict = field(default_factory=dict)
    peers: tuple = HISTOGRAM_PEERS
    predicted_rows: int | None = None
    change: Callable | None = None  # of the generated features and target
    weighted: bool = False
    leaves: int | None = None
    feature_share: float = 1.0

    @property
    def min_leaf(self):
        return 1 if self.depth is None else 20

    def weights(self, y):
        return 1 + np.sin(np.arange(len(y))) / 2 if self.weighted else None

    def data(self):
        """Return the training and the held-out rows."""
        if isinstance(self.shape, str):
            X, y = real(self.shape)
            if self.classes:
                y = np.unique(y, return_inverse=True)[1]
            if self.model == "tree":
                return X, y, X, y
            held = (X.index * 2654435761 % 2**32) < 0.3 * 2**32
            return X[~held], y[~held], X[held], y[held]
        rows, columns = self.shape
        X, y = generate(rows + min(rows // 5, HELD_OUT), columns, self.classes, **self.options)
        if self.change:
            return *self.change(X[:rows], y[:rows]), None, None
        return X[:rows], y[:rows], X[rows:], y[rows:]


MAIN, MILLION = (2_000_000, 28), (1_000_000, 28)
FULL = ("onedal", "ydf")  # the boosters grow a tree without a limit on depth far more slowly
SMALL = ("onedal", "sklearn", "hist_boosting", "lightgbm", "xgboost")
BOOSTERS = ("lightgbm", "lightgbm_quantised", "xgboost", "hist_boosting", "catboost")
BOOSTING = {"depth": 8, "model": "boosting", "trees": 100}
WORKLOADS = {
    "two classes": Workload(
        MAIN, {"fit": 8, "predict": 2, "one row": 2, "shap": 4, "binned fit": None}
    ),
    "regression": Workload(MAIN, {"fit": 6}, classes=0, options={"dtype": "float64"}),
    "seven classes": Workload(
        (1_000_000, 54),
        {"fit": 5},
        depth=12,
        classes=7,
        peers=("onedal", "ydf", "lightgbm", "catboost"),
    ),
    "full depth": Workload(MILLION, {"fit": 6}, depth=None, peers=FULL),
    "wide": Workload((100_000, 1000), {"fit": 6}, depth=8),
    "nycflights": Workload("nycflights", {"fit": 3}),
    "weak signal": Workload(MAIN, {"fit": 2}, options={"random_share": 0.9}),
    "pure noise": Workload(MAIN, {"fit": 1}, options={"random_share": 1.0}),
    "20k x 20": Workload((20_000, 20), {"fit": 3}, depth=None, peers=SMALL),
    "1k x 10": Workload((1000, 10), {"fit": 2}, depth=None, peers=SMALL),
    "boosting": Workload(MILLION, {"fit": 2, "predict": 2}, peers=BOOSTERS, **BOOSTING),
    "custom loss": Workload(
        MILLION, {"fit": 1.5}, peers=("lightgbm",), **BOOSTING | {"model": "custom"}
    ),
    "forest": Workload(
        (500_000, 28),
        {"fit": 2, "predict": 2},
        None,
        model="forest",
        trees=32,
        peers=("onedal",),
        predicted_rows=200_000,
    ),
}
for _name, _classes in (("adult", 2), ("nycflights", 2), ("covertype", 7), ("california", 0)):
    WORKLOADS[f"boosting {_name}"] = Workload(
        _name,
        {"fit": 2},
        classes=_classes,
        peers=("lightgbm", "xgboost", "hist_boosting"),
        **BOOSTING,
    )
    WORKLOADS[f"forest {_name}"] = Workload(
        _name, {"fit": 2}, None, _classes, "forest", 32, peers=("onedal", "sklearn")
    )

CORNER, BOTH = (400_000, 28), {"fit": 2, "predict": 2}
QUICK = ("lightgbm", "hist_boosting", "xgboost")
CORNERS = {name: Workload(CORNER, BOTH, peers=QUICK, change=f) for name, f in CHANGES.items()}
for _name in ("pandas", "Polars", "Arrow", "strings"):
    CORNERS[_name] = replace(CORNERS[_name], targets=BOTH | {"one row": 2})
CORNERS |= {
    "unbalanced": replace(CORNERS["unbalanced"], depth=None, peers=("onedal", "lightgbm")),
    "weights": Workload(CORNER, BOTH, peers=QUICK, weighted=True),
    "weighted regression": Workload(CORNER, BOTH, classes=0, peers=QUICK, weighted=True),
    "100 classes": Workload((100_000, 28), BOTH, classes=100, peers=("onedal", "sklearn")),
    "best first": Workload(CORNER, BOTH, depth=30, peers=QUICK, leaves=255),
    "max_features": Workload(CORNER, BOTH, peers=QUICK, feature_share=0.2),
    "one column": Workload((2_000_000, 1), BOTH, peers=QUICK),
    "100 x 10": Workload((100, 10), BOTH, depth=None, peers=SMALL),
    "10M x 28": Workload((10_000_000, 28), BOTH, peers=QUICK[:2]),
}
TARGETS = list(WORKLOADS)
WORKLOADS |= CORNERS
