"""Draw a diagram with matplotlib. Lengths are points at full size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Annotation

from fasttree.export.canvas import LEADING, Canvas, measure
from fasttree.export.cards import WHITE, Card, Diagram
from fasttree.export.colours import FAINT, INK, LINE, TRACK
from fasttree.export.layout import centres

HEADING, BODY, SMALL = 10.0, 9.0, 8.0  # font sizes
PAD, GAP, MARGIN, BAR, CORNER = 5.0, 10.0, 8.0, 6.0, 4.0
NARROWEST_CARD, SHORTEST_EDGE, WIDEST_EDGE = 64.0, 28.0, 11.0
EDGE_SLOPE = 0.16  # a longer edge drops further, so that siblings' edges stay apart
LARGEST_FIGURE = 50.0  # inches; a larger diagram is scaled down to it


class Size(NamedTuple):
    """A card's box, the width that it needs with its labels, and the heights of its parts."""

    width: float
    height: float
    slot: float
    heading: float
    body: float
    branch: float


def _size(card: Card) -> Size:
    heading, body = measure(card.heading, HEADING, bold=True), measure(card.body, BODY)
    branch, mark = measure(card.branch, BODY), measure(card.mark, SMALL)
    width = max(heading[0], body[0], NARROWEST_CARD if card.bar else 0) + 2 * PAD
    height = heading[1] + body[1] + 2 * PAD + (BAR + PAD / 2 if card.bar else 0)
    return Size(width, height, max(width, branch[0], mark[0]), heading[1], body[1], branch[1])


class Rows(NamedTuple):
    """At each depth, where the edges start, where the labels above the boxes do, and the boxes."""

    edges: Any
    labels: Any
    boxes: Any
    bottom: float


def _rows(cards: list[Card], sizes: list[Size], x: Any) -> Rows:
    """Give edges, labels and boxes bands of their own, so that none can cross another."""
    bands = np.zeros((max(card.depth for card in cards) + 1, 3))
    for at, (card, size) in enumerate(zip(cards, sizes, strict=True)):
        edge = max(SHORTEST_EDGE, EDGE_SLOPE * abs(x[at] - x[card.parent])) if card.depth else 0
        label = size.branch + PAD if card.branch else 0
        box = size.height + (2 * PAD + SMALL * LEADING if card.mark else 0)
        bands[card.depth] = np.maximum(bands[card.depth], (edge, label, box))
    ends = MARGIN + bands.cumsum().reshape(bands.shape)
    return Rows(ends[:, 0] - bands[:, 0], ends[:, 0], ends[:, 1], float(ends[-1, -1]))


def _edge(card: Card, points: list[tuple[float, float]]) -> PathPatch:
    """Return a branch: straight down out of its parent's band, across, and down to its label."""
    start, (x0, y0), (x1, y1), stop = points
    bend = [(x0, y0), (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    codes = [Path.MOVETO, Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO]
    width = 1 + (WIDEST_EDGE - 1) * card.share
    return PathPatch(Path([start, *bend, stop], codes), fill=False, ec=LINE, lw=width)


def _box(card: Card, size: Size, x: float, top: float, rounded: bool) -> list[Any]:
    """Return a card's frame and its bar."""
    left, style = x - size.width / 2, f"round,pad=0,rounding_size={CORNER * rounded}"
    shapes: list[Any] = [
        FancyBboxPatch((left, top), size.width, size.height, style, fc=card.fill, ec=FAINT, lw=0.7)
    ]
    length = min(size.width - 2 * PAD, NARROWEST_CARD)  # all alike, so that they compare
    y = top + size.height - PAD - BAR
    for start, stop, colour in [(0, 1, TRACK), *card.bar] if card.bar else []:
        corner = x + (start - 0.5) * length, y
        shapes.append(Rectangle(corner, (stop - start) * length, BAR, fc=colour, lw=0))
    if card.mark:
        below = top + size.height
        stub = Path([(x, below), (x, below + 1.6 * PAD)])
        shapes.append(PathPatch(stub, fill=False, ec=FAINT, lw=1, ls=":"))
    return shapes


def _write_card(canvas: Canvas, card: Card, size: Size, x: float, top: float) -> list[Annotation]:
    """Write in and around a card's box."""
    below = top + size.height + 2 * PAD
    parts = [
        (card.heading, top + PAD + size.heading / 2, HEADING, INK, "bold"),
        (card.body, top + PAD + size.heading + size.body / 2, BODY, INK, "normal"),
        (card.branch, top - (PAD + size.branch) / 2, BODY, INK, "normal"),
        (card.mark, below + SMALL * LEADING / 2, SMALL, FAINT, "normal"),
    ]
    return [
        canvas.write(x, y, text, font_size, color=colour, weight=weight)
        for text, y, font_size, colour, weight in parts
        if text
    ]


class Caption(NamedTuple):
    """An item of the legend or a note, placed from the top left corner of them all."""

    x: float
    y: float
    width: float
    colour: str
    text: str


def _captions(diagram: Diagram, width: float) -> list[Caption]:
    """Flow the legend into lines of some width, and give each note a line below."""
    captions, x, y, step = [], 0.0, 2 * GAP, SMALL * LEADING + 2
    for colour, text in diagram.legend:
        needed = measure(text, SMALL)[0] + (step if colour else 0)
        if x and x + needed > width:
            x, y = 0.0, y + step
        captions.append(Caption(x, y, needed, colour, text))
        x += needed + GAP
    for line, note in enumerate(diagram.notes, start=bool(captions)):
        captions.append(Caption(0, y + line * step, measure(note, SMALL)[0], "", note))
    return captions


def _write_captions(canvas: Canvas, captions: Sequence[Caption], top: float) -> list[Any]:
    """Write the legend and the notes, and return the legend's swatches."""
    swatches = []
    for x, y, _, colour, text in captions:
        indent = SMALL * 1.4 if colour else 0
        canvas.write(MARGIN + x + indent, top + y, text, SMALL, ha="left", color=FAINT)
        if colour:
            swatches.append(
                Rectangle((MARGIN + x, top + y - SMALL / 2), SMALL, SMALL, fc=colour, lw=0)
            )
    return swatches


def _new_axes(width: float, height: float) -> Axes:
    per_inch = max(72, max(width, height) / LARGEST_FIGURE)
    figure = pyplot.figure(figsize=(width / per_inch, height / per_inch), facecolor=WHITE)
    return figure.add_axes((0, 0, 1, 1))


def draw(
    diagram: Diagram, ax: Axes | None, fontsize: float | None = None
) -> tuple[Axes, list[Annotation]]:
    """Fit a diagram to some axes, or to a new figure. Return the axes and the cards' texts."""
    cards = diagram.cards
    sizes = [_size(card) for card in cards]
    x = centres([card.parent for card in cards], [size.slot for size in sizes], GAP)
    tree_width = max(at + size.slot / 2 for at, size in zip(x, sizes, strict=True))
    captions, rows = _captions(diagram, max(tree_width, 300)), _rows(cards, sizes, x)
    width = max([tree_width, *(c.x + c.width for c in captions)]) + 2 * MARGIN
    height = rows.bottom + (captions[-1].y + SMALL if captions else 0) + MARGIN
    x += (width - tree_width) / 2

    ax = _new_axes(width, height) if ax is None else ax
    canvas = Canvas(ax, width, height, fontsize and fontsize / BODY)
    edges, shapes, texts = [], _write_captions(canvas, captions, rows.bottom), []
    for at, (card, size) in enumerate(zip(cards, sizes, strict=True)):
        depth, top = card.depth, rows.boxes[card.depth]
        shapes += _box(card, size, x[at], top, diagram.rounded)
        texts += _write_card(canvas, card, size, x[at], top)
        if depth:
            source, above = x[card.parent], cards[card.parent]
            start = rows.boxes[depth - 1] + sizes[card.parent].height
            stop = top - (size.branch + PAD if card.branch else 0)
            points = [(source, rows.edges[depth] if above.mark else start)]
            points += [(source, rows.edges[depth]), (x[at], rows.labels[depth]), (x[at], stop)]
            edges.append(_edge(card, points))
    for patches in filter(None, (edges, shapes)):
        canvas.add(PatchCollection(patches, match_original=True, capstyle="butt"))
    canvas.rescale()
    return ax, texts
