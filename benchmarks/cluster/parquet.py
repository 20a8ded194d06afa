"""Train from Parquet files that are several times the size of the workers' memory together."""

import math
import tempfile
from pathlib import Path

import dask.dataframe as dd
import pandas as pd

import fasttree.dask
from benchmarks.cluster.workers import cluster, timed
from benchmarks.data import generate

COLUMNS, MIN_LEAF = 28, 20
FILE_ROWS = 100_000
GIB = 1 << 30


def write_file(folder, seed, n_rows):
    X, y = generate(n_rows, COLUMNS, dtype="float64", seed=seed)
    frame = pd.DataFrame(X).add_prefix("x").assign(target=y)
    frame.to_parquet(folder / f"{seed:05}.parquet", compression=None, use_dictionary=False)


def peak_memory():
    """Return this process's highest resident size, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


def fit(frame, depth):
    model = fasttree.dask.DecisionTreeClassifier(max_depth=depth, min_samples_leaf=MIN_LEAF)
    return model.fit(frame.drop(columns="target"), frame["target"])


def run(options):
    limit = int(options.memory * GIB)
    n_rows = options.rows or 2 * limit * options.workers // (8 * COLUMNS)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        files, n_files = Path(name, "data"), math.ceil(n_rows / FILE_ROWS)
        files.mkdir()
        for seed in range(n_files):
            write_file(files, seed, FILE_ROWS)
        size = sum(path.stat().st_size for path in files.iterdir())
        print(
            f"{n_files * FILE_ROWS:,} x {COLUMNS} float64, depth {options.depth}: "
            f"{size / GIB:.1f} GiB of Parquet, {size / limit / options.workers:.1f}x the memory of "
            f"{options.workers} workers of {options.memory:g} GiB",
            flush=True,
        )
        fit(dd.read_parquet(files / "00000.parquet"), options.depth)  # fills the compile cache
        with cluster(options.workers, memory_limit=limit, local_directory=name) as client:
            first, frame = set(client.nthreads()), dd.read_parquet(files)
            seconds, model = timed(lambda: fit(frame, options.depth))
            peak, lost = max(client.run(peak_memory).values()), first - set(client.nthreads())
            print(f"fit {seconds:.1f} s, {model.get_n_leaves():,} leaves")
            print(f"a worker's peak {peak / GIB:.2f} GiB, {len(lost)} restarted")
            print(f"the client's peak {peak_memory() / GIB:.2f} GiB")
            print(f"accuracy {model.score(frame.drop(columns='target'), frame['target']):.4f}")
