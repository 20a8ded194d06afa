"""Trees and their schemas in a model file, and the two functions that write and read one."""

import os
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.fields import Field, Kind
from fasttree.data.limits import MAX_COLUMNS, MAX_LEVELS
from fasttree.data.schema import Schema
from fasttree.export.modelfile import container
from fasttree.export.modelfile.container import Location, need
from fasttree.export.modelfile.values import CODECS, Codec, Encoder, decode, typed
from fasttree.tree import ARRAYS, LEAF, UNDEFINED, Tree

KINDS = typing.get_args(Kind.__value__)
# In the order of the file, and spelt out so that a change to `Tree` cannot change the format.
# The first are stored for the splits only, and this is what a leaf has in them.
OF_SPLITS = frozendict(
    children_right=LEAF,
    feature=UNDEFINED,
    threshold=UNDEFINED,
    low=UNDEFINED,
    high=UNDEFINED,
    missing_go_to_left=0,
    joint=0,
)
TREE_ARRAYS = (
    *("children_left", *OF_SPLITS, "level_offsets", "levels", "level_goes_right"),
    *("value", "impurity", "n_classes", "n_node_samples", "weighted_n_node_samples"),
)


def _make_field(kind: Any, levels: Any, zone: Any, single: Any) -> Field:
    need(typed(kind, str) in KINDS, "a column is of an unknown kind")
    has_levels = kind in ("category", "ordinal")
    need(has_levels <= len(typed(levels, tuple)) <= has_levels * MAX_LEVELS, "levels are wrong")
    need(zone is None or typed(zone, str), "a time zone has no name")
    field = Field(kind, levels, zone, typed(single, bool))
    if levels:
        hash(levels)
        need(field.index.is_unique and not field.index.hasnans, "a level is missing or repeated")
    return field


def _schema_parts(schema: Schema) -> tuple[Any, ...]:
    """Give every column a byte at least, so that a file's size bounds the number of columns."""
    special = np.zeros(schema.n_features, bool)
    special[list(schema.fields)] = True
    fields = [schema.fields[feature] for feature in sorted(schema.fields)]
    return schema.names, special, schema.default, *fields


def _make_schema(names: Any, special: Any, default: Any, *fields: Any) -> Schema:
    need(typed(special, np.ndarray).dtype == bool and special.ndim == 1, "the columns are wrong")
    need(0 < len(special) <= MAX_COLUMNS, "there are no columns, or too many")
    if names is not None:
        need(len(typed(names, tuple)) == len(set(names)) == len(special), "the names are wrong")
    need(typed(default, Field).kind == "number", "the usual column is not a number")
    places = np.flatnonzero(special).tolist()
    own = {place: typed(field, Field) for place, field in zip(places, fields, strict=True)}
    return Schema(len(special), names, own, default)


def _narrowest(array: NDArray[Any]) -> np.dtype[Any]:
    """Return the least dtype that holds one of a tree's arrays, whose integers are -2 or more."""
    if array.dtype != np.int64:
        return array.dtype
    return np.min_scalar_type(-max(int(array.max(initial=0)), 127) - 1)


def _tree_parts(tree: Tree) -> list[Any]:
    """Copy into one block, as the page faults of many would take longer than the writing."""
    arrays = {name: getattr(tree, name) for name in TREE_ARRAYS}
    dtypes = {name: _narrowest(array) for name, array in arrays.items()}
    copied = [name for name in arrays if name in OF_SPLITS or dtypes[name] != arrays[name].dtype]
    rows = {name: tree.splits if name in OF_SPLITS else None for name in copied}
    sizes = [len(arrays[k] if at is None else at) * dtypes[k].itemsize for k, at in rows.items()]
    block, start = np.empty(sum(sizes) + 8 * len(sizes), np.uint8), 0
    for (name, at), size in zip(rows.items(), sizes, strict=True):
        copy = block[start : start + size].view(dtypes[name])
        copy[:] = arrays[name] if at is None else arrays[name].take(at)
        arrays[name], start = copy, start + size + -size % 8
    if np.array_equal(tree.n_node_samples, tree.weighted_n_node_samples):
        arrays["weighted_n_node_samples"] = None
    return [tree.schema, *arrays.values()]


def _make_tree(schema: Any, *parts: Any) -> Tree:
    arrays = dict(zip(TREE_ARRAYS, parts, strict=True))
    if arrays["weighted_n_node_samples"] is None:
        arrays["weighted_n_node_samples"] = typed(parts[-2], np.ndarray).astype(np.float64)
    for name, array in arrays.items():
        dtype, wanted = typed(array, np.ndarray).dtype, np.dtype(ARRAYS[name])
        fits = dtype.kind == wanted.kind and dtype.itemsize <= wanted.itemsize
        need(fits, f"{name} has the wrong dtype")
    splits = np.flatnonzero(arrays["children_left"] >= 0)
    for name, of_leaves in OF_SPLITS.items():
        need(arrays[name].shape == splits.shape, f"{name} does not fit children_left")
        whole = np.full(arrays["children_left"].size, of_leaves, ARRAYS[name])
        whole[splits] = arrays[name]
        arrays[name] = whole
    return Tree(typed(schema, Schema), **arrays)


class Catalogue:
    """The types in one file. Trees share schemas: each is written once, and then by its number."""

    def __init__(self, more: Mapping[str, Codec]) -> None:
        self._numbers: dict[int, int] = {}
        self._schemas: list[Schema] = []
        self.codecs = CODECS | {
            "field": Codec(Field, lambda f: (f.kind, f.levels, f.zone, f.single), _make_field),
            "schema": Codec(Schema, self._schema_parts, self._make_schema),
            "tree": Codec(Tree, _tree_parts, _make_tree),
            **more,
        }

    def _schema_parts(self, schema: Schema) -> tuple[Any, ...]:
        if id(schema) in self._numbers:
            return (self._numbers[id(schema)],)
        self._numbers[id(schema)] = len(self._numbers)
        for feature, field in schema.fields.items():
            name = schema.names and schema.names[feature]
            check_storable(f"column {schema.name(feature)!r}", (name, _one_of_each(field.levels)))
        return _schema_parts(schema)

    def _make_schema(self, *parts: Any) -> Schema:
        if len(parts) == 1:
            return self._schemas[typed(parts[0], int)]
        self._schemas.append(_make_schema(*parts))
        return self._schemas[-1]


def _one_of_each(levels: tuple[Any, ...]) -> list[Any]:
    return list({type(level): level for level in levels}.values())


def check_storable(what: str, value: Any, more: Mapping[str, Codec] = frozendict()) -> None:
    """Raise a TypeError that names a value, if a file cannot hold it."""
    try:
        Encoder(Catalogue(more).codecs).encode(value)
    except TypeError as error:
        raise TypeError(f"cannot save {what}: {error}") from error


def save(path: Location, value: Any, more: Mapping[str, Codec] = frozendict()) -> None:
    """Write a tree, or a value of one of `more` types, to a file."""
    encoder = Encoder(Catalogue(more).codecs)
    container.write(path, encoder.encode(value), encoder.arrays)


def load(path: Location, more: Mapping[str, Codec], kinds: tuple[type, ...]) -> Any:
    """Read a value of one of some kinds from a file, or raise ValueError."""
    name = os.fspath(path)
    try:
        document, arrays = container.read(name)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot load {name!r}: {error}") from error
    try:
        value = decode(document, arrays, Catalogue(more).codecs)
        arrays.finish()
        need(isinstance(value, kinds), "it holds no model")
    except MemoryError:
        raise
    except Exception as error:  # whatever the constructors of NumPy and pandas make of wrong parts
        raise ValueError(f"cannot load {name!r}: it is not a valid model: {error}") from error
    return value
