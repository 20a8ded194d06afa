"""Score each partition where it lies, and pool the scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree import metrics
from fasttree.dask.partitions import align, partitions_of, whole_rows
from fasttree.dask.predicting import for_workers
from fasttree.dask.tasks import fetch, task
from fasttree.data.targets import check_weights, encode_labels
from fasttree.estimators.base import Classifier


def _predicted(part: Any, model: Any) -> pd.DataFrame | NDArray[Any]:
    """Return a partition's values, or its classes by their places, with its index if it has one."""
    if not len(part):
        return np.empty(0)
    found = model._chosen(part) if isinstance(model, Classifier) else model.predict(part)
    return pd.DataFrame(found, part.index) if isinstance(part, pd.DataFrame) else found


def _weighed(predicted: Any, y: Any, weight: Any, score: Callable[..., Any]) -> tuple[Any, ...]:
    """Return a partition's greatest weight, its total weight in that unit, and its score."""
    most, total = 1.0, float(len(predicted))
    if weight is not None:
        weight, _, most = check_weights(weight, len(predicted))
        if not most:
            return 0.0, 0.0, None
        total = (weight / most).sum()
    return most, total, score(y, np.asarray(predicted), sample_weight=weight)


def _scores(
    model: Any, X: Any, y: Any, weight: Any, score: Callable[..., Any]
) -> tuple[list[Any], NDArray[np.float64], int]:
    """Return the score and relative weight of each partition that has weight, and all rows."""
    sent = for_workers(model)
    given = align(
        [task(_predicted, part, sent) for part in partitions_of(whole_rows(X))], y, weight
    )
    scored = [own for own in fetch(given.each(partial(_weighed, score=score))) if own[0]]
    if not scored:
        raise ValueError("sample_weight must not be all zero")
    most, totals, scores = zip(*scored, strict=True)
    return list(scores), np.divide(most, max(most)) * totals, given.n_rows


def accuracy(model: Any, X: Any, y: Any, weight: Any) -> float:
    """Return the share of rows that are right in every output."""
    score = partial(metrics.accuracy, classes=model._class_lists)
    shares, weights, _ = _scores(model, X, y, weight, score)
    return float(np.average(shares, weights=weights))


def _pooled_confusion(tables: list[pd.DataFrame], known: NDArray[Any]) -> pd.DataFrame:
    """Add up tables that each list the known classes, and then the others that they met."""
    unseen = [label for table in tables for label in table.index[len(known) :]]
    index = tables[0].index[: len(known)]
    if unseen:
        others = encode_labels(np.fromiter(unseen, object))[1]
        index = pd.Index([*known, *others], tupleize_cols=False)
    cells = sum(
        table.reindex(index=index, columns=index, fill_value=0).to_numpy() for table in tables
    )
    return pd.DataFrame(cells, index.rename("true"), index.rename("predicted"))


def classification_reports(model: Any, X: Any, y: Any, weight: Any) -> list[Any]:
    """Return a report on each output."""
    classes = model._class_lists
    score = partial(metrics.classification_reports, classes=classes)
    parts, _, _ = _scores(model, X, y, weight, score)
    return [
        metrics.report_on(_pooled_confusion([own[output].confusion for own in parts], known))
        for output, known in enumerate(classes)
    ]


def regression_report(model: Any, X: Any, y: Any, weight: Any) -> metrics.RegressionReport:
    """Return R², RMSE and MAE."""
    parts, weights, n_rows = _scores(model, X, y, weight, metrics.regression_errors)
    mean = partial(np.average, axis=0, weights=weights)
    _, means, variances, squared, absolute = map(np.array, zip(*parts, strict=True))
    shifts = means - means[0]  # so that a constant target has no variance at all
    variance = mean(variances + np.square(shifts - mean(shifts)))
    return metrics.Errors(n_rows, mean(means), variance, mean(squared), mean(absolute)).report()
