"""Thresholds for people: as short as they can be while every training row keeps its side."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from fasttree.data.fields import Field

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
TIME_STEPS = DAY, HOUR, MINUTE, SECOND, 100_000, 10_000, 1000, 100, 10, 1
TIMES = "date", "datetime", "duration"
# Between these, several 64-bit integers become one float64.
CROWDED = 2.0**53, 2.0**64
LONGEST_TIME = 2.0**63


class Gap(NamedTuple):
    """A threshold and the training values on either side: `low <= threshold < high`."""

    threshold: float
    low: float
    high: float

    def keeping(self, value: float) -> Gap:
        """Narrow the gap so that one more value keeps its side. NaN changes nothing."""
        if value <= self.threshold:
            return self._replace(low=max(self.low, value))
        return self._replace(high=min(self.high, value))

    @property
    def is_open(self) -> bool:
        """Whether the threshold has room to move, which a hand-written one has not."""
        return self.low <= self.threshold < self.high and math.isfinite(self.threshold)


def number_text(value: float) -> str:
    """Return the shortest text that reads back as this float."""
    return repr(value + 0.0).removesuffix(".0")


def _leading_unit(value: float) -> float:
    return 10.0 ** math.floor(math.log10(abs(value))) if value else 1.0


def safe_range(field: Field, gap: Gap) -> tuple[float, float]:
    """Return the part of a gap that is safe for the values as their owner sees them too.

    A float32 0.2 is a little more than 0.2, yet nobody would put it above a threshold of 0.2.
    """
    threshold, low, high = gap
    if low == -math.inf:
        low = threshold - _leading_unit(threshold)
    elif field.single:
        low = max(low, float(str(np.float32(low))))
    elif CROWDED[0] <= abs(low) <= CROWDED[1]:
        low = math.nextafter(low, math.inf)
    if high == math.inf:
        high = threshold + _leading_unit(threshold)
    elif field.single:
        high = high / 2 + float(np.nextafter(np.float32(high), -math.inf)) / 2
    return low, high


def _roundest(threshold: float, low: float, high: float) -> float | None:
    """Return the number of fewest digits with `low <= it < high`, near the threshold."""
    if not low < high:
        return None
    # A step wider than the range has at most one multiple in it, and the next has at least one.
    coarsest = -math.floor(math.log10(min(high - low, 1e308))) - 1
    for places in range(coarsest, coarsest + 3):
        for start in (threshold, low / 2 + high / 2, low):
            try:
                rounded = round(start, places)
            except OverflowError:
                continue
            if low <= rounded < high:
                return rounded
    return None


def _last_integer(threshold: float) -> int:
    """Return the largest integer that is at most the threshold once it is a float64."""
    if abs(threshold) < CROWDED[0]:
        return math.floor(threshold)
    last = (int(threshold) + int(math.nextafter(threshold, math.inf))) // 2
    return last if float(last) <= threshold else last - 1


def _zone_offset(field: Field, micros: int) -> int:
    try:
        offset = pd.Timestamp(micros, unit="us", tz="UTC").tz_convert(field.zone).utcoffset()
    except KeyError, ValueError, OverflowError, NotImplementedError:
        return 0  # a zone or a year that cannot be looked up: UTC names the same instant
    return 0 if offset is None else int(offset.total_seconds()) // 60 * MINUTE


def _duration_text(micros: int) -> str:
    days, rest = divmod(abs(micros), DAY)
    parts = {
        "day" if days == 1 else "days": str(days),
        "h": str(rest // HOUR),
        "min": str(rest % HOUR // MINUTE),
        "s": f"{rest % MINUTE / SECOND:.6f}".rstrip("0").rstrip("."),
    }
    text = " ".join(f"{amount} {unit}" for unit, amount in parts.items() if amount != "0")
    return "-" * (micros < 0) + (text or "0 s")


def time_text(field: Field, micros: int, day_alone: bool = False) -> str:
    """Return a time in its column's zone. With `day_alone`, a midnight is just its date."""
    if field.kind == "duration":
        return _duration_text(micros)
    offset = _zone_offset(field, micros) if field.zone else 0
    day, _, clock = str(np.datetime64(micros + offset, "us")).partition("T")
    clock = clock.rstrip("0").rstrip(".").removesuffix(":00")
    if field.zone:
        hours, minutes = divmod(abs(offset) // MINUTE, 60)
        zone = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
        return f"{day} {clock} {zone}"
    return day if clock == "00:00" and (day_alone or field.kind == "date") else f"{day} {clock}"


def is_time(field: Field, value: float) -> bool:
    """Tell whether an encoded value stands for a date, a time or a duration."""
    return field.kind in TIMES and abs(value) < LONGEST_TIME


def exact_value(field: Field, threshold: float) -> float | pd.Timestamp | pd.Timedelta:
    """Return a threshold in its column's type. Times are whole microseconds, so nothing is lost."""
    if not is_time(field, threshold):
        return threshold
    micros = _last_integer(threshold)
    if field.kind == "duration":
        return pd.Timedelta(np.timedelta64(micros, "us"))
    time = pd.Timestamp(np.datetime64(micros, "us"))
    return time.tz_localize("UTC") if field.zone else time


def exact_text(field: Field, gap: Gap) -> str:
    """Return a threshold that routes every value as the tree does."""
    if is_time(field, gap.threshold):
        micros = _last_integer(gap.threshold)
        return time_text(field, micros - micros % DAY * (field.kind == "date"))
    if CROWDED[0] <= abs(gap.threshold) <= CROWDED[1]:
        return str(_last_integer(gap.threshold))
    return number_text(gap.threshold)


def _short_time(field: Field, gap: Gap) -> str | None:
    middle = math.floor(gap.threshold)
    offset = _zone_offset(field, middle) if field.zone else 0
    low, high = safe_range(field, gap)
    for step in TIME_STEPS:
        before = middle - (middle + offset) % step
        for micros in sorted((before, before + step), key=lambda time: abs(time - middle)):
            if low <= float(micros) < high:
                return time_text(field, micros, gap.low % DAY == gap.high % DAY == 0)
    return None


def short_text(field: Field, gap: Gap) -> str:
    """Return the threshold of fewest digits that routes every training row as the tree does."""
    if not gap.is_open or field.kind == "date":
        return exact_text(field, gap)
    if is_time(field, gap.threshold):
        return _short_time(field, gap) or exact_text(field, gap)
    rounded = _roundest(gap.threshold, *safe_range(field, gap))
    return exact_text(field, gap) if rounded is None else number_text(rounded)
