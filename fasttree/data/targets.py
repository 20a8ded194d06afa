"""What a tree is fitted to: labels, values or gradients, checked and encoded once."""

import copy
import itertools
import math
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fasttree.data.distinct import BLOCK, distinct, spread, without_unused
from fasttree.data.fields import as_numbers
from fasttree.data.frames import as_array, is_sparse, take_apart
from fasttree.data.limits import MAX_CLASSES, MAX_ROWS, check_limit


def _from_list(items: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(items)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length") from error
    if array.dtype.kind not in "US":
        return array
    objects = np.array(items, object)  # or else NaN and numbers beside text would become text
    return objects if infer_dtype(objects.ravel(), skipna=False).startswith("mixed") else array


def outputs_of(y: Any, name: str = "y") -> list[Any]:
    """Return the columns of a vector or a table, each as a NumPy or pandas array."""
    if y is None:
        raise ValueError(f"fitting requires {name} to be passed, but the target {name} is None")
    if is_sparse(y):
        raise TypeError(f"{name} must be dense, not a sparse matrix")
    if hasattr(y, "columns"):
        frame = take_apart(y)
        return [frame.column(j) for j in range(frame.shape[1])]
    array = as_array(y)
    if not isinstance(array, np.ndarray | pd.api.extensions.ExtensionArray):
        array = _from_list(y, name)
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] == 0):
        raise ValueError(f"{name} must be a vector or a table, not of shape {array.shape}")
    return [array] if array.ndim == 1 else list(np.asarray(array).T)


def _range_of(vector: NDArray[Any]) -> tuple[Any, Any]:
    """Return the least and the greatest value, or NaNs, reading each block from memory once."""
    if len(vector) <= BLOCK:
        return vector.min().item(), vector.max().item()
    blocks = (vector[start : start + BLOCK] for start in range(0, len(vector), BLOCK))
    ends = np.array([(block.min(), block.max()) for block in blocks])
    return ends.min().item(), ends.max().item()


def finite_floats(values: Any, name: str) -> tuple[NDArray[np.float64], float, float]:
    """Return a vector or a table as C-ordered float64, with its least and greatest value."""
    plain = type(values) is np.ndarray and values.ndim in (1, 2)
    columns = [values] if plain else outputs_of(values, name)
    check_limit(f"rows in {name}", len(columns[0]), MAX_ROWS)
    if any(column.dtype.kind == "c" for column in columns):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if any(column.dtype.kind in "mM" for column in columns):
        raise ValueError(f"{name} must hold numbers, not times")
    try:
        floats = [np.asarray(as_numbers(column), np.float64) for column in columns]
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    array = np.ascontiguousarray(floats[0]) if len(floats) == 1 else np.column_stack(floats)
    if array.size == 0:
        raise ValueError(f"{name} has no rows")
    least, most = map(float, _range_of(array.ravel()))
    if not (math.isfinite(least) and math.isfinite(most)):
        raise ValueError(
            f"{name} contains {'NaN or a missing value' if math.isnan(least) else 'infinity'}"
        )
    return array, least, most


def check_length(name: str, length: int, expected: int, other: str = "X") -> None:
    """Refuse a vector that has not one item for each row."""
    if length != expected:
        raise ValueError(
            f"the lengths differ: {name} has {length} rows, and {other} has {expected}"
        )


def check_weights(
    weight: Any, n_rows: int, name: str = "sample_weight"
) -> tuple[NDArray[np.float64], float, float]:
    """Return weights that are finite and not negative, with the least and the greatest."""
    weight, least, most = finite_floats(
        np.full(n_rows, weight) if np.isscalar(weight) else weight, name
    )
    if weight.ndim != 1:
        raise ValueError(f"{name} must be a vector, not of shape {weight.shape}")
    check_length(name, len(weight), n_rows, "the target")
    if least < 0:
        raise ValueError(f"{name} contains a negative value")
    return weight, least, most


class Target:
    """What the three targets share. A row's true weight is `unit * weight[row]`."""

    n_rows: int
    n_outputs = 1
    weight: NDArray[np.float64] | None = None  # None where all rows that count weigh the same
    unit = 1.0
    counted: NDArray[np.bool_] | None = None  # None where no row has zero weight

    def _weigh(self, weight: Any) -> None:
        self.weight, self.unit, self.counted = None, 1.0, None
        if weight is None:
            return
        weight, least, most = check_weights(weight, self.n_rows)
        if most == 0:
            raise ValueError("sample_weight must not be all zero")
        if least == 0:
            self.counted = weight > 0
            least = (
                most if np.count_nonzero(weight == most) == np.count_nonzero(self.counted) else 0
            )
        if least == most:
            self.unit = most
        else:
            self.unit = math.ldexp(1.0, math.frexp(most)[1] - 1)  # a power of two divides exactly
            self.weight = weight / self.unit

    def with_weight(self, weight: Any) -> Self:
        """Return the same target with other weights, without encoding it again."""
        other = copy.copy(self)
        other._weigh(weight)
        return other

    def true_weight(self) -> NDArray[np.float64]:
        """Return each row's weight as it was given."""
        relative = self.weight if self.weight is not None else self.counted
        return (
            np.full(self.n_rows, self.unit)
            if relative is None
            else np.multiply(relative, self.unit, dtype=float)
        )


def _check_whole(labels: NDArray[Any], name: str) -> None:
    """Refuse floats that are not whole numbers."""
    if np.isinf(labels).any():
        raise ValueError(f"{name} contains infinity")
    if (labels > np.floor(labels)).any():
        raise ValueError(f"Unknown label type: continuous. {name} holds fractions: use a regressor")


def _small_integers(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Encode labels that are whole numbers in a small range, faster than hashing could."""
    least, most = _range_of(labels)
    if not -MAX_CLASSES < least <= most < MAX_CLASSES:
        return None
    codes, size = labels.astype(np.int32), int(most - least) + 1
    if labels.dtype.kind == "f" and (codes != labels).any():
        return None
    if least:
        codes -= int(least)
    if size == 3 and np.count_nonzero(last := codes == size - 1) == np.count_nonzero(codes):
        # Two classes such as -1 and 1.
        return last.astype(np.int32), np.array([least, most], labels.dtype)
    codes, seen = without_unused(codes, size)
    return codes, (np.flatnonzero(seen) + int(least)).astype(labels.dtype)


def _any_labels(labels: Any, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    codes, found = distinct(labels)
    if codes.min() < 0 or pd.isna(found).any():
        raise ValueError(f"{name} contains NaN or a missing value")
    found = np.asarray(found)
    if infer_dtype(found) in ("floating", "mixed-integer-float", "decimal"):
        _check_whole(found.astype(np.float64), name)
    hash(tuple(found) if found.dtype.kind == "O" else ())  # a list or a dict is no label
    classes, places = np.unique(found, return_inverse=True)
    return spread(places.astype(np.int32), codes), classes


def encode_labels(labels: Any, name: str = "y") -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each label's place among the sorted classes, and those."""
    if len(labels) == 0:
        raise ValueError(f"{name} has no rows")
    check_limit(f"rows in {name}", len(labels), MAX_ROWS)
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    numbers = isinstance(labels, np.ndarray) and labels.dtype.kind in "fiub"
    if numbers and labels.dtype.kind == "f":
        _check_whole(labels[:BLOCK], name)
    try:
        codes, classes = (numbers and _small_integers(labels)) or _any_labels(labels, name)
    except TypeError as error:
        raise TypeError(f"the labels in {name} must be values of one type ({error})") from error
    check_limit(f"classes in {name} (is it continuous?)", len(classes), MAX_CLASSES)
    return codes, classes


class Labels(Target):
    """Class labels of any type, one column for each output, with optional row weights.

    `classes` lists each output's sorted labels. Leaves hold their shares.
    """

    def __init__(self, y: Any, weight: Any = None) -> None:
        encoded = [encode_labels(column) for column in outputs_of(y)]
        self.classes = [classes for _, classes in encoded]
        self.n_outputs, self.n_rows = len(encoded), len(encoded[0][0])
        self.slots = encoded[0][0][:, None]
        if self.n_outputs > 1:
            self.slots = np.column_stack([codes for codes, _ in encoded]) + self.offsets[:-1]
        self._weigh(weight)

    @property
    def offsets(self) -> NDArray[np.int32]:
        """Where each output's classes start in `slots`, and where the last end."""
        return np.array([0, *itertools.accumulate(map(len, self.classes))], np.int32)

    @property
    def n_slots(self) -> int:
        """The number of classes of all outputs together."""
        return sum(map(len, self.classes))

    def as_classes(self, classes: list[NDArray[Any]]) -> Self:
        """Return the same labels numbered among other classes, which must include them."""
        check_length("y", self.n_outputs, len(classes), "the model's list of outputs")
        other, places = copy.copy(self), []
        other.classes = classes
        for own, wanted, offset in zip(self.classes, classes, other.offsets, strict=False):
            found = locate_labels(own, wanted)
            if (found < 0).any():
                label = own[found < 0].tolist()[0]
                raise ValueError(f"y holds the label {label!r}, which the model does not know")
            places.append(found + offset)
        other.slots = np.concatenate(places).astype(np.int32).take(self.slots)
        return other


def locate_labels(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int64]:
    """Return each of some distinct labels' place among classes, or -1."""
    places = {label: place for place, label in enumerate(pd.Index(classes, tupleize_cols=False))}
    return np.array(
        [places.get(label, -1) for label in pd.Index(labels, tupleize_cols=False)], np.int64
    )


class Values(Target):
    """Real targets, one column for each output, with optional row weights. Leaves hold means."""

    def __init__(self, y: Any, weight: Any = None) -> None:
        values, self.least, _ = finite_floats(y, "y")
        self.values = values.reshape(len(values), -1)
        self.n_rows, self.n_outputs = self.values.shape
        self._weigh(weight)


class Gradients(Target):
    """A loss's gradients and Hessians (1 by default). A leaf holds `-sum(g) / (sum(h) + l2)`."""

    def __init__(self, g: Any, h: Any = None) -> None:
        values, _, _ = finite_floats(g, "the gradient g")
        if values.ndim != 1:
            raise ValueError(f"the gradient g must be a vector, not of shape {values.shape}")
        self.values, self.n_rows = values[:, None], len(values)
        if h is not None:
            hessians, least, most = check_weights(h, self.n_rows, "the Hessian h")
            if least == most > 0:
                self.unit = most
            else:
                self.weight = hessians

    @classmethod
    def unchecked(cls, g: NDArray[np.float64], h: NDArray[np.float64]) -> Self:
        """Return derivatives that the engine has made, without another pass over them."""
        target = object.__new__(cls)
        target.values, target.weight, target.n_rows = g[:, None], h, len(g)
        return target
