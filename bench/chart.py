#!/usr/bin/env python3
"""Draws the figures of bench/compare.py. It needs matplotlib.

usage: bench/chart.py PICTURE TITLE FIGURES.jsonl…
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot, ticker


def main(picture: str, title: str, *files: str) -> None:
    series = {Path(file).stem: [json.loads(line) for line in Path(file).read_text().splitlines()] for file in files}
    shapes = [f"{row['class']}  {row['shape']}" for row in next(iter(series.values()))]
    figure, axes = pyplot.subplots(figsize=(8, 1.4 + 0.24 * len(shapes)), layout="constrained")
    for (name, rows), marker in zip(series.items(), "osD^vP"):
        axes.plot([row["ratio"] for row in rows], range(len(rows)), marker, label=name, alpha=0.8)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(ticker.FixedLocator([0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8]))
    axes.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_yticks(range(len(shapes)), shapes, fontsize=8)
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    axes.set(title=title, xlabel="the vendor's time over ours (right of the line, tensile is faster)")
    axes.legend()
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
