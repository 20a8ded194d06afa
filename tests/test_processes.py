"""Threads, child processes, Ctrl-C and caps on memory, each in a process with a time limit."""

import sys

import pytest

from tests import scenarios

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")


@pytest.mark.parametrize("layer", ["workqueue", "omp", "tbb"])
def test_threads_and_children_neither_abort_nor_hang(layer):
    if layer != "workqueue":
        pytest.importorskip(f"numba.np.ufunc.{layer}pool", exc_type=ImportError)
    scenarios.run(scenarios.threads_and_children, NUMBA_THREADING_LAYER=layer)


def test_joblibs_processes_share_the_cores():
    scenarios.run(scenarios.joblibs_processes)


def test_the_same_bits_at_any_thread_count():
    scenarios.run(scenarios.any_thread_count, NUMBA_NUM_THREADS="5")


def test_ctrl_c_stops_a_fit_within_a_second():
    scenarios.run(scenarios.interruptions)


def test_running_out_of_memory_raises_memory_error():
    scenarios.run(scenarios.no_memory, MALLOC_ARENA_MAX="1")


def test_a_size_past_its_limit_is_refused_before_memory_is_spent():
    scenarios.run(scenarios.refusals)


def test_5000_classes_and_a_million_levels_fit_in_a_gigabyte():
    scenarios.run(scenarios.many_classes_and_levels)
