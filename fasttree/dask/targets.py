"""Agree on the classes and on the unit of weight.

A *model target* stands for the whole target where only its kind matters: it has a row or two, and
the classes, the unit and the evenness of weight of all rows.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.targets import Labels, Values, check_weights, encode_labels, locate_labels
from fasttree.estimators.base import class_factors

type Fitted = Labels | Values


def _field(target: Fitted) -> str:
    return "slots" if isinstance(target, Labels) else "values"


def cells_of(target: Fitted) -> NDArray[Any]:
    """Return a target's slots or values, as `[row, output]`."""
    return getattr(target, _field(target))


@dataclass(frozen=True)
class Outcomes:
    """Some rows' slots or values, and their weights as given, or None if each weighs 1."""

    cells: NDArray[Any]
    weight: NDArray[np.float64] | None

    def take(self, rows: NDArray[Any]) -> Outcomes:
        """Copy some rows."""
        return Outcomes(self.cells[rows], None if self.weight is None else self.weight[rows])

    def scaled(self, factors: NDArray[np.float64] | None) -> Outcomes:
        """Multiply each row's weight by its classes' factors."""
        if factors is None:
            return self
        own = factors.take(self.cells).prod(axis=1)
        return Outcomes(self.cells, own if self.weight is None else self.weight * own)

    def weight_range(self) -> tuple[float, float, float]:
        """Return the least, the greatest and the mean weight."""
        if self.weight is None:
            return 1.0, 1.0, 1.0
        _, least, most = check_weights(self.weight, len(self.weight))
        return least, most, float((self.weight / most).mean() * most)

    def like(self, model: Fitted) -> Fitted:
        """Return these rows as a target in the model target's terms."""
        target = copy.copy(model)
        setattr(target, _field(model), self.cells)
        target.n_rows = len(self.cells)
        if model.weight is not None:
            assert self.weight is not None
            target.weight = self.weight / model.unit
        return target


def joined(parts: Sequence[Outcomes]) -> Outcomes:
    """Return the rows of several as one."""
    weights = [part.weight for part in parts if part.weight is not None]
    cells = np.concatenate([part.cells for part in parts])
    return Outcomes(cells, np.concatenate(weights) if weights else None)


@dataclass(frozen=True)
class Checked:
    """A partition's target in its own classes, and its weights, which may all be zero."""

    target: Fitted
    weight: NDArray[np.float64] | None

    def __sizeof__(self) -> int:
        return cells_of(self.target).nbytes + (0 if self.weight is None else self.weight.nbytes)

    def outcomes(self, model: Fitted) -> Outcomes:
        """Return the rows in the agreed classes."""
        target = self.target
        if isinstance(target, Labels) and isinstance(model, Labels):
            target = target.as_classes(model.classes)
        return Outcomes(cells_of(target), self.weight)


def check_target(_: Any, y: Any, weight: Any, kind: type[Fitted]) -> Checked:
    """Read a partition's target."""
    target = kind(y)
    return Checked(target, None if weight is None else check_weights(weight, target.n_rows)[0])


class Tally(NamedTuple):
    """For one output of a partition: its extreme values, or its classes and perhaps their rows."""

    values: NDArray[Any]
    counts: Any = None


def tally(checked: Checked, count: bool) -> list[Tally]:
    """Describe each output of a partition's target. Only rows with weight count."""
    target = checked.target
    if isinstance(target, Values):
        return [Tally(np.array([own.min(), own.max()])) for own in target.values.T]
    if not count:
        return [Tally(classes) for classes in target.classes]
    slots = target.slots if checked.weight is None else target.slots[checked.weight > 0]
    counts = np.bincount(slots.ravel(), minlength=target.n_slots)
    return list(map(Tally, target.classes, np.split(counts, target.offsets[1:-1]), strict=True))


def _all_classes(tallies: Sequence[Tally]) -> NDArray[Any]:
    kinds = {own.values.dtype.kind for own in tallies}
    alike = len(kinds) == 1 or kinds <= set("iuf")  # or else NumPy would make text of numbers
    every = np.concatenate([own.values for own in tallies], dtype=None if alike else object)
    return encode_labels(every)[1]


def _balancing(classes: NDArray[Any], tallies: Sequence[Tally]) -> NDArray[np.float64]:
    totals = np.zeros(len(classes))
    for own in tallies:
        totals[locate_labels(own.values, classes)] += own.counts
    return class_factors(Labels(classes, totals), "balanced")


def is_balanced(class_weight: Any) -> bool:
    """Tell whether the classes' weights depend on the data."""
    return isinstance(class_weight, str) and class_weight == "balanced"


def agreed_target(
    tallies: Sequence[list[Tally]], kind: type[Fitted], class_weight: Any
) -> tuple[Fitted, NDArray[np.float64] | None]:
    """Return the model target, without weights, and the factors that `class_weight` asks for."""
    if len({len(own) for own in tallies}) > 1:
        raise ValueError("the partitions of y have different numbers of columns")
    outputs = list(zip(*tallies, strict=True))
    if kind is Values:
        extremes = [np.concatenate([own.values for own in output]) for output in outputs]
        return Values(np.transpose([(own.min(), own.max()) for own in extremes])), None
    model = Labels(np.zeros((2, len(outputs)), np.int64))
    model.classes = [_all_classes(output) for output in outputs]
    if is_balanced(class_weight):
        return model, np.concatenate(list(map(_balancing, model.classes, outputs, strict=True)))
    return model, None if class_weight is None else class_factors(model, class_weight)


def weighed(
    model: Fitted, ranges: Sequence[tuple[float, float, float]], sizes: Sequence[int]
) -> tuple[Fitted, float]:
    """Return the model target for some shards' `weight_range`, and the total weight in its unit."""
    least, most, means = np.transpose(ranges)
    model = model.with_weight(np.array([least.min(), most.max()]))
    return model, float(sum(sizes) if model.weight is None else means / model.unit @ sizes)
