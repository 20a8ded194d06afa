"""A tree worded as scikit-learn words it, for the functions that stand in for its exporters."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fasttree.data.fields import Field
from fasttree.export.cards import WHITE, Card, Diagram, wrap
from fasttree.export.colours import OTHER, Colours, tint
from fasttree.export.outline import Entry, Outline, Subject
from fasttree.export.thresholds import CROWDED, TIMES, Gap, exact_text, safe_range, short_text
from fasttree.export.wording import Signs

ALIGNED = Signs(above="> ")
MOST_DECIMALS = 20  # a threshold that needs more reads better with an exponent


def _single_midpoint(gap: Gap) -> float:
    """Return the threshold that scikit-learn finds in float32, so that ties round as there."""
    if gap.threshold != gap.low / 2 + gap.high / 2 or max(-gap.low, gap.high) > 1e38:
        return gap.threshold
    return float(np.float32(gap.low)) / 2 + float(np.float32(gap.high)) / 2


def rounded_text(decimals: int, padded: bool, field: Field, gap: Gap) -> str:
    """Return a threshold to some decimals, or to more if a training row would change sides."""
    if field.kind in TIMES:
        return short_text(field, gap)
    low, high = safe_range(field, gap) if gap.is_open else (gap.threshold, gap.threshold)
    if abs(gap.threshold) < CROWDED[0]:
        starts = _single_midpoint(gap), gap.threshold
        for places in range(decimals, max(decimals, MOST_DECIMALS) + 1):
            for rounded in (round(start, places) for start in starts):
                if low <= rounded < high or rounded == gap.threshold == high == low:
                    return f"{rounded:.{places}f}" if padded else repr(rounded)
    return short_text(field, gap) if gap.is_open else exact_text(field, gap)


def _heights(subject: Subject) -> list[int]:
    """Return the number of nodes on the longest path down from each node."""
    tree = subject.tree
    deepest, parents = tree.depths.tolist(), tree.parents.tolist()
    for node in range(tree.node_count - 1, 0, -1):
        deepest[parents[node]] = max(deepest[parents[node]], deepest[node])
    return (np.array(deepest) - tree.depths + 1).tolist()


def _leaf_text(subject: Subject, node: int, decimals: int, show_weights: bool) -> str:
    tree = subject.tree

    def listed(values: np.ndarray) -> str:
        return "[" + ", ".join(f"{value:.{decimals}f}" for value in values.tolist()) + "]"

    if subject.classes is None:
        return f"value: {listed(tree.value[node, :, 0])}"
    text = f"class: {subject.prediction(node)}"
    if not show_weights:
        return text
    weights = tree.value[node] * tree.weighted_n_node_samples[node]
    lists = (listed(row[: len(c)]) for row, c in zip(weights, subject.classes, strict=True))
    return f"weights: {', '.join(lists)} {text}"


def report(subject: Subject, max_depth: int, spacing: int, decimals: int, weights: bool) -> str:
    """Return the text of `export_text`."""
    outline = Outline(subject, max_depth + 1, partial(rounded_text, decimals, True))
    heights = _heights(subject) if subject.tree.max_depth > max_depth + 1 else []
    lines = []

    def write(depth: int, text: str) -> None:
        lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n")

    for entry in outline.entries:
        if entry.depth:
            write(entry.depth - 1, outline.condition(entry, ALIGNED))
        if entry.is_leaf:
            write(entry.depth, _leaf_text(subject, entry.node, decimals, weights))
        elif entry.hidden:
            write(entry.depth, f"truncated branch of depth {heights[entry.node]}")
    return "".join(lines)


class Style(NamedTuple):
    """The arguments that `export_graphviz` and `plot_tree` share. No `criterion` hides impurity."""

    max_depth: int | None
    label: str
    filled: bool
    criterion: str | None
    show_class: bool
    node_ids: bool
    proportion: bool
    rounded: bool
    precision: int
    fill_colors: Sequence[str] | None
    signs: Signs


def _value_text(subject: Subject, node: int, style: Style) -> str:
    tree, whole = subject.tree, False
    value = tree.value[node]
    if subject.classes is not None and not style.proportion:
        value = value * tree.weighted_n_node_samples[node]
        whole = value.max() < CROWDED[0] and (abs(value - value.round()) <= 1e-12 * value).all()
    rounded = (value.round().astype(np.int64) if whole else value.round(style.precision)).tolist()
    rows = [str(row[:size]) for row, size in zip(rounded, tree.n_classes, strict=True)]
    if len(rows) > 1:
        return "[" + "\n".join(rows) + "]"
    return str(rounded[0][0]) if subject.classes is None else wrap(rows[0], 75)


def _body(subject: Subject, entry: Entry, question: str, style: Style) -> str:
    tree, node = subject.tree, entry.node
    count, total = int(tree.n_node_samples[node]), int(tree.n_node_samples[0])
    lines = [("node ", f"#{node}")] * style.node_ids + [("", question)] * bool(question)
    if style.criterion is not None:
        impurity = round(float(tree.impurity[node]), style.precision) + 0.0
        lines.append((f"{style.criterion} = ", str(impurity)))
    samples = f"{100 * count / (total or 1):.1f}%" if style.proportion else str(count)
    lines += [("samples = ", samples), ("value = ", _value_text(subject, node, style))]
    if style.show_class:
        lines.append(("class = ", subject.prediction(node)))
    labelled = style.label == "all" or (style.label == "root" and node == 0)
    return "\n".join(label * labelled + text for label, text in lines)


def _fill(colours: Colours, node: int, style: Style) -> str:
    """Return a node's colour: its class's, and deeper the further that class leads."""
    subject = colours.subject
    if subject.chosen is None:
        given = style.fill_colors
        return tint(given[0], colours.height(node)) if given else colours.fill(node)
    place, shares = int(subject.chosen[node, 0]), np.sort(subject.tree.value[node, 0])
    second = shares[-2] if len(shares) > 1 else 0
    lead = float((shares[-1] - second) / (1 - second))
    if style.fill_colors:
        return tint(style.fill_colors[place], lead)
    return tint(colours.by_class.get(place, OTHER), 0.55 * lead)


def boxes(subject: Subject, style: Style) -> Diagram:
    """Return a diagram whose boxes hold a question, which is true for the left branch.

    A multiway split holds its column's name instead, and its branches give the answers.
    """
    cut = None if style.max_depth is None else style.max_depth + 1
    outline = Outline(subject, cut, partial(rounded_text, style.precision, False))
    entries, cards = outline.entries, []
    colours = Colours(subject, [entry.node for entry in entries])
    fans = np.bincount([entry.parent for entry in entries[1:]], minlength=len(entries))
    for at, entry in enumerate(entries):
        branch, question, fill = "", "", WHITE
        if entry.depth and fans[entry.parent] > 2:
            branch = wrap(outline.condition(entry, style.signs, named=False))
        elif entry.depth == 1:
            branch = "False" if entry.is_last else "True"
        if fans[at] == 2:
            question = wrap(outline.condition(entries[at + 1], style.signs), 60)
        elif fans[at]:
            question = subject.name(int(subject.tree.feature[entry.node]))
        is_cut = entry.depth == cut
        body = "(...)" if is_cut else _body(subject, entry, question, style)
        if style.filled:
            fill = "#c0c0c0" if is_cut else _fill(colours, entry.node, style)
        cards.append(
            Card(entry.node, entry.parent, entry.depth, not fans[at], branch, "", body, fill)
        )
    return Diagram(cards, rounded=style.rounded)
