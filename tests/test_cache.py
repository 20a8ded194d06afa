"""The compile cache, on a copy of the package with two kernels that compile in a moment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree
from fasttree.kernels.runtime import cache
from tests import scenarios

CALLEE = """
from fasttree.kernels.runtime import kernel
@kernel
def step(x: int) -> int:
    return x + {}
"""
CALLER = """
from fasttree.kernels.callee import kernel, step
@kernel
def twice(x: int) -> int:
    return step(step(x))
"""
COMPILES = "compiling kernels"


class Install:
    """A copy of the package, and a user with a home of their own."""

    def __init__(self, root):
        self.root, self.kernels, self.home = root, root / "fasttree" / "kernels", root / "home"
        source, skipped = Path(fasttree.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, root / "fasttree", ignore=skipped)
        (self.kernels / "caller.py").write_text(CALLER)
        (self.kernels / "callee.py").write_text(CALLEE.format(1))

    def start(self):
        elsewhere = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTHONPATH"
        environment = {k: v for k, v in os.environ.items() if k not in elsewhere}
        return subprocess.Popen(
            [sys.executable, "-c", "from fasttree.kernels.caller import twice; print(twice(0))"],
            cwd=self.root,
            env=environment | {"HOME": str(self.home)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, process=None):
        """Return the answer, and how often the process said that it compiles."""
        with process or self.start() as process:
            try:
                out, err = process.communicate(timeout=scenarios.SECONDS)
            finally:
                process.kill()
        assert process.returncode == 0, err
        return int(out), err.count(COMPILES)


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_cold_processes_at_once_leave_a_whole_cache_and_an_upgrade_passes_it_by(install):
    processes = [install.start() for _ in range(3)]
    assert [install.run(process)[0] for process in processes] == [2] * 3
    assert [path.suffix for path in install.root.glob("**/fasttree-*/*")] == [".nbc"] * 2
    assert install.run() == (2, 0)
    (install.kernels / "callee.py").write_text(CALLEE.format(10))
    assert install.run() == (20, 1)


def test_a_damaged_cache_mends_itself(install):
    install.run()
    first, second = sorted(install.root.glob("**/*.nbc"))
    whole = first.read_bytes()
    flipped = whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]
    for contents in ((b"", second.read_bytes()[:-9]), (flipped, whole)):
        first.write_bytes(contents[0])
        second.write_bytes(contents[1])
        assert install.run() == (2, 1)
    assert install.run() == (2, 0)


@pytest.mark.skipif(os.name == "nt", reason="HOME is not where Windows keeps caches")
def test_a_read_only_install_uses_the_home_or_else_no_cache(install):
    (install.kernels / "__pycache__").touch()  # a file in a folder's place stops even root
    install.home.touch()
    assert install.run() == (2, 1)
    install.home.unlink()
    assert [install.run(), install.run()] == [(2, 1), (2, 0)]


def test_a_fit_compiles_only_what_the_cache_lacks(tmp_path):
    scenarios.small_fit()
    for folder in filter(Path.exists, cache.folders()):
        drafts = shutil.ignore_patterns("*." + "[0-9a-f]" * 32)
        shutil.copytree(folder, tmp_path / folder.name, ignore=drafts, dirs_exist_ok=True)
    (damaged,) = tmp_path.glob("*/*.allocate.nbc")
    damaged.write_bytes(b"damaged")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    assert COMPILES in scenarios.run(scenarios.small_fit, NUMBA_CACHE_DIR=str(tmp_path)).stderr
    after = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    assert [path for path in after if after[path] != before.get(path)] == [damaged]
