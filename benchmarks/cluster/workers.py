"""A cluster of one-thread worker processes that listens on loopback only."""

import contextlib
import logging
import time

from distributed import Client, LocalCluster


@contextlib.contextmanager
def cluster(n_workers, **options):
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
            **options,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result
