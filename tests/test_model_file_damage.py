"""Damaged files give a ValueError, also where their checksum is right."""

import copy
import json
import pickle
import tracemalloc
import zlib

import numpy as np
import pytest

import fasttree as ft
from fasttree.estimators import loading
from fasttree.export.modelfile import trees
from fasttree.export.modelfile.container import CHECKSUM, HEAD, MAGIC
from tests.shipping_cases import case

JUNK = [None, True, -1, 0, 2, 10**12, 1.5, "", "number", "softmax", "|O", "<i8", [], {}, ["list"]]
JUNK += [["range", 0, 10**12, 1], ["array", "<f8", [10**12, 0]], ["objects", ["tuple", 10**12, 0]]]


def sealed(document, body):
    text = json.dumps(document).encode()
    content = HEAD.pack(MAGIC, 1, len(text)) + text + bytes(-len(text) % 8) + body
    return content + CHECKSUM.pack(zlib.crc32(content))


def opened(content):
    end = HEAD.size + HEAD.unpack_from(content)[2]
    return json.loads(content[HEAD.size : end]), content[end + -end % 8 : -CHECKSUM.size]


def lists_in(document):
    found = [document]
    for items in found:
        found += [item for item in items if isinstance(item, list) and item]
    return found


@pytest.fixture
def files(tmp_path):
    """Return functions that turn a model into bytes, and bytes into a model."""
    path = tmp_path / "model"

    def dump(model):
        trees.save(path, model, loading.CODECS)  # which checks nothing
        return path.read_bytes()

    def load(content):
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        return ft.load(path)

    return dump, load


def test_any_cut_or_changed_byte_is_refused(files):
    dump, load = files
    content = dump(case("unseen level")[0])
    for at in [*range(40), *range(40, len(content), 7), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            with pytest.raises(ValueError, match="cannot load"):
                load(damaged)


def test_other_files_are_named_for_what_they_are(files):
    dump, load = files
    content = dump(model := case("tiny")[0])
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        load(content[:8] + b"\2" + content[9:])
    with pytest.raises(ValueError, match="not a fasttree model"):
        load(pickle.dumps(model))
    with pytest.raises(ValueError, match="no model"):
        load(sealed(["list"], b""))
    deep = HEAD.pack(MAGIC, 1, 400_000) + b"[" * 200_000 + b"]" * 200_000
    with pytest.raises(ValueError, match="cannot load"):
        load(deep + CHECKSUM.pack(zlib.crc32(deep)))


@pytest.mark.parametrize("child", [0, 3, 2, 2**40])
def test_a_child_out_of_range_or_pointing_back(child, files):
    dump, load = files
    tree = copy.copy(case("tiny")[0].tree_)
    vars(tree)["children_left"] = np.array([child, -1, -1])
    with pytest.raises(ValueError, match="child"):
        load(dump(tree))


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        ("mixed", "classes_", np.arange(2)),
        ("mixed", "n_outputs_", 2),
        ("mixed", "cost_matrix_", np.ones((2, 2))),
        ("mixed", "tree_", lambda: case("matrix")[0].tree_),
        ("mixed", "n_jobs", "many"),
        ("mixed regression", "n_outputs_", 10**12),
        ("forest", "estimators_", []),
        ("forest", "estimators_", lambda: [case("mixed")[0], case("costs")[0]]),
        ("softmax", "baseline_", np.zeros(2)),
        ("softmax", "baseline_", np.full(3, np.nan)),
        ("softmax", "link_", "logistic"),
        ("softmax", "trees_", lambda: [step[:2] for step in case("softmax")[0].trees_]),
        ("boosted", "trees_", lambda: [[case("mixed")[0].tree_]]),
    ],
)
def test_parts_that_do_not_belong_together(name, attribute, value, files):
    dump, load = files
    model = copy.copy(case(name)[0])
    setattr(model, attribute, value() if callable(value) else value)
    with pytest.raises(ValueError, match="not a valid model"):
        load(dump(model))


@pytest.mark.parametrize("name", ["chaid", "costs", "matrix", "logistic", "forest of two outputs"])
def test_mutations_under_a_right_checksum_are_refused_or_harmless(name, files):
    (dump, load), (model, X), rng = files, case(name), np.random.default_rng(0)
    content, X, refused = dump(model), X[:20], 0
    for trial in range(120):
        document, body = opened(content)
        if trial % 2:
            body = bytearray(body)
            body[rng.integers(len(body))] = rng.choice([0, 1, 127, 255, rng.integers(256)])
        else:
            lists = lists_in(document)
            items = lists[rng.integers(len(lists))]
            items[rng.integers(len(items))] = JUNK[rng.integers(len(JUNK))]
        try:
            loaded = load(sealed(document, body))
            with np.errstate(all="ignore"):
                assert len(loaded.predict(X)) == len(X)
                loaded.shap_values(X[:2])
        except ValueError:
            refused += 1
    assert 40 < refused < 120


def test_no_number_in_a_small_file_makes_it_allocate_much(files):
    dump, load = files
    document, body = opened(dump(case("mixed levels")[0]))
    load(sealed(document, body))
    tracemalloc.start()
    try:
        for items in lists_in(document):
            for at, item in enumerate(items):
                if type(item) is int:
                    items[at] = 2**27
                    try:
                        assert load(sealed(document, body)).n_features_in_ == 1
                    except ValueError:
                        assert tracemalloc.get_traced_memory()[1] < 2**21
                    items[at] = item
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()
