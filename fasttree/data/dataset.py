"""The flat columnar data set that trees grow on."""

import threading
from collections import defaultdict, deque
from typing import Any

from fasttree.data.bins import make_bins
from fasttree.data.checks import check_n_jobs, check_option
from fasttree.data.schema import Schema, learn_schema
from fasttree.kernels.binning import Bins
from fasttree.kernels.runtime.threads import THREADED_CELLS
from fasttree.kernels.state import CHUNK


class Dataset:
    """A table, binned once, on which any number of threads can grow trees.

    It refers to `X` without copying it, so `X` must not change while it is in use.

    Parameters
    ----------
    X : array, sparse matrix, list of rows, or pandas, Polars or Arrow table
    categorical_features : "from_dtype", None, names, indices or a mask
    reference : Dataset or Schema, optional
        Read the columns and categories as there: for validation data.
    splitter : "binned", "best" or "random"
        What to prepare for now. Any splitter can use any data set, and prepares what it lacks.
    n_jobs : int, optional
        Threads for binning; all usable cores by default.
    """

    def __init__(
        self,
        X: Any,
        *,
        categorical_features: Any = "from_dtype",
        reference: Dataset | Schema | None = None,
        splitter: str = "binned",
        n_jobs: int | None = None,
    ) -> None:
        check_n_jobs(n_jobs)
        check_option("splitter", splitter, ("best", "binned", "random"))
        if not isinstance(reference, Dataset | Schema | None):
            raise TypeError(f"reference must be a Dataset, not {type(reference).__name__}")
        if reference is None:
            self.schema, self.table = learn_schema(X, categorical_features)
        else:
            self.schema = reference if isinstance(reference, Schema) else reference.schema
            self.table = self.schema.encode(X, "the reference")
        self.n_rows, self.n_features = self.shape = self.table.n_rows, self.table.n_features
        if self.n_rows == 0:
            raise ValueError(
                f"X has no rows: 0 sample(s) (shape={self.shape}), and needs at least 1"
            )
        self._n_jobs = n_jobs
        self._forget()
        if reference is None and self.needs_bins(splitter, self.n_rows):
            self.bins(thorough=splitter == "binned")

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._bins: dict[bool, Bins] = {}
        self.workspaces: defaultdict[Any, deque[Any]] = defaultdict(deque)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what holds addresses. It is made again when it is needed."""
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_bins", "workspaces")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def __len__(self) -> int:
        return self.n_rows

    def __repr__(self) -> str:
        return f"Dataset({self.n_rows:,} rows, {self.n_features:,} features)"

    def needs_bins(self, splitter: str, n_rows: int) -> bool:
        """Tell whether a splitter grows a tree on so many rows from bin codes, not raw values."""
        tiny = n_rows <= CHUNK and n_rows * self.n_features < THREADED_CELLS
        return not (self.table.is_sparse or splitter == "random" or (splitter == "best" and tiny))

    def bins(self, thorough: bool) -> Bins:
        """Return the bin codes. Binned splits need `thorough` ones, and exact splits take any."""
        if found := self._bins.get(True) or self._bins.get(thorough):
            return found
        with self._lock:
            if thorough not in self._bins:
                self._bins[thorough] = make_bins(
                    self.table, self.schema.n_levels, thorough, self._n_jobs
                )
            return self._bins[thorough]
