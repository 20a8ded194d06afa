"""What the tests of known faults share."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.models import CLASSIFIERS, REGRESSORS

Y = [0, 0, 1, 1]
DAY = datetime.date(2020, 1, 1)
NAN, INF, MAX = np.nan, np.inf, np.finfo(float).max
X4 = np.arange(4.0)[:, None]
LIBRARIES = pd.DataFrame, pl.DataFrame, pa.table

any_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
any_regressor = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
# Small nodes, and those that have histograms, are searched by different code.
small_and_large = pytest.mark.parametrize("copies", [1, 700])


def column(values, copies=1):
    return np.repeat(values, copies)[:, None]


def frame(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
