"""Time one library on one workload, in a process of its own, and print the result as JSON."""

import json
import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.compare import libraries
from benchmarks.compare.workloads import WORKLOADS

SHAP_ROWS, WARM_ROWS = 20_000, 5000
# A step is repeated for SECONDS, and at least twice unless it is SLOW. The best counts.
SECONDS, SLOW = 1.5, 8


def best_time(call):
    times = []
    while sum(times) < (SECONDS if len(times) > 1 else SLOW) and len(times) < 2000:
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def quality(job, y, scores):
    """Return the AUC, one class against the rest if there are several, or the RMSE."""
    if not job.classes:
        return float(np.sqrt(np.mean((scores - y) ** 2)))
    if job.classes > 2:
        return float(np.mean([roc_auc_score(y == k, scores[:, k]) for k in range(job.classes)]))
    return float(roc_auc_score(y, scores if scores.ndim == 1 else scores[:, 1]))


def measure(name, library, threads):
    job = WORKLOADS[name]
    steps, (X, y, X_held, y_held) = getattr(libraries, library)(job, threads), job.data()
    warm = steps["fit"](X[:WARM_ROWS], y[:WARM_ROWS])
    if library == "fasttree" and "shap" in job.targets:
        steps["shap"](warm, X[:10])
    if library == "fasttree" and "predict" in job.targets:
        steps["predict"](warm, X[:WARM_ROWS])
    result = {}
    result["fit"], model = best_time(lambda: steps["fit"](X, y))
    rows = {"predict": X[: job.predicted_rows], "one row": X[:1], "shap": X[:SHAP_ROWS]}
    steps["one row"] = steps.get("predict")
    for step in rows.keys() & job.targets.keys() & steps.keys():
        result[step], _ = best_time(lambda step=step: steps[step](model, rows[step]))
    if "binned fit" in job.targets and "bin" in steps:
        binned = steps["bin"](X, y)
        result["binned fit"], _ = best_time(lambda: steps["binned fit"](binned))
    if job.model != "tree":
        result["quality"] = quality(
            job, y_held, steps.get("score", steps["one row"])(model, X_held)
        )
    return result


if __name__ == "__main__":
    print("\n" + json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
