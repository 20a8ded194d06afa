"""One tree from partitions that already lie on the workers: fasttree against the Dask boosters.

A booster grows one tree with squared error and a learning rate of 1.
"""

import os
import socket
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
from distributed import wait

import fasttree as ft
import fasttree.dask
from benchmarks.cluster.workers import cluster, timed
from benchmarks.data import generate

COLUMNS, DEPTH, MIN_LEAF = 28, 10, 20
WARM_ROWS = 20_000  # a partition, in the fit that compiles and imports
PEER_TARGET, ONE_MACHINE_TARGET = 2, 3


def isolate():
    """Go on in a network namespace that has only loopback: both peers listen everywhere."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *sys.orig_argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def fit_fasttree(client, X, y):
    return fasttree.dask.DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=MIN_LEAF).fit(
        X, y
    )


def fit_xgboost(client, X, y):
    from xgboost import collective
    from xgboost import dask as xgb

    params = {"max_depth": DEPTH, "eta": 1, "min_child_weight": MIN_LEAF, "nthread": 1}
    tracker = collective.Config(tracker_host_ip="127.0.0.1")
    return xgb.train(client, params, xgb.DaskQuantileDMatrix(client, X, y), 1, coll_cfg=tracker)


def fit_lightgbm(client, X, y):
    from lightgbm.dask import DaskLGBMRegressor

    limits = {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "min_child_samples": MIN_LEAF}
    rounds = {"n_estimators": 1, "learning_rate": 1, "force_col_wise": True, "verbose": -1}
    return DaskLGBMRegressor(client=client, tree_learner="data", **limits, **rounds).fit(X, y)


FITS = {"fasttree": fit_fasttree, "xgboost": fit_xgboost, "lightgbm": fit_lightgbm}


def held(client, n_rows, n_parts):
    """Make each partition on a worker, in turns."""
    workers, size, tables, targets = list(client.nthreads()), n_rows // n_parts, [], []
    for seed in range(n_parts):
        pair = dask.delayed(generate, nout=2)(size, COLUMNS, seed=seed)
        X, y = client.persist(list(pair), workers=[workers[seed % len(workers)]])
        wait([X, y])
        tables.append(da.from_delayed(X, (size, COLUMNS), np.float32))
        targets.append(da.from_delayed(y, (size,), np.int64))
    arrays = client.persist([da.concatenate(tables), da.concatenate(targets)])
    wait(arrays)
    return arrays


def best_of(repeats, fit):
    return min((timed(fit) for _ in range(repeats)), key=lambda run: run[0])


def on_cluster(library, options):
    with cluster(options.workers) as client:
        FITS[library](client, *held(client, WARM_ROWS * options.partitions, options.partitions))
        X, y = held(client, options.rows, options.partitions)
        return best_of(options.repeats, lambda: FITS[library](client, X, y))


def on_one_machine(options):
    size = options.rows // options.partitions
    parts = (generate(size, COLUMNS, seed=seed) for seed in range(options.partitions))
    X, y = map(np.concatenate, zip(*parts, strict=True))
    limits = {"max_depth": DEPTH, "min_samples_leaf": MIN_LEAF, "n_jobs": options.workers}
    ft.DecisionTreeClassifier(**limits).fit(X[:WARM_ROWS], y[:WARM_ROWS])
    return best_of(options.repeats, lambda: ft.DecisionTreeClassifier(**limits).fit(X, y))


def run(options):
    if options.peers:
        isolate()
    print(f"{options.rows:,} x {COLUMNS}, depth {DEPTH}, {options.workers} one-thread workers")
    alone, local = on_one_machine(options)
    print(f"one machine     {alone:.2f} s", flush=True)
    ours, model = on_cluster("fasttree", options)
    same = model.to_dict()["tree"] == local.to_dict()["tree"]
    print(f"fasttree.dask   {ours:.2f} s, the same tree: {same}")
    times = {}
    for peer in options.peers:
        times[peer], _ = on_cluster(peer, options)
        print(f"{peer + '.dask':15} {times[peer]:.2f} s", flush=True)
    print(f"=> {ours / alone:.1f}x one machine's time (target at most {ONE_MACHINE_TARGET}x)")
    if times:
        peer = min(times, key=times.get)
        print(f"=> {times[peer] / ours:.1f}x as fast as {peer} (target {PEER_TARGET}x)")
