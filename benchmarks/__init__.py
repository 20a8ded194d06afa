"""asv runs the `bench_*` modules, and `python -m benchmarks.compare` the peers."""


class Slow:
    """An asv benchmark whose one call is long enough to time."""

    number, repeat, rounds, warmup_time, timeout = 1, 3, 1, 0, 1800
