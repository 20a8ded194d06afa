"""What a boosting round does to every row, beside growing its trees."""

import math

import numpy as np

from fasttree.kernels.runtime import I32, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import float_bits, from_bits, greater, lesser

BLOCK = 4096  # rows in one task
FLATTEST = 1e-16  # the least Hessian, so that a row that is surely right still has a leaf
LARGEST_EXPONENT = 500.0
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10


class Round(Struct):
    """Raw scores and their derivatives, as `[score, row]`. A task that meets bad input says so."""

    n_rows: int
    raw: Span[float]
    refused: bool
    leaves: Span[I32]
    steps: Span[float]
    slots: Span[I32]
    weights: Span[float]  # empty where all are 1
    g: Span[float]
    h: Span[float]


@kernel
def add_steps(state: Round, _: int, index: int) -> None:
    """Add each row's leaf's step to its score."""
    raw, leaves, steps = state.raw, state.leaves, state.steps
    for row in range(index * BLOCK, min((index + 1) * BLOCK, state.n_rows)):
        raw[row] += steps[leaves[row]]


@inline
def _exp(x: float) -> float:
    """Return an exponential that vectorises, exact to rounding, and neither 0 nor infinite."""
    x = lesser(greater(x, -LARGEST_EXPONENT), LARGEST_EXPONENT)
    shifted = x * (1 / math.log(2)) + ROUNDER
    r = x - (shifted - ROUNDER) * LN2_HIGH - (shifted - ROUNDER) * LN2_LOW
    z = r * r
    even = 1 / 720 + z * (1 / 40320 + z * (1 / 3628800 + z * (1 / 479001600)))
    odd = 1 / 5040 + z * (1 / 362880 + z * (1 / 39916800 + z * (1 / 6227020800)))
    series = (
        1 + z * (1 / 2 + z * (1 / 24 + z * even)) + r * (1 + z * (1 / 6 + z * (1 / 120 + z * odd)))
    )
    return float(series * from_bits(((float_bits(shifted) + 1023) & 0x7FF) << 52))


@inline
def _logistic(raw: Span[float], slots: Span[I32], g: Span[float], h: Span[float], n: int) -> None:
    for i in range(n):
        odds = _exp(raw[i])
        first = 1 / (1 + odds)
        g[i], h[i] = -first if slots[i] else odds * first, odds * first * first + FLATTEST


@inline
def _softmax(
    raw: Span[float],
    slots: Span[I32],
    g: Span[float],
    h: Span[float],
    n: int,
    shape: tuple[int, int],
) -> None:
    """Until their turn comes, the first two classes' Hessians hold each row's top and total."""
    n_scores, pitch = shape
    tops, totals = h + pitch, h
    for i in range(n):
        tops[i], totals[i] = raw[i], 0.0
    for k in range(1, n_scores):
        for i in range(n):
            tops[i] = greater(raw[k * pitch + i], tops[i])
    for k in range(n_scores):
        for i in range(n):
            odds = g[k * pitch + i] = _exp(raw[k * pitch + i] - tops[i])
            totals[i] += odds
    damping = n_scores / (n_scores - 1)  # as all scores step at once
    for k in range(n_scores - 1, -1, -1):
        for i in range(n):
            share = g[k * pitch + i] / totals[i]
            g[k * pitch + i] = share - (1.0 if slots[i] == np.int32(k) else 0.0)
            h[k * pitch + i] = greater(damping * share * (1 - share), FLATTEST)


@kernel
def cross_entropy(state: Round, _: int, index: int) -> None:
    """Set the derivatives: of the logistic loss for one score, and of softmax for more."""
    first, pitch = index * BLOCK, state.n_rows
    n, n_scores = min(BLOCK, pitch - first), state.raw.size // pitch
    raw, g, h, weights = state.raw + first, state.g + first, state.h + first, state.weights + first
    if n_scores == 1:
        _logistic(raw, state.slots + first, g, h, n)
    else:
        _softmax(raw, state.slots + first, g, h, n, (n_scores, pitch))
    for at in range(0, state.raw.size, pitch):
        finite = 1
        for i in range(n):
            finite &= abs(raw[at + i]) < math.inf
        if not finite:
            state.refused = True
        for i in range(n if state.weights.size else 0):
            g[at + i] *= weights[i]
            h[at + i] *= weights[i]
