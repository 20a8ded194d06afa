"""A matplotlib drawing whose text keeps its proportion to the shapes, at any size and zoom."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

from fasttree.export.colours import INK

LEADING = 1.25  # a line's height, in font sizes
SLACK = 1.06  # hinting makes small text a little wider than its outline
SMALLEST = 1.0  # points; matplotlib draws nothing smaller
# Users' text is neither mathtext nor TeX.
LITERAL: frozendict[str, Any] = frozendict(parse_math=False, usetex=False)


def measure(text: str, size: float, bold: bool = False) -> tuple[float, float]:
    """Return the width and height of some lines of text, in points."""
    if not text:
        return 0.0, 0.0
    font, lines = FontProperties(size=size, weight="bold" if bold else "normal"), text.split("\n")
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return max(widths) * SLACK, len(lines) * size * LEADING


class Canvas(Artist):
    """Axes in units of points at full size, with y downward. Each draw resizes text and lines.

    With a `text_scale`, text keeps that multiple of its size instead, and may then overlap.
    """

    zorder = -100

    def __init__(self, ax: Axes, width: float, height: float, text_scale: float | None) -> None:
        super().__init__()
        self.ax, self._text_scale = ax, text_scale
        self._texts: list[tuple[Annotation, float]] = []
        self._strokes: list[tuple[Any, Any]] = []
        ax.clear()
        ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
        ax.set_axis_off()
        ax.add_artist(self)
        self.set_in_layout(False)

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> Annotation:
        """Add text, centred on a point unless the style says otherwise."""
        style = {"ha": "center", "va": "center", "color": INK, "linespacing": 1.15, **style}
        written = self.ax.annotate(text, (x, y), size=size, **style, **LITERAL)
        written.set_in_layout(False)
        self._texts.append((written, size))
        return written

    def add(self, collection: Any) -> None:
        """Add a collection of shapes, whose line widths are meant for full size."""
        self.ax.add_collection(collection, autolim=False)
        self._strokes.append((collection, collection.get_linewidth()))

    def rescale(self) -> None:
        """Fit the text and lines to the present size of the axes."""
        self.ax.apply_aspect()
        (left, _), (right, _) = self.ax.transData.transform([(0, 0), (1, 0)])
        scale = abs(right - left) * 72 / self.ax.figure.dpi
        for text, size in self._texts:
            text.set_fontsize(max(size * (self._text_scale or scale), SMALLEST))
        for collection, widths in self._strokes:
            collection.set_linewidth([width * scale for width in widths])

    def draw(self, renderer: Any) -> None:
        self.rescale()
