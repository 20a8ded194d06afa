"""Pictures with matplotlib: of a tree, of importances, and of a pruning curve."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from fasttree.data.checks import check_whole, is_whole, require
from fasttree.export.cards import describe, wrap
from fasttree.export.colours import FAINT, PALETTE, TRACK
from fasttree.export.extras import require_extra
from fasttree.export.outline import Outline, Subject
from fasttree.export.wording import TYPESET, percent_text, printable
from fasttree.tree import Tree
lazy from fasttree.export.canvas import LITERAL
lazy from fasttree.export.drawing import draw

# What one picture holds before it stops being readable.
MOST_ENDS, MOST_DEPTH, MOST_BRANCHES, MOST_LEVELS = 16, 8, 32, 12


def pyplot_for(ax: Any) -> Any:
    """Return pyplot, having checked that `ax` is None or its axes."""
    pyplot = require_extra("matplotlib.pyplot", "plot")
    if ax is not None and not isinstance(ax, pyplot.Axes):
        raise TypeError(f"ax must be matplotlib Axes or None, not {ax!r}")
    return pyplot


def _fitting_depth(tree: Tree) -> int:
    """Return the greatest depth at which a cut leaves a readable number of boxes, or 1."""
    depths = tree.depths[tree.joint == 0]
    at_depth = np.bincount(depths)[: MOST_DEPTH + 1]
    leaves = np.bincount(tree.depths[tree.children_left < 0])[: len(at_depth)]
    ends = at_depth + leaves.cumsum() - leaves
    return max(int((ends <= MOST_ENDS).sum()) - 1, 1)


def plot_nodes(subject: Subject, max_depth: int | Literal["auto"] | None, ax: Axes | None) -> Axes:
    """Draw a tree. "auto" cuts it to what one picture holds, and None draws every node."""
    pyplot_for(ax)
    valid = is_whole(max_depth) or max_depth is None or max_depth == "auto"
    require("max_depth", max_depth, valid, "'auto', None or an integer of at least 0")
    if max_depth == "auto":
        outline = Outline(subject, _fitting_depth(subject.tree), max_branches=MOST_BRANCHES)
    else:
        outline = Outline(subject, max_depth)
    return draw(describe(outline, TYPESET._replace(max_levels=MOST_LEVELS)), ax)[0]


def _chart(ax: Axes | None, height: float, grid: Literal["x", "y"]) -> Axes:
    pyplot = pyplot_for(ax)
    ax = ax or pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color=TRACK)
    ax.set_axisbelow(True)
    return ax


def plot_importances(
    importances: NDArray[np.float64],
    name: Callable[[int], Any],
    max_features: int | None = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bar for each of the columns that matter most, and one for the rest together."""
    check_whole("max_features", max_features, 1, optional=True)
    order = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances) or None]
    shown, rest = order[:max_features], order[len(order[:max_features]) :]
    labels = [wrap(printable(name(feature)), 40) for feature in shown.tolist()]
    shares, colours = importances[shown].tolist(), [PALETTE[0]] * len(shown)
    if len(rest):
        labels.append(f"{len(rest):,} more")
        shares.append(float(importances[rest].sum()))
        colours.append(FAINT)
    ax = _chart(ax, 0.9 + 0.28 * len(labels), "x")
    bars = ax.barh(range(len(labels)), shares, color=colours)
    ax.bar_label(bars, [percent_text(share) for share in shares], padding=3, color=FAINT, **LITERAL)
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set(xlabel="share of the fall in impurity", xlim=(0, 1.12 * max(shares) or 1))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def _plot_errors(table: pd.DataFrame, n_leaves: int | None, ax: Axes) -> None:
    table = table.sort_values("n_leaves")
    leaves, error, spread = (table[c].to_numpy(float) for c in ("n_leaves", "error", "std_error"))
    ax.plot(leaves, error, color=PALETTE[0], marker="." if len(table) < 60 else "")
    band = error - spread, error + spread
    ax.fill_between(leaves, *band, color=PALETTE[0], alpha=0.2, lw=0, label="± 1 standard error")
    best = int(error.argmin())
    ax.axhline(band[1][best], color=FAINT, ls=":", label="least error + 1 standard error")
    if n_leaves is not None:
        ax.axvline(n_leaves, color=PALETTE[1], label=f"this tree: {n_leaves:,} leaves")
    if leaves[-1] > 30:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="leaves", ylabel="cross-validated error")
    ax.legend(frameon=False)


def _plot_path(path: Mapping[str, Any], ax: Axes) -> None:
    alphas = np.asarray(path["ccp_alphas"], float)
    marker = "." if len(alphas) < 60 else ""
    ax.step(alphas, path["impurities"], where="post", color=PALETTE[0], marker=marker)
    if len(alphas) > 10 and alphas[-1] > 0:  # alphas crowd near 0, and start there
        least = max(alphas[alphas > 0].min(), alphas[-1] * 1e-6)
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.3)
        ax.set_xlim(0, 2 * alphas[-1])
    ax.set(xlabel="ccp_alpha", ylabel="total impurity of the leaves")


def plot_pruning(path: Any, n_leaves: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a table of cross-validated errors, or a cost-complexity path."""
    is_table = isinstance(path, pd.DataFrame) and {"n_leaves", "error", "std_error"} <= set(path)
    if not is_table and not (
        isinstance(path, Mapping) and {"ccp_alphas", "impurities"} <= set(path)
    ):
        raise TypeError("path must be a cv_table_, or what cost_complexity_pruning_path returns")
    ax = _chart(ax, 4, "y")
    if is_table:
        _plot_errors(path, n_leaves, ax)
    else:
        _plot_path(path, ax)
    return ax
