"""What each box of a diagram says, for matplotlib and for Graphviz to draw."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from fasttree.export.colours import Colours, Segment
from fasttree.export.outline import Outline, hidden_text
from fasttree.export.wording import Signs

LINE_LENGTH = 26  # characters; wider labels spread a tree faster than taller ones
WHITE = "#ffffff"


class Card(NamedTuple):
    """A box. `parent` is a place among the cards, and `branch` labels the edge from it."""

    node: int
    parent: int
    depth: int
    is_leaf: bool
    branch: str
    heading: str
    body: str
    fill: str = WHITE
    share: float = 0.0  # of the root's rows, which sets the width of its edge
    bar: Sequence[Segment] = ()
    mark: str = ""  # says what was cut off below it


class Diagram(NamedTuple):
    """Cards, each after its parent, and what is written below them."""

    cards: list[Card]
    legend: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    rounded: bool = True


def wrap(text: str, length: int = LINE_LENGTH) -> str:
    """Break a line between the items of a list, and inside an item only if that is too long."""
    if len(text) <= length:
        return text
    lines: list[str] = []
    for item in re.split(r"(?<=,) | (?=\(or missing\)$)", text):
        if lines and len(lines[-1]) + len(item) < length:
            lines[-1] += f" {item}"
        else:
            lines += textwrap.wrap(item, length, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines)


def describe(outline: Outline, signs: Signs) -> Diagram:
    """Return a diagram whose splits name a column, and whose branches give the answers."""
    subject, tree = outline.subject, outline.subject.tree
    colours = Colours(subject, [entry.node for entry in outline.entries])
    cards = []
    for at, entry in enumerate(outline.entries):
        node = entry.node
        asks = at + 1 < len(outline.entries) and outline.entries[at + 1].parent == at
        heading = subject.name(int(tree.feature[node])) if asks else subject.prediction(node)
        cards.append(
            Card(
                node=node,
                parent=entry.parent,
                depth=entry.depth,
                is_leaf=entry.is_leaf,
                branch=wrap(outline.condition(entry, signs, named=False)),
                heading=wrap(heading),
                body=subject.rows(node) if asks else subject.support(node),
                fill=WHITE if asks else colours.fill(node),
                share=int(tree.n_node_samples[node]) / max(int(tree.n_node_samples[0]), 1),
                bar=colours.bar(node),
                mark=hidden_text(entry) if entry.hidden else "",
            )
        )
    return Diagram(cards, colours.legend, outline.notes)
