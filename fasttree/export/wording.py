"""Conditions, names and numbers in words, the same in every format."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fasttree.data.fields import Field
from fasttree.export.conditions import Condition

# Text that would read as something else in a list of levels: punctuation, a number, a keyword.
AMBIGUOUS = re.compile(
    r"""[,{}"]|^\s|\s$|\b(or|and|missing)\b(?!-)|^(nan|none|true|false|[-+.\d]*)$""", re.IGNORECASE
)
OR_MISSING = " (or missing)"


class Clause(NamedTuple):
    """A condition, with its limits as they are shown."""

    condition: Condition
    above: str = ""
    at_most: str = ""


class Signs(NamedTuple):
    """How a format writes comparisons, and how many levels of a list it has room for."""

    at_most: str = "<="
    above: str = ">"
    max_levels: int | None = None


PLAIN, TYPESET = Signs(), Signs(at_most="≤")


def printable(value: Any) -> str:
    """Return a user's value as one line of text, with control characters escaped."""
    text = str(value)
    if text.isprintable():
        return text or '""'
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def level_text(level: Any) -> str:
    """Return a category's value, in quotes where it could be misread."""
    if isinstance(level, str) and level and AMBIGUOUS.search(level):
        return f'"{printable(level)}"'
    if isinstance(level, datetime.datetime):
        return str(level).removesuffix(" 00:00:00")
    return printable(level)


def count_text(count: int, one: str, many: str) -> str:
    """Return a count and its noun."""
    return f"{count:,} {one if count == 1 else many}"


def percent_text(share: float) -> str:
    """Return a share that reads 0% or 100% only if it is."""
    if 0.995 <= share < 1:
        return f"{share:.1%}" if share < 0.9995 else ">99.9%"
    if 0 < share <= 0.005:
        return f"{share:.1%}" if share > 0.0005 else "<0.1%"
    return f"{share:.0%}"


def is_listed(field: Field, condition: Condition) -> bool:
    """Tell whether a condition is on ordered levels or booleans, which a range of places lists."""
    if field.kind == "boolean":
        return len(passing_places(field, condition)) == 1
    return field.kind == "ordinal"


def passing_places(field: Field, condition: Condition) -> range:
    """Return the ordered levels that pass, by place. A boolean has the places 0 and 1."""
    size = len(field.levels) or 2

    def places_up_to(limit: float) -> int:
        return math.floor(min(max(limit, -1), size - 1)) + 1

    return range(
        0 if condition.above is None else places_up_to(condition.above),
        size if condition.at_most is None else places_up_to(condition.at_most),
    )


def levels_text(field: Field, places: Sequence[int], signs: Signs = PLAIN) -> str:
    """Return some of a column's levels as a set."""
    shown = [level_text(field.levels[place]) for place in places[: signs.max_levels]]
    if more := len(places) - len(shown):
        shown.append(f"and {more:,} more")
    return "{" + ", ".join(shown) + "}"


def _among(name: str, field: Field, places: Sequence[int], signs: Signs) -> str | None:
    if len(places) > 1:
        return f"{name}{'in ' if name else ''}{levels_text(field, places, signs)}"
    return f"{name}{'= ' if name else ''}{level_text(field.levels[places[0]])}" if places else None


def _outside(name: str, field: Field, places: Sequence[int], signs: Signs) -> str:
    if len(places) > 1:
        return f"{name}not in {levels_text(field, places, signs)}"
    return f"{name}{'!=' if name else 'not'} {level_text(field.levels[places[0]])}"


def _between(name: str, above: str, at_most: str, signs: Signs) -> str:
    if above and at_most:
        if name:
            return f"{above} < {name}{signs.at_most} {at_most}"
        return f"{signs.above} {above}, {signs.at_most} {at_most}"
    if above:
        return f"{name}{signs.above} {above}"
    return f"{name}{signs.at_most} {at_most}" if at_most else ""


def _present_values(name: str, field: Field, clause: Clause, signs: Signs) -> str | None:
    """Word the values that pass, apart from missing ones: "" for all of them, None for none."""
    condition = clause.condition
    if condition.catch_all and condition.missing and condition.others:
        return _outside(name, field, condition.others, signs)
    if condition.levels is not None:
        return _among(name, field, condition.levels, signs)
    if is_listed(field, condition):
        places = passing_places(field, condition)
        if field.kind == "boolean":
            return f"{name}{'is ' if name else ''}{'true' if places.start else 'false'}"
        if len(places) < 2:
            return _among(name, field, places, signs)
        above = level_text(field.levels[places.start - 1]) if places.start else ""
        at_most = level_text(field.levels[places[-1]]) if places.stop < len(field.levels) else ""
        return _between(name, above, at_most, signs)
    limit = math.inf if condition.at_most is None else condition.at_most
    if condition.above is not None and condition.above >= limit:
        return None
    return _between(name, clause.above, clause.at_most, signs)


def phrase(
    name: str, field: Field, clause: Clause, say_missing: bool = True, signs: Signs = PLAIN
) -> str:
    """Word a condition on a named column, or with no name just the answer, for a branch's label."""
    name, missing = name and f"{name} ", clause.condition.missing
    text = _present_values(name, field, clause, signs)
    if text:
        return text + OR_MISSING * (missing and say_missing)
    if text is None:
        state = "missing" if missing else "impossible"
    else:
        state = "anything" if missing else "not missing"
    return f"{name}is {state}" if name else state
