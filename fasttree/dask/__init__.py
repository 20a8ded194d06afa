"""The same exact trees, grown on a Dask cluster. docs/dask.md describes how."""

from fasttree.export.extras import require_extra
lazy from fasttree.dask.estimators import DecisionTreeClassifier, DecisionTreeRegressor

require_extra("distributed", "dask")

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
