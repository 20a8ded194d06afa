"""fasttree alone on the workloads of the peer comparison: single trees and ensembles."""

import functools

from benchmarks import Slow
from benchmarks.compare import libraries
from benchmarks.compare.workloads import WORKLOADS


@functools.cache
def fitted(name):
    """Return a workload's fit, its rows and a model. asv calls `setup` before every sample."""
    job = WORKLOADS[name]
    fit, (X, y, *_) = libraries.fasttree(job, None)["fit"], job.data()
    return functools.partial(fit, X, y), X, fit(X, y)


class Fit(Slow):
    params, param_names = (list(WORKLOADS),), ("workload",)

    def setup(self, name):
        self.fit, _, _ = fitted(name)

    def time_fit(self, name):
        self.fit()


class Predict:
    params = ["two classes", "full depth", "nycflights", "boosting", "forest"], ["all", "one"]
    param_names = "workload", "rows"

    def setup(self, name, rows):
        _, X, self.model = fitted(name)
        self.X = X[: WORKLOADS[name].predicted_rows if rows == "all" else 1]
        self.model.predict(self.X)

    def time_predict(self, name, rows):
        self.model.predict(self.X)
