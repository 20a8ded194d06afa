"""scikit-learn's three exporters, with its arguments, over ours."""

import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fasttree.data.checks import check_flag, check_option, check_real, check_whole, require
from fasttree.estimators.reading import Reading
from fasttree.export.cards import Diagram
from fasttree.export.dot import diagram_dot
from fasttree.export.extras import require_extra
from fasttree.export.familiar import Style, boxes, report
from fasttree.export.outline import Subject
from fasttree.export.plots import MOST_LEVELS, pyplot_for
from fasttree.export.wording import PLAIN, TYPESET, Signs, printable
lazy from fasttree.export.drawing import draw


def _names(argument: str, names: Any, count: int) -> np.ndarray:
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        raise TypeError(f"{argument} must be a list of names, not {names!r}")
    listed = np.fromiter(names, object)
    if len(listed) != count:
        raise ValueError(f"{argument} must contain {count} elements, got {len(listed)}")
    return listed


def _renamed(model: Any, feature_names: Any, class_names: Any, generic: str) -> Subject:
    """Describe a model under the given names. Columns without any get the `generic` one."""
    if not isinstance(model, Reading):
        raise TypeError(f"decision_tree must be a single tree of fasttree, not {model!r}")
    subject = model._subject()
    classes = subject.classes
    name: Callable[[int], Any] = generic.format
    if feature_names is not None:
        name = _names("feature_names", feature_names, subject.tree.n_features).item
    if classes is not None and len(classes) == 1 and class_names is not None:
        if class_names is True:
            class_names = [f"y[{place}]" for place in range(len(classes[0]))]
        classes = [_names("class_names", class_names, len(classes[0]))]
    return dataclasses.replace(subject, names=name, classes=classes)


def _hex_colours(fill_colors: Any, count: int) -> list[str]:
    """Return colours as `#rrggbb`. Only other forms need matplotlib."""
    found = []
    for colour in _names("fill_colors", fill_colors, count):
        if not (isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour)):
            colors = require_extra("matplotlib.colors", "plot")
            require("each of fill_colors", colour, colors.is_color_like(colour), "a colour")
            colour = colors.to_hex(colour)
        found.append(colour)
    return found


def _boxes(given: dict[str, Any], signs: Signs) -> Diagram:
    """Check the arguments that `export_graphviz` and `plot_tree` share, and return the diagram."""
    model, class_names = given["decision_tree"], given["class_names"]
    class_names = None if class_names is False else class_names
    subject = _renamed(model, given["feature_names"], class_names, "x[{}]")
    for flag in ("filled", "impurity", "node_ids", "proportion", "rounded"):
        check_flag(flag, given[flag])
    check_option("label", given["label"], ("all", "root", "none"))
    check_whole("max_depth", given["max_depth"], 0, optional=True)
    check_whole("precision", given["precision"], 0, optional=True)
    colours = given["fill_colors"] if given["filled"] else None
    one_output = subject.classes is not None and len(subject.classes) == 1
    style = Style(
        max_depth=given["max_depth"],
        label=given["label"],
        filled=given["filled"],
        criterion=printable(getattr(model, "criterion", "impurity")) if given["impurity"] else None,
        show_class=one_output and class_names is not None,
        node_ids=given["node_ids"],
        proportion=given["proportion"],
        rounded=given["rounded"],
        precision=given["precision"] or 0,
        fill_colors=None if colours is None else _hex_colours(colours, subject.tree.n_classes[0]),
        signs=signs,
    )
    return boxes(subject, style)


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Return scikit-learn's text report. A threshold gets more decimals where it needs them."""
    subject = _renamed(decision_tree, feature_names, class_names, "feature_{}")
    check_whole("max_depth", max_depth, 0, optional=True)
    check_whole("spacing", spacing, 1)
    check_whole("decimals", decimals, 0)
    check_flag("show_weights", show_weights)
    depth = subject.tree.max_depth if max_depth is None else max_depth
    return report(subject, depth, spacing, decimals, show_weights)


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
) -> str | None:
    """Return a tree in DOT with scikit-learn's labels, or write it to a path or an open file."""
    given = locals()
    for flag in ("leaves_parallel", "rotate", "special_characters"):
        check_flag(flag, given[flag])
    require("fontname", fontname, isinstance(fontname, str), "a string")
    is_path = isinstance(out_file, str | os.PathLike)
    if not (out_file is None or is_path or hasattr(out_file, "write")):
        raise TypeError(f"out_file must be None, a path or an open file, not {out_file!r}")
    diagram = _boxes(given, TYPESET if special_characters else PLAIN)
    dot = diagram_dot(diagram, fontname, rotate, leaves_parallel)
    if out_file is None:
        return dot
    if is_path:
        Path(out_file).write_text(dot, "utf-8")
    else:
        out_file.write(dot)
    return None


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
) -> list[Any]:
    """Draw a tree with scikit-learn's labels on the current axes, and return its annotations."""
    diagram = _boxes(locals(), PLAIN._replace(max_levels=MOST_LEVELS))
    if fontsize is not None:
        check_real("fontsize", fontsize)
    pyplot = pyplot_for(ax)
    return draw(diagram, ax or pyplot.gca(), fontsize)[1]
