"""Benchmark fasttree.dask on worker processes of this machine."""

import argparse

from benchmarks.cluster import parquet, peers, traffic

BENCHMARKS = {"peers": peers, "parquet": parquet, "traffic": traffic}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    add = parser.add_argument
    add("benchmark", nargs="?", choices=list(BENCHMARKS), default="peers")
    add("--rows", type=int, help="10 million; for parquet, twice what the workers' memory holds")
    add("--workers", type=int, default=2)
    add("--partitions", type=int, default=10, help="not for parquet")
    add("--repeats", type=int, default=3, help="for peers: the best time counts")
    both = ["xgboost", "lightgbm"]
    add("--peers", nargs="*", choices=both, default=both, help="these need unshare and ip")
    add("--memory", type=float, default=1.0, help="for parquet: each worker's limit, in GiB")
    add("--depth", type=int, default=6, help="for parquet: each level reads the spills twice")
    add("--folder", help="for parquet: where its files and spills go for the while")
    options = parser.parse_args()
    if options.benchmark != "parquet":
        options.rows = options.rows or 10_000_000
    BENCHMARKS[options.benchmark].run(options)


if __name__ == "__main__":
    main()
