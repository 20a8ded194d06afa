"""Run fasttree and its peers one after another on the same data, and print each ratio."""

import argparse
import json
import os
import subprocess
import sys

from benchmarks.compare.libraries import ON_PYTHON_314
from benchmarks.compare.workloads import CORNERS, TARGETS, WORKLOADS
from fasttree.engine import thread_count

NOT_A_TARGET = "lightgbm_quantised"  # reported, but it changes the loss


def run(name, library, options):
    """Return a library's results, or the reason why there are none."""
    python = os.environ.get("FASTTREE_PYTHON314") if library in ON_PYTHON_314 else sys.executable
    if python is None:
        return "not run: set FASTTREE_PYTHON314 to a Python 3.14 that has it"
    command = [python, "-m", "benchmarks.compare.measure", name, library, str(options.threads)]
    env = os.environ | {"OMP_NUM_THREADS": str(options.threads)}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=options.limit, env=env
        )
    except subprocess.TimeoutExpired:
        return f"stopped after {options.limit} s"
    if done.returncode:
        return "failed: " + (done.stderr.strip().splitlines() or ["no message"])[-1]
    return json.loads(done.stdout.splitlines()[-1])


def seconds(value):
    return (
        f"{value:.3g} s"
        if value >= 1
        else f"{value * 1e3:.3g} ms"
        if value >= 1e-3
        else f"{value * 1e6:.3g} µs"
    )


def report(name, results):
    ours, peers = results.pop("fasttree"), {k: v for k, v in results.items() if isinstance(v, dict)}
    for step, target in WORKLOADS[name].targets.items() if isinstance(ours, dict) else ():
        times = {k: v[step] for k, v in peers.items() if step in v and k != NOT_A_TARGET}
        if times:
            fastest = min(times, key=times.get)
            ratio = times[fastest] / ours[step]
            verdict = (
                "" if target is None else f" (target {target}x{', MISSED' * (ratio < target)})"
            )
            print(f"=> {name}, {step}: {ratio:.1f}x {fastest}{verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", choices=list(WORKLOADS), help="the targets by default"
    )
    parser.add_argument("--corners", action="store_true", help="the awkward inputs instead")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--peers", nargs="*", help="instead of each workload's own; sklearn is one")
    parser.add_argument("--limit", type=int, default=120, help="seconds for one library's process")
    options = parser.parse_args()
    for name in options.workloads or (CORNERS if options.corners else TARGETS):
        results = {}
        for library in (
            "fasttree",
            *(WORKLOADS[name].peers if options.peers is None else options.peers),
        ):
            shown = results[library] = run(name, library, options)
            if isinstance(shown, dict):
                shown = ", ".join(
                    f"{k} {f'{v:.5g}' if k == 'quality' else seconds(v)}" for k, v in shown.items()
                )
            print(f"{name:20} {library:19} {shown}", flush=True)
        report(name, results)


if __name__ == "__main__":
    main()
