"""Every kind of input, through every library, gives the tree that plain numbers give."""

import datetime
import decimal
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fasttree as ft
from fasttree.data.distinct import distinct
from fasttree.engine import Dataset, Labels
from tests.models import CLASSIFIERS, assert_same_splits

RNG = np.random.default_rng(0)
RANKS = RNG.integers(6, size=600)
Y = np.array([0, 1, 1, 0, 2, 0, 3])[RANKS]  # and 3 for a gap
GAPS = np.arange(600) % 7 == 3
WORDS = ["", "a", "a\0b", "a longer one than eight", "a longer one than eighty", "é😀"]
DAYS = [datetime.date(1960 + 9 * i, 2, 28) for i in range(6)]
TIMES = [datetime.datetime(2024, 3, 31, 1, 0, i) for i in range(6)]
ZONED = [time.replace(tzinfo=datetime.UTC) for time in TIMES]
SPANS = [datetime.timedelta(seconds=i - 2) for i in range(6)]
DECIMALS = [decimal.Decimal(i) / 4 for i in range(6)]
SIZES = ["xs", "s", "m", "l", "xl", "huge"]
INTEGERS = list(range(6))


def in_pandas(dtype):
    return lambda cells: pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


def in_polars(dtype):
    return lambda cells: pl.DataFrame({"x": pl.Series(cells).cast(dtype)})


def in_arrow(convert):
    """Make a table of three chunks, each a slice of its own buffers."""

    def table(cells):
        parts = cells[:100], cells[100:100], cells[100:]
        chunks = [convert([cells[0], *part])[1:] for part in parts]
        return pa.table({"x": pa.chunked_array(chunks)})

    return table


def arrow_forms(kind):
    table = in_arrow(lambda cells: pa.array(cells, kind))
    return [table, lambda cells: table(cells).to_pandas(types_mapper=pd.ArrowDtype)]


def in_numpy(dtype):
    def array(cells):
        filler = next((cell for cell in cells if cell is not None), 0)
        data = np.array([filler if cell is None else cell for cell in cells], dtype)[:, None]
        return np.ma.array(data, mask=[cell is None for cell in cells]) if None in cells else data

    return array


def ordered_arrow(cells):
    return pa.table(in_pandas(pd.CategoricalDtype(SIZES, ordered=True))(cells))


ANY = [
    lambda cells: [[cell] for cell in cells],
    lambda cells: {"x": cells},
    in_numpy(object),
    in_pandas(object),
    lambda cells: pl.DataFrame({"x": cells}),
    lambda cells: pa.record_batch({"x": cells}),
]
NUMPY_NUMBERS = "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 >f8 >f4 >i2 longdouble".split()  # noqa: SIM905
# Six values in their order, and the ways to hold a column of them.
KINDS = {
    "integers": (
        INTEGERS,
        [
            *ANY,
            *map(in_numpy, NUMPY_NUMBERS),
            *map(in_pandas, ["f4", "Int8", "UInt64", "Float32", "Sparse[float]"]),
            *map(in_polars, [pl.Int8, pl.UInt64, pl.Int128, pl.Float32]),
            *arrow_forms(pa.uint8()),
            *arrow_forms(pa.float32()),
        ],
    ),
    "decimals": (DECIMALS, [*ANY, *arrow_forms(pa.decimal128(5, 2))]),
    "dates": (
        DAYS,
        [
            *ANY,
            *map(in_numpy, ["M8[D]", "M8[h]", "M8[ns]"]),
            in_pandas("M8[s]"),
            *arrow_forms(pa.date32()),
            *arrow_forms(pa.date64()),
        ],
    ),
    "times": (
        TIMES,
        [
            *ANY,
            in_numpy("M8[s]"),
            *map(in_pandas, ["M8[ms]", "M8[ns]"]),
            in_polars(pl.Datetime("ns")),
            *arrow_forms(pa.timestamp("s")),
        ],
    ),
    "zoned times": (
        ZONED,
        [
            *ANY,
            in_pandas("datetime64[s, Europe/Berlin]"),
            in_polars(pl.Datetime("ms", "Asia/Tokyo")),
            *arrow_forms(pa.timestamp("ns", "America/Lima")),
        ],
    ),
    "durations": (
        SPANS,
        [*ANY, in_numpy("m8[ms]"), in_pandas("m8[ns]"), *arrow_forms(pa.duration("s"))],
    ),
    "ordered": (
        SIZES,
        [in_pandas(pd.CategoricalDtype(SIZES, True)), in_polars(pl.Enum(SIZES)), ordered_arrow],
    ),
    "text": (
        WORDS,
        [
            *ANY,
            *map(in_numpy, [str, "T"]),
            *map(in_pandas, ["str", "string[python]", "string[pyarrow]"]),
            in_pandas(pd.CategoricalDtype(["unused", *WORDS[::-1]])),
            in_polars(pl.Categorical),
            *arrow_forms(pa.string()),
            in_arrow(lambda cells: pa.array(cells, pa.large_string()).cast(pa.string_view())),
            in_arrow(lambda cells: pa.array(cells, pa.string()).dictionary_encode()),
            in_arrow(lambda cells: pa.array(cells, pa.string()).dictionary_encode("encode")),
        ],
    ),
}
FORMS = [(kind, at) for kind, (_, forms) in KINDS.items() for at in range(len(forms))]


def cells_of(values, gaps):
    return [None if gap else values[rank] for rank, gap in zip(RANKS, gaps, strict=True)]


@pytest.mark.parametrize("gaps", [GAPS, GAPS & False], ids=["gaps", "whole"])
@pytest.mark.parametrize(("kind", "at"), FORMS)
def test_a_column_splits_as_its_ranks_do(kind, at, gaps):
    (values, forms), y = KINDS[kind], np.where(gaps, 3, Y)
    cells, ranks = cells_of(values, gaps), np.where(gaps, np.nan, RANKS)[:, None]
    model = ft.DecisionTreeClassifier().fit(forms[at](cells), y)
    plain = ft.DecisionTreeClassifier(categorical_features=[kind == "text"]).fit(ranks, y)
    leaves = plain.apply(ranks)
    for form in (forms[at], forms[0], forms[at - 1]):
        np.testing.assert_array_equal(model.apply(form(cells)), leaves)
    for rows in (slice(1), slice(3, 4), slice(2, 9)):
        np.testing.assert_array_equal(model.apply(forms[at](cells[rows])), leaves[rows])


@pytest.mark.parametrize(("kind", "at"), FORMS)
def test_any_column_can_be_declared_categorical(kind, at, tmp_path):
    (values, forms), y = KINDS[kind], np.where(GAPS, 1, Y % 2)
    cells = cells_of(values, GAPS)
    model = ft.DecisionTreeClassifier(categorical_features=[0]).fit(forms[at](cells), y)
    assert len(model.schema_[0].levels) == 6
    assert model.get_depth() == 1 or kind == "ordered"
    model.save(tmp_path / "model")
    for form in (forms[at], forms[0], forms[at - 1]):
        np.testing.assert_array_equal(ft.load(tmp_path / "model").predict(form(cells)), y)


@pytest.mark.parametrize(
    "form", [*ANY, in_numpy(bool), in_pandas("boolean"), *arrow_forms(pa.bool_())]
)
def test_booleans(form):
    X, y = form([True, False, None] * 100), [1, 0, 2] * 100
    model = ft.DecisionTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.predict(np.array([[1], [0]])).tolist() == [1, 0]
    assert model.is_categorical_ is None


@pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_mixed_table_reads_alike_in_every_library(make):
    rng, n = np.random.default_rng(1), 70_000
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "count": rng.integers(9, size=n),
            "flag": rng.random(n) < 0.5,
            "word": rng.choice([f"level {i}" for i in range(3000)], n),
            "size": pd.Categorical(rng.choice(SIZES, n)),
            "day": pd.to_datetime(rng.integers(400, size=n), unit="D"),
        }
    )
    score = frame["word"].str.len() + frame["size"].cat.codes % 2 + frame["day"].dt.month / 9
    y = score + frame["number"] * frame["flag"] + frame["count"] / 5 > 11
    tables = frame, pl.from_pandas(frame), pa.table(frame), frame.astype(object)
    expected = make(max_depth=5).fit(frame, y).predict_proba(frame)
    for train, test in zip(tables, tables[::-1], strict=True):
        np.testing.assert_array_equal(make(max_depth=5).fit(train, y).predict_proba(test), expected)


MATRIX = RNG.integers(-50, 50, (900, 5)).astype(float)
LABELS = MATRIX[:, 0] * MATRIX[:, 1] > MATRIX[:, 4]


def mapped(matrix, folder):
    np.save(path := folder / f"{len(matrix)}.npy", matrix)
    return np.load(path, mmap_mode="r")


LAYOUTS = {
    "by columns": lambda X, _: np.asfortranarray(X, np.float32),
    "strided": lambda X, _: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "backward": lambda X, _: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda X, _: np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape),
    "memory map": mapped,
    "records": lambda X, _: np.rec.fromarrays(X.T, formats="i1,f4,>i4,f8,i2"),
    "masked, without gaps": lambda X, _: np.ma.array(X),
    "tuples": lambda X, _: tuple(map(tuple, X)),
    "one block": lambda X, _: pd.DataFrame(X),
    "several dtypes": lambda X, _: pd.DataFrame(X).astype({0: "i1", 1: "f4"}),
    "sparse frame": lambda X, _: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    **{
        name: lambda X, _, name=name: getattr(scipy.sparse, name)(X.astype(np.int16))
        for name in ("csr_matrix", "csc_array", "coo_array", "lil_array", "dok_array", "bsr_array")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_tree_and_stays_as_it_was(layout, tmp_path):
    X, expected = layout(MATRIX, tmp_path), ft.DecisionTreeClassifier().fit(MATRIX, LABELS)
    before = pickle.dumps(getattr(X, "toarray", lambda: X)())
    model = ft.DecisionTreeClassifier().fit(X, LABELS)
    assert_same_splits(model.tree_, expected.tree_)
    np.testing.assert_array_equal(model.apply(X), expected.apply(MATRIX))
    np.testing.assert_array_equal(
        model.apply(layout(MATRIX[:1], tmp_path)), model.apply(MATRIX)[:1]
    )
    assert pickle.dumps(getattr(X, "toarray", lambda: X)()) == before


def test_a_sparse_matrix_with_unsorted_and_repeated_cells():
    X = scipy.sparse.csr_array(([1.0, 2, 3, 5], [1, 0, 1, 0], [0, 3, 4, 4]), (3, 2))
    model = ft.DecisionTreeRegressor().fit(X, [1, 2, 3])
    assert model.predict([[2, 4], [5, 0], [0, 0]]).tolist() == [1, 2, 3]
    assert X.indices.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        np.asfortranarray,
        lambda X: X.astype(np.int16),
        lambda X: np.ma.masked_greater(X, 0.9),
        pd.DataFrame,
        lambda X: pd.concat([pd.Series(column) for column in X.T], axis=1),
        lambda X: pl.DataFrame(X),
        lambda X: pa.table(pd.DataFrame(X)),
    ],
)
def test_numbers_are_not_copied(wrap):
    X = wrap(np.random.default_rng(0).random((50_000, 8), np.float32))
    Dataset(X, splitter="random")
    held = pa.total_allocated_bytes()
    tracemalloc.start()
    data = Dataset(X, splitter="random")
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - held
    tracemalloc.stop()
    assert peak < data.n_rows * 4  # one column


def test_categorical_features_by_name_index_or_mask():
    X = pd.DataFrame({"a": [1, 2, 3] * 2, "b": pd.Categorical([1, 2, 3] * 2)})
    for given in (["a"], [0], [True, False], np.array([0]), X.columns[:1], {"a"}):
        model = ft.DecisionTreeClassifier(categorical_features=given).fit(X, [0, 1, 0] * 2)
        assert model.is_categorical_.tolist() == [True, False]
    assert model.set_params(categorical_features=None).fit(X, X["a"]).is_categorical_ is None
    with pytest.raises(ValueError, match=r"'c'.*name it in categorical_features"):
        model.fit(X.assign(c="text"), X["a"])
    for given in (["c"], [2], [-1], [True], "a", 0):
        with pytest.raises(ValueError, match="categorical_features"):
            model.set_params(categorical_features=given).fit(X, X["a"])


@pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 40])
@pytest.mark.parametrize("dtype", ["S", "U", "str", object])
def test_strings_that_differ_in_one_place_stay_apart(width, dtype):
    rng = np.random.default_rng(width)
    cells = [
        "x" * (at := rng.integers(width)) + chr(rng.integers(33, 127)) + "x" * (width - at - 1)
        for _ in range(9000)
    ]
    column = pd.array(cells, dtype) if dtype == "str" else np.array(cells, dtype)[::-1]
    codes, found = distinct(column)
    assert found[codes].tolist() == column.tolist()
    assert len(found) == len(set(cells))


@pytest.mark.parametrize("size", [6, 6000])
@pytest.mark.parametrize(
    "classes",
    [
        np.array([-1, 1], np.int8),
        np.array([-128, 0, 127], np.int8),
        np.array([0.0, 2, 5], np.float32),
        np.array([-1e300, 0, 2**40]),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([1, 70_000], ">i4"),
        np.array([False, True]),
        np.array(["a", "b", "c"]),
        np.array([b"a", b"b"]),
        np.array(WORDS, object),
        np.array(DAYS, "M8[D]"),
    ],
    ids=repr,
)
def test_labels_are_numbered_as_numpy_does(classes, size):
    y = np.append(np.repeat(classes[:1], size), classes[::-1])
    labels, (expected, codes) = Labels(y), np.unique(y, return_inverse=True)
    np.testing.assert_array_equal(labels.classes[0], expected, strict=True)
    np.testing.assert_array_equal(labels.slots[:, 0], codes)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f8"])
def test_a_few_rows_of_mixed_dtypes_keep_their_digits(library, dtype):
    columns = {"a": np.zeros(2, np.float32), "b": np.array([2**30, 2**30 + 1], dtype)}
    model = ft.DecisionTreeClassifier().fit(library(columns), [0, 1])
    for other in ("f4", "f2", "i1", "u8", bool):
        X = library({"b": columns["b"], "a": np.zeros(2, other)})
        assert model.predict(X).tolist() == [0, 1]
        assert model.predict(X[1:]).tolist() == [1]


def test_polars_columns_that_share_their_categories():
    X = pl.DataFrame({"a": ["x", "y", "z"] * 100, "b": ["w", "z", None] * 100}).cast(pl.Categorical)
    model = ft.DecisionTreeClassifier().fit(X, [0, 1, 2] * 100)
    assert [model.schema_[j].levels for j in range(2)] == [("x", "y", "z"), ("w", "z")]
    assert model.predict(X.with_columns(b=pl.lit(None, pl.String))).shape == (300,)
