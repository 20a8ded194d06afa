"""Place a tree's boxes side by side, as close as they go without touching."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Contour = NDArray[np.float64]  # a subtree's left and right edge, at each depth below its root


def _join(contours: list[Contour], gap: float) -> tuple[Contour, NDArray[np.float64]]:
    """Push subtrees together. Return their common contour and their offsets, both centred."""
    joined = np.tile([np.inf, -np.inf], (max(map(len, contours)), 1))
    offsets = np.zeros(len(contours))
    for i, contour in enumerate(contours):
        shared = joined[: len(contour)]
        if i:
            offsets[i] = (shared[:, 1] - contour[:, 0]).max() + gap
        shared[:, 0] = np.minimum(shared[:, 0], contour[:, 0] + offsets[i])
        shared[:, 1] = contour[:, 1] + offsets[i]
    return joined - offsets[-1] / 2, offsets - offsets[-1] / 2


def centres(parents: Sequence[int], widths: Sequence[float], gap: float) -> NDArray[np.float64]:
    """Return each box's centre, midway over its children. A parent comes before its children."""
    children: list[list[int]] = [[] for _ in parents]
    for box in range(1, len(parents)):
        children[parents[box]].append(box)
    x = np.zeros(len(parents))
    contours: dict[int, Contour] = {}
    for box in reversed(range(len(parents))):
        contours[box] = np.array([[-widths[box] / 2, widths[box] / 2]])
        if children[box]:
            below, x[children[box]] = _join([contours.pop(child) for child in children[box]], gap)
            contours[box] = np.concatenate([contours[box], below])
    for box in range(1, len(parents)):
        x[box] += x[parents[box]]
    return x - contours[0][:, 0].min()
