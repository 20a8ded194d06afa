"""Path-dependent SHAP values by Gauss-Legendre quadrature, for many rows at a time.

On a path, let `z` be the share of the training weight that passes all tests of one feature, and
`o` be 1 if the row passes them too, else 0. That feature's *factor* is `z * (1 - t) + o * t`, and
its SHAP value is the sum over the leaves of

    value * integral from 0 to 1 of (o - z) / its factor * (the product of all factors) dt.

With d features on the path that is a polynomial of degree d - 1, which d / 2 points integrate
exactly. One tour of the tree carries the products down and their sums up. An edge credits its
feature with the change that it makes to `(o - z) / factor`, so that repeated tests telescope. All
factors lie in [0, 1] and no polynomial is ever divided, so depth costs no digits.
"""

from typing import Any

from fasttree.kernels.columns import Columns
from fasttree.kernels.runtime import I32, Ref, Span, Struct, inline, kernel
from fasttree.kernels.runtime.intrinsics import clear
from fasttree.kernels.runtime.threads import Team
from fasttree.kernels.traverse import Served, child_of, feature_at, next_node

# A tour serves at most this many points and scores, so that scratch grows with depth alone.
TOUR_POINTS, TOUR_SCORES = 8, 8
# How a row stands to the tests of an edge's feature. Floats, to share vectors with the products.
FAILED_BEFORE, FAILS_HERE, PASSES = 0.0, 1.0, 2.0


class Explained(Struct):
    """A tree, whose value k adds to score `first_score + k`. Those before `first_value` do not."""

    served: Ref[Served]
    shares: Span[float]  # of each node in its parent's weight
    rule: Span[float]  # t, 1 - t and the weight of each point
    width: int
    first_value: int
    first_score: int


class Edge(Struct):
    """One step of the current path."""

    node: int  # that it leads to
    feature: int
    earlier: int  # the depth of the last step above it that tests the same feature, or 0
    cover: float  # the z of its feature


class Survey(Struct):
    """A tour that finds each node's share of the whole weight, and the most features on a path."""

    path: Span[Edge]
    latest: Span[I32]  # the depth of each feature's last step on the path, or 0
    reach: Span[float]
    features: int
    most_features: int


class Tour(Struct):
    """One thread's scratch. The innermost axis of each array of floats is the row."""

    path: Span[Edge]
    latest: Span[I32]
    cells: Span[float]  # [feature]
    credits: Span[float]  # [feature, score]
    standings: Span[float]  # [depth]
    products: Span[float]  # [depth, point]
    sums: Span[float]  # [depth, score, point]
    n_rows: int
    n_scores: int
    first_point: int
    points: int
    first_value: int
    values: int
    places: Span[I32]  # of each feature in `cells` and `credits`


class Explanation(Struct):
    """Rows to explain. `out` is `[row, feature, score]`, and starts as zeros."""

    team: Ref[Team]
    columns: Ref[Columns]
    trees: Span[Explained]
    tours: Span[Tour]
    used: Span[int]
    iota: Span[I32]  # as long as a task
    out: Span[float]


@inline
def _is_leaf(nodes: Span[I32], node: int) -> bool:
    return child_of(nodes, node) == node


@inline
def _tour(state: Any, tree: Explained, enter: Any, leave: Any) -> None:
    """Go down and back up every edge, depth first. Left children have odd numbers."""
    nodes, path, latest = tree.served.nodes, state.path, state.latest
    path[0].node, path[0].cover = 0, 1.0
    depth, node = 1, child_of(nodes, 0)
    while node:
        edge, feature = path[depth], feature_at(nodes, path[depth - 1].node)
        edge.node, edge.feature, edge.earlier = node, feature, latest[feature]
        edge.cover = path[edge.earlier].cover * tree.shares[tree.served.numbers[node]]
        latest[feature] = depth
        enter(state, tree, depth)
        if not _is_leaf(nodes, node):
            depth, node = depth + 1, child_of(nodes, node)
            continue
        node = 0
        while depth and not node:
            leave(state, tree, depth)
            latest[path[depth].feature] = path[depth].earlier
            if path[depth].node & 1:
                node = path[depth].node + 1
            else:
                depth -= 1


@inline
def _count_in(survey: Survey, tree: Explained, depth: int) -> None:
    numbers, path = tree.served.numbers, survey.path
    node = numbers[path[depth].node]
    survey.reach[node] = survey.reach[numbers[path[depth - 1].node]] * tree.shares[node]
    survey.features += path[depth].earlier == 0
    survey.most_features = max(survey.most_features, survey.features)


@inline
def _count_out(survey: Survey, _: Explained, depth: int) -> None:
    survey.features -= survey.path[depth].earlier == 0


@kernel
def survey_tree(survey: Survey, tree: Explained) -> None:
    """Fill `reach` and `most_features`."""
    survey.reach[0], survey.most_features = 1.0, 0
    _tour(survey, tree, _count_in, _count_out)


@inline
def _pick(standing: float, passes: float, fails_here: float, failed_before: float) -> float:
    fails = fails_here if standing == FAILS_HERE else failed_before
    return passes if standing == PASSES else fails


@inline
def _terms(tour: Tour, tree: Explained, depth: int, point: int) -> tuple[float, ...]:
    """Return what an edge multiplies a product by, for the three standings, and then the share
    of the sum below it that it credits, for the first two."""
    edge, rule = tour.path[depth], tree.rule + 3 * (tour.first_point + point)
    t, rest, weight, before = rule[0], rule[1], rule[2], tour.path[edge.earlier].cover
    factor, undo = edge.cover * rest + t, 1 / (before * rest + t)
    return (
        factor * undo,
        edge.cover * rest * undo,
        tree.shares[tree.served.numbers[edge.node]],
        weight * (before - edge.cover) * undo / factor,
        -weight * undo / rest,
    )


@inline
def _stand(tour: Tour, tree: Served, depth: int) -> None:
    """Find how each row stands to an edge."""
    n, edge, parent = tour.n_rows, tour.path[depth], tour.path[depth - 1].node
    now, before = tour.standings + depth * n, tour.standings + edge.earlier * n
    cells, node = tour.cells + tour.places[edge.feature] * n, edge.node
    if not node & 1:  # the opposite of its sibling, which was here last
        for i in range(n):
            now[i] = _pick(now[i], FAILS_HERE, PASSES, FAILED_BEFORE)
        return
    for i in range(n):
        now[i] = PASSES if next_node(tree, parent, cells[i]) == node else FAILS_HERE
    for i in range(n if edge.earlier else 0):
        now[i] = now[i] if before[i] == PASSES else FAILED_BEFORE


@inline
def _carry_down(tour: Tour, tree: Explained, depth: int) -> None:
    _stand(tour, tree.served, depth)
    if _is_leaf(tree.served.nodes, tour.path[depth].node):
        return
    n, points = tour.n_rows, tour.points
    standings = tour.standings + depth * n
    for point in range(points):
        passes, fails, failed, _, _ = _terms(tour, tree, depth, point)
        above = tour.products + ((depth - 1) * points + point) * n
        here = above + points * n
        for i in range(n):
            here[i] = above[i] * _pick(standings[i], passes, fails, failed)
    clear(tour.sums + depth * tour.values * points * n, tour.values * points * n)


@inline
def _carry_up(tour: Tour, tree: Explained, depth: int) -> None:
    n, points, edge, served = tour.n_rows, tour.points, tour.path[depth], tree.served
    standings, leaf = tour.standings + depth * n, _is_leaf(served.nodes, edge.node)
    values = served.values + (served.numbers[edge.node] * tree.width + tour.first_value)
    first = tour.places[edge.feature] * tour.n_scores + tree.first_score + tour.first_value
    for point in range(points):
        passes, fails, failed, gain, loss = _terms(tour, tree, depth, point)
        products = tour.products + ((depth - 1) * points + point) * n
        for k in range(tour.values):
            credits, value = tour.credits + (first + k) * n, values[k]
            above = tour.sums + (((depth - 1) * tour.values + k) * points + point) * n
            if not leaf:
                below = above + tour.values * points * n
                for i in range(n):
                    part, standing = below[i], standings[i]
                    above[i] += part
                    credits[i] += part * _pick(standing, gain, loss, 0.0)
            elif value:
                a, b, c = value * passes, value * fails, value * failed
                for i in range(n):
                    standing = standings[i]
                    part = products[i] * _pick(standing, a, b, c)
                    above[i] += part
                    credits[i] += part * _pick(standing, gain, loss, 0.0)


@kernel
def explain_rows(job: Explanation, member: int, index: int) -> None:
    """Explain one task's rows by every tree. No row's result depends on the others."""
    tour, columns, first = job.tours[member], job.columns, index * job.iota.size
    n = tour.n_rows = min(job.iota.size, columns.n_rows - first)
    n_scores, products = tour.n_scores, tour.products
    for place in range(job.used.size):
        columns.read(columns, job.used[place], first, job.iota, n, tour.cells + place * n)
    clear(tour.credits, job.used.size * n_scores * n)
    for t in range(job.trees.size):
        tree = job.trees[t]
        n_points = tree.rule.size // 3
        for point in range(0, n_points, TOUR_POINTS):
            tour.first_point, tour.points = point, min(TOUR_POINTS, n_points - point)
            for value in range(tree.first_value, tree.width, TOUR_SCORES):
                tour.first_value, tour.values = value, min(TOUR_SCORES, tree.width - value)
                for i in range(tour.points * n):
                    products[i] = 1.0
                clear(tour.sums, tour.values * tour.points * n)
                if not job.team.stopped:
                    _tour(tour, tree, _carry_down, _carry_up)
    for place in range(job.used.size):
        for k in range(n_scores):
            credits = tour.credits + (place * n_scores + k) * n
            for i in range(n):
                cell = (first + i) * columns.n_features + job.used[place]
                job.out[cell * n_scores + k] = credits[i]
