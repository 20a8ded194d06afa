"""A table's columns: their names, and how each becomes numbers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data import fields
from fasttree.data.fields import Field
from fasttree.data.frames import Frame, is_small, is_sparse, take_apart
from fasttree.data.table import Table

NUMBER = Field()


@dataclass(frozen=True)
class Schema:
    """The columns that a tree was grown on. Those not in `fields` are read as `default`."""

    n_features: int
    names: tuple[Hashable, ...] | None = None
    fields: Mapping[int, Field] = field(default_factory=dict)
    default: Field = NUMBER

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.n_features, self.names, self.fields, self.default)

    def __getitem__(self, feature: int) -> Field:
        return self.fields.get(feature, self.default)

    @cached_property
    def all_numbers(self) -> bool:
        """Whether a numeric matrix needs no encoding."""
        return all(f.kind in ("number", "boolean") for f in self.fields.values())

    @cached_property
    def n_levels(self) -> NDArray[np.int64]:
        """The levels of each column that splits by subset, and 0 for the others."""
        counts = np.zeros(self.n_features, np.int64)
        for feature, column in self.fields.items():
            counts[feature] = len(column.levels) if column.kind == "category" else 0
        return counts

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.names or ())}

    def reads_like(self, other: Schema) -> bool:
        """Tell whether another schema turns the same table into the same numbers."""
        if self is other:
            return True
        named_alike = None in (self.names, other.names) or self.names == other.names
        special = self.fields.keys() | other.fields.keys()
        same_levels = all(self[j].levels == other[j].levels for j in special)
        return self.n_features == other.n_features and named_alike and same_levels

    def name(self, feature: int) -> str:
        """Return a column's name as text."""
        return f"x{feature}" if self.names is None else str(self.names[feature])

    def locate(self, columns: Iterable[Any], argument: str) -> list[int]:
        """Return the places of columns that an argument gives by name or by index."""
        places = []
        for column in columns:
            if isinstance(column, Integral) and 0 <= int(column) < self.n_features:
                places.append(int(column))
            elif isinstance(column, Hashable) and column in self._places:
                places.append(self._places[column])
            else:
                raise ValueError(f"{argument} names the column {column!r}, which X does not have")
        return places

    def numbers(self, X: Any, owner: str = "the tree") -> Any:
        """Read a table like the training table: columns by name, and categories by value.

        Return a matrix, or a list of columns.
        """
        frame = take_apart(X, self.all_numbers)
        places = self._match(frame, owner)
        if frame.matrix is not None and self.all_numbers:
            if places is None:
                return frame.matrix
            if is_sparse(frame.matrix):
                return frame.matrix[:, places].sorted_indices()
            if is_small(frame.shape):
                return frame.matrix[:, places]
        return [
            fields.encode(self[j], frame.column(place), self.names[j] if self.names else j)
            for j, place in enumerate(places or range(self.n_features))
        ]

    def encode(self, X: Any, owner: str = "the tree") -> Table:
        """Return `numbers` as the kernels read them."""
        return Table(self.numbers(X, owner))

    def _match(self, frame: Frame, owner: str) -> list[int] | None:
        """Return where each column is in a frame, or None if all are in place."""
        if self.names is None or frame.names is None:
            if frame.shape[1] != self.n_features:
                raise ValueError(
                    f"X has {frame.shape[1]} features, but {owner} is expecting "
                    f"{self.n_features} features as input."
                )
            return None
        if tuple(frame.names) == self.names:
            return None
        _refuse_twins(name for name in frame.names if name in self._places)
        given = {name: place for place, name in enumerate(frame.names)}
        if absent := [name for name in self.names if name not in given]:
            raise ValueError(f"X lacks columns that {owner} was fitted on: {absent[:20]}")
        return [given[name] for name in self.names]


def _refuse_twins(names: Iterable[Hashable]) -> None:
    if twins := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has more than one column named {twins[0]!r}")


def categorical_places(schema: Schema, categorical_features: Any) -> set[int] | None:
    """Resolve `categorical_features` to places, or to None where the dtypes decide."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return None
    if categorical_features is None:
        return set()
    if isinstance(categorical_features, str) or not isinstance(categorical_features, Iterable):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, names, indices or a mask"
        )
    chosen = list(categorical_features)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != schema.n_features:
            raise ValueError(f"categorical_features as a mask needs {schema.n_features} items")
        chosen = np.flatnonzero(chosen).tolist()
    return set(schema.locate(chosen, "categorical_features"))


def learn_schema(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Table]:
    """Describe a training table, and read it."""
    frame = take_apart(X)
    _refuse_twins(frame.names or ())
    width, names = frame.shape[1], None if frame.names is None else tuple(frame.names)
    chosen = categorical_places(Schema(width, names), categorical_features)
    if frame.matrix is not None and not chosen:
        single = fields.is_single(frame.matrix.dtype)
        return Schema(width, names, default=Field(single=single)), Table(frame.matrix)
    learnt = [
        fields.learn(
            frame.column(j), names[j] if names else j, None if chosen is None else j in chosen
        )
        for j in range(width)
    ]
    special = {j: column for j, (column, _) in enumerate(learnt) if column != NUMBER}
    return Schema(width, names, special), Table([values for _, values in learnt])
