"""The ONNX models, run by the reference evaluator and by onnxruntime."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import fasttree as ft
from tests.shipping_cases import ODD, OTHERS, TREES, Y, case, setting

NAMES = [*TREES, *OTHERS]
RUNTIME = """
import pickle, sys
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
results = {}
for name, (path, feed) in pickle.load(sys.stdin.buffer).items():
    try:
        results[name] = onnxruntime.InferenceSession(path, options).run(None, feed)
    except Exception as error:
        results[name] = str(error)
pickle.dump(results, sys.stdout.buffer)
"""


def feed(proto, X):
    """Return a model's inputs, as the documentation says to make them."""
    if isinstance(X, np.ndarray):
        return {"X": X}
    inputs = {}
    for given in proto.graph.input:
        column, kind = X[given.name], given.type.tensor_type.elem_type
        if kind == onnx.TensorProto.STRING:
            cells = ["<none>" if pd.isna(cell) else str(cell) for cell in column.astype(object)]
            inputs[given.name] = np.array(cells, object)
        elif kind == onnx.TensorProto.INT64:
            times = column if column.dtype.kind in "mM" else pd.to_datetime(column)
            inputs[given.name] = pd.Index(times).as_unit("us").asi8
        else:
            inputs[given.name] = column.to_numpy(np.float64, na_value=np.nan)
    return inputs


def assert_agrees(results, model, X):
    assert not isinstance(results, str), results
    wanted = [model.predict(X)]
    if is_classifier(model):
        shares = model.predict_proba(X)
        wanted += shares if isinstance(shares, list) else [shares]
    exact = getattr(model, "link_", "identity") == "identity"
    for found, own in zip(results, wanted, strict=True):
        assert found.shape == own.shape
        if exact or own.dtype != float:
            assert found.tolist() == own.tolist()
        else:
            np.testing.assert_allclose(found, own, rtol=1e-14)


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_evaluator_agrees_with_predict(name):
    model, X = case(name)
    proto = model.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    X = X[::30] if name == "deep" else X
    assert_agrees(ReferenceEvaluator(proto).run(None, feed(proto, X)), model, X)


def test_onnxruntime_agrees_with_predict(tmp_path, subtests):
    python, jobs = setting("FASTTREE_PYTHON314"), {}
    for name in NAMES:
        try:
            model, X = case(name)
        except pytest.skip.Exception:
            continue
        onnx.save(proto := model.to_onnx(), path := str(tmp_path / f"{len(jobs)}.onnx"))
        jobs[name] = path, feed(proto, X)
    done = subprocess.run(
        [python, "-I", "-c", RUNTIME], input=pickle.dumps(jobs), capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    results = pickle.loads(done.stdout)
    for name in jobs:
        with subtests.test(name):
            assert_agrees(results[name], *case(name))


def test_inputs_and_outputs():
    def described(values):
        return {
            v.name: onnx.TensorProto.DataType.Name(v.type.tensor_type.elem_type) for v in values
        }

    graph = case("mixed")[0].to_onnx().graph
    assert described(graph.input) == (
        dict.fromkeys(["number", "single", "count", "flag"], "DOUBLE")
        | dict.fromkeys(["word", "size", "code"], "STRING")
        | {"when": "INT64"}
    )
    assert described(graph.output) == {"prediction": "INT64", "probabilities": "DOUBLE"}
    graph = case("forest regression")[0].to_onnx().graph
    assert described(graph.input) == {"X": "DOUBLE"}
    assert "TreeEnsemble" in {node.op_type for node in graph.node}


@pytest.mark.parametrize("name", ODD)
def test_odd_levels_are_refused_by_name(name):
    with pytest.raises(ValueError, match="column 'x'"):
        case(name)[0].to_onnx()


def test_errors(monkeypatch):
    with pytest.raises(NotFittedError):
        ft.GradientBoostingRegressor().to_onnx()
    with pytest.raises(ValueError, match="1 and '1'"):
        ft.DecisionTreeClassifier().fit(pd.DataFrame({1: Y, "1": Y}), Y).to_onnx()
    with pytest.raises(ValueError, match="labels of y"):
        ft.DecisionTreeClassifier().fit([[0], [1]], [b"a", b"b"]).to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"fasttree\[onnx\]"):
        case("tiny")[0].to_onnx()
