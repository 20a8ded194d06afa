"""A progress bar on standard error."""

import sys
import time
from typing import Self

WIDTH = 30


class Progress:
    """Shows how much of a job is done, if it is `shown`. Use it in a `with` block."""

    def __init__(self, label: str, total: int, shown: object) -> None:
        self.label, self.total, self.shown = label, max(total, 1), bool(shown)
        self.started, self.done = time.monotonic(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.update(self.done, "\n")

    def update(self, done: int, end: str = "") -> None:
        """Redraw the bar."""
        self.done = done
        if self.shown:
            share, seconds = min(done / self.total, 1), time.monotonic() - self.started
            bar = "#" * int(share * WIDTH)
            print(
                f"\r{self.label} [{bar:{WIDTH}}] {share:4.0%} {seconds:.1f} s",
                end=end,
                file=sys.stderr,
                flush=True,
            )
