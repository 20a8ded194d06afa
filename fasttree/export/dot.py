"""A diagram in Graphviz's DOT language."""

from collections.abc import Iterator

from fasttree.export.cards import Card, Diagram, describe
from fasttree.export.colours import FAINT, LINE
from fasttree.export.outline import Outline, Subject
from fasttree.export.wording import TYPESET

# Graphviz expands backslashes and entities even in plain labels.
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
PIECE = 2000  # characters; Graphviz's scanner refuses a string of more than 16 kB
WIDEST_EDGE = 8


def quoted(text: str) -> str:
    """Return any text as a DOT string."""
    pieces = (text[at : at + PIECE] for at in range(0, len(text) or 1, PIECE))
    return " + ".join(f'"{piece.translate(ESCAPES)}"' for piece in pieces)


def _statements(cards: list[Card]) -> Iterator[str]:
    for card in cards:
        label = quoted("\n".join(filter(None, (card.heading, card.body, card.mark))))
        dashed = ', style="filled,rounded,dashed"' if card.mark else ""
        yield f'{card.node} [label={label}, fillcolor="{card.fill}"{dashed}] ;'
        if card.parent >= 0:
            width = 1 + (WIDEST_EDGE - 1) * card.share
            edge = f"{cards[card.parent].node} -> {card.node}"
            yield f"{edge} [label={quoted(card.branch)}, penwidth={width:.2g}] ;"


def diagram_dot(
    diagram: Diagram, font: str = "helvetica", rotate: bool = False, align_leaves: bool = False
) -> str:
    """Return a diagram as a digraph whose nodes have the tree's numbers."""
    typeface, style = f"fontname={quoted(font)}", "filled,rounded" if diagram.rounded else "filled"
    notes = quoted("\n".join(["", *diagram.notes]))
    lines = [
        "digraph Tree {",
        f'graph [ordering=out, label={notes}, {typeface}, fontsize=11, fontcolor="{FAINT}"] ;',
        f'node [shape=box, style="{style}", color="{FAINT}", {typeface}] ;',
        f'edge [arrowhead=none, color="{LINE}", {typeface}, fontsize=12] ;',
        *["rankdir=LR ;"] * rotate,
        *_statements(diagram.cards),
    ]
    if align_leaves:
        leaves = "; ".join(str(card.node) for card in diagram.cards if card.is_leaf)
        lines.append(f"{{rank=same ; {leaves}}} ;")
    return "\n".join([*lines, "}"])


def tree_dot(subject: Subject, max_depth: int | None = None) -> str:
    """Return a tree as a digraph."""
    return diagram_dot(describe(Outline(subject, max_depth), TYPESET))
