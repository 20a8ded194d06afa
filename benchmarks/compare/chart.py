"""Draw docs/ratios.png from the table of single trees in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
ROW = re.compile(r"^\| ([^|]+) \| [^|]+ \| (\D+) [^|]+ \| \**([\d.]+)×", re.M)  # noqa: RUF001


def main():
    section = (DOCS / "performance.md").read_text("utf-8").partition("## Single trees")[2]
    names, peers, ratios = zip(*ROW.findall(section.partition("\n## ")[0]), strict=True)
    figure = Figure(figsize=(9, 0.33 * len(names) + 1), layout="constrained")
    axes = figure.add_subplot()
    bars = axes.barh(names, list(map(float, ratios)), color="#0072b2")
    axes.bar_label(bars, [f" {r}× {peer}" for r, peer in zip(ratios, peers, strict=True)])  # noqa: RUF001
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="the fastest peer's time over fasttree's, on two cores")
    axes.margins(x=0.2, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "ratios.png", dpi=90)


if __name__ == "__main__":
    main()
