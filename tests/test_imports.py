"""Imports run one way, and a user loads only what they use."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree

PACKAGE = Path(fasttree.__file__).parent
LAYERS = [
    "kernels",
    "data",
    "serving",
    "tree",
    "additive assembly metrics pruning scores",
    "engine",
    "chaid export",
    "estimators",
    "dask",
    "__init__",
    "__main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
UPWARD = {("tree.py", "fasttree.export.modelfile.trees")}  # `Tree.save`, when it is called


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "fasttree":
            yield from (f"fasttree.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield node.module


def test_imports_point_downward():
    upward = set()
    for path in PACKAGE.rglob("*.py"):
        relative = path.relative_to(PACKAGE)
        own = HEIGHT[relative.parts[0].removesuffix(".py")]
        for name in imported(path):
            package, part, *_ = *name.split("."), "__init__"
            if package == "fasttree" and HEIGHT.get(part, HEIGHT["__init__"]) > own:
                upward.add((relative.as_posix(), name))
    assert upward == UPWARD


ENGINE = """
import threading
from fasttree.engine import Dataset, Values, grow
assert threading.active_count() == 1
X = [[i % 7] for i in range(40_000)]
assert grow(Dataset(X), Values(X))[0].predict([[3]]) == 3
"""
FACADE = "import fasttree; fasttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).to_text()"
EXTRAS = {"matplotlib", "onnx", "dask", "polars", "sklearn.tree"}


@pytest.mark.parametrize(
    ("program", "unused"),
    [(ENGINE, {"sklearn", *EXTRAS}), (FACADE, EXTRAS)],
    ids=["engine", "facade"],
)
def test_unused_libraries_stay_unloaded(program, unused):
    command = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    result = subprocess.run(
        command, cwd=PACKAGE.parent, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr
    assert not unused & set(result.stdout.split())
