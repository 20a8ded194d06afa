"""A tree as indented text."""

from fasttree.export.outline import Outline, Subject, hidden_text
from fasttree.export.thresholds import exact_text, short_text


def tree_text(subject: Subject, max_depth: int | None = None, exact: bool = False) -> str:
    """Return a line for each node, and then the notes on missing values."""
    outline = Outline(subject, max_depth, exact_text if exact else short_text)
    lines: list[str] = []
    margins = [""]  # what stands before the branches of the open node at each depth
    for entry in outline.entries:
        line = "all rows"
        if entry.depth:
            margin = margins[entry.depth - 1]
            margins[entry.depth :] = [margin + ("    " if entry.is_last else "│   ")]
            line = margin + ("└── " if entry.is_last else "├── ") + outline.condition(entry)
        if entry.is_leaf:
            line += f" → {subject.outcome(entry.node, exact)}"
        elif entry.hidden:
            line += f" {hidden_text(entry)}, overall {subject.outcome(entry.node, exact)}"
        elif subject.has_counts:
            line += f" ({subject.rows(entry.node)})"
        lines.append(line)
    notes = outline.notes
    return "\n".join([*lines, *[""] * bool(notes), *notes])
