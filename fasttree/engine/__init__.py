"""The tree engine, for ensembles: bin once, grow many, from many threads.

It does not import scikit-learn. docs/engine.md builds a booster on it.
"""

from fasttree.data.dataset import Dataset
from fasttree.data.targets import Gradients, Labels, Target, Values
from fasttree.engine.growing import clip_values, fill, grow
from fasttree.engine.params import TreeParams
from fasttree.engine.progress import Progress
from fasttree.engine.rounds import add_steps, cross_entropy
from fasttree.kernels.runtime.threads import Stop, thread_count
from fasttree.tree import Tree, predict_many

__all__ = [
    "Dataset",
    "Gradients",
    "Labels",
    "Progress",
    "Stop",
    "Target",
    "Tree",
    "TreeParams",
    "Values",
    "add_steps",
    "clip_values",
    "cross_entropy",
    "fill",
    "grow",
    "predict_many",
    "thread_count",
]
