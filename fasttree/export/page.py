"""A tree as one web page that needs nothing else. Its script builds only the rows that are open."""

import html
import json
from importlib import resources
from typing import Any

from fasttree.export.colours import Colours
from fasttree.export.outline import Outline, Subject
from fasttree.export.wording import TYPESET, count_text

BAR_STEPS = 1000
# Inside a script element, nothing but "<" can start markup.
IN_SCRIPT = str.maketrans({"<": "\\u003c"})
ROW_HEIGHT, FRAME, TALLEST = 26, 200, 600  # pixels, for a notebook's frame


class Page(str):
    """A whole HTML document. A notebook shows it in a frame, apart from its own styles."""

    height = TALLEST

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Decision tree" sandbox="allow-scripts" srcdoc="{html.escape(self)}" '
            f'style="width: 100%; height: {self.height}px; border: 0"></iframe>'
        )


def _data(subject: Subject, title: str) -> dict[str, Any]:
    """Return what page.js reads. Its comment describes a node."""
    outline, tree = Outline(subject), subject.tree
    colours = Colours(subject, [entry.node for entry in outline.entries])
    palette: dict[str, int] = {}
    nodes = []
    for entry in outline.entries:
        bar = [
            (round(start * BAR_STEPS), round(stop * BAR_STEPS), palette.setdefault(c, len(palette)))
            for start, stop, c in colours.bar(entry.node)
        ]
        condition, node = outline.condition(entry, TYPESET) or "all rows", entry.node
        words = subject.prediction(node), subject.confidence(node), subject.rows(node)
        nodes.append((entry.parent, node, condition, *words, bar))
    return {
        "title": title,
        "summary": f"{count_text(tree.n_leaves, 'leaf', 'leaves')}, depth {tree.max_depth:,}",
        "legend": colours.legend,
        "notes": outline.notes,
        "palette": list(palette),
        "nodes": nodes,
    }


def tree_page(subject: Subject, title: str) -> Page:
    """Return the page of a tree."""
    data, files = _data(subject, title), resources.files(__package__)
    parts = {name: files.joinpath(f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    parts["data"] = json.dumps(data, separators=(",", ":")).translate(IN_SCRIPT)
    page = Page(files.joinpath("page.html").read_text("utf-8").format_map(parts))
    page.height = min(FRAME + ROW_HEIGHT * len(data["nodes"]), TALLEST)
    return page
