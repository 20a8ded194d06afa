"""The colours and bars that stand for a node's classes or values in every picture."""

from typing import NamedTuple

import numpy as np

from fasttree.export.outline import Subject
from fasttree.export.wording import printable

# Okabe and Ito's colours and an indigo, which stay apart under each common colour blindness.
PALETTE = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288"
INK, FAINT, LINE, TRACK, OTHER = "#1f2328", "#59636e", "#b6bec8", "#e6e9ed", "#9a9a9a"
DEEPEST_TINT = 0.3  # dark text stays easy to read on it
MARK_WIDTH = 0.03  # of the mark for a predicted value, as a share of the bar


class Segment(NamedTuple):
    """A coloured part of a bar that runs from 0 to 1."""

    start: float
    stop: float
    colour: str


def tint(colour: str, strength: float) -> str:
    """Mix a `#rrggbb` colour with white."""
    return "#" + bytes(round(255 + (c - 255) * strength) for c in bytes.fromhex(colour[1:])).hex()


SPREAD = tint(PALETTE[0], 0.45)


class Colours:
    """Paints the nodes by their first output. Beyond the palette, the rarest classes are grey."""

    def __init__(self, subject: Subject, nodes: list[int]) -> None:
        self.subject, self._value = subject, subject.tree.value[:, 0]
        self.by_class: dict[int, str] = {}
        self.legend: list[tuple[str, str]] = []
        if subject.classes is None:
            self._scale_values(nodes)
        else:
            self._choose_classes(nodes)
        if subject.tree.n_outputs > 1:
            self.legend.append(("", "(first output)"))

    def _choose_classes(self, nodes: list[int]) -> None:
        subject = self.subject
        assert subject.classes is not None and subject.chosen is not None
        labels = subject.classes[0]
        predicted = np.isin(np.arange(len(labels)), subject.chosen[nodes, 0])
        rank = predicted + self._value[0, : len(labels)] / 2
        kept = np.sort(np.argsort(-rank, kind="stable")[: len(PALETTE)])
        self.by_class = dict(zip(kept.tolist(), PALETTE, strict=False))
        self.legend = [(colour, printable(labels[at])) for at, colour in self.by_class.items()]
        if others := len(labels) - len(kept):
            self.legend.append((OTHER, f"{others:,} more"))

    def _scale_values(self, nodes: list[int]) -> None:
        subject, values = self.subject, self._value[nodes, 0]
        spread = 0 if subject.spread is None else np.nan_to_num(subject.spread[nodes], posinf=0)
        self._low, self._high = float((values - spread).min()), float((values + spread).max())
        self.legend = [(PALETTE[0], "prediction")]
        if np.any(spread):
            self.legend.append((SPREAD, f"± {subject.spread_name}"))
        ends = subject.value_text(self._low), subject.value_text(self._high)
        self.legend.append(("", "on a scale from {} to {}".format(*ends)))

    def _place(self, value: float) -> float:
        half_range = self._high / 2 - self._low / 2
        return (value / 2 - self._low / 2) / half_range if half_range else 0.5

    def height(self, node: int) -> float:
        """Return where a node's value lies on the common scale, from 0 to 1."""
        return self._place(float(self._value[node, 0]))

    def bar(self, node: int) -> list[Segment]:
        """Return a node's class shares side by side, or its value and spread on a common scale."""
        if self.subject.classes is None:
            value, spreads = float(self._value[node, 0]), self.subject.spread
            spread = 0.0 if spreads is None else float(spreads[node])
            start = self.height(node) * (1 - MARK_WIDTH)
            mark = Segment(start, start + MARK_WIDTH, PALETTE[0])
            if not 0 < spread < np.inf:
                return [mark]
            return [Segment(self._place(value - spread), self._place(value + spread), SPREAD), mark]
        segments, start, shares = [], 0.0, self._value[node]
        for place, colour in self.by_class.items():
            if share := float(shares[place]):
                segments.append(Segment(start, start + share, colour))
                start += share
        return segments + [Segment(start, 1.0, OTHER)] * (start < 1 - 1e-9)

    def fill(self, node: int) -> str:
        """Return a node's background: its class's colour, or deeper for a higher value."""
        if self.subject.chosen is None:
            return tint(PALETTE[0], DEEPEST_TINT * self.height(node))
        return tint(self.by_class.get(int(self.subject.chosen[node, 0]), OTHER), DEEPEST_TINT)
