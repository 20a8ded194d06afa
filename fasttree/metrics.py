"""Scores of predictions, and the reports that show them.

A classifier's predictions come as `chosen`: places among `classes`, shaped `[row, output]`. So
labels are compared as integers, whatever their type.
"""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fasttree.data.targets import Labels, Target, Values, check_length, finite_floats, locate_labels

SHOWN_CLASSES = 40  # a report prints the first and last of more


class Report:
    """Some figures and tables, which print alike in a terminal and in a notebook."""

    def _figures(self) -> dict[str, str]:
        raise NotImplementedError

    def _tables(self) -> list[pd.DataFrame]:
        return []

    def _rendered(self, method: str) -> list[str]:
        limits = {"max_rows": SHOWN_CLASSES, "max_cols": SHOWN_CLASSES}
        digits = "{:.4f}".format
        return [getattr(table, method)(float_format=digits, **limits) for table in self._tables()]

    def __repr__(self) -> str:
        width = max(map(len, self._figures()))
        head = "\n".join(f"{name:{width}}  {value}" for name, value in self._figures().items())
        return "\n\n".join([head, *self._rendered("to_string")])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th><td>{value}</td></tr>"
            for name, value in self._figures().items()
        )
        # Notebooks typeset whatever lies between two dollar signs, outside these classes.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return "".join([opening, f"<table>{rows}</table>", *self._rendered("to_html"), "</div>"])


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationReport(Report):
    """How well one output is classified. Every share of 0 in 0 counts as 0.

    `confusion` holds the rows, or their weight, of each true class by predicted class. `baseline`
    is the accuracy of always predicting the commonest class of these rows.
    """

    accuracy: float
    baseline: float
    precision: pd.Series[float]
    recall: pd.Series[float]
    f1: pd.Series[float]
    support: pd.Series[Any]
    confusion: pd.DataFrame

    def _figures(self) -> dict[str, str]:
        return {"accuracy": f"{self.accuracy:.4f}", "majority baseline": f"{self.baseline:.4f}"}

    def _tables(self) -> list[pd.DataFrame]:
        per_class = [self.precision, self.recall, self.f1, self.support]
        return [pd.concat(per_class, axis=1), self.confusion]


@dataclass(frozen=True, repr=False)
class RegressionReport(Report):
    """How close predictions are. With several outputs, each figure is the mean of theirs."""

    r2: float
    rmse: float
    mae: float

    def _figures(self) -> dict[str, str]:
        return {"R²": f"{self.r2:.4f}", "RMSE": f"{self.rmse:.6g}", "MAE": f"{self.mae:.6g}"}


def check_outputs(target: Target, n_rows: int, n_outputs: int) -> None:
    """Refuse a target that has not the shape of a model's predictions."""
    check_length("y", target.n_rows, n_rows)
    if target.n_outputs != n_outputs:
        raise ValueError(f"y has {target.n_outputs} outputs, and the model has {n_outputs}")


def match_labels(
    labels: Labels, output: int, classes: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return each row's place among a model's classes, and the unseen labels, which follow them."""
    own = labels.classes[output]
    if isinstance(own[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y holds labels like {own.tolist()[0]!r}, "
            f"and the model's classes are like {classes.tolist()[0]!r}"
        )
    places = locate_labels(own, classes)
    unseen = places < 0
    places[unseen] = len(classes) + np.arange(unseen.sum())
    return places.take(labels.slots[:, output] - labels.offsets[output]), own[unseen]


def _relative_weight(target: Target) -> NDArray[Any] | None:
    """Return weights of a size that cannot overflow, or None if they are all the same."""
    return target.counted if target.weight is None else target.weight


def accuracy(
    y: Any, chosen: NDArray[Any], classes: Sequence[NDArray[Any]], sample_weight: Any = None
) -> float:
    """Return the share of rows that are right in every output, as scikit-learn's `score` does."""
    labels = Labels(y, sample_weight)
    check_outputs(labels, *chosen.shape)
    right = np.ones(labels.n_rows, bool)
    for output, known in enumerate(classes):
        right &= match_labels(labels, output, known)[0] == chosen[:, output]
    return float(np.average(right, weights=_relative_weight(labels)))


def report_on(confusion: pd.DataFrame) -> ClassificationReport:
    """Return the report on a table of true classes by predicted ones."""
    cells, index = confusion.to_numpy(), confusion.index.rename("class")
    hits, actual, predicted = cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0)
    wholes = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    shares = {
        name: pd.Series(hits / np.where(whole > 0, whole, 1), index, name=name)
        for name, whole in wholes.items()
    }
    return ClassificationReport(
        accuracy=float(hits.sum() / actual.sum()),
        baseline=float(actual.max() / actual.sum()),
        support=pd.Series(actual, index, name="support"),
        confusion=confusion,
        **shares,
    )


def classification_reports(
    y: Any, chosen: NDArray[Any], classes: Sequence[NDArray[Any]], sample_weight: Any = None
) -> list[ClassificationReport]:
    """Return a report on each output. A label that the model never saw gets a row of its own."""
    labels, reports = Labels(y, sample_weight), []
    check_outputs(labels, *chosen.shape)
    weights = None if sample_weight is None else labels.true_weight()
    for output, known in enumerate(classes):
        truth, unseen = match_labels(labels, output, known)
        index = pd.Index([*known, *unseen] if len(unseen) else known, tupleize_cols=False)
        size = len(index)
        cells = np.bincount(truth * size + chosen[:, output], weights, size * size)
        confusion = pd.DataFrame(
            cells.reshape(size, size), index.rename("true"), index.rename("predicted")
        )
        reports.append(report_on(confusion))
    return reports


class Errors(NamedTuple):
    """Means over some rows, by output: of the target, of its squared deviation, and of errors."""

    n_rows: int
    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    squared: NDArray[np.float64]
    absolute: NDArray[np.float64]

    def report(self) -> RegressionReport:
        """Return R², RMSE and MAE.

        As in scikit-learn, R² is NaN for one row, and for a constant target 1 if it is met, or
        else 0.
        """
        squared, variance = self.squared, self.variance
        unexplained = np.divide(squared, variance, out=np.sign(squared), where=variance > 0)
        return RegressionReport(
            r2=float(1 - unexplained.mean()) if self.n_rows > 1 else math.nan,
            rmse=float(np.sqrt(squared).mean()),
            mae=float(self.absolute.mean()),
        )


def regression_errors(y: Any, predicted: NDArray[np.float64], sample_weight: Any = None) -> Errors:
    """Measure how far predictions are from a target."""
    target, predicted = Values(y, sample_weight), predicted.reshape(len(predicted), -1)
    check_outputs(target, *predicted.shape)
    weights = _relative_weight(target)

    def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.average(values, axis=0, weights=weights)

    gaps, shifted = np.abs(target.values - predicted), target.values - target.values[0]
    shift = mean(shifted)
    variance = mean(np.square(shifted - shift))
    return Errors(target.n_rows, target.values[0] + shift, variance, mean(gaps * gaps), mean(gaps))


def regression_report(
    y: Any, predicted: NDArray[np.float64], sample_weight: Any = None
) -> RegressionReport:
    """Return R², RMSE and MAE."""
    values, least, most = finite_floats(y, "y")
    unit = math.ldexp(1.0, math.frexp(max(-least, most))[1] - 1)  # squares fit a float in it
    report = regression_errors(values / unit, predicted / unit, sample_weight).report()
    return RegressionReport(report.r2, report.rmse * unit, report.mae * unit)
